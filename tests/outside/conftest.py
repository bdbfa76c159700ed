import contextlib
import subprocess
import tempfile
from pathlib import Path

import pytest
import zmq
from harness import BIN, Service


@pytest.fixture
def context():
    context = zmq.Context()
    context.linger = 0
    yield context
    context.destroy()


@pytest.fixture
def folder():
    """Like tmp_path, but short enough for ipc endpoints."""
    with tempfile.TemporaryDirectory(prefix="dechirp-") as name:
        yield Path(name)


@pytest.fixture(autouse=True)
def runtime_folder(monkeypatch):
    """Keeps `dechirp ctl` to the services of one test, whatever else runs on the machine."""
    with tempfile.TemporaryDirectory(prefix="dechirp-") as name:
        monkeypatch.setenv("DECHIRP_RUNTIME_DIR", name)
        yield Path(name)


@pytest.fixture
def write_config(folder):
    def write(text):
        path = folder / "site.toml"
        path.write_text(text)
        return path

    return write


@pytest.fixture
def start_service(folder, context, write_config):
    """start_service(TOML text or path, "table.key=value", ...) returns a Service that is ready and subscribed to."""
    with contextlib.ExitStack() as stack:

        def start(config, *overrides, topics=("detection/",), env=None):
            path = config if isinstance(config, Path) else write_config(config)
            service = Service(Path(tempfile.mkdtemp(dir=folder)), context, path, overrides, env or {})
            stack.enter_context(service.process)
            stack.callback(service.process.kill)
            service.subscribe(topics)
            return service

        yield start


@pytest.fixture
def start_cli():
    """Starts `dechirp` with pipes for its output, and ends it with the test."""
    with contextlib.ExitStack() as stack:

        def start(*arguments, stdout=subprocess.PIPE):
            command = [BIN / "dechirp", *map(str, arguments)]
            process = stack.enter_context(subprocess.Popen(command, stdout=stdout, stderr=subprocess.PIPE, text=True))
            stack.callback(process.kill)
            return process

        yield start
