"""Voltages with dispersed bursts in them, built in the time domain from the delay law."""

import numpy as np

RATE_HZ = 4e6
CENTER_HZ = 100e6
DELAY_HZ2_S = 1e12 / 2.41e-4
CONFIG = f"""
[input]
format = "ci8"
sample_rate_hz = {RATE_HZ}
center_frequency_hz = {CENTER_HZ}
channels = 2
on_overload = "wait"

[[search]]
name = "bursts"
kind = "dispersion"
dm = {{ min = 0, max = 6 }}
min_width_s = 2e-4
max_width_s = 5e-3
"""


def whistle(dm, rate_hz, center_hz):
    """What the delay law makes of an impulse of unit energy across a band, and when that starts: in samples from its
    arrival at CENTER_HZ."""
    first, last = (DELAY_HZ2_S * dm * ((center_hz + edge * rate_hz) ** -2 - CENTER_HZ**-2) for edge in (0.5, -0.5))
    samples = np.arange(np.ceil(first * rate_hz), last * rate_hz)
    frequency_hz = ((samples + 0.5) / rate_hz / (DELAY_HZ2_S * dm) + CENTER_HZ**-2) ** -0.5
    values = frequency_hz**1.5 * np.exp(2j * np.pi * np.cumsum(frequency_hz - center_hz) / rate_hz)
    return values / np.linalg.norm(values), int(samples[0])


def voltages(seconds, bursts, rate_hz=RATE_HZ, center_hz=CENTER_HZ, seed=1):
    """[sample][polarisation] of unit noise. A burst is (time_s, dm, width_s, sigma), where sigma is what a perfect
    search of this band would find: its energy over the deviation of the noise's in as many samples."""
    random = np.random.default_rng(seed)
    samples = random.standard_normal((round(seconds * rate_hz), 4), np.float32).view(np.complex64) * np.float32(
        0.5**0.5
    )
    for time_s, dm, width_s, sigma in bursts:
        width = round(width_s * rate_hz)
        response, start = whistle(dm, rate_hz, center_hz)
        start += round(time_s * rate_hz) - width // 2
        length = len(response) + width
        spectrum = np.fft.fft(response.astype(np.complex64), 1 << length.bit_length())
        for polarisation in samples.T:
            burst = np.exp(2j * np.pi * random.random(width)) * (sigma / (2 * width) ** 0.5) ** 0.5
            dispersed = np.fft.ifft(spectrum * np.fft.fft(burst.astype(np.complex64), len(spectrum)))
            polarisation[start : start + length] += dispersed[:length]
    return samples


def as_ci8(samples):
    return np.rint(20 * np.ascontiguousarray(samples)[..., None].view(np.float32)).astype("i1")
