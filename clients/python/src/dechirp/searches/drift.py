"""The drift search: a chirp, and the tone that dechirping makes of it."""

import dataclasses
import math

import numpy as np

from .._messages import Detection
from .._pictures.powers import Comparison, Curve, Powers, frequency_axis, noise_of, power_of, spectrogram
from .._pictures.scene import Scene, Stretch

_GUESSED_LENGTHS = [1 << power for power in range(6, 21)]
_PADDING = 4


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False)
class Chirp(Detection, kind="drift"):
    """A linear sweep, with its sky frequency at the middle of the span and at its start."""

    rate_hz_per_s: float
    frequency_hz: float
    start_frequency_hz: float | None = None

    def _picture(self, scene: Scene) -> Comparison:
        return _compare(scene, self)


def _dechirped(stretch: Stretch, chirp: Chirp) -> Stretch:
    return stretch.holding(stretch.samples * np.exp(-1j * np.pi * chirp.rate_hz_per_s * stretch.times_s**2))


def _strongest_length(scene: Scene, chirp: Chirp, offset_hz: float) -> int:
    """Without the search's settings, the frame that gathers the most power over noise."""
    longest = _GUESSED_LENGTHS[-1]
    stretch = _dechirped(scene.read(-longest // 2, longest), chirp)
    tone = stretch.samples * np.exp(-2j * np.pi * offset_hz * stretch.times_s)
    sums = [tone[:, (longest - length) // 2 : (longest + length) // 2].sum(axis=1) for length in _GUESSED_LENGTHS]
    return _GUESSED_LENGTHS[int(np.argmax(power_of(np.stack(sums, axis=1)) / _GUESSED_LENGTHS))]


def _spectrum(stretch: Stretch, length: int, starts: list[int]) -> Powers:
    frames = np.stack([stretch.samples[:, start : start + length] for start in starts])
    return np.fft.fftshift(power_of(np.fft.fft(frames, _PADDING * length)))


def _compare(scene: Scene, chirp: Chirp) -> Comparison:
    offset_hz = chirp.frequency_hz - scene.center_hz
    low_hz, high_hz = scene.band_hz
    if not low_hz - 0.01 * (high_hz - low_hz) <= offset_hz <= high_hz + 0.01 * (high_hz - low_hz):
        raise ValueError(
            f"The detection at {chirp.frequency_hz} Hz is outside the band, {scene.center_hz + low_hz} to "
            f"{scene.center_hz + high_hz} Hz. Give the configuration, or set input.center_frequency_hz."
        )
    length = scene.decimation * int(scene.search.get("fft_length", 0)) or _strongest_length(scene, chirp, offset_hz)
    hop = scene.decimation * int(scene.search.get("hop", 0)) or length // 2
    frames = int(scene.search.get("integrate", 1))
    span = (frames - 1) * hop + length

    # The span and a quarter more on each side, and the sweep with at least 256 bins of noise around it.
    half_hz = max(0.9 * abs(chirp.rate_hz_per_s) * span / scene.rate_hz, 128 * scene.rate_hz / length)
    before = scene.read(-(span // 2 + span // 4), span + span // 2)
    before = before.zoomed(max(low_hz, offset_hz - half_hz), min(high_hz, offset_hz + half_hz))
    after = _dechirped(before, chirp)

    scale = before.rate_hz / scene.rate_hz
    points = round(length * scale)
    starts = [round((span // 4 + frame * hop) * scale) for frame in range(frames)]
    spectra = [_spectrum(stretch, points, starts) for stretch in (before, after)]
    noise = noise_of(spectra[1], len(before.samples) * span / length)
    first_hz = before.center_hz - before.rate_hz / 2 - offset_hz
    axis = frequency_axis(first_hz, first_hz + before.rate_hz * (1 - 1 / len(spectra[0])), chirp.frequency_hz)

    # A sweep is sharpest in transforms as long as it takes to cross one of their bins.
    sharpest = 1.5 * before.rate_hz / math.sqrt(abs(chirp.rate_hz_per_s) or 1e-30)
    raw, straight = (
        spectrogram(each, min(sharpest, points), offset_hz, chirp.frequency_hz) for each in (before, after)
    )
    times_s = np.array([-span, span]) / (2 * scene.rate_hz)
    return Comparison(
        f"{chirp.rate_hz_per_s:+.5g} Hz/s",
        "dechirping",
        (
            dataclasses.replace(raw, track=(times_s, chirp.rate_hz_per_s * times_s)),
            dataclasses.replace(straight, track=(times_s, 0 * times_s)),
        ),
        (Curve(spectra[0] / noise, axis), Curve(spectra[1] / noise, axis)),
    )
