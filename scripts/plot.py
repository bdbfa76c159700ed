"""Draws the manual's plots from a measurement on standard input. The pages that show them give the commands."""

import argparse
import json
import sys
from collections import defaultdict
from collections.abc import Iterable

import matplotlib
from matplotlib.figure import Figure


def sensitivity(lines: Iterable[str]) -> Figure:
    """Takes the output of the injection sweeps."""
    curves: dict[str, list[list[float]]] = defaultdict(list)
    for line in lines:
        tag, *fields = line.split("\t")
        if tag == "recovery":
            curves[fields[0]].append([float(field) for field in fields[1:]])
    shown = [name for name in curves if not name.startswith("drift,")]
    figure = Figure(figsize=(11, 2.8), layout="constrained")
    for place, name in enumerate(shown, 1):
        axes = figure.add_subplot(1, len(shown), place, title=name, xlabel="SNR, dB")
        snr_db, recovered, ideal = zip(*curves[name], strict=True)
        axes.plot(snr_db, ideal, "--", color="grey", label="ideal")
        axes.plot(snr_db, recovered, "o-", markersize=3, label="dechirp")
        axes.grid(alpha=0.3)
    figure.axes[0].set_ylabel("share recovered")
    figure.axes[0].legend(loc="lower right")
    return figure


def main() -> None:
    plots = {"sensitivity": sensitivity}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("plot", choices=plots)
    parser.add_argument("output")
    arguments = parser.parse_args()
    matplotlib.rcParams["svg.fonttype"] = "none"
    matplotlib.rcParams["font.size"] = 9
    plots[arguments.plot](sys.stdin).savefig(arguments.output)


if __name__ == "__main__":
    main()
