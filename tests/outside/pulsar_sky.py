"""Pulsars drawn from the physics, and a brute-force fold of them."""

import numpy as np
from burst_sky import DM_CONSTANT


def pulses(times_s, period_s, duty, phase=0.3):
    """Gaussian, of height 1, and `duty` of a turn wide at half of that."""
    turns = (times_s / period_s - phase + 0.5) % 1 - 0.5
    return np.exp(-4 * np.log(2) * (turns / duty) ** 2)


def pulsar(count, rate_hz, period_s, duty, sigma, phase=0.3):
    """`sigma` is the S/N of a matched filter in noise of deviation 1, which no search can beat."""
    shape = pulses((np.arange(count) + 0.5) / rate_hz, period_s, duty, phase)
    return sigma / np.linalg.norm(shape - shape.mean()) * shape


def dispersed_pulsar(sky, period_s, dm, duty, sigma, phase=0.3):
    """For the values of a burst_sky.Sky. `phase` is in its top channel."""
    delays_s = DM_CONSTANT * dm * (sky.hz**-2.0 - sky.hz.max() ** -2.0)
    shape = pulses((sky.times + sky.spectrum_s / 2)[:, None] - delays_s, period_s, duty, phase)
    return (sigma / np.linalg.norm(shape - shape.mean()) * shape).astype("f4")


def red_noise(random, count, rate_hz, knee_hz):
    """Its spectrum falls as the square of the frequency, and passes that of unit white noise at the knee."""
    hz = np.fft.rfftfreq(count, 1 / rate_hz)
    return np.fft.irfft(np.fft.rfft(random.standard_normal(count)) * knee_hz / np.maximum(hz, hz[1]), count)


def in_heavy_interference(clean, rate_hz):
    """Red noise, the mains, two other periodic signals, huge impulses, a jump in level and a noisy stretch."""
    random, times_s = np.random.default_rng(2), np.arange(len(clean)) / rate_hz
    mains = 2 * np.pi * np.cumsum(50 + 0.03 * np.sin(times_s / 7)) / rate_hz
    dirty = clean + red_noise(random, len(clean), rate_hz, knee_hz=1.5) + 0.7 * np.sin(mains) + 0.3 * np.sin(2 * mains)
    dirty += 0.4 * np.sin(2 * np.pi * 3.3 * times_s) + 0.5 * pulses(times_s, 0.0437, 0.1)
    dirty += (random.random(len(clean)) < 0.07) * random.exponential(1000, len(clean))
    dirty[20_000:20_800] += 300
    dirty[40_000:41_000] += random.normal(0, 30, 1000)
    return dirty


def brute_force(series, rate_hz, period_s, bins=500):
    """The best S/N of any boxcar at that period, knowing that the noise has a deviation of 1, and its duty."""
    phases = ((np.arange(len(series)) + 0.5) / rate_hz / period_s % 1 * bins).astype(int)
    sums, counts = (
        np.r_[0, np.tile(np.bincount(phases, weights, bins), 2).cumsum()] for weights in (series - series.mean(), None)
    )
    best = (0, 0)
    for width in range(1, bins // 2):
        inside = np.maximum(counts[width:] - counts[:-width], 1)
        sigmas = (sums[width:] - sums[:-width]) / np.sqrt(inside * (1 - inside / len(series)))
        best = max(best, (sigmas.max(), width / bins))
    return best


def series_config(rate_hz, keys="", format="rf32_le"):
    return f"""
        [input]
        format = "{format}"
        sample_rate_hz = {rate_hz}
        spectra = {{ count = 1, first_frequency_hz = 1400e6, step_hz = 1e6 }}
        [[search]]
        name = "pulsars"
        kind = "periodic"
        {keys}
        """
