"""Times the periodic search. docs/performance.md has the method.

python bench/pulsars.py race      one core against riptide-ffa, which must be installed
python bench/pulsars.py survey    1,000 DMs of ten minutes
"""

import argparse
import json
import re
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np

ROOT = Path(__file__).resolve().parents[1]
DM_CONSTANT_HZ2_S = 1e12 / 2.41e-4
SAMPLE_S = 256e-6
PERIODS_S = (0.1, 5.0)
THRESHOLD = 7


def children_cpu_s() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def search(program: Path, recording: Path, stream: str, keys: str, *overrides: str) -> tuple[list[Any], str]:
    """The detections and the log."""
    config = recording.with_suffix(".toml")
    config.write_text(
        f'[input]\nsample_rate_hz = {1 / SAMPLE_S}\n{stream}\n[[search]]\nname = "pulsars"\nkind = "periodic"\n{keys}\n'
    )
    command = [
        str(program),
        "search",
        "--config",
        str(config),
        *(f"--set={each}" for each in overrides),
        str(recording),
    ]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode != 0:
        sys.exit(done.stderr)
    return [json.loads(line) for line in done.stdout.splitlines()], done.stderr


def race_once(options: argparse.Namespace, recording: Path, period_s: float) -> list[tuple[float, float]]:
    """For dechirp and for riptide: the CPU time, and the S/N at that period, or 0 if it is under the threshold."""
    import riptide

    stream = 'format = "rf32_le"\nspectra = { count = 1, first_frequency_hz = 1400e6, step_hz = 1e6 }'
    keys = f"period_s = {{ min = {PERIODS_S[0]}, max = {PERIODS_S[1]} }}\nthreshold_sigma = {THRESHOLD}"
    start = children_cpu_s()
    found, _ = search(options.program, recording, stream, keys, "compute.backend=cpu", "compute.threads=1")
    near = [each["sigma"] for each in found if abs(each["period_s"] / period_s - 1) < period_s / options.seconds]
    ours = children_cpu_s() - start, max(near, default=0)

    series = riptide.TimeSeries.from_numpy_array(np.fromfile(recording, "<f4"), SAMPLE_S)
    start = time.process_time()
    _, periodogram = riptide.ffa_search(
        series, period_min=PERIODS_S[0], period_max=PERIODS_S[1], rmed_width=2 * PERIODS_S[1], ducy_max=0.3
    )
    cpu_s = time.process_time() - start
    sigma = float(periodogram.snrs[np.abs(periodogram.periods / period_s - 1) < period_s / options.seconds].max())
    return [ours, (cpu_s, sigma if sigma >= THRESHOLD else 0)]


def race(options: argparse.Namespace, folder: Path) -> None:
    """Bright pulsars show how much S/N each keeps, and faint ones how many each finds."""
    random = np.random.default_rng(1)
    times_s = np.arange(round(options.seconds / SAMPLE_S)) * SAMPLE_S
    results = []
    for ideal in (20, 8):
        for duty in np.geomspace(0.01, 0.2, options.pulsars):
            period_s = float(np.exp(random.uniform(np.log(1.1 * PERIODS_S[0]), np.log(0.9 * PERIODS_S[1]))))
            shape = np.exp(-4 * np.log(2) * (((times_s / period_s + random.random()) % 1 - 0.5) / duty) ** 2)
            series = random.standard_normal(len(times_s)) + ideal / np.linalg.norm(shape - shape.mean()) * shape
            series.astype("<f4").tofile(folder / "series")
            results.append(race_once(options, folder / "series", period_s))
    cpu_s, sigmas = np.array(results).transpose(2, 1, 0)
    print(f"{len(results)} series of {options.seconds:g} s at {1e6 * SAMPLE_S:g} us, periods of 0.1 to 5 s, one core")
    print("          CPU s a series   S/N kept at 20, mean and least   found at S/N 8")
    for name, own_s, own in zip(("dechirp", "riptide"), cpu_s, sigmas, strict=True):
        bright, faint = own[: options.pulsars] / 20, own[options.pulsars :]
        found = f"{np.count_nonzero(faint)} of {len(faint)}"
        print(f"{name:10}{own_s.mean():14.3f}{bright.mean():26.0%}{bright.min():7.0%}{found:>17}")
    print(f"dechirp is {cpu_s[1].sum() / cpu_s[0].sum():.2f} times as fast")


