"""Each likely mistake gets one line with its remedy, and good input gets none."""

import itertools
import re

import numpy as np
import pytest
from harness import ROOT, ctl, run, set_arguments, wait_until
from recordings import info, wav, written
from scenes import dispersed
from signals import CHIRP_RATE, CONFIG, FRAME, RATE_HZ, chirp, on_the_wire, pings, stream
from sockets import until
from test_recordings import recording
from web import ANY_PORT, metrics, port_in

FORMATS = ("cf32_le", "ci16_le", "ci8", "cu8")
RISING = "search.chirps.rate_hz_per_s={ min = 0, max = 4e7, step = 2e6 }"
NARROW = "search.chirps.rate_hz_per_s={ min = -1e7, max = 1e7, step = 1e6 }"
PULSES = """
[input]
format = "cf32_le"
sample_rate_hz = 1e6
center_frequency_hz = 600e6
[[search]]
name = "pulses"
kind = "dispersion"
dm = { min = 20, max = 40 }
max_width = 64
"""


def warnings(log):
    """But for the line on interference, which has its own tests."""
    return [line for line in re.findall(r"warning: (.*)", log) if not re.search("interference|screen|peaks", line)]


@pytest.fixture
def said(folder, write_config):
    """said(samples, "table.key=value", ...) gives the warnings of `dechirp search`."""

    def said(samples, *overrides, config=CONFIG):
        path = written(folder / "samples", samples.tobytes())
        config = write_config(config) if isinstance(config, str) else config
        return warnings(run("dechirp", "search", "--config", config, *set_arguments(overrides), path).stderr)

    return said


def with_chirps(rate_hz_per_s, amplitude=3, frames=(10, 30, 50)):
    samples = stream(64, ())
    for frame in frames:
        samples[frame * FRAME : (frame + 1) * FRAME] += amplitude * chirp(rate_hz_per_s, 125e3)
    return samples


def clipped(gain, limit=127, dtype="i1"):
    return (on_the_wire(stream(64)) * gain).round().clip(-limit - 1, limit).astype(dtype)


SAMPLE_FAULTS = {
    "zeros": ("ci16_le", np.zeros((50_000, 2), "<i2"), "all zeros"),
    "constant": ("cu8", np.full((50_000, 2), 127, "u1"), "one constant value"),
    "dead-q": ("ci16_le", on_the_wire(stream(64).real + 0j, "ci16_le"), "Q is dead"),
    "dead-i": ("cu8", on_the_wire(1j * stream(64).imag, "cu8"), "I is dead"),
    "clipped": ("ci8", clipped(308), r"about [78]\d% of the samples are clipped.*Lower the receiver's gain"),
    "clipped-at-12-bits": ("ci16_le", clipped(4950, 2047, "<i2"), r"about [78]\d% of the samples are clipped"),
}


@pytest.mark.parametrize(("sample_format", "samples", "line"), SAMPLE_FAULTS.values(), ids=SAMPLE_FAULTS)
def test_search_and_info_name_a_fault_of_the_samples(said, folder, sample_format, samples, line):
    (warning,) = said(samples, f"input.format={sample_format}")
    assert re.search(line, warning)
    assert warnings(info(folder / "samples", "--format", sample_format, "--rate", RATE_HZ)["log"]) == [warning]


@pytest.mark.parametrize(("written_as", "read_as"), list(itertools.permutations(FORMATS, 2)))
def test_a_wrong_format_is_told_the_right_one(said, written_as, read_as):
    (warning,) = said(on_the_wire(stream(64), written_as), f"input.format={read_as}")
    assert f"are read as {read_as}, but look like {written_as}." in warning
    assert f"--format {written_as}" in warning


@pytest.mark.parametrize("wire", ["ci16_le", "cf32_le"])
def test_swapped_bytes_are_told_the_byte_order(said, wire):
    (warning,) = said(on_the_wire(stream(64), wire).byteswap(), f"input.format={wire}")
    assert f"look like {wire[:-2]}be." in warning and "input.byte_order" in warning


