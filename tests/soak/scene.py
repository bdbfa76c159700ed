"""The stream, which is a function of the index alone, and the searches for it. Run by itself, it is the sender."""

import argparse
import json
import time
from dataclasses import dataclass

import numpy as np
import numpy.typing as npt
import zmq

RATE_HZ = 32_000
CENTER_HZ = 100e6
FRAME = 1024
STEP_HZ_PER_S = 2000
CHIRP_RATE = 10 * STEP_HZ_PER_S
# The sweep takes half a frame.
DM = 60
# A period holds one chirp and one pulse, and the stream repeats after PERIODS of them.
PERIOD = 32 * FRAME
PERIODS = 16
# How far from its index a signal has samples.
REACH = FRAME


@dataclass(frozen=True)
class Signal:
    search: str
    index: int


def planted(start: int, end: int) -> list[Signal]:
    """The signals of the periods that meet [start, end). The pulses wander, to cross the frames' edges."""
    signals = []
    for period in range(start // PERIOD, end // PERIOD + 1):
        signals.append(Signal("chirps", period * PERIOD + 4 * FRAME + FRAME // 2))
        signals.append(Signal("pulses", period * PERIOD + 12 * FRAME + 997 * (period % PERIODS)))
    return signals


def configuration(variant: int) -> str:
    """The variants differ in their banks, and in whether the buffer outlasts a hang."""
    return f"""
[input]
format = "ci16_le"
sample_rate_hz = {RATE_HZ}
center_frequency_hz = {CENTER_HZ}
buffer_s = 5

[compute]
timeout_s = {(2, 8)[variant % 2]}
retry_s = 0.5

[service]
silence_s = 1

[[search]]
name = "chirps"
kind = "drift"
fft_length = {FRAME}
hop = {FRAME}
rate_hz_per_s = {[trial * STEP_HZ_PER_S for trial in range((6, 0)[variant % 2], 15)]}
threshold_db = 17
power = {{ trials = [{CHIRP_RATE}], average = 16 }}

[[search]]
name = "pulses"
kind = "dispersion"
dm = [{DM}]
fft_length = 4096
max_width = 1
threshold_db = 17
"""


def make_loop() -> npt.NDArray[np.int16]:
    """[sample][I, Q]: noise of power 1, with signals of 24 dB."""
    samples = np.random.default_rng(1).normal(scale=0.5**0.5, size=(PERIODS * PERIOD, 2)) @ np.array([1, 1j])
    time_s = (np.arange(FRAME) - FRAME // 2) / RATE_HZ
    chirp = 0.5 * np.exp(2j * np.pi * RATE_HZ / 8 * time_s + 1j * np.pi * CHIRP_RATE * time_s**2)
    offset_mhz, center_mhz = np.fft.fftfreq(FRAME, 1e6 / RATE_HZ), CENTER_HZ / 1e6
    turns = 1e6 / 2.41e-4 * DM * offset_mhz**2 / (center_mhz**2 * (center_mhz + offset_mhz))
    pulse = 16 * np.fft.fftshift(np.fft.ifft(np.exp(2j * np.pi * turns)))
    for signal in planted(0, len(samples) - 1):
        samples[signal.index - FRAME // 2 : signal.index + FRAME // 2] += chirp if signal.search == "chirps" else pulse
    loop: npt.NDArray[np.int16] = np.rint(1000 * np.stack([samples.real, samples.imag], axis=1)).astype("<i2")
    return loop


def send(endpoint: str, start: int, end: int, block_s: float) -> None:
    """Sends [start, end) in real time, in blocks of uneven lengths, and closes the epoch."""
    loop = make_loop()
    lengths = np.random.default_rng(start)
    with zmq.Context() as context, context.socket(zmq.PUSH) as socket:
        socket.connect(endpoint)
        started = time.monotonic()
        index = start
        while index < end:
            length = min(int(lengths.integers(1, 2 + round(2 * block_s * RATE_HZ))), end - index)
            time.sleep(max(0, started + (index + length - start) / RATE_HZ - time.monotonic()))
            block = loop.take(np.arange(index, index + length) % len(loop), axis=0)
            header = {"index": index, "end": index + length == end}
            socket.send_multipart([json.dumps(header).encode(), block.tobytes()])
            index += length


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=send.__doc__)
    for name, kind in (("endpoint", str), ("start", int), ("end", int), ("block_s", float)):
        parser.add_argument(name, type=kind)
    send(**vars(parser.parse_args()))