def write_survey(path: Path, options: argparse.Namespace, pulsars: list[tuple[float, float]]) -> None:
    """Uniform noise, and square pulses of 4% that raise it by one step, in enough channels for an S/N of 25."""
    spectra = round(options.seconds / SAMPLE_S)
    values = np.random.default_rng(1).bit_generator.random_raw(spectra * options.channels // 8).view("u1")
    values &= 127
    values = values.reshape(spectra, options.channels)
    hz = 1600e6 - 400e6 / options.channels * np.arange(options.channels)
    height = 25 * 128 / np.sqrt(12 * 0.04 * values.size)
    random = np.random.default_rng(2)
    for period_s, dm in pulsars:
        for channel, delay_s in enumerate(DM_CONSTANT_HZ2_S * dm * (hz**-2.0 - hz[0] ** -2.0)):
            count = round(height * 0.04 * spectra)
            turns = random.integers(0, options.seconds / period_s, count) + 0.04 * random.random(count)
            np.add.at(values[:, channel], ((turns * period_s + delay_s) / SAMPLE_S).astype(int).clip(0, spectra - 1), 1)
    values.tofile(path)


def survey(options: argparse.Namespace, folder: Path) -> None:
    step = 0.5
    pulsars = [(1.2345, 0.7 * step * options.dms), (0.0331, 0.1 * step * options.dms)]
    write_survey(folder / "survey", options, pulsars)
    spectra = f"count = {options.channels}, first_frequency_hz = 1600e6, step_hz = {-400e6 / options.channels}"
    keys = f"dm = {{ min = 0, max = {step * (options.dms - 1)}, step = {step} }}\nmin_width_s = {SAMPLE_S}"
    start = time.monotonic()
    found, log = search(
        options.program,
        folder / "survey",
        f'format = "ru8"\nspectra = {{ {spectra} }}',
        keys,
        f"compute.backend={options.backend}",
        "compute.failover=false",
    )
    whole_s = time.monotonic() - start
    searched = re.search(r"searched in ([\d.]+) s on (.*)", log)
    assert searched, log
    print(f"{options.dms} DMs of {options.seconds:g} s, {options.channels} channels, periods of 1 ms to 30 s")
    print(f"searched in {searched[1]} s on {searched[2]}: {options.seconds / float(searched[1]):.3g} times real time")
    print(f"with start-up and the self-test, {whole_s:.1f} s")
    for each in found:
        print(f"found period {each['period_s']:.6f} s, DM {each['dm']:.1f}, S/N {each['sigma']:.1f}")
    for period_s, dm in pulsars:
        if not any(abs(each["period_s"] / period_s - 1) < period_s / options.seconds for each in found):
            sys.exit(f"missed the pulsar of {period_s} s at DM {dm:g}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("benchmark", choices=["race", "survey"])
    parser.add_argument("--program", type=Path, default=ROOT / "build/release/bin/dechirp")
    parser.add_argument("--seconds", type=float, default=600, help="of each observation")
    parser.add_argument("--pulsars", type=int, default=12, help="race: how many bright ones, and as many faint")
    parser.add_argument("--dms", type=int, default=1000, help="survey")
    parser.add_argument("--channels", type=int, default=1024, help="survey: a multiple of 8")
    parser.add_argument("--backend", default="auto", help="survey")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        {"race": race, "survey": survey}[options.benchmark](options, Path(folder))


if __name__ == "__main__":
    main()
