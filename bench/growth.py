"""Measures how time and memory grow with a configuration, for docs/limits.md. It needs numpy and GNU time.

python bench/growth.py table       searches and checks, each at two sizes
python bench/growth.py self-test   the start-up of each preset, and of long frames
"""

import argparse
import tempfile
import tomllib
from collections.abc import Callable
from pathlib import Path

import numpy as np
from pulsars import ROOT
from usage import ONE_THREAD, Usage, measure

from scan import noise

RATE_HZ = 1e6
SAMPLES = 2_000_000
INPUT = f'[input]\nformat = "cf32_le"\nsample_rate_hz = {RATE_HZ}\n'


def drift(trials: int = 100, points: int = 4096, name: str = "s", listed: bool = False) -> str:
    """Each trial sweeps one bin more in a frame than the last. Listed ones are closer, so that any number fit."""
    step = (RATE_HZ / points) ** 2
    rates = list(range(trials)) if listed else f"{{ min = 0, max = {(trials - 1) * step}, step = {step} }}"
    return f'[[search]]\nname = "{name}"\nkind = "drift"\nfft_length = {points}\nrate_hz_per_s = {rates}\n'


def searches(count: int) -> str:
    return "".join(drift(name=f"s{i}") for i in range(count))


def replicas(count: int) -> str:
    sweeps = [f"sweep:0:{100_000 + 1000 * i}:1e-3" for i in range(count)]
    return f'[[search]]\nname = "s"\nkind = "replica"\nfft_length = 4096\nreplicas = {sweeps}\n'


def masks(count: int) -> str:
    ranges = ", ".join(f"{{ min = {10 * i}, max = {10 * i + 1} }}" for i in range(count))
    return f"{drift()}mask_hz = [{ranges}]\n"


def write_config(folder: Path, text: str) -> Path:
    (folder / "growth.toml").write_text(INPUT + text)
    return folder / "growth.toml"


def search(programs: Path, config: Path, samples: int) -> Usage:
    blocks = [noise(np.random.default_rng(1), samples).tobytes()]
    return measure([programs / "dechirp", "search", "--config", config, *ONE_THREAD, "-"], blocks)


def table(programs: Path, folder: Path) -> None:
    """The screen is off, since it starts between the two numbers of trials and would hide their growth."""

    def searched(text: str) -> Usage:
        exhaustive = text.replace("[[search]]", "[[search]]\nscreen = false")
        return search(programs, write_config(folder, exhaustive), SAMPLES)

    def checked(text: str) -> Usage:
        return measure([programs / "dechirpd", "--check", "--config", write_config(folder, text), *ONE_THREAD])

    rows: list[tuple[str, int, int, Callable[[int], Usage]]] = [
        ("Trials", 100, 1000, lambda size: searched(drift(size))),
        ("Searches", 1, 10, lambda size: searched(searches(size))),
        ("`fft_length`", 32_768, 262_144, lambda size: searched(drift(points=size))),
        ("Replicas", 32, 320, lambda size: searched(replicas(size))),
        ("Searches in the file", 100, 1000, lambda size: checked(searches(size))),
        ("Listed trials", 20_000, 200_000, lambda size: checked(drift(size, listed=True))),
        ("Masks", 2000, 20_000, lambda size: checked(masks(size))),
    ]
    print("| What grows | From | To | Seconds | MB |\n|---|---|---|---|---|")
    for name, least, most, run in rows:
        small, large = run(least), run(most)
        seconds, mb = f"{small.cpu_s:.2f} to {large.cpu_s:.2f}", f"{small.peak_mb:.0f} to {large.peak_mb:.0f}"
        print(f"| {name} | {least:,} | {most:,} | {seconds} | {mb} |")


def self_test(programs: Path, folder: Path) -> None:
    """An input too short for a frame leaves the start-up alone, of which the self-test is part."""

    def print_row(name: str, config: Path) -> None:
        usage = search(programs, config, samples=8)
        print(f"| {name} | {usage.cpu_s:.2f} | {usage.peak_mb:.0f} |")

    print("| Start-up of | Seconds | MB |\n|---|---|---|")
    for preset in sorted(ROOT.glob("config/*.toml")):
        # The CPU back end does not test itself on spectra.
        if "spectra" not in tomllib.loads(preset.read_text())["input"]:
            print_row(f"`{preset.stem}`", preset)
    print_row("`integrate = 100000`", write_config(folder, drift(1) + "integrate = 100000"))
    for power in (20, 22, 24):
        print_row(f"2^{power} points", write_config(folder, drift(points=1 << power)))


def main() -> None:
    benchmarks = {"table": table, "self-test": self_test}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("benchmark", choices=benchmarks)
    parser.add_argument("--bin", type=Path, default=ROOT / "build/release/bin", help="the programs' folder")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        benchmarks[options.benchmark](options.bin, Path(folder))


if __name__ == "__main__":
    main()
