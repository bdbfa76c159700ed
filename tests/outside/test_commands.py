"""The subcommands of dechirp."""

import json
import os
import pty
import wave

import pytest
import signals
import zmq
from harness import BACKEND, PATIENCE_S, ROOT, choices_in, run, search, set_arguments
from signals import CENTER_HZ, CHIRP_OFFSET_HZ, CHIRP_RATE, CONFIG, FRAME, RATE_HZ, assert_chirps, on_the_wire, stream


def write_wav(path, samples, rate_hz=RATE_HZ):
    with wave.open(str(path), "wb") as file:
        file.setparams((2, samples.itemsize, int(rate_hz), 0, "NONE", ""))
        file.writeframes(samples.tobytes())
    return path


def test_search_reads_bare_samples_from_a_file_or_a_pipe(write_config, folder):
    config, recording = write_config(CONFIG), folder / "a {recording}.cf32"
    on_the_wire(stream(chirp_frames=(0, 19))).tofile(recording)
    detections = search(config, recording)
    assert_chirps(detections, (0, 19))
    with recording.open("rb") as file:
        assert search(config, "-", stdin=file) == detections


def test_the_program_takes_a_preset_and_the_streams_options(folder, write_config):
    def found_by(*arguments):
        done = run("dechirp", "search", f"--set=compute.backend={BACKEND}", *arguments, cwd=folder)
        return [json.loads(line) for line in done.stdout.splitlines()]

    signals.pings()[:, 0].astype("f4").tofile(folder / "pings.raw")
    found = found_by("--preset=sonar", "--format=rf32_le", "--channels=1", "pings.raw")
    assert [each["index"] for each in found] == list(signals.PINGS)
    on_the_wire(stream(), "cu8").tofile(folder / "a.raw")
    config = write_config(CONFIG[CONFIG.index("[[search]]") :])
    assert_chirps(found_by("-c", config, "--format=cu8", "--rate=1e6", "--frequency=3e8", "a.raw"), center_hz=3e8)

    assert "is valid" in run("dechirpd", "--preset=sonar", "--check").stderr
    assert 'Search "pings"' in run("dechirp", "plan", "--preset=sonar", "--seconds=0").stdout
    listed = run("dechirp", "search", "--preset=zzzzzz", "a.raw", status=2).stderr
    assert choices_in(listed) == {path.stem for path in ROOT.glob("config/*.toml")}
    for wrong in ([], ["--preset=sonar", "-c", config]):
        assert "either --config FILE or --preset NAME" in run("dechirp", "search", *wrong, "a.raw", status=2).stderr


def test_search_believes_a_wav_over_the_configuration_and_says_so(write_config, folder):
    config = write_config(CONFIG.replace(f"sample_rate_hz = {RATE_HZ}", "sample_rate_hz = 48000"))
    recording = write_wav(folder / "iq.wav", on_the_wire(stream(), "cu8"))
    done = run("dechirp", "search", "--config", config, *set_arguments([]), recording)
    assert_chirps([json.loads(line) for line in done.stdout.splitlines()])
    assert "sample_rate_hz, 1000000, in place of 48000" in done.stderr


def test_a_frequency_in_a_name_is_blamed_for_a_refusal_and_can_be_overruled(start_service, folder):
    band = f"band = {{ center_hz = {CHIRP_OFFSET_HZ}, width_hz = 5e5, decimation = 1 }}\n"
    service = start_service(CONFIG.replace(f"center_frequency_hz = {CENTER_HZ}", "") + band, "input.format=ci16_le")
    samples = on_the_wire(stream(), "ci16_le")
    plain, named = (
        write_wav(folder / name, samples) for name in ("a.wav", "SDRSharp_20240301_120000Z_145800000Hz_IQ.wav")
    )

    def refusal(*overrides):
        return run("dechirp", "search", "--config", service.config, *set_arguments(overrides), named, status=2).stderr

    assert "145800000 Hz, came from the recording" in (told := refusal())
    assert "--set input.center_frequency_hz=0." in told
    assert "came from" not in refusal("input.center_frequency_hz=5e6")

    expected = [pytest.approx(found["frequency_hz"]) for found in search(service.config, plain)]
    assert expected
    assert [found["frequency_hz"] for found in search(service.config, named, "input.center_frequency_hz=0")] == expected
    run("dechirp", "feed", named, "--endpoint", service.input, "--frequency", 0)
    assert service.wait_until_drained(len(samples))["messages_rejected"] == 0
    assert [found["frequency_hz"] for found in service.detections()] == expected


