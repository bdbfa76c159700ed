"""What shows where the time goes. These check what is reported, and never how fast anything is."""

import json
import shutil
import subprocess

import pytest
from harness import BIN, PATIENCE_S, run, set_arguments
from signals import CONFIG, FRAME, assert_chirps, on_the_wire, stream

STAGES = ["waiting", "staging", "upload", "kernels", "download", "publishing"]
SMALL = ["--length", 256, "--trials", 8, "--seconds", 0.01]


def bench(*arguments):
    return json.loads(run("dechirp", "bench", "--json", *arguments).stdout)


def spans_of(path):
    """Each job's spans, as {index: {name: (start, end)}}."""
    jobs = {}
    for event in json.loads(path.read_text())["traceEvents"]:
        if event["ph"] == "X" and event["name"] != "receive":
            jobs.setdefault(event["args"]["index"], {})[event["name"]] = (event["ts"], event["ts"] + event["dur"])
    return jobs


@pytest.mark.parametrize("backend", ["cpu", "opencl"])
def test_status_breaks_latency_into_stages_and_compares_with_the_cpu(start_service, backend):
    service = start_service(CONFIG, f"compute.backend={backend}", "compute.compare=true")
    status = service.play(on_the_wire(stream()))
    assert_chirps(service.detections())
    stages = status["stages_us"]
    assert list(stages) == STAGES
    assert 0 < stages["kernels"]["max"] <= status["latency_us"]["max"]
    assert (stages["upload"]["max"] > 0) == (backend == "opencl")
    assert 0 < status["device_busy_fraction"] <= 1
    assert status["headroom"] > 0
    while status["compare"]["frames"] == 0:
        status = service.wait_for_status()
    assert status["compare"]["max_error"] < 1e-4
    assert status["compare"]["speed_ratio"] > 0


def test_a_trace_has_host_and_device_on_one_clock(write_config, folder):
    recording, trace = folder / "in.cf32", folder / "trace.json"
    on_the_wire(stream(frames=100)).tofile(recording)
    arguments = ["--config", write_config(CONFIG), "--set=compute.backend=opencl", "--trace", trace, recording]
    assert_chirps([json.loads(line) for line in run("dechirp", "search", *arguments).stdout.splitlines()])
    jobs = [job for job in spans_of(trace).values() if {"upload", "kernels", "download"} <= job.keys()]
    assert len(jobs) >= 2
    for job in jobs:
        starts = [job[name][0] for name in ["stage", "submit", "upload", "kernels", "download", "publish"]]
        assert starts == sorted(starts)


def test_the_service_writes_its_trace_as_it_stops(write_config, folder, start_cli):
    trace, endpoint = folder / "trace.json", f"ipc://{folder}/in"
    overrides = set_arguments([f"input.endpoint={endpoint}", f"output.endpoint=ipc://{folder}/out"])
    command = [BIN / "dechirpd", "--config", write_config(CONFIG), "--trace", trace, *overrides]
    with subprocess.Popen(command) as service:
        try:
            signal = ["--format", "cf32_le", "--rate", 1e6, "--duration", 10 * FRAME / 1e6]
            assert start_cli("feed", "sim", "--endpoint", endpoint, *signal).wait(PATIENCE_S) == 0
        finally:
            service.terminate()
    assert service.returncode == 0
    assert "kernels" in spans_of(trace)[0]


def test_a_trace_does_not_overwrite_a_recording(write_config, folder):
    recording = folder / "in.cf32"
    samples = on_the_wire(stream()).tobytes()
    recording.write_bytes(samples)
    done = run("dechirp", "search", "--config", write_config(CONFIG), "--trace", recording, recording, status=2)
    assert "not a trace" in done.stderr
    assert recording.read_bytes() == samples


def test_bench_counts_every_point_of_every_trial_and_divides_by_the_library():
    (row,) = bench("--backend", "cpu-1", *SMALL)["throughput"]
    ours = row["cpu-1"]
    assert ours["gsamples_per_s"] * 1e9 == pytest.approx(8 * ours["stream_samples_per_s"])
    assert ours["ratio"] == pytest.approx(ours["gsamples_per_s"] / ours["library"]["gsamples_per_s"])


def test_bench_says_that_a_library_bank_is_absent(folder):
    table = run(shutil.copy(BIN / "dechirp", folder), "bench", "--backend", "cpu", *SMALL).stdout
    assert "dechirp-fftw-bank is not beside this program" in table


def test_bench_shows_each_gpu_library_or_why_it_has_no_figure(folder):
    for name, answer in {
        "cufft": {"skipped": "it has no such transform"},
        "cufftdx": {"device": "a card", "gsamples_per_s": 4},
    }.items():
        peer = folder / f"dechirp-{name}-bank"
        peer.write_text(f"#!/bin/sh\necho '{json.dumps(answer)}'\n")
        peer.chmod(0o755)
    program = shutil.copy(BIN / "dechirp", folder)
    report = json.loads(run(program, "bench", "--json", "--backend", "opencl", *SMALL).stdout)
    ours = report["throughput"][0]["opencl"]
    assert ours["fused_ratio"] == pytest.approx(ours["gsamples_per_s"] / 4)
    assert "cuFFT: no figure, because it has no such transform" in report["notes"]


def test_bench_times_each_kind_of_buffer():
    rows = bench("--round-trip", "--backend", "opencl", "--seconds", 0.001)["round_trip"]
    assert [row["bytes"] for row in rows] == [32768, 1048576]
    assert all(row[key] > 0 for row in rows for key in ["per_block_us", "pageable_us", "pinned_us"])


def test_a_sweep_flags_exactly_the_steps_that_more_than_double():
    rows = bench("--sweep", "--backend", "cpu-1", "--length", 1024, *SMALL[2:])["sweep"]
    assert [row["size"] for row in rows] == [256, 512, 1024, 1, 2, 4, 8]
    for before, row in zip(rows, rows[1:], strict=False):
        doubled = row["walk"] == before["walk"] and row["ps_per_sample"] > 2 * before["ps_per_sample"]
        assert row["cliff"] == doubled


def test_real_time_follows_a_signal_from_sender_to_subscriber():
    streams = ["--stream", "latency", "--stream", "flat-out", "--stream", "idle"]
    light = ["--set", "search.bench.rate_hz_per_s=[0]", "--set", "input.sample_rate_hz=4.096e6"]
    paced, flat_out, idle = bench("--realtime", "--backend", "cpu", "--seconds", 0.03, *streams, *light)["real_time"]
    assert (paced["samples_received"], paced["samples_dropped"]) == (30 * 4096, 0)
    assert paced["sender_to_subscriber_us"]["count"] == 1
    assert flat_out["share_of_bare"] == pytest.approx(flat_out["samples_per_s"] / flat_out["bare_samples_per_s"])
    assert idle["samples_received"] == 0


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["--kind", "chirp"], "drift or dispersion"),
        (["--trials", 0], "1 or more"),
        (["--backend", "cuda"], "cpu-1"),
        (["--sweep", "--realtime"], "only one"),
        (["--realtime", "--stream", "radar"], "astropulse"),
    ],
)
def test_bench_names_a_wrong_option(arguments, complaint):
    assert complaint in run("dechirp", "bench", *arguments, status=2).stderr
