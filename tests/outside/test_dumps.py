"""Dumps of the service's history: what they hold, that they replay, and that no disk can harm the service."""

import itertools
import json
import shutil
import signal
import wave
from pathlib import Path

import numpy as np
import pytest
from disk import FaultyDisk
from harness import ctl, run, search, set_arguments
from signals import CENTER_HZ, CONFIG, FRAME, RATE_HZ, on_the_wire, stream

NOON_NS = 1_900_000_000_123_456_789
NO_SEARCH = CONFIG.split("[[search]]")[0]
TOPICS = ("detection/", "event/")
DUMP = '\n[dump]\nfolder = "dumps"\n'
SHORT = DUMP + "before_s = 0.002\nafter_s = 0.001\n"


def outcomes(service, count):
    """The events of all dumps so far, once there are that many."""
    while len(ends := service.events("dump", "dump_failed")) < count:
        service.wait_for(lambda seen: seen.topic == "event/")
    assert len(ends) == count, ends
    return ends


def send_from(service, samples, first, end, offset=0):
    """Sends part of a stream in blocks of 1 ms, with indices and times."""
    for start in range(first, end, 1000):
        block = samples[start : min(start + 1000, end)]
        service.send(block.tobytes(), index=offset + start, time_ns=NOON_NS + 1000 * start)


def metadata(event):
    assert event["kind"] == "dump", event
    return json.loads(Path(event["detail"]).read_text())


def assert_replays(config, event, live):
    assert live
    replayed = search(config, event["detail"])
    assert len(replayed) == len(live)
    for found, original in zip(replayed, live, strict=True):
        # After a gap, the live noise estimate reaches back past the start of the dump.
        slack = {"snr_db": 5e-3, "log10_p": 5e-3, "rate_hz_per_s": 1e-4, "frequency_hz": 1e-8}
        slack |= {"sigma": 5e-3, "start_frequency_hz": 1e-8}
        measured = {key: pytest.approx(original[key], rel=slack[key]) for key in slack if key in original}
        assert found == original | measured | {"seq": found["seq"]}


def test_dumps_are_whole_though_one_job_is_longer_than_the_history(start_service):
    service = start_service(CONFIG + SHORT + "history_s = 0.01\nmerge_s = 0\n", topics=TOPICS)
    frames = range(50, 600, 50)
    service.send(on_the_wire(stream(600, frames)).tobytes(), end=True)
    assert [(end["kind"], end["samples"]) for end in outcomes(service, len(frames))] == [("dump", 3000)] * len(frames)


@pytest.mark.parametrize(("sample_format", "sideband"), [("cf32_le", "upper"), ("cu8", "lower")])
def test_a_dump_across_a_gap_is_valid_sigmf_and_replays_the_same(start_service, folder, sample_format, sideband):
    import sigmf

    signal_in_noise = stream(100, [60])
    samples = on_the_wire(signal_in_noise if sideband == "upper" else signal_in_noise.conj(), sample_format)
    overrides = [f"input.format={sample_format}", f"input.sideband={sideband}"]
    service = start_service(CONFIG + DUMP, *overrides, topics=TOPICS)
    offset = 2**40
    send_from(service, samples, 0, 50_000, offset)
    send_from(service, samples, 53_000, len(samples), offset)
    service.send(end=True)
    (event,) = outcomes(service, 1)

    recording = sigmf.fromfile(event["detail"])
    recording.validate()
    meta = metadata(event)
    first, second = meta["captures"]
    start = first["core:global_index"] - offset
    assert start <= (60 - 32) * FRAME and first["core:sample_start"] == 0
    assert second == {
        "core:sample_start": 50_000 - start,
        "core:global_index": offset + 53_000,
        "core:frequency": CENTER_HZ,
        "core:datetime": "2030-03-17T17:46:40.176456789Z",
    }
    data = Path(event["detail"]).with_suffix(".sigmf-data").read_bytes()
    assert data == np.delete(samples, slice(50_000, 53_000), axis=0)[start : start + event["samples"]].tobytes()
    (annotation,) = meta["annotations"]
    assert (annotation["core:sample_start"], annotation["core:sample_count"]) == (60 * FRAME - 3000 - start, FRAME)
    assert [annotation["dechirp:detection"] | {"seq": 0}] == service.detections()
    assert meta["global"]["dechirp:settings"] == CONFIG + DUMP and meta["global"]["dechirp:samples_missing"] == 3000
    assert set(overrides) <= set(meta["global"]["dechirp:overrides"])
    assert_replays(folder / "site.toml", event, service.detections())


