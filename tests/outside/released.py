"""What tests/released holds, and how to get the same from the programs under test.

tests/released/record.py stores what these functions give, and test_released.py compares.
"""

import dataclasses
import inspect
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tomllib
from collections.abc import Callable
from pathlib import Path

import dechirp
import dechirp.plot
import numpy as np
from harness import BACKEND, PATIENCE_S, ROOT, ctl, run, search, set_arguments, wait_until
from scenes import START_NS, chirp, dispersed, gps_period, noise, placed, quantised, shifted, sweep, write_sigmf
from web import ANY_PORT, get, port_in

FIXTURES = ROOT / "tests/released"

AS_RELEASED = ("search.*.screen=false", "search.*.excise=false")
"""The `--set` arguments that make today's programs search as the release did. `search.*.` stands for every search."""


def as_released(config):
    """AS_RELEASED for the searches of this file."""
    names = [table["name"] for table in tomllib.loads(config.read_text())["search"]]
    spelt_out = [each.replace("search.*.", f"search.{name}.") for each in AS_RELEASED for name in names]
    return list(dict.fromkeys(spelt_out))


def chirps():
    count = 40 * 1024
    samples = noise(count, 1)
    samples += placed(count, 8 * 1024, 0.5 * chirp(1024, 1e6, 2.07e7, 125.3e3))
    samples += placed(count, 14 * 1024 + 300, 3 * chirp(1024, 1e6, -1.1e7, -301e3))
    samples += placed(count, 14 * 1024 + 512, 0.3 * chirp(1024, 1e6, 3e7, 402e3))
    samples += placed(count, 20 * 1024, 0.2 * chirp(4096, 1e6, 3.1e6, 210e3))
    # The gap takes a quarter of this one.
    samples += placed(count, 30 * 1024, 0.6 * chirp(1024, 1e6, -3.3e7, -50e3))
    return [samples]


def pulses():
    count = 1 << 16
    channels = []
    for seed in (2, 3):
        samples = noise(count, seed)
        samples += dispersed(placed(count, 20_000, [12]), 1e6, 600e6, 10.02)
        samples += dispersed(placed(count, 33_333, 2 * noise(24, seed + 10)), 1e6, 600e6, 9.8)
        samples += dispersed(placed(count, 52_001, [60]), 1e6, 600e6, 10.21)
        channels.append(samples)
    return channels


def satellites():
    count = 12 * 2048
    samples = noise(count, 4)
    for prn, delay, doppler_hz, amplitude in ((1, 700, 1100, 0.2), (3, 1531, -420, 0.12)):
        samples += amplitude * shifted(np.tile(np.roll(gps_period(prn, 2048), delay), 12), 2.048e6, doppler_hz)
    return [samples]


def pings():
    count = 1 << 16
    samples = noise(count, 5)
    for start, amplitude, band_hz in ((21_000, 2, (2e3, 12e3)), (21_700, 0.5, (2e3, 12e3)), (47_123, 1, (15e3, 5e3))):
        samples += placed(count, start, amplitude * sweep(48e3, *band_hz, 0.02))
    return [samples]


@dataclasses.dataclass
class Scene:
    """A signal for the configuration of the same name in tests/released/scenes."""

    name: str
    channels: Callable[[], list[np.ndarray]]
    gap: tuple[int, int] | None = None

    @property
    def config(self):
        return FIXTURES / f"scenes/{self.name}.toml"

    @property
    def input(self):
        return tomllib.loads(self.config.read_text())["input"]

    def rows(self):
        return quantised(self.channels(), self.input["format"])

    def write(self, folder):
        facts = self.input["format"], self.input["sample_rate_hz"], self.input.get("center_frequency_hz", 0)
        return write_sigmf(folder / self.name, self.rows(), *facts, self.gap)

    def detections(self, folder, backend=BACKEND):
        overrides = [f"compute.backend={backend}", "compute.failover=false", *as_released(self.config)]
        return search(self.config, self.write(folder), *overrides)

    def store(self, folder, power):
        """Returns a folder of files in every format, without the time of writing in their names."""
        formats = ["--detections=jsonl", "--detections=csv", "--detections=cand", "--spectra", f"--power={power}"]
        settings = ["--config", self.config, *set_arguments(as_released(self.config))]
        store = folder / f"{self.name}-{power}"
        run("dechirp", "search", *settings, "--store", store, *formats, "--source-name=scene", self.write(folder))
        for path in sorted(store.iterdir()):
            name, replaced = re.subn(r"_\d{8}T\d{6}Z_\d+\.", ".", path.name)
            assert replaced == 1 and not path.with_name(name).exists(), path.name
            path.rename(path.with_name(name))
        return store


SCENES = {
    scene.name: scene
    for scene in (
        Scene("chirps", chirps, gap=(30 * 1024 + 768, 31 * 1024 + 900)),
        Scene("pulses", pulses, gap=(40_000, 41_500)),
        Scene("satellites", satellites),
        Scene("pings", pings),
    )
}

STORES = [("chirps", "npy"), ("chirps", "sigproc"), ("pulses", "npy"), ("pulses", "sigproc"), ("pings", "npy")]


def dump(start_service, folder):
    """Has a service dump the first chirp, and returns the path of the metadata."""
    config = shutil.copy(FIXTURES / "scenes/dump.toml", folder)
    service = start_service(Path(config), *as_released(Path(config)), topics=("event/",))
    service.play(SCENES["chirps"].rows()[: 12 * 1024], index=2**33, time_ns=START_NS)
    return Path(service.wait_for_event("dump")["detail"])


