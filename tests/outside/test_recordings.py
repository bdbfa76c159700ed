"""Real captures with known answers. DECHIRP_RECORDINGS names the folder that holds them; docs/testing.md lists them."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
from harness import ROOT, run, search
from recordings import feed, info, refusal

LORA = "lora/8gb_0000.wav"
LORA_RATE = 122_070_312.5
LORA_SEARCH = """
[input]
format = "cu8"
sample_rate_hz = 2.4e6
[[search]]
name = "lora"
kind = "drift"
fft_length = 8192
rate_hz_per_s = { min = -134277343.75, max = 134277343.75, step = 3051757.8125 }
flatten = false
"""


def recording(name):
    if "DECHIRP_RECORDINGS" not in os.environ:
        pytest.skip("DECHIRP_RECORDINGS is not set")
    return Path(os.environ["DECHIRP_RECORDINGS"]) / name


def test_lora_comes_through_feed_the_service_and_watch(start_service, start_cli, write_config):
    wav = recording(LORA)
    config = write_config(LORA_SEARCH)
    service = start_service(config)
    watch = start_cli("watch", "--endpoint", service.output, "--topic", "detection/", "--topic", "status/")
    assert json.loads(watch.stdout.readline())["topic"] == "status/"
    run("dechirp", "feed", wav, "--endpoint", service.input)
    found = []
    for line in watch.stdout:
        message = json.loads(line)
        if message["topic"] != "status/":
            found.append(message)
        elif message["samples_received"] == 693_716 and message["samples_pending"] == 0:
            break
    assert message["samples_dropped"] == message["samples_lost"] == 0

    assert min(d["index"] for d in found) > 81_920, "a detection in the noise before the transmission"
    strongest = {d["index"]: d for d in sorted(found, key=lambda d: d["snr_db"])}
    for index in range(110_592, 300_000, 4096):
        # Each of the preamble's chirps rises through 500 kHz about a carrier that is 17.6 kHz low.
        expected_hz = ((index - 104_653) / 9830.4 % 1 - 0.5) * 500e3 - 17_600
        assert strongest[index]["rate_hz_per_s"] == pytest.approx(LORA_RATE, rel=0.01)
        assert abs((strongest[index]["frequency_hz"] - expected_hz + 250e3) % 500e3 - 250e3) < 2000
    for index in range(323_584, 340_000, 4096):
        assert strongest[index]["rate_hz_per_s"] == pytest.approx(-LORA_RATE, rel=0.01)

    on_cpu = search(config, wav, "compute.backend=cpu")
    assert [d["index"] for d in found] == [d["index"] for d in on_cpu]
    for ours, theirs in zip(found, on_cpu, strict=True):
        assert ours["snr_db"] == pytest.approx(theirs["snr_db"], abs=0.01)
        assert ours["rate_hz_per_s"] == pytest.approx(theirs["rate_hz_per_s"], abs=2e4)
        assert ours["frequency_hz"] == pytest.approx(theirs["frequency_hz"], abs=10)


def test_the_lora_preset_names_the_rate():
    found = search(ROOT / "config/lora.toml", recording(LORA))
    assert len(found) > 500
    assert all(abs(d["rate_hz_per_s"]) == pytest.approx(LORA_RATE) for d in found)


@pytest.mark.parametrize("replica", ["recorded", "sweep"])
def test_sonar_pings(replica):
    overrides = [f"search.pings.replicas=['{recording('sonar/chirp_signal_single.wav')}']"] * (replica == "recorded")
    found = search(ROOT / "config/sonar.toml", recording("sonar/echos_2.wav"), *overrides)
    strongest = {d["index"] // 48_000: d["index"] for d in sorted(found, key=lambda d: d["snr_db"])}
    assert len(strongest) == 19
    for ping, index in strongest.items():
        assert index == pytest.approx(13_313 + ping * (877_289 - 13_313) / 18, abs=1.5)


SETI_AT_HOME = """
[input]
format = "ci8"
sample_rate_hz = 9765.62
center_frequency_hz = 1418916015.62
[[search]]
name = "spikes"
kind = "drift"
fft_length = 131072
rate_hz_per_s = { min = 4, max = 6 }
threshold_db = 13.3
"""


def test_oversampling_finds_the_strongest_spike_of_seti_at_home(folder, write_config):
    """SETI@home gives it a power of 23.79 at 5.2905 Hz/s, from 1418918910.99 Hz at the work unit's first sample."""
    unit = recording("setiathome/reference_wu_9765.62sps_1418916015.62Hz.cs8")
    (folder / "head").write_bytes(unit.read_bytes()[: 2 * 131_072])
    config = write_config(SETI_AT_HOME)
    frame_s = 131_072 / 9765.62
    centre_hz = 1418918910.99 + 5.2905 * frame_s / 2

    def spikes(oversample):
        found = search(config, folder / "head", f"search.spikes.oversample={oversample}")
        return [d for d in found if d["index"] == 65_536 and abs(d["frequency_hz"] - centre_hz) < 1 / frame_s]

    assert spikes(1) == []
    (spike,) = spikes(2)
    assert spike["rate_hz_per_s"] == pytest.approx(5.2905, abs=2 / frame_s**2), "more than one step away"
    assert spike["snr_db"] == pytest.approx(10 * np.log10(23.79), abs=0.3)


