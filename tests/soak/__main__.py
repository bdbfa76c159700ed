"""Runs dechirpd on loopback through round after round of mishaps, and checks that nothing is lost in silence.

The streams carry planted signals in interference. Each round kills senders and a subscriber, reloads good and bad
files, adds and removes a stream, and breaks the OpenCL device. Every planted signal outside the counted losses must be
found exactly once, and memory, threads and descriptors must stay flat.
DECHIRP_BIN names the folder of dechirpd, dechirp and libcl_spy.so; the default is build/release/bin.
"""

import argparse
import json
import shutil
import signal
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from audit import COUNTS, Audit
from rig import BIN, Rig
from tuning import Tuning
from witness import PATIENCE_S, Failure

# What fails first, and what then keeps the device from coming back for a while.
FAULTS = [("error", "build"), ("hang", "hang"), ("error", "wrong"), ("hang", "error"), ("error", "error")]
ALLOWED_GROWTH = {"MB": 16, "threads": 0, "descriptors": 0}
MOST_FAULTS_SHOWN = 20
# A device that fails sooner than this after it starts is left waiting for longer each time.
PROVEN_AFTER_S = 10


class Soak:
    def __init__(self, rig: Rig) -> None:
        self.rig = rig
        self.witness = rig.witness
        self.beams = list(rig.witness.audits.values())
        self.round = 0
        self.devices: set[str] = set()
        self.faults: list[str] = []

    def report(self, faults: list[str]) -> None:
        for fault in faults[:MOST_FAULTS_SHOWN]:
            print("FAULT", fault)
        self.faults += faults

    def beam(self, turn: int) -> str:
        return self.beams[turn % len(self.beams)].name

    def skip_ahead(self) -> None:
        self.rig.replace_sender(self.beam(self.round + 1), lambda reached: reached + 12_345)

    def step_back(self) -> None:
        to_zero = self.round // len(self.beams) % 2
        self.rig.replace_sender(self.beam(self.round), lambda reached: 0 if to_zero else reached // 2)

    def upset_subscriber(self) -> None:
        self.rig.start_subscriber()
        self.witness.listen(2)
        self.rig.stall_subscriber()

    def break_device(self) -> None:
        rig = self.rig
        first, then = FAULTS[self.round % len(FAULTS)]
        self.witness.wait_for(*rig.endpoints, backend="opencl", on_fallback=False)
        self.devices.add(self.witness.status["device"])
        rig.set_fault(first)
        self.witness.wait_for(*rig.endpoints, backend="cpu", on_fallback=True)
        rig.set_fault(then)
        # A reload on the stand-in, which the device must then inherit.
        rig.variant += 1
        rig.reload_by_signal()
        self.witness.listen(2)
        rig.fault.unlink()
        self.witness.wait_for(*rig.endpoints, backend="opencl", on_fallback=False)

    def play_round(self, round_s: float) -> None:
        """Without a GPU, "auto" is the CPU back end. PoCL is far slower, so it serves only around its fault."""
        rig, guest = self.rig, f"guest-{self.round}"
        rig.floors.append({})
        began = time.monotonic()
        one_kill, other_kill = (self.step_back, self.skip_ahead)[:: -1 if self.round % 3 else 1]
        one_kill()
        self.upset_subscriber()
        rig.reload(rig.configuration().replace("hop =", "hopp ="), exit_status=2)

        rig.variant, rig.backend = self.round // 2, "opencl"
        rig.reload(rig.configuration())
        proven = time.monotonic() + PROVEN_AFTER_S
        other_kill()
        rig.kill("subscriber")
        self.witness.listen(proven - time.monotonic())
        rig.add_stream(guest)
        self.break_device()
        rig.backend = "auto"
        rig.remove_stream(guest)
        audit = self.witness.audits[guest]
        self.report(audit.judge_signals(has_ended=True) + audit.judge_accounting())

        self.witness.listen(max(1, began + round_s - time.monotonic()))
        for audit in self.beams:
            self.report(audit.judge_signals(has_ended=False))
        self.round += 1

    def run(self, seconds: float, round_s: float) -> None:
        rig = self.rig
        self.witness.wait_for(*rig.endpoints)
        print(f"{len(self.beams)} stream(s) of {rig.tuning.rate_hz / 1e6:g} MS/s on {self.witness.status['device']}")
        for name in rig.endpoints:
            rig.start_sender(name, 0)
        started = time.monotonic()
        while not self.round or time.monotonic() < started + seconds:
            self.play_round(round_s)
            held = ", ".join(f"{amount:.0f} {unit}" for unit, amount in rig.floors[-1].items())
            found = sum(audit.signals["found once"] for audit in self.witness.audits.values())
            dropped = self.witness.status["samples_dropped"] / self.witness.status["samples_received"]
            print(
                f"round {self.round} ended at {time.monotonic() - started:.0f} s: {held}; "
                f"so far {found} found once, {dropped:.1%} dropped, {len(self.faults)} fault(s)"
            )
        for name in rig.endpoints:
            end = rig.replace_sender(name, lambda reached: reached + 2**40, round(2 * rig.tuning.rate_hz))
            self.witness.wait_for(name, index=end, samples_pending=0)
            rig.kill(name)

    def judge_beam(self, audit: Audit) -> None:
        self.report(audit.judge_signals(has_ended=True) + audit.judge_accounting())
        events = Counter(event["kind"] for event in audit.events)
        least = dict.fromkeys(("failover", "recovery"), self.round) | {"reload": 4 * self.round}
        least |= dict.fromkeys(("silence", "resumed"), len(audit.starts) + len(audit.gaps) - 1)
        self.report(
            [f"{audit.name}: only {events[kind]} {kind} events" for kind in least if events[kind] < least[kind]]
        )
        if 2 * audit.status["samples_dropped"] >= audit.status["samples_received"]:
            self.report([f"{audit.name}: most samples were dropped, so this run proves little"])
        searches = {
            s["name"]: {key: s[key] for key in ("excised_fraction", "vetoed")} for s in audit.status["searches"]
        }
        accounting = {key: audit.status[key] for key in COUNTS}
        for title, figures in dict(signals=audit.signals, accounting=accounting, events=events, rfi=searches).items():
            print(f"{audit.name} {title}: {json.dumps(figures)}")

    def judge_growth(self) -> None:
        """The first third is for warming up: every kind of fault has by then loaded what it needs."""
        third = len(self.rig.floors) // 3
        if third < len(FAULTS):
            print(f"growth is not judged in fewer than {3 * len(FAULTS)} rounds")
            return
        for unit, allowed in ALLOWED_GROWTH.items():
            floors = [floor[unit] for floor in self.rig.floors]
            growth = min(floors[-third:]) - min(floors[-2 * third : -third])
            print(f"growth from the middle third to the last: {growth:+.3g} {unit}")
            if growth > allowed:
                self.report([f"the service grew by {growth:.3g} {unit}"])

    def judge(self) -> None:
        print("the faults befell", *self.devices)
        for audit in self.beams:
            self.judge_beam(audit)
        audits = self.witness.audits.values()
        guests = [audit for audit in audits if audit not in self.beams]
        print("guests' signals:", json.dumps(sum((guest.signals for guest in guests), Counter[str]())))
        self.report([f"{guest.name} gave detections after it had gone" for guest in guests if guest.detections])
        if (refusals := sum(len(audit.of("reload_failed")) for audit in audits)) != self.round:
            self.report([f"{refusals} reload_failed events in {self.round} rounds"])
        self.judge_growth()
        self.rig.service.terminate()
        if self.rig.service.wait(PATIENCE_S) != 0:
            self.report([f"after SIGTERM the service exited with status {self.rig.service.returncode}"])


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser("soak", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--minutes", type=float, default=60, help="the least time to run (60)")
    parser.add_argument("--streams", type=int, default=2, help="how many, besides the one that comes and goes (2)")
    parser.add_argument("--rate", type=float, default=2.4e6, help="samples a second in each stream (2.4e6)")
    parser.add_argument("--trials", type=int, default=3, help="of each search, up to 1024 (3)")
    parser.add_argument("--round-s", type=float, help="the least length of a round (a twentieth of the run, up to 60)")
    parser.add_argument("--block", type=int, default=100_000, help="the mean samples in a message (100000)")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="passed to dechirpd")
    options = parser.parse_args()
    if min(options.streams, options.rate, options.block) < 1 or not 1 <= options.trials <= 1024:
        parser.error("--streams, --rate and --block must be 1 or more, and --trials from 1 to 1024.")
    if missing := [name for name in ("dechirpd", "dechirp", "libcl_spy.so") if not (BIN / name).exists()]:
        parser.error(f"{BIN} lacks {', '.join(missing)}. Build the release preset, or set DECHIRP_BIN.")
    return options


def main() -> int:
    options = parse_options()
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    folder = Path(tempfile.mkdtemp(prefix="dechirp-soak-"))
    rig = Rig(folder, Tuning(options.rate, options.trials), options.streams, options.block, options.set)
    soak = Soak(rig)
    try:
        soak.run(60 * options.minutes, options.round_s or min(60, 3 * options.minutes))
        soak.judge()
    except (Failure, KeyboardInterrupt) as failure:
        soak.report([str(failure) or "interrupted"])
    finally:
        for name in list(rig.children):
            rig.kill(name)
    if not soak.faults:
        shutil.rmtree(folder)
        print("PASSED")
        return 0
    events = (event for audit in rig.witness.audits.values() for event in audit.events)
    (folder / "events.jsonl").write_text("".join(json.dumps(event) + "\n" for event in events))
    (folder / "faults").write_text("".join(fault + "\n" for fault in soak.faults))
    print(f"FAILED with {len(soak.faults)} fault(s). They are in {folder}, with the service's log and events.")
    return 1


if __name__ == "__main__":
    sys.exit(main())
