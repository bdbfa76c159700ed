"""The lora search: a packet, and the symbols that dechirping makes of it."""

import dataclasses

import numpy as np

from .._messages import Detection
from .._pictures.powers import Comparison, Curve, Image, frequency_axis, noise_of, power_of, spectrogram, time_axis
from .._pictures.scene import Scene

_MOST_CHIRPS = 48
_MARGIN_CHIRPS = 2
_MOST_ROWS = 128
_SYNC_CHIRPS = 2


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False)
class Packet(Detection, kind="lora"):
    """A LoRa packet, at the start of its preamble. `frequency_hz` is its channel's centre."""

    spreading_factor: int
    bandwidth_hz: float
    frequency_hz: float
    duration_s: float
    channel_snr_db: float
    preamble_chirps: int
    iq: str
    """It is "normal" if the preamble rises, and "inverted" if it falls, as in LoRaWAN's downlinks."""

    def _picture(self, scene: Scene) -> Comparison:
        return _compare(scene, self)


def _compare(scene: Scene, packet: Packet) -> Comparison:
    chips, width_hz = 1 << packet.spreading_factor, packet.bandwidth_hz
    chirp_s = chips / width_hz
    offset_hz = packet.frequency_hz - scene.center_hz
    shown = min(round(packet.duration_s / chirp_s), _MOST_CHIRPS) + 2 * _MARGIN_CHIRPS
    stretch = scene.read(-round(_MARGIN_CHIRPS * chirp_s * scene.rate_hz), round((shown + 1) * chirp_s * scene.rate_hz))
    low_hz, high_hz = scene.band_hz
    around = stretch.zoomed(max(low_hz, offset_hz - 0.75 * width_hz), min(high_hz, offset_hz + 0.75 * width_hz))

    # One sample a chip makes one tone of a symbol that wraps around.
    channel = stretch.zoomed(offset_hz - width_hz / 2, offset_hz + width_hz / 2)
    samples = channel.samples * np.exp(2j * np.pi * (channel.center_hz - offset_hz) * channel.times_s)
    numbers = np.arange(shown) - _MARGIN_CHIRPS
    delimiter = packet.preamble_chirps + _SYNC_CHIRPS
    starts = np.arange(shown) * chips + (numbers >= delimiter + 2) * (chips // 4)
    symbols = samples[:, starts[:, None] + np.arange(chips)]
    directions = np.where((numbers == delimiter) | (numbers == delimiter + 1), -1, 1)
    sweeps = np.pi * (np.arange(chips) ** 2 / chips - np.arange(chips)) * (1 if packet.iq == "normal" else -1)
    before, after = (
        np.fft.fftshift(np.mean(np.abs(np.fft.fft(each, 2 * chips)) ** 2, axis=0), axes=-1)
        for each in (symbols, symbols * np.exp(-1j * directions[:, None] * sweeps))
    )

    noise = noise_of(after, len(symbols))
    axis = frequency_axis(-width_hz / 2, width_hz / 2 * (1 - 1 / chips), packet.frequency_hz)
    rows = after.reshape(shown, _MOST_ROWS, -1).max(axis=2).T / noise
    times = time_axis((numbers[0] + 0.5) * chirp_s, (numbers[-1] + 0.5) * chirp_s)
    preamble = slice(_MARGIN_CHIRPS, _MARGIN_CHIRPS + packet.preamble_chirps)
    plain, gathered = (Curve(power_of(np.sqrt(each[preamble] / noise)), axis) for each in (before, after))
    return Comparison(
        f"SF{packet.spreading_factor} in {width_hz / 1e3:g} kHz at a channel SNR of {packet.channel_snr_db:.1f} dB",
        "dechirping",
        (spectrogram(around, 2 * chips**0.5, offset_hz, packet.frequency_hz), Image(rows, times, axis)),
        (plain, gathered),
    )
