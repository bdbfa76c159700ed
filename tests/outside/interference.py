"""Weak signals of each kind in many kinds of interference. As a program, it prints the tables of docs/interference.md:

.venv/bin/python tests/outside/interference.py [BACKEND [SEED]]
"""

import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import dechirp
import numpy as np
from scenes import chirp, dispersed, gps_period, noise, placed, sweep

RATE_HZ = 2.4e6
CENTER_HZ = 900e6
COUNT = 1 << 20
TIME_S = np.arange(COUNT) / RATE_HZ
PLACES = range(5 * 19_200, 55 * 19_200, 5 * 19_200)
"""Of the ten signals: the starts of a drift frame and of a code's span."""


@dataclass(frozen=True)
class Kind:
    keys: dict
    threshold_db: float
    waveform: np.ndarray
    """Its matched filter gives 1."""
    lead: int
    is_at: Callable

    def search(self, samples, center_hz=CENTER_HZ, **keys):
        stream = {"sample_rate_hz": RATE_HZ, "center_frequency_hz": center_hz, "backend": "cpu", "threads": 1}
        return dechirp.search(samples.astype(np.complex64), **stream | self.keys | keys)

    def signals(self, snr_db, places=PLACES, count=COUNT):
        return sum(placed(count, at - self.lead, 10 ** (snr_db / 20) * self.waveform) for at in places)

    def score(self, samples, tones_hz=(), over_db=3, gain=1, **keys):
        """The unwanted detections, and how many of the signals were found. A drift search is right to report tones."""
        found = self.search(samples + gain * self.signals(self.threshold_db + over_db), **keys)
        is_tone = lambda d: d.kind == "drift" and any(abs(d.frequency_hz - CENTER_HZ - f) < 12e3 for f in tones_hz)  # noqa: E731
        unwanted = [d for d in found if not is_tone(d) and not any(self.is_at(d, at) for at in PLACES)]
        return unwanted, sum(any(self.is_at(d, at) for d in found) for at in PLACES)


KINDS = {
    "drift": Kind(
        {"kind": "drift", "fft_length": 4096, "hop": 1920, "rate_hz_per_s": {"min": -1.2e7, "max": 1.2e7}},
        14.3,
        chirp(4096, RATE_HZ, -6.9e6, 700 * RATE_HZ / 4096) / 64,
        0,
        lambda d, at: abs(d.index - at - 2048) <= 3840 and abs(d.frequency_hz - CENTER_HZ - 410e3) < 16e3,
    ),
    "dispersion": Kind(
        {"kind": "dispersion", "dm": {"min": 19.5, "max": 20.5, "step": 1 / 64}},
        14.3,
        dispersed(placed(8192, 4096, np.ones(1)), RATE_HZ, CENTER_HZ, 20),
        4096,
        lambda d, at: abs(d.index - at) <= 2 + d.width and abs(d.dm - 20) < 0.2,
    ),
    "sweep": Kind(
        {"kind": "replica", "replicas": ["sweep:900e3:-700e3:0.001"]},
        13.7,
        sweep(RATE_HZ, 900e3, -700e3, 0.001) / 2400**0.5,
        0,
        lambda d, at: abs(d.index - at) <= 2,
    ),
    "code": Kind(
        {"kind": "replica", "replicas": ["gps-l1ca:1-3"], "doppler_hz": {"min": -1500, "max": 1500}, "integrate": 8},
        7.5,
        np.tile(np.roll(gps_period(2, 2400), 333), 8) / 2400**0.5,
        0,
        lambda d, at: abs(d.index - at - 333) <= 2 and d.replica == "gps-l1ca:2" and abs(d.doppler_hz) <= 500,
    ),
}


def amplitude(db):
    return 10 ** (db / 20)


def carrier(frequency_hz, db):
    """At a frequency, or at one for each sample."""
    return amplitude(db) * np.exp(2j * np.pi * np.cumsum(np.broadcast_to(frequency_hz, COUNT)) / RATE_HZ)


def band_noise(low_hz, high_hz, db, seed):
    frequency_hz = np.fft.fftfreq(COUNT, 1 / RATE_HZ)
    samples = np.fft.ifft(np.fft.fft(noise(COUNT, seed + 200)) * ((frequency_hz > low_hz) & (frequency_hz < high_hz)))
    return amplitude(db) * samples / samples.std()


def bursts(length_s, period_s):
    return (TIME_S + 0.011) % period_s < length_s


