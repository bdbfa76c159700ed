"""What the service's status says of a sender's messages, of which the input socket tells nothing."""

import json
import time
from collections.abc import Container
from typing import Any

import zmq

from ._link import ATTEMPT_S, FilePath, Link, log

_PATIENCE_S = 1
_ASKING_PAUSE_MS = 20


def _place(endpoint: str) -> str:
    """The port or the file, since a host has many names."""
    return endpoint.replace("/", ":").rpartition(":")[2]


class RejectionWatch:
    """`names` are those that the service knows the sender by, and `destination` is where it sends to."""

    def __init__(
        self, endpoint: str, destination: str, names: Container[str], key: FilePath | None, server_key: FilePath | None
    ) -> None:
        self._link = Link(zmq.SUB, endpoint, {zmq.SUBSCRIBE: b"status/"}, key=key, server_key=server_key)
        self._destination = destination
        self._names = names
        self._first: dict[str, Any] | None = None
        self._received = 0
        self._cause = ""

    def check(self, timeout_s: float | None) -> None:
        """Call before each message. The first time, it waits for the counts so far."""
        if self._first is None:
            self._link.keep_trying(lambda: self._link.socket.poll(int(ATTEMPT_S * 1000)), timeout_s)
        while self._link.socket.poll(0):
            self._judge(json.loads(self._link.socket.recv_multipart()[1]))

    def wait_for(self, samples: int) -> None:
        """Gives the service a moment to take or reject them."""
        deadline = time.monotonic() + _PATIENCE_S
        while not self._cause and self._received < samples and time.monotonic() < deadline:
            if self._link.socket.poll(_ASKING_PAUSE_MS):
                self.check(None)
            else:
                # Each subscription is answered with a status.
                self._link.socket.subscribe(b"status/")

    def conclude(self) -> None:
        if self._cause:
            raise ValueError(f"The service rejected some of the messages: {self._cause}")

    def close(self) -> None:
        self._link.close()

    def _judge(self, status: dict[str, Any]) -> None:
        for stream in status.get("streams", []):
            if _place(stream["endpoint"]) == _place(self._destination):
                status = status | stream
        if self._first is None:
            self._first = status
        elif status.get("run") != self._first.get("run"):
            self._first = status | {"samples_received": 0, "messages_rejected": 0}
        self._received = status["samples_received"] - self._first["samples_received"]
        last = status.get("last_rejection", {})
        is_new = status["messages_rejected"] > self._first["messages_rejected"]
        if is_new and last.get("sender") in self._names and not self._cause:
            self._cause = last["cause"]
            if self._received == 0:
                raise ValueError(f"The service rejects every message: {self._cause}")
            log.warning("the service rejected a message: %s", self._cause)
