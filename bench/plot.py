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


def throughput(lines: Iterable[str]) -> Figure:
    """Takes the output of `dechirp bench --backend opencl --json`."""
    rows = json.loads("".join(lines))["throughput"]
    series = {
        "dechirp, effective": ("effective", "C0"),
        "dechirp, exhaustive": (None, "C9"),
        "cuFFTDx": ("fused_library", "grey"),
        "cuFFT": ("library", "lightgrey"),
    }
    figure = Figure(figsize=(12, 3.4), layout="constrained")
    axes = figure.add_subplot(ylabel="G trial-samples/s")
    for column, (name, (key, colour)) in enumerate(series.items()):
        results = [row["opencl"].get(key, {}) if key else row["opencl"] for row in rows]
        speeds = {place + 0.22 * (column - 1.5): one["gsamples_per_s"] for place, one in enumerate(results) if one}
        bars = axes.bar(list(speeds), list(speeds.values()), 0.22, color=colour, label=name)
        axes.bar_label(bars, fmt="%.0f", rotation=90, padding=2)
    axes.set_xticks(range(len(rows)), [f"{row['kind']}\n{row['length']}\n{row['trials']} trials" for row in rows])
    axes.margins(x=0.01, y=0.3)
    axes.legend(ncols=4)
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
