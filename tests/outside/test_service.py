"""Starting and stopping the service."""

import os
import signal
import subprocess
from pathlib import Path

import pytest
import zmq
from harness import PATIENCE_S, ROOT, run, set_arguments
from signals import CONFIG, FRAME, assert_chirps, on_the_wire, stream
from sockets import free_endpoint


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_drains_the_unfinished_frame(start_service, number):
    service = start_service(CONFIG)
    samples = on_the_wire(stream(frames=8))[:-10]
    service.send(samples.tobytes())
    service.wait_for_status(samples_received=len(samples))
    assert not service.detections()

    service.process.send_signal(number)
    service.wait_until_drained(len(samples))
    assert_chirps(service.detections())
    assert service.process.wait(PATIENCE_S) == 0


def test_a_stalled_subscriber_holds_up_neither_results_nor_the_exit(start_service, context):
    service = start_service(CONFIG)
    stalled = context.socket(zmq.SUB)
    stalled.rcvhwm = 1
    stalled.subscribe("")
    stalled.connect(service.output)
    assert stalled.poll(PATIENCE_S * 1000)
    service.play(on_the_wire(stream(frames=500, chirp_frames=(490,))))
    assert_chirps(service.detections(), (490,))

    service.process.terminate()
    # Past its deadline the service ends itself with status 1, so 0 shows that it was in time.
    assert service.process.wait(PATIENCE_S) == 0


def test_waiting_loses_nothing_through_a_small_buffer(start_service):
    service = start_service(CONFIG, "input.buffer_s=0.005")
    status = service.play(on_the_wire(stream(frames=300, chirp_frames=(5, 150, 299))), block=FRAME // 2)
    assert status["samples_dropped"] == 0
    assert_chirps(service.detections(), (5, 150, 299))


def test_without_an_opencl_driver_it_runs_on_the_cpu_and_says_why(start_service, tmp_path):
    no_driver = {"OCL_ICD_VENDORS": str(tmp_path), "OCL_ICD_FILENAMES": ""}
    service = start_service(CONFIG, "compute.backend=auto", env=no_driver)
    assert service.play(on_the_wire(stream()))["backend"] == "cpu"
    assert_chirps(service.detections())
    assert "OpenCL" in service.log


def test_check_accepts_the_example_and_names_a_mistake(write_config):
    run("dechirpd", "--config", ROOT / "config/dechirp.toml", "--check")
    config = write_config(CONFIG.replace("hop =", "hopp ="))
    refusal = run("dechirpd", "--config", config, "--check", status=2).stderr
    assert f"{config}:12:" in refusal
    assert '"hop"' in refusal


@pytest.mark.parametrize(
    ("setting", "advice"), [("compute.backend=GPU", '"auto"'), ("input.endpoint=tcp://127.0.0.1:5550.5", "PORT")]
)
def test_check_refuses_what_would_be_taken_for_something_else(write_config, setting, advice):
    refusal = run("dechirpd", "--config", write_config(CONFIG), f"--set={setting}", "--check", status=2).stderr
    assert advice in refusal
    assert "Did you mean" not in refusal


def test_it_listens_on_localhost_by_that_name(start_service):
    endpoint = free_endpoint()
    service = start_service(CONFIG, f"input.endpoint={endpoint.replace('127.0.0.1', 'localhost')}")
    service.input = endpoint
    service.play(on_the_wire(stream()))
    assert_chirps(service.detections())


def test_check_refuses_an_impossible_plan(write_config):
    config = write_config(CONFIG + '[[search]]\nname = "slow"\nkind = "dispersion"\ndm = [100]\nfft_length = 4096\n')
    assert "fft_length" in run("dechirpd", "--config", config, "--check", status=2).stderr


def test_an_endpoint_never_replaces_a_file(write_config):
    config = write_config(CONFIG)
    endpoints = [f"output.endpoint=ipc://{config}", f"input.endpoint=ipc://{config}.in"]
    assert "not a socket" in run("dechirpd", "--config", config, *set_arguments(endpoints), status=2).stderr
    assert config.read_text() == CONFIG


def threads_of(service):
    return {int(task.name): (task / "comm").read_text() for task in Path(f"/proc/{service.process.pid}/task").iterdir()}


def test_it_keeps_to_the_chosen_cpus(start_service):
    cpu = max(os.sched_getaffinity(0))
    service = start_service(CONFIG, f"service.cpus=[{cpu}]", "compute.backend=cpu")
    assert service.play(on_the_wire(stream()))["device"].endswith(" 1 thread")
    elsewhere = [thread for thread in threads_of(service) if os.sched_getaffinity(thread) != {cpu}]
    assert len(elsewhere) <= 2, "only the threads that wait for signals, and a sanitizer's, start before the pinning"
    assert service.process.pid not in elsewhere


def test_a_cpu_that_is_not_there_is_refused(write_config):
    refusal = run("dechirpd", "--config", write_config(CONFIG), "--set=service.cpus=[1023]", status=2).stderr
    assert "service.cpus names CPU 1023" in refusal


def test_only_the_data_path_gets_real_time_priority(start_service):
    if subprocess.run(["chrt", "--fifo", "1", "true"], capture_output=True, check=False).returncode != 0:
        pytest.skip("this user may not have real-time priority")
    service = start_service(CONFIG, "service.realtime_priority=1", "compute.backend=cpu")
    service.play(on_the_wire(stream()))
    threads = threads_of(service)
    raised = {thread for thread in threads if os.sched_getparam(thread).sched_priority == 1}
    sockets = {thread for thread, name in threads.items() if name.startswith("ZMQbg/IO")}
    assert sockets
    (own,) = (thread for thread, name in threads.items() if name.startswith("stream/"))
    assert raised == {service.process.pid, own, *sockets}
