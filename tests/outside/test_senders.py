"""The sample accounting stays true whatever senders do. tests/net/sequencer_test.cpp has the finer cases."""

import json
import os
import resource
from pathlib import Path

import dechirp
import numpy as np
import pytest
import zmq
from harness import PATIENCE_S, run
from signals import CENTER_HZ, CONFIG, FRAME, assert_chirps, on_the_wire, stream
from sockets import free_endpoint, start_on, tagged, until
from test_limits import is_sanitized

TOPICS = ("detection/", "event/")
SLOW = ("search.chirps.rate_hz_per_s={ min = -4e7, max = 4e7, step = 1e5 }", "compute.threads=1", "input.buffer_s=0.01")
BARE = ("--format", "cf32_le", "--rate", 1e6, "--speed", 0)


def send_blocks(sender, samples, numbers, framing="native"):
    for number in numbers:
        block = samples[1000 * number : 1000 * (number + 1)].tobytes()
        header = json.dumps({"index": 1000 * number}).encode()
        sender.send_multipart([header if framing == "native" else tagged(1000 * number), block])


def elsewhere(folder):
    """An environment in which no service's control socket is found."""
    return os.environ | {"DECHIRP_RUNTIME_DIR": str(folder)}


@pytest.fixture
def connect(context):
    senders = []

    def connect(service):
        senders.append(sender := context.socket(zmq.PUSH))
        sender.sndhwm = 0
        sender.connect(service.input)
        return sender

    yield connect
    senders.clear()


@pytest.mark.parametrize("transport", ["ipc", "tcp"])
def test_two_feeds_in_a_row_to_a_service_that_is_behind_are_two_epochs(start_service, folder, transport):
    frames = range(3, 310, 10)
    on_the_wire(stream(310, frames)).tofile(folder / "a")
    service = start_on(start_service, transport, *SLOW, "search.chirps.screen=false", "compute.backend=cpu")
    # A feed that can reach the status gives the service a moment, in which this one would catch up.
    for _ in range(2):
        run("dechirp", "feed", folder / "a", *BARE, "--endpoint", service.input, env=elsewhere(folder))
    status = service.wait_until_drained(2 * 310 * FRAME)
    assert (status["epoch"], status["samples_lost"], status["messages_rejected"]) == (1, 0, 0)
    assert_chirps(service.detections(), [*frames, *frames])


@pytest.mark.parametrize("framing", ["native", "gnuradio"])
def test_a_repeat_is_one_rejection_and_neighbours_are_put_in_order(start_service, connect, framing):
    service = start_service(CONFIG, f"input.framing={framing}", topics=TOPICS)
    order = [*range(600), 100, *range(600, 717), 718, 717, *range(719, 1000)]
    send_blocks(connect(service), on_the_wire(stream(1000, (7, 586, 701))), order, framing)
    status = service.wait_for_status(samples_received=1_000_000)
    assert (status["epoch"], status["samples_lost"], status["messages_rejected"]) == (0, 0, 1)
    assert "repeat" in status["last_rejection"]["cause"]
    until(service, lambda: len(service.detections()) == 3)
    assert_chirps(service.detections(), (7, 586, 701))


def test_repeats_in_a_row_start_epochs_but_invent_no_loss(start_service, connect):
    service = start_service(CONFIG)
    send_blocks(connect(service), on_the_wire(stream(100)), [*range(60), 10, 11, *range(60, 100)])
    status = service.wait_for_status(samples_received=102_000)
    assert (status["epoch"], status["samples_lost"]) == (2, 0)


def test_connections_that_take_turns_in_one_stream_are_all_taken(start_service, connect):
    service = start_service(CONFIG)
    samples, senders = on_the_wire(stream(100, (7, 90))), [connect(service), connect(service)]
    for number, sender in enumerate(senders):
        send_blocks(sender, samples, [number])
        until(service, lambda number=number: service.of("status/")[-1].fields["index"] > 1000 * number)
    for number in range(2, 100):
        send_blocks(senders[number % 2], samples, [number])
    until(service, lambda: len(service.detections()) == 2)
    service.wait_for_status(samples_received=100_000, samples_lost=0, messages_rejected=0, epoch=0)
    assert_chirps(service.detections(), (7, 90))


def test_a_second_live_sender_is_rejected_and_told_and_the_first_is_unharmed(start_service, start_cli):
    service = start_service(CONFIG, "input.format=ci16_le", "input.sample_rate_hz=1e5")
    simulate = ("feed", "sim", "--rate", 1e5, "--endpoint", service.input)
    first = start_cli(*simulate)
    until(service, lambda: service.of("status/")[-1].fields["samples_received"] > 0)
    second = start_cli(*simulate)
    assert f"the stream that process {first.pid} is sending" in second.stderr.readline()
    status = service.wait_for_status(epoch=0, samples_lost=0)
    assert f"(from process {second.pid})" in service.log
    assert status["index"] == status["samples_received"]
    for feed, exit_status in ((second, 1), (first, 0)):
        feed.terminate()
        assert feed.wait(PATIENCE_S) == exit_status


