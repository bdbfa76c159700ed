"""The three searches in numpy, from the formulas of docs/searches.md and none of the project's code.

Samples are [channel, time], with zeros where they are missing. Where the programs filter frame by frame with
overlap-save, these filter the whole stream at once, so they share no mistake at a frame's edge.
"""

import math

import numpy as np

K = 1 / 2.41e-4


def log10_q(terms, total):
    """The logarithm of the regularised upper incomplete gamma function, for a whole number of terms."""
    logs = [k * math.log(total) - math.lgamma(k + 1) for k in range(terms)]
    return (np.logaddexp.reduce(logs) - total) / math.log(10)


def log10_p(terms, snr_db):
    """Of a cell that sums this many powers."""
    return log10_q(terms, terms * 10 ** (snr_db / 10))


def default_trials(least, most, step):
    """The whole multiples of the step that cover a range."""
    return step * np.arange(math.floor(least / step), math.ceil(most / step) + 1)


def drift_step(rate_hz, length, hop, integrate):
    frame_s, span_s = length / rate_hz, (length + (integrate - 1) * hop) / rate_hz
    return 2 / frame_s**2 if integrate == 1 else 1 / (frame_s * span_s)


def dispersion_step(rate_hz, center_hz, min_width):
    sweep_s = K * (((center_hz - rate_hz / 2) / 1e6) ** -2 - ((center_hz + rate_hz / 2) / 1e6) ** -2)
    return min_width / rate_hz / sweep_s


def doppler_step(rate_hz, replica):
    return rate_hz / len(replica) / 2


def hann(length):
    return np.sin(np.pi * np.arange(length) / length) ** 2


def mixed_down(samples, rate_hz, shift_hz):
    return samples * np.exp(-2j * np.pi * shift_hz * np.arange(samples.shape[-1]) / rate_hz)


def band(samples, rate_hz, offset_hz, decimation):
    """Tunes and decimates through an ideal filter."""
    spectrum = np.fft.fft(mixed_down(samples, rate_hz, offset_hz))
    kept = np.abs(np.fft.fftfreq(samples.shape[-1])) < 0.5 / decimation
    return np.fft.ifft(spectrum * kept)[:, ::decimation]


def spans(samples, length, hop, integrate, frame_offset=0):
    """[channel, span, frame, time] for the spans that lie wholly within the samples."""
    frames = np.lib.stride_tricks.sliding_window_view(samples[:, frame_offset:], length, axis=1)[:, ::hop]
    return frames[:, : frames.shape[1] // integrate * integrate].reshape(len(samples), -1, integrate, length)


def drift(frames, rate_hz, hop, trials, window=1, oversample=1):
    """[span, trial, bin] in rising frequency, from the result of `spans`. Oversampling pads each frame with zeros."""
    integrate, length = frames.shape[2:]
    within_span = hop * np.arange(integrate)[:, None] + np.arange(length)
    time_s = (within_span - (length + (integrate - 1) * hop) / 2) / rate_hz
    dechirped = (frames * (window * np.exp(-1j * np.pi * r * time_s**2)) for r in trials)
    rows = [np.abs(np.fft.fft(each, oversample * length)) ** 2 for each in dechirped]
    return np.fft.fftshift(np.stack([row.sum(axis=(0, 2)) for row in rows], axis=1), axes=2)


def dispersion(samples, rate_hz, center_hz, trials, padding=4096):
    """[trial, time]. The padding must exceed the longest sweep."""
    count = samples.shape[-1]
    spectrum = np.fft.fft(samples, count + padding)
    f, f0 = np.fft.fftfreq(count + padding, 1e6 / rate_hz), center_hz / 1e6
    filters = (np.exp(-2j * np.pi * 1e6 * K * dm * f**2 / (f0**2 * (f0 + f))) for dm in trials)
    return np.array([(np.abs(np.fft.ifft(spectrum * each)[:, :count]) ** 2).sum(axis=0) for each in filters])


def windows(powers, width):
    """The first sample of each window, and the windows' sums [trial, window]."""
    starts = np.arange(0, powers.shape[-1] - width + 1, max(width // 2, 1))
    running = np.pad(np.cumsum(powers, axis=-1), ((0, 0), (1, 0)))
    return starts, running[:, starts + width] - running[:, starts]


def correlated(samples, rate_hz, replica, doppler_hz, length):
    spectrum = np.fft.fft(mixed_down(samples, rate_hz, doppler_hz), length)
    return np.abs(np.fft.ifft(spectrum * np.fft.fft(replica, length).conj())) ** 2


def single_pulse(samples, rate_hz, replica, trials):
    """[trial, the replica's start]"""
    count = samples.shape[-1]
    return np.array([correlated(samples, rate_hz, replica, hz, count + len(replica)).sum(0)[:count] for hz in trials])


def periodic(frames, rate_hz, replica, trials):
    """[span, trial, delay], from the result of `spans` with one period to a frame."""
    return np.stack([correlated(frames, rate_hz, replica, hz, len(replica)).sum(axis=(0, 2)) for hz in trials], axis=1)
