"""Programs written against the release keep working, and what it stored still opens. Later versions may only add."""

import csv
import json
import struct
import tomllib

import dechirp
import numpy as np
import pytest
import released
from dechirp.plot import dump_detections, plot_detection
from harness import ROOT, run, search
from recordings import info, written
from released import FIXTURES, SCENES, STORES

# What rounding in single precision can change, on any CPU or device. All else must be equal.
SLACK = {
    "snr_db": {"abs": 1e-3},
    "log10_p": {"rel": 2e-4},
    "sigmas": {"abs": 0.02},
    "rate_hz_per_s": {"abs": 1000},
    "frequency_hz": {"abs": 0.2},
    "core:freq_lower_edge": {"abs": 1},
    "core:freq_upper_edge": {"abs": 1},
    "dm": {"abs": 1e-4},
    "doppler_hz": {"abs": 0.1},
}
CAND_COLUMNS = ["sigmas", "index", "time_s", "filter", "dm_trial", "dm", "members", "begin", "end"]
(DUMP,) = FIXTURES.glob("dump/*.sigmf-meta")


def assert_keeps(new, old, path=()):
    """`new` has all that `old` has, and perhaps more keys."""
    if isinstance(old, dict):
        assert not old.keys() - new.keys(), path
        for key, value in old.items():
            assert_keeps(new[key], value, (*path, key))
    elif isinstance(old, list):
        assert len(new) == len(old), path
        for place, value in enumerate(old):
            assert_keeps(new[place], value, (*path, place))
    else:
        assert type(new) is type(old), path
        assert new == (pytest.approx(old, **SLACK.get(path[-1], {"rel": 1e-14})) if type(old) is float else old), path


def assert_same_powers(new, old, name):
    assert (new.dtype, new.shape) == (old.dtype, old.shape), name
    np.testing.assert_allclose(new, old, rtol=1e-3, atol=1e-4 * np.nanmedian(old), err_msg=name)


def by_search(detections):
    """Searches keep their own order, but take turns as their jobs happen to finish."""
    names = {found["search"] for found in detections}
    return {name: [found for found in detections if found["search"] == name] for name in names}


def assert_same_detections(new, old):
    assert old and len(new) == len(old)
    assert_keeps(by_search(new), by_search(old))


def read_json(path):
    return json.loads(path.read_text())


def read_lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def read_csv(path):
    with path.open(newline="") as file:
        rows = csv.DictReader(file)
        return rows.fieldnames, [{key: float(c) if c and key in SLACK else c for key, c in row.items()} for row in rows]


def read_cand(path):
    rows = [zip(CAND_COLUMNS, line.split("\t"), strict=True) for line in path.read_text().splitlines()]
    return [{key: float(cell) if key in SLACK else cell for key, cell in row} for row in rows]


def read_sigproc(path):
    with path.open("rb") as file:

        def number(code):
            return struct.unpack(code, file.read(struct.calcsize(code)))[0]

        def text():
            return file.read(number("<i")).decode()

        assert text() == "HEADER_START"
        header = {}
        while (key := text()) != "HEADER_END":
            whole = key in ("telescope_id", "machine_id", "data_type", "barycentric", "nchans", "nbits", "nifs")
            header[key] = text() if key in ("source_name", "rawdatafile") else number("<i" if whole else "<d")
        return header, np.frombuffer(file.read(), "<f4")


@pytest.mark.parametrize("backend", ["cpu", "opencl"])
@pytest.mark.parametrize("name", SCENES)
def test_the_same_signal_gives_the_same_detections(folder, name, backend):
    assert_same_detections(SCENES[name].detections(folder, backend), read_lines(FIXTURES / f"detections/{name}.jsonl"))


@pytest.mark.parametrize(("name", "power"), STORES)
def test_the_same_signal_is_stored_as_the_same_files(folder, name, power):
    store = SCENES[name].store(folder, power)
    files = sorted((FIXTURES / "stored" / store.name).iterdir())
    assert [path.name for path in files] == sorted(path.name for path in store.iterdir())
    for old in files:
        new = store / old.name
        if old.name == "detections.jsonl":
            assert_same_detections(read_lines(new), read_lines(old))
        elif old.suffix == ".csv":
            (columns, rows), (old_columns, old_rows) = read_csv(new), read_csv(old)
            assert columns[: len(old_columns)] == old_columns
            assert_same_detections(rows, old_rows)
        elif old.suffix == ".npy":
            assert_same_powers(np.load(new), np.load(old), old.name)
        elif old.suffix in (".fil", ".tim"):
            (header, values), (old_header, old_values) = read_sigproc(new), read_sigproc(old)
            assert_keeps(header, old_header, (old.name,))
            assert_same_powers(values, old_values, old.name)
        else:
            read = {".json": read_json, ".jsonl": read_lines, ".cand": read_cand}[old.suffix]
            assert_keeps(read(new), read(old), (old.name,))


