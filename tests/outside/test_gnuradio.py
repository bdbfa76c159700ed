"""GNU Radio's own sinks and sources, and the flowgraphs in examples/gnuradio."""

import contextlib
import json
import os
import shutil
import subprocess
import wave
from pathlib import Path

import numpy as np
import pytest
import zmq
from harness import PATIENCE_S, ROOT
from signals import CENTER_HZ, CHIRP_OFFSET_HZ, CONFIG, FRAME, RATE_HZ, assert_chirps, on_the_wire, stream
from sockets import free_endpoint, tagged, until

PYTHON = "/usr/bin/python3"
EXAMPLES = ROOT / "examples/gnuradio"
LORA_RATE = 122_070_312.5
needs_gnuradio = pytest.mark.skipif(shutil.which("grcc") is None, reason="GNU Radio is not installed")


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """An environment in which GNU Radio's caches go to a folder of the tests'."""
    return os.environ | {"HOME": str(tmp_path_factory.mktemp("home"))}


@pytest.fixture(scope="module")
def gnuradio(home):
    command = [PYTHON, Path(__file__).with_name("flowgraph.py")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=home) as process:
        yield process
        process.kill()


@pytest.fixture
def play(gnuradio, start_service, folder):
    """Plays samples through a sink, and returns the service once it has them and the index at which they began."""

    def play(samples, *overrides, sink="push", key="", pass_tags=True, vlen=1, tags=()):
        endpoint = free_endpoint()
        settings = [f"input.endpoint={endpoint}", "input.bind=false", *overrides]
        settings += ["input.socket=sub"] * (sink == "pub") + ["input.framing=gnuradio"] * pass_tags
        service = start_service(CONFIG, *settings)
        on_the_wire(samples).tofile(folder / "samples")
        graph = {"sink": sink, "key": key, "pass_tags": pass_tags, "vlen": vlen, "tags": tags}
        print(
            json.dumps({"file": str(folder / "samples"), "endpoint": endpoint, **graph}),
            file=gnuradio.stdin,
            flush=True,
        )
        try:
            until(service, lambda: service.of("status/")[-1].fields["samples_received"] > 0)
        finally:
            print(file=gnuradio.stdin, flush=True)
            start = int(gnuradio.stdout.readline())
        try:
            until(service, lambda: len(service.detections()) >= 2)
        finally:
            print(file=gnuradio.stdin, flush=True)
        return service, start

    return play


@needs_gnuradio
@pytest.mark.parametrize(("sink", "key"), [("push", ""), ("pub", ""), ("pub", "iq")])
@pytest.mark.parametrize("pass_tags", [False, True])
def test_each_sink_works_unchanged(play, sink, key, pass_tags):
    strangers = [
        (5, "text", "rx_freq"),
        (6, "nested", {"a": [1, 2.5, None], "b": False}),
        (7, "arrays", 3),
        (8, "others", 0),
    ]
    service, start = play(stream(chirp_frames=(3, 12)), sink=sink, key=key, pass_tags=pass_tags, tags=strangers)
    if not pass_tags:
        # Nothing tells the service how much noise went out before it subscribed.
        start = service.detections()[0]["index"] - 3 * FRAME - FRAME // 2
    assert_chirps(service.detections(), (3, 12), start)
    service.wait_for_status(messages_rejected=0, samples_lost=0, epoch=0)


@needs_gnuradio
@pytest.mark.parametrize("vlen", [1, 4])
def test_time_and_frequency_hold_from_their_own_items(play, vlen):
    tags = [(0, "rx_rate", RATE_HZ), (100, "rx_time", (1_700_000_000, 0.25)), (4 * FRAME + 12, "rx_freq", 433e6)]
    settings = [f"input.samples_per_item={vlen}", "input.topic=iq"]
    service, start = play(stream(chirp_frames=(3, 5)), *settings, sink="pub", key="iq", vlen=vlen, tags=tags)

    before, after = service.detections()
    assert_chirps([before], (3,), start)
    assert_chirps([after], (5,), start, 433e6)
    assert (before["epoch"], after["epoch"]) == (0, 1)
    for found in (before, after):
        assert found["time_ns"] == 1_700_000_000_250_000_000 + (found["index"] - start - 100) * 1000