def shape_of(value, path=""):
    """The JSON type of everything in a value, by its path."""
    if isinstance(value, dict):
        return {at: kind for key, inner in value.items() for at, kind in shape_of(inner, f"{path}/{key}").items()}
    if isinstance(value, list):
        return {at: kind for inner in value for at, kind in shape_of(inner, f"{path}[]").items()}
    return {path: {bool: "boolean", int: "number", float: "number", str: "string", type(None): "null"}[type(value)]}


def messages(start_service, folder):
    """The keys of each kind of message, and what each route and metric is."""
    config = Path(shutil.copy(FIXTURES / "scenes/messages.toml", folder))
    service = start_service(config, ANY_PORT, *as_released(config), topics=("",))
    count = 1 << 16
    samples = noise(count, 6) + placed(count, 8192, chirp(1024, 1e6, 2e7, 125e3))
    samples += dispersed(placed(count, 30_000, [20]), 1e6, 600e6, 10)
    samples += placed(count, 50_000, sweep(1e6, -3e5, 1e5, 1e-3))
    rows = quantised([samples], "ci16_le")
    header = {"format": "ci16_le", "sample_rate_hz": 1e6, "channels": 1, "sideband": "upper"}
    service.send(rows[:20_000].tobytes(), index=0, time_ns=START_NS, center_frequency_hz=600e6, **header)
    service.send(rows[21_000:].tobytes(), index=21_000, end=True)
    service.wait_until_drained(count - 1000)
    ctl("dump", "--config", config, "--index=8000", "--duration=0.001")
    service.wait_for_event("dump")
    ctl("reload", "--config", config)
    service.wait_for_event("reload")
    config.write_text("not TOML")
    service.process.send_signal(signal.SIGHUP)
    service.wait_for_event("reload_failed")

    found = {}
    for message in service.messages:
        name = message.topic + (message.fields["kind"] if message.topic == "event/" else "")
        found.setdefault(name, {}).update(shape_of(message.fields | {"run": message.run}))
    port = port_in(service.log)
    wait_until(lambda: get(port, "/healthz").text == "ok\n")
    answers = {route: get(port, route) for route in ("/", "/healthz", "/status", "/metrics")}
    found["routes"] = {route: f"{got.status} {got.headers.get_content_type()}" for route, got in answers.items()}
    found["/status"] = shape_of(json.loads(answers["/status"].text))
    found["/metrics"] = dict(re.findall(r"^# TYPE (\S+) (\S+)", answers["/metrics"].text, re.MULTILINE))
    return found


def flags():
    """The options of each command, from its help."""

    def options(text):
        listed = re.findall(r"^  (-\S.*?)(?:  |$)", text, re.MULTILINE)
        return sorted({flag for line in listed for flag in re.findall(r"(?<![^ ,])--?[a-z][\w-]*", line)})

    found, commands = {}, [["dechirpd"], ["dechirp"]]
    while commands:
        command = commands.pop()
        text = run(*command, "--help").stdout
        found[" ".join(command)] = options(text)
        commands += [[*command, name] for name in re.findall(r"^  (\w\S*)", text.partition("Subcommands:")[2], re.M)]

    source = ROOT / "clients/python"
    scripts = tomllib.loads((source / "pyproject.toml").read_text())["project"]["scripts"]
    module, function = scripts["dechirp-plot"].split(":")
    command = [sys.executable, "-c", f"from {module} import {function}; {function}()", "--help"]
    env = os.environ | {"PYTHONPATH": str(source / "src")}
    found["dechirp-plot"] = options(subprocess.check_output(command, env=env, text=True, timeout=PATIENCE_S))
    return found


def configuration_keys():
    """The keys that each table accepts, from the error for an unknown one, which goes in place of `?`."""

    def accepted(table):
        arguments = "--config", FIXTURES / "scenes/messages.toml", "--check", "--set", table.replace("?", "zzzzzz=1")
        refusal = run("dechirpd", *arguments, status=2).stderr
        return sorted(re.search(r"zzzzzz is an unknown key.\nUse one of: (.*)\.", refusal)[1].split(", "))

    tables = [f"{name}.?" for name in accepted("zzzzzz.?") if name not in ("search", "stream")]
    inner = ["drift.band={?}", "drift.power={?}", "drift.mask_hz=[{?}]", "dispersion.dm={?}", "replica.replicas=[{?}]"]
    found = {table: accepted(table) for table in tables + [f"search.{table}" for table in inner]}
    of_any_kind = {key for kind in ("drift", "dispersion", "replica") for key in accepted(f"search.{kind}.?")}
    return found | {"search.?": sorted(of_any_kind)}


def python_interface():
    """Every public name, with how a caller passes each parameter and what it defaults to."""

    def parameters(function):
        described = {}
        for place, each in enumerate(inspect.signature(function).parameters.values()):
            passed = "keyword" if each.kind == each.KEYWORD_ONLY else f"position {place}"
            if each.kind != each.VAR_KEYWORD:
                described[each.name] = passed + (", required" if each.default is each.empty else f" = {each.default!r}")
        return described

    found = {}
    for module in (dechirp, dechirp.plot):
        for name in module.__all__:
            thing, path = getattr(module, name), f"{module.__name__}.{name}"
            found[path] = parameters(thing) if inspect.isfunction(thing) or thing is dechirp.Sender else {}
            if inspect.isclass(thing):
                annotated = [field for base in thing.__mro__ for field in inspect.get_annotations(base)]
                for member in {*dir(thing), *annotated}:
                    if not member.startswith("_") or member in ("__enter__", "__iter__", "__next__"):
                        value = getattr(thing, member, None)
                        found[f"{path}.{member}"] = parameters(value) if inspect.isfunction(value) else {}
    return found
