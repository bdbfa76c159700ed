"""A detection, with the samples around it and the settings that found it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .._messages import Detection
from .recording import Capture, Recording

_MOST_SAMPLES = 1 << 26


@dataclass(frozen=True)
class Stretch:
    """`samples` is [channel][sample]. The centre is an offset from the input's, and times run from the detection."""

    samples: NDArray[np.complex64]
    rate_hz: float
    start_s: float
    center_hz: float = 0

    @property
    def times_s(self) -> NDArray[np.float64]:
        return self.start_s + np.arange(self.samples.shape[1], dtype=np.float64) / self.rate_hz

    @property
    def bins_hz(self) -> NDArray[np.float64]:
        """The frequency of each bin of the samples' transform."""
        return self.center_hz + np.fft.fftfreq(self.samples.shape[1], 1 / self.rate_hz).astype(np.float64)

    def holding(self, samples: NDArray[Any]) -> Self:
        return type(self)(samples.astype(np.complex64), self.rate_hz, self.start_s, self.center_hz)

    def filtered(self, response: NDArray[Any]) -> Self:
        return self.holding(np.fft.ifft(np.fft.fft(self.samples) * response))

    def zoomed(self, low_hz: float, high_hz: float) -> Self:
        """Those frequencies alone, at the rate that they need."""
        bin_hz = self.rate_hz / self.samples.shape[1]
        count = min(max(round((high_hz - low_hz) / bin_hz), 16), self.samples.shape[1])
        first = round((low_hz - self.center_hz) / bin_hz)
        kept = np.fft.fft(self.samples).take(np.arange(first, first + count), axis=1, mode="wrap")
        samples = np.fft.ifft(np.fft.ifftshift(kept, axes=1)).astype(np.complex64)
        return type(self)(samples, count * bin_hz, self.start_s, self.center_hz + (first + count // 2) * bin_hz)


@dataclass(frozen=True)
class Scene:
    recording: Recording
    capture: Capture
    detection: Detection
    rate_hz: float
    center_hz: float
    is_lower_sideband: bool
    search: Mapping[str, Any]
    """The search's table in the configuration; empty if that is unknown."""
    folder: Path
    """Where the configuration's relative paths start."""

    @property
    def band_center_hz(self) -> float:
        """The search's centre, as an offset from the input's."""
        return float(self.search["band"]["center_hz"]) - self.center_hz if "band" in self.search else 0

    @property
    def band_hz(self) -> tuple[float, float]:
        """The edges of what was searched, as offsets from the input's centre."""
        if "band" in self.search:
            half = self.search["band"]["width_hz"] / 2
            return self.band_center_hz - half, self.band_center_hz + half
        if self.recording.format.is_complex:
            return -self.rate_hz / 2, self.rate_hz / 2
        return (-self.rate_hz / 2, 0) if self.is_lower_sideband else (0, self.rate_hz / 2)

    @property
    def decimation(self) -> int:
        band = self.search.get("band")
        return (
            int(band.get("decimation") or max(math.floor(self.rate_hz / (1.25 * band["width_hz"])), 1)) if band else 1
        )

    def read(self, first: int, count: int, *, remove_mean: bool = True) -> Stretch:
        """`first` counts from the detection's index."""
        if count * self.recording.channels > _MOST_SAMPLES:
            raise ValueError(
                f"The picture needs {count} samples of each channel, and {_MOST_SAMPLES} is the most in all."
            )
        samples = self.recording.read(self.detection.index + first, count, self.capture.epoch, remove_mean=remove_mean)
        if not samples.any():
            last = self.capture.index + self.capture.samples - 1
            raise ValueError(
                f"{self.recording.data} has no signal around index {self.detection.index}; its nearest samples are "
                f"{self.capture.index} to {last}. Give the recording that the detection came from."
            )
        return Stretch(samples.conj() if self.is_lower_sideband else samples, self.rate_hz, first / self.rate_hz)
