"""The service on an OpenCL device, with tests/kernels/cl_spy.cpp between it and the driver."""

from harness import BIN
from signals import CONFIG, assert_chirps, on_the_wire, stream


def test_the_running_service_creates_and_releases_no_buffer_or_kernel(start_service, tmp_path):
    log = tmp_path / "calls"
    spy = {"LD_PRELOAD": str(BIN / "libcl_spy.so"), "CL_SPY_LOG": str(log), "ASAN_OPTIONS": "verify_asan_link_order=0"}
    service = start_service(CONFIG, "compute.backend=opencl", topics=("detection/", "power/", "spectrum/"), env=spy)
    at_start = log.read_text()
    assert {"clCreateBuffer", "clCreateKernel"} <= set(at_start.split())

    for _epoch in range(2):
        service.messages[:] = service.of("status/")
        assert service.play(on_the_wire(stream()))["backend"] == "opencl"
        assert_chirps(service.detections())
    assert log.read_text() == at_start
