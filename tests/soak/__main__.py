"""Runs dechirpd on loopback through round after round of mishaps, and checks that nothing is lost in silence.

Each round kills senders and subscribers, reloads good and bad files, and breaks the OpenCL device. Every planted signal
outside the counted losses must be found exactly once, and memory, threads and descriptors must stay flat.
DECHIRP_BIN names the folder of dechirpd, dechirp and libcl_spy.so; the default is build/release/bin.
"""

import argparse
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import scene
from witness import PATIENCE_S, Failure, Witness

BIN = Path(os.environ.get("DECHIRP_BIN", Path(__file__).resolve().parents[2] / "build/release/bin")).resolve()
# What fails first, and what then keeps the device from coming back for a while.
FAULTS = [("error", "build"), ("hang", "hang"), ("error", "wrong"), ("hang", "error"), ("error", "error")]
ALLOWED_GROWTH = {"MB": 16, "threads": 0, "descriptors": 0}


def free_endpoints() -> tuple[str, str]:
    with socket.create_server(("127.0.0.1", 0)) as one, socket.create_server(("127.0.0.1", 0)) as other:
        return f"tcp://127.0.0.1:{one.getsockname()[1]}", f"tcp://127.0.0.1:{other.getsockname()[1]}"


class Soak:
    def __init__(self, folder: Path, block_s: float, overrides: list[str]) -> None:
        self.block_s = block_s
        self.config = folder / "soak.toml"
        self.fault = folder / "fault"
        self.env = os.environ | {"DECHIRP_RUNTIME_DIR": str(folder)}
        self.input, self.output = free_endpoints()
        self.children: dict[str, subprocess.Popen[bytes]] = {}
        self.starts: list[int] = []
        self.round = 0
        # The least that the service held in each round: what it keeps, not what it borrows for a rebuild.
        self.floors: list[dict[str, float]] = []
        self.next_measure = 0.0

        self.config.write_text(scene.configuration(0))
        own = [f"input.endpoint={self.input}", f"output.endpoint={self.output}", "compute.backend=opencl"]
        command = [str(BIN / "dechirpd"), f"--config={self.config}", *(f"--set={key}" for key in own + overrides)]
        spy = {"LD_PRELOAD": str(BIN / "libcl_spy.so"), "CL_SPY_FAULT_FILE": str(self.fault)}
        with (folder / "log").open("w") as log:
            self.service = self.children["service"] = subprocess.Popen(command, stderr=log, env=self.env | spy)
        self.witness = Witness(self.output, self.measure)

    def measure(self) -> None:
        if self.service.poll() is not None:
            raise Failure(f"the service exited with status {self.service.returncode}")
        if not self.floors or time.monotonic() < self.next_measure:
            return
        self.next_measure = time.monotonic() + 0.5
        process = Path(f"/proc/{self.service.pid}")
        held = {
            "MB": int((process / "statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6,
            "threads": len(os.listdir(process / "task")),
            "descriptors": len(os.listdir(process / "fd")),
        }
        self.floors[-1] = {unit: min(amount, self.floors[-1].get(unit, amount)) for unit, amount in held.items()}

    def kill(self, name: str) -> None:
        if child := self.children.pop(name, None):
            child.kill()
            child.wait()

    def replace_sender(self, start: Callable[[int], int], samples: int = 2**50) -> int:
        """`start` gives the new sender's first index from the one that the old sender reached."""
        self.kill("sender")
        # Otherwise the last messages of one could mix with the first of the next.
        reached = self.witness.wait_for(input_silent=True)["index"]
        first = start(reached)
        if first < reached or not self.starts:
            self.starts.append(first)
        arguments = map(str, (self.input, first, first + samples, self.block_s))
        self.children["sender"] = subprocess.Popen([sys.executable, scene.__file__, *arguments])
        self.witness.wait_for(input_silent=False)
        return first + samples

    def skip_ahead(self) -> None:
        self.replace_sender(lambda reached: reached + 12_345)

    def step_back(self) -> None:
        self.replace_sender(lambda reached: (0, reached // 2)[self.round % 2])

    def replace_subscriber(self) -> None:
        self.kill("subscriber")
        topics = [f"--topic={topic}" for topic in ("detection/", "power/", "spectrum/", "status/")]
        command = [str(BIN / "dechirp"), "watch", f"--endpoint={self.output}", *topics]
        self.children["subscriber"] = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)

    def stall_subscriber(self) -> None:
        self.children["subscriber"].send_signal(signal.SIGSTOP)

    def reload(self, text: str, status: int) -> None:
        self.config.write_text(text)
        done = subprocess.run([BIN / "dechirp", "ctl", "reload"], env=self.env, capture_output=True, check=False)
        if done.returncode != status:
            raise Failure(f"dechirp ctl reload exited with {done.returncode}, not {status}: {done.stderr.decode()}")

    def reload_good_file(self) -> None:
        self.reload(scene.configuration(self.round // 2), 0)

    def reload_bad_file(self) -> None:
        self.reload(scene.configuration(0).replace("hop =", "hopp ="), 2)

    def break_device(self) -> None:
        first, then = FAULTS[self.round % len(FAULTS)]
        self.witness.wait_for(on_fallback=False)
        self.set_fault(first)
        self.witness.wait_for(backend="cpu")
        self.set_fault(then)
        # A reload on the stand-in, which the device must then inherit.
        reloads = self.witness.status["reloads"]
        self.config.write_text(scene.configuration(self.round // 2 + 1))
        self.service.send_signal(signal.SIGHUP)
        self.witness.wait_for(reloads=reloads + 1)
        self.witness.listen(2)
        self.fault.unlink()
        self.witness.wait_for(backend="opencl", on_fallback=False)

    def set_fault(self, kind: str) -> None:
        """In one step, so that the device is not well for a moment between two faults."""
        self.fault.with_suffix(".next").write_text(kind)
        self.fault.with_suffix(".next").replace(self.fault)

    def run(self, seconds: float, round_s: float) -> None:
        print("on", self.witness.wait_for(backend="opencl")["device"], flush=True)
        self.replace_sender(lambda _: 0)
        mishaps = [
            self.replace_subscriber,
            self.reload_good_file,
            self.skip_ahead,
            self.stall_subscriber,
            self.break_device,
            self.replace_subscriber,
            self.reload_bad_file,
            self.step_back,
        ]
        started = time.monotonic()
        while not self.floors or time.monotonic() < started + seconds - round_s / 2:
            self.floors.append({})
            began = time.monotonic()
            for number, mishap in enumerate(mishaps, 1):
                mishap()
                self.witness.listen(max(1, began + round_s * number / len(mishaps) - time.monotonic()))
            self.round += 1
            held = ", ".join(f"{amount:.4g} {unit}" for unit, amount in self.floors[-1].items())
            print(f"round {self.round} ended at {time.monotonic() - started:.0f} s: {held}", flush=True)
        end = self.replace_sender(lambda reached: reached + 2**40, 5 * scene.RATE_HZ)
        self.witness.wait_for(index=end, samples_pending=0)

    def audit_growth(self) -> list[str]:
        """The first third is for warming up: every kind of fault has by then loaded what it needs."""
        third = len(self.floors) // 3
        if third < len(FAULTS):
            print(f"growth is not judged in fewer than {3 * len(FAULTS)} rounds")
            return []
        faults = []
        for unit, allowed in ALLOWED_GROWTH.items():
            floors = [floor[unit] for floor in self.floors]
            growth = min(floors[-third:]) - min(floors[-2 * third : -third])
            print(f"growth from the middle third to the last: {growth:+.3g} {unit}")
            if growth > allowed:
                faults.append(f"the service grew by {growth:.3g} {unit}")
        return faults

    def verdict(self) -> list[str]:
        counts, faults = self.witness.audit_signals()
        accounting = {key: value for key, value in self.witness.status.items() if key.startswith("samples_")}
        events = Counter(event["kind"] for event in self.witness.events)
        for name, figures in (("signals", counts), ("accounting", accounting), ("events", events)):
            print(f"{name}: {json.dumps(figures)}")
        for kind in ("gap", "epoch", "failover", "recovery", "reload", "reload_failed", "silence", "resumed"):
            if events[kind] < self.round:
                faults.append(f"only {events[kind]} {kind} events in {self.round} rounds")
        faults += self.witness.audit_accounting(self.starts) + self.audit_growth()
        self.service.terminate()
        if self.service.wait(PATIENCE_S) != 0:
            faults.append(f"after SIGTERM the service exited with status {self.service.returncode}")
        return faults


def main() -> int:
    parser = argparse.ArgumentParser("soak", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--minutes", type=float, default=30, help="how long to run (30)")
    parser.add_argument("--round-s", type=float, default=60, help="the least length of a round (60)")
    parser.add_argument("--block-ms", type=float, default=100, help="the mean length of a message (100)")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="passed to dechirpd")
    options = parser.parse_args()
    if missing := [name for name in ("dechirpd", "dechirp", "libcl_spy.so") if not (BIN / name).exists()]:
        parser.error(f"{BIN} lacks {', '.join(missing)}. Build the release preset, or set DECHIRP_BIN.")

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    folder = Path(tempfile.mkdtemp(prefix="dechirp-soak-"))
    soak = Soak(folder, options.block_ms / 1000, options.set)
    try:
        soak.run(60 * options.minutes, options.round_s)
        faults = soak.verdict()
    except (Failure, KeyboardInterrupt) as failure:
        faults = [str(failure) or "interrupted"]
    finally:
        for name in list(soak.children):
            soak.kill(name)
    if not faults:
        shutil.rmtree(folder)
        print("PASSED")
        return 0
    (folder / "events.jsonl").write_text("".join(json.dumps(event) + "\n" for event in soak.witness.events))
    print(*faults[:50], f"FAILED with {len(faults)} fault(s). The service's log and events are in {folder}", sep="\n")
    return 1


if __name__ == "__main__":
    sys.exit(main())
