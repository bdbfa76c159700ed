"""The one subscriber that is never killed, and its verdict on what it heard."""

import bisect
import json
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from typing import Any

import zmq
from scene import REACH, planted

Fields = dict[str, Any]
# Only turns a hang into a failure.
PATIENCE_S = 300


class Failure(Exception):
    pass


def take_near(indices: list[int], index: int, slack: int) -> int:
    """Removes the sorted `indices` that are within `slack` of `index`, and counts them."""
    first, end = bisect.bisect_left(indices, index - slack), bisect.bisect_right(indices, index + slack)
    del indices[first:end]
    return end - first


class Witness:
    def __init__(self, endpoint: str, on_idle: Callable[[], None]) -> None:
        """`on_idle` is called a few times a second while it listens."""
        self.on_idle = on_idle
        self.status: Fields = {}
        self.events: list[Fields] = []
        self.found: defaultdict[tuple[int, str], list[int]] = defaultdict(list)
        self.reached: dict[int, int] = {}
        self.next_seq: dict[bytes, int] = {}
        self.socket: zmq.Socket[bytes] = zmq.Context.instance().socket(zmq.SUB)
        self.socket.set(zmq.RCVHWM, 0)
        self.socket.set(zmq.LINGER, 0)
        self.socket.connect(endpoint)
        for topic in ("detection/", "event/", "status/"):
            self.socket.subscribe(topic)

    def listen(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline or self.socket.poll(0):
            self.on_idle()
            if self.socket.poll(100):
                topic, text = self.socket.recv_multipart()
                self._note(topic, json.loads(text))

    def wait_for(self, **expected: object) -> Fields:
        """Returns a status with these values that is newer than the call."""
        deadline = time.monotonic() + PATIENCE_S
        self.listen(0)
        stale = self.status
        while self.status is stale or not expected.items() <= self.status.items():
            if time.monotonic() > deadline:
                raise Failure(f"no status with {expected} in {PATIENCE_S} s; the last: {self.status}")
            self.listen(0.05)
        return self.status

    def _note(self, topic: bytes, fields: Fields) -> None:
        if fields["seq"] != self.next_seq.get(topic, fields["seq"]):
            raise Failure(f"a healthy subscriber missed messages before {topic.decode()} {fields}")
        self.next_seq[topic] = fields["seq"] + 1
        if topic == b"event/":
            self.events.append(fields)
        elif topic == b"status/":
            self.status = fields
            self.reached[fields["epoch"]] = fields["index"]
            if fields["samples_received"] != sum(fields[f"samples_{to}"] for to in ("processed", "dropped", "pending")):
                raise Failure(f"the accounting does not balance: {fields}")
        else:
            self.found[fields["epoch"], fields["search"]].append(fields["index"])

    def of(self, *kinds: str) -> list[Fields]:
        return [event for event in self.events if event["kind"] in kinds]

    def audit_accounting(self, starts: list[int]) -> list[str]:
        """`starts` are the first indices that the senders of each epoch were given."""
        status = self.status
        sums = {
            "the epochs' first indices": ([event["index"] for event in self.of("epoch")], starts),
            "samples in gap events": (sum(event["samples"] for event in self.of("gap")), status["samples_lost"]),
            "samples in drop events": (sum(event["samples"] for event in self.of("drop")), status["samples_dropped"]),
            "samples received or lost": (
                status["samples_received"] + status["samples_lost"],
                sum(self.reached.values()) - sum(starts),
            ),
            "rejected messages": (status["messages_rejected"], 0),
        }
        return [f"{name}: {got}, not {wanted}" for name, (got, wanted) in sums.items() if got != wanted]

    def searched(self, epoch: int, start: int) -> list[tuple[int, int]]:
        """The stretches [first, end) of an epoch that lie between its counted losses."""
        losses = sorted((loss["index"], loss["samples"]) for loss in self.of("gap", "drop") if loss["epoch"] == epoch)
        stretches = []
        for index, samples in [*losses, (self.reached[epoch], 0)]:
            if index > start:
                stretches.append((start, index))
            start = max(start, index + samples)
        return stretches

    def audit_signals(self) -> tuple[Counter[str], list[str]]:
        """Only a signal that a counted loss cuts may be missed, and none may be doubled or made up."""
        counts: Counter[str] = Counter()
        faults = []
        for opening in self.of("epoch"):
            epoch = opening["epoch"]
            is_whole = {
                signal: first <= signal.index - REACH and signal.index + REACH <= end
                for first, end in self.searched(epoch, opening["index"])
                for signal in planted(first - REACH, end + REACH)
                if first - REACH < signal.index < end + REACH
            }
            unexplained = {search: sorted(self.found[epoch, search]) for search in ("chirps", "pulses")}
            for signal, whole in is_whole.items():
                times = take_near(unexplained[signal.search], signal.index, 1 if whole else REACH)
                outcome = "doubled" if times > 1 else "cut" if not whole else "found once" if times else "missed"
                counts[outcome] += 1
                if outcome in ("doubled", "missed"):
                    faults.append(f"{outcome}: {signal} of epoch {epoch}")
            for search, indices in unexplained.items():
                faults += [f"made up: {search} at index {index} of epoch {epoch}" for index in indices]
        if 2 * self.status["samples_dropped"] >= self.status["samples_received"]:
            faults.append("most samples were dropped, so this run proves little")
        return counts, faults