@needs_gnuradio
def test_an_overflow_of_the_radio_is_a_gap(play):
    samples = np.delete(stream(chirp_frames=(3, 12)), np.s_[6000:7777])
    service, start = play(samples, tags=[(0, "rx_time", (1000, 0.0)), (6000, "rx_time", (1000, 7777 / RATE_HZ))])
    assert_chirps(service.detections(), (3, 12), start)
    assert service.detections()[1]["time_ns"] == 1000 * 10**9 + (12 * FRAME + FRAME // 2) * 1000
    service.wait_for_status(samples_lost=1777, epoch=0)


@pytest.mark.parametrize("drift", [-50e-6, 50e-6])
def test_times_from_a_hosts_clock_invent_no_gap_and_hide_none(start_service, drift):
    service = start_service(CONFIG, "input.framing=gnuradio")
    errors_s = np.random.default_rng(1).normal(scale=20e-6, size=200)
    for number, error_s in enumerate(errors_s):
        time_s = 0.5 + 2500 * (number + (number > 150)) / RATE_HZ * (1 + drift) + error_s
        service.send(tagged(2500 * number, bytes(8 * 2500), [(2500 * number, "rx_time", (1_700_000_000, time_s))]))
        if number == 150:
            assert service.wait_for_status(samples_received=151 * 2500)["samples_lost"] == 0
    assert service.wait_for_status(samples_received=200 * 2500)["samples_lost"] == pytest.approx(2500, abs=100)


def test_a_truncated_tag_is_one_rejection(start_service):
    service = start_service(CONFIG, "input.framing=gnuradio")
    service.send(tagged(0, tags=[(0, "rx_freq", 1e6)])[:-4])
    # One tag puts the samples at an odd address.
    service.send(tagged(0, on_the_wire(stream()).tobytes(), [(0, "rx_freq", 2e6)]))
    until(service, service.detections)
    assert service.detections()[0]["frequency_hz"] == pytest.approx(2e6 + CHIRP_OFFSET_HZ, abs=RATE_HZ / FRAME)
    service.wait_for_status(messages_rejected=1, samples_received=20 * FRAME)
    assert "cut short" in service.log


def test_the_blocks_of_one_long_message_do_not_shed_each_other(start_service):
    service = start_service(CONFIG, "input.framing=gnuradio", "input.on_overload=drop", "input.buffer_s=0.01")
    samples = np.tile(on_the_wire(stream()), (400, 1))
    service.send(tagged(0, samples.tobytes(), [(len(samples) - FRAME, "rx_rate", RATE_HZ)]))
    assert service.wait_until_drained(len(samples))["samples_dropped"] == 0


def test_a_refused_retune_in_mid_message_costs_only_its_own_samples(start_service):
    service = start_service(CONFIG + f"band = {{ center_hz = {CENTER_HZ}, width_hz = 5e5 }}", "input.framing=gnuradio")
    service.send(tagged(0, bytes(8 * 9000), [(1000, "rx_freq", 433e6), (3000, "rx_freq", CENTER_HZ)]))
    service.wait_for_status(messages_rejected=1, samples_received=7000, samples_lost=0)
    assert "433000000 Hz, is refused" in service.log


def test_a_retune_in_mid_message_gives_no_false_detection(start_service):
    service = start_service(CONFIG, "input.framing=gnuradio")
    samples = stream(chirp_frames=(2, 15))
    samples[9500:] *= 30
    service.send(tagged(0, on_the_wire(samples).tobytes(), [(9500, "rx_freq", 2 * CENTER_HZ)]))
    until(service, lambda: service.of("status/")[-1].fields["samples_processed"] >= 18 * FRAME)
    before, after = service.detections()
    assert_chirps([before], (2,))
    assert_chirps([after], (15,), center_hz=2 * CENTER_HZ)


def test_the_tag_header_in_native_framing_names_the_setting(start_service):
    service = start_service(CONFIG)
    service.send(tagged(0, bytes(800)))
    service.wait_for_status(messages_rejected=1, samples_received=0)
    assert "GNU Radio's tag header" in service.log
    assert 'set input.framing = "gnuradio"' in service.log


@pytest.fixture(scope="module")
def compiled(home, tmp_path_factory):
    """The folder of the examples' scripts."""
    scripts = tmp_path_factory.mktemp("flowgraphs")
    graphs = sorted(EXAMPLES.glob("*.grc"))
    subprocess.run([PYTHON, shutil.which("grcc"), "-o", scripts, *graphs], env=home, check=True, timeout=PATIENCE_S)
    assert [script.stem for script in sorted(scripts.glob("*.py"))] == [graph.stem for graph in graphs]
    return scripts


def write_lora(path):
    """Like the recording: noise, then from sample 104,653 twenty chirps about a carrier that is 17.6 kHz low."""
    position = np.arange(320_000) - 104_653
    frequency_hz = (position / 9830.4 % 1 - 0.5) * 500e3 - 17_600
    samples = 20 * np.exp(2j * np.pi * np.cumsum(frequency_hz) / 2.4e6) * ((position >= 0) & (position < 196_608))
    pairs = np.stack([samples.real, samples.imag], axis=1) + np.random.default_rng(1).normal(128, 3, (len(samples), 2))
    with wave.open(str(path), "wb") as wav:
        wav.setparams((2, 1, 2_400_000, 0, "NONE", ""))
        wav.writeframes(np.rint(pairs).astype("u1").tobytes())
    return path


@needs_gnuradio
@pytest.mark.parametrize("source", ["synthetic", "recorded"])
def test_one_flowgraph_plays_lora_and_another_receives_its_spectra(
    source, compiled, home, start_service, context, folder
):
    if source == "recorded" and "DECHIRP_RECORDINGS" not in os.environ:
        pytest.skip("DECHIRP_RECORDINGS is not set")
    wav = (
        write_lora(folder / "lora.wav")
        if source == "synthetic"
        else Path(os.environ["DECHIRP_RECORDINGS"]) / "lora/8gb_0000.wav"
    )
    endpoint, vectors, saved = free_endpoint(), f"ipc://{folder}/vectors", folder / "spectra.f32"
    service = start_service(
        EXAMPLES / "lora.toml",
        f"input.endpoint={endpoint}",
        f"output.vectors_endpoint={vectors}",
        "input.on_overload=wait",
    )

    with contextlib.ExitStack() as stack:
        command = [PYTHON, compiled / "save_spectra.py", "--endpoint", vectors, "--output", saved]
        stack.callback(stack.enter_context(subprocess.Popen(command, env=home)).kill)
        # Silence goes in until spectra come out, which that flowgraph's subscription alone has to bring about.
        with context.socket(zmq.PUSH) as silence:
            silence.bind(endpoint)
            until(
                service,
                lambda: saved.exists() and saved.stat().st_size > 0,
                lambda: silence.send(tagged(0, bytes(8 * 130_000))),
            )
        service.subscribe(["spectrum/"])

        command = [PYTHON, compiled / "play_wav.py", "--recording", wav, "--endpoint", endpoint]
        subprocess.run(command, env=home, check=True, timeout=PATIENCE_S)
        until(service, lambda: any(found["index"] > 296_000 for found in service.detections()))
        epoch = service.detections()[0]["epoch"]
        until(service, lambda: sum(message.fields["epoch"] == epoch for message in service.of("spectrum/")) >= 2)
        spectra = [message for message in service.of("spectrum/") if message.fields["epoch"] == epoch]
        until(service, lambda: b"".join(message.array.tobytes() for message in spectra) in saved.read_bytes())

    with wave.open(str(wav)) as played:
        service.wait_for_status(index=played.getnframes(), samples_lost=0, samples_dropped=0, messages_rejected=0)
    frequency_hz = spectra[1].fields["first_frequency_hz"] + np.arange(1024) * spectra[1].fields["bin_hz"]
    inside = abs(frequency_hz + 17_600) < 250e3
    assert np.median(spectra[1].array[inside]) > 10 * np.median(spectra[1].array[~inside])

    assert min(found["index"] for found in service.detections()) > 81_920
    strongest = {found["index"]: found for found in sorted(service.detections(), key=lambda found: found["snr_db"])}
    for index in range(110_592, 296_000, 4096):
        expected_hz = ((index - 104_653) / 9830.4 % 1 - 0.5) * 500e3 - 17_600
        assert strongest[index]["rate_hz_per_s"] == pytest.approx(LORA_RATE)
        assert abs((strongest[index]["frequency_hz"] - expected_hz + 250e3) % 500e3 - 250e3) < 2000
