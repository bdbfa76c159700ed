"""What goes into the service and what comes out."""

import numpy as np
import pytest
import zmq
from harness import BACKEND, PATIENCE_S
from signals import CENTER_HZ, CHIRP_RATE, CONFIG, FRAME, RATE_HZ, assert_chirps, chirp, on_the_wire, stream


def test_detections_and_status_have_their_fields(start_service):
    service = start_service(CONFIG)
    first, time_ns = 2**41, 1_700_000_000_000_000_001
    header = {"format": "cf32_le", "sample_rate_hz": RATE_HZ, "channels": 1, "center_frequency_hz": 433e6}
    status = service.play(on_the_wire(stream(chirp_frames=(3, 12))), index=first, time_ns=time_ns, **header)

    assert_chirps(service.detections("chirps/"), (3, 12), first, 433e6)
    for seq, found in enumerate(service.detections()):
        assert (found["seq"], found["search"], found["kind"], found["epoch"]) == (seq, "chirps", "drift", 0)
        assert found["time_s"] == found["index"] / RATE_HZ
        assert found["time_ns"] == time_ns + (found["index"] - first) * 1000
        assert found["log10_p"] < -30
        assert found["valid_fraction"] == 1

    assert BACKEND in (status["backend"], "auto")
    assert status["device"]
    assert status["samples_dropped"] == status["samples_lost"] == status["messages_rejected"] == 0
    latency = status["latency_us"]
    assert 0 < latency["p50"] <= latency["p99"] <= latency["p999"] <= latency["max"]
    assert (status["searches"][0]["name"], status["searches"][0]["detections"]) == ("chirps", 2)
    assert set(np.diff([message.fields["seq"] for message in service.of("status/")])) == {1}


@pytest.mark.parametrize("sample_format", ["cf32_le", "ci16_le", "ci8", "cu8"])
def test_each_wire_format(start_service, sample_format):
    service = start_service(CONFIG, f"input.format={sample_format}")
    service.play(on_the_wire(stream(), sample_format), block=777)
    assert_chirps(service.detections())


def test_a_sub_input_connects_to_a_publisher(start_service, context):
    service = start_service(CONFIG, "input.socket=sub", "input.bind=false")
    service.sender = context.socket(zmq.XPUB)
    service.sender.bind(service.input)
    assert service.sender.poll(PATIENCE_S * 1000)
    service.play(on_the_wire(stream()))
    assert_chirps(service.detections())


def test_a_gap_is_counted_and_a_step_back_starts_an_epoch(start_service):
    service = start_service(CONFIG)
    samples = on_the_wire(stream())
    service.send(samples[:2000].tobytes(), index=0)
    service.send(samples[5000:].tobytes(), index=5000)
    service.send(samples.tobytes(), index=0, end=True)
    assert service.wait_until_drained(2 * len(samples) - 3000)["samples_lost"] == 3000
    assert_chirps(service.detections(), (7, 7))
    assert [found["epoch"] for found in service.detections()] == [0, 1]


@pytest.mark.parametrize("prefix", ["", "power/", "power/chirps/"])
def test_power_matches_numpy(start_service, prefix):
    overrides = ["search.chirps.power.normalize=false", "search.chirps.remove_dc=false"]
    service = start_service(CONFIG, *overrides, topics=[prefix])
    samples = stream(frames=8)
    service.play(on_the_wire(samples))

    arrays = service.of("power/chirps/")
    assert len(arrays) == 8
    for number, (message, frame) in enumerate(zip(arrays, samples.reshape(-1, FRAME), strict=True)):
        fields = message.fields
        assert (fields["seq"], fields["epoch"], fields["index"]) == (number, 0, number * FRAME + FRAME // 2)
        assert (fields["trials"], fields["shape"]) == ([0, CHIRP_RATE], [2, FRAME])
        assert (fields["first_frequency_hz"], fields["bin_hz"]) == (CENTER_HZ - RATE_HZ / 2, RATE_HZ / FRAME)
        expected = np.abs(np.fft.fftshift(np.fft.fft([frame, frame * chirp(-CHIRP_RATE)]), axes=1)) ** 2
        np.testing.assert_allclose(message.array, expected, atol=1e-4 * expected.max())


def test_no_array_is_made_until_someone_subscribes(start_service):
    service = start_service(CONFIG, "output.spectrum_interval_s=0.005")
    service.play(on_the_wire(stream()))
    for topic in ("power/", "spectrum/"):
        service.subscriber.subscribe(topic)
    for _ in range(200):
        if service.of("power/") and service.of("spectrum/"):
            break
        service.play(on_the_wire(stream()))
    assert service.of("power/")[0].fields["seq"] == service.of("spectrum/")[0].fields["seq"] == 0


def test_the_spectrum_shows_a_tone_at_its_frequency(start_service):
    service = start_service(
        CONFIG, "output.spectrum_length=256", "output.spectrum_interval_s=0.01", topics=["spectrum/"]
    )
    samples = stream(frames=40, chirp_frames=())
    service.play(on_the_wire(samples + np.exp(-2j * np.pi * np.arange(len(samples)) / 4)))

    spectra = service.of("spectrum/")
    assert len(spectra) >= 3
    assert all(np.diff([message.fields["index"] for message in spectra]) > 0)
    for message in spectra:
        assert message.array.shape == (256,)
        peak_hz = message.fields["first_frequency_hz"] + message.array.argmax() * message.fields["bin_hz"]
        assert peak_hz == CENTER_HZ - RATE_HZ / 4


def test_malformed_messages_are_counted_logged_sparingly_and_skipped(start_service):
    service = start_service(CONFIG)
    sample = bytes(8)
    malformed = [
        [b'{"format": "ci8"}', sample],
        [b"\xf0\x5f\x01" + bytes(16) + sample],
        [b"not JSON", sample],
        [b"{}", sample, sample, sample, sample],
        *([bytes(8 * count + 1)] for count in range(500)),
    ]
    for parts in malformed:
        service.send_parts(parts)
    status = service.play(on_the_wire(stream()))

    assert status["messages_rejected"] == len(malformed)
    assert_chirps(service.detections())
    assert 'is "ci8", but input.format is "cf32_le"' in service.log
    assert "GNU Radio" in service.log
    assert service.log.count("rejected") < 50
