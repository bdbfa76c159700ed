"""Results from the service."""

import contextlib
import json
import time
from collections import deque
from collections.abc import Iterable
from typing import Generic, Self, TypedDict, TypeVar, Unpack, cast

import zmq

from ._link import ATTEMPT_S, FilePath, Link, log
from ._messages import Array, Detection, Event, Message, Profile, Signal, Status, decode

_OUTPUT = "tcp://127.0.0.1:5551"
_STATUS = "status/"
_UNKNOWN_RUN = object()

_M_co = TypeVar("_M_co", bound=Message, covariant=True)


class _Options(TypedDict, total=False):
    key: FilePath | None
    server_key: FilePath | None
    timeout_s: float | None


class Subscriber(Generic[_M_co]):
    """An endless iterator of messages, made by `subscribe` and its kin. Use it from one thread at a time.

    Making one waits until the service has the subscription, so that nothing published afterwards is missed unawares.
    `key` and `server_key` are CURVE certificate files. With `timeout_s`, a longer wait for the service or for the next
    message raises TimeoutError.
    """

    def __init__(
        self,
        endpoint: str,
        topics: Iterable[str],
        *,
        key: FilePath | None = None,
        server_key: FilePath | None = None,
        timeout_s: float | None = None,
    ) -> None:
        self._topics = (topics,) if isinstance(topics, str) else tuple(topics)
        self._timeout_s = timeout_s
        self._missed = 0
        self._next_seq: dict[str, int] = {}
        self._run: object = _UNKNOWN_RUN
        self._expects_whole_run = False
        self._waiting: deque[Message] = deque()
        self._link = Link(zmq.SUB, endpoint, {}, key=key, server_key=server_key)
        try:
            # The service answers a subscription to its status at once, and gets that one last.
            for topic in sorted([*self._topics, _STATUS], key=_STATUS.startswith):
                self._link.socket.subscribe(topic)
            self._link.keep_trying(lambda: self._read(ATTEMPT_S) == _STATUS, timeout_s)
            self._link.socket.unsubscribe(_STATUS)
        except BaseException:
            self.close()
            raise

    @property
    def missed(self) -> int:
        """How many messages have been lost so far. A loss shows when the next message on its topic arrives."""
        return self._missed

    def receive(self, timeout_s: float | None = None) -> _M_co | None:
        """The next message, or None if there is none in that time."""
        if self._link.socket.closed:
            raise ValueError("The Subscriber is closed.")
        deadline = time.monotonic() + (float("inf") if timeout_s is None else timeout_s)
        while not self._waiting:
            left_s = max(deadline - time.monotonic(), 0)
            if self._read(min(left_s, ATTEMPT_S)) is None:
                self._link.follow_connections()
                if left_s == 0:
                    return None
        return cast(_M_co, self._waiting.popleft())

    def close(self) -> None:
        self._link.close()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> _M_co:
        message = self.receive(self._timeout_s)
        if message is None:
            raise TimeoutError(f"Nothing came from {self._link.endpoint} for {self._timeout_s} s.")
        return message

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def __del__(self) -> None:
        # `for detection in detections()` has nobody else to close it.
        if hasattr(self, "_link"):
            self.close()

    def _read(self, wait_s: float) -> str | None:
        """Takes a message off the socket, keeps it if it is wanted, and returns its topic."""
        if not self._link.socket.poll(round(wait_s * 1000)):
            return None
        first, *rest = self._link.socket.recv_multipart()
        topic = first.decode(errors="replace")
        if topic.startswith(self._topics):
            try:
                fields = json.loads(rest[0])
                missed = self._follow(topic, fields["seq"], fields.get("run"))
                self._waiting.append(decode(topic, fields, rest[1:], missed))
            except (LookupError, TypeError, ValueError) as error:
                self._missed += 1
                log.warning("skipped a message on %r that cannot be read: %r", topic, error)
        elif self._run is _UNKNOWN_RUN:
            # The first status tells which run this is, however quiet the wanted topics are.
            with contextlib.suppress(AttributeError, LookupError, ValueError):
                self._run = json.loads(rest[0]).get("run")
        return topic

    def _follow(self, topic: str, seq: int, run: object) -> int:
        """Returns how many messages were lost before this one."""
        if self._run not in (_UNKNOWN_RUN, run):
            log.warning("the service has restarted; the last messages before that may be lost uncounted")
            self._next_seq.clear()
            self._expects_whole_run = True
        self._run = run
        missed = seq - self._next_seq.get(topic, 0 if self._expects_whole_run else seq)
        self._next_seq[topic] = seq + 1
        if missed < 0:
            # The only sign from a service too old to state its run.
            log.warning("seq went back to %d on %s: the service has restarted", seq, topic)
            missed = seq
        if missed > 0:
            log.warning("missed %d message(s) on %s", missed, topic)
        self._missed += missed
        return missed


def _topic(family: str, search: str | None) -> str:
    return f"{family}/" if search is None else f"{family}/{search}/"


def subscribe(endpoint: str = _OUTPUT, *, topics: Iterable[str], **options: Unpack[_Options]) -> Subscriber[Message]:
    """Every message whose topic starts with one of `topics`, in the order of publication."""
    return Subscriber(endpoint, topics, **options)


def detections(
    endpoint: str = _OUTPUT, *, search: str | None = None, **options: Unpack[_Options]
) -> Subscriber[Detection]:
    """The detections of one search, or of all."""
    return Subscriber(endpoint, [_topic("detection", search)], **options)


def signals(endpoint: str = _OUTPUT, *, search: str | None = None, **options: Unpack[_Options]) -> Subscriber[Signal]:
    """The signals of one search, or of all: each when it ends, and every 5 s while it is `open`."""
    return Subscriber(endpoint, [_topic("signal", search)], **options)


def arrays(endpoint: str = _OUTPUT, *, search: str | None = None, **options: Unpack[_Options]) -> Subscriber[Array]:
    """The `power` arrays of one search, or of all."""
    return Subscriber(endpoint, [_topic("power", search)], **options)


def profiles(endpoint: str = _OUTPUT, *, search: str | None = None, **options: Unpack[_Options]) -> Subscriber[Profile]:
    """The folded profiles of one search, or of all."""
    return Subscriber(endpoint, [_topic("profile", search)], **options)


def spectra(endpoint: str = _OUTPUT, **options: Unpack[_Options]) -> Subscriber[Array]:
    """The input's averaged spectra."""
    return Subscriber(endpoint, ["spectrum/"], **options)


def events(endpoint: str = _OUTPUT, **options: Unpack[_Options]) -> Subscriber[Event]:
    """Gaps, drops, epochs, failovers, reloads and dumps."""
    return Subscriber(endpoint, ["event/"], **options)


def statuses(endpoint: str = _OUTPUT, **options: Unpack[_Options]) -> Subscriber[Status]:
    """The service's status, starting with the present one."""
    return Subscriber(endpoint, [_STATUS], **options)
