"""`dechirp search --dump`, which keeps out of a service's folder."""

import json

import numpy as np
import pytest
from harness import run, search, set_arguments
from signals import CONFIG, FRAME, assert_chirps, on_the_wire, stream

DUMP = '\n[dump]\nfolder = "dumps"\nbefore_s = 0.002\nafter_s = 0.001\nmerge_s = 0\n'


@pytest.fixture
def search_with(folder, write_config):
    def search_with(config, samples, *arguments, status=0):
        samples.tofile(folder / "samples")
        command = ["search", "--config", write_config(config), *set_arguments([]), folder / "samples", *arguments]
        return run("dechirp", *command, status=status)

    return search_with


def test_without_the_option_it_says_that_it_dumps_nothing(search_with, folder):
    assert "needs --dump FOLDER" in search_with(CONFIG + DUMP, on_the_wire(stream())).stderr
    assert not (folder / "dumps").exists()
    assert "dump" not in search_with(CONFIG, on_the_wire(stream())).stderr


def test_a_dump_needs_no_table_and_replays(search_with, folder):
    search_with(CONFIG, on_the_wire(stream(100, [60])), "--dump", folder / "mine")
    (dump,) = (folder / "mine").glob("*.sigmf-meta")
    assert_chirps(search(folder / "site.toml", dump), [60])


def test_every_dump_is_whole_with_little_history_and_memory(search_with, folder):
    frames = [*range(50, 2000, 50), 1998]
    samples = on_the_wire(stream(2000, frames))
    search_with(CONFIG + DUMP + "history_s = 0.01\nmemory_mb = 0.5\n", samples, "--dump", folder / "mine")
    assert not (folder / "dumps").exists()
    dumps = {
        json.loads(meta.read_text())["captures"][0]["core:global_index"]: meta.with_suffix(".sigmf-data")
        for meta in (folder / "mine").glob("*.sigmf-meta")
    }
    assert sorted(dumps) == [frame * FRAME + FRAME // 2 - 2000 for frame in frames]
    for first, data in dumps.items():
        assert np.array_equal(np.fromfile(data, "<f4").reshape(-1, 2), samples[first : first + 3000])


def test_a_services_folder_is_refused(search_with, start_service, folder):
    samples = on_the_wire(stream())
    (folder / "link").symlink_to(folder)
    assert "the service's" in search_with(CONFIG + DUMP, samples, "--dump", f"{folder}/link/dumps/", status=2).stderr
    start_service(CONFIG + DUMP)
    assert "service dumps there" in search_with(CONFIG, samples, "--dump", folder / "dumps", status=2).stderr
    assert not list((folder / "dumps").iterdir())


def test_a_full_quota_removes_nothing_and_fails_the_search(search_with, folder):
    config = CONFIG + DUMP + 'quota_mb = 0.04\nwhen_full = "remove_oldest"\n'
    done = search_with(config, on_the_wire(stream(40, [7, 30])), "--dump", folder / "mine", status=1)
    assert_chirps([json.loads(line) for line in done.stdout.splitlines()], [7, 30])
    assert "1 dump(s) were not written" in done.stderr
    assert [path.stem.rpartition("_")[2] for path in (folder / "mine").glob("*-meta")] == ["5680"]
