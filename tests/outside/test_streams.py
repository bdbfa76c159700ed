"""One service with several streams."""

import json
import signal
import socket
from pathlib import Path

import pytest
import web
import zmq
from harness import ctl, run, search, spy_on_opencl, wait_until
from signals import CONFIG, FRAME, assert_chirps, on_the_wire, stream

INPUT, SEARCH = CONFIG.removeprefix("\n[input]\n").split("\n\n")
SAMPLES = 20 * FRAME
TWO_DEVICES = {"POCL_DEVICES": "pthread pthread", "OCL_ICD_VENDORS": "pocl.icd"}


class Site:
    """Writes the configuration, and sends to its streams."""

    def __init__(self, folder, context):
        self.folder, self.context, self.senders = folder, context, {}

    def write(self, names, rest=SEARCH, **own_keys):
        tables = [
            f'[[stream]]\nname = "{name}"\nendpoint = "ipc://{self.folder}/{name}.in"\n{INPUT}\n'
            + own_keys.get(name, "")
            for name in names
        ]
        path = self.folder / "streams.toml"
        path.write_text("\n" + "\n".join([*tables, rest]))
        return path

    def send(self, name, samples=b"", **header):
        if name not in self.senders:
            self.senders[name] = self.context.socket(zmq.PUSH)
            self.senders[name].connect(f"ipc://{self.folder}/{name}.in")
        self.senders[name].send_multipart([json.dumps(header).encode(), samples])

    def play(self, name, *chirp_frames, **header):
        self.send(name, on_the_wire(stream(chirp_frames=chirp_frames)).tobytes(), end=True, **header)


@pytest.fixture
def site(folder, context):
    return Site(folder, context)


def by_name(status):
    return {each["name"]: each for each in status["streams"]}


def found_in(service, name):
    return [found for found in service.detections() if found["stream"] == name]


def test_each_stream_has_its_own_searches_accounting_and_epochs(site, start_service):
    extra = SEARCH.replace('"chirps"', '"extra"') + 'streams = ["south"]\n[http]\nlisten = "127.0.0.1:0"'
    service = start_service(site.write(["north", "south", "idle"], SEARCH + extra), topics=["detection/", "event/"])
    site.play("north", 3)
    site.send("south", b"odd")
    site.send("south", on_the_wire(stream(chirp_frames=())).tobytes(), index=0)
    site.play("south", 7, index=30 * FRAME)
    site.play("north")
    status = service.wait_until_drained(4 * SAMPLES)

    streams = by_name(status)
    keys = ["samples_received", "samples_lost", "messages_rejected", "epoch"]
    assert {name: [own[key] for key in keys] for name, own in streams.items()} == {
        "north": [2 * SAMPLES, 0, 0, 1],
        "south": [2 * SAMPLES, 10 * FRAME, 1, 0],
        "idle": [0, 0, 0, 0],
    }
    assert (status["samples_lost"], status["messages_rejected"]) == (10 * FRAME, 1)
    assert {each["name"]: each["detections"] for each in status["searches"]} == {"chirps": 2, "extra": 1}
    assert_chirps(found_in(service, "north"), [3])
    assert_chirps(found_in(service, "south"), [37, 37])
    assert [event["stream"] for event in service.events("gap")] == ["south"]

    port = web.port_in(service.log)
    assert f'dechirp_stream_samples_lost_total{{stream="south"}} {10 * FRAME}\n' in web.get(port, "/metrics").text
    assert web.get(port, "/stream?stream=west").status == 404
    row, rejection = (line for line in ctl("status").stdout.splitlines() if line.startswith("  south"))
    assert row.split()[:4] == ["south", "40,960", "0", "10,240"]
    assert rejection.startswith("  south: 1, the last")


def test_streams_come_and_go_with_a_reload_and_the_others_lose_nothing(site, start_service):
    service = start_service(site.write(["stays", "goes", "changes"]))
    samples = on_the_wire(stream(chirp_frames=(7,)))
    cut = 7 * FRAME + 300
    site.send("stays", samples[:cut].tobytes())
    site.play("goes", 2)
    service.wait_for_status(samples_received=cut + SAMPLES)

    site.write(["comes", "stays", "changes"], changes='sideband = "lower"')
    assert "in 3 streams" in ctl("reload").stdout
    site.send("stays", samples[cut:].tobytes(), end=True)
    site.play("comes", 4)
    site.send("changes", on_the_wire(stream(chirp_frames=(5,)).conj()).tobytes(), end=True)
    status = service.wait_until_drained(4 * SAMPLES)

    assert list(by_name(status)) == ["comes", "stays", "changes"]
    assert status["samples_dropped"] == 0
    for name, frame in {"stays": 7, "goes": 2, "comes": 4, "changes": 5}.items():
        assert_chirps(found_in(service, name), [frame])


