"""`dechirp.cluster.search` on Dask workers in processes of their own, which listen on loopback alone."""

import contextlib
import gzip
import json
import logging
import os
import signal
import tomllib

import dask
import dechirp
import dechirp.cluster
import pytest
import shard_scenes as scenes
from distributed import Client, LocalCluster, WorkerPlugin
from harness import BACKEND, PATIENCE_S, search
from test_streams import TWO_DEVICES

CONFIG = tomllib.loads(scenes.DRIFT + scenes.PULSES) | {"compute": {"backend": BACKEND}}
LOOPBACK = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": "127.0.0.1:0"}


@contextlib.contextmanager
def two_workers():
    scheduler = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    cluster = LocalCluster(n_workers=2, threads_per_worker=1, scheduler_kwargs=scheduler, **LOOPBACK)
    # Or else the cluster gives up on a worker that is slow to start again.
    patient = dask.config.set({"distributed.deploy.lost-worker-timeout": PATIENCE_S})
    with patient, cluster, Client(cluster) as client:
        yield client


@pytest.fixture(scope="module")
def client():
    with two_workers() as client:
        yield client


def fields(found):
    return [one.fields for one in found]


def once(marker):
    """True in the first call, of whichever process."""
    try:
        os.close(os.open(marker, os.O_CREAT | os.O_EXCL))
    except FileExistsError:
        return False
    return True


def spoil_shards(folder):
    """On a worker: shard 1 kills the first that takes it, and shard 2 fails once."""
    import _dechirp

    search_shard = _dechirp.search_shard

    def spoilt(*arguments):
        if arguments[6] == "1/5" and once(folder / "killed"):
            os.kill(os.getpid(), signal.SIGKILL)
        if arguments[6] == "2/5" and once(folder / "failed"):
            raise OSError("the disk is away")
        return search_shard(*arguments)

    _dechirp.search_shard = spoilt


def test_files_and_shards_give_what_one_process_finds(client, folder):
    paths = [str(scenes.drifting_lines(folder).rename(folder / "first.fil")), scenes.drifting_lines(folder, 24)]
    config = folder / "site.toml"
    config.write_text(scenes.LINES)
    overrides = [f"compute.backend={BACKEND}"]
    steps = []
    found = dechirp.cluster.search(
        paths, config, client, overrides=overrides, shards=3, progress=lambda *step: steps.append(step)
    )
    assert list(found) == paths and steps == [(done, 8) for done in range(1, 9)]
    for path in paths:
        assert fields(found[path]) == fields(dechirp.search(path, config=config, overrides=overrides)) != []
        assert isinstance(found[path][0], dechirp.Chirp)


def test_a_resumed_run_searches_only_what_is_missing(client, folder):
    path, kept = scenes.band(folder), folder / "kept"
    whole = fields(dechirp.search(path, config=CONFIG))
    assert fields(dechirp.cluster.search(path, CONFIG, client, folder=kept)[path]) == whole
    first, second = sorted(kept.glob("*.part"))
    written = first.stat().st_ino, first.stat().st_mtime_ns
    second.unlink()
    signals = dechirp.cluster.search(path, CONFIG, client, folder=kept, signals=True)[path]
    assert fields(signals) == fields(dechirp.search(path, config=CONFIG, signals=True))
    assert (first.stat().st_ino, first.stat().st_mtime_ns) == written and second.exists()

    stricter = ["search.chirps.threshold_db=20"]
    found = dechirp.cluster.search(path, CONFIG, client, folder=kept, overrides=stricter)[path]
    assert fields(found) == fields(dechirp.search(path, config=CONFIG, overrides=stricter)) != whole


@pytest.mark.parametrize(("named", "packed"), [(".sigmf-meta", False), (".sigmf-data", False), ("", False), ("", True)])
def test_a_resumed_run_sees_a_change_in_any_file_of_a_recording(client, folder, named, packed):
    meta = scenes.band(folder)
    path, data = meta.with_suffix(named), meta.with_suffix(".sigmf-data")
    samples = data.read_bytes()
    data.unlink()

    def store(samples):
        if packed:
            data.with_suffix(".sigmf-data.gz").write_bytes(gzip.compress(samples, 1))
        else:
            data.write_bytes(samples)

    def resume():
        found = fields(dechirp.cluster.search(path, CONFIG, client, folder=folder / "kept")[path])
        assert found == fields(dechirp.search(path, config=CONFIG))
        return found

    store(samples)
    first = resume()
    store(samples[:-100_000] + samples[:100_000])
    second = resume()
    description = json.loads(meta.read_text())
    description["captures"][0]["core:frequency"] += 1e3
    meta.write_text(json.dumps(description))
    assert first != second != resume()


