"""Samples to the service."""

import atexit
import json
import math
import operator
import time
from collections.abc import Mapping
from fractions import Fraction
from types import TracebackType
from typing import Any, Literal, NamedTuple, Self, SupportsIndex

import numpy as np
import zmq
from numpy.typing import NDArray

from ._formats import Format, natural_format, to_wire
from ._link import ATTEMPT_S, FilePath, Link, log
from ._rejections import RejectionWatch

_MESSAGE_BYTES = 256 << 10
_QUEUED_MESSAGES = 256
_PACED_MESSAGE_S = 1e-3
LAST_INDEX = 2**53
LAST_TIME_NS = 2**63 - 1
_LONGEST_LINGER_S = 1e6
_LINGER_AFTER_ERROR_S = 1


class _Stamp(NamedTuple):
    position: int
    time_ns: int


def whole(name: str, value: SupportsIndex, least: int, most: int) -> int:
    number = operator.index(value)
    if not least <= number <= most:
        raise ValueError(f"{name} is {number}, but must be from {least} to {most}.")
    return number


def finite(name: str, value: float | None, above: float = -math.inf) -> float | None:
    if value is not None and not above < value < math.inf:
        raise ValueError(f"{name} is {value}, but must be finite{' and above 0' if above == 0 else ''}.")
    return None if value is None else float(value)


def _checked_spectra(spectra: Mapping[str, float]) -> dict[str, float]:
    needed = {"count", "first_frequency_hz", "step_hz"}
    if not isinstance(spectra, Mapping) or set(spectra) - {"per_coarse_channel"} != needed:
        raise ValueError(f"spectra is {spectra!r:.80}, but must be a dict of count, first_frequency_hz and step_hz.")
    if not all(math.isfinite(spectra[key]) for key in needed) or spectra["count"] < 1 or spectra["count"] % 1:
        raise ValueError(f"spectra is {spectra!r:.160}, but needs a whole count of 1 or more, and finite frequencies.")
    return {key: float(spectra[key]) for key in sorted(needed)} | {"count": int(spectra["count"])}


