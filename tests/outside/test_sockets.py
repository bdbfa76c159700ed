"""The traps of libzmq, and the bounds on messages and queues."""

import contextlib
import json
import os
import pty
import signal
import socket
from pathlib import Path

import pytest
import zmq
from harness import PATIENCE_S, run, set_arguments
from signals import CONFIG, assert_chirps, on_the_wire, stream
from sockets import start_on, until

LIMIT = 1 << 20
ONE_SAMPLE = b"\x00\x08" + bytes(8)


@pytest.mark.parametrize(
    ("transport", "kind", "bind"),
    [("tcp", "pull", True), ("ipc", "pull", True), ("tcp", "pull", False), ("ipc", "sub", False)],
)
def test_a_message_over_the_limit_is_counted_and_the_link_comes_back(start_service, context, transport, kind, bind):
    settings = [f"input.max_message_bytes={LIMIT}", f"input.socket={kind}", f"input.bind={json.dumps(bind)}"]
    service = start_on(start_service, transport, *settings)
    service.sender = context.socket(zmq.XPUB if kind == "sub" else zmq.PUSH)
    if kind == "sub":
        service.sender.xpub_verbose = True
    handshakes = service.sender.get_monitor_socket(zmq.EVENT_HANDSHAKE_SUCCEEDED)
    (service.sender.connect if bind else service.sender.bind)(service.input)

    def wait_for_link():
        assert handshakes.poll(PATIENCE_S * 1000)
        handshakes.recv_multipart()
        while kind == "sub" and service.sender.recv() != b"\x01":
            pass

    wait_for_link()
    service.send(bytes(LIMIT), end=True)
    service.wait_until_drained(LIMIT // 8)
    # A connection that ends before a busy service has looked at it is logged, and not counted.
    for _ in range(2):
        service.wait_for_status()
    service.send(bytes(LIMIT + 8))
    wait_for_link()
    service.play(on_the_wire(stream()))
    assert_chirps(service.detections())
    service.wait_for_status(messages_rejected=1)
    assert "input.max_message_bytes" in service.log


@pytest.mark.parametrize("bind", [True, False])
def test_senders_that_come_and_go_are_no_rejections(start_service, bind):
    service = start_on(start_service, "tcp", f"input.bind={json.dumps(bind)}")
    for count in range(1, 4):
        with zmq.Context() as context, context.socket(zmq.PUSH) as sender:
            (sender.connect if bind else sender.bind)(service.input)
            sender.send(bytes(800))
            until(service, lambda count=count: service.of("status/")[-1].fields["samples_received"] == 100 * count)
    # A connection that ZeroMQ has abandoned is noticed within a second, which is two periodic statuses.
    for _ in range(3):
        assert service.wait_for_status()["messages_rejected"] == 0


def test_a_message_of_very_many_parts_is_one_rejection(start_service):
    service = start_service(CONFIG)
    service.send_parts([b"{}"] + [bytes(8)] * 20_000)
    assert service.play(on_the_wire(stream()))["messages_rejected"] == 1
    assert_chirps(service.detections())


@contextlib.contextmanager
def bare_pusher(service):
    """A connection that speaks ZeroMQ's wire protocol by itself, and what it hears after the handshake."""
    with socket.socket(socket.AF_UNIX) as peer, peer.makefile("rb") as heard:
        peer.connect(service.input.removeprefix("ipc://"))
        peer.sendall(b"\xff" + bytes(8) + b"\x7f\x03\x01" + b"NULL".ljust(52, b"\0"))
        heard.read(64)
        assert heard.read(heard.read(2)[1]).startswith(b"\x05READY")
        peer.sendall(b"\x04\x1a\x05READY\x0bSocket-Type\0\0\0\x04PUSH" + ONE_SAMPLE)
        service.wait_for_status(samples_received=1)
        yield peer, heard


def test_no_heartbeats_are_sent(start_service):
    """They would cut a sender that is only being kept waiting, and can abort the process."""
    service = start_service(CONFIG)
    with bare_pusher(service) as (_, heard):
        for _ in range(2):
            service.wait_for_status()
        service.process.terminate()
        assert heard.read() == b""


def test_a_claim_of_a_terabyte_is_refused_before_it_arrives(start_service):
    service = start_service(CONFIG)
    with bare_pusher(service) as (peer, heard):
        peer.sendall(b"\x02" + (1 << 40).to_bytes(8, "big"))
        assert heard.read() == b""
    service.wait_for_status(messages_rejected=1)


@pytest.mark.parametrize("key", ["input", "output"])
def test_a_second_instance_cannot_steal_an_ipc_path(start_service, write_config, folder, key):
    first = start_service(CONFIG)
    own = [f"input.endpoint=ipc://{folder}/in", f"output.endpoint=ipc://{folder}/out"]
    settings = set_arguments([*own, f"{key}.endpoint={getattr(first, key)}"])
    assert "in use" in run("dechirpd", "--config", write_config(CONFIG), *settings, status=1).stderr
    first.play(on_the_wire(stream()))
    assert_chirps(first.detections())
    run("dechirp", "watch", "--endpoint", first.output, "--topic", "status/", "--count", 1)


def test_the_socket_of_a_program_without_a_lock_is_safe_too(write_config, folder, context):
    with context.socket(zmq.PULL) as other:
        other.bind(f"ipc://{folder}/out")
        settings = set_arguments([f"input.endpoint=ipc://{folder}/in", f"output.endpoint=ipc://{folder}/out"])
        assert "in use" in run("dechirpd", "--config", write_config(CONFIG), *settings, status=1).stderr


def test_the_path_of_a_killed_service_is_used_again(start_service):
    killed = start_service(CONFIG)
    killed.process.kill()
    killed.process.wait()
    lock = Path(killed.input.removeprefix("ipc://") + ".lock")
    assert lock.exists()

    service = start_service(CONFIG, f"input.endpoint={killed.input}")
    service.input = killed.input
    service.play(on_the_wire(stream()))
    assert_chirps(service.detections())
    service.process.terminate()
    assert service.process.wait(PATIENCE_S) == 0
    assert not lock.exists()


def test_what_zeromq_discards_of_a_departed_ipc_sender_is_reported(start_service):
    # So fast a stream gets the shortest queue, and the pause makes the sender leave before that has filled.
    service = start_service(CONFIG[: CONFIG.index("[[search]]")], "input.sample_rate_hz=2e8", "input.buffer_s=0.01")
    with bare_pusher(service) as (peer, _):
        service.process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, service.process.pid, os.WSTOPPED)
        peer.sendall(ONE_SAMPLE * 8000)
    service.process.send_signal(signal.SIGCONT)
    assert service.wait_for_status(messages_rejected=1)["samples_received"] < 8000
    assert "a sender left" in service.log