def test_what_is_held_back_at_a_stop_is_still_searched(start_service, connect):
    service = start_service(CONFIG)
    sender = connect(service)
    send_blocks(sender, on_the_wire(stream()), [0, *range(5, 10)])
    sender.send(b"?")
    until(service, lambda: service.of("status/")[-1].fields["messages_rejected"])
    service.process.terminate()
    assert service.wait_until_drained(6000)["samples_lost"] == 4000
    assert_chirps(service.detections())


@pytest.mark.parametrize(("transport", "how"), [("ipc", "control"), ("tcp", "control"), ("tcp", "status")])
def test_feed_learns_why_it_is_rejected(start_service, folder, transport, how):
    service = start_on(start_service, transport)
    arguments = ["feed", "sim", "--rate", 1e6, "--endpoint", service.input]
    if how == "status":
        refusal = run("dechirp", *arguments, "--status", service.output, status=2, env=elsewhere(folder))
    else:
        refusal = run("dechirp", *arguments, *["--duration", 0.002] * (transport == "ipc"), status=2)
        run("dechirp", *arguments, "--duration", 0.002, "--format", "cf32_le")
    assert 'is "ci16_le", but input.format is "cf32_le"' in refusal.stderr
    assert "sent" not in refusal.stderr


@pytest.mark.parametrize("transport", ["ipc", "tcp"])
def test_the_python_sender_learns_it_too(start_service, transport):
    service = start_on(start_service, transport)
    with (
        pytest.raises(ValueError, match=r'is "rf32_le", but input\.format is "cf32_le"'),
        dechirp.Sender(service.input, status=service.output) as radio,
    ):
        radio.send(np.zeros(100))
    with dechirp.Sender(service.input, status=service.output) as radio:
        radio.send(stream())
    service.wait_until_drained(20 * FRAME)


def test_long_messages_are_pushed_back_by_their_bytes(start_service, context):
    """The sender's own queue holds one, so it can get only as far as the service's queue lets it."""
    service = start_on(start_service, "tcp", *SLOW, "search.chirps.rate_hz_per_s.step=1e3", "compute.backend=cpu")
    message = on_the_wire(stream(frames=(2 << 20) // FRAME, chirp_frames=())).tobytes()  # Zeros cost no search.
    with context.socket(zmq.PUSH) as sender:
        sender.sndhwm = 1
        sender.connect(service.input)
        sent = 0
        while sent < 40 and sender.poll(0 if sent else PATIENCE_S * 1000, zmq.POLLOUT):
            sender.send(message, copy=False)
            sent += 1
            until(service, lambda: service.of("status/")[-1].fields["samples_received"] > 0)
            if not sender.poll(100, zmq.POLLOUT):
                service.wait_for_status()
    assert sent <= 10


def test_long_and_short_messages_flow_on_through_the_short_queue(start_service, connect):
    service = start_on(start_service, "tcp", "search.chirps.rate_hz_per_s=[0]")
    sender, sizes = connect(service), [100] * 21 + [1 << 20] * 3 + [100] * 200
    for size in sizes:
        sender.send(bytes(8 * size))
    service.wait_for_status(samples_received=sum(sizes))


def test_a_message_that_there_is_no_memory_for_is_not_called_oversized(start_service, connect):
    if is_sanitized():
        pytest.skip("a sanitizer cannot run under a cap on memory")
    service = start_service(CONFIG, "compute.backend=cpu")
    sender = connect(service)
    sender.send(bytes(8))
    until(service, lambda: service.of("status/")[-1].fields["samples_received"])
    mapped = int(Path(f"/proc/{service.process.pid}/statm").read_text().split()[0]) * resource.getpagesize()
    resource.prlimit(service.process.pid, resource.RLIMIT_AS, (mapped + (32 << 20),) * 2)
    sender.send(bytes(128 << 20))
    assert "out of memory" in service.wait_for_status(messages_rejected=1)["last_rejection"]["cause"]


def test_a_scanning_radio_loses_nothing_while_its_frequencies_are_planned_for(start_service):
    service = start_service(CONFIG + f"band = {{ center_hz = {CENTER_HZ}, width_hz = 5e5 }}", topics=TOPICS)
    centers = [CENTER_HZ + 1e4 * (turn % 4) for turn in range(8)]
    for center_hz in [*centers[:6], 5 * CENTER_HZ, *centers[6:]]:
        service.send(bytes(8 * 5000), center_frequency_hz=center_hz)
    service.send(end=True)
    assert service.wait_until_drained(40_000)["messages_rejected"] == 1
    assert [event["center_frequency_hz"] for event in service.events("epoch")] == centers


def test_both_ends_probe_a_silent_peer(start_service):
    """The kernel lists a connection's timer, of which the second kind is keepalive."""
    endpoint = free_endpoint()
    service = start_service(CONFIG, f"input.endpoint={endpoint}", "input.bind=false")
    port = f":{int(endpoint.rpartition(':')[2]):04X}"
    with dechirp.Sender(endpoint, bind=True) as radio:
        radio.send(stream())

        def timers():
            rows = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()]
            return [row[5][:2] for row in rows if port in row[1] + row[2] and row[3] == "01"]

        until(service, lambda: timers() == ["02", "02"])
