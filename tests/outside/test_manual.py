"""Holds the manual against the programs.

The examples of the four starts, and of python.md, library.md, radios.md and recordings.md, are run by their own tests.
"""

import functools
import json
import re
import subprocess
import sys
import tomllib
import wave

import manual
import pytest
import signals
from harness import BIN, PATIENCE_S, ROOT, run, set_arguments
from manual import PAGES, blocks, command_lines, first_column, linked_sections, page, sections

INPUT = '[input]\nformat = "ci16_le"\nsample_rate_hz = 1e6\ncenter_frequency_hz = 1420e6\n'
PULSES = '[[search]]\nname = "pulses"\nkind = "dispersion"\ndm = [56.7]\nmax_width = 1\n'
EVERYTHING = "\n".join(path.read_text() for path in PAGES)
# The head of commands.md has these, once for all commands.
COMMON_FLAGS = {"--help", "--version", "--man-page", "--bash-completion"}


def flags_in(text):
    return set(re.findall(r"(?<![\w-])--[a-z][a-z-]*", text))


@functools.cache
def usage(*command):
    """The options, short and long, and the subcommands that a command's --help lists."""
    options, _, subcommands = run(*command, "--help").stdout.partition("Subcommands:")
    names = re.findall(r"^  (-[\w,-]+)", options, re.MULTILINE)
    return set(",".join(names).split(",")), re.findall(r"^  (\w+)", subcommands, re.MULTILINE)


def all_flags(*command):
    options, subcommands = usage(*command)
    return flags_in(" ".join(options)).union(*(all_flags(*command, name) for name in subcommands))


def keys_of(config, table):
    """The keys that a table accepts, from the error for an unknown one, which goes in place of `?`."""
    refusal = run("dechirpd", "--config", config, "--check", "--set", table.replace("?", "zzzzzz=1"), status=2).stderr
    return set(re.search(r"zzzzzz is an unknown key.\nUse one of: (.*)\.", refusal)[1].split(", "))


@pytest.fixture
def site(folder):
    """A folder with the files that the examples name. Both recording and configuration hold one chirp."""
    for name in ("config", "examples"):
        (folder / name).symlink_to(ROOT / name)
    config = signals.CONFIG.replace("cf32_le", "ci16_le") + PULSES + '[dump]\nfolder = "dumps"\n'
    for name in ("site.toml", "roof.toml"):
        (folder / name).write_text(config.replace(str(signals.CENTER_HZ), "868.1e6"))
    with wave.open(str(folder / "capture.wav"), "wb") as capture:
        capture.setparams((2, 2, signals.RATE_HZ, 0, "NONE", ""))
        capture.writeframes(signals.on_the_wire(signals.stream(), "ci16_le").tobytes())
    for words in command_lines(page("access").read_text()):
        if words[1] == "keys":
            run(*words, cwd=folder)
    return folder


def test_links_and_named_files_exist():
    for path in PAGES:
        for target, anchor in manual.links(path, path.read_text()):
            assert target.exists(), f"{path.name} links to {target}"
            assert not anchor or anchor in sections(target), f"{path.name} links to {target.name}#{anchor}"
    folders = "|".join(path.name for path in ROOT.iterdir() if path.is_dir() and path.name not in ("build", ".venv"))
    named = re.findall(rf"`((?:{folders})/[a-z_/.@-]*)`", EVERYTHING)
    assert named and [name for name in named if not (ROOT / name).exists()] == []


def test_the_readme_lists_every_page():
    readme = sections(PAGES[0])
    listed = {target for target, _ in manual.links(PAGES[0], readme["set-up"] + readme["manual"])}
    assert listed == set(PAGES[1:])


def test_configurations_are_valid(site):
    examples = blocks(EVERYTHING, "toml")
    assert examples
    for example in examples:
        tables = tomllib.loads(example)
        dumps_pulses = "dump" in tables and "search" not in tables
        (site / "example.toml").write_text(
            example + INPUT * {"input", "stream"}.isdisjoint(tables) + PULSES * dumps_pulses
        )
        run("dechirpd", "--config", site / "example.toml", "--check")