def test_the_client_reads_every_stored_detection():
    paths = [*FIXTURES.glob("detections/*.jsonl"), *FIXTURES.glob("stored/*/detections.jsonl")]
    classes = set()
    for line in (line for path in paths for line in path.read_text().splitlines()):
        detection, fields = dechirp.parse_detection(line), json.loads(line)
        fields.pop("format_version", None)
        assert {key: getattr(detection, key) for key in fields} == fields
        classes.add(type(detection))
    assert classes == {dechirp.Chirp, dechirp.Pulse, dechirp.Match}


def test_a_released_dump_opens_and_gives_its_detection(write_config):
    meta = read_json(DUMP)
    config = write_config(meta["global"]["dechirp:settings"])
    replayed = search(config, DUMP, *released.as_released(config))
    assert_same_detections(replayed, [note["dechirp:detection"] for note in meta["annotations"]])

    (detection,) = dump_detections(DUMP)
    assert detection.fields == meta["annotations"][0]["dechirp:detection"]
    assert plot_detection(DUMP, detection).axes


@pytest.mark.parametrize("name", ["gqrx_roof_test_433000000_1000000_fc.raw", "gqrx_20240301_120000_433e6_1e6_fc32.raw"])
def test_a_name_that_the_release_understood_still_gives_its_facts(folder, name):
    facts = info(written(folder / name, bytes(8)))
    assert (facts["format"], facts["sample rate"], facts["centre frequency"]) == (
        "cf32_le",
        "1000000 Hz",
        "433000000 Hz",
    )


def test_bare_samples_beside_notes_of_any_kind_are_still_bare(folder):
    written(folder / "night.inf", b"Telescope = the one on the roof\n")
    facts = info(written(folder / "night.dat", bytes([1, 2, 3, 4])), "--format=ci8")
    assert (facts["kind"], facts["first values"]) == ("bare samples", "1+2j, 3+4j")


def test_a_new_dump_has_all_that_a_released_one_has(start_service, folder):
    path = released.dump(start_service, folder)
    assert path.name == DUMP.name
    assert path.with_suffix(".sigmf-data").read_bytes() == DUMP.with_suffix(".sigmf-data").read_bytes()
    new, old = read_json(path), read_json(DUMP)
    assert_keeps(released.shape_of(new), released.shape_of(old))
    for key in ("core:version", "core:recorder", "core:extensions", "dechirp:overrides"):
        del old["global"][key]
    assert_keeps(new, old)


def test_messages_routes_and_metrics_keep_their_keys(start_service, folder):
    assert_keeps(released.messages(start_service, folder), read_json(FIXTURES / "messages.json"))


@pytest.mark.parametrize(("name", "listed"), [("flags", released.flags), ("keys", released.configuration_keys)])
def test_no_flag_or_configuration_key_is_lost(name, listed):
    new, old = listed(), read_json(FIXTURES / f"{name}.json")
    assert old and [(where, word) for where, words in old.items() for word in words if word not in new[where]] == []


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("presets/*.toml")), ids=lambda path: path.stem)
def test_a_preset_keeps_its_searches_and_a_copy_of_the_released_one_is_valid(path):
    def kinds(file):
        return {table["name"]: table["kind"] for table in tomllib.loads(file.read_text())["search"]}

    assert_keeps(kinds(ROOT / "config" / path.name), kinds(path))
    run("dechirpd", "--config", path, "--check")


def test_the_python_package_keeps_its_names_and_parameters():
    new, old = released.python_interface(), read_json(FIXTURES / "python.json")
    assert_keeps(new, old)
    added = [(name, key, passed) for name in old for key, passed in new[name].items() if key not in old[name]]
    assert [parameter for parameter in added if parameter[-1].endswith("required")] == []
