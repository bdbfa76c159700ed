"""The units, and what the service tells systemd and the journal."""

import os
import shutil
import signal
import socket
import subprocess
import time

import pytest
from harness import BIN, PATIENCE_S, ROOT, ctl, set_arguments
from signals import CONFIG, on_the_wire, stream

UNITS = {"dechirp.service": "dechirp", "dechirp@.service": "%i"}


@pytest.fixture(params=UNITS)
def unit(request, folder):
    if shutil.which("systemd-analyze") is None:
        pytest.skip("systemd is not installed")
    text = (ROOT / "systemd/dechirp.service.in").read_text()
    path = folder / request.param
    path.write_text(text.replace("@CMAKE_INSTALL_FULL_BINDIR@", str(BIN)).replace("@INSTANCE@", UNITS[request.param]))
    return path


def test_systemd_accepts_the_unit(unit):
    subprocess.run(["systemd-analyze", "verify", "--recursive-errors=no", unit], check=True)


def test_the_unit_scores_2_5_or_better_and_keeps_the_gpu(unit):
    subprocess.run(["systemd-analyze", "security", "--offline=true", "--threshold=25", unit], check=True)
    lines = unit.read_text().splitlines()
    assert {"DeviceAllow=char-nvidia-uvm rw", "DeviceAllow=char-drm rw", "DeviceAllow=char-kfd rw"} <= set(lines)
    assert not any(line.startswith(("PrivateDevices=", "ProcSubset=", "MemoryDenyWriteExecute=")) for line in lines)


class Manager:
    """Stands where systemd listens."""

    def __init__(self, listener):
        self.listener = listener
        self.env = {"NOTIFY_SOCKET": listener.getsockname()}

    def wait_for(self, line):
        """Returns the fields of the next datagram that holds it."""
        deadline = time.monotonic() + PATIENCE_S
        while line not in (text := self.listener.recv(4096).decode()):
            assert time.monotonic() < deadline, line
        return dict(field.split("=", 1) for field in text.splitlines())


@pytest.fixture
def manager(folder):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as listener:
        listener.bind(str(folder / "notify"))
        listener.settimeout(PATIENCE_S)
        yield Manager(listener)


def test_systemd_hears_of_readiness_reloads_and_stopping(start_service, manager):
    service = start_service(CONFIG, "service.silence_s=1000", env=manager.env)
    assert manager.wait_for("READY=1")["STATUS"].startswith("Searching on ")

    for text in (CONFIG, "not TOML"):
        service.config.write_text(text)
        before_us = time.monotonic_ns() // 1000
        service.process.send_signal(signal.SIGHUP)
        assert before_us <= int(manager.wait_for("RELOADING=1")["MONOTONIC_USEC"]) <= time.monotonic_ns() // 1000
        manager.wait_for("READY=1")
    manager.wait_for("the last reload failed")

    service.process.terminate()
    manager.wait_for("STOPPING=1")


def test_silence_is_reported_and_still_feeds_the_watchdog(start_service, manager):
    service = start_service(CONFIG, "service.silence_s=0.05", env=manager.env | {"WATCHDOG_USEC": "400000"})
    manager.wait_for("STATUS=Waiting for samples")
    for _ in range(3):
        manager.wait_for("WATCHDOG=1")
    assert "healthy, but the input is silent" in ctl("status").stdout
    assert service.play(on_the_wire(stream()))["healthy"]


def test_each_line_for_the_journal_has_its_priority(write_config, folder):
    config = write_config(CONFIG)
    endpoints = [f"input.endpoint=ipc://{folder}/in", f"output.endpoint=ipc://{folder}/out", "service.silence_s=0.01"]
    reading, writing = os.pipe()
    facts = os.fstat(writing)
    env = os.environ | {"JOURNAL_STREAM": f"{facts.st_dev}:{facts.st_ino}"}
    command = [BIN / "dechirpd", "--config", config, *set_arguments(endpoints)]
    with subprocess.Popen(command, stderr=writing, env=env) as process, open(reading) as journal:
        os.close(writing)
        try:
            assert next(line for line in journal if "ready on" in line).startswith("<6>ready on")
            assert next(journal).startswith("<4>the input is silent")
            config.write_text(CONFIG.replace("hop =", "hopp ="))
            process.send_signal(signal.SIGHUP)
            assert next(journal).startswith("<3>the reload failed")
            assert next(journal).startswith('<3>Did you mean "hop"')
        finally:
            process.kill()