def test_each_key_is_documented_with_its_table_and_no_other_is(write_config):
    config = write_config(INPUT + PULSES)
    contents = page("configuration")
    for table in keys_of(config, "zzzzzz.?") - {"stream"}:
        row = manual.row_of(contents, "[[search]]" if table == "search" else f"[{table}]")
        ((_, text),) = linked_sections(contents, row)
        accepted = keys_of(config, "search.pulses.?" if table == "search" else f"{table}.?")
        assert first_column(text, "Key") == accepted, table

    of_input = keys_of(config, "input.?")
    ((_, text),) = linked_sections(contents, manual.row_of(contents, "[[stream]]"))
    config = write_config(INPUT.replace("[input]", '[[stream]]\nname = "north"'))
    assert first_column(text, "Key") == keys_of(config, "stream.north.?") - of_input

    config = write_config(INPUT + PULSES + '[[search]]\nname = "pings"\nkind = "replica"\nreplicas = ["gps-l1ca:1"]\n')
    bodies = re.findall(r"{(.*?)}", sections(contents)["search"])
    shown = [{entry.split()[0] for entry in body.split(",")} for body in bodies]
    for table in (
        "pulses.band={?}",
        "pulses.power={?}",
        "pulses.dm={?}",
        "pulses.mask_hz=[{?}]",
        "pings.replicas=[{?}]",
    ):
        assert keys_of(config, f"search.{table}") in shown, table


def test_each_option_is_documented_with_its_command():
    contents = page("commands")
    assert all_flags("dechirp") >= COMMON_FLAGS <= flags_in(contents.read_text().partition("\n## ")[0])
    for command in [("dechirpd",), *(("dechirp", name) for name in usage("dechirp")[1])]:
        ((path, text),) = linked_sections(contents, manual.row_of(contents, " ".join(command)))
        if path in (contents, page("scan"), page("cluster")):
            text += "".join(linked for _, linked in linked_sections(path, text))
        assert all_flags(*command) - COMMON_FLAGS <= flags_in(text), command
        assert set(usage(*command)[1]) <= first_column(text, "Command"), command
    assert flags_in(contents.read_text()) <= all_flags("dechirp") | all_flags("dechirpd")


def test_command_lines_use_options_that_exist():
    lines = command_lines(EVERYTHING)
    assert {"dechirp", "dechirpd"} == {words[0] for words in lines}
    for line in lines:
        command, words = line[:1], line[1:]
        while usage(*command)[1] and words and not words[0].startswith("-"):
            assert words[0] in usage(*command)[1], line
            command.append(words.pop(0))
        assert {word for word in words if re.match("--?[a-z]", word)} <= usage(*command)[0], line


def test_command_lines_that_need_no_service_run(site):
    """But a service is only checked, and a plan only explained."""
    additions = {"dechirpd": ["--check"], "plan": ["--seconds=0"], "search": set_arguments([])}
    printed = {}
    for words in command_lines(EVERYTHING):
        name = words[0] if words[0] == "dechirpd" else words[1]
        if name in ("dechirpd", "plan", *COMMON_FLAGS) or (name == "search" and "capture.wav" in words):
            added = [] if "--seconds" in words else additions.get(name, [])
            printed[" ".join(words)] = run(*words, *added, cwd=site).stdout
    found = printed["dechirp search --config site.toml capture.wav"]
    signals.assert_chirps([json.loads(line) for line in found.splitlines()], center_hz=868.1e6)
    assert list(site.glob("out/power_chirps_*.npy"))


def test_the_plain_pyzmq_client_sees_a_chirp_which_ctl_then_dumps(start_service, site):
    signals.on_the_wire(signals.stream(), "ci16_le").tofile(site / "capture.ci16")
    service = start_service(site / "site.toml")
    (example,) = blocks(page("messages").read_text(), "python")
    example = example.replace("tcp://127.0.0.1:5550", service.input).replace("tcp://127.0.0.1:5551", service.output)
    with subprocess.Popen([sys.executable, "-uc", example], cwd=site, stdout=subprocess.PIPE, text=True) as client:
        try:
            assert "'index': 7680," in next(line for line in client.stdout if line.startswith("detection/chirps/"))
        finally:
            client.kill()
    (dump,) = (words for words in command_lines(page("storing").read_text()) if words[1] == "ctl")
    assert (site / run(*dump).stdout.strip()).is_file()


def test_the_keys_admit_both_clients(site):
    text = sections(page("access"))["keys"]
    (config,), (snippet,) = blocks(text, "toml"), blocks(text, "python")
    (site / "site.toml").write_text(INPUT + config)
    outlet = f"ipc://{site}/out"
    watch = [outlet if word.startswith("tcp://") else word for word in command_lines(text)[-1]]
    client = f"""import zmq, zmq.auth
socket = zmq.Context().socket(zmq.SUB)
{snippet}socket.connect("{outlet}")
socket.subscribe("status/")
print(socket.recv_multipart()[1].decode())"""
    endpoints = set_arguments([f"input.endpoint=ipc://{site}/in", f"output.endpoint={outlet}"])
    with subprocess.Popen([BIN / "dechirpd", "--config", site / "site.toml", *endpoints]) as service:
        try:
            assert json.loads(run(*watch, "--topic", "status/", "--count", 1, cwd=site).stdout)["healthy"]
            status = subprocess.check_output([sys.executable, "-c", client], cwd=site, timeout=PATIENCE_S)
            assert json.loads(status)["healthy"]
        finally:
            service.kill()
