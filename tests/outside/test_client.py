"""clients/python and clients/cpp, against the real service, and against bare sockets where it cannot be made to err."""

import json
import subprocess
import sys
import threading

import dechirp
import numpy as np
import pytest
import signals
import zmq
from harness import BIN, PATIENCE_S, ROOT

CLIENT_PATH = {"PYTHONPATH": str(ROOT / "clients/python/src")}
DETECTION = {"search": "s", "epoch": 0, "index": 5, "time_s": 1.0, "snr_db": 20, "log10_p": -9, "valid_fraction": 1}
PULSE = DETECTION | {"kind": "dispersion", "dm": 3.0, "width": 2}


def test_only_a_vetoed_detection_has_a_veto():
    assert dechirp.parse_detection(PULSE).veto is None
    assert dechirp.parse_detection(PULSE | {"veto": "narrowband"}).veto == "narrowband"


@pytest.fixture
def inlet(context, folder):
    """Stands in for the service's input."""
    socket = context.socket(zmq.PULL)
    socket.rcvtimeo = PATIENCE_S * 1000
    socket.rcvhwm = 1
    socket.bind(f"ipc://{folder}/in")
    return socket


def receive_epoch(socket):
    messages = []
    while not (messages and messages[-1][0].get("end")):
        header, samples = socket.recv_multipart()
        messages.append((json.loads(header), samples))
    return messages


@pytest.fixture
def published(context, folder):
    """published([topic, object], ...) returns a Subscriber to all topics, to which those have been sent."""
    socket = context.socket(zmq.XPUB)
    socket.bind(f"ipc://{folder}/out")

    def publish(*messages, status=b"{}"):
        def answer():
            while socket.recv() != b"\x01status/":
                pass
            socket.send_multipart([b"status/", status])
            for topic, fields, *rest in messages:
                socket.send_multipart([topic.encode(), json.dumps(fields).encode(), *rest])

        thread = threading.Thread(target=answer)
        thread.start()
        subscriber = dechirp.subscribe(f"ipc://{folder}/out", topics=["detection/", "new/"], timeout_s=PATIENCE_S)
        thread.join()
        return subscriber

    return publish


@pytest.mark.parametrize("sample_format", ["cf32_le", "ci16_le", "cu8"])
def test_what_is_sent_is_found_and_every_topic_is_read(start_service, sample_format):
    service = start_service(signals.CONFIG, f"input.format={sample_format}")
    kinds = (dechirp.detections, dechirp.arrays, dechirp.spectra, dechirp.events, dechirp.statuses)
    detections, arrays, spectra, events, statuses = (kind(service.output, timeout_s=PATIENCE_S) for kind in kinds)
    samples = signals.stream(frames=100)
    first, time_ns = 1024 << 32, 1_700_000_000_123_456_789
    with dechirp.Sender(service.input, format=sample_format, sample_rate_hz=signals.RATE_HZ) as radio:
        wire = samples if sample_format == "cf32_le" else signals.on_the_wire(samples, sample_format)
        radio.send(wire[:90_000], index=np.int64(first), time_ns=time_ns, center_frequency_hz=200e6)
        radio.send(wire[91_000:], index=radio.index + 1000)

    chirp = next(detections)
    signals.assert_chirps([chirp.fields], first_index=first, center_hz=200e6)
    assert isinstance(chirp, dechirp.Chirp)
    assert (chirp.time_ns, chirp.missed) == (time_ns + (chirp.index - first) * 1000, 0)
    array = next(array for array in arrays if array.index == chirp.index)
    assert array.frequencies_hz[array.values[1].argmax()] == pytest.approx(chirp.frequency_hz, abs=array.bin_hz)
    assert next(spectra).values.shape == (1024,)
    status = next(status for status in statuses if status.samples_processed == len(samples) - 1000)
    assert (status.samples_lost, status.messages_rejected) == (1000, 0)
    gap = next(event for event in events if event.kind == "gap")
    assert (gap.index, gap.samples) == (first + 90_000, 1000)
    assert detections.receive(0) is None


PAIRS = np.arange(12).reshape(3, 2, 2)


