"""Helpers for tests of the service's sockets."""

import socket
import struct
import time

from harness import PATIENCE_S
from signals import CONFIG


def free_endpoint():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return f"tcp://127.0.0.1:{probe.getsockname()[1]}"


def start_on(start_service, transport, *overrides):
    if transport == "ipc":
        return start_service(CONFIG, *overrides)
    endpoint = free_endpoint()
    service = start_service(CONFIG, f"input.endpoint={endpoint}", *overrides)
    service.input = endpoint
    return service


def until(service, condition, step=lambda: None):
    """Repeats `step` and takes the service's messages until `condition` holds."""
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        assert time.monotonic() < deadline, service.log
        step()
        # Each subscription is answered with a status, so this does not wait for the periodic one.
        service.subscriber.subscribe("status/")
        service.wait_for_status()
        service.subscriber.poll(10)


def tagged(first_item, items=b"", tags=()):
    """A message of a GNU Radio sink with pass_tags on. Each tag is (item, key, a float or a time's two parts)."""
    header = struct.pack("<HBQQ", 0x5FF0, 1, first_item, len(tags))
    for item, key, value in tags:
        pmt = (
            struct.pack(">BIBQBd", 12, 2, 11, value[0], 4, value[1])
            if key == "rx_time"
            else struct.pack(">Bd", 4, value)
        )
        header += struct.pack("<Q", item) + struct.pack(">BH", 2, len(key)) + key.encode() + pmt + b"\x01"
    return header + items
