"""`dechirp feed soapy:`, through SoapySDR and the driver in tests/formats/radio. No other driver is loaded."""

import re
import shlex
import subprocess
import time

import numpy as np
import pytest
from harness import BIN, PATIENCE_S, ROOT, run
from lora_air import Sent, air
from manual import blocks, command_lines, page
from recordings import feed
from signals import CONFIG, FRAME, assert_chirps, on_the_wire, stream

RADIO = "soapy:driver=dechirp_test"
OVERFLOW = 1234
UTC_NS = 1_700_000_000 * 10**9


@pytest.fixture(autouse=True)
def only_the_test_driver(monkeypatch, folder):
    monkeypatch.setenv("SOAPY_SDR_ROOT", str(folder))
    monkeypatch.setenv("SOAPY_SDR_PLUGIN_PATH", str(BIN / "test-radio"))


def gaps(fed):
    indices = fed.indices
    return [(indices[i] + 1, indices[i + 1] - indices[i] - 1) for i in np.flatnonzero(np.diff(indices) != 1)]


@pytest.mark.parametrize(
    ("native", "asked", "sent"),
    [("CS8", [], "ci8"), ("CF32", [], "cf32_le"), ("CS12", [], "ci16_le"), ("CS8", ["--format", "ci16_le"], "ci16_le")],
)
def test_a_radio_streams_milliseconds_in_its_own_format(context, folder, native, asked, sent):
    before_ns = time.time_ns()
    fed = feed(context, folder, f"{RADIO},native={native}", "--duration", 0.01, "--channels", 2, *asked)
    assert [len(block) for block in fed.blocks] == [1000] * 10 + [0]
    assert fed.values.tolist() == [[index % 100, 0, index % 100, 1] for index in range(10_000)]
    assert {header["format"] for header in fed.headers} == {sent}
    assert before_ns < fed.headers[0]["time_ns"] < time.time_ns()


def test_settings_reach_the_radio_and_headers_say_what_it_made_of_them(context, folder):
    settings = ["--rate", 250_400, "--frequency", 868e6, "--gain", 20.5, "--antenna", "RX2", "--bandwidth", 2e5]
    fed = feed(context, folder, RADIO, "--duration", 0.01, "--channel", 1, *settings)
    assert fed.headers[0].items() >= {"sample_rate_hz": 250_000, "center_frequency_hz": 868e6}.items()
    assert set(fed.values[:, 1]) == {1}
    assert "streaming from RX2, gain 20.5 dB, automatic 0, bandwidth 200000 Hz" in fed.log
    assert "input.sample_rate_hz = 250000" in fed.log
    assert "automatic 1" in feed(context, folder, RADIO, "--duration", 0.01, "--agc").log


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ([RADIO, "--antenna", "TX"], 2, "RX1, RX2"),
        ([RADIO, "--frequency", 5e9], 2, "(the PLL does not lock).\nIts driver lists 24000000 to 1766000000"),
        ([RADIO, "--rate", 3e7], 2, "makes it 20000000"),
        ([RADIO, "--gain", 90], 2, "0 to 50"),
        ([RADIO, "--format", "cu8"], 2, "ci16_le, cf32_le, ci8"),
        ([RADIO, "--channel", 2], 2, "2 receive channel"),
        ([RADIO, "--start", 1], 2, "--start"),
        (["sim", "--gain", 1], 2, "belong to a radio"),
        ([f"{RADIO},absent=1"], 1, "SoapySDRUtil --find"),
    ],
)
def test_what_the_radio_cannot_do_is_named(folder, arguments, status, cause):
    assert cause in run("dechirp", "feed", *arguments, "--endpoint", f"ipc://{folder}/unused", status=status).stderr


@pytest.mark.parametrize(("rate_hz", "center_hz"), [(2.4e6, 1e8), (10e6, 1e8), (1e6, 10e6)])
def test_a_drivers_list_is_no_limit(context, folder, rate_hz, center_hz):
    fed = feed(context, folder, f"{RADIO},direct=1", "--duration", 0.002, "--rate", rate_hz, "--frequency", center_hz)
    assert fed.headers[0].items() >= {"sample_rate_hz": rate_hz, "center_frequency_hz": center_hz}.items()
    assert "though it lists only" in fed.log


@pytest.mark.parametrize("start", ["timed", "now"])
def test_two_inputs_start_at_a_time_where_the_radio_can(context, folder, start):
    fed = feed(context, folder, f"{RADIO},clock={UTC_NS},start={start}", "--duration", 0.002, "--channels", 2)
    assert list(fed.indices) == list(range(2000))
    assert (fed.headers[0]["time_ns"] > UTC_NS) == (start == "timed")
    assert "failed" not in fed.log


def test_a_ring_of_old_buffers_does_not_lengthen_a_gap(context, folder):
    """The gap is 5,000 samples and the ring 9,800. A host that is held up for 0.3 s would be 3,000 out."""
    fed = feed(context, folder, f"{RADIO},overflow_at=700,ring=14", "--rate", 1e4, "--duration", 1.7)
    ((first, lost),) = gaps(fed)
    assert (first, lost) == (700, pytest.approx(5000, abs=3000))
    assert list(fed.values[700:, 0]) == list((fed.indices[700:] - lost) % 100)