def dispersed_pulse(samples):
    offset_mhz = np.fft.fftfreq(samples, 1e6 / RATE_HZ)
    center_mhz = CENTER_HZ / 1e6
    turns = 1e6 / 2.41e-4 * 0.5 * offset_mhz**2 / (center_mhz**2 * (center_mhz + offset_mhz))
    return 10 * np.roll(np.fft.ifft(np.exp(2j * np.pi * turns)), samples * 3 // 4)


def echo(samples):
    time_s = np.arange(3000) / RATE_HZ
    return 0.2 * np.roll(np.pad(np.exp(1j * np.pi * 1e5 / 0.003 * time_s**2), (0, samples - 3000)), samples * 3 // 4)


@pytest.mark.parametrize(
    ("keys", "make_signal"),
    [
        ('kind = "dispersion"\ndm = [0.4, 0.5]\nmax_width = 8', dispersed_pulse),
        ('kind = "replica"\nreplicas = ["sweep:0:1e5:0.003"]\nband = { center_hz = 100.05e6, width_hz = 2e5 }', echo),
    ],
)
def test_the_default_window_is_enough_to_find_the_same_signal(start_service, folder, keys, make_signal):
    config = NO_SEARCH + f'[[search]]\nname = "a"\nfalse_alarms_per_hour = 0.01\n{keys}' + DUMP
    service = start_service(config, topics=TOPICS)
    samples = stream(2000, ()) + make_signal(2000 * FRAME)
    service.play(on_the_wire(samples), block=20_000, time_ns=NOON_NS)
    (event,) = outcomes(service, 1)
    assert event["index"] > 0 and metadata(event)["global"]["dechirp:samples_missing"] == 0
    assert_replays(folder / "site.toml", event, service.detections())


@pytest.mark.parametrize(("merge_s", "groups"), [(10, [[7, 9, 11], [40]]), (0.006, [[7, 9], [9, 11], [40]])])
def test_overlapping_triggers_share_a_dump(start_service, merge_s, groups):
    service = start_service(CONFIG + DUMP + f"before_s = 0.003\nafter_s = 0.0008\nmerge_s = {merge_s}", topics=TOPICS)
    service.play(on_the_wire(stream(60, [7, 9, 11, 40])))
    notes = [metadata(event)["annotations"] for event in outcomes(service, len(groups))]
    assert [[note["dechirp:detection"]["index"] // FRAME for note in dump] for dump in notes] == groups


@pytest.mark.parametrize("rule", ["searches = []", "max_log10_p = -1000"])
def test_only_chosen_detections_trigger_and_requests_are_met_or_refused(start_service, folder, rule):
    service = start_service(CONFIG + SHORT + rule, topics=TOPICS)
    assert "empty" in ctl("dump", status=2).stderr
    samples = on_the_wire(stream())
    service.play(samples, time_ns=NOON_NS)
    refusals = [
        ("--time=1970-01-01T00:00:00Z", "too long ago"),
        ("--time=2100-01-01T00:00:00Z", "in the future"),
        ("--index=1000000", "in the future"),
        ("--duration=100", "longer than the history"),
        ("--epoch=3", "epochs 0 to 0"),
    ]
    for flag, cause in refusals:
        assert cause in ctl("dump", flag, status=2).stderr

    comment = 'a "chirp" <b>\\ é'
    flags = ["--time=2030-03-17T17:46:40.130456789Z", "--duration=0.004", "--comment", comment]
    paths = [Path(ctl("dump", *flags).stdout.strip()) for _ in range(2)]
    assert sorted(folder.glob("dumps/*.sigmf-meta")) == sorted(set(paths)) and paths[0] != paths[1]
    assert paths[0].with_suffix(".sigmf-data").read_bytes() == samples[5000:9000].tobytes()
    meta = metadata(outcomes(service, 8)[-1])
    assert meta["global"]["core:description"] == comment and len(meta["annotations"]) == 1
    service.wait_for_status(dumps_written=2, dumps_failed=6)


def test_a_reload_changes_the_triggers_and_the_settings_on_record(start_service, write_config):
    service = start_service(CONFIG + SHORT + "searches = []", topics=TOPICS)
    service.play(on_the_wire(stream()))
    write_config(CONFIG + SHORT)
    ctl("reload")
    service.play(on_the_wire(stream()))
    fields = metadata(outcomes(service, 1)[0])["global"]
    assert (fields["dechirp:epoch"], fields["dechirp:settings"]) == (1, CONFIG + SHORT)


def test_searches_that_are_renamed_in_mid_stream_lose_no_dump(start_service, write_config):
    config = CONFIG.replace(f"hop = {FRAME}", f"hop = {FRAME // 2}") + DUMP
    service = start_service(config, topics=TOPICS)
    # Each piece ends in a chirp, whose detection is held back for the next frame.
    piece = on_the_wire(stream(8, [3, 7]))
    sent = 0
    for number in range(8):
        write_config(config.replace('"chirps"', f'"chirps{number}"'))
        service.process.send_signal(signal.SIGHUP)
        while not service.detections(f"chirps{number}/"):
            service.send(piece.tobytes())
            service.wait_for(lambda seen, start=sent: seen.fields.get("index", 0) > start)
            sent += len(piece)
    service.send(piece.tobytes(), end=True)
    service.wait_until_drained(sent + len(piece))

    found = {(detection["search"], detection["index"]) for detection in service.detections()}
    missing = set(found)
    for count in itertools.count(1):
        notes = [note["dechirp:detection"] for note in metadata(service.wait_for_event("dump", count))["annotations"]]
        assert not service.events("dump_failed")
        missing -= {(note["search"], note["index"]) for note in notes}
        if not missing:
            break


def test_a_reload_that_needs_more_history_warns_once(start_service, write_config):
    service = start_service(CONFIG + SHORT)
    write_config(CONFIG + DUMP + "before_s = 3")
    assert "until a restart" in ctl("reload").stdout
    assert service.log.count("until a restart") == 1


def test_a_recorded_replica_sizes_the_history(start_service, folder):
    with wave.open(str(folder / "long.wav"), "wb") as replica:
        replica.setparams((2, 2, 8000, 0, "NONE", ""))
        replica.writeframes(on_the_wire(stream(24, ()), "ci16_le").tobytes())
    config = NO_SEARCH + '[[search]]\nname = "a"\nkind = "replica"\nreplicas = ["long.wav"]' + DUMP
    service = start_service(config, "input.sample_rate_hz=8000")
    service.play(on_the_wire(stream(1, ())))
    ctl("dump", "--duration=12")


def test_without_a_search_a_request_takes_a_second_and_remakes_a_removed_folder(start_service, folder):
    service = start_service(NO_SEARCH + DUMP, "input.sample_rate_hz=8000")
    samples = on_the_wire(stream())
    service.play(samples)
    for _ in range(2):
        assert Path(ctl("dump").stdout.strip()).with_suffix(".sigmf-data").read_bytes() == samples[-8000:].tobytes()
        shutil.rmtree(folder / "dumps")


def test_the_last_status_counts_the_dumps_written_at_the_stop(start_service):
    service = start_service(CONFIG + DUMP + "after_s = 5", topics=TOPICS)
    send_from(service, on_the_wire(stream()), 0, 20_000)
    service.wait_for(lambda seen: seen.topic.startswith("detection/"))
    service.process.terminate()
    service.wait_for_status(dumps_written=1)


def test_a_stream_that_falls_silent_still_gets_its_dump(start_service):
    service = start_service(CONFIG + DUMP + "after_s = 5", topics=TOPICS)
    send_from(service, on_the_wire(stream()), 0, 20_000)
    assert outcomes(service, 1)[0]["samples"] == 20_000


@pytest.mark.parametrize(("when_full", "kept"), [("refuse", [10, 20]), ("remove_oldest", [20, 30])])
def test_the_quota_touches_only_our_dumps(start_service, folder, when_full, kept):
    service = start_service(CONFIG + SHORT + f'quota_mb = 0.06\nwhen_full = "{when_full}"', topics=TOPICS)
    service.play(on_the_wire(stream()))
    outcomes(service, 1)
    dumps = folder / "dumps"
    for path in dumps.iterdir():
        path.rename(path.with_stem("dump_saved"))
    (dumps / "notes.txt").write_bytes(bytes(100_000))
    foreign = {path: path.read_bytes() for path in dumps.iterdir()}

    service.play(on_the_wire(stream(40, [10, 20, 30])))
    last = outcomes(service, 4)[-1]
    assert ("dump.quota_mb" in last["detail"]) == (last["kind"] == "dump_failed") == (when_full == "refuse")
    ours = [json.loads(path.read_text()) for path in set(dumps.glob("*-meta")) - set(foreign)]
    assert sorted(meta["annotations"][0]["dechirp:detection"]["index"] // FRAME for meta in ours) == kept
    assert all(path.read_bytes() == content for path, content in foreign.items())
    assert len(list(dumps.iterdir())) == len(foreign) + 4


@pytest.mark.parametrize(("fault", "cause"), [("slow", "dump.memory_mb"), ("full", "No space left on device")])
def test_a_bad_disk_is_reported_and_costs_no_sample(start_service, folder, fault, cause):
    disk = FaultyDisk(folder)
    config = CONFIG + SHORT + "memory_mb = 0.03"
    service = start_service(config, "input.on_overload=drop", topics=TOPICS, env=disk.env)
    disk.spoil(fault)
    service.play(on_the_wire(stream()))
    if fault == "slow":
        disk.wait_for_a_stuck_write()
    else:
        outcomes(service, 1)
    # In all, more than the buffer holds.
    for _ in range(3):
        status = service.play(on_the_wire(stream(400, [390])), block=10_000)
    assert status["samples_dropped"] == 0 and len(service.detections()) == 4
    failures = outcomes(service, 3 if fault == "slow" else 4)
    assert all(event["kind"] == "dump_failed" and cause in event["detail"] for event in failures)
    assert len(list((folder / "dumps").iterdir())) == (fault == "slow")

    disk.mend(fault)
    outcomes(service, 4)
    service.play(on_the_wire(stream()))
    assert len(metadata(outcomes(service, 5)[-1])["annotations"]) == 1


@pytest.mark.parametrize("end", ["kill in a write", "kill between renames", "stop in a write"])
def test_an_unfinished_dump_never_appears_and_is_cleared_at_the_next_start(start_service, folder, end):
    disk = FaultyDisk(folder)
    service = start_service(CONFIG + SHORT, topics=TOPICS, env=disk.env)
    service.play(on_the_wire(stream()))
    outcomes(service, 1)
    whole = set((folder / "dumps").iterdir())

    disk.spoil("slow" if "write" in end else "kill.sigmf-meta")
    service.send(on_the_wire(stream()).tobytes(), end=True)
    if "write" in end:
        disk.wait_for_a_stuck_write()
        service.process.send_signal(signal.SIGKILL if "kill" in end else signal.SIGTERM)
    assert service.process.wait() == (-signal.SIGKILL if "kill" in end else 0)
    assert "kill" in end or "1 dump(s) were given up" in service.log
    left = set((folder / "dumps").iterdir()) - whole
    assert left and not any(path.suffix == ".sigmf-meta" for path in left)

    start_service(CONFIG + SHORT)
    assert set((folder / "dumps").iterdir()) == whole


@pytest.mark.parametrize(
    ("keys", "remedy"),
    [
        ('searches = ["chirp"]', '"chirps"'),
        ("max_log10_p = 20", "such as -20"),
        ("before_s = 2\nhistory_s = 1", "at least 2.0"),
        ("before_s = 3000", "4 GiB"),
        ("quota_mb = 0.001", "Raise dump.quota_mb"),
        ("memory_mb = 0.001", "Raise dump.memory_mb"),
    ],
)
def test_settings_that_could_give_no_dump_are_refused(start_service, write_config, keys, remedy):
    start_service(CONFIG + DUMP)
    config = write_config(CONFIG + DUMP + keys)
    assert remedy in run("dechirpd", "--config", config, "--check", status=2).stderr
    assert remedy in ctl("reload", status=2).stderr


@pytest.mark.parametrize(("keys", "remedy"), [("quota_mb = 0.001", "Raise dump.quota_mb"), ("", "its own dump.folder")])
def test_a_service_that_could_not_dump_does_not_start(start_service, write_config, folder, keys, remedy):
    if not keys:
        start_service(CONFIG + DUMP)
    endpoints = [f"input.endpoint=ipc://{folder}/in", f"output.endpoint=ipc://{folder}/out"]
    arguments = set_arguments([*endpoints, f"service.control={folder}/control"])
    assert remedy in run("dechirpd", "--config", write_config(CONFIG + DUMP + keys), *arguments, status=2).stderr
