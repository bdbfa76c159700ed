"""Rewrites the fixtures from a release's programs and this checkout's presets and Python package.

Usage: .venv/bin/python tests/released/record.py BIN_FOLDER
"""

import contextlib
import json
import os
import re
import shutil
import sys
import tempfile
from pathlib import Path

if len(sys.argv) != 2:
    sys.exit(__doc__)
HERE = Path(__file__).resolve().parent
os.environ |= {"DECHIRP_BIN": sys.argv[1], "DECHIRP_TEST_BACKEND": "cpu"}
sys.path[:0] = [str(HERE.parent / "outside"), str(HERE.parents[1] / "clients/python/src")]

import released  # noqa: E402
import zmq  # noqa: E402
from harness import Service  # noqa: E402


def emptied(name):
    shutil.rmtree(HERE / name, ignore_errors=True)
    (HERE / name).mkdir()
    return HERE / name


def write_json(name, value):
    (HERE / name).write_text(json.dumps(value, indent=1, sort_keys=True) + "\n")


def write_lines(path, objects):
    path.write_text("".join(json.dumps(each) + "\n" for each in objects))


def record(stack):
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="dechirp-")))
    os.environ["DECHIRP_RUNTIME_DIR"] = str(folder)
    context = zmq.Context()
    stack.callback(context.destroy, 0)

    def start_service(config, *overrides, topics):
        service = Service(Path(tempfile.mkdtemp(dir=folder)), context, config, overrides, {})
        stack.enter_context(service.process)
        stack.callback(service.process.kill)
        service.subscribe(topics)
        return service

    detections, stored, dump, presets = map(emptied, ("detections", "stored", "dump", "presets"))
    for name, scene in released.SCENES.items():
        write_lines(detections / f"{name}.jsonl", scene.detections(folder))
    for name, power in released.STORES:
        shutil.move(released.SCENES[name].store(folder, power), stored)

    meta = released.dump(start_service, Path(tempfile.mkdtemp(dir=folder)))
    shutil.copyfile(meta.with_suffix(".sigmf-data"), dump / meta.with_suffix(".sigmf-data").name)
    # The overrides name this run's ipc endpoints.
    (dump / meta.name).write_text(re.sub(r"ipc://.*/", "ipc:///run/dechirp/", meta.read_text()))

    for path in HERE.parents[1].glob("config/*.toml"):
        shutil.copy(path, presets)
    write_json("messages.json", released.messages(start_service, Path(tempfile.mkdtemp(dir=folder))))
    write_json("flags.json", released.flags())
    write_json("keys.json", released.configuration_keys())
    write_json("python.json", released.python_interface())


with contextlib.ExitStack() as cleanup:
    record(cleanup)
