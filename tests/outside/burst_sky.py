"""Filterbanks with bursts drawn from the physics, and a brute-force search of them."""

from dataclasses import dataclass

import numpy as np

DM_CONSTANT = 1e12 / 2.41e-4


@dataclass
class Sky:
    """Gaussian noise of deviation 1, as [spectrum, channel]."""

    seconds: float = 6
    channels: int = 128
    first_hz: float = 1500e6
    step_hz: float = -2e6
    spectrum_s: float = 5e-4
    seed: int = 1

    def __post_init__(self):
        self.random = np.random.default_rng(self.seed)
        self.hz = self.first_hz + self.step_hz * np.arange(self.channels)
        self.times = np.arange(round(self.seconds / self.spectrum_s)) * self.spectrum_s
        self.values = self.random.standard_normal((len(self.times), self.channels), "f4")

    def delays(self, dm):
        """In spectra, after the top channel."""
        return DM_CONSTANT * dm * (self.hz**-2.0 - self.hz.max() ** -2.0) / self.spectrum_s

    def add(self, time_s, dm, width_s, sigma, spectrum=1.0):
        """A square pulse, centred on that time in the top channel. `sigma` is that of a boxcar that fits it."""
        width = width_s / self.spectrum_s
        starts = time_s / self.spectrum_s + 0.5 - width / 2 + self.delays(dm)
        heights = spectrum / np.mean(spectrum) * np.full(self.channels, sigma / np.sqrt(self.channels * width))
        for channel, start in enumerate(starts):
            cells = np.arange(max(int(start), 0), min(int(start + width) + 1, len(self.times)))
            self.values[cells, channel] += heights[channel] * (
                np.clip(start + width - cells, 0, 1) - np.clip(start - cells, 0, 1)
            )
        return self

    def brute_force(self, time_s, dm, width_s):
        """The best sigma of any boxcar near that burst, at full resolution and knowing the true noise."""
        width = max(round(width_s / self.spectrum_s), 1)
        cells = round(time_s / self.spectrum_s) + np.arange(-width - 8, width + 9)
        step = max(width / 8, 0.5) / self.delays(1).max()
        best = 0
        for trial in dm + step * np.arange(-4, 5):
            rows = cells[:, None] + np.round(self.delays(trial)).astype(int)
            sums = np.r_[0, self.values[rows, np.arange(self.channels)].sum(axis=1, dtype="f8").cumsum()]
            for boxcar in range(max(width // 2, 1), 2 * width + 2):
                best = max(best, np.max(sums[boxcar:] - sums[:-boxcar]) / np.sqrt(boxcar * self.channels))
        return best

    def wire(self):
        return (self.values + 100).astype("<f4")

    def config(self, keys=""):
        return f"""
            [input]
            format = "rf32_le"
            sample_rate_hz = {1 / self.spectrum_s}
            spectra = {{ count = {self.channels}, first_frequency_hz = {self.first_hz}, step_hz = {self.step_hz} }}
            [[search]]
            name = "bursts"
            kind = "dispersion"
            {"" if "dm =" in keys else "dm = { min = 10, max = 1000 }"}
            {"" if "false_alarms" in keys else "threshold_sigma = 8"}
            {keys}
            """
