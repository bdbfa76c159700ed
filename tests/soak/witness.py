"""The one subscriber that is never killed. It hands what it hears to each stream's audit."""

import json
import time
from collections.abc import Callable

import zmq
from audit import Audit, Fields

# Only turns a hang into a failure.
PATIENCE_S = 120


class Failure(Exception):
    pass


class Witness:
    def __init__(self, endpoint: str, on_idle: Callable[[], None]) -> None:
        """`on_idle` is called a few times a second while it listens."""
        self.on_idle = on_idle
        self.audits: dict[str, Audit] = {}
        self.status: Fields = {}
        self.next_seq: dict[bytes, int] = {}
        self.socket: zmq.Socket[bytes] = zmq.Context.instance().socket(zmq.SUB)
        self.socket.set(zmq.RCVHWM, 0)
        self.socket.set(zmq.LINGER, 0)
        self.socket.connect(endpoint)
        for topic in ("detection/", "event/", "status/"):
            self.socket.subscribe(topic)

    def listen(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while True:
            self.on_idle()
            while self.socket.poll(0):
                topic, text = self.socket.recv_multipart()
                self._note(topic, json.loads(text))
            if time.monotonic() >= deadline:
                return
            self.socket.poll(100)

    def wait_until(self, is_wanted: Callable[[Fields], bool], what: str) -> Fields:
        """Returns a wanted status that is newer than the call."""
        deadline = time.monotonic() + PATIENCE_S
        self.listen(0)
        stale = self.status
        while self.status is stale or not is_wanted(self.status):
            if time.monotonic() > deadline:
                raise Failure(f"no status with {what} in {PATIENCE_S} s; the last: {self.status}")
            self.listen(0.05)
        return self.status

    def wait_for(self, *names: str, **expected: object) -> None:
        """Until each of these streams has these values."""

        def is_wanted(status: Fields) -> bool:
            return set(names) <= {stream["name"] for stream in status["streams"] if expected.items() <= stream.items()}

        self.wait_until(is_wanted, f"{expected} in {', '.join(names)}")

    def _note(self, topic: bytes, fields: Fields) -> None:
        if fields["seq"] != self.next_seq.get(topic, fields["seq"]):
            raise Failure(f"a healthy subscriber missed messages before {topic.decode()} {fields}")
        self.next_seq[topic] = fields["seq"] + 1
        if topic == b"event/":
            self.audits[fields["stream"]].events.append(fields)
        elif topic == b"status/":
            self._note_status(fields)
        else:
            self.audits[fields["stream"]].detections[fields["epoch"]].append(fields)

    def _note_status(self, status: Fields) -> None:
        self.status = status
        for part in (status, *status["streams"]):
            if part["samples_received"] != sum(part[f"samples_{to}"] for to in ("processed", "dropped", "pending")):
                raise Failure(f"the accounting does not balance: {part}")
        for stream in status["streams"]:
            if stream.get("error"):
                raise Failure(f"{stream['name']} has stopped: {stream['error']}")
            self.audits[stream["name"]].note_status(stream)
