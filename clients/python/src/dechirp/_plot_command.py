"""dechirp-plot. It stands outside `plot`, so that it can tell of a missing matplotlib."""

import argparse
import sys
from collections.abc import Sequence

from ._messages import parse_detection


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="dechirp-plot", description="Draws a burst, or a detection before and after dechirping."
    )
    add = parser.add_argument
    add("recording", help="a cut-out, a dump, or the recording that was searched")
    add(
        "detection",
        nargs="?",
        help="a line of `dechirp search`, or - for the most significant of those on standard input; by default a "
        "dump's most significant",
    )
    add("-o", "--output", required=True, metavar="FILE", help="the picture: .png, .svg or .pdf")
    add("-c", "--config", metavar="FILE", help="the configuration that the search ran with; a dump needs none")
    add("--set", dest="overrides", action="append", default=[], metavar="KEY=VALUE", help="overrides it; repeatable")
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    options = vars(_parser().parse_intermixed_args(arguments))
    output = options.pop("output")
    try:
        from .plot import plot_detection
    except ModuleNotFoundError as error:
        return _fail(f"{error}. Install it, or this package as dechirp[plot].", 1)

    try:
        if options["detection"] == "-":
            found = [parse_detection(line) for line in sys.stdin if line.strip()]
            if not found:
                return _fail("There is no detection on standard input. Pipe in the lines of `dechirp search`.", 2)
            options["detection"] = min(found, key=lambda each: each.log10_p)
        figure = plot_detection(**options)
    except ImportError as error:
        return _fail(error if error.name != "h5py" else f"{error}. Install it, or this package as dechirp[plot].", 1)
    except (OSError, ValueError) as error:
        return _fail(error, 2)
    try:
        figure.savefig(output)
    except (OSError, ValueError) as error:
        return _fail(error, 1 if isinstance(error, OSError) else 2)
    return 0


def _fail(cause: object, status: int) -> int:
    print(f"dechirp-plot: {cause}", file=sys.stderr)
    return status
