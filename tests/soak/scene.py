"""What the streams carry: noise, interference and planted signals, in a loop.

Every length is in samples and every frequency a fraction of the sample rate, so the loop is the same at any rate.
"""

from dataclasses import dataclass

import numpy as np
import numpy.typing as npt

FRAME = 4096
# A period holds one chirp and one pulse.
PERIOD = 128 * FRAME
PERIODS = 16
LOOP = PERIODS * PERIOD
# How far from its index a signal has samples.
REACH = FRAME // 2
SIGNAL_DB = 26
# What the chirp crosses in its frame, and how long the pulse takes to cross the band.
CHIRP_BINS = 128
SWEEP = 1024
# The centre frequency, in sample rates.
CENTER = 400
# Frequency, and level over the whole band's noise in dB. Each makes whole turns in a loop, and lies between two bins.
CARRIERS = [(-800_001 / LOOP, 3), (3_500_003 / LOOP, -6)]
NOISE_COUNTS = 100

Samples = npt.NDArray[np.complex64]


@dataclass(frozen=True)
class Signal:
    search: str
    index: int
    frequency: float = 0


def lead_of(stream: int) -> int:
    """Where in the loop a stream's index 0 lies. No two have a signal at one index, so a mix-up shows."""
    return stream * (PERIOD + FRAME) % LOOP


def planted(start: int, end: int, lead: int = 0) -> list[Signal]:
    """The signals with an index in [start, end). The pulses wander, to cross the frames' edges."""
    signals = []
    for period in range((start + lead) // PERIOD, (end + lead) // PERIOD + 1):
        first, turn = period * PERIOD - lead, period % PERIODS
        signals.append(Signal("chirps", first + 20 * FRAME + FRAME // 2, (200 + 71 * turn) / FRAME))
        signals.append(Signal("pulses", first + 70 * FRAME + 9973 * turn))
    return [signal for signal in signals if start <= signal.index < end]


def amplitude(db: float) -> float:
    return float(10 ** (db / 20))


def turned(turns: npt.NDArray[np.floating]) -> Samples:
    return np.asarray(np.exp(2j * np.pi * (turns % 1).astype(np.float32)), np.complex64)


def noise(count: int, random: np.random.Generator) -> Samples:
    return np.asarray(0.5**0.5 * random.standard_normal(2 * count, dtype=np.float32)).view(np.complex64)


def waveform(signal: Signal) -> Samples:
    """One frame about the signal's index, with an energy of 1."""
    if signal.search == "chirps":
        time = np.arange(FRAME) - FRAME // 2
        return np.asarray(FRAME**-0.5 * turned(signal.frequency * time + CHIRP_BINS / 2 * (time / FRAME) ** 2))
    offset = np.fft.fftfreq(FRAME)
    return np.roll(np.fft.ifft(turned(SWEEP / 2 * offset**2 / (1 + offset / CENTER))), FRAME // 2).astype(np.complex64)


def interfere(samples: Samples, random: np.random.Generator) -> None:
    """The intervals are prime to the period, so each kind falls on some of the signals."""
    for frequency, db in CARRIERS:
        samples += amplitude(db) * turned(frequency * np.arange(LOOP))
    for at in range(1000, LOOP - FRAME, 20_011):
        samples[at : at + 5] += amplitude(30) * noise(5, random)
    radar_pulse = amplitude(25) * turned(-0.13 * np.arange(48))
    for at in range(7000, LOOP - FRAME, 50_021):
        samples[at : at + 48] += radar_pulse
    eighth_of_band = abs(np.fft.fftfreq(4800) + 0.3) < 1 / 16
    for at in range(30_000, LOOP - 2 * FRAME, 130_003):
        samples[at : at + 4800] += (
            amplitude(6) * 8**0.5 * np.fft.ifft(noise(4800, random) * eighth_of_band, norm="ortho")
        )
    for at in range(200_000, LOOP, 700_001):
        samples[at : at + 300_007] *= amplitude(6)


def make_loop() -> npt.NDArray[np.int16]:
    """[sample][I, Q]"""
    random = np.random.default_rng(1)
    samples = noise(LOOP, random)
    for signal in planted(0, LOOP):
        samples[signal.index - REACH : signal.index + REACH] += amplitude(SIGNAL_DB) * waveform(signal)
    interfere(samples, random)
    return np.rint(NOISE_COUNTS * samples.view(np.float32)).astype("<i2").reshape(-1, 2)