@pytest.mark.parametrize(
    ("samples", "options", "sample_format", "stored"),
    [
        (PAIRS @ [1, 1j], {"channels": 2}, "cf32_le", "<f4"),
        (np.asfortranarray(PAIRS @ [1, 1j], ">c8"), {"channels": 2}, "cf32_le", "<f4"),
        (PAIRS.ravel() * 1.0, {}, "rf32_le", "<f4"),
        (PAIRS.astype(">i2"), {"format": "ci16_le", "channels": 2}, "ci16_le", "<i2"),
        (PAIRS.astype("u1").ravel(), {"format": "cu8"}, "cu8", "u1"),
        (PAIRS.astype("i1").reshape(4, 3), {"format": "ri8", "channels": 3}, "ri8", "i1"),
    ],
)
def test_arrays_are_laid_out_as_their_format_says(inlet, samples, options, sample_format, stored):
    with dechirp.Sender(inlet.last_endpoint.decode(), **options) as radio:
        radio.send(samples, end=True)
        (header, wire), _ = receive_epoch(inlet)
    assert header == {"format": sample_format, "channels": options.get("channels", 1), "index": 0}
    assert wire == np.arange(12).astype(stored).tobytes()


@pytest.mark.parametrize(
    ("samples", "options", "cause"),
    [
        (np.zeros((4, 2), "i2"), {}, "Give the Sender a format"),
        (np.zeros(4, "c8"), {"format": "ci16_le"}, "complex64 is not ci16_le"),
        (np.zeros(4, "u1"), {"format": "ci8"}, "uint8 is not ci8"),
        (np.zeros((2, 100), "c8"), {"channels": 2}, r"\(samples, 2\), not \(2, 100\)"),
        (np.zeros(3, "i2"), {"format": "ci16_le"}, "not whole samples"),
        (np.zeros(4), {"format": "complex"}, "SigMF's names"),
        (np.zeros(4), {"speed": 1}, "needs sample_rate_hz"),
        (np.zeros(4), {"center_frequency_hz": np.nan}, "must be finite"),
        (np.zeros(4), {"key": "alice.key_secret"}, "needs both"),
    ],
)
def test_what_would_be_misread_is_refused(inlet, samples, options, cause):
    with (
        pytest.raises((TypeError, ValueError), match=cause),
        dechirp.Sender(inlet.last_endpoint.decode(), **options) as radio,
    ):
        radio.send(samples)
    assert not inlet.poll(0)


def test_a_sender_that_just_exits_loses_nothing_to_a_full_receiver(inlet):
    """The messages fit the kernel's buffer, so ZeroMQ alone would hang up at once, and the receiver discard them."""
    script = f"""
import dechirp, numpy
radio = dechirp.Sender({inlet.last_endpoint.decode()!r})
for n in range(40):
    radio.send(numpy.full(256, float(n)))
print(flush=True)"""
    with subprocess.Popen([sys.executable, "-c", script], env=CLIENT_PATH, stdout=subprocess.PIPE) as sender:
        assert sender.stdout.readline() == b"\n", "the sender failed before its exit"
        with pytest.raises(subprocess.TimeoutExpired):
            sender.wait(0.5)
        messages = receive_epoch(inlet)
    assert [header["index"] for header, _ in messages] == list(range(0, 41 * 256, 256))
    assert sender.returncode == 0


def test_waits_that_lead_nowhere_end_in_an_error(inlet, folder):
    with pytest.raises(TimeoutError, match="No service answered"):
        dechirp.detections(f"ipc://{folder}/nobody", timeout_s=0.1)
    with pytest.raises(TimeoutError, match="No service answered"):
        dechirp.Sender(f"ipc://{folder}/nobody", timeout_s=0.1).send(np.zeros(4))
    radio = dechirp.Sender(inlet.last_endpoint.decode(), timeout_s=1)
    radio.send(np.zeros(1 << 20))
    with pytest.raises(TimeoutError, match="did not take the last samples"):
        radio.close()
    with pytest.raises(OSError, match="tcp://HOST:PORT"):
        dechirp.Sender("127.0.0.1:5550")


def test_a_paced_publisher_can_bind(start_service, folder):
    endpoint = f"ipc://{folder}/radio"
    with dechirp.Sender(endpoint, socket="pub", bind=True, sample_rate_hz=signals.RATE_HZ, speed=1) as radio:
        service = start_service(signals.CONFIG, f"input.endpoint={endpoint}", "input.socket=sub", "input.bind=false")
        radio.send(signals.stream())
    service.wait_until_drained(20 * signals.FRAME)
    signals.assert_chirps(service.detections())


def test_missed_messages_are_counted_by_topic(published, caplog):
    sent = [("a", 7), ("b", 0), ("a", 8), ("a", 12), ("b", 1), ("a", 2)]
    with published(*[(f"detection/{name}/", PULSE | {"seq": seq}) for name, seq in sent]) as results:
        assert [next(results).missed for _ in sent] == [0, 0, 0, 3, 0, 2]
        assert results.missed == 5
    assert "missed 3 message(s) on detection/a/" in caplog.text
    assert "restarted" in caplog.text


