"""An FMCW radar's samples from the physics, and its map from the definition, with none of the project's code."""

import dataclasses
import json

import numpy as np
from harness import search

C = 299_792_458
RATE_HZ = 2e6
CENTER_HZ = 24e9


@dataclasses.dataclass(frozen=True)
class Radar:
    """Lengths are samples, and `swept` a share of the sample rate. A target is (delay, Doppler bin, dB a sweep)."""

    sweep: float = 256
    sweeps: int = 64
    swept: float = 0.8
    deramped: bool = False
    idle: float = 0
    offset: int = 0

    @property
    def slope(self):
        return self.swept * RATE_HZ**2 / self.sweep

    @property
    def period(self):
        return self.sweep + self.idle

    @property
    def bin_hz(self):
        return RATE_HZ / (self.period * self.sweeps)

    def config(self, **keys):
        keys = {
            "rate_hz_per_s": self.slope,
            "sweep_s": self.sweep / RATE_HZ,
            "sweeps": self.sweeps,
            "deramped": self.deramped,
            "idle_s": self.idle / RATE_HZ,
            "frame_offset": self.offset,
        } | keys
        return (
            f'[input]\nformat = "cf32_le"\nsample_rate_hz = {RATE_HZ}\ncenter_frequency_hz = {CENTER_HZ}\n'
            'on_overload = "wait"\n[[search]]\nname = "r"\nkind = "range_doppler"\n'
        ) + "".join(
            f"{key} = {value if isinstance(value, str) else json.dumps(value)}\n" for key, value in keys.items()
        )

    def samples(self, targets, maps=1, seed=1):
        """In noise of power 1, for as long as its maps take. A deramping chip takes no samples while it idles."""
        recorded = self.sweep if self.deramped else self.period
        count = int(np.ceil(self.offset + recorded * (maps * self.sweeps + (not self.deramped))))
        sweep, within = np.divmod(np.arange(count) - self.offset + 1e-9, recorded)
        time_s = (sweep * self.period + within) / RATE_HZ
        samples = np.random.default_rng(seed).standard_normal((count, 2), "f4").view("c8")[:, 0] * 0.5**0.5
        for delay, doppler, db in targets:
            if self.deramped:
                echo = np.exp(-2j * np.pi * self.slope * delay * within / RATE_HZ**2)
            else:
                sent = (within - delay) % self.period
                echo = np.exp(1j * np.pi * self.slope * ((sent - self.sweep / 2) / RATE_HZ) ** 2) * (sent < self.sweep)
            turns = doppler * self.bin_hz * time_s + delay * 7.3
            samples += (10 ** (db / 10) / self.sweep) ** 0.5 * echo * np.exp(2j * np.pi * turns)
        return samples

    def search(self, folder, samples, *overrides, **keys):
        (folder / "radar.toml").write_text(self.config(**keys))
        samples.tofile(folder / "radar.raw")
        return search(folder / "radar.toml", folder / "radar.raw", *overrides)

    def place(self, found):
        """A detection's delay and Doppler bin."""
        return found["range_m"] * 2 / C * RATE_HZ, found["doppler_hz"] / self.bin_hz

    def assert_found(self, detections, targets, cells=0.3):
        """Each once, and nothing else."""
        places = np.array([self.place(found) for found in detections]).reshape(-1, 2)
        for delay, doppler, _ in targets:
            errors = np.abs(places - (delay, doppler)) * (abs(self.swept), 1)
            assert (errors.max(axis=1) < cells).sum() == 1, ((delay, doppler), places.round(2))
        assert len(places) == len(targets), places.round(2)

    def map(self, samples, ranges_m):
        """The first map's powers, [range][rising Doppler], by sums in the time domain at each sample's own time."""
        delays = np.asarray(ranges_m)[:, None] * 2 / C * RATE_HZ
        profiles = []
        for start in self.offset + self.period * np.arange(self.sweeps):
            first = int(np.ceil(start - 1e-9))
            received = samples[first : first + int(self.sweep if self.deramped else self.sweep + self.period)]
            within = first - start + np.arange(len(received)) - (0 if self.deramped else delays)
            length = int(self.sweep) if self.deramped else self.sweep
            window = np.sin(np.pi * np.clip(within / length, 0, 1)) ** 2 / (3 / 8 * length) ** 0.5
            turns = -delays * within if self.deramped else (within - self.sweep / 2) ** 2 / 2
            profiles.append(window * np.exp(-2j * np.pi * self.slope / RATE_HZ**2 * turns) @ received)
        window = np.sin(np.pi * (np.arange(self.sweeps) + 0.5) / self.sweeps) ** 2 / (3 / 8 * self.sweeps) ** 0.5
        return np.abs(np.fft.fftshift(np.fft.fft(np.transpose(profiles) * window), axes=1)) ** 2
