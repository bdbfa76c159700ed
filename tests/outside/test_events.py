"""Every loss, and every change in the stream or the device, is on event/ and in the log."""

import itertools
import json
from pathlib import Path

import numpy as np
import pytest
from harness import PATIENCE_S, ctl, spy_on_opencl
from signals import CONFIG, FRAME, RATE_HZ, assert_chirps, on_the_wire, stream

TOPICS = ("detection/", "event/")
# Far slower than a sender that is not paced, on any back end.
HEAVY = (
    "search.chirps.rate_hz_per_s={ min = -4e7, max = 4e7, step = 4e4 }",
    "compute.backend=cpu",
    "compute.threads=1",
)


def places(events):
    return [(event["kind"], event["epoch"], event["index"], event.get("samples")) for event in events]


def test_gaps_restarts_and_retunes_name_their_samples(start_service):
    service = start_service(CONFIG, topics=TOPICS)
    samples = on_the_wire(stream(frames=100, chirp_frames=(7, 90)))
    for block in (*range(40), *range(43, 100)):
        service.send(samples[block * 1000 : (block + 1) * 1000].tobytes(), index=block * 1000)
    service.send(samples[: 20 * FRAME].tobytes(), index=0)
    service.send(samples[: 20 * FRAME].tobytes(), center_frequency_hz=433e6, end=True)
    assert service.wait_until_drained(97_000 + 40 * FRAME)["samples_lost"] == 3000

    expected = [("epoch", 0, 0, None), ("gap", 0, 40_000, 3000), ("epoch", 1, 0, None), ("epoch", 2, 20 * FRAME, None)]
    assert places(service.events("epoch", "gap", "drop")) == expected
    assert service.events("epoch")[2]["center_frequency_hz"] == 433e6
    assert_chirps(service.detections()[:3], (7, 90, 7))
    assert_chirps(service.detections()[3:], (27,), center_hz=433e6)
    assert "3000 samples never arrived (epoch 0, index 40000)" in service.log


def test_a_flood_of_gaps_is_all_published_but_not_all_logged(start_service):
    service = start_service(CONFIG, topics=TOPICS)
    for block in range(501):
        service.send(bytes(8 * 9), index=10 * block)
    service.send(end=True)
    service.wait_until_drained(501 * 9)
    assert places(service.events("gap")) == [("gap", 0, 10 * block + 9, 1) for block in range(500)]

    service.process.terminate()
    assert service.process.wait() == 0
    assert service.log.count("never arrived") < 30
    assert "500 in all" in service.log


def test_silence_and_its_end_are_reported_but_are_not_ill_health(start_service):
    service = start_service(CONFIG, "service.silence_s=0.01", topics=TOPICS)
    assert service.wait_for_status(input_silent=True)["healthy"]
    service.send(bytes(8 * 500), index=7000)
    assert service.wait_for_status(input_silent=True, samples_received=500)["healthy"]
    assert places(service.events("silence", "resumed"))[-2:] == [("resumed", 0, 7000, None), ("silence", 0, 7500, None)]
    assert "the input is silent" in service.log
    assert "the input resumed" in service.log


def test_a_stream_that_begins_after_silence_resumes_at_its_own_index(start_service):
    service = start_service(CONFIG, "service.silence_s=0.01", topics=TOPICS)
    service.send(bytes(8 * 500), end=True)
    service.wait_for_status(input_silent=True, samples_received=500)
    service.send(bytes(8 * 500))
    service.wait_for_status(samples_received=1000)
    assert places(service.events("resumed"))[-1] == ("resumed", 1, 0, None)


def test_the_service_answers_while_it_searches_a_message_far_longer_than_its_buffer(start_service):
    service = start_service(CONFIG, *HEAVY, "input.buffer_s=0.01")
    samples = np.tile(on_the_wire(stream()), (1000, 1))
    service.send(samples.tobytes(), end=True)
    assert service.wait_for_status(samples_received=len(samples))["samples_pending"] > len(samples) / 2
    assert json.loads(ctl("status", "--json").stdout)["healthy"]
    service.process.terminate()
    assert service.process.wait(PATIENCE_S) == 0
    assert "left unsearched" in service.log


