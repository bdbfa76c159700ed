"""Pictures of signals, which need no samples: their tracks, and an ionosonde's paths."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from numpy.typing import NDArray

from .._messages import Signal, parse_signal
from .._pictures.powers import Axis
from ._figure import scale_and_label

Signals = Iterable[Signal | str | Mapping[str, Any]]

_NAMED_SIGNALS = 10
# Further than this from the strongest, a track is of another sweep. Once round the Earth takes 0.14 s.
_LONGEST_DELAY_S = 0.2


def _strongest_first(signals: Signals) -> list[Signal]:
    """Of several reports of one signal, the last."""
    parsed = (each if isinstance(each, Signal) else parse_signal(each) for each in signals)
    latest = {(each.run, each.search, each.id): each for each in parsed}
    if not latest:
        raise ValueError("There is no signal to draw. Give the lines of `dechirp search --signals`.")
    return sorted(latest.values(), key=lambda each: -each.snr_db)


def _lines(signal: Signal) -> NDArray[np.float64]:
    """[line][point][time, frequency]."""
    points = np.array(signal.track, np.float64)
    return points.reshape((-1, 2, 2) if signal.class_ == "sweeps" else (1, -1, 2))


def _canvas(figure: Figure | None) -> tuple[Figure, Axes]:
    figure = figure or Figure(figsize=(10, 5.5), layout="constrained")
    axes = figure.subplots()
    axes.grid(alpha=0.3)
    axes.ticklabel_format(useOffset=False)
    return figure, axes


def _frequency_scale(axes: Axes, which: str, signals: list[Signal]) -> float:
    largest = max(abs(each.frequency_hz) + each.bandwidth_hz / 2 for each in signals)
    scale, label = scale_and_label(Axis("Frequency", "Hz", 0, largest))
    axes.set(**{f"{which}label": label})
    return scale


def _add_legend(figure: Figure, title: str) -> None:
    # A class comes from the input, and may hold dollar signs.
    for text in figure.legend(loc="outside right upper", fontsize="small").get_texts():
        text.set_parse_math(False)
    figure.axes[0].set_title(title)


def plot_tracks(signals: Signals, *, figure: Figure | None = None) -> Figure:
    """Draws signals in time and frequency: carriers and chirps as their tracks, and the rest as boxes.

    They may be lines of `dechirp search --signals`. The ten strongest are named.
    """
    found = _strongest_first(signals)
    figure, axes = _canvas(figure)
    scale = _frequency_scale(axes, "y", found)
    for rank, signal in enumerate(found):
        is_named = rank < _NAMED_SIGNALS
        style: dict[str, Any] = {"color": f"C{rank}" if is_named else "0.6", "zorder": 3 if is_named else 2}
        label = f"{signal.class_} {signal.id}, {signal.snr_db:.1f} dB" if is_named else None
        if signal.class_ not in ("carrier", "chirp"):
            corner = (signal.start_s, (signal.frequency_hz - signal.bandwidth_hz / 2) * scale)
            axes.add_patch(
                Rectangle(corner, signal.duration_s, signal.bandwidth_hz * scale, alpha=0.25, label=label, **style)
            )
            label = None
        if signal.track:
            # A point that is not a number lifts the pen.
            points = np.pad(_lines(signal), ((0, 0), (0, 1), (0, 0)), constant_values=np.nan).reshape(-1, 2)
            axes.plot(points[:, 0], points[:, 1] * scale, label=label, **style)
    axes.set_xlabel("Time (s)")
    axes.autoscale_view()
    _add_legend(figure, f"{len(found)} signal{'s' * (len(found) > 1)}")
    return figure


def _roundest(value: float, share: float) -> float:
    """The number with the fewest digits that lies within a share of the value."""
    places = -math.floor(math.log10(abs(value)))
    return next(r for more in range(17) if abs((r := round(value, places + more)) / value - 1) <= share)


def _earliest(delays_s: NDArray[np.float64]) -> float:
    """A running median passes over the stray points at a track's ends, which would shift every delay."""
    windows = np.lib.stride_tricks.sliding_window_view(delays_s, min(len(delays_s), 7))
    return float(np.median(windows, axis=1).min())


def plot_ionogram(
    signals: Signals,
    *,
    rate_hz_per_s: float | None = None,
    sweep_start_s: float | None = None,
    figure: Figure | None = None,
) -> Figure:
    """Draws the paths of the strongest sweep, as delay against frequency.

    `rate_hz_per_s` is the sounder's, by default the roundest number within 0.5% of the strongest chirp's. Delays count
    from `sweep_start_s`, the stream's time at which the sweep would have left 0 Hz, or else from the earliest arrival.
    """
    if rate_hz_per_s is not None and not 0 < abs(rate_hz_per_s) < math.inf:
        raise ValueError(f"The rate is {rate_hz_per_s}. Give the sounder's in Hz/s, such as 100e3.")
    chirps = [each for each in _strongest_first(signals) if each.class_ == "chirp" and each.rate_hz_per_s]
    rate = rate_hz_per_s or (_roundest(chirps[0].rate_hz_per_s or 0, 0.005) if chirps else math.inf)
    chirps = [each for each in chirps if abs((each.rate_hz_per_s or 0) / rate - 1) < 0.05]
    if not chirps:
        raise ValueError(
            "No signal is a chirp at that rate. Give the signals of a search such as the preset ionosonde."
        )

    delays_s = [_lines(each)[0] @ [1, -1 / rate] for each in chirps]
    middle_s = np.median(delays_s[0])
    paths = [
        pair for pair in zip(chirps, delays_s, strict=True) if abs(np.median(pair[1]) - middle_s) < _LONGEST_DELAY_S
    ]
    origin_s = min(_earliest(delay) for _, delay in paths) if sweep_start_s is None else sweep_start_s
    figure, axes = _canvas(figure)
    scale = _frequency_scale(axes, "x", chirps)
    for rank, (signal, delay) in enumerate(paths):
        label = f"chirp {signal.id}, {signal.snr_db:.1f} dB" if rank < _NAMED_SIGNALS else None
        axes.plot(_lines(signal)[0, :, 1] * scale, (delay - origin_s) * 1e3, ".-", linewidth=0.6, label=label)
    axes.set_ylabel("Delay (ms)" if sweep_start_s is not None else "Delay after the earliest arrival (ms)")
    _add_legend(figure, f"Ionogram of the sweep at {rate / 1e3:g} kHz/s that arrived at {paths[0][0].start_s:.3f} s")
    return figure
