"""The dispersion search: a pulse, and the spike that dedispersion makes of it."""

import dataclasses
import math

import numpy as np

from .._messages import Detection
from .._pictures.powers import Comparison, Curve, Powers, noise_of, power_of, spectrogram, time_axis
from .._pictures.scene import Scene, Stretch

_DISPERSION_HZ2_S = 1e12 / 2.41e-4


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False)
class Pulse(Detection, kind="dispersion"):
    """A dispersed pulse. `width` is in samples, and its time is its centre at `reference_frequency_hz`."""

    dm: float
    width: int
    width_s: float | None = None
    dm_error: float | None = None
    reference_frequency_hz: float | None = None
    mjd: float | None = None

    def _picture(self, scene: Scene) -> Comparison:
        return _compare(scene, self)


def _running_mean(stretch: Stretch, width: int) -> Powers:
    sums = np.concatenate([[0], np.cumsum(power_of(stretch.samples), dtype=np.float64)])
    means: Powers = (sums[width:] - sums[:-width]) / width
    return means


def _compare(scene: Scene, pulse: Pulse) -> Comparison:
    sky_hz = scene.center_hz + scene.band_center_hz
    low_hz, high_hz = scene.band_hz
    if scene.center_hz + low_hz <= 0:
        raise ValueError("A pulse needs its sky frequency. Give the configuration, or set input.center_frequency_hz.")
    offsets_hz = np.linspace(low_hz, high_hz, 200) - scene.band_center_hz
    delays_s = _DISPERSION_HZ2_S * pulse.dm * ((sky_hz + offsets_hz) ** -2 - sky_hz**-2)

    # The transform wraps around, so as much again is read on each side as is shown.
    reach = math.ceil(np.abs(delays_s).max() * scene.rate_hz)
    half = max(reach * 5 // 4 + 2 * pulse.width, 16 * pulse.width, 256 * scene.decimation)
    whole = scene.read(-2 * half, 4 * half).zoomed(low_hz, high_hz)
    bins_hz = whole.bins_hz - scene.band_center_hz
    turns = _DISPERSION_HZ2_S * pulse.dm * bins_hz**2 / (sky_hz**2 * (sky_hz + bins_hz))
    quarter = whole.samples.shape[1] // 4
    before, after = (
        Stretch(each.samples[:, quarter:-quarter], whole.rate_hz, float(whole.times_s[quarter]), whole.center_hz)
        for each in (whole, whole.filtered(np.exp(-2j * np.pi * turns)))
    )

    width = max(round(pulse.width * whole.rate_hz / scene.rate_hz), 1)
    series = [_running_mean(stretch, width) for stretch in (before, after)]
    noise = noise_of(series[1], len(whole.samples) * width)
    margin_s = (width - 1) / (2 * whole.rate_hz)
    axis = time_axis(before.start_s + margin_s, before.times_s[-1] - margin_s)

    sharpest = 1.5 * math.sqrt(np.ptp(delays_s) * whole.rate_hz)
    raw, straight = (spectrogram(each, max(sharpest, 16), scene.band_center_hz, sky_hz) for each in (before, after))
    return Comparison(
        f"DM {pulse.dm:.5g}, width {pulse.width}",
        "dedispersion",
        (
            dataclasses.replace(raw, track=(delays_s, offsets_hz)),
            dataclasses.replace(straight, track=(0 * delays_s, offsets_hz)),
        ),
        (Curve(series[0] / noise, axis), Curve(series[1] / noise, axis)),
    )