class Sender:
    """Sends numpy arrays to a service's input, waiting for it where need be. Use it from one thread at a time.

    `format`, `sample_rate_hz` and `channels` go with every message, and the service rejects what contradicts its
    configuration. Without `format`, the first array decides between cf32_le and rf32_le. `speed` paces the samples at
    that multiple of real time. `socket="pub"` and `bind=True` suit a service with `socket = "sub"` and `bind = false`.
    `key` and `server_key` are CURVE certificate files. A wait of over `timeout_s` raises TimeoutError.
    With `spectra`, a dict of the keys of input.spectra, arrays are [time][frequency] or [time][channel][frequency], and
    an array of uint8, int8 or int16 gives the format too.
    With `status`, the service's output endpoint, a rejection raises ValueError with its cause: soon if the service has
    taken nothing, and otherwise from `close`.
    """

    def __init__(
        self,
        endpoint: str = "tcp://127.0.0.1:5550",
        *,
        format: str | None = None,
        sample_rate_hz: float | None = None,
        channels: int = 1,
        center_frequency_hz: float | None = None,
        speed: float | None = None,
        socket: Literal["push", "pub"] = "push",
        bind: bool = False,
        key: FilePath | None = None,
        server_key: FilePath | None = None,
        timeout_s: float | None = 60,
        status: str | None = None,
        spectra: Mapping[str, float] | None = None,
    ) -> None:
        self._format = None if format is None else Format.parse(format)
        self._sample_rate_hz = finite("sample_rate_hz", sample_rate_hz, above=0)
        self._channels = whole("channels", channels, 1, _MESSAGE_BYTES // 16)
        self._spectra = None if spectra is None else _checked_spectra(spectra)
        self._center_frequency_hz = finite("center_frequency_hz", center_frequency_hz)
        self._speed = finite("speed", speed, above=0)
        self._timeout_s = finite("timeout_s", timeout_s, above=0)
        if speed is not None and sample_rate_hz is None:
            raise ValueError("speed needs sample_rate_hz.")
        if socket not in ("push", "pub"):
            raise ValueError(f'socket is {socket!r}, but must be "push" or "pub".')
        self._index = 0
        self._stamp: _Stamp | None = None
        self._epoch_is_open = False
        self._due: float | None = None
        self._awaits_subscriber = socket == "pub"

        # A message holds at least one spectrum, however large.
        spectrum_bytes = 4 * self._channels * int(self._spectra["count"]) if self._spectra else 0
        queued = max(_QUEUED_MESSAGES * _MESSAGE_BYTES // max(spectrum_bytes, _MESSAGE_BYTES), 2)
        # Without IMMEDIATE and NODROP, messages would queue for a service that is not there, or be thrown away.
        options: dict[int, int] = {zmq.SNDTIMEO: int(ATTEMPT_S * 1000), zmq.SNDHWM: queued, zmq.IMMEDIATE: 1}
        if socket == "pub":
            options[zmq.XPUB_NODROP] = 1
        kind = zmq.XPUB if socket == "pub" else zmq.PUSH
        self._link = Link(kind, endpoint, options, bind=bind, key=key, server_key=server_key)
        self._sent = 0
        self._watch = None if status is None else RejectionWatch(status, endpoint, self._link.names, key, server_key)
        atexit.register(self.close)

    @property
    def index(self) -> int:
        """The position of the next sample in the stream."""
        return self._index

    def send(
        self,
        samples: NDArray[Any],
        *,
        index: SupportsIndex | None = None,
        time_ns: SupportsIndex | None = None,
        center_frequency_hz: float | None = None,
        end: bool = False,
    ) -> None:
        """Sends an array of any length, whose first axis is time. It may be reused once this returns.

        `index` and `time_ns` are of the first sample: a jump forward is a gap, and a step back starts a new epoch.
        With `sample_rate_hz`, the time runs on with the index, until `end` or a step back.
        `center_frequency_hz` holds from here on. `end` is the same as calling `end()` next.
        """
        if self._link.socket.closed:
            raise ValueError("The Sender is closed.")
        samples = np.asarray(samples)
        format = self._format or natural_format(samples, self._spectra is not None)
        rows = to_wire(samples, format, self._channels, int(self._spectra["count"]) if self._spectra else 0)
        first = whole("index", self._index if index is None else index, 0, LAST_INDEX - len(rows))
        stamp = None if time_ns is None else whole("time_ns", time_ns, 0, LAST_TIME_NS)
        retunes = center_frequency_hz not in (None, self._center_frequency_hz)
        if center_frequency_hz is not None:
            self._center_frequency_hz = finite("center_frequency_hz", center_frequency_hz)
        if stamp is not None:
            self._stamp = _Stamp(first, stamp)
        elif first < self._index:
            self._stamp = None
        self._format, self._index = format, first
        if retunes and self._stamp and self._time_ns() is None:
            log.warning("UTC is lost with this retune. Give the Sender sample_rate_hz, or each retune its time_ns.")

        step = max(_MESSAGE_BYTES // (rows.shape[1] * rows.itemsize), 1)
        if self._speed and self._sample_rate_hz:
            step = min(step, math.ceil(self._sample_rate_hz * _PACED_MESSAGE_S))
        for start in range(0, max(len(rows), 1), step):
            part = rows[start : start + step]
            self._pace(len(part))
            self._send_message(part.tobytes())
            self._index += len(part)
            self._sent += len(part)
            self._epoch_is_open = True
        if end:
            self.end()

    def end(self) -> None:
        """Has the service search all that it holds, and close the epoch. The next sample has the index 0."""
        if self._epoch_is_open:
            self._send_message(b"", end=True)
        self._index, self._epoch_is_open, self._due, self._stamp = 0, False, None, None

    def close(self, *, end: bool = True) -> None:
        """Ends the epoch, unless told not to, and returns once the service has taken every sample.

        Leaving a `with` block does this, and so does the interpreter's exit.
        """
        atexit.unregister(self.close)
        if self._link.socket.closed:
            return
        try:
            if end:
                self.end()
            self._link.follow_connections()
            if self._watch:
                self._watch.wait_for(self._sent)
            if not self._link.close(min(self._timeout_s or math.inf, _LONGEST_LINGER_S)):
                raise TimeoutError(f"{self._link.endpoint} did not take the last samples within {self._timeout_s} s.")
            if self._watch:
                self._watch.conclude()
        finally:
            self._link.close()
            if self._watch:
                self._watch.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, error: object, traceback: TracebackType | None) -> None:
        if kind is None:
            self.close()
            return
        # The error may be that the service has gone, or Ctrl-C: neither should be followed by a long wait, or hidden.
        self._timeout_s = _LINGER_AFTER_ERROR_S
        try:
            self.close()
        except (OSError, ValueError) as failure:
            log.warning("%s", failure)

    def _pace(self, samples: int) -> None:
        """Like a radio, sends samples once their time has passed."""
        if self._speed and self._sample_rate_hz and self._due is not None:
            self._due += samples / (self._sample_rate_hz * self._speed)
            time.sleep(max(self._due - time.monotonic(), 0))

    def _time_ns(self) -> int | None:
        """Of the next sample. Every message states it, since the service forgets it at a retune or a restart."""
        if self._stamp is None:
            return None
        elapsed = self._index - self._stamp.position
        if self._sample_rate_hz is None:
            return None if elapsed else self._stamp.time_ns
        time_ns = self._stamp.time_ns + round(elapsed * 10**9 / Fraction(self._sample_rate_hz))
        return time_ns if time_ns <= LAST_TIME_NS else None

    def _send_message(self, samples: bytes, **extra: bool) -> None:
        header = {
            "format": self._format and self._format.name,
            "sample_rate_hz": self._sample_rate_hz,
            "channels": self._channels,
            "spectra": self._spectra,
            "center_frequency_hz": self._center_frequency_hz,
            "index": self._index,
            "time_ns": self._time_ns(),
            **extra,
        }
        parts = [json.dumps({name: value for name, value in header.items() if value is not None}).encode(), samples]

        def attempt() -> bool:
            try:
                self._link.socket.send_multipart(parts)
            except zmq.Again:
                return False
            return True

        if self._watch:
            self._watch.check(self._timeout_s)
        if self._awaits_subscriber:
            self._link.keep_trying(lambda: self._link.socket.poll(int(ATTEMPT_S * 1000)), self._timeout_s)
            self._awaits_subscriber = False
        self._link.keep_trying(attempt, self._timeout_s)
        if self._due is None:
            # Only now, so that a wait for the service to start is not made up for with a burst.
            self._due = time.monotonic()
