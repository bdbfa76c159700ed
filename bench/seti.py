"""Times the drift search in spectra on one thread. docs/performance.md has the method. It needs h5py and GNU time.

python bench/seti.py race       two HDF5 files, against turboSETI 2.3.2, which must be installed and needs numpy<2.4
python bench/seti.py voltages   292 s of voltages, through a pipe
"""

import argparse
import json
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import h5py
import numpy as np
from pulsars import ROOT
from usage import ONE_THREAD, Usage, measure

from scan import Chirp, noise

RATE_HZ = 2929687.5
FRAME = 1 << 20
FRAMES = 816
CHANNEL_HZ = RATE_HZ / FRAME
SPAN_S = FRAMES / CHANNEL_HZ
TOP_HZ = 1421.484375e6
RATES_HZ_PER_S = (-9.9, -0.7, 0.0, 3.1, 9.9)
SIGMA = 20
# The frequency at the start, and the rate.
Line = tuple[float, float]

TURBOSETI = """
import sys, time
from turbo_seti.find_doppler.find_doppler import FindDoppler

finder = FindDoppler(sys.argv[1], max_drift=10, snr=10, out_dir=sys.argv[2], n_coarse_chan=1)
start_s = time.process_time()
finder.search()
print(time.process_time() - start_s)
"""

VOLTAGES = f"""
[input]
format = "ci8"
channels = 2
sample_rate_hz = {RATE_HZ}
center_frequency_hz = 1420e6

[[search]]
name = "lines"
kind = "drift"
fft_length = {FRAME}
hop = {FRAME}
integrate = {FRAMES}
rate_hz_per_s = {{ min = -10, max = 10 }}
"""


def count_found(planted: list[Line], found: list[Line]) -> int:
    """Of the planted lines, those that were found once."""
    return sum(
        sum(abs(hz - planted_hz) < 200 and abs(rate - planted_rate) < 0.7 for hz, rate in found) == 1
        for planted_hz, planted_rate in planted
    )


def check_dechirp(planted: list[Line], usage: Usage) -> None:
    found = [(each["start_frequency_hz"], each["rate_hz_per_s"]) for each in map(json.loads, usage.output.splitlines())]
    right = count_found(planted, found)
    if not right == len(planted) == len(found):
        sys.exit(f"dechirp found {right} of the {len(planted)} planted lines, in {len(found)} detections")


def write_spectra(path: Path, spectra: int, channels: int) -> list[Line]:
    """The noise of two polarisations, and lines that are smeared as their drift makes them."""
    spectrum_s = SPAN_S / spectra
    powers = 2 * spectrum_s * CHANNEL_HZ
    values = np.random.default_rng(1).standard_gamma(powers, (spectra, 1, channels), np.float32)
    planted = [(TOP_HZ - (i + 0.7) / 6 * channels * CHANNEL_HZ, rate) for i, rate in enumerate(RATES_HZ_PER_S)]
    for hz, rate in planted:
        smear = -rate * spectrum_s / CHANNEL_HZ
        width = max(round(abs(smear)), 1)
        for spectrum in range(spectra):
            first = round((TOP_HZ - hz) / CHANNEL_HZ + smear * spectrum - (width - 1) / 2)
            values[spectrum, 0, first : first + width] += SIGMA * np.sqrt(powers / width / spectra)
    header = {"fch1": TOP_HZ / 1e6, "foff": -CHANNEL_HZ / 1e6, "nchans": channels, "tsamp": spectrum_s, "tstart": 6e4}
    with h5py.File(path, "w") as file:
        file.attrs.update(CLASS="FILTERBANK", VERSION="1.0")
        data = file.create_dataset("data", data=values)
        data.attrs.update(header, nifs=1, nbits=32, source_name="lines", src_raj=0.0, src_dej=0.0, telescope_id=0)
    return planted


def race(program: Path, folder: Path) -> None:
    print("| File, over 292 s | dechirp | turboSETI's search alone | Its whole process | Lines that it found |")
    print("|---|---|---|---|---|")
    for spectra, power in (16, 20), (256, 18):
        path = folder / f"lines{spectra}.h5"
        planted = write_spectra(path, spectra, 1 << power)
        ours = measure([program, "search", "--preset=seti-spectra", *ONE_THREAD, path])
        check_dechirp(planted, ours)
        theirs = measure([sys.executable, "-c", TURBOSETI, path, folder])
        rows = [line.split() for line in path.with_suffix(".dat").read_text().splitlines() if not line.startswith("#")]
        hits = [(1e6 * float(row[3]), float(row[1])) for row in rows]
        seconds = f"{ours.cpu_s:.2f} | {float(theirs.output.split()[-1]):.1f} | {theirs.cpu_s:.1f}"
        found = f"{count_found(planted, hits)} of {len(planted)}, in {len(hits)} hits"
        print(f"| {spectra} spectra of 2^{power} channels | {seconds} | {found} |")


def voltage_frames(offset_hz: float, rate_hz_per_s: float) -> Iterator[bytes]:
    """Noise in two polarisations, and in the first a line with twice the power of a channel's noise."""
    random = np.random.default_rng(1)
    for frame in range(FRAMES):
        samples = noise(random, 2 * FRAME).reshape(-1, 2)
        hz = offset_hz + rate_hz_per_s * (frame + 0.5) / CHANNEL_HZ
        Chirp(0, FRAME, hz / RATE_HZ, rate_hz_per_s / RATE_HZ**2).add_to(samples[:, 0], snr_db=3)
        yield np.rint(20 * samples.view(np.float32)).astype(np.int8).tobytes()


def voltages(program: Path, folder: Path) -> None:
    offset_hz, rate_hz_per_s = 312_345, 3.1
    config = folder / "voltages.toml"
    config.write_text(VOLTAGES)
    usage = measure([program, "search", "--config", config, *ONE_THREAD, "-"], voltage_frames(offset_hz, rate_hz_per_s))
    check_dechirp([(1420e6 + offset_hz, rate_hz_per_s)], usage)
    print(f"{SPAN_S:.0f} s of voltages: {usage.cpu_s:.1f} processor seconds, {usage.peak_mb / 1e3:.2f} GB resident")


def main() -> None:
    benchmarks = {"race": race, "voltages": voltages}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("benchmark", choices=benchmarks)
    parser.add_argument("--program", type=Path, default=ROOT / "build/release/bin/dechirp")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        benchmarks[options.benchmark](options.program, Path(folder))


if __name__ == "__main__":
    main()