def test_search_fails_when_its_output_is_lost(write_config, folder):
    recording = write_wav(folder / "iq.wav", on_the_wire(stream(), "cu8"))
    with open("/dev/full", "w") as full:
        done = run("dechirp", "search", "--config", write_config(CONFIG), recording, status=1, stdout=full)
    assert "cannot write" in done.stderr


def test_feed_sends_unconverted_milliseconds_with_full_headers(start_cli, context, folder):
    samples = on_the_wire(stream(frames=1, chirp_frames=()), "ci16_le")
    receiver = context.socket(zmq.PULL)
    receiver.rcvtimeo = PATIENCE_S * 1000
    receiver.bind(f"ipc://{folder}/in")
    recording = write_wav(folder / "iq.wav", samples, 44100)
    feed = start_cli("feed", recording, "--endpoint", f"ipc://{folder}/in", "--frequency", "-5e6")

    received, header = b"", {}
    stream_fields = {"format": "ci16_le", "sample_rate_hz": 44100, "channels": 1, "center_frequency_hz": -5e6}
    while not header.get("end"):
        text, block = receiver.recv_multipart()
        header = json.loads(text)
        assert header.items() >= (stream_fields | {"index": len(received) // 4}).items()
        received += block
        assert len(block) // 4 in (44, 45) or len(received) == samples.nbytes
    assert received == samples.tobytes()
    assert feed.wait(PATIENCE_S) == 0


def test_feed_does_not_call_unread_blocks_sent(context, folder):
    receiver = context.socket(zmq.PULL)
    receiver.rcvhwm = 1
    receiver.rcvtimeo = PATIENCE_S * 1000
    receiver.bind(f"ipc://{folder}/in")
    # All of this fits in the kernel's buffer, so ZeroMQ alone would call it sent.
    arguments = ["sim", "--rate", 1e5, "--duration", 0.05, "--speed", 0, "--endpoint", f"ipc://{folder}/in"]
    assert "did not take the last blocks" in run("dechirp", "feed", *arguments, "--timeout", 1, status=1).stderr


def test_feed_gives_up_when_nothing_listens(folder):
    done = run("dechirp", "feed", "sim", "--endpoint", f"ipc://{folder}/in", "--timeout", 0.1, status=1)
    assert "nothing took samples" in done.stderr


def test_a_recording_goes_from_feed_through_the_service_to_watch(start_service, start_cli, folder):
    service = start_service(CONFIG, "input.format=ci16_le")
    watch = start_cli("watch", "--endpoint", service.output, "--topic", "detection/", "--topic", "status/")
    assert json.loads(watch.stdout.readline())["topic"] == "status/"
    samples = on_the_wire(stream(chirp_frames=(2, 19)), "ci16_le")
    run("dechirp", "feed", write_wav(folder / "iq.wav", samples), "--endpoint", service.input)

    detections = []
    for line in map(json.loads, watch.stdout):
        if line["topic"] == "detection/chirps/":
            detections.append(line)
        elif line["samples_processed"] == len(samples):
            break
    assert_chirps(detections, (2, 19))
    watch.terminate()
    assert watch.wait(PATIENCE_S) == 0


def test_the_simulator_publishes_to_a_sub_service_until_it_is_stopped(start_service, start_cli):
    service = start_service(CONFIG, "input.socket=sub", "input.bind=false")
    radio = ["--format", "cf32_le", "--rate", RATE_HZ, "--frequency", CENTER_HZ, "--speed", 0]
    chirps = ["--chirp", CHIRP_RATE, "--chirp-length", FRAME, "--period", 11 * FRAME / RATE_HZ, "--snr-db", 24]
    feed = start_cli("feed", "sim", *radio, *chirps, "--endpoint", service.input, "--socket", "pub", "--bind")
    while len(service.detections()) < 2:
        status = service.wait_for_status(messages_rejected=0)
    assert_chirps(service.detections()[:2], (5, 16))
    assert status["samples_lost"] == 0
    feed.terminate()
    assert feed.wait(PATIENCE_S) == 0


@pytest.fixture
def publisher(context, folder):
    socket = context.socket(zmq.XPUB)
    socket.rcvtimeo = PATIENCE_S * 1000
    socket.bind(f"ipc://{folder}/out")
    return socket


def test_watch_says_when_it_missed_messages(start_cli, publisher):
    watch = start_cli("watch", "--endpoint", publisher.last_endpoint.decode(), "--count", 3)
    assert publisher.recv() == b"\x01detection/"
    for seq in (4, 5, 9):
        publisher.send_multipart([b"detection/a/", json.dumps({"seq": seq}).encode()])
    lines, log = watch.communicate(timeout=PATIENCE_S)
    assert [json.loads(line)["seq"] for line in lines.splitlines()] == [4, 5, 9]
    assert log.count("missed") == 1
    assert "missed 3 message(s) on detection/a/" in log


def test_watch_counts_from_0_in_a_new_run_though_the_old_one_was_quiet(start_cli, publisher):
    watch = start_cli("watch", "--endpoint", publisher.last_endpoint.decode(), "--count", 1)
    assert [publisher.recv(), publisher.recv()] == [b"\x01detection/", b"\x01status/"]
    publisher.send_multipart([b"status/", b'{"seq": 40, "run": 7}'])
    publisher.send_multipart([b"detection/a/", b'{"seq": 3, "run": 8}'])
    lines, log = watch.communicate(timeout=PATIENCE_S)
    assert json.loads(lines) == {"topic": "detection/a/", "seq": 3, "run": 8}
    assert "restarted" in log and "missed 3 message(s) on detection/a/" in log


def test_watch_draws_a_table_on_a_terminal(start_cli, publisher):
    screen, terminal = pty.openpty()
    start_cli("watch", "--endpoint", publisher.last_endpoint.decode(), "--count", 2, stdout=terminal)
    os.close(terminal)
    publisher.recv()
    pulse = {
        "seq": 0,
        "search": "pulses",
        "index": 25,
        "time_s": 0.5,
        "snr_db": 20,
        "log10_p": -9,
        "dm": 56.7,
        "width": 4,
    }
    publisher.send_multipart([b"detection/pulses/", json.dumps(pulse).encode()])
    publisher.send_multipart([b"detection/pulses/", json.dumps(pulse | {"seq": 1, "veto": "narrowband"}).encode()])
    with open(screen) as lines:
        assert lines.readline().split() == ["time_s", "index", "search", "snr_db", "log10_p", "signal"]
        assert lines.readline().split() == ["0.500000", "25", "pulses", "20.0", "-9", "DM", "56.70,", "width", "4"]
        assert lines.readline().endswith("width 4  (vetoed: narrowband)\n")


def test_devices_lists_the_cpu_even_without_a_driver(tmp_path):
    no_driver = {"OCL_ICD_VENDORS": str(tmp_path), "OCL_ICD_FILENAMES": ""}
    listing = run("dechirp", "devices", env=os.environ | no_driver).stdout
    assert "opencl  none" in listing
    assert "takes cpu" in listing


def test_the_demo_finds_what_it_planted_and_nothing_else():
    shown = run("dechirp", "demo", "--duration", 1, *set_arguments([])).stdout
    assert "Found 3 of 3" in shown
    assert "nothing" not in shown


def test_the_demo_fails_when_it_misses_a_signal():
    shown = run("dechirp", "demo", "--duration", 1, *set_arguments(["search.pulses.threshold_db=60"]), status=1).stdout
    assert "Missed: DM 56.7" in shown


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "subcommand"),
        (["serch"], "serch"),
        (["search", "file.wav"], "--config"),
        (["search", "--config", "absent.toml", "file.wav"], "absent.toml"),
        (["feed", "absent.wav"], "absent.wav"),
        (["feed", "sim", "--rate", "2,4e6"], '"2,4e6", but must be a number'),
        (["feed", "sim", "--format", "cs16"], "ci16_le"),
        (["feed", "sim", "--pulse", "50"], "--frequency"),
        (["watch", "--topic", "detections"], '"detection/"'),
    ],
)
def test_wrong_usage_exits_with_2_and_names_the_cause(arguments, cause, folder):
    private = ["--endpoint", f"ipc://{folder}/unused"] if arguments[:1] in (["feed"], ["watch"]) else []
    assert cause in run("dechirp", *arguments, *private, status=2, cwd=folder).stderr


@pytest.mark.parametrize("program", ["dechirp", "dechirpd"])
def test_version(program):
    assert run(program, "--version").stdout.startswith(f"{program} 0.")