CTTC = {2: (873, 8000), 12: (510, 7250), 25: (686, 9000), 29: (3705, 9750), 31: (1949, 11750)}
POCKET_IQ = {16: (3958, -2500), 18: (2440, -2750), 26: (3599, -750), 29: (1653, 2250), 31: (1159, 250)}
POCKET_IQ |= {32: (2766, 3250)}
POCKET_I = {2: (5328, -2750), 5: (5611, 250), 11: (11004, -3250), 13: (6004, -250), 15: (9317, 1750)}
POCKET_I |= {18: (6580, 3250), 20: (8172, -1250), 29: (9075, -2000), 30: (4719, -2000)}


@pytest.mark.parametrize(
    ("name", "size", "period", "overrides", "satellites", "marginal"),
    [
        (
            "gps_cttc/GSoC_CTTC_capture_2012_07_26_4Msps_4ms.dat",
            128_000,
            4000,
            [
                "input.format=cf32_le",
                "search.gps.integrate=4",
                "search.gps.doppler_hz={min=-15000, max=15000, step=250}",
            ],
            CTTC,
            {30},
        ),
        (
            "gps_pocketsdr/L1_20211202_084700_4MHz_IQ.bin",
            160_000,
            4000,
            ["search.gps.frame_offset=40000"],
            POCKET_IQ,
            set(),
        ),
        (
            "gps_pocketsdr/L1_20211125_004000_12MHz_I.bin",
            120_000,
            12_000,
            [
                "input.format=ri8",
                "input.sample_rate_hz=12e6",
                "input.center_frequency_hz=1572.42e6",
                "search.gps.band={center_hz=1575.42e6, width_hz=2.4e6}",
            ],
            POCKET_I,
            set(),
        ),
    ],
    ids=["cttc", "pocketsdr-iq", "pocketsdr-real"],
)
def test_gps_satellites(folder, name, size, period, overrides, satellites, marginal):
    (folder / "head").write_bytes(recording(name).read_bytes()[:size])
    found = search(ROOT / "config/gps.toml", folder / "head", *overrides)
    found = [(prn, d) for d in found if (prn := int(d["replica"].split(":")[1])) not in marginal]
    assert sorted(prn for prn, _ in found) == sorted(satellites)
    for prn, detection in found:
        assert detection["index"] % period == pytest.approx(satellites[prn][0], abs=1)
        assert detection["doppler_hz"] == pytest.approx(satellites[prn][1], abs=250)


@pytest.mark.parametrize(
    ("name", "options", "stored_from", "values", "facts"),
    [
        (
            "sigmf_nbiot/V16-beacon-NB-IoT-uplink.sigmf-data",
            [],
            0,
            "-5-1j, -2+1j, 1+1j",
            {"samples": "512000", "centre frequency": "832344126 Hz", "start time": "2025-11-15T17:34:32.232000000Z"},
        ),
        ("cu8_adsb/modes1.bin", ["--format", "cu8", "--rate", 2e6], 0, "1.5-0.5j, -1.5-2.5j", {"samples": "356868"}),
        (
            "telescope/sample.dada",
            [],
            4096,
            "-38-38j, -38-38j",
            {"samples": "16000", "channels": "2", "start time": "2013-07-02T01:39:20.000000000Z"},
        ),
        (
            "telescope/sample_meerkat.dada",
            [],
            4096,
            "-15",
            {"samples": "14336", "format": "ri8", "sample rate": "800000000 Hz", "centre frequency": "1200000000 Hz"},
        ),
    ],
    ids=["sigmf", "cu8", "dada", "real-dada"],
)
def test_real_files_are_understood_and_sent_unchanged(context, folder, name, options, stored_from, values, facts):
    understood = info(recording(name), *options)
    assert understood.items() >= (facts | {"log": ""}).items()
    assert understood["first values"].startswith(values)
    sent = feed(context, folder, recording(name), *options, "--speed", 0).values
    assert sent.tobytes() == recording(name).read_bytes()[stored_from:]


def test_the_first_polarisation_of_real_dada_files(context, folder):
    first = feed(context, folder, recording("telescope/sample.dada")).values[:3, :2]
    assert first.tolist() == [[-38, -38], [-38, -38], [-105, 60]]
    assert feed(context, folder, recording("telescope/sample_meerkat.dada")).values[:3, 0].tolist() == [-15, -20, -14]


@pytest.mark.parametrize(("channel", "first"), list(enumerate([[-7, 12], [-32, -10], [-17, 25], [16, -5]])))
def test_each_channel_of_a_real_guppi_file(context, folder, channel, first):
    path = recording("telescope/sample_puppi.raw")
    fed = feed(context, folder, path, "--channel", channel, "--speed", 0)
    assert fed.values[0, :2].tolist() == first
    blocks = np.fromfile(path, "i1").reshape(4, -1)[:, 6400:].reshape(4, 4, 1024, 4)[:, channel]
    assert fed.values.tobytes() == blocks[:, :960].tobytes() + blocks[-1, 960:].tobytes()
    assert list(fed.indices) == list(range(4 * 960 + 64))
    assert "CHAN_BW" in fed.log


def test_real_guppi_files_that_are_cut_short_say_so():
    vegas = info(recording("telescope/sample_vegas.raw"))
    assert vegas.items() >= {"samples": "1980", "sideband": "lower", "centre frequency": "1600000000 Hz"}.items()
    assert "cut short: its last block has 7920 of 132186112 bytes" in vegas["log"]
    assert "cut short" in refusal(recording("telescope/sample_vegas.raw"), "--channel", 1)
    assert "cut short: its last block has 0 of 134217728 bytes" in refusal(recording("telescope/sample_blc.raw"))
