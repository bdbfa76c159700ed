"""The replica search: a known waveform, and the peak that its matched filter makes of it."""

import dataclasses
import math
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._messages import Detection
from .._pictures.powers import Axis, Comparison, Curve, Image, Powers, noise_of, power_of, spectrogram, time_axis
from .._pictures.recording import open_recording
from .._pictures.scene import Scene, Stretch

_GPS_CHIPS = 1023
_GPS_CHIP_RATE_HZ = 1.023e6
# Each satellite's delay of the G2 sequence, in chips (IS-GPS-200).
_GPS_DELAYS = [5, 6, 7, 8, 17, 18, 139, 140, 141, 251, 252, 254, 255, 256, 257, 258]
_GPS_DELAYS += [469, 470, 471, 472, 473, 474, 509, 512, 513, 514, 515, 516, 859, 860, 861, 862]
_MOST_REPLICA_SAMPLES = 1 << 24

# The map spans this many of the waveform's cells on each side of the detection.
_DELAY_CELLS = 16
_DOPPLER_CELLS = 4


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False)
class Match(Detection, kind="replica"):
    """A known waveform, at the time that it starts."""

    replica: str
    doppler_hz: float

    def _picture(self, scene: Scene) -> Comparison:
        return _compare(scene, self)


def _shift_register(stages: list[int]) -> NDArray[np.int_]:
    bits = [1] * 10
    while len(bits) < _GPS_CHIPS:
        bits.append(sum(bits[-stage] for stage in stages) % 2)
    return np.array(bits)


def _gps_code(prn: int, scene: Scene) -> NDArray[Any]:
    chips = _shift_register([3, 10]) ^ np.roll(_shift_register([2, 3, 6, 8, 9, 10]), _GPS_DELAYS[prn - 1])
    steps = np.arange(round(scene.rate_hz * _GPS_CHIPS / _GPS_CHIP_RATE_HZ))
    signs = 1 - 2 * chips[(steps * _GPS_CHIP_RATE_HZ / scene.rate_hz).astype(int) % _GPS_CHIPS]
    code: NDArray[Any] = signs * np.exp(2j * np.pi * scene.band_center_hz * steps / scene.rate_hz)
    return code


def _sweep(start_hz: float, stop_hz: float, duration_s: float, scene: Scene) -> NDArray[Any]:
    times_s = np.arange(min(round(duration_s * scene.rate_hz), _MOST_REPLICA_SAMPLES)) / scene.rate_hz
    return np.exp(2j * np.pi * (start_hz + (stop_hz - start_hz) * times_s / (2 * duration_s)) * times_s)


def _recorded(name: str, scene: Scene) -> NDArray[Any]:
    paths = [folder / name for folder in (scene.folder, Path())]
    path = next((path for path in paths if path.is_file()), None)
    if path is None:
        raise FileNotFoundError(f"There is no replica {paths[0]}. Give the configuration that names it.")
    recording = open_recording(path, scene.recording.format.name, scene.recording.channels)
    capture = recording.captures[0]
    samples: NDArray[Any] = recording.read(capture.index, min(capture.samples, _MOST_REPLICA_SAMPLES), 0)[0]
    return samples.conj() if scene.is_lower_sideband else samples


def _waveform(name: str, scene: Scene) -> NDArray[Any]:
    """At the input's rate and about its centre, within the search's band."""
    kind, *numbers = name.split(":")
    if kind == "gps-l1ca":
        drawn = _gps_code(int(numbers[0]), scene)
    elif kind == "sweep":
        start_hz, stop_hz, duration_s = map(float, numbers)
        drawn = _sweep(start_hz, stop_hz, duration_s, scene)
    else:
        drawn = _recorded(name, scene)
    stretch = Stretch(drawn[np.newaxis], scene.rate_hz, 0)
    low_hz, high_hz = scene.band_hz
    kept: NDArray[Any] = stretch.filtered((low_hz <= stretch.bins_hz) & (stretch.bins_hz <= high_hz)).samples[0]
    return kept


def _correlate(stretch: Stretch, replica: NDArray[Any], doppler_hz: float, starts: list[int], lags: int) -> Powers:
    """The mean power at each lag after `starts`, which are a period apart."""
    length = len(replica) + lags
    padded = 1 << (length - 1).bit_length()
    shifted = replica * np.exp(2j * np.pi * doppler_hz * np.arange(len(replica)) / stretch.rate_hz)
    frames = np.stack([stretch.samples[:, start : start + length] for start in starts])
    return power_of(np.fft.ifft(np.fft.fft(frames, padded) * np.fft.fft(shifted, padded).conj())[..., :lags])


def _compare(scene: Scene, match: Match) -> Comparison:
    replica = _waveform(match.replica, scene)
    period, frames = len(replica), int(scene.search.get("integrate", 1))
    spectrum = np.abs(np.fft.fft(replica)) ** 2
    cell = period * np.sum(spectrum**2) / np.sum(spectrum) ** 2
    reach = math.ceil(_DELAY_CELLS * cell)
    lead = max(period // 2, reach)
    stretch = scene.read(-lead, frames * period + 2 * lead + 1)
    starts = [frame * period for frame in range(frames)]

    matched = _correlate(stretch, replica, match.doppler_hz, starts, 2 * lead + 1)
    noise = noise_of(matched, len(stretch.samples) * frames)
    dopplers_hz = match.doppler_hz + np.linspace(-_DOPPLER_CELLS, _DOPPLER_CELLS, 41) * scene.rate_hz / period
    near = [start + lead - reach for start in starts]
    ambiguity = np.stack([_correlate(stretch, replica, each, near, 2 * reach + 1) for each in dopplers_hz])

    before = stretch.holding(stretch.samples[:, : period + 2 * lead]).zoomed(*scene.band_hz)
    raw = power_of(before.samples)
    sky_hz = scene.center_hz + scene.band_center_hz if scene.center_hz else 0
    return Comparison(
        f"{match.replica} at {match.doppler_hz:+.5g} Hz",
        "the matched filter",
        (
            spectrogram(before, math.sqrt(len(raw)), sky_hz - scene.center_hz, sky_hz),
            Image(
                ambiguity / noise,
                time_axis(-reach / scene.rate_hz, reach / scene.rate_hz),
                Axis("Doppler shift", "Hz", dopplers_hz[0], dopplers_hz[-1]),
            ),
        ),
        (
            Curve(raw / noise_of(raw, len(before.samples)), time_axis(before.start_s, before.times_s[-1])),
            Curve(matched / noise, time_axis(-lead / scene.rate_hz, lead / scene.rate_hz)),
        ),
    )