def test_a_narrow_converters_clipping_is_counted(start_service, context, folder):
    values = np.random.default_rng(1).normal(scale=900, size=(21_000, 2)).round().clip(-2048, 2047).astype("<i2")
    values.tofile(folder / "air")
    radio = [f"{RADIO},native=CS16,file={folder}/air,full_scale=2048", "--duration", 0.021]
    service = start_service(CONFIG, "input.format=ci16_le")
    run("dechirp", "feed", *radio, "--endpoint", service.input)
    clipped = np.isin(values, (-2048, 2047)).any(axis=1).mean()
    assert service.wait_until_drained(21_000)["clipped_fraction"] == pytest.approx(clipped, rel=0.05)
    assert (feed(context, folder, *radio).values // 16 == values).all()

    understated = feed(context, folder, radio[0].replace("=2048", "=512"), *radio[1:])
    assert (understated.values == values).all()
    assert "pass the full scale" in understated.log


@pytest.mark.parametrize("clock_ns", [5000, UTC_NS])
def test_timestamps_carry_through_and_size_an_overflow_exactly(context, folder, clock_ns):
    fed = feed(context, folder, f"{RADIO},clock={clock_ns},overflow_at=3500", "--duration", 0.01)
    assert gaps(fed) == [(3500, OVERFLOW)]
    assert list(fed.values[:, 0]) == list(fed.indices % 100)
    (start_ns,) = {header["time_ns"] - 1000 * header["index"] for header in fed.headers}
    assert start_ns == UTC_NS if clock_ns == UTC_NS else start_ns > UTC_NS
    assert f"lost {OVERFLOW} samples from index 3500" in fed.log


def wait_for_a_gap(service, process):
    while (status := service.wait_for_status(messages_rejected=0))["samples_lost"] == 0:
        assert process.poll() is None
    process.terminate()
    log = process.communicate(timeout=PATIENCE_S)[1]
    assert process.returncode == 0
    return status, log


def test_an_overflow_without_timestamps_is_a_gap_too(start_service, start_cli):
    service = start_service(CONFIG, "input.format=ci8", "input.sample_rate_hz=1e5", "search.chirps.threshold_db=90")
    radio = start_cli("feed", f"{RADIO},overflow_at=3500", "--rate", 1e5, "--endpoint", service.input)
    assert re.search(r"lost about \d+ samples from index 3500", wait_for_a_gap(service, radio)[1])


@pytest.mark.parametrize(("how", "cause"), [("", "STREAM_ERROR"), (",silent=1", "no samples")])
def test_an_unplugged_radio_is_reopened_with_back_off(start_service, start_cli, how, cause):
    service = start_service(CONFIG, "input.format=ci8", "search.chirps.threshold_db=90")
    radio = start_cli("feed", f"{RADIO},clock=0,unplug_at=3500{how}", "--gain", 7, "--endpoint", service.input)
    status, log = wait_for_a_gap(service, radio)
    assert cause in log
    assert re.findall(r"reopening it in (\S+) s", log) == ["0.1", "0.2", "0.4"]
    assert log.count("gain 7 dB") == 2
    assert status["epoch"] == 0
    assert status["samples_lost"] > 600_000


def test_a_chirp_after_an_overflow_is_found_where_it_was(start_service, folder):
    on_the_wire(stream(), "ci8").tofile(folder / "air")
    service = start_service(CONFIG, "input.format=ci8")
    radio = f"{RADIO},file={folder}/air,clock={UTC_NS},overflow_at=700"
    run("dechirp", "feed", radio, "--duration", 20 * FRAME / 1e6, "--endpoint", service.input)
    assert service.wait_until_drained(20 * FRAME - OVERFLOW)["samples_lost"] == OVERFLOW
    assert_chirps(service.detections())
    assert service.detections()[0]["time_ns"] == UTC_NS + 1000 * service.detections()[0]["index"]


def test_the_manuals_feeders(start_service, folder):
    """Each, with the test driver for the radio and a file for rtl_sdr, gives a LoRa packet to the manual's service."""
    sent = Sent(7, 125e3, start_s=0.02, frequency_hz=2e5, snr_db=5)
    for format in ("ci8", "cu8"):
        on_the_wire(air([sent], 0.1), format).tofile(folder / format)

    text = page("start-sdr").read_text() + page("radios").read_text()
    ((_, _, preset, _, override),) = (words for words in command_lines(text) if words[0] == "dechirpd")
    commands = "".join(blocks(text, "sh") + blocks(text, "ini"))
    examples = re.findall(r'^(rtl_sdr .* \| )?(?:dechirp feed |FEED_ARGUMENTS=")([^"\n]*)', commands, re.MULTILINE)
    assert len(examples) == 3
    for piped, example in examples:
        service = start_service(ROOT / f"config/{preset}.toml", *([] if piped else [override]))
        arguments = shlex.split(example.replace("soapy:driver=rtlsdr", f"{RADIO},file={folder}/ci8"))
        with (folder / "cu8").open("rb") as pipe:
            run("dechirp", "feed", *arguments, "--duration", 0.1, "--endpoint", service.input, stdin=pipe)
        service.wait_until_drained(240_000)
        (found,) = service.detections()
        assert sent.matches(found | {"frequency_hz": found["frequency_hz"] - 868.1e6})


def test_the_feeders_unit_is_valid_and_hardened(folder):
    unit = folder / "dechirp-feed@roof.service"
    template = (ROOT / "systemd/dechirp-feed@.service.in").read_text()
    unit.write_text(template.replace("@CMAKE_INSTALL_FULL_BINDIR@", str(BIN)))
    for check in (["verify", "--recursive-errors=no"], ["security", "--offline=true", "--threshold=25"]):
        done = subprocess.run(["systemd-analyze", *check, unit], capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stdout + done.stderr
