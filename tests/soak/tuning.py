"""The scene in hertz and seconds at one sample rate, and the configuration that searches it."""

from dataclasses import dataclass
from typing import Any

from scene import CARRIERS, CENTER, CHIRP_BINS, FRAME, SWEEP, Signal

THRESHOLD_DB = 17
# To either side of a carrier, as a fraction of the band.
MASK = 1 / 64
LONGEST_BUFFER = 2**28


@dataclass(frozen=True)
class Tuning:
    rate_hz: float
    trials: int

    @property
    def chirp_hz_per_s(self) -> float:
        return CHIRP_BINS * (self.rate_hz / FRAME) ** 2

    @property
    def dm(self) -> float:
        return SWEEP / 2 * 2.41e-4 * CENTER**3 * self.rate_hz / 1e12

    def sky_hz(self, frequency: float) -> float:
        return (CENTER + frequency) * self.rate_hz

    def describes(self, detection: dict[str, Any], signal: Signal) -> bool:
        """Whether a detection has the signal's place and parameters."""
        if signal.search == "pulses":
            return bool(abs(detection["index"] - signal.index) <= 1 and abs(detection["dm"] / self.dm - 1) < 4 / SWEEP)
        return bool(
            detection["index"] == signal.index
            and abs(detection["frequency_hz"] - self.sky_hz(signal.frequency)) < self.rate_hz / FRAME
            and abs(detection["rate_hz_per_s"] / self.chirp_hz_per_s - 1) < 4 / CHIRP_BINS
        )

    def configuration(self, endpoints: dict[str, str], variant: int, backend: str) -> str:
        """The variants differ in their drift trials, and in whether the buffer outlasts a hang.

        A steady carrier is a true signal to a drift search, so that one masks them. The other must excise them.
        """
        buffer_s = min(12, LONGEST_BUFFER / self.rate_hz)
        masks = (f"{{ min = {self.sky_hz(at - MASK)}, max = {self.sky_hz(at + MASK)} }}" for at, _ in CARRIERS)
        streams = "".join(
            f"""
[[stream]]
name = "{name}"
endpoint = "{endpoint}"
format = "ci16_le"
sample_rate_hz = {self.rate_hz}
center_frequency_hz = {self.sky_hz(0)}
buffer_s = {buffer_s}
"""
            for name, endpoint in endpoints.items()
        )
        return f"""{streams}
[compute]
backend = "{backend}"
timeout_s = {(0.25, 1.25)[variant % 2] * buffer_s}
retry_s = 0.5

[service]
silence_s = 1

[[search]]
name = "chirps"
kind = "drift"
fft_length = {FRAME}
hop = {FRAME}
rate_hz_per_s = {grid(self.chirp_hz_per_s, 2 / CHIRP_BINS, self.trials + variant % 2)}
threshold_db = {THRESHOLD_DB}
mask_hz = [{", ".join(masks)}]
power = {{ trials = [{self.chirp_hz_per_s}], average = {max(1, round(0.1 * self.rate_hz / FRAME))} }}

[[search]]
name = "pulses"
kind = "dispersion"
dm = {grid(self.dm, 1 / SWEEP, self.trials)}
fft_length = {2 * FRAME}
max_width = 4
threshold_db = {THRESHOLD_DB}
"""


def grid(middle: float, relative_step: float, count: int) -> str:
    step = relative_step * middle
    first = middle - count // 2 * step
    return f"{{ min = {first}, max = {first + (count - 0.999) * step}, step = {step} }}"
