"""The search in tests/toy, which nothing else knows of, gets all that the product's own searches get."""

import csv
import json
import re
import signal
import subprocess

import harness
import pytest
from harness import BIN, ROOT, run, spy_on_opencl
from signals import CENTER_HZ, CHIRP_OFFSET_HZ, CHIRP_RATE, FRAME, RATE_HZ, on_the_wire, stream

M_S_PER_HZ = 299_792_458 / CENTER_HZ
ACCELERATION = CHIRP_RATE * M_S_PER_HZ
TOY = f"""
[input]
format = "cf32_le"
sample_rate_hz = {RATE_HZ}
center_frequency_hz = {CENTER_HZ}
on_overload = "wait"

[[search]]
name = "probe"
kind = "toy"
fft_length = {FRAME}
acceleration_m_s2 = [{-ACCELERATION}, 0, {ACCELERATION}]
false_alarms_per_hour = 0.001
"""
FIELDS = ["acceleration_m_s2", "speed_m_s", "heading"]


@pytest.fixture
def toy_programs(monkeypatch):
    def use():
        monkeypatch.setattr(harness, "BIN", BIN / "toy")

    return use


def assert_found(detections, frames):
    assert [int(found["index"]) for found in detections] == [frame * FRAME + FRAME // 2 for frame in frames]
    for found in detections:
        assert (found["kind"], found["heading"]) == ("toy", "towards")
        assert float(found["acceleration_m_s2"]) == pytest.approx(ACCELERATION)
        assert float(found["speed_m_s"]) == pytest.approx(CHIRP_OFFSET_HZ * M_S_PER_HZ, rel=0.01)


def test_consecutive_spans_are_one_signal_of_its_own_class(write_config, folder, toy_programs):
    toy_programs()
    on_the_wire(stream(frames=40, chirp_frames=(5, 6, 7, 9, 30))).tofile(folder / "samples")
    arguments = [
        "--config",
        write_config(TOY),
        *harness.set_arguments(["search.probe.bridge_s=0.01"]),
        folder / "samples",
    ]
    first, second = map(json.loads, harness.run("dechirp", "search", "--signals", *arguments).stdout.splitlines())
    assert (first["class"], first["index"], first["samples"], first["detections"]) == ("toy", 5 * FRAME, 5 * FRAME, 4)
    assert (second["index"], second["heading"]) == (30 * FRAME, "towards")


def test_it_goes_through_the_service_and_a_failover_into_csv(start_service, folder, toy_programs):
    spy = spy_on_opencl(CL_SPY_FAULT_FILE=folder / "fault")
    toy_programs()
    service = start_service(
        TOY, "compute.backend=opencl", "compute.retry_s=3600", topics=["detection/", "event/"], env=spy
    )
    command = [
        BIN / "toy/dechirp",
        "record",
        "--endpoint",
        service.output,
        "--store",
        folder / "out",
        "--detections=csv",
    ]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as recorder:
        try:
            assert any("recording to" in line for line in recorder.stderr)
            # The device fails in the middle of the second chirp.
            frames, cut = (5, 20, 30), 20 * FRAME + 300
            samples = on_the_wire(stream(frames=40, chirp_frames=frames))
            service.send(samples[:cut].tobytes())
            service.wait_for_status(backend="opencl", samples_processed=20 * FRAME)
            (folder / "fault").write_text("error")
            service.send(samples[cut:].tobytes(), end=True)
            status = service.wait_until_drained(len(samples))
        finally:
            recorder.send_signal(signal.SIGINT)
        assert recorder.wait() == 0

    assert (status["backend"], status["failovers"], status["samples_dropped"]) == ("cpu", 1, 0)
    assert_found(service.detections(), frames)
    (stored,) = (folder / "out").glob("detections_*.csv")
    rows = list(csv.DictReader(stored.read_text().splitlines()))
    assert list(rows[0])[-len(FIELDS) :] == FIELDS
    assert_found(rows, frames)


def test_its_plan_and_its_mistakes_are_in_its_own_words(write_config, toy_programs):
    toy_programs()
    plan = run("dechirp", "plan", "--config", write_config(TOY), "--seconds=0").stdout
    assert all(part in plan for part in ("(toy)", "m/s^2", "frames > condition > excise > coherent bank > peaks"))
    refusal = run("dechirpd", "--check", "--config", write_config(TOY.replace('"toy"', '"drift"')), status=2).stderr
    assert "acceleration_m_s2 belongs to a toy search" in refusal


def test_the_product_itself_refuses_a_kind_that_it_does_not_know(write_config):
    unknown = write_config(re.sub("acceleration_m_s2.*", "", TOY))
    assert 'kind is "toy", but must be one of' in run("dechirpd", "--check", "--config", unknown, status=2).stderr


def test_few_sources_outside_their_folders_name_a_kind():
    """As a whole word, outside comments: "periodic" is plain English too. Python has its own folder searches/."""
    names = "|".join(path.name for path in (ROOT / "searches").iterdir() if path.is_dir())
    kinds = re.compile(rf"\b({names})\b", re.IGNORECASE)
    folders = [path for path in ROOT.iterdir() if path.is_dir() and not path.name.startswith(".")]
    sources = [
        path
        for folder in folders
        if folder.name not in ("searches", "tests", "bench", "build")
        for path in folder.rglob("*")
        if path.suffix in (".cpp", ".hpp", ".cl", ".py", ".js", ".html") and path.parent.name != "searches"
    ]
    naming = [path for path in sources if kinds.search(re.sub("(//|#) .*", "", path.read_text()))]
    assert sources and len(naming) <= 5, naming
