"""`dechirp ctl`: finding the service, its socket, and its status."""

import contextlib
import json
import os
import signal
import socket
import stat

import pytest
from harness import PATIENCE_S, ctl, run, set_arguments
from signals import CONFIG, assert_chirps, on_the_wire, stream


def pid_of(*choice):
    return json.loads(ctl("status", "--json", *choice).stdout)["service"]["pid"]


@pytest.fixture
def connect(runtime_folder):
    with contextlib.ExitStack() as stack:

        def connect():
            client = stack.enter_context(socket.socket(socket.AF_UNIX))
            client.connect(str(runtime_folder / "site.ctl"))
            client.settimeout(PATIENCE_S)
            return client

        yield connect


def ask(client, request):
    client.sendall(request)
    return json.loads(client.makefile().readline())


def test_status_is_readable_and_as_json_matches_what_is_published(start_service):
    service = start_service(CONFIG)
    published = service.play(on_the_wire(stream()))

    summary = [line.split() for line in ctl("status").stdout.splitlines()]
    assert summary[0][0] == "site:"
    assert summary[0][1].startswith("healthy")
    assert ["received", "20,480", "0.020", "s"] in summary
    assert ["dropped", "0", "0.000", "s"] in summary
    assert ["chirps", "20", "1", "0.0%", "0.0", "dB", "none"] in summary

    status = json.loads(ctl("status", "--json").stdout)
    assert status.keys() - {"service"} == published.keys() - {"seq"}
    assert (status["samples_processed"], status["searches"]) == (20480, published["searches"])
    assert status["uptime_s"] > published["uptime_s"] > 0
    assert (status["service"]["config"], status["service"]["input_endpoint"]) == (str(service.config), service.input)


def test_services_run_side_by_side_and_are_told_apart(start_service, folder, runtime_folder):
    assert "no service is running" in ctl("status", status=1).stderr
    (folder / "north.toml").write_text(CONFIG)
    first, twin, north = start_service(CONFIG), start_service(CONFIG), start_service(folder / "north.toml")

    assert all(name in ctl("status", status=2).stderr for name in ("site.ctl", "site.2.ctl", "north.ctl"))
    assert pid_of("--instance", "site") == first.process.pid
    assert pid_of("--instance", "site.2") == twin.process.pid
    assert pid_of("--config", os.path.relpath(north.config)) == north.process.pid
    assert pid_of("--config", twin.config, "--set", f"input.endpoint={twin.input}") == twin.process.pid
    assert pid_of("--socket", runtime_folder / "north.ctl") == north.process.pid
    assert ctl("--instance", "north", "status").stdout.startswith("north:")
    assert "north" in ctl("status", "--instance", "south", status=1).stderr

    first.process.kill()
    twin.process.terminate()
    first.process.wait(PATIENCE_S)
    twin.process.wait(PATIENCE_S)
    assert not list(runtime_folder.glob("site.2*"))
    assert pid_of() == north.process.pid
    assert start_service(CONFIG).process.pid == pid_of("--instance", "site")


def test_a_chosen_path_is_private_and_cannot_be_stolen(start_service, folder):
    umask = os.umask(0)
    try:
        service = start_service(CONFIG + '[service]\ncontrol = "knob"\n')
    finally:
        os.umask(umask)
    assert stat.S_IMODE((folder / "knob").stat().st_mode) == 0o660

    second = [
        "--config",
        service.config,
        *set_arguments([f"{end}put.endpoint=ipc://{folder}/{end}" for end in ("in", "out")]),
    ]
    assert "another program listens there" in run("dechirpd", *second, status=1).stderr
    assert "not a socket" in run("dechirpd", *second, "--set=service.control=site.toml", status=2).stderr
    assert pid_of("--config", service.config) == service.process.pid


def test_it_searches_even_if_the_default_folder_is_unusable(start_service, folder):
    service = start_service(CONFIG, env={"DECHIRP_RUNTIME_DIR": str(folder / "no/such/folder")})
    service.play(on_the_wire(stream()))
    assert_chirps(service.detections())
    assert "dechirp ctl will not reach this service" in service.log


def test_stuck_clients_hold_up_neither_samples_nor_others_nor_the_exit(start_service, connect):
    service = start_service(CONFIG)
    stuck = [connect() for _ in range(40)]
    stuck[-1].sendall(b'{"command": ')
    connect().sendall(b'{"command": "status"}\n')
    impatient = connect()
    impatient.sendall(b'{"command": "reload"}\n')
    impatient.close()

    service.play(on_the_wire(stream()))
    assert_chirps(service.detections())
    assert pid_of() == service.process.pid
    assert stuck[0].recv(1) == b"", "the oldest gave way"
    service.process.terminate()
    assert service.process.wait(PATIENCE_S) == 0


def test_malformed_requests_are_refused_with_the_cause(start_service, connect):
    start_service(CONFIG)
    causes = {
        b"status\n": "not a JSON object",
        b'{"command": "stop"}\n': '"status", "reload", "dump"',
        b'{"command": "status", "index": 1}\n': "only a dump",
        b'{"command": "dump", "index": -1}\n': "from 0 to",
        b'{"command": "dump", "index": 1, "time_ns": 1}\n': "not both",
        b"[" * 4000 + b"\n": "nested",
        b" " * 10_000: "at most 4096 bytes",
    }
    for request, cause in causes.items():
        reply = ask(connect(), request)
        assert reply["result"] == "refused"
        assert cause in reply["detail"]
    assert ask(connect(), b'{"command": "status"}\n')["status"]["healthy"]


def test_ctl_gives_up_on_a_stopped_service(start_service):
    service = start_service(CONFIG)
    service.process.send_signal(signal.SIGSTOP)
    os.waitpid(service.process.pid, os.WUNTRACED)
    assert "did not answer within 0.05 s" in ctl("status", "--timeout", 0.05, status=1).stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["dump"], "[dump]"),
        (["dump", "--index", "1.5"], "whole number"),
        (["dump", "--time", "noon"], "--time"),
        (["dump", "--duration", "0"], "above 0"),
        (["status", "--instance", "site", "--socket", "other"], "only one of"),
        (["reload", "--set", "search.chirps.hop=64"], "edit the file"),
    ],
)
def test_wrong_requests_exit_with_2(start_service, arguments, cause):
    start_service(CONFIG)
    assert cause in ctl(*arguments, status=2).stderr
