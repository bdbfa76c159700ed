"""Pictures of detections and signals. Needs matplotlib and h5py: install dechirp[plot]."""

import io
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from .._link import FilePath
from .._messages import Detection, Profile, parse_detection
from .._pictures.recording import format_in_name, open_recording
from .._pictures.scene import Scene
from ._burst import draw_burst, read_cutout
from ._cut_out import cut_out
from ._figure import draw
from ._profile import draw_profile, fold_again, read_profile
from ._settings import read_settings
from ._signals import plot_ionogram, plot_tracks

__all__ = ["dump_detections", "plot_detection", "plot_ionogram", "plot_profile", "plot_tracks"]


def _described(recording: FilePath) -> Path:
    """A dump of spectra is a filterbank, with its indices and detections in a SigMF file beside it."""
    path = Path(recording)
    meta = path.with_suffix(".sigmf-meta")
    return meta if path.suffix == ".fil" and meta.exists() else path


def dump_detections(dump: FilePath) -> list[Detection]:
    """The detections that a dump is annotated with."""
    notes = open_recording(_described(dump), "cu8", 1).metadata.get("annotations", [])
    return [parse_detection(note["dechirp:detection"]) for note in notes if "dechirp:detection" in note]


def _number(facts: Mapping[str, Any], key: str, above: float = -math.inf) -> float:
    if not isinstance(facts.get(key), int | float) or not above < facts[key] < math.inf:
        raise ValueError(f"input.{key} is {facts.get(key)!r}. Set it to a number, such as 2.5e6.")
    return float(facts[key])


def _searched_rate(detection: Detection) -> float | None:
    """It may have come from the recording's name or from --rate, and then the configuration's is another."""
    return float(f"{detection.index / detection.time_s:.14g}") if detection.index > 0 and detection.time_s > 0 else None


def plot_profile(profile: Profile, *, figure: Figure | None = None) -> Figure:
    """Draws a folded profile, into `figure` or a new one."""
    return draw_profile(profile, figure)


def plot_detection(
    recording: FilePath,
    detection: Detection | str | Mapping[str, Any] | None = None,
    *,
    config: FilePath | None = None,
    overrides: Sequence[str] = (),
    figure: Figure | None = None,
) -> Figure:
    """Draws a cut-out, or a detection in a dump or a recording, into `figure` or a new one.

    A burst from a search of spectra is cut out of its recording by the engine. What repeats is folded again by the
    engine, or drawn from the file of --profiles, given in place of the recording. Other detections need SigMF, WAV,
    NumPy or raw.

    `detection` may be a line of `dechirp search`, and is by default a dump's most significant. `config` and `overrides`
    are that search's --config and --set, such as "input.format=ci16_le". A dump needs neither.
    """
    if detection is None and Path(recording).suffix in (".h5", ".hdf5"):
        return draw_burst(read_cutout(recording), figure)
    if detection is None and Path(recording).suffix == ".jsonl":
        return draw_profile(read_profile(recording, None), figure)
    samples, recording = recording, _described(recording)
    if detection is None:
        detection = min(dump_detections(recording), key=lambda each: each.log10_p, default=None)
        if detection is None:
            raise ValueError(f"{recording} is annotated with no detection. Give a line of `dechirp search`.")
    elif not isinstance(detection, Detection):
        detection = parse_detection(detection)
    if Path(recording).suffix == ".jsonl":
        return draw_profile(read_profile(recording, detection), figure)
    if (keys := detection._keys_to_fold()) is not None:
        return draw_profile(detection.profile or fold_again(samples, detection, keys, config, overrides), figure)
    if detection.members is not None and "reference_frequency_hz" in detection.fields:
        return draw_burst(read_cutout(io.BytesIO(cut_out(recording, detection, config, overrides))), figure)
    if detection.members is not None:
        raise ValueError(
            "A line in spectra cannot be drawn. Store it with --detections hits, for turboSETI's plotSETI."
        )

    text = "" if config is None else Path(config).read_text(encoding="utf-8")
    forced = read_settings("", [each for each in overrides if each.startswith("input.")]).get("input", {})
    named = {"format": name} if (name := format_in_name(Path(recording))) else {}
    stated = read_settings(text, []).get("input", {}) | named | forced
    source = open_recording(Path(recording), stated.get("format"), stated.get("channels", 1))
    own = source.metadata.get("global", {})
    if config is None and "dechirp:settings" in own:
        text, overrides = own["dechirp:settings"], [*own.get("dechirp:overrides", []), *overrides]
    searches = read_settings(text, overrides).get("search", [])
    capture = source.locate(detection.index, detection.epoch)
    recorded = {
        "sample_rate_hz": source.sample_rate_hz or _searched_rate(detection),
        "center_frequency_hz": capture.center_frequency_hz,
        "sideband": own.get("dechirp:sideband"),
    }
    # As in `dechirp search`, the recording overrules the file, and --set overrules the recording.
    facts = stated | {key: value for key, value in recorded.items() if value is not None} | forced
    scene = Scene(
        source,
        capture,
        detection,
        _number(facts, "sample_rate_hz", above=0),
        _number({"center_frequency_hz": 0} | facts, "center_frequency_hz"),
        facts.get("sideband") == "lower",
        next((search for search in searches if search.get("name") == detection.search), {}),
        Path(config or recording).parent,
    )
    return draw(detection, detection._picture(scene), figure)
