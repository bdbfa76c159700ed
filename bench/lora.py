#!/usr/bin/env python3
"""Measures the lora search through `dechirp search`, for docs/lora.md. It needs numpy."""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from lora_air import BANDWIDTHS_HZ, DECODING_LIMITS_DB, RATE_HZ, Found, Samples, air, end_s, in_turn

ROOT = Path(__file__).resolve().parents[1]
SETTINGS = [(factor, width_hz) for factor in DECODING_LIMITS_DB for width_hz in BANDWIDTHS_HZ]


def search(options: argparse.Namespace, samples: Samples, *keys: str, repeats: int = 1) -> tuple[list[Found], float]:
    """The detections, and the seconds that they took: of the processor on one thread, and otherwise of the clock."""
    settings = [f"compute.backend={options.backend}", f"compute.threads={options.threads}", "compute.failover=false"]
    settings += ["input.format=ci16_le", *(f"search.packets.{key}" for key in keys)]
    wire = (samples.view(np.float32) * 100).round().astype("<i2").tobytes()
    with tempfile.NamedTemporaryFile() as file:
        file.writelines([wire] * repeats)
        file.flush()
        command = [options.bin / "dechirp", "search", "--preset=lora-packets", *(f"--set={s}" for s in settings)]
        before, started = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
        done = subprocess.run([*command, file.name], capture_output=True, text=True, check=False)
        after, elapsed = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter() - started
    if done.returncode != 0:
        sys.exit(done.stderr)
    if (options.backend, options.threads) == ("cpu", 1):
        elapsed = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return [json.loads(line) for line in done.stdout.splitlines()], elapsed


def speed(options: argparse.Namespace) -> None:
    """A long run less a short one, which leaves out the start."""
    packets = in_turn(SETTINGS, 20, seed=1)
    seconds = end_s(packets)
    repeats = max(round(options.seconds / seconds), 1)
    for name, sent in (("noise", []), (f"{len(packets) / seconds:.0f} packets a second", packets)):
        samples = air(sent, seconds)
        # The first run fills the driver's cache of kernels.
        _, short, long = (search(options, samples, repeats=count)[1] for count in (1, 1, 1 + repeats))
        print(f"{name}: {repeats * seconds / (long - short):.1f} times real time at {RATE_HZ / 1e6:g} MS/s")


def sensitivity(options: argparse.Namespace) -> None:
    print("SF  SNR dB  found  start right  length right  SNR error dB  centre error Hz  others")
    for factor, limit_db in DECODING_LIMITS_DB.items():
        for margin_db in options.margins:
            settings = [(factor, BANDWIDTHS_HZ[n % 3]) for n in range(options.packets)]
            packets = in_turn(settings, margin_db, seed=factor)
            found = search(options, air(packets, end_s(packets), seed=factor))[0]
            pairs = [(sent, one) for sent in packets for one in found if sent.matches(one)]
            starts = sum(abs(one["time_s"] - sent.start_s) < 0.02 * sent.chirp_s for sent, one in pairs)
            lengths = sum(abs(one["duration_s"] - sent.duration_s) < 1.02 * sent.chirp_s for sent, one in pairs)
            snr_db = [one["channel_snr_db"] - sent.snr_db for sent, one in pairs] or [np.nan]
            hz = [one["frequency_hz"] - sent.frequency_hz for sent, one in pairs] or [np.nan]
            print(
                f"{factor:2} {limit_db + margin_db:7.1f} {len(pairs) / len(packets):6.0%} {starts:12} {lengths:13} "
                f"{np.mean(snr_db):+6.1f} +- {np.std(snr_db):.1f} {np.std(hz):16.0f} {len(found) - len(pairs):7}"
            )


def false_alarms(options: argparse.Namespace) -> None:
    noise = air([], options.seconds)
    for expected in (30, 300):
        per_hour = expected * 3600 / options.seconds
        found = search(options, noise, f"false_alarms_per_hour={per_hour}", "keep_vetoed=true")[0]
        passed = sum("veto" not in one for one in found)
        print(f"{per_hour:g} an hour allow {expected}: {len(found)} came, and {passed} of those were not vetoed")


def main() -> None:
    measures = {"speed": speed, "sensitivity": sensitivity, "false-alarms": false_alarms}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=measures)
    parser.add_argument("--bin", type=Path, default=ROOT / "build/release/bin", help="the programs' folder")
    parser.add_argument("--backend", default="cpu")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=20, help="of samples, for speed and false alarms")
    parser.add_argument("--packets", type=int, default=60, help="for each spreading factor and margin")
    parser.add_argument("--margins", type=float, nargs="+", default=[0, -3], help="in dB over the decoding limit")
    options = parser.parse_args()
    measures[options.measure](options)


if __name__ == "__main__":
    main()
