"""Draws the manual's plots from a measurement on standard input. The pages that show them give the commands."""

import argparse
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


def throughput(lines: Iterable[str]) -> Figure:
    """Takes the table of `dechirp bench` for one back end."""
    table = [line.split() for line in lines]
    names = next(row[3:5] for row in table if row[:1] == ["kind"])
    rows = [row for row in table if row[:1] in (["drift"], ["dispersion"])]
    figure = Figure(figsize=(9, 3.2), layout="constrained")
    axes = figure.add_subplot(ylabel="G trial-samples/s")
    for column, (name, colour) in enumerate(zip(names, ("C0", "grey"), strict=True)):
        places = [place + 0.4 * column - 0.2 for place in range(len(rows))]
        bars = axes.bar(places, [float(row[3 + column]) for row in rows], 0.4, color=colour, label=name)
        axes.bar_label(bars, fmt="%.0f")
    axes.set_xticks(range(len(rows)), [f"{row[0]}\n{row[1]}" for row in rows])
    axes.margins(y=0.1)
    axes.legend()
    return figure


def main() -> None:
    plots = {"sensitivity": sensitivity, "throughput": throughput}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("plot", choices=plots)
    parser.add_argument("output")
    arguments = parser.parse_args()
    matplotlib.rcParams["svg.fonttype"] = "none"
    matplotlib.rcParams["font.size"] = 9
    plots[arguments.plot](sys.stdin).savefig(arguments.output)


if __name__ == "__main__":
    main()