def test_a_reload_counts_once_however_many_streams_take_it(site, start_service):
    start_service(site.write(["east", "west"]))
    ctl("reload")
    status = json.loads(ctl("status", "--json").stdout)
    assert [status["reloads"], *(own["reloads"] for own in status["streams"])] == [1, 1, 1]


def test_a_stream_that_goes_is_searched_to_its_end_however_long_that_takes(site, start_service, folder):
    spy = spy_on_opencl(CL_SPY_FAULT_FILE=folder / "fault")
    service = start_service(site.write(["goes"]), "compute.backend=opencl", "compute.timeout_s=2", env=spy)
    (folder / "fault").write_text("hang")
    site.play("goes", 7)
    service.wait_for_status(samples_received=SAMPLES)
    site.write(["comes"])
    service.process.send_signal(signal.SIGHUP)
    status = service.wait_for_status(samples_pending=0)
    (folder / "fault").unlink()
    assert (status["samples_processed"], status["failovers"]) == (SAMPLES, 1)
    assert_chirps(found_in(service, "goes"), [7])


def test_a_stream_that_cannot_start_is_named_and_harms_no_other(site, start_service):
    service = start_service(site.write(["good"]))
    with socket.create_server(("127.0.0.1", 0)) as holder:
        path = site.write(["good", "bad"])
        path.write_text(
            path.read_text().replace(f"ipc://{site.folder}/bad.in", f"tcp://127.0.0.1:{holder.getsockname()[1]}")
        )
        why = ctl("reload", status=1).stderr
    assert 'stream "bad"' in why
    assert why.endswith("The rest of the reload has taken effect.\n")
    site.play("good", 7)
    status = service.wait_until_drained(SAMPLES)
    assert [(own["healthy"], "error" in own) for own in status["streams"]] == [(True, False), (False, True)]
    assert not status["healthy"]
    (row,) = [line for line in ctl("status").stdout.splitlines() if line.startswith("  bad ")]
    assert "STOPPED" in row and row.endswith(by_name(status)["bad"]["error"].splitlines()[-1])
    assert_chirps(service.detections())
    ctl("reload")
    service.wait_for_status(healthy=True)


