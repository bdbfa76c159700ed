"""Draws a comparison: before on the left and after on the right, on the same scales."""

import math
from datetime import UTC, datetime
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from numpy.typing import NDArray

from .._messages import Detection
from .._pictures.powers import Axis, Comparison, Curve, Image, Powers

_PREFIXES = {-3: "n", -2: "µ", -1: "m", 0: "", 1: "k", 2: "M", 3: "G"}
_CURVE_POINTS = 2000
_POWER_LABEL = "Power over noise (dB)"


def _decibels(power: Powers) -> NDArray[Any]:
    return 10 * np.log10(np.maximum(power, 1e-10))


def scale_and_label(axis: Axis) -> tuple[float, str]:
    thousands = min(max(math.floor(math.log10(max(abs(axis.first), abs(axis.last), 1e-9)) / 3), -3), 3)
    return 1e3**-thousands, f"{axis.label} ({_PREFIXES[thousands]}{axis.unit})"


def _edges(axis: Axis, cells: int, scale: float) -> tuple[float, float]:
    half = (axis.last - axis.first) / (2 * max(cells - 1, 1))
    return (axis.first - half) * scale, (axis.last + half) * scale


def _draw_image(axes: Axes, image: Image, top_db: float) -> AxesImage:
    (x_scale, x_label), (y_scale, y_label) = scale_and_label(image.x), scale_and_label(image.y)
    x_edges, y_edges = _edges(image.x, image.power.shape[1], x_scale), _edges(image.y, image.power.shape[0], y_scale)
    drawn = axes.imshow(
        _decibels(image.power), "magma", aspect="auto", origin="lower", extent=(*x_edges, *y_edges), vmin=0, vmax=top_db
    )
    if image.track is not None:
        # A guide on either side, which leaves a faint signal between them to be seen.
        x, y = (image.x.origin + image.track[0]) * x_scale, (image.y.origin + image.track[1]) * y_scale
        width, height = x_edges[1] - x_edges[0], y_edges[1] - y_edges[0]
        along_x, along_y = np.gradient(x) / width, np.gradient(y) / height
        for side in (-0.06, 0.06):
            step = side / np.hypot(along_x, along_y)
            axes.plot(x - step * along_y * width, y + step * along_x * height, "--", color="#5ce1e6", linewidth=0.7)
    if image.point is not None:
        axes.plot(image.point[0] * x_scale, image.point[1] * y_scale, "o", color="#5ce1e6", fillstyle="none", ms=16)
    axes.set(xlim=x_edges, ylim=y_edges, xlabel=x_label, ylabel=y_label)
    return drawn


def _draw_curve(axes: Axes, curve: Curve, top_db: float) -> None:
    scale, label = scale_and_label(curve.x)
    x = np.linspace(curve.x.first, curve.x.last, len(curve.power)) * scale
    # The highest of each group, so that a peak of one sample among millions is still drawn where and as it is.
    groups = np.array_split(np.arange(len(x)), range(0, len(x), math.ceil(len(x) / _CURVE_POINTS))[1:])
    shown = [group[np.argmax(curve.power[group])] for group in groups]
    axes.plot(x[shown], _decibels(curve.power[shown]), color="#27496d", linewidth=0.7)
    axes.set(xlim=(x[0], x[-1]), ylim=(-0.2 * top_db, 1.1 * top_db), xlabel=label, ylabel=_POWER_LABEL)
    axes.grid(alpha=0.3)


def _title(detection: Detection, summary: str) -> str:
    when = f"{detection.time_s:.6f} s"
    if detection.time_ns is not None:
        seconds, nanoseconds = divmod(detection.time_ns, 10**9)
        when = f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M:%S}.{nanoseconds // 1000:06} UTC"
    return f"{detection.search}: {summary}, {detection.snr_db:.1f} dB\n{when}, index {detection.index}"


def draw(detection: Detection, comparison: Comparison, figure: Figure | None) -> Figure:
    figure = figure or Figure(figsize=(11, 6.5), layout="constrained")
    grid = figure.subplots(2, 2, height_ratios=[2, 1])
    image_top_db = max(3, *(float(_decibels(image.power).max()) for image in comparison.images))
    curve_top_db = max(3, *(float(_decibels(curve.power).max()) for curve in comparison.curves))
    for column, title in enumerate([comparison.before, f"After {comparison.step}"]):
        grid[0, column].set_title(title)
        drawn = _draw_image(grid[0, column], comparison.images[column], image_top_db)
        _draw_curve(grid[1, column], comparison.curves[column], curve_top_db)
    figure.colorbar(drawn, ax=grid[0, :], label=_POWER_LABEL, pad=0.01)
    # A summary may name a file, whose path may hold dollar signs.
    figure.suptitle(_title(detection, comparison.summary), parse_math=False)
    return figure
