"""dechirp-plot. It stands outside `plot`, so that it can tell of a missing matplotlib."""

import argparse
import importlib
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ._messages import parse_detection

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="dechirp-plot",
        description="Draws a burst, a profile, a detection before and after dechirping, or signals.",
    )
    add = parser.add_argument
    add(
        "recording",
        help="a cut-out, a dump, or the recording that was searched; signals or profiles as .jsonl; signals as -",
    )
    add(
        "detection",
        nargs="?",
        help="a line of `dechirp search`, or - for the most significant of those on standard input; by default a "
        "dump's most significant",
    )
    add("-o", "--output", required=True, metavar="FILE", help="the picture: .png, .svg or .pdf")
    either = parser.add_mutually_exclusive_group().add_argument
    either("-c", "--config", metavar="FILE", help="the configuration that the search ran with; a dump needs none")
    either("--preset", metavar="NAME", help="or the preset that it ran with")
    add("--set", dest="overrides", action="append", default=[], metavar="KEY=VALUE", help="overrides it; repeatable")
    add("--ionogram", action="store_true", help="draw signals as delay against frequency, and not as tracks in time")
    add("--rate", type=float, metavar="HZ_PER_S", help="the ionosonde's; by default a round number near the chirp's")
    add("--sweep-start", type=float, metavar="SECONDS", help="when its sweep left 0 Hz; without it delays are relative")
    return parser


def _write_preset(name: str, folder: Path) -> Path:
    try:
        import _dechirp
    except ModuleNotFoundError:
        raise ImportError("The presets come with the package's engine. Install that, or give --config.") from None
    path = folder / "preset.toml"
    path.write_text(_dechirp.preset_text(name), encoding="utf-8")
    return path


def _draw(options: argparse.Namespace) -> "Figure":
    from . import plot

    source, detection = options.recording, options.detection
    if source.endswith(".jsonl") and detection is None:
        lines = Path(source).read_text(encoding="utf-8").splitlines()
    elif "-" in (source, detection):
        lines = list(sys.stdin)
    elif not options.ionogram:
        return plot.plot_detection(source, detection, config=options.config, overrides=options.overrides)
    else:
        raise ValueError("An ionogram is made of signals. Pipe in the lines of `dechirp search --signals`, and give -.")

    lines = [line for line in lines if line.strip()]
    if options.ionogram:
        return plot.plot_ionogram(lines, rate_hz_per_s=options.rate, sweep_start_s=options.sweep_start)
    if lines and source != "-" and detection is None and '"by_time":' in lines[0]:
        return plot.plot_detection(source)
    if detection != "-" or (lines and '"class":' in lines[0]):
        return plot.plot_tracks(lines)
    if not lines:
        raise ValueError("There is no detection on standard input. Pipe in the lines of `dechirp search`.")
    best = min(map(parse_detection, lines), key=lambda each: each.log10_p)
    return plot.plot_detection(source, best, config=options.config, overrides=options.overrides)


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_intermixed_args(arguments)
    if not options.ionogram and (options.rate, options.sweep_start) != (None, None):
        return _fail("--rate and --sweep-start describe an ionosonde. Add --ionogram.", 2)
    try:
        importlib.import_module(".plot", __package__)
    except ModuleNotFoundError as error:
        return _fail(f"{error}. Install it, or this package as dechirp[plot].", 1)

    try:
        with tempfile.TemporaryDirectory() as folder:
            if options.preset is not None:
                options.config = _write_preset(options.preset, Path(folder))
            figure = _draw(options)
    except ImportError as error:
        return _fail(error if error.name != "h5py" else f"{error}. Install it, or this package as dechirp[plot].", 1)
    except (OSError, ValueError) as error:
        return _fail(error, 2)
    try:
        figure.savefig(options.output)
    except (OSError, ValueError) as error:
        return _fail(error, 1 if isinstance(error, OSError) else 2)
    return 0


def _fail(cause: object, status: int) -> int:
    print(f"dechirp-plot: {cause}", file=sys.stderr)
    return status
