"""Powers to draw, each over the mean that noise gives it."""

import math
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from .scene import Stretch

Powers = NDArray[np.floating[Any]]

_IMAGE_ROWS = 256
_IMAGE_COLUMNS = 512


@dataclass(frozen=True)
class Axis:
    """Evenly spaced values, of which these are the first and the last."""

    label: str
    unit: Literal["s", "Hz", "m"]
    first: float
    last: float
    origin: float = 0
    """The value from which a track's offsets count."""


@dataclass(frozen=True)
class Image:
    """`power` is [y][x]. `track` is the x and the y of the signal's expected course, and `point` its place."""

    power: Powers
    x: Axis
    y: Axis
    track: tuple[NDArray[Any], NDArray[Any]] | None = None
    point: tuple[float, float] | None = None


@dataclass(frozen=True)
class Curve:
    power: Powers
    x: Axis


@dataclass(frozen=True)
class Comparison:
    """Each pair is before, and after `step`."""

    summary: str
    step: str
    images: tuple[Image, Image]
    curves: tuple[Curve, Curve]
    before: str = "As received"


def power_of(values: NDArray[Any]) -> Powers:
    """Averages over all axes but the last."""
    power: Powers = (np.abs(values) ** 2).reshape(-1, values.shape[-1]).mean(axis=0)
    return power


def noise_of(power: Powers, terms: float) -> float:
    """The mean of noise, from the median of powers that each average so many. Missing samples leave near zeros."""
    present = power[power > 1e-6 * np.percentile(power, 90)]
    return float(np.median(present)) / (1 - 1 / (9 * terms)) ** 3 if present.size else 1


def time_axis(first_s: float, last_s: float) -> Axis:
    return Axis("Time from the detection", "s", first_s, last_s)


def frequency_axis(first_hz: float, last_hz: float, reference_hz: float) -> Axis:
    """Of offsets from a sky frequency. The axis counts from a round one, within 0.5% of its length from that."""
    round_hz = round(reference_hz, 2 - math.floor(math.log10(last_hz - first_hz)))
    scale, unit = (1e6, "MHz") if abs(round_hz) >= 1e6 else (1e3, "kHz") if abs(round_hz) >= 1e3 else (1, "Hz")
    label = f"Frequency from {round_hz / scale:.15g} {unit}" if round_hz else "Frequency"
    origin_hz = reference_hz - round_hz
    return Axis(label, "Hz", first_hz + origin_hz, last_hz + origin_hz, origin_hz)


def spectrogram(stretch: Stretch, length: float, origin_hz: float, sky_hz: float) -> Image:
    """Of transforms of about `length` points. The offset `origin_hz`, which is `sky_hz` on the sky, is its origin."""
    count = stretch.samples.shape[1]
    points = 2 * max(min(round(length / 2), count // 8, _IMAGE_ROWS), 2)
    hop = max(min(count // _IMAGE_COLUMNS, points // 2), 1)
    frames = np.lib.stride_tricks.sliding_window_view(stretch.samples, points, axis=1)[:, ::hop]
    merged = math.ceil(frames.shape[1] / _IMAGE_COLUMNS)
    rows = max(points, _IMAGE_ROWS)
    window = np.hanning(points + 2)[1:-1]
    columns = [
        power_of(np.fft.fft(frames[:, start : start + merged] * window, rows))
        for start in range(0, frames.shape[1] - merged + 1, merged)
    ]
    power = np.fft.fftshift(np.stack(columns, axis=1), axes=0)
    first_s = stretch.start_s + (points - 1 + (merged - 1) * hop) / 2 / stretch.rate_hz
    low_hz = stretch.center_hz - stretch.rate_hz / 2 - origin_hz
    return Image(
        power / noise_of(power, len(frames) * max(merged * 2 * hop / points, 1)),
        time_axis(first_s, first_s + (len(columns) - 1) * merged * hop / stretch.rate_hz),
        frequency_axis(low_hz, low_hz + stretch.rate_hz * (1 - 1 / rows), sky_hz),
    )
