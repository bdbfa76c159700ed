"""Runs the examples of docs/python.md and pictures.md, but for their endpoints, with the package as pip installs it."""

import json
import os
import re
import shutil
import subprocess
import sys
import zipfile

import dechirp
import pytest
import signals
from dechirp.plot import plot_detection
from harness import BACKEND, BIN, PATIENCE_S, ROOT, run, set_arguments
from manual import blocks, page, sections
from test_plots import assert_gathered

SUBSCRIBE, SEND, MIXED, KEYS = blocks(page("python").read_text(), "python")
PICTURES = sections(page("pictures"))["a-detection"]
(PLOT,), (PLOT_COMMANDS,) = blocks(PICTURES, "python"), blocks(PICTURES, "sh")

# Nothing shows from outside that an example has subscribed, so this is added to tell.
TELL = """
wait = dechirp.Subscriber.__init__
dechirp.Subscriber.__init__ = lambda *given, **named: wait(*given, **named) or print("subscribed", flush=True)"""


def call(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_S, check=False, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def pip(verb, *arguments):
    """With no network: the build's one requirement and the package's own are in this environment."""
    call(sys.executable, "-m", "pip", verb, "--no-deps", "--no-index", "--no-build-isolation", *arguments)


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    pip("wheel", "--wheel-dir", folder, ROOT / "clients/python")
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def installed(wheel):
    """The environment of a user who has installed the wheel."""
    site = wheel.parent / "site"
    pip("install", "--target", site, wheel)
    return os.environ | {"PYTHONPATH": str(site), "PATH": f"{site}/bin:{BIN}:{os.environ['PATH']}"}


def python(example, service=None):
    if service:
        example = example.replace("tcp://127.0.0.1:5550", service.input).replace("tcp://127.0.0.1:5551", service.output)
    return sys.executable, "-c", example


def test_the_wheel_is_typed_and_has_the_programs_version(wheel):
    assert "dechirp/py.typed" in zipfile.ZipFile(wheel).namelist()
    assert wheel.name.split("-")[1] == run("dechirp", "--version").stdout.split()[1]


def test_pip_installs_from_a_git_url(folder):
    repository = folder / "repository"
    shutil.copytree(ROOT / "clients/python", repository / "clients/python")
    git = ["git", "-C", repository, "-c", "user.name=test", "-c", "user.email=test@invalid", "-c", "commit.gpgsign=no"]
    for arguments in (["init"], ["add", "."], ["commit", "--message=Test"]):
        call(*git, *arguments)
    shown = re.search(r'"(dechirp\[plot\] @ .*?)"', page("installing").read_text())[1]
    requirement = shown.replace("URL", f"file://localhost{repository}")
    pip("install", "--target", folder / "site", requirement)
    where = call(*python("import dechirp; print(dechirp.__file__)"), env={"PYTHONPATH": str(folder / "site")})
    assert where.startswith(str(folder / "site"))


def test_the_examples_send_subscribe_and_plot_the_dump(start_service, installed, folder):
    signals.stream().astype("c8").tofile(folder / "capture.cf32")
    # The picture is right only if it heeds the dump's overrides.
    config = signals.CONFIG.replace("fft_length = 1024", "fft_length = 64")
    config += '[dump]\nfolder = "dumps"\n'
    service = start_service(config, "search.chirps.fft_length=1024")
    events = dechirp.events(service.output, timeout_s=PATIENCE_S)

    def start(example):
        told = example.replace("import dechirp\n", f"import dechirp\n{TELL}\n")
        process = subprocess.Popen(python(told, service), env=installed, stdout=subprocess.PIPE, text=True)
        assert process.stdout.readline() == "subscribed\n"
        return process

    with start(SUBSCRIBE) as simple, start(MIXED) as mixed:
        try:
            call(*python(SEND, service), env=installed, cwd=folder)
            assert simple.stdout.readline().startswith("chirps 0.00768 ")
            assert re.search(r"^2.*e\+07 Hz/s at 10012\d{4} Hz$", mixed.stdout.read(), re.MULTILINE)
        finally:
            simple.kill()
            mixed.kill()

    next(event for event in events if event.kind == "dump")
    for path in folder.glob("dumps/**/*.sigmf-*"):
        shutil.copy(path, folder / f"dump{path.suffix}")
    (annotation,) = json.loads((folder / "dump.sigmf-meta").read_text())["annotations"]
    assert_gathered(plot_detection(folder / "dump.sigmf-meta"), annotation["dechirp:detection"])

    (folder / "site.toml").write_text(signals.CONFIG + f'[compute]\nbackend = "{BACKEND}"\n')
    call("bash", "-e", "-o", "pipefail", "-c", PLOT_COMMANDS, env=installed, cwd=folder)
    call(*python(PLOT), env=installed, cwd=folder)
    pictures = {path.name for path in folder.glob("*.png") if path.read_bytes().startswith(b"\x89PNG")}
    assert pictures == {"dump.png", "capture.png", "7680.png"}


def test_keys_admit_the_listed_client_alone(write_config, installed, folder):
    for name in ("service", "alice", "stranger"):
        run("dechirp", "keys", folder / name)
    inlet, outlet = f"ipc://{folder}/in", f"ipc://{folder}/out"
    config = write_config(signals.CONFIG + '[security]\nkey = "service.key_secret"\nclients = ["alice.key"]\n')
    command = [
        BIN / "dechirpd",
        "--config",
        config,
        *set_arguments([f"input.endpoint={inlet}", f"output.endpoint={outlet}"]),
    ]

    def keys(own, server="service"):
        return {"key": folder / f"{own}.key_secret", "server_key": folder / f"{server}.key", "timeout_s": PATIENCE_S}

    with subprocess.Popen(command) as service:
        try:
            assert call(*python(KEYS.replace("tcp://127.0.0.1:5551", outlet)), env=installed, cwd=folder) == "0\n"
            with dechirp.detections(outlet, **keys("alice")) as detections:
                with dechirp.Sender(inlet, **keys("alice")) as radio:
                    radio.send(signals.stream())
                signals.assert_chirps([next(detections).fields])
            for wrong in (keys("stranger"), keys("alice", server="stranger"), {"timeout_s": PATIENCE_S}):
                with pytest.raises(PermissionError, match="refused"):
                    dechirp.detections(outlet, **wrong)
                with pytest.raises(PermissionError, match="refused"), dechirp.Sender(inlet, **wrong) as radio:
                    radio.send(signals.stream())
        finally:
            service.kill()
