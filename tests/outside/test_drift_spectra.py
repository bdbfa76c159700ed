"""The drift search on spectra, against lines drawn from the physics and sums taken one by one in numpy."""

import json
import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from harness import BIN, PATIENCE_S, run, search, set_arguments, spy_on_opencl
from spectra_files import hdf5, sigproc

FIRST_HZ = 1420e6
CHANNEL_HZ = 2.79


@dataclass
class Sky:
    """Spectra of noise whose values are each the sum of `powers`, at a mean of 1."""

    count: int = 16
    channels: int = 8192
    spectrum_s: float = 18.25
    powers: float = 100
    step_hz: float = -CHANNEL_HZ
    seed: int = 1

    def __post_init__(self):
        shape = (self.count, self.channels)
        self.values = np.random.default_rng(self.seed).standard_gamma(self.powers, shape, "f4") / self.powers

    def hz(self, channel):
        return FIRST_HZ + channel * self.step_hz

    def shape_of(self, channel, rate, width=1.0, moments=64):
        """A band of `width` channels that is at `channel` at the span's centre, and moves during each spectrum too."""
        times = ((np.arange(self.count * moments) + 0.5) / moments - self.count / 2) * self.spectrum_s
        places = channel + rate * times[:, None] / self.step_hz + np.linspace(-0.5, 0.5, 33) * width
        cells = np.round(places).astype(int) + (np.arange(len(times)) // moments * self.channels)[:, None]
        return np.bincount(cells.ravel(), minlength=self.values.size).reshape(self.values.shape)

    def add(self, channel, rate, sigma, width=1.0):
        """`sigma` is what a matched filter would give."""
        shape = self.shape_of(channel, rate, width)
        self.values += shape * sigma / np.sqrt(self.powers * np.sum(shape**2))
        return self

    def brute_force(self, channel, rate):
        """The best sigma of any boxcar on any line near that one, knowing the true noise."""
        sums = np.cumsum((self.values - 1.0) * np.sqrt(self.powers), axis=1, dtype="f8")
        rows = np.arange(self.count)
        slopes = rate * self.spectrum_s / self.step_hz + np.arange(-4, 5) / self.count
        paths = channel + np.arange(-8, 8.1, 0.5)[:, None, None] + slopes[:, None] * (rows - rows.mean())
        best = 0
        for width in range(1, 5 + int(1.2 * abs(slopes[4]))):
            last = np.round(paths + (width - 1) / 2).astype(int)
            best = max(best, (sums[rows, last] - sums[rows, last - width]).sum(-1).max() / np.sqrt(width * self.count))
        return best

    def config(self, keys="threshold_sigma = 10"):
        return f"""
            [input]
            format = "rf32_le"
            sample_rate_hz = {1 / self.spectrum_s}
            spectra = {{ count = {self.channels}, first_frequency_hz = {FIRST_HZ}, step_hz = {self.step_hz} }}
            [[search]]
            name = "lines"
            kind = "drift"
            {"" if "rate_hz_per_s" in keys else "rate_hz_per_s = { min = -10, max = 10 }"}
            {keys}
            """


@pytest.fixture
def find(folder, write_config):
    def find(sky, keys="threshold_sigma = 10", *overrides):
        sky.values.astype("<f4").tofile(folder / "spectra")
        found = search(write_config(sky.config(keys)), folder / "spectra", *overrides)
        return sorted(found, key=lambda one: (one["index"], one["frequency_hz"] / sky.step_hz))

    return find


def assert_line(found, sky, channel, rate):
    blur_hz = 2 * CHANNEL_HZ + abs(rate) * sky.spectrum_s / 4
    span_s = (sky.count - 1) * sky.spectrum_s
    assert found["frequency_hz"] == pytest.approx(sky.hz(channel), abs=blur_hz)
    assert found["rate_hz_per_s"] == pytest.approx(rate, abs=2 * blur_hz / span_s)
    assert found["start_frequency_hz"] == pytest.approx(found["frequency_hz"] - found["rate_hz_per_s"] * span_s / 2)


@pytest.mark.parametrize(
    ("count", "powers", "step_hz"),
    [(16, 100, -CHANNEL_HZ), (5, 300, CHANNEL_HZ), (37, 44, CHANNEL_HZ), (279, 6, -CHANNEL_HZ)],
)
def test_lines_of_any_rate_are_found_once_with_the_sigma_of_a_brute_force_search(find, count, powers, step_hz):
    sky = Sky(count, 14001, 292 / count, powers, step_hz)
    lines = list(zip(range(900, 14000, 1350), (0, -9.97, 0.02, 6.1, -0.13, 9.9, 0.4, -1.7, 3.3, -4.6), strict=True))
    for channel, rate in lines:
        sky.add(channel, rate, 25)
    found = find(sky)
    assert len(found) == len(lines)
    for one, line in zip(found, lines, strict=True):
        assert_line(one, sky, *line)
        assert one["index"] == count // 2
    kept = [one["sigma"] / sky.brute_force(*line) for one, line in zip(found, lines, strict=True)]
    assert np.mean(kept) > 0.9 and min(kept) > 0.75 and max(kept) < 1.1, kept


@pytest.mark.parametrize("sigma", [30, 3e3, 1e6])
def test_a_strong_or_broad_line_is_one_detection_and_hides_none_that_crosses_it(find, sigma):
    sky = Sky(64, 16384, 4.5, 25)
    sky.add(2000, 0, sigma).add(6000, 0.2, sigma, width=40).add(10000, -7, sigma).add(14000, 2, min(sigma, 3e3))
    sky.add(14030, -8, 25)
    found = find(sky)
    assert [one["rate_hz_per_s"] for one in found] == pytest.approx([0, 0.2, -7, 2, -8], abs=0.5)


@pytest.mark.parametrize(("count", "powers"), [(16, 1), (16, 100), (100, 2), (4, 4)])
def test_false_alarms_are_as_asked(find, count, powers):
    spans = 3200 // count
    sky = Sky(count * spans, 2048, 3600 / count / spans, powers)
    fastest = 200 * CHANNEL_HZ / (3600 / spans) * min(count / 16, 1)
    keys = f"integrate = {count}\nfalse_alarms_per_hour = 40\nrate_hz_per_s = {{ min = {-fastest}, max = {fastest} }}"
    assert 20 <= len(find(sky, keys)) <= 80


def scallops(channels, per_coarse):
    """A polyphase filterbank's response, which ripples and is 3 dB down where two coarse channels meet."""
    place = (np.arange(channels) % per_coarse + 0.5) / per_coarse - 0.5
    return (1 + 0.02 * np.cos(8 * np.pi * place)) / (1 + (2 * place) ** 16)


@pytest.mark.parametrize(("per_coarse", "powers"), [(1024, 5000), (512, 100), (16384, 100)])
def test_a_bandpass_and_a_changing_gain_cause_no_detection_and_hide_none(find, per_coarse, powers):
    sky = Sky(32, 32768, 9, powers).add(4600, 3, 15).add(20000, 0, 15)
    sky.values *= 1e9 * scallops(sky.channels, per_coarse) * np.random.default_rng(2).uniform(0.7, 1.5, (32, 1))
    sky.values[7] = 0
    sky.values[20, 1000:9000] = np.nan
    first, second = find(sky, "false_alarms_per_hour = 0.01")
    assert_line(first, sky, 4600, 3)
    assert_line(second, sky, 20000, 0)
    assert [first["sigma"], second["sigma"]] == pytest.approx([14, 14], abs=4)


def test_values_that_have_had_their_mean_taken_out_give_the_same(find):
    sky = Sky().add(3000, -2, 20)
    (plain,) = find(sky)
    sky.values = (sky.values - 1) * 1e-12
    (centred,) = find(sky)
    assert centred["sigma"] == pytest.approx(plain["sigma"], rel=0.05)


def test_the_noise_of_a_windowed_transform_gives_no_more_false_alarms(find):
    sky = Sky(16, 65536)
    voltages = np.random.default_rng(3).standard_normal((16, 2, 65536, 2), "f4").view("c8")[..., 0]
    sky.values = (abs(np.fft.fft(voltages * np.hanning(65536))) ** 2).sum(1)
    assert len(find(sky, f"false_alarms_per_hour = {5 * 3600 / 292}")) <= 12


def test_masks_and_the_band_leave_lines_out_and_a_flash_is_vetoed(find, folder):
    sky = Sky()
    for channel in (500, 2000, 3000, 4000):
        sky.add(channel, 0, 40)
    sky.values[5, 6000] += 50
    (folder / "mask").write_text("2999 3000 3001")
    keys = f"""threshold_sigma = 10
        keep_vetoed = true
        band = {{ center_hz = {sky.hz(4500)}, width_hz = {7000 * CHANNEL_HZ} }}
        mask_hz = [{{ min = {sky.hz(2002)}, max = {sky.hz(1998)} }}]
        mask_file = "mask"
        """
    line, flash = find(sky, keys)
    assert_line(line, sky, 4000, 0)
    assert (line.get("veto"), flash["veto"]) == (None, "unsteady")


def test_threshold_db_is_the_level_over_the_noise(find):
    sky = Sky(powers=50, spectrum_s=9)
    sky.values[:, 1000] += 0.4
    sky.values[:, 5000] += 1
    (found,) = find(sky, "threshold_db = 2.3")
    assert_line(found, sky, 5000, 0)
    assert found["snr_db"] == pytest.approx(3, abs=0.2)


@pytest.mark.parametrize(
    ("keys", "advice"),
    [
        ("fft_length = 4096", "fft_length is for voltages"),
        ("integrate = 1", "needs 2 or more"),
        ("rate_hz_per_s = { min = -1e4, max = 0 }", "Keep rate_hz_per_s within"),
        ("band = { center_hz = 1419.99e6, width_hz = 10 }", "Widen the band"),
    ],
)
def test_an_impossible_search_is_refused_with_advice(write_config, keys, advice):
    assert advice in run("dechirpd", "--check", "--config", write_config(Sky(count=1).config(keys)), status=2).stderr


def test_the_service_on_opencl_agrees_with_the_cpu_through_a_failover(find, start_service, folder):
    sky = Sky(40, 5000, 9)
    sky.values *= np.minimum(scallops(5000, 512), np.where(np.arange(5000) < 2048, 1, 0)) + (np.arange(5000) >= 2048)
    sky.add(1000, 0.1, 40).add(3000, -6, 60).add(4400, 1, 40)
    sky.values[3, 100:300] = np.nan
    keys = "threshold_sigma = 10\nintegrate = 20"
    expected = find(sky, keys)
    assert len(expected) == 6

    spy = spy_on_opencl(CL_SPY_FAULT_FILE=folder / "fault")
    service = start_service(
        sky.config(keys), "compute.backend=opencl", "compute.retry_s=3600", "input.on_overload=wait", env=spy
    )
    service.send(sky.values[:27].astype("<f4").tobytes())
    service.wait_for_status(backend="opencl", samples_processed=20)
    (folder / "fault").write_text("error")
    service.send(sky.values[27:].astype("<f4").tobytes(), end=True)
    status = service.wait_until_drained(40)
    assert (status["backend"], status["failovers"], status["samples_dropped"]) == ("cpu", 1, 0)
    found = sorted(service.detections(), key=lambda one: (one["index"], -one["frequency_hz"]))
    for field in ("index", "frequency_hz", "rate_hz_per_s"):
        assert [one[field] for one in found] == [one[field] for one in expected]
    assert [one["sigma"] for one in found] == pytest.approx([one["sigma"] for one in expected], rel=1e-3)


@pytest.mark.skipif(not shutil.which("oclgrind"), reason="oclgrind is not installed")
def test_the_kernels_have_no_race_and_stay_within_their_buffers(find, folder):
    sky = Sky(18, 230, 9).add(100, 0.1, 40)
    (expected,) = find(sky, "threshold_sigma = 10\nrate_hz_per_s = { min = 0, max = 0.25 }")
    checks = ["oclgrind", "--data-races", "--check-api", "--log", folder / "log"]
    arguments = ["--config", folder / "site.toml", "--set=compute.backend=opencl", "--set=compute.failover=false"]
    command = [*checks, BIN / "dechirp", "search", *arguments, folder / "spectra"]
    found = json.loads(subprocess.run(command, capture_output=True, timeout=PATIENCE_S, check=True).stdout)
    assert (folder / "log").read_text() == ""
    assert found["sigma"] == pytest.approx(expected["sigma"], rel=1e-3)


def test_a_long_integration_of_voltages_goes_through_spectra_and_its_dc_is_blanked(write_config, folder):
    length, frames, rate_hz = 4096, 32800, 1e6
    config = write_config(f"""
        input = {{ format = "ci8", sample_rate_hz = {rate_hz}, center_frequency_hz = {FIRST_HZ} }}
        [[search]]
        name = "lines"
        kind = "drift"
        fft_length = {length}
        hop = {length}
        integrate = {frames}
        rate_hz_per_s = {{ min = -500, max = 500 }}
        threshold_sigma = 10
        """)
    assert "channelise > smooth bandpass" in run("dechirp", "plan", "--config", config, "--seconds=0").stdout
    # A little of the span is enough, and the rest counts as missing.
    times = np.arange(length * frames // 32) / rate_hz
    tone = np.exp(2j * np.pi * (-200e3 * times + 400 * times**2 / 2))
    values = np.random.default_rng(4).normal(5, 20, (len(times), 2)) + 2 * tone[:, None].view("f8")
    values.round().astype("i1").tofile(folder / "voltages")
    (found,) = search(config, folder / "voltages")
    assert found["rate_hz_per_s"] == pytest.approx(400, abs=60)
    assert found["start_frequency_hz"] == pytest.approx(FIRST_HZ - 200e3, abs=rate_hz / length)


@pytest.mark.parametrize("form", ["floats", "two products of bytes", "hdf5"])
def test_each_coarse_channel_has_its_dc_bin_blanked_and_can_be_searched_alone(folder, form):
    sky = Sky(channels=3 * 4096).add(1000, 1, 30).add(7000, -3, 30)
    sky.values[:, 2048::4096] += 3
    header = {"fch1": FIRST_HZ / 1e6, "foff": sky.step_hz / 1e6, "tsamp": sky.spectrum_s, "nfpc": 4096}
    if form == "hdf5":
        hdf5(folder / "sky", sky.values[:, None], header, chunks=(1, 1, 4096))
    elif form == "floats":
        (folder / "sky").write_bytes(sigproc(sky.values[:, None], 32, **header))
    else:
        (folder / "sky").write_bytes(sigproc(np.stack([50 * sky.values] * 2, axis=1), 8, **header))

    def channels_found(*arguments):
        done = run("dechirp", "search", "--preset=seti-spectra", *set_arguments([]), *arguments, folder / "sky")
        return sorted((json.loads(line)["frequency_hz"] - FIRST_HZ) / sky.step_hz for line in done.stdout.splitlines())

    assert channels_found() == pytest.approx([1000, 7000], abs=3)
    assert channels_found("--channel=1") == pytest.approx([7000], abs=3)
    assert channels_found("--channel=1", "--set=search.lines.remove_dc=false") == pytest.approx([6144, 7000], abs=3)
    assert "from 0 to 2" in run("dechirp", "info", "--channel=3", folder / "sky", status=2).stderr


@pytest.mark.skipif("DECHIRP_RECORDINGS" not in os.environ, reason="DECHIRP_RECORDINGS is not set")
def test_the_preset_finds_setigens_line_once():
    recording = Path(os.environ["DECHIRP_RECORDINGS"]) / "drift_spectra/test.fil"
    found = json.loads(run("dechirp", "search", "--preset", "seti-spectra", *set_arguments([]), recording).stdout)
    assert found["rate_hz_per_s"] == pytest.approx(-9.997, abs=0.06)
    assert found["start_frequency_hz"] == pytest.approx(6663.999719e6, abs=5)
    assert found["sigma"] > 36.9
