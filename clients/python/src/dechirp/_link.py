"""A ZeroMQ socket, its keys, and what becomes of its connections."""

import contextlib
import logging
import os
import select
import socket
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path

import zmq
from zmq.auth.certs import load_certificate
from zmq.utils.monitor import recv_monitor_message

FilePath = str | os.PathLike[str]

log = logging.getLogger("dechirp")

# How long one attempt blocks, and so how soon a refusal is seen.
ATTEMPT_S = 0.1
_QUIET_WAIT_S = 2
# A wrong server key shows only as a hang-up, as does a service that happens to be stopping.
_HANG_UPS_FOR_REFUSAL = 5

_OPENED = zmq.Event.CONNECTED | zmq.Event.ACCEPTED
_REFUSED = zmq.Event.HANDSHAKE_FAILED_AUTH | zmq.Event.HANDSHAKE_FAILED_PROTOCOL
_HANDSHAKES = _REFUSED | zmq.Event.HANDSHAKE_FAILED_NO_DETAIL | zmq.Event.HANDSHAKE_SUCCEEDED
# A peer that loses power never hangs up. With these it is given up after 30 s.
_KEEPALIVE = {zmq.TCP_KEEPALIVE: 1, zmq.TCP_KEEPALIVE_IDLE: 10, zmq.TCP_KEEPALIVE_INTVL: 5, zmq.TCP_KEEPALIVE_CNT: 4}


def _curve_options(key: FilePath | None, server_key: FilePath | None) -> dict[int, bytes]:
    if key is None and server_key is None:
        return {}
    if key is None or server_key is None:
        raise ValueError("CURVE needs both key, your NAME.key_secret, and server_key, the service's NAME.key.")
    public, secret = load_certificate(Path(key))
    if secret is None:
        raise ValueError(f"{key} holds only a public key. Give the file that ends in .key_secret.")
    server, _ = load_certificate(Path(server_key))
    return {zmq.CURVE_PUBLICKEY: public, zmq.CURVE_SECRETKEY: secret, zmq.CURVE_SERVERKEY: server}


def _has_unread_bytes(descriptor: int) -> bool:
    """Naps briefly if so, since the kernel has no event for a send queue running empty."""
    import fcntl
    import termios

    hang_up = select.poll()
    hang_up.register(descriptor, 0)
    return any(fcntl.ioctl(descriptor, termios.TIOCOUTQ, bytes(4))) and not hang_up.poll(2)


def _own_name(descriptor: int) -> str:
    """What the service calls this end of a connection."""
    with socket.socket(fileno=socket.dup(descriptor)) as copy:
        address = copy.getsockname()
    if isinstance(address, tuple):
        return f"{address[0].removeprefix('::ffff:')}:{address[1]}"
    return f"process {os.getpid()}"


class Link:
    def __init__(
        self,
        kind: int,
        endpoint: str,
        options: Mapping[int, int | bytes],
        *,
        bind: bool = False,
        key: FilePath | None,
        server_key: FilePath | None,
    ) -> None:
        settings: dict[int, int | bytes] = {**options, **_curve_options(key, server_key), zmq.IPV6: "[" in endpoint}
        settings.update(_KEEPALIVE.items())
        self.endpoint = endpoint
        self.names: set[str] = set()
        self._bind = bind
        self._descriptors: set[int] = set()
        self._was_admitted = False
        self._hang_ups = 0
        self._refused = False

        # A context of its own, because only ending one waits for a socket's queue to be sent.
        self._context = zmq.Context()
        self._context.linger = 0
        self.socket: zmq.Socket[bytes] = self._context.socket(kind)
        # A full monitor would block ZeroMQ's thread, so its queue has no bound. An event is a few bytes.
        self._events: zmq.Socket[bytes] = self._context.socket(zmq.PAIR)
        self._events.rcvhwm = 0
        self.socket.monitor("inproc://events", _OPENED | _HANDSHAKES | zmq.Event.DISCONNECTED)
        self._events.connect("inproc://events")
        try:
            for option, value in settings.items():
                self.socket.set(option, value)
            (self.socket.bind if bind else self.socket.connect)(endpoint)
        except zmq.ZMQError as error:
            self.close()
            raise OSError(
                error.errno, f"Cannot use {endpoint!r} (tcp://HOST:PORT or ipc://PATH): {error.strerror}"
            ) from None

    def follow_connections(self) -> None:
        """Raises PermissionError if the service has turned us away."""
        while self._events.poll(0):
            news = recv_monitor_message(self._events)
            event, descriptor = news["event"], int(news["value"])
            if event & _OPENED:
                self._descriptors.add(descriptor)
                # It may have closed already.
                with contextlib.suppress(OSError):
                    self.names.add(_own_name(descriptor))
            elif event == zmq.Event.HANDSHAKE_SUCCEEDED:
                self._was_admitted, self._hang_ups = True, 0
            elif event & _REFUSED:
                self._refused = True
            elif event == zmq.Event.HANDSHAKE_FAILED_NO_DETAIL:
                self._hang_ups += 1
                self._refused |= self._hang_ups >= _HANG_UPS_FOR_REFUSAL and not self._was_admitted
            else:
                self._descriptors.discard(descriptor)
                if self._was_admitted and self._hang_ups == 0:
                    log.warning("lost the connection at %s, and any messages on their way", self.endpoint)
        if self._refused and not self._bind:
            raise PermissionError(
                f"The service at {self.endpoint} refused us. Check the endpoint, that key and server_key are given "
                "if and only if it has [security], that server_key is its key, and that it lists ours."
            )

    def keep_trying(self, attempt: Callable[[], object], timeout_s: float | None) -> None:
        """Repeats `attempt`, which blocks for ATTEMPT_S at most, until it returns something true."""
        start = time.monotonic()
        announced = False
        self.follow_connections()
        while not attempt():
            self.follow_connections()
            waited_s = time.monotonic() - start
            if timeout_s is not None and waited_s > timeout_s:
                raise TimeoutError(
                    f"No service answered at {self.endpoint} for {timeout_s} s. Check that dechirpd runs and keeps up."
                )
            if waited_s > _QUIET_WAIT_S and not announced and not self._descriptors:
                log.warning("waiting for the service at %s", self.endpoint)
                announced = True

    def close(self, linger_s: float = 0) -> bool:
        """Returns whether all that was sent reached the other side in that time.

        ZeroMQ's linger ends once the kernel has the bytes. If an ipc connection closes while the receiver's queue is
        full, the receiver takes the hang-up for an error and discards what it had not yet read. So duplicates of the
        descriptors keep the connections open until they have been read dry.
        """
        if self._context.closed:
            return True
        deadline = time.monotonic() + linger_s
        held = [os.dup(each) for each in self._descriptors] if linger_s > 0 and sys.platform == "linux" else []
        try:
            self.socket.monitor(None, 0)
            self._events.close()
            self.socket.close(linger=int(linger_s * 1000) + (linger_s > 0))
            self._context.term()
            while time.monotonic() < deadline and any(map(_has_unread_bytes, held)):
                pass
            # ZeroMQ does not say whether it gave up, but the time that it took does.
            return time.monotonic() < deadline
        finally:
            for descriptor in held:
                os.close(descriptor)