@pytest.mark.parametrize("keep_vetoed", [False, True])
def test_what_many_beams_see_at_once_is_vetoed(site, start_service, folder, keep_vetoed):
    rest = f'{SEARCH}keep_vetoed = {json.dumps(keep_vetoed)}\n[coincidence]\nwait_s = 60\n[dump]\nfolder = "dumps"'
    service = start_service(site.write("abcd", rest), topics=["detection/", "signal/"])
    for name, frames in {"a": (3, 15), "b": (3, 15), "c": (3,), "d": (9,)}.items():
        site.play(name, *frames)
    service.wait_for_status(samples_received=4 * SAMPLES, samples_pending=0, detections_held=6)
    # A stop decides all that is held.
    service.process.send_signal(signal.SIGTERM)
    status = service.wait_for_status(detections_held=0, dumps_written=3)

    seen = sorted((found["index"] // FRAME, found["stream"], found.get("veto")) for found in service.detections())
    marked = [(3, name, "coincidence") for name in "abc"] if keep_vetoed else []
    assert seen == [*marked, (9, "d", None), (15, "a", None), (15, "b", None)]
    assert (status["searches"][0]["vetoed"], status["searches"][0]["detections"]) == ({"coincidence": 3}, len(seen))
    assert "c" not in {message.fields["stream"] for message in service.of("signal/")}
    assert sorted(path.parent.name for path in folder.glob("dumps/*/*.sigmf-meta")) == ["a", "b", "d"]


def test_a_majority_is_counted_among_the_searched_beams_and_a_beam_without_utc_is_named(site, start_service):
    rest = SEARCH + 'streams = ["a", "b", "c"]\n[coincidence]\nwait_s = 60'
    service = start_service(site.write("abcdef", rest))
    site.play("a", 3, time_ns=10**18)
    site.play("b", 3, time_ns=10**18)
    site.play("c", 3)
    service.wait_for_status(detections_held=3)
    service.process.send_signal(signal.SIGTERM)
    service.wait_for_status(detections_held=0)
    assert [found["stream"] for found in service.detections()] == ["c"]
    assert 'with "c", which has none' in service.log


def test_without_utc_another_epoch_is_another_time(site, start_service):
    service = start_service(site.write("ab", SEARCH + "[coincidence]\nwait_s = 60"))
    for name, epochs in {"a": [(3,), ()], "b": [(), (3,)]}.items():
        for frames in epochs:
            site.play(name, *frames)
    service.wait_for_status(detections_held=2)
    service.process.send_signal(signal.SIGTERM)
    service.wait_for_status(detections_held=0)
    assert sorted((found["stream"], found["epoch"]) for found in service.detections()) == [("a", 0), ("b", 1)]


def test_a_silent_beam_holds_a_detection_only_for_the_wait(site, start_service):
    service = start_service(site.write("ab", SEARCH + "[coincidence]\nwait_s = 0.05"))
    site.play("a", 7)
    service.wait_for_status(samples_received=SAMPLES, samples_pending=0, detections_held=0)
    assert_chirps(service.detections())


def test_records_and_dumps_go_to_a_folder_for_each_stream(site, start_service, start_cli, folder):
    service = start_service(site.write("ab", SEARCH + '[dump]\nfolder = "dumps"\nsearches = []'))
    recorder = start_cli("record", "--endpoint", service.output, "--store", folder / "out")
    assert any("recording to" in line for line in recorder.stderr)
    site.play("a", 3)
    site.play("b", 9)
    service.wait_until_drained(2 * SAMPLES)
    for name, frame in {"a": 3, "b": 9}.items():
        text = wait_until(lambda name=name: "".join(path.read_text() for path in folder.glob(f"out/{name}/det*.jsonl")))
        assert_chirps([json.loads(text)], [frame])

    assert "--stream" in ctl("dump", status=2).stderr
    dump = Path(ctl("dump", "--stream=b", "--duration=1").stdout.strip())
    assert dump.parent == folder / "dumps/b"
    done = run("dechirp", "search", "--config", service.config, "--stream=b", "--set=compute.backend=cpu", dump)
    assert_chirps([json.loads(done.stdout)], [9])
    with pytest.raises(AssertionError, match="has 2 streams"):
        search(service.config, dump)


def test_streams_are_spread_by_cost_and_a_failed_device_takes_only_its_own(site, start_service, folder):
    heavy = SEARCH.replace('"chirps"', '"more"').replace("step = 2e6", "step = 5e5") + 'streams = ["heavy"]'
    spy = spy_on_opencl(CL_SPY_FAULT_FILE=folder / "fault") | TWO_DEVICES
    config = site.write(["light", "heavy", "pinned", "other"], SEARCH + heavy, pinned="device = 1")
    service = start_service(config, "compute.backend=opencl", "compute.retry_s=0.05", env=spy)
    placed = {name: (own["backend"], own["device_index"]) for name, own in by_name(service.wait_for_status()).items()}
    assert placed == {"heavy": ("opencl", 0), "light": ("opencl", 1), "pinned": ("opencl", 1), "other": ("opencl", 1)}

    (folder / "fault").write_text("second")
    for name in placed:
        site.play(name, 7)
    streams = by_name(service.wait_until_drained(4 * SAMPLES))
    assert [name for name, own in streams.items() if not own["on_fallback"]] == ["heavy"]
    for name in placed:
        assert_chirps([found for found in found_in(service, name) if found["search"] == "chirps"])
    (folder / "fault").unlink()
    service.wait_for_status(on_fallback=False, samples_dropped=0)


@pytest.mark.parametrize(
    ("names", "rest", "message"),
    [
        ("aa", SEARCH, 'repeats the name "a"'),
        (["a/b"], SEARCH, "ASCII letters"),
        ("ab", SEARCH + 'streams = ["c"]', 'one of "a", "b"'),
        ("ab", "[input]\nchannels = 1", "stands beside [[stream]]"),
        ("a", "[coincidence]", "there is only one"),
        ("ab", "[coincidence]\nmin_streams = 3", "from 2 to 2"),
        ("abc", SEARCH + 'streams = ["a", "b"]\n[coincidence]\nmin_streams = 3', "runs on 2 of the 3 streams"),
        ("ab", "chanels = 1", 'stream "b": chanels'),
        ([f"s{i}" for i in range(257)], SEARCH, "limit of 256 streams"),
    ],
)
def test_mistakes_are_named(site, names, rest, message):
    assert message in run("dechirpd", "--check", "--config", site.write(names, rest), status=2).stderr


def test_a_search_that_does_not_suit_a_stream_names_it(site):
    config = site.write("ab", '[[search]]\nname = "pulses"\nkind = "dispersion"\ndm = [1]')
    tunings = ("--set=input.center_frequency_hz=1e9", "--set=stream.b.center_frequency_hz=0")
    assert (
        'for stream "b": search "pulses"' in run("dechirpd", "--check", "--config", config, *tunings, status=2).stderr
    )


def test_streams_may_not_share_an_endpoint(site):
    same = f"--set=stream.b.endpoint=ipc://{site.folder}/a.in"
    assert "share the endpoint" in run("dechirpd", "--check", "--config", site.write("ab"), same, status=2).stderr