def test_a_damaged_part_is_searched_again_and_named(client, folder, caplog):
    path, kept = scenes.band(folder), folder / "kept"

    def resume():
        caplog.clear()
        with caplog.at_level(logging.WARNING, "dechirp"):
            found = dechirp.cluster.search(path, CONFIG, client, folder=kept, shards=3, retries=0)[path]
        return fields(found), [part for part in sorted(kept.glob("*.part")) if f"{part} was damaged" in caplog.text]

    whole, named = resume()
    assert whole != [] and named == []
    cut, altered, _ = sorted(kept.glob("*.part"))
    os.truncate(cut, 500)
    altered.write_bytes(altered.read_bytes().replace(b'"epoch":0', b'"epoch":1', 1))
    assert resume() == (whole, [cut, altered])
    assert resume() == (whole, [])


def test_a_stream_is_chosen_and_resumed_by_its_name(client, folder):
    path, config = scenes.band(folder), tomllib.loads(scenes.TWO_STREAMS) | {"compute": {"backend": BACKEND}}
    for stream, searches in {"north": {"chirps", "echoes"}, "south": {"chirps"}}.items():
        found = dechirp.cluster.search(path, config, client, stream=stream, folder=folder / "kept")[path]
        assert {(one["stream"], one["search"]) for one in fields(found)} == {(stream, name) for name in searches}


def test_a_bad_recording_is_raised_after_the_others_are_kept_and_their_losses_told(client, folder, caplog):
    paths = [folder / "absent.fil", scenes.band(folder)]
    capped = ["search.chirps.max_detections_per_s=2"]
    with pytest.raises(ValueError, match="absent.fil") as raised, caplog.at_level(logging.WARNING, "dechirp"):
        dechirp.cluster.search(paths, CONFIG, client, folder=folder / "kept", overrides=capped, retries=0)
    assert "1 of 2 recordings failed" in raised.value.__notes__[-1]
    assert len(list(folder.glob("kept/*.part"))) == 1
    assert f'{paths[1]}: search "chirps": max_detections_per_s withheld' in caplog.text
    for wrong in ({"shards": 0}, {"retries": -1}, {"shard_by": "beam"}, {"preset": "frb"}, {"overrides": "a=1"}):
        with pytest.raises(ValueError):
            dechirp.cluster.search(paths, CONFIG, client, **wrong)
    with pytest.raises(TypeError, match="Client"):
        dechirp.cluster.search(paths, CONFIG, client.scheduler.address)


def test_wrong_input_fails_no_task_on_a_worker(client, folder):
    logs_before = client.get_worker_logs()
    with pytest.raises(ValueError, match="fbr"):
        dechirp.cluster.search(scenes.band(folder), None, client, preset="fbr", shards=3)
    assert str(client.get_worker_logs()).count("Compute Failed") == str(logs_before).count("Compute Failed")


def test_a_recording_that_a_worker_could_not_open_is_tried_again(client, folder):
    path, away = scenes.band(folder), folder / "away"

    class Unmounter(WorkerPlugin):
        """The file is away for the whole of the first task."""

        def transition(self, key, start, finish, **_):
            if finish == "executing" and once(folder / "hidden"):
                path.rename(away)
            elif start == "executing" and away.exists():
                away.rename(path)

    client.register_plugin(Unmounter(), name="unmounter")
    found = dechirp.cluster.search(path, CONFIG, client, shards=1, retries=1)[path]
    client.unregister_worker_plugin("unmounter")
    assert (folder / "hidden").exists()
    assert fields(found) == fields(dechirp.search(path, config=CONFIG))


def test_a_killed_worker_and_a_failed_task_change_nothing(client, folder):
    class Spoiler(WorkerPlugin):
        def setup(self, worker):
            spoil_shards(folder)

    client.register_plugin(Spoiler())
    path = scenes.band(folder)
    found = dechirp.cluster.search([path], CONFIG, client, shards=5)[path]
    assert (folder / "killed").exists() and (folder / "failed").exists()
    assert fields(found) == fields(dechirp.search(path, config=CONFIG))


def test_workers_take_a_device_each_and_a_dead_ones_is_free_again(folder, monkeypatch):
    path, config = scenes.band(folder), folder / "site.toml"
    config.write_text(scenes.DRIFT)
    on_device = ["compute.backend=opencl", "compute.failover=false", "compute.timeout_s=150"]
    for name, value in (TWO_DEVICES | {"TMPDIR": str(folder)}).items():
        monkeypatch.setenv(name, value)
    whole = search(config, path, *on_device)
    with two_workers() as client:
        for kept in (folder / "before", folder / "after"):
            found = dechirp.cluster.search(path, config, client, overrides=on_device, folder=kept)[path]
            assert fields(found) == whole != []
            headings = [json.loads(part.read_text().partition("\n")[0]) for part in kept.glob("*.part")]
            assert sorted(each["overrides"][-1] for each in headings) == ["compute.device=0", "compute.device=1"]
            if kept.name == "before":
                client.restart_workers(list(client.nthreads())[:1], timeout=PATIENCE_S)
                client.wait_for_workers(2, PATIENCE_S)
