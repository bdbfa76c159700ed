"""The files of `dechirp record` and `dechirp search --store`, as other programs read them."""

import csv
import json
import signal
from collections import Counter
from statistics import NormalDist

import numpy as np
import pytest
import zmq
from disk import FaultyDisk
from harness import PATIENCE_S, run, set_arguments, wait_until
from signals import CENTER_HZ, CHIRP_RATE, CONFIG, FRAME, RATE_HZ, assert_chirps, on_the_wire, stream

NOON_NS = 1_900_000_000_123_456_789


def read_sigproc(path):
    # Importing it takes a second, which only these tests should pay.
    from blimpy.io.fil_reader import FilReader

    reader = FilReader(str(path))
    return reader.header, reader.data[:, 0, :]


def lines(folder, pattern):
    return [json.loads(line) for path in sorted(folder.glob(pattern)) for line in path.read_text().splitlines()]


def arrays(folder):
    """Each .npy file with its description, in the order of writing."""
    return [(np.load(path), json.loads(path.with_suffix(".json").read_text())) for path in sorted(folder.glob("*.npy"))]


def wait_until_recording(recorder):
    assert any("recording to" in line for line in recorder.stderr)


def search_and_store(write_config, folder, config, samples, *flags, overrides=(), **options):
    recording = folder / "samples.cf32"
    on_the_wire(samples).tofile(recording)
    arguments = ["--config", write_config(config), *set_arguments(overrides), "--store", folder / "kept", *flags]
    return run("dechirp", "search", recording, *arguments, **options)


class Script:
    """Stands in for the service, to publish exactly what a test wants recorded."""

    def __init__(self, folder, context, start_cli):
        self.kept = folder / "kept"
        self.endpoint = f"ipc://{folder}/script"
        self.socket = context.socket(zmq.XPUB)
        self.socket.rcvtimeo = PATIENCE_S * 1000
        self.socket.bind(self.endpoint)
        self.start_cli = start_cli
        self.seq = Counter()

    def start(self, *flags):
        self.recorder = self.start_cli("record", "--endpoint", self.endpoint, "--store", self.kept, *flags)
        while self.socket.recv() != b"\x01status/":
            pass

    def send(self, topic, fields, *parts):
        self.socket.send_multipart([topic.encode(), json.dumps({"seq": self.seq[topic]} | fields).encode(), *parts])
        self.seq[topic] += 1

    def series(self, index, values=((1, 2), (3, 4)), **changes):
        """Two trials of a dispersion search, at ten samples a point."""
        array = np.array(values, "<f4")
        fields = {"search": "p", "epoch": 0, "index": index, "index_step": 10, "trials": [0, 56.7]}
        fields |= {"sample_rate_hz": 1000, "center_frequency_hz": 4e8, "shape": array.shape}
        self.send("power/p/", fields | changes, array.tobytes())

    def detection(self, **changes):
        fields = {"search": "p", "kind": "dispersion", "dm": 56.7, "width": 8, "epoch": 0, "index": 1500}
        fields |= {"time_s": 1.5, "snr_db": 9.5, "log10_p": -12.0, "valid_fraction": 1.0} | changes
        self.send("detection/p/", fields)

    def stop(self, how=signal.SIGTERM, **fields):
        """Once all that was sent is stored, which the last event shows."""
        self.send("event/", {"kind": "silence", "detail": f"last of {self.recorder.pid}"} | fields)
        last = f"last of {self.recorder.pid}"
        wait_until(lambda: any(last in path.read_text() for path in self.kept.glob("events_*")))
        self.recorder.send_signal(how)
        assert self.recorder.wait() == (0 if how == signal.SIGTERM else -how)
        return [event for event in lines(self.kept, "events_*") if event["kind"] != "silence"]


@pytest.fixture
def script(folder, context, start_cli):
    return Script(folder, context, start_cli)