def scenes(seed):
    """By name: the gain, what is added after it, and the tones in that. Levels are over the whole band's noise."""
    random = np.random.RandomState(seed)
    white = noise(COUNT, seed + 100)
    comb_hz = np.arange(-1.13e6, 1.15e6, 97e3) + 5e3 * random.rand()
    keyed_hz = -610e3 + np.repeat(random.choice([-30e3, 30e3], COUNT // 40 + 1), 40)[:COUNT]
    hops_hz = np.arange(-1e6, 1.05e6, 200e3) + 55e3
    hopping_hz = np.repeat(random.choice(hops_hz, 70), COUNT // 69)[:COUNT]
    voice_hz = 0.8e6 + 60e3 * band_noise(-8e3, 8e3, 0, seed).real
    swept_hz = ((TIME_S + 0.011) % 0.0093 / 100e-6 - 0.5) * 1e6
    return {
        "none": (1, 0, []),
        "a carrier, +30 dB": (1, carrier(-233.3e3, 30), [-233.3e3]),
        "24 carriers, -10 dB each": (1, sum(carrier(f, -10) for f in comb_hz), comb_hz),
        "a keyed carrier, +15 dB": (1, carrier(151e3, 15) * bursts(0.013, 0.031), [151e3]),
        "a hopping carrier, +10 dB": (1, carrier(hopping_hz, 10), hops_hz),
        "broadcast FM, +15 dB": (1, carrier(voice_hz, 15), []),
        "steady noise in 100 kHz, +10 dB": (1, band_noise(-500e3, -400e3, 10, seed), []),
        "DC that wanders": (1, 5 + band_noise(-150, 150, -5, seed), [0]),
        "gain steps of 1 dB": (amplitude(1 * bursts(0.07, 0.13)), 0, []),
        "gain steps of 6 dB": (amplitude(6 * bursts(0.07, 0.13)), 0, []),
        "gain steps of 20 dB": (amplitude(20 * bursts(0.07, 0.13)), 0, []),
        "gain that swings by 10 dB": (amplitude(5 * np.sin(2 * np.pi * 4 * TIME_S)), 0, []),
        "gain that ripples by 20% at 100 Hz": (1 + 0.2 * np.sin(2 * np.pi * 100 * TIME_S), 0, []),
        "impulses of 2 us, +40 dB": (1, amplitude(40) * white * bursts(2e-6, 1.7e-3), []),
        "impulses of 40 us, +15 dB": (1, amplitude(15) * white * bursts(40e-6, 3.1e-3), []),
        "radar pulses of 2 us, +35 dB": (1, carrier(-310e3, 35) * bursts(2e-6, 1.03e-3), []),
        "radar pulses of 20 us, +35 dB": (1, carrier(-310e3, 35) * bursts(20e-6, 2.7e-3), []),
        "swept radar pulses of 100 us, +20 dB": (1, carrier(swept_hz, 20) * bursts(100e-6, 0.0093), []),
        "wideband bursts of 0.3 ms, +10 dB": (1, amplitude(10) * white * bursts(0.3e-3, 0.047), []),
        "wideband bursts of 4 ms, +6 dB": (1, amplitude(6) * white * bursts(4e-3, 0.08), []),
        "bursts in 400 kHz, +15 dB": (1, band_noise(-900e3, -500e3, 15, seed) * bursts(2e-3, 0.017), []),
        "bursts in 300 kHz, -5 dB": (1, band_noise(-100e3, 200e3, -5, seed) * bursts(0.5e-3, 0.017), []),
        "FSK bursts, +20 dB": (1, carrier(keyed_hz, 20) * bursts(4e-3, 0.019), [-640e3, -580e3]),
    }


def scores(scene, seed, **keys):
    gain, added, tones_hz = scene
    samples = gain * noise(COUNT, seed) + added
    return {name: kind.score(samples, tones_hz, gain=gain, **keys) for name, kind in KINDS.items()}


def real_samples(folder):
    """By name. The telescope's two polarisations follow each other, as each is too short alone."""

    def read(name, dtype, **options):
        return np.fromfile(Path(folder, name), dtype, **options).astype(float).reshape(-1, 2) @ [1, 1j]

    return {
        "ADS-B": read("cu8_adsb/modes1.bin", "u1") - (127.5 + 127.5j),
        "NB-IoT": read("sigmf_nbiot/V16-beacon-NB-IoT-uplink.sigmf-data", "<i2"),
        "a telescope": read("telescope/sample.dada", "i1", offset=4096).reshape(-1, 2).T.ravel(),
    }


def real_scores(samples, **keys):
    """For each kind: what the samples give alone, and how many of how many planted signals are found. Those are 3 dB
    over the threshold, if the median power in blocks of 4096 samples is taken for the noise.
    """
    level = np.median(np.mean(abs(samples[: len(samples) // 4096 * 4096].reshape(-1, 4096)) ** 2, axis=1)) ** 0.5
    cells = {}
    for name, kind in KINDS.items():
        places = range(38_400, len(samples) - 19_200, 38_400) or [0 if name == "code" else 19_200]
        found = kind.search(samples + level * kind.signals(kind.threshold_db + 3, places, len(samples)), **keys)
        hits = sum(any(kind.is_at(d, at) for d in found) for at in places)
        cells[name] = (kind.search(samples, **keys), hits, len(places))
    return cells


def print_tables(backend="cpu", seed="1"):
    def print_row(name, cells):
        print("|", name, "|", " | ".join(cells), "|", flush=True)

    print_row("Interference", KINDS)
    for name, scene in scenes(int(seed)).items():
        cells = scores(scene, int(seed), backend=backend).values()
        print_row(name, (f"{len(unwanted)} / {found}" for unwanted, found in cells))
    for name, samples in real_samples(folder).items() if (folder := os.environ.get("DECHIRP_RECORDINGS")) else ():
        for excise in (True, False):
            cells = real_scores(samples, backend=backend, excise=excise).values()
            row = (f"{len(alone)} / {hits} of {planted}" for alone, hits, planted in cells)
            print_row(name + ", not excised" * (not excise), row)


if __name__ == "__main__":
    print_tables(*sys.argv[1:])
