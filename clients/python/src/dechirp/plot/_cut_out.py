"""Has the engine cut a burst out of a recording, in any format that it reads."""

import os
from collections.abc import Sequence

from .._link import FilePath
from .._messages import Detection
from .._toml import toml_document


def cut_out(recording: FilePath, burst: Detection, config: FilePath | None, overrides: Sequence[str]) -> bytes:
    """The file that `dechirp search --cutouts` would write."""
    try:
        import _dechirp
    except ModuleNotFoundError:
        raise ImportError(
            "Cutting a burst out of a recording needs the package with its engine. Install that, or search with "
            "--store FOLDER --cutouts and draw a file from there."
        ) from None
    fields = burst.fields
    alone: dict[object, object] = {"search": [{"name": burst.search, "kind": burst.kind, "dm": [fields["dm"]]}]}
    try:
        return _dechirp.cut_out(
            b"" if config is None else os.fsencode(config),
            toml_document(alone).encode() if config is None else b"",
            [os.fsencode(each) for each in overrides],
            os.fsencode(recording),
            burst.search,
            burst.epoch,
            burst.index,
            fields["width"],
            burst.time_ns,
            fields["dm"],
            fields["sigma"],
            fields["reference_frequency_hz"],
        )
    except (KeyError, TypeError):
        raise ValueError(f"{fields!r:.80} is not a whole burst. Give a line of `dechirp search`.") from None
    finally:
        # The search has already said what is odd about the recording.
        _dechirp.take_log()
