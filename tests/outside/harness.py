"""Drives the real programs from outside. Every wait is for an event; PATIENCE_S only turns a hang into a failure."""

import json
import os
import re
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import zmq

ROOT = Path(__file__).resolve().parents[2]
BIN = Path(os.environ.get("DECHIRP_BIN", ROOT / "build/release/bin")).resolve()
BACKEND = os.environ.get("DECHIRP_TEST_BACKEND", "cpu")
PATIENCE_S = int(os.environ.get("DECHIRP_PATIENCE_S", "180"))


def set_arguments(overrides):
    return [f"--set={assignment}" for assignment in (f"compute.backend={BACKEND}", *overrides)]


def run(program, *arguments, status=0, **options):
    """Runs a program to its end and checks its exit status."""
    options.setdefault("stdout", subprocess.PIPE)
    command = [BIN / program, *map(str, arguments)]
    done = subprocess.run(command, stderr=subprocess.PIPE, text=True, timeout=PATIENCE_S, check=False, **options)
    assert done.returncode == status, done.stderr
    return done


def wait_until(condition):
    """Returns the first true value of `condition`, for what can only be polled."""
    deadline = time.monotonic() + PATIENCE_S
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return value


def choices_in(message):
    return set(re.search(r"Use one of: (.*)\.", message)[1].split(", "))


def search(config, recording, *overrides, **options):
    """The detections of `dechirp search`."""
    done = run("dechirp", "search", "--config", config, *set_arguments(overrides), recording, **options)
    return [json.loads(line) for line in done.stdout.splitlines()]


def ctl(*arguments, status=0):
    return run("dechirp", "ctl", *arguments, status=status)


def spy_on_opencl(**variables):
    """The environment that puts tests/kernels/cl_spy.cpp between a program and the OpenCL driver."""
    spy = {"LD_PRELOAD": BIN / "libcl_spy.so", **variables}
    return {name: str(value) for name, value in spy.items()}


def refuse_constant(name):
    raise AssertionError(f"{name} in a message")


@dataclass
class Message:
    topic: str
    fields: dict
    run: int
    """Kept out of `fields`, so that those of two services, or of a service and a search, can be compared."""
    array: np.ndarray | None = None


class Service:
    """A dechirpd on ipc endpoints in `folder`. After `subscribe`, `messages` collects all that it publishes."""

    def __init__(self, folder, context, config, overrides, env):
        self.context = context
        self.config = config
        self.input = f"ipc://{folder}/in"
        self.output = f"ipc://{folder}/out"
        self.messages = []
        self.sender = None
        self.subscriber = context.socket(zmq.SUB)
        self.subscriber.reconnect_ivl = 10
        self.subscriber.rcvhwm = 0
        self.subscriber.connect(self.output)
        self._log = folder / "log"
        endpoints = [f"output.endpoint={self.output}"]
        if b"\n[[stream]]" not in Path(config).read_bytes():
            endpoints.append(f"input.endpoint={self.input}")
        command = [BIN / "dechirpd", "--config", config, *set_arguments([*endpoints, *overrides])]
        with self._log.open("w") as log:
            self.process = subprocess.Popen(command, stderr=log, env=os.environ | env)

    @property
    def log(self):
        return self._log.read_text()

    def subscribe(self, topics):
        """Returns once the service is ready and has them all: status/ goes last, and its answer is the proof."""
        for topic in [*topics, "status/"]:
            self.subscriber.subscribe(topic)
        self.wait_for_status()

    def send(self, samples=b"", **header):
        """Sends one part, or two if there is a header."""
        self.send_parts([json.dumps(header).encode(), samples] if header else [samples])

    def send_parts(self, parts):
        if self.sender is None:
            self.sender = self.context.socket(zmq.PUSH)
            self.sender.connect(self.input)
        self.sender.send_multipart(parts)

    def play(self, samples, block=1000, **first_header):
        """Sends an array with a row for each sample as a whole epoch, and returns the status that follows."""
        total = self.of("status/")[-1].fields["samples_received"] + len(samples)
        for start in range(0, len(samples), block):
            self.send(samples[start : start + block].tobytes(), **(first_header if start == 0 else {}))
        self.send(end=True)
        return self.wait_until_drained(total)

    def _take(self):
        topic, text, *rest = self.subscriber.recv_multipart()
        fields = json.loads(text, parse_constant=refuse_constant)
        message = Message(topic.decode(), fields, fields.pop("run"))
        if rest:
            message.array = np.frombuffer(rest[0], "<f4").reshape(message.fields["shape"])
        self.messages.append(message)
        return message

    def wait_for(self, condition):
        """Returns the next message that meets the condition, and checks each status's sample accounting."""
        deadline = time.monotonic() + PATIENCE_S
        while True:
            assert time.monotonic() < deadline, (self.messages[-1:], self.log)
            assert self.process.poll() is None or self.subscriber.poll(1000), self.log
            if not self.subscriber.poll(100):
                continue
            message = self._take()
            if message.topic == "status/":
                accounted = sum(message.fields[f"samples_{part}"] for part in ("processed", "dropped", "pending"))
                assert message.fields["samples_received"] == accounted
            if condition(message):
                return message

    def wait_for_status(self, **expected):
        """Returns the next status with these values."""
        return self.wait_for(lambda seen: seen.topic == "status/" and expected.items() <= seen.fields.items()).fields

    def wait_for_event(self, kind, count=1):
        """Returns the event of this kind with this number, counting from 1, whether or not it has come already."""
        if len(self.events(kind)) < count:
            self.wait_for(lambda seen: seen.topic == "event/" and len(self.events(kind)) == count)
        return self.events(kind)[count - 1]

    def wait_until_drained(self, samples):
        return self.wait_for_status(samples_received=samples, samples_pending=0)

    def of(self, prefix):
        return [message for message in self.messages if message.topic.startswith(prefix)]

    def events(self, *kinds):
        return [message.fields for message in self.of("event/") if message.fields["kind"] in kinds]

    def detections(self, name=""):
        return [message.fields for message in self.of(f"detection/{name}")]
