"""The range-Doppler search: a radar's target, and the map that it stands in."""

import dataclasses
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._messages import Detection
from .._pictures.powers import Axis, Comparison, Curve, Image, noise_of, time_axis
from .._pictures.scene import Scene

_METRES_PER_DELAY_S = 299_792_458 / 2
_CELLS_BESIDE = 64
_MOST_ROWS = 512


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False)
class Target(Detection, kind="range_doppler"):
    """An echo in one map of a radar's sweeps."""

    range_m: float
    doppler_hz: float
    """Positive if it approaches."""
    velocity_m_s: float | None = None
    """Positive if it recedes. It is unknown without a centre frequency."""

    def _picture(self, scene: Scene) -> Comparison:
        return _compare(scene, self)


@dataclasses.dataclass(frozen=True)
class _Sweeps:
    """Those that a target was found in. `starts` are in samples from its index, and need not be whole."""

    rate_hz_per_s: float
    duration_s: float
    period_s: float
    starts: NDArray[np.float64]

    def cut(self, scene: Scene, count: int, delay: int = 0) -> tuple[NDArray[np.complex64], NDArray[np.float64]]:
        """[input][sweep][sample] from `delay` after each start, and by how much of a sample each is later than that."""
        firsts = np.ceil(self.starts - 1e-6).astype(int)
        # A strong echo has a mean of its own, and would leave a ridge without it.
        samples = scene.read(firsts[0] + delay, firsts[-1] - firsts[0] + count, remove_mean=False).samples
        windows = np.lib.stride_tricks.sliding_window_view(samples, count, axis=1)
        return windows[:, firsts - firsts[0]], (firsts - self.starts)[:, None]


def _sweeps_of(scene: Scene, target: Target) -> _Sweeps:
    keys = scene.search
    if not {"rate_hz_per_s", "sweep_s", "sweeps"} <= keys.keys():
        raise ValueError(f"A radar's map needs the settings of the search {target.search!r}. Give its configuration.")
    period_s = keys["sweep_s"] + keys.get("idle_s", 0)
    period = scene.rate_hz * (period_s if keys.get("idle_sampled", not keys.get("deramped")) else keys["sweep_s"])
    count = round(keys["sweeps"] * target.valid_fraction)
    origin = keys.get("frame_offset", 0) - target.index
    starts = origin + period * (round(-origin / period - count / 2) + np.arange(count, dtype=np.float64))
    return _Sweeps(float(np.ravel(keys["rate_hz_per_s"])[0]), keys["sweep_s"], period_s, starts)


def _hann(count: int) -> NDArray[np.float64]:
    return np.sin(np.pi * (np.arange(count, dtype=np.float64) + 0.5) / count) ** 2


def _tones(scene: Scene, sweeps: _Sweeps, delay_s: float) -> tuple[NDArray[Any], NDArray[Any]]:
    """The delays around one, and their amplitudes in deramped sweeps, as [input][sweep][delay]."""
    count = int(sweeps.duration_s * scene.rate_hz + 1e-6)
    step_s = scene.rate_hz / (2 * count * abs(sweeps.rate_hz_per_s))
    nearest = round(delay_s / step_s)
    end = 2 * count if scene.recording.format.is_complex else count
    steps = np.arange(max(nearest - 2 * _CELLS_BESIDE, 0), min(nearest + 2 * _CELLS_BESIDE, end))
    bins = -steps if sweeps.rate_hz_per_s > 0 else steps
    samples, late = sweeps.cut(scene, count)
    spectra = np.fft.fft(samples * _hann(count), 2 * count).take(bins, axis=2, mode="wrap")
    return steps * step_s, spectra * np.exp(-1j * np.pi * bins * late / count)


def _echoes(scene: Scene, sweeps: _Sweeps, delay_s: float) -> tuple[NDArray[Any], NDArray[Any]]:
    """The same of sweeps as they were received, by a matched filter."""
    half_hz = abs(sweeps.rate_hz_per_s) * sweeps.duration_s / 2
    low_hz, high_hz = max(scene.band_hz[0], -half_hz), min(scene.band_hz[1], half_hz)
    beside = math.ceil(_CELLS_BESIDE * scene.rate_hz / (high_hz - low_hz))
    nearest = round(delay_s * scene.rate_hz)
    delays = np.arange(max(nearest - beside, 0), min(nearest + beside, round(sweeps.starts[1] - sweeps.starts[0])))
    times_s = np.arange(int(sweeps.duration_s * scene.rate_hz)) / scene.rate_hz - sweeps.duration_s / 2
    across = np.clip((sweeps.rate_hz_per_s * times_s - low_hz) / (high_hz - low_hz), 0, 1)
    sweep = np.sin(np.pi * across) ** 2 * np.exp(1j * np.pi * sweeps.rate_hz_per_s * times_s**2)
    count = len(sweep) + len(delays)
    samples, late = sweeps.cut(scene, count, delays[0])
    response = np.fft.fft(sweep, count).conj() * np.exp(-2j * np.pi * np.fft.fftfreq(count) * late)
    return delays / scene.rate_hz, np.fft.ifft(np.fft.fft(samples) * response)[:, :, : len(delays)]


def _compare(scene: Scene, target: Target) -> Comparison:
    sweeps = _sweeps_of(scene, target)
    compress = _tones if scene.search.get("deramped") else _echoes
    delays_s, profiles = compress(scene, sweeps, target.range_m / _METRES_PER_DELAY_S)
    count = len(sweeps.starts)
    window = _hann(count)[:, None]
    before = (np.abs(profiles) ** 2).mean(axis=0)
    if scene.search.get("remove_clutter"):
        profiles = profiles - (profiles * window).sum(axis=1, keepdims=True) / window.sum()
    bins = np.fft.fftshift(np.fft.fft(profiles * window, 2 * count, axis=1), axes=1)
    after = (np.abs(bins) ** 2).mean(axis=0) / (window**2).sum()
    noise = noise_of(after[np.abs(np.arange(-count, count)) > count // 4], len(profiles))

    dopplers_hz = np.arange(-count, count) / (2 * count * sweeps.period_s)
    row = int(np.argmin(np.abs(dopplers_hz - target.doppler_hz)))
    shown = slice(max(row - _MOST_ROWS // 2, 0), row + _MOST_ROWS // 2)
    ranges = Axis("Range", "m", delays_s[0] * _METRES_PER_DELAY_S, delays_s[-1] * _METRES_PER_DELAY_S)
    dopplers = Axis("Doppler", "Hz", dopplers_hz[shown][0], dopplers_hz[shown][-1])
    half_s = (count - 1) * sweeps.period_s / 2
    motion = f"{target.doppler_hz:+.1f} Hz" if target.velocity_m_s is None else f"{target.velocity_m_s:+.2f} m/s"
    return Comparison(
        f"{target.range_m:.6g} m, {motion}",
        "the transform across sweeps",
        (
            Image(before[:: math.ceil(count / _MOST_ROWS)] / noise, ranges, time_axis(-half_s, half_s)),
            Image(after[shown] / noise, ranges, dopplers, point=(target.range_m, target.doppler_hz)),
        ),
        (Curve(before[count // 2] / noise, ranges), Curve(after[row] / noise, ranges)),
        before="Each sweep's range profile",
    )
