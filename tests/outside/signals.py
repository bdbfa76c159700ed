"""One small drift search, and streams for it that are made without any of the project's code."""

import numpy as np
import pytest

RATE_HZ = 1e6
CENTER_HZ = 100e6
FRAME = 1024
CHIRP_RATE = 2e7
CHIRP_OFFSET_HZ = 125e3
PINGS = (10_000, 58_000)

CONFIG = f"""
[input]
format = "cf32_le"
sample_rate_hz = {RATE_HZ}
center_frequency_hz = {CENTER_HZ}
on_overload = "wait"

[[search]]
name = "chirps"
kind = "drift"
fft_length = {FRAME}
hop = {FRAME}
rate_hz_per_s = {{ min = -4e7, max = 4e7, step = 2e6 }}
threshold_db = 15
power = {{ trials = [0, {CHIRP_RATE}] }}
"""


def chirp(rate_hz_per_s, offset_hz=0.0):
    time_s = (np.arange(FRAME) - FRAME // 2) / RATE_HZ
    return np.exp(2j * np.pi * offset_hz * time_s + 1j * np.pi * rate_hz_per_s * time_s**2)


def stream(frames=20, chirp_frames=(7,)):
    """Noise of power 1, with a chirp of 24 dB filling each of `chirp_frames`."""
    samples = np.random.default_rng(1).normal(scale=0.5**0.5, size=(frames * FRAME, 2)) @ [1, 1j]
    for frame in chirp_frames:
        samples[frame * FRAME : (frame + 1) * FRAME] += 0.5 * chirp(CHIRP_RATE, CHIRP_OFFSET_HZ)
    return samples


def pings():
    """What the preset `sonar` looks for, starting at each of PINGS: two channels of ri16_le."""
    time_s = np.arange(14_400) / 48e3
    samples = np.random.default_rng(1).normal(scale=100, size=(100_000, 2))
    for start in PINGS:
        samples[start : start + len(time_s)] += 20 * np.cos(2 * np.pi * (1e3 + 14e3 * time_s / 0.6) * time_s)[:, None]
    return np.rint(samples).astype("<i2")


def on_the_wire(samples, sample_format="cf32_le"):
    """A row of I and Q for each sample."""
    pairs = np.stack([samples.real, samples.imag], axis=1)
    if sample_format == "cf32_le":
        return pairs.astype("<f4")
    scale, zero, dtype = {"ci16_le": (1000, 0, "<i2"), "ci8": (20, 0, "i1"), "cu8": (20, 127.5, "u1")}[sample_format]
    return np.rint(pairs * scale + zero).astype(dtype)


def assert_chirps(detections, frames=(7,), first_index=0, center_hz=CENTER_HZ):
    assert [found["index"] for found in detections] == [first_index + frame * FRAME + FRAME // 2 for frame in frames]
    for found in detections:
        assert found["rate_hz_per_s"] == pytest.approx(CHIRP_RATE, abs=2e6)
        assert found["frequency_hz"] == pytest.approx(center_hz + CHIRP_OFFSET_HZ, abs=RATE_HZ / FRAME)
        assert found["snr_db"] == pytest.approx(24, abs=2)
