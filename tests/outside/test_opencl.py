"""The programs on an OpenCL device, with tests/kernels/cl_spy.cpp between them and the driver."""

import json
import os

import pytest
from harness import run, spy_on_opencl
from signals import CONFIG, assert_chirps, on_the_wire, stream

SPY = spy_on_opencl()
FAULTS = {"build": "the compiler is out of order", "full": "not enough memory"}


def faulty(folder, fault):
    (folder / "fault").write_text(fault)
    return SPY | {"CL_SPY_FAULT_FILE": str(folder / "fault")}


def test_the_running_service_creates_and_releases_no_buffer_or_kernel(start_service, tmp_path):
    log = tmp_path / "calls"
    spy = SPY | {"CL_SPY_LOG": str(log)}
    service = start_service(CONFIG, "compute.backend=opencl", topics=("detection/", "power/", "spectrum/"), env=spy)
    at_start = log.read_text()
    assert {"clCreateBuffer", "clCreateKernel"} <= set(at_start.split())

    for _epoch in range(2):
        service.messages[:] = service.of("status/")
        assert service.play(on_the_wire(stream()))["backend"] == "opencl"
        assert_chirps(service.detections())
    assert log.read_text() == at_start


@pytest.mark.parametrize("fault", FAULTS)
def test_a_device_that_fails_at_start_up_says_why_and_the_cpu_takes_over(start_service, folder, fault):
    service = start_service(CONFIG, "compute.backend=opencl", "compute.retry_s=3600", env=faulty(folder, fault))
    assert service.play(on_the_wire(stream()))["backend"] == "cpu"
    assert_chirps(service.detections())
    assert FAULTS[fault] in service.log


def test_a_kernel_that_gives_a_wrong_answer_is_named_and_the_cpu_takes_over(write_config, folder):
    on_the_wire(stream()).tofile(folder / "samples")
    spy = SPY | {
        "CL_SPY_FIND": "? 2 * walk.factor : walk.factor]",
        "CL_SPY_PUT": "? 2 * walk.factor : walk.factor] / 2",
    }
    arguments = ("--config", write_config(CONFIG), "--set=compute.backend=opencl", "--set=compute.retry_s=3600")
    done = run("dechirp", "search", *arguments, folder / "samples", env=os.environ | spy)
    assert all(part in done.stderr for part in ('self-test of search "chirps"', "wrong answer", "transform"))
    assert_chirps([json.loads(line) for line in done.stdout.splitlines()])


def test_without_failover_it_ends_the_program(write_config, folder):
    on_the_wire(stream()).tofile(folder / "samples")
    arguments = ("--config", write_config(CONFIG), "--set=compute.backend=opencl", "--set=compute.failover=false")
    done = run("dechirp", "search", *arguments, folder / "samples", status=1, env=os.environ | faulty(folder, "build"))
    assert FAULTS["build"] in done.stderr
    assert done.stdout == ""