@pytest.mark.parametrize("channels", [125, 128])
@pytest.mark.parametrize("sideband", ["upper", "lower"])
def test_a_tone_lies_in_the_right_channel_of_a_filterbank(write_config, folder, channels, sideband):
    offset_hz = 17 * RATE_HZ / channels
    samples = stream(40, ()) + np.exp(2j * np.pi * offset_hz / RATE_HZ * np.arange(40 * FRAME))
    overrides = [f"output.spectrum_length={channels}", "output.spectrum_interval_s=0.004", f"input.sideband={sideband}"]
    search_and_store(write_config, folder, CONFIG, samples, "--spectra", "--source-name=B0531+21", overrides=overrides)

    (path,) = (folder / "kept").glob("spectrum_*.fil")
    header, power = read_sigproc(path)
    assert (header["data_type"], header["nchans"], header["source_name"]) == (1, channels, "B0531+21")
    assert "signed" not in header and header["foff"] < 0
    assert header["tsamp"] == pytest.approx(0.004, rel=0.01) and len(power) >= 10
    sky_mhz = (CENTER_HZ + (offset_hz if sideband == "upper" else -offset_hz)) / 1e6
    assert header["fch1"] + power[:10].argmax(axis=1) * header["foff"] == pytest.approx(sky_mhz, abs=1e-9)