def test_a_dead_input_is_named(said):
    samples = pings() * np.array([1, 0], "<i2")
    (warning,) = said(samples, config=ROOT / "config/sonar.toml")
    assert "input 1, counted from 0, is dead" in warning


def test_stereo_audio_is_not_i_and_q(folder):
    time_s = np.arange(48_000) / 48e3
    voice = sum(3000 / n * np.cos(2 * np.pi * 220 * n * time_s) for n in range(1, 9))
    hiss = np.random.default_rng(1).normal(scale=30, size=(48_000, 2))
    audio = written(folder / "audio.wav", wav((voice[:, None] * [1, 0.7] + hiss).astype("<i2").tobytes()))
    (warning,) = warnings(info(audio)["log"])
    assert "stereo audio" in warning
    assert warnings(info(audio, "--format", "ri16_le")["log"]) == []


def test_a_recording_shorter_than_a_span(said):
    (warning,) = said(on_the_wire(stream(1, ()))[:1000])
    assert f"it has 1000 samples, and a span takes {FRAME}" in warning
    assert "lower fft_length" in warning


@pytest.mark.parametrize("times_the_edge", [1.3, 2, 8])
def test_a_chirp_beyond_the_range(said, times_the_edge):
    (warning,) = said(on_the_wire(with_chirps(times_the_edge * 1e7)), NARROW)
    assert re.search(r'search "chirps": .* edge of the range .* Widen the range', warning)


def test_a_pulse_beyond_the_range(said):
    samples = stream(200, ()) + dispersed(100.0 * (np.arange(200 * FRAME) == 100_000), RATE_HZ, 600e6, 41)
    (warning,) = said(on_the_wire(samples), config=PULSES)
    assert "edge of the range" in warning
    assert said(on_the_wire(samples), "search.pulses.dm.max=60", config=PULSES) == []


@pytest.mark.parametrize("trials", [RISING, f"search.chirps.rate_hz_per_s=[{CHIRP_RATE}]"], ids=["range", "one"])
def test_swapped_i_and_q_and_its_remedy(said, trials):
    swapped = on_the_wire(with_chirps(CHIRP_RATE))[:, ::-1]
    (warning,) = said(swapped, trials)
    assert "opposite sign" in warning
    assert 'input.sideband = "lower"' in warning
    assert said(swapped, trials, "input.sideband=lower") == []


