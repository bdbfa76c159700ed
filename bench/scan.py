"""Measures `dechirp scan`: the share of random chirps that it finds, what it finds in noise, and its speed."""

import argparse
import json
import resource
import subprocess
import time
import wave
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

RATE_HZ = 2.4e6
Samples = NDArray[np.complex64]


@dataclass(frozen=True)
class Chirp:
    """In samples, and in cycles a sample."""

    start: int
    length: int
    frequency: float
    rate: float

    def add_to(self, samples: Samples, snr_db: float) -> None:
        times = np.arange(self.length) - (self.length - 1) / 2
        amplitude = np.sqrt(10 ** (snr_db / 10) / self.length)
        turns = times * (self.frequency + times * self.rate / 2)
        samples[self.start : self.start + self.length] += amplitude * np.exp(2j * np.pi * turns)

    def overlaps(self, signal: dict[str, Any]) -> bool:
        return bool(signal["index"] < self.start + self.length and self.start < signal["index"] + signal["samples"])

    def is_found_once(self, signals: list[dict[str, Any]]) -> bool:
        """With its rate right to two cells of sweep."""
        errors = [abs(each["rate_hz_per_s"] / RATE_HZ**2 - self.rate) for each in signals if self.overlaps(each)]
        return len(errors) == 1 and errors[0] <= 2 / self.length**2


def noise(random: np.random.Generator, count: int) -> Samples:
    samples: Samples = (random.standard_normal(2 * count, np.float32) * np.float32(0.5**0.5)).view(np.complex64)
    return samples


def scan(options: argparse.Namespace, samples: Samples) -> tuple[list[dict[str, Any]], float, float]:
    """The signals, and the seconds that the whole program took, by the clock and of all cores."""
    command = [options.program, "scan", "-", "--format=cf32_le", f"--rate={RATE_HZ}", f"--effort={options.effort}"]
    data = samples.tobytes()
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    done = subprocess.run(command, input=data, capture_output=True, check=True)
    elapsed_s, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    core_s = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return [json.loads(line) for line in done.stdout.splitlines()], elapsed_s, core_s


def measure_chirps(options: argparse.Namespace, random: np.random.Generator) -> None:
    """Lengths are uniform in their logarithm, and sweeps uniform up to the band, either way."""
    chirps, end = [], 0
    for length in np.geomspace(options.shortest, options.longest, options.chirps).round().astype(int).tolist():
        sweep = random.uniform(-1, 1)
        start = end + int(random.integers(length // 4, length // 2)) + 1000
        chirps.append(Chirp(start, length, random.uniform(-0.5, 0.5) * (1 - abs(sweep)), sweep / length))
        end = start + length
    samples = noise(random, end + 1000)
    for chirp in chirps:
        chirp.add_to(samples, options.snr_db)
    signals, _, _ = scan(options, samples)
    found = np.array([chirp.is_found_once(signals) for chirp in chirps])
    false = sum(not any(chirp.overlaps(signal) for chirp in chirps) for signal in signals)
    print(f"{found.sum()} of {len(chirps)} chirps at {options.snr_db} dB found once, and {false} false")
    for part in np.array_split(np.arange(len(chirps)), 4):
        print(f"  {chirps[part[0]].length} to {chirps[part[-1]].length} samples: {found[part].sum()} of {len(part)}")


def measure_noise(options: argparse.Namespace, random: np.random.Generator) -> None:
    false = sum(len(scan(options, noise(random, int(RATE_HZ)))[0]) for _ in range(options.noise))
    print(f"{false} signal(s) in {options.noise} seconds of noise")


def measure_speed(options: argparse.Namespace, random: np.random.Generator) -> None:
    quiet = noise(random, int(RATE_HZ))
    busy = quiet + (0.5 * np.exp(2j * np.pi * 0.31 * np.arange(len(quiet)))).astype(np.complex64)
    for start in range(0, len(busy) - 9830, 9830):
        Chirp(start, 9830, -0.1, 0.2 / 9830).add_to(busy, 50)
    for name, samples in ("noise", quiet), ("strong sweeps and a carrier", busy):
        signals, elapsed_s, core_s = scan(options, samples)
        print(f"a second of {name} at 2.4 MS/s: {elapsed_s:.2f} s, {core_s:.2f} s of cores, {len(signals)} signal(s)")


def write_example(_: argparse.Namespace, random: np.random.Generator) -> None:
    """The manual's recording."""
    times = np.arange(1_200_000)
    samples = noise(random, len(times)) + (0.2 * np.exp(-2j * np.pi * 0.375 * times)).astype(np.complex64)
    for start in range(120_000, 700_000, 48_000):
        Chirp(start, 38_400, 0.25, 0.2083 / 38_400).add_to(samples, 42)
    Chirp(840_000, 60_000, 0.22, -0.3 / 60_000).add_to(samples, 21)
    samples[400_000:1_100_000] += 0.5 * np.exp(2j * np.pi * np.cumsum(np.geomspace(0.4, 0.04, 700_000) - 0.35))
    with wave.open("example.wav", "wb") as file:
        file.setparams((2, 2, int(RATE_HZ), 0, "NONE", ""))
        file.writeframes((1000 * samples.view(np.float32)).astype("<i2").tobytes())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measures", nargs="*", default=["chirps", "noise", "speed"], help="some of these, or example")
    parser.add_argument("--program", default=Path(__file__).resolve().parents[1] / "build/release/bin/dechirp")
    parser.add_argument("--effort", type=float, default=1)
    parser.add_argument("--snr-db", type=float, default=19.5)
    for name, default in {"chirps": 200, "shortest": 256, "longest": 65536, "noise": 10, "seed": 1}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()
    measures = {"chirps": measure_chirps, "noise": measure_noise, "speed": measure_speed, "example": write_example}
    for name in options.measures:
        measures[name](options, np.random.default_rng(options.seed))


if __name__ == "__main__":
    main()
