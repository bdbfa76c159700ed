"""LoRa packets from the modulation's definition, in noise of power 1, and a plain matched filter to measure them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

RATE_HZ = 2.4e6
BANDWIDTHS_HZ = (125e3, 250e3, 500e3)
DECODING_LIMITS_DB = {7: -7.5, 8: -10.0, 9: -12.5, 10: -15.0, 11: -17.5, 12: -20.0}
Samples = NDArray[np.complex64]
Found = Mapping[str, Any]


@dataclass(frozen=True)
class Sent:
    spreading_factor: int
    bandwidth_hz: float
    start_s: float
    frequency_hz: float
    snr_db: float
    symbols: int = 12
    preamble: int = 8
    inverted: bool = False
    clock_ppm: float = 0

    @property
    def chips(self) -> int:
        return 1 << self.spreading_factor

    @property
    def chirp_s(self) -> float:
        return self.chips / self.bandwidth_hz / (1 + 1e-6 * self.clock_ppm)

    @property
    def duration_s(self) -> float:
        return (self.preamble + 4.25 + self.symbols) * self.chirp_s

    def wave(self, times_s: NDArray[np.float64]) -> Samples:
        """At times within the packet. Each chirp's phase is the integral of its frequency, and ends where it began."""
        random = np.random.default_rng(abs(hash(self)))
        values = np.array([0] * self.preamble + [24, 32, 0, 0, 0, *random.integers(0, self.chips, self.symbols + 1)])
        chirps = np.maximum(times_s - self.start_s, 0) / self.chirp_s
        chirps += 0.75 * (chirps >= self.preamble + 4.25)
        number = chirps.astype(int)
        x, shift = chirps - number, values[number] / self.chips
        turns = self.chips * (x * (x / 2 + shift - 0.5) - np.maximum(x + shift - 1, 0))
        turns[((number >= self.preamble + 2) & (number < self.preamble + 5)) != self.inverted] *= -1
        turns += self.frequency_hz * times_s + random.random()
        radians = (2 * np.pi * (turns - np.floor(turns))).astype(np.float32)
        return np.asarray(np.cos(radians) + 1j * np.sin(radians), np.complex64)

    def matches(self, found: Found) -> bool:
        return bool(
            (found["spreading_factor"], found["bandwidth_hz"]) == (self.spreading_factor, self.bandwidth_hz)
            and found["iq"] == ("inverted" if self.inverted else "normal")
            and abs(found["time_s"] - self.start_s) < 2.5 * self.chirp_s
            and abs(found["frequency_hz"] - self.frequency_hz) < 2 * self.bandwidth_hz / self.chips + 20
        )


def air(packets: Iterable[Sent], seconds: float, rate_hz: float = RATE_HZ, seed: int = 1) -> Samples:
    random = np.random.default_rng(seed)
    samples = random.standard_normal(2 * round(seconds * rate_hz), np.float32).view(np.complex64) * np.float32(0.5**0.5)
    for packet in packets:
        first, end = (int(np.ceil(t * rate_hz)) for t in (packet.start_s, packet.start_s + packet.duration_s))
        amplitude = np.float32(10 ** (packet.snr_db / 20) * (packet.bandwidth_hz / rate_hz) ** 0.5)
        inside = np.arange(max(first, 0), min(end, len(samples)))
        samples[inside[0] : inside[-1] + 1] += amplitude * packet.wave(inside / rate_hz)
    return samples


def in_turn(settings: Sequence[tuple[int, float]], margin_db: float, seed: int, rate_hz: float = RATE_HZ) -> list[Sent]:
    """Packets that far over their decoding limits, in channels 600 kHz apart with carrier offsets of up to 25 kHz."""
    random = np.random.default_rng(seed)
    count = max(int(rate_hz // 600e3), 1)
    free_s = dict.fromkeys((np.arange(count) - (count - 1) / 2) * 600e3, 0.03)
    packets = []
    for factor, width_hz in settings:
        channel_hz = min(free_s, key=free_s.__getitem__)
        start_s = free_s[channel_hz] + random.uniform(1, 2) * 2**factor / width_hz
        hz, snr_db = channel_hz + random.uniform(-25e3, 25e3), DECODING_LIMITS_DB[factor] + margin_db
        inverted, ppm = bool(random.integers(2)), random.uniform(-20, 20)
        packets.append(Sent(factor, width_hz, start_s, hz, snr_db, inverted=inverted, clock_ppm=ppm))
        free_s[channel_hz] = start_s + packets[-1].duration_s + 0.005
    return packets


def end_s(packets: Iterable[Sent]) -> float:
    return max(packet.start_s + packet.duration_s for packet in packets) + 0.03


def matched_snr_db(samples: Samples, found: Found, rate_hz: float = RATE_HZ) -> float:
    """The channel's SNR by a matched filter on each chirp of the preamble, just where a detection puts it."""
    width_hz, chirp_s = found["bandwidth_hz"], 2 ** found["spreading_factor"] / found["bandwidth_hz"]
    slope = width_hz / chirp_s * (1 if found["iq"] == "normal" else -1)
    powers = []
    for chirp in range(found["preamble_chirps"]):
        middle_s = found["time_s"] + (chirp + 0.5) * chirp_s
        inside = np.arange(round((middle_s - chirp_s / 2) * rate_hz), round((middle_s + chirp_s / 2) * rate_hz))
        t = inside / rate_hz - middle_s
        replica = np.exp(2j * np.pi * t * (found["frequency_hz"] + slope * t / 2))
        powers.append(abs(np.vdot(replica, samples[inside])) ** 2 / len(inside))
    return float(10 * np.log10((np.mean(powers) - 1) / (width_hz * chirp_s)))