def keyed(count):
    return np.repeat(np.exp(0.5j * np.pi * (np.random.default_rng(1).integers(4, size=count // 8) + 0.5)), 8)


COUNT = 64 * FRAME
GOOD = {
    "noise": stream(64, ()),
    "faint-noise": stream(64, ()) / 15,
    "chirps": with_chirps(CHIRP_RATE),
    "both-signs": with_chirps(CHIRP_RATE) / 2 + with_chirps(-CHIRP_RATE, frames=(20,)) / 2,
    "no-noise": with_chirps(CHIRP_RATE) - stream(64, ()),
    "carrier": stream(64, ()) / 10 + 5 * np.exp(0.3j * np.arange(COUNT)),
    "quarter-rate-carrier": stream(64, ()) / 200 + 0.4 * 1j ** np.arange(COUNT),
    "offset": stream(64, ()) / 5 + 2,
    "qpsk": stream(64, ()) / 10 + 4 * keyed(COUNT),
}


@pytest.mark.parametrize("samples", GOOD.values(), ids=GOOD)
def test_good_input_gets_no_line(said, samples):
    for sample_format in FORMATS:
        assert said(on_the_wire(samples, sample_format), f"input.format={sample_format}", RISING) == [], sample_format


GPS_BAND = "--set=search.gps.band={center_hz=1575.42e6, width_hz=2.4e6}"
GPS_WIDE = ["--set=search.gps.integrate=4", "--set=search.gps.doppler_hz={min=-15000, max=15000, step=250}"]
REAL = {
    "lora/8gb_0000.wav": ["lora"],
    "sonar/echos_2.wav": ["sonar"],
    "gps_cttc/GSoC_CTTC_capture_2012_07_26_4Msps_4ms.dat": ["gps", "--format=cf32_le", *GPS_WIDE],
    "gps_pocketsdr/L1_20211202_084700_4MHz_IQ.bin": ["gps", "--duration=0.02"],
    "gps_pocketsdr/L1_20211125_004000_12MHz_I.bin": [
        *["gps", "--duration=0.01", "--format=ri8", "--rate=12e6", "--frequency=1572.42e6", GPS_BAND]
    ],
    "cu8_adsb/modes1.bin": ["dechirp", "--format=cu8", "--rate=2e6"],
    "sigmf_nbiot/V16-beacon-NB-IoT-uplink.sigmf-meta": ["dechirp"],
    "telescope/sample.dada": ["dechirp", "--set=search.pulses.dm=[0]"],
    "telescope/sample_meerkat.dada": ["dechirp", "--set=search.pulses.dm=[0]"],
    "setiathome/reference_wu_9765.62sps_1418916015.62Hz.cs8": [
        *["ionosonde", "--set=search.sounders.rate_hz_per_s={min=-2, max=2}"]
    ],
}


@pytest.mark.parametrize("name", REAL)
def test_real_recordings_get_no_line(name):
    assert warnings(run("dechirp", "search", "--preset", *REAL[name], *set_arguments([]), recording(name)).stderr) == []


def causes(service):
    return [diagnosis["cause"] for diagnosis in service.of("status/")[-1].fields["diagnoses"]]


def test_a_service_says_it_once_everywhere_and_forgets_it_once_mended(start_service):
    service = start_service(CONFIG, "input.format=ci8", "search.chirps.rate_hz_per_s=[0]", ANY_PORT)
    port = port_in(service.log)
    loud = clipped(308).tobytes()
    until(service, lambda: causes(service), lambda: service.send(loud))
    for _ in range(20):
        service.send(loud)
    (diagnosis,) = service.wait_for_status()["diagnoses"]
    assert diagnosis["cause"] == "clipping"
    assert re.search(r"\nWarnings\n  about \d+% of the samples are clipped", ctl("status").stdout)
    wait_until(lambda: metrics(port).get('dechirp_diagnosis{cause="clipping",search=""}') == 1)

    quiet = clipped(20).tobytes()
    until(service, lambda: not causes(service), lambda: service.send(quiet))
    assert service.log.count("are clipped") == 1
    assert "Warnings" not in ctl("status").stdout


@pytest.mark.parametrize(
    ("rate_hz_per_s", "trials", "cause"), [(-CHIRP_RATE, RISING, "opposite_sign"), (8e7, NARROW, "edge_of_range")]
)
def test_a_service_sees_chirps_that_its_trials_miss(start_service, rate_hz_per_s, trials, cause):
    service = start_service(CONFIG, trials)
    time_s = (np.arange(64 * FRAME) % 8192 - 4096) / RATE_HZ
    samples = on_the_wire(stream(64, ()) + 3 * np.exp(1j * np.pi * rate_hz_per_s * time_s**2)).tobytes()
    until(service, lambda: causes(service), lambda: service.send(samples))
    (diagnosis,) = service.of("status/")[-1].fields["diagnoses"]
    assert (diagnosis["cause"], diagnosis["search"]) == (cause, "chirps")
    assert diagnosis["message"] in service.log
    assert 'search "chirps": a strong' in ctl("status").stdout


def test_a_service_that_is_sent_too_little_says_so_until_it_gets_more(start_service):
    service = start_service(CONFIG)
    service.play(on_the_wire(stream())[:1000])
    until(service, lambda: causes(service) == ["too_short"])
    assert service.play(on_the_wire(stream()))["diagnoses"] == []
