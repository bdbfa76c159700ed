"""Signals built from the physics with numpy alone, and recordings of them.

tests/released holds what a release made of these, so a change to what any of them returns needs a new function.
"""

import json

import numpy as np

DISPERSION = 1 / 2.41e-4
"""In s MHz^2 cm^3 / pc."""

GPS_TAPS = {1: (2, 6), 2: (3, 7), 3: (4, 8), 4: (5, 9)}
"""Of the second register, for each PRN."""

START_UTC = "2031-05-17T09:30:00.250000001Z"
START_NS = 1_936_776_600_250_000_001


def noise(count, seed):
    """Complex, of power 1. Unlike numpy's newer generators, RandomState gives the same numbers in every version."""
    return np.random.RandomState(seed).normal(scale=0.5**0.5, size=(count, 2)) @ [1, 1j]


def placed(count, start, waveform):
    """`count` samples, which are zero but for a waveform."""
    return np.concatenate([np.zeros(start), waveform, np.zeros(count - start - len(waveform))])


def chirp(length, sample_rate_hz, rate_hz_per_s, offset_hz):
    """Passes `offset_hz` in its middle."""
    time_s = (np.arange(length) - length / 2) / sample_rate_hz
    return np.exp(2j * np.pi * offset_hz * time_s + 1j * np.pi * rate_hz_per_s * time_s**2)


def sweep(sample_rate_hz, start_hz, stop_hz, duration_s):
    time_s = np.arange(round(duration_s * sample_rate_hz)) / sample_rate_hz
    return np.exp(2j * np.pi * (start_hz + (stop_hz - start_hz) * time_s / (2 * duration_s)) * time_s)


def shifted(samples, sample_rate_hz, shift_hz):
    return samples * np.exp(2j * np.pi * shift_hz * np.arange(len(samples)) / sample_rate_hz)


def dispersed(samples, sample_rate_hz, center_hz, dm):
    """After a cold plasma, which leaves the centre frequency on time."""
    offset_mhz, center_mhz = np.fft.fftfreq(len(samples), 1e6 / sample_rate_hz), center_hz / 1e6
    turns = 1e6 * DISPERSION * dm * offset_mhz**2 / (center_mhz**2 * (center_mhz + offset_mhz))
    return np.fft.ifft(np.fft.fft(samples) * np.exp(2j * np.pi * turns))


def gps_period(prn, length):
    """One period of an L1 C/A code in `length` samples."""
    first, second, chips = [1] * 10, [1] * 10, []
    for _ in range(1023):
        chips.append(first[9] ^ second[GPS_TAPS[prn][0] - 1] ^ second[GPS_TAPS[prn][1] - 1])
        first = [first[2] ^ first[9], *first[:9]]
        second = [second[1] ^ second[2] ^ second[5] ^ second[7] ^ second[8] ^ second[9], *second[:9]]
    return 1.0 - 2 * np.array(chips)[np.arange(length) * 1023 // length]


def quantised(channels, sample_format):
    """A row for each sample, in an integer format. A real format takes the real part."""
    scale, zero, dtype = {"i16_le": (500, 0, "<i2"), "i8": (12, 0, "i1"), "u8": (12, 127.5, "u1")}[sample_format[1:]]
    samples = np.stack(channels, axis=1)
    parts = samples.real if sample_format[0] == "r" else np.stack([samples.real, samples.imag], axis=2)
    return np.rint(parts * scale + zero).clip(np.iinfo(dtype).min, np.iinfo(dtype).max).astype(dtype)


def write_sigmf(stem, rows, sample_format, sample_rate_hz, center_hz, gap=None):
    """Leaves out the samples from gap[0] up to gap[1], and returns the path of the metadata."""
    captures = [{"core:sample_start": 0, "core:frequency": center_hz, "core:datetime": START_UTC}]
    if gap:
        captures.append({"core:sample_start": gap[0], "core:global_index": gap[1]})
        rows = np.delete(rows, slice(*gap), axis=0)
    stream = {"core:datatype": sample_format, "core:sample_rate": sample_rate_hz, "core:num_channels": rows.shape[1]}
    meta = {"global": {"core:version": "1.0.0", **stream}, "captures": captures, "annotations": []}
    rows.tofile(stem.with_suffix(".sigmf-data"))
    path = stem.with_suffix(".sigmf-meta")
    path.write_text(json.dumps(meta))
    return path