def test_a_flood_of_subscriptions_harms_nobody(start_service, context):
    service = start_service(CONFIG, topics=["detection/", "power/"])
    with context.socket(zmq.SUB) as greedy:
        greedy.sndhwm = 0
        greedy.connect(service.output)
        for number in range(6000):
            greedy.subscribe(f"power/{number}/")
        greedy.subscribe("status/")
        assert greedy.poll(PATIENCE_S * 1000)
        service.play(on_the_wire(stream()))
    assert_chirps(service.detections())
    assert len(service.of("power/")) == 20


def test_watch_at_the_wrong_socket_says_so(start_service):
    service = start_service(CONFIG)
    assert "another type of socket" in run("dechirp", "watch", "--endpoint", service.input, status=2).stderr
    service.wait_for_status(messages_rejected=0)


def test_watch_shows_events_on_a_terminal(start_cli, context, folder):
    publisher = context.socket(zmq.XPUB)
    publisher.bind(f"ipc://{folder}/out")
    screen, terminal = pty.openpty()
    watch = start_cli("watch", "--endpoint", f"ipc://{folder}/out", "--count", 1, stdout=terminal)
    os.close(terminal)
    assert {publisher.recv(), publisher.recv()} == {b"\x01detection/", b"\x01event/"}
    events = [
        {"kind": "gap", "index": 2000, "samples": 30},
        {"kind": "reload_failed", "index": 9, "detail": "a\nb\x1b[2J"},
    ]
    for seq, event in enumerate(events):
        publisher.send_multipart([b"event/", json.dumps({"seq": seq, "epoch": 0, **event}).encode()])
    publisher.send_multipart([b"detection/a/", b'{"seq": 0, "dm": 5}'])
    assert watch.wait(PATIENCE_S) == 0
    with open(screen) as shown:
        lines = [" ".join(shown.readline().split()) for _ in range(4)]
    assert lines[1:3] == ["2000 -- gap 30 samples never arrived", "9 -- reload_failed a b?[2J"]
    assert "DM 5" in lines[3]