def test_a_new_run_is_counted_from_0_on_every_topic(published, caplog):
    sent = [("a", 3, 8), ("a", 4, 8), ("b", 0, 8), ("b", 1, 9), ("a", 5, 9), ("c", 2, 9)]
    messages = [(f"detection/{name}/", PULSE | {"seq": seq, "run": run}) for name, seq, run in sent]
    with published(*messages, status=b'{"seq": 40, "run": 7}') as results:
        assert [next(results).missed for _ in sent] == [3, 0, 0, 1, 5, 2]
    assert caplog.text.count("restarted") == 2


def test_each_start_of_the_service_is_one_run(start_service):
    first, second = (start_service(signals.CONFIG, "output.spectrum_interval_s=0.005", topics=[""]) for _ in range(2))
    first.play(signals.on_the_wire(signals.stream()))
    assert len({message.topic for message in first.messages}) == 6
    (run,) = {message.run for message in first.messages}
    assert 0 < run < 2**53 and run != second.messages[0].run
    with dechirp.statuses(first.output, timeout_s=PATIENCE_S) as statuses:
        assert (next(statuses).run, statuses.missed) == (run, 0)


def test_utc_runs_on_in_every_header_until_a_step_back_or_the_end(inlet):
    noon_ns, samples = 1_900_000_000_123_456_789, np.zeros(1)
    with dechirp.Sender(inlet.last_endpoint.decode(), sample_rate_hz=3e6) as radio:
        radio.send(np.zeros(65_537), time_ns=noon_ns)
        radio.send(samples, center_frequency_hz=2e8)
        radio.send(samples, index=3 * 10**14 + 1)
        radio.send(samples, index=5)
        radio.send(samples, time_ns=noon_ns, end=True)
        radio.send(samples, index=100, end=True)
        times = [header.get("time_ns") for header, _ in receive_epoch(inlet) + receive_epoch(inlet)]
    since = [0, 21_845_333, 21_845_667, 10**17 + 333, None, 0, 333, None, None]
    assert [time_ns and time_ns - noon_ns for time_ns in times] == since


def test_a_retune_that_loses_utc_for_want_of_a_rate_is_told_of(inlet, caplog):
    with dechirp.Sender(inlet.last_endpoint.decode()) as radio:
        radio.send(np.zeros(4), time_ns=5, center_frequency_hz=1e8)
        assert not caplog.text
        radio.send(np.zeros(4), center_frequency_hz=2e8, end=True)
        assert [header.get("time_ns") for header, _ in receive_epoch(inlet)] == [5, None, None]
    assert "sample_rate_hz" in caplog.text


def test_what_is_newer_than_the_client_passes_and_what_is_broken_is_told_of(published, caplog):
    with published(
        ("detection/s/", PULSE | {"seq": 0, "colour": "red", "topic": 1}),
        ("detection/s/", DETECTION | {"seq": 1, "kind": "comb"}),
        ("detection/s/", []),
        ("new/", {"seq": 0, "n": 1}, b"bytes"),
    ) as results:
        pulse, comb, new = next(results), next(results), next(results)
        assert results.missed == 1
    assert (type(pulse), pulse.dm, pulse.fields["colour"], pulse.topic) == (dechirp.Pulse, 3, "red", "detection/s/")
    assert (type(comb), comb.kind) == (dechirp.Detection, "comb")
    assert (type(new), new.fields["n"], new.payload) == (dechirp.Message, 1, (b"bytes",))
    assert "cannot be read" in caplog.text


def test_the_cpp_examples_send_a_chirp_and_see_it(start_service):
    service = start_service(signals.CONFIG, "search.chirps.threshold_db=16")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([BIN / "example_subscribe", service.output], **pipes) as subscriber:
        try:
            assert subscriber.stderr.readline() == "subscribed\n"
            subprocess.run([BIN / "example_send", service.input], check=True, timeout=PATIENCE_S)
            service.wait_until_drained(1_000_000)
            assert subscriber.stdout.readline().endswith(f"dB at sample {service.detections()[0]['index']}\n")
        finally:
            subscriber.kill()
    strongest = max(service.detections(), key=lambda found: found["snr_db"])
    assert strongest["rate_hz_per_s"] == pytest.approx(2e7, abs=2e6)