def test_record_and_search_store_what_the_service_publishes(start_service, start_cli, write_config, folder):
    service = start_service(CONFIG, topics=["detection/", "power/"])
    live = folder / "live"
    flags = ["--power=npy", "--detections=jsonl", "--detections=csv"]
    recorder = start_cli("record", "--endpoint", service.output, "--store", live, *flags)
    wait_until_recording(recorder)
    service.play(on_the_wire(stream()), time_ns=NOON_NS)
    published = np.stack([message.array for message in service.of("power/")])
    wait_until(lambda: sum(path.stat().st_size for path in live.glob("*.npy")) > published.nbytes)
    recorder.terminate()
    assert recorder.wait() == 0

    common = {"format_version": 1, "run": service.messages[0].run}
    assert lines(live, "detections_*.jsonl") == [common | found for found in service.detections()]
    assert [event["kind"] for event in lines(live, "events_*")][0] == "epoch"
    ((power, description),) = arrays(live)
    np.testing.assert_array_equal(power, published)
    expected = {"format_version": 1, "index": FRAME // 2, "index_step": FRAME, "trials": [0, CHIRP_RATE]}
    assert (expected | {"time_ns": NOON_NS + 512_000}).items() <= description.items()

    search_and_store(write_config, folder, CONFIG, stream(), *flags)
    assert_chirps(lines(folder / "kept", "detections_*.jsonl"))
    np.testing.assert_allclose(arrays(folder / "kept")[0][0], published, rtol=1e-3, atol=1e-3)
    assert len(list((folder / "kept").glob("*.csv"))) == 1


def test_search_stores_what_it_prints_and_the_events(write_config, folder):
    flags = ["--detections=jsonl", "--detections=csv"]
    done = search_and_store(write_config, folder, CONFIG, stream(chirp_frames=(3, 12)), *flags)
    printed = [json.loads(line) for line in done.stdout.splitlines()]
    assert_chirps(printed, (3, 12))
    assert "run" not in printed[0]
    kept = folder / "kept"
    assert lines(kept, "detections_*.jsonl") == [{"format_version": 1} | found for found in printed]
    (table,) = kept.glob("*.csv")
    rows = csv.DictReader(table.read_text().splitlines())
    assert [int(row["index"]) for row in rows] == [found["index"] for found in printed]
    assert [(event["kind"], event["center_frequency_hz"]) for event in lines(kept, "events_*")] == [
        ("epoch", CENTER_HZ)
    ]
    assert len(list(kept.iterdir())) == 3


def test_a_new_run_starts_files_and_counts_from_0_on_every_topic(script):
    """Neither seq nor the epoch nor the index goes back, and the last topic is new."""
    script.start("--power=npy", "--detections=cand")
    script.series(0, run=7)
    script.detection(run=7)
    script.send("status/", {"run": 8})
    script.series(20, run=8)
    script.detection(run=8, seq=3)
    script.seq["event/"] = 2
    notices = [(notice["kind"], notice["topic"], notice.get("count")) for notice in script.stop(run=8)]
    missed = [("missed", "power/p/", 1), ("missed", "detection/p/", 3), ("missed", "event/", 2)]
    assert notices == [("service_restarted", "status/", None), *missed]
    assert [about["index"] for _, about in arrays(script.kept)] == [0, 20]
    assert len(list(script.kept.glob("*.cand"))) == 2


def test_a_restart_without_run_is_counted_from_0_too(script):
    script.start()
    script.detection(seq=5)
    script.detection(seq=2)
    assert [(each["kind"], each.get("count")) for each in script.stop()] == [("service_restarted", None), ("missed", 2)]


def test_csv_keeps_text_as_text_and_times_exact(script):
    script.start("--detections=csv")
    names = ['a,"b"\nc.wav', "=HYPERLINK(1)", "gps-l1ca:12"]
    for name in names:
        script.detection(kind="replica", replica=name, doppler_hz=-250.0, time_ns=NOON_NS)
    script.detection()
    script.stop()
    (path,) = script.kept.glob("*.csv")
    with path.open(newline="") as file:
        *matches, pulse = csv.DictReader(file, strict=True)
    assert [row["replica"] for row in matches] == [names[0], "'" + names[1], names[2]]
    expected = {"time_ns": str(NOON_NS), "utc": "2030-03-17T17:46:40.123456789Z", "doppler_hz": "-250", "dm": ""}
    assert expected.items() <= matches[0].items()
    assert {"format_version": "1", "dm": "56.7", "width": "8", "time_ns": "", "doppler_hz": ""}.items() <= pulse.items()


def test_a_vetoed_pulse_has_its_reason_in_csv_and_stays_out_of_cand(script):
    script.start("--detections=csv", "--detections=cand")
    script.detection(index=100, veto="narrowband")
    script.detection(index=200)
    script.stop()
    (table,), (cand,) = script.kept.glob("*.csv"), script.kept.glob("*.cand")
    rows = csv.DictReader(table.read_text().splitlines())
    assert [(row["index"], row["veto"]) for row in rows] == [("100", "narrowband"), ("200", "")]
    assert rows.fieldnames[16:20] == ["doppler_hz", "veto", "sigma", "stream"]
    assert [line.split()[1] for line in cand.read_text().splitlines()] == ["200"]


def test_cand_files_have_heimdalls_columns_and_one_epoch_each(script):
    script.start("--detections=cand")
    script.detection()
    script.detection(log10_p=-5000.0)
    script.detection(epoch=1)
    script.detection(kind="drift", rate_hz_per_s=1.0, frequency_hz=2.0)
    script.stop()
    first, second = (np.loadtxt(path, ndmin=2) for path in sorted(script.kept.glob("*.cand")))
    assert first[0] == pytest.approx([-NormalDist().inv_cdf(1e-12), 1500, 1.5, 3, 0, 56.7, 1, 1496, 1504], abs=1e-3)
    assert first[1, 0] == pytest.approx(151.70, abs=0.01) and len(second) == 1
    assert [found["kind"] for found in lines(script.kept, "detections_*.jsonl")] == ["drift"]


def test_a_missed_message_is_padded_and_reported(script):
    script.start("--power=npy")
    script.series(100)
    script.seq["power/p/"] += 1
    script.series(140)
    missed, padded = script.stop()
    assert {"kind": "missed", "topic": "power/p/", "count": 1}.items() <= missed.items()
    assert {"kind": "padded", "row": 2, "count": 2}.items() <= padded.items()
    hole = [np.nan, np.nan]
    np.testing.assert_array_equal(np.load(script.kept / padded["file"]), [[1, 3], [2, 4], hole, hole, [1, 3], [2, 4]])


def test_whatever_else_would_shift_a_time_axis_starts_a_file(script):
    script.start("--power=npy")
    fields = {"index": 0}
    script.series(**fields)
    changes = [
        ({"index": 25}, "out of step"),
        ({"index": 15}, "out of step"),
        ({"index": 2**50 + 1}, "missing"),
        ({"index": 2**50 + 21, "epoch": 1}, "epoch 1"),
        ({"index": 2**50 + 41, "trials": [0, 60]}, "changed"),
        ({"index": 2**50 + 61, "time_ns": NOON_NS}, "known"),
        ({"index": 2**50 + 81, "time_ns": NOON_NS + 10**9}, "moved"),
    ]
    for change, _ in changes:
        fields |= change
        script.series(**fields)
    script.seq["power/p/"] = 0
    script.series(**fields | {"index": 2**50 + 101, "time_ns": NOON_NS + 10**9 + 20_000_000})
    *notices, restart = script.stop()
    assert all(cause in notice["detail"] for (_, cause), notice in zip(changes, notices, strict=True))
    assert restart["kind"] == "service_restarted"
    indices = [0, *(change["index"] for change, _ in changes), 2**50 + 101]
    assert [(len(power), about["index"]) for power, about in arrays(script.kept)] == [(2, index) for index in indices]


def test_each_trial_becomes_a_sigproc_time_series(script):
    script.start("--power=sigproc")
    script.series(0, time_ns=NOON_NS)
    script.series(30, time_ns=NOON_NS + 30_000_000)
    script.stop()
    header, power = read_sigproc(*script.kept.glob("power_p_trial1_*.tim"))
    assert {"data_type": 2, "nchans": 1, "refdm": 56.7, "tsamp": 0.01, "fch1": 400}.items() <= header.items()
    assert (header["tstart"] - 40587) * 86400 == pytest.approx(NOON_NS / 1e9, abs=2e-6)
    assert power[:, 0].tolist() == [3, 4, 0, 3, 4]


@pytest.mark.parametrize("limit", ["--rotate-s=0.04", "--rotate-mb=0.000165"])
def test_rotation_loses_nothing_and_a_second_run_overwrites_nothing(script, limit):
    for how in (signal.SIGKILL, signal.SIGTERM):
        script.start("--power=npy", limit)
        for message in range(5):
            script.series(20 * message, [[2 * message, 2 * message + 1], [how, how]])
        assert script.stop(how) == []
    files = arrays(script.kept)
    assert [(len(power), about["index"]) for power, about in files] == [(4, 0), (4, 40), (2, 80)] * 2
    expected = [[point, how] for how in (signal.SIGKILL, signal.SIGTERM) for point in range(10)]
    assert np.concatenate([power for power, _ in files]).tolist() == expected


def test_odd_messages_are_reported_and_names_stay_in_the_folder(script):
    script.start("--power=npy")
    script.series(0, shape=[2, 3])
    script.series(0, index_step=0)
    script.detection(snr_db="loud")
    script.series(0, search="../a b")
    assert [event["detail"].split('"')[1] for event in script.stop()] == ["shape", "index_step", "snr_db"]
    assert len(list(script.kept.glob("power_..%2Fa%20b_*.npy"))) == 1


def test_a_full_disk_is_an_error_that_leaves_whole_files(script, folder, monkeypatch):
    disk = FaultyDisk(folder)
    for name, value in disk.env.items():
        monkeypatch.setenv(name, value)
    script.start("--power=npy")
    script.series(0)
    script.detection()
    wait_until(lambda: any(path.stat().st_size > 0 for path in script.kept.glob("detections_*")))
    disk.spoil("full")
    script.detection()
    assert script.recorder.wait(PATIENCE_S) == 1
    assert "No space left on device" in script.recorder.stderr.read()
    assert len(lines(script.kept, "detections_*")) == 1 and len(arrays(script.kept)[0][0]) == 2


@pytest.mark.parametrize(
    ("flags", "remedy"),
    [
        (["--detections=cvs"], "csv"),
        (["--power=numpy"], "npy"),
        (["--rotate-s=0"], "above 0"),
        (["--search=chirp"], '"chirps"'),
        (["--source-name", "x" * 90], "80"),
    ],
)
def test_wrong_flags_name_their_remedy(write_config, folder, flags, remedy):
    assert remedy in search_and_store(write_config, folder, CONFIG, stream(1, ()), *flags, status=2).stderr


def test_record_needs_a_folder_that_it_can_use(write_config):
    assert "--store" in run("dechirp", "record", status=2).stderr
    assert "cannot store files" in run("dechirp", "record", "--store", write_config("") / "kept", status=2).stderr
