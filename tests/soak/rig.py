"""The service, its senders and its subscribers on loopback, and the means to upset them."""

import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import scene
from audit import COUNTS, Audit
from tuning import Tuning
from witness import Failure, Witness

BIN = Path(os.environ.get("DECHIRP_BIN", Path(__file__).resolve().parents[2] / "build/release/bin")).resolve()
SENDER = Path(__file__).with_name("sender.py")
ENDLESS = 2**50


def free_endpoints(count: int) -> list[str]:
    servers = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    endpoints = [f"tcp://127.0.0.1:{server.getsockname()[1]}" for server in servers]
    for server in servers:
        server.close()
    return endpoints


class Rig:
    def __init__(self, folder: Path, tuning: Tuning, streams: int, mean_block: int, overrides: list[str]) -> None:
        self.tuning = tuning
        self.mean_block = mean_block
        self.config, self.fault, self.loop = folder / "soak.toml", folder / "fault", folder / "loop.ci16"
        self.env = os.environ | {"DECHIRP_RUNTIME_DIR": str(folder)}
        self.children: dict[str, subprocess.Popen[bytes]] = {}
        # The least that the service held in each round: what it keeps, not what it borrows for a rebuild.
        self.floors: list[dict[str, float]] = []
        self.next_measure = 0.0
        scene.make_loop().tofile(self.loop)

        self.output, *inputs = free_endpoints(1 + streams)
        self.witness = Witness(self.output, self.measure)
        # What the next file will say.
        self.variant, self.backend = 0, "auto"
        self.endpoints: dict[str, str] = {}
        for number, endpoint in enumerate(inputs):
            self.enlist(f"beam-{number}", endpoint)
        self.config.write_text(self.configuration())
        keys = [f"output.endpoint={self.output}", *overrides]
        command = [str(BIN / "dechirpd"), f"--config={self.config}", *(f"--set={key}" for key in keys)]
        spy = {"LD_PRELOAD": str(BIN / "libcl_spy.so"), "CL_SPY_FAULT_FILE": str(self.fault)}
        with (folder / "log").open("w") as log:
            self.service = self.children["service"] = subprocess.Popen(command, stderr=log, env=self.env | spy)

    def enlist(self, name: str, endpoint: str) -> None:
        self.endpoints[name] = endpoint
        self.witness.audits[name] = Audit(name, scene.lead_of(len(self.witness.audits)), self.tuning)

    def configuration(self) -> str:
        return self.tuning.configuration(self.endpoints, self.variant, self.backend)

    def measure(self) -> None:
        if time.monotonic() < self.next_measure:
            return
        self.next_measure = time.monotonic() + 0.25
        for name, child in self.children.items():
            # A stream's last sender ends by itself.
            if child.poll() is not None and (child.returncode != 0 or name not in self.endpoints):
                raise Failure(f"{name} exited with status {child.returncode}")
        process = Path(f"/proc/{self.service.pid}")
        held = {
            "MB": int((process / "statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6,
            "threads": len(os.listdir(process / "task")),
            "descriptors": len(os.listdir(process / "fd")),
        }
        if self.floors:
            self.floors[-1] = {unit: min(amount, self.floors[-1].get(unit, amount)) for unit, amount in held.items()}

    def kill(self, name: str) -> None:
        if child := self.children.pop(name, None):
            child.kill()
            child.wait()

    def start_sender(self, name: str, first: int, end: int = ENDLESS) -> None:
        audit = self.witness.audits[name]
        reached = audit.status["index"]
        if first < reached or not audit.starts:
            audit.starts.append(first)
        else:
            audit.gaps.append((reached, first - reached))
        arguments = (self.loop, self.endpoints[name], audit.lead, first, end, self.tuning.rate_hz, self.mean_block)
        self.children[name] = subprocess.Popen([sys.executable, SENDER, *map(str, arguments)])
        self.wait_for_samples(name)

    def wait_for_samples(self, name: str) -> None:
        audit = self.witness.audits[name]
        before = audit.status["samples_received"]
        self.witness.wait_until(lambda _: audit.status["samples_received"] > before, f"more samples in {name}")

    def replace_sender(self, name: str, start: Callable[[int], int], samples: int = ENDLESS) -> int:
        """`start` gives the new sender's first index from the one that the old sender reached. Returns its end."""
        self.kill(name)
        # Otherwise the last messages of one could mix with the first of the next.
        self.witness.wait_for(name, input_silent=True)
        for other in self.endpoints.keys() & self.children.keys():
            self.wait_for_samples(other)
        first = start(self.witness.audits[name].status["index"])
        self.start_sender(name, first, first + samples)
        return first + samples

    def start_subscriber(self) -> None:
        topics = [f"--topic={topic}" for topic in ("detection/", "signal/", "power/", "spectrum/", "status/")]
        command = [str(BIN / "dechirp"), "watch", f"--endpoint={self.output}", *topics]
        self.children["subscriber"] = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)

    def stall_subscriber(self) -> None:
        self.children["subscriber"].send_signal(signal.SIGSTOP)

    def reload(self, text: str, exit_status: int = 0) -> None:
        self.config.write_text(text)
        done = subprocess.run([BIN / "dechirp", "ctl", "reload"], env=self.env, capture_output=True, check=False)
        if done.returncode != exit_status:
            raise Failure(f"ctl reload exited with {done.returncode}, not {exit_status}: {done.stderr.decode()}")

    def reload_by_signal(self) -> None:
        audits = [self.witness.audits[name] for name in self.endpoints]
        self.witness.wait_for(*self.endpoints)
        wanted = [audit.status["reloads"] + 1 for audit in audits]
        self.config.write_text(self.configuration())
        self.service.send_signal(signal.SIGHUP)
        self.witness.wait_until(lambda _: [audit.status["reloads"] for audit in audits] == wanted, f"reloads {wanted}")

    def add_stream(self, name: str) -> None:
        self.enlist(name, *free_endpoints(1))
        self.reload(self.configuration())
        self.witness.wait_for(name)
        self.start_sender(name, 0)

    def remove_stream(self, name: str) -> None:
        """While its sender is still sending."""
        del self.endpoints[name]
        self.reload(self.configuration())
        self.kill(name)
        totals = self.witness.wait_until(lambda status: len(status["streams"]) == len(self.endpoints), f"no {name}")
        others = [audit.status for audit in self.witness.audits.values() if audit.name != name]
        self.witness.audits[name].note_departure({key: totals[key] - sum(s[key] for s in others) for key in COUNTS})

    def set_fault(self, kind: str) -> None:
        """In one step, so that the device is not well for a moment between two faults."""
        self.fault.with_suffix(".next").write_text(kind)
        self.fault.with_suffix(".next").replace(self.fault)
