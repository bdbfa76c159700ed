"""`dechirp scan`, in the caller's process."""

import os
import threading
from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import NDArray

from ._formats import Format, to_wire
from ._link import FilePath
from ._messages import Signal, parse_signal
from ._pipeline import _as_value_error, _check, _format_of, _path, _relay_log, _require_engine
from ._sender import finite, whole


def scan(
    x: NDArray[Any] | FilePath,
    *,
    sample_rate_hz: float | None = None,
    center_frequency_hz: float | None = None,
    format: str | None = None,
    channels: SupportsIndex | None = None,
    effort: float = 1,
    threads: SupportsIndex = 0,
) -> list[Signal]:
    """Returns the chirps, sweeps and carriers in an array, as `Sender.send` takes it, or in the recording at a path.

    The first four keywords outrank what a recording states. Wrong input raises ValueError. The call releases the GIL,
    and stops on Ctrl-C.
    """
    _require_engine()
    import _dechirp

    source: bytes | NDArray[np.uint8]
    with _as_value_error():
        inputs = None if channels is None else whole("channels", channels, 1, 16)
        if isinstance(x, str | os.PathLike):
            source = _path("x", x)
        else:
            samples = np.asarray(x)
            format = format or _format_of(samples, are_spectra=False)
            source = to_wire(samples, Format.parse(format), inputs or 1).reshape(-1).view(np.uint8)
        try:
            lines = _dechirp.scan(
                source,
                format,
                finite("sample_rate_hz", sample_rate_hz),
                finite("center_frequency_hz", center_frequency_hz),
                inputs,
                float(effort),
                whole("threads", threads, 0, 1024),
                lambda: _check(threading.Event()),
            )
        finally:
            _relay_log(warn_once=False)
    return [parse_signal(line) for line in lines]