def test_bursts_of_64_ms_are_absorbed(start_service):
    service = start_service(CONFIG, "input.on_overload=drop")
    status = service.play(on_the_wire(stream(frames=500, chirp_frames=(62, 480))), block=int(0.064 * RATE_HZ))
    assert status["samples_dropped"] == 0
    assert_chirps(service.detections(), (62, 480))


@pytest.mark.parametrize("policy", ["drop", "wait"])
def test_overload_loses_only_what_it_counts(start_service, policy):
    service = start_service(CONFIG, *HEAVY, "input.buffer_s=0.01", f"input.on_overload={policy}", topics=TOPICS)
    frames = 4000 if policy == "drop" else 200
    status = service.play(np.tile(on_the_wire(stream()), (frames // 20, 1)), block=4000)

    drops = service.events("drop")
    assert sum(drop["samples"] for drop in drops) == status["samples_dropped"]
    assert bool(drops) == ("not keeping up" in service.log) == (policy == "drop")
    assert all(drop["index"] % FRAME == drop["samples"] % FRAME == 0 for drop in drops)
    shed = {(drop["index"] + offset) // FRAME for drop in drops for offset in range(0, drop["samples"], FRAME)}
    assert_chirps(service.detections(), [frame for frame in range(7, frames, 20) if frame not in shed])

    service.messages[:] = service.of("status/")
    assert service.play(on_the_wire(stream(frames=8)))["samples_dropped"] == status["samples_dropped"]
    assert_chirps(service.detections())


def test_an_idle_service_sleeps(start_service):
    service = start_service(CONFIG, "compute.backend=cpu")
    service.play(on_the_wire(stream()))

    def cpu_s():
        tasks = Path(f"/proc/{service.process.pid}/task").iterdir()
        return sum(int((task / "schedstat").read_text().split()[0]) for task in tasks) / 1e9

    start_s, start_cpu_s = service.wait_for_status()["uptime_s"], cpu_s()
    elapsed_s = service.wait_for_status()["uptime_s"] - start_s
    assert cpu_s() - start_cpu_s < 0.1 * elapsed_s


def test_the_cpu_stands_in_for_a_failing_device_and_no_signal_is_lost_or_doubled(start_service, folder):
    fault = folder / "fault"
    overrides = ("compute.backend=opencl", "compute.retry_s=0.05", "compute.timeout_s=1")
    service = start_service(CONFIG, *overrides, topics=TOPICS, env=spy_on_opencl(CL_SPY_FAULT_FILE=fault))
    # Each piece ends inside a chirp, so every change of back end has one in hand.
    samples = on_the_wire(stream(frames=70, chirp_frames=range(5, 70, 5)))
    cuts = [0, *range(10 * FRAME + 300, len(samples), 10 * FRAME), len(samples)]
    pieces = (samples[start:end].tobytes() for start, end in itertools.pairwise(cuts))

    for kind, cause in (("error", "-5"), ("hang", "hung")):
        service.send(next(pieces))
        sent_status = service.wait_for_status(backend="opencl", on_fallback=False)
        fault.write_text(kind)
        service.send(next(pieces))
        assert service.wait_for_status(backend="cpu", on_fallback=True)["healthy"]
        assert cause in service.events("failover")[-1]["detail"]
        assert cause in service.log
        service.send(next(pieces))
        fault.unlink()
        assert service.wait_for_status(backend="opencl", on_fallback=False)["failovers"] > sent_status["failovers"]
    service.send(next(pieces), end=True)

    assert service.wait_until_drained(len(samples))["samples_dropped"] == 0
    assert_chirps(service.detections(), range(5, 70, 5))
    assert [event["kind"] for event in service.events("failover", "recovery")][:4] == ["failover", "recovery"] * 2
