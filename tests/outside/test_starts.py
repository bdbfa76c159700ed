"""Runs the README's scan and the manual's four starts as written, and holds what they print against what is shown."""

import json
import os
import pty
import re
import subprocess
import sys
from pathlib import Path

import pytest
from harness import BIN, PATIENCE_S, ROOT, run
from manual import PAGES, blocks, command_lines, links, page
from web import ANY_PORT, get, port_in

NUMBER = r"-?\d+(?:\.\d+)?(?:e[-+]?\d+)?"
STARTS = [PAGES[0], page("start-sdr"), page("start-radar"), page("start-astronomy")]


def transcripts(text):
    """Each command of the console examples, with what it is shown to print."""
    return re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", "".join(blocks(text, "console")), re.MULTILINE)


def assert_shown(printed, shown):
    """`...` stands for anything, spaces do not count, and a number may be rounded or differ as back ends do."""
    parts = re.split(rf"(\.\.\.|{NUMBER})", shown)
    numbers = [part for part in parts[1::2] if part != "..."]
    parts[::2] = [r"\s*".join(["", *map(re.escape, part.split()), ""]) for part in parts[::2]]
    parts[1::2] = [".*?" if part == "..." else f"({NUMBER})" for part in parts[1::2]]
    match = re.fullmatch("".join(parts), printed, re.DOTALL)
    assert match, printed
    for number, value in zip(numbers, match.groups(), strict=True):
        last_digit = 10 ** -len(number.partition(".")[2]) if "." in number else 0
        assert float(value) == pytest.approx(float(number), rel=1e-3, abs=last_digit), printed


def on_a_terminal(command, **options):
    """What a short command prints there, without its log."""
    screen, terminal = pty.openpty()
    with open(screen, "rb", 0) as reader, open(terminal, "wb", 0) as writer:
        shell = ["bash", "-o", "pipefail", "-c", command]
        done = subprocess.run(shell, stdout=writer, stderr=subprocess.PIPE, timeout=PATIENCE_S, check=False, **options)
        assert done.returncode == 0, done.stderr
        writer.write(b"\0")
        printed = b""
        while not printed.endswith(b"\0"):
            printed += reader.read(4096)
    return printed[:-1].decode()


@pytest.fixture
def checkout(folder):
    """How to run a command after the README's set-up, which installs the Python package without its engine."""
    for name in ("config", "bench"):
        (folder / name).symlink_to(ROOT / name)
    (folder / "_dechirp.py").write_text("raise ModuleNotFoundError")
    path = f"{BIN}:{Path(sys.executable).parent}:{os.environ['PATH']}"
    return {"cwd": folder, "env": os.environ | {"PATH": path, "PYTHONPATH": str(folder)}}


@pytest.mark.parametrize("path", STARTS, ids=lambda path: path.stem)
def test_a_start_prints_and_draws_what_it_shows(path, checkout, folder):
    text = path.read_text()
    for example in blocks(text, "python"):
        subprocess.run([sys.executable, "-c", example], check=True, **checkout)
    for command, shown in transcripts(text):
        assert_shown(on_a_terminal(command, **checkout), shown)
    for words in command_lines("".join(f"```sh\n{body}```\n" for body in blocks(text, "sh"))):
        if words[1] == "search":
            assert json.loads(run(*words, cwd=folder).stdout)["sigma"] > 8
    (picture,) = (target.name for target, _ in links(path, text) if target.suffix == ".png")
    assert (folder / picture).read_bytes().startswith(b"\x89PNG")


def test_the_operators_service_finds_what_the_simulator_plants(start_service, start_cli):
    text = page("start-service").read_text()
    serve, feed, watch, status = command_lines(text)
    assert serve[3:] == ["--set", ANY_PORT.replace(":0", ":5552")]
    service = start_service(ROOT / serve[2], ANY_PORT, "input.on_overload=wait")
    start_cli(*feed[1:], "--endpoint", service.input)

    (_, table), (_, summary) = transcripts(text)
    rows = re.findall(r"^ +[\d.]+ +(\d+) +(\w+) +([\d.]+)", table, re.MULTILINE)
    service.wait_for(lambda _: len(service.detections()) >= len(rows))
    found = [(each["index"], each["search"], each["snr_db"]) for each in service.detections()[: len(rows)]]
    assert found == [(int(index), search, pytest.approx(float(snr_db), abs=0.1)) for index, search, snr_db in rows]
    seen = map(json.loads, run(*watch, "--endpoint", service.output).stdout.splitlines())
    assert {each["search"] for each in seen} == {"chirps", "pulses"}

    labels = re.compile(r"^ *([A-Za-z]+(?:: \w+)?)", re.MULTILINE)
    assert set(labels.findall(summary)) <= set(labels.findall(run(*status).stdout))
    assert "waterfall" in get(port_in(service.log), "/").text
