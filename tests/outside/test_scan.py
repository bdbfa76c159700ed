"""`dechirp scan`, on signals that are built from their physics and on real captures."""

import json
import os
import pty
import signal
import wave
from pathlib import Path

import dechirp
import numpy as np
import pytest
from harness import BIN, PATIENCE_S, run, search
from pytest import approx

RATE_HZ = 1e6
BARE = ["--format", "cf32_le", "--rate", RATE_HZ]


def noise(count, seed=1):
    return (np.random.default_rng(seed).standard_normal(2 * count) / 2**0.5).view(complex)


def swept(cycles_per_sample):
    return np.exp(2j * np.pi * np.cumsum(cycles_per_sample))


def with_chirp(x, start, length, first, last, snr_db):
    x[start : start + length] += swept(np.linspace(first, last, length)) * np.sqrt(10 ** (snr_db / 10) / length)
    return x


def scan(*arguments):
    done = run("dechirp", "scan", *arguments)
    return [json.loads(line) for line in done.stdout.splitlines()], done.stderr


def chirps_of(signals):
    return [each for each in signals if each["class"] != "carrier"]


def edges_hz(found):
    return [found["frequency_hz"] + side * found["bandwidth_hz"] / 2 for side in (-1, 1)]


@pytest.fixture
def save(folder):
    def write(x):
        x.astype("c8").tofile(folder / "capture.cf32")
        return folder / "capture.cf32"

    return write


@pytest.fixture
def recordings():
    if "DECHIRP_RECORDINGS" not in os.environ:
        pytest.skip("DECHIRP_RECORDINGS is not set")
    return Path(os.environ["DECHIRP_RECORDINGS"])


def test_faint_chirps_of_every_length_are_found_once_and_again_by_the_written_search(save, folder):
    """The longest lies across the end of the first block."""
    planted = [(3000, 256, 0.4, -0.45), (20000, 1500, -0.1, 0.2), (60000, 12000, 0.3, 0.25), (365000, 60000, -0.4, 0.4)]
    x = noise(530_000)
    for chirp in planted:
        with_chirp(x, *chirp, snr_db=20.5)
    found, _ = scan(save(x), *BARE, "--frequency", 1e8, "--write-config", folder / "live.toml")
    again = search(folder / "live.toml", folder / "capture.cf32")
    assert [each["class"] for each in found] == ["chirp"] * len(planted)
    for each, (start, length, first, last) in zip(found, planted, strict=True):
        rate = approx((last - first) / length * RATE_HZ**2, abs=3 * (RATE_HZ / length) ** 2)
        assert each["rate_hz_per_s"] == rate
        assert [each["index"], each["samples"]] == approx([start, length], abs=0.2 * length)
        assert each["frequency_hz"] == approx(1e8 + (first + last) / 2 * RATE_HZ, abs=0.1 * abs(last - first) * RATE_HZ)
        assert each["snr_db"] == approx(20.5, abs=2)
        assert any(hit["rate_hz_per_s"] == rate and abs(hit["index"] - start) < length for hit in again)


def test_noise_has_no_chirps_and_the_scan_says_what_it_could_have_seen(save, folder):
    found, log = scan(save(noise(100_000)), *BARE, "--write-config", folder / "live.toml")
    assert found == [] and not (folder / "live.toml").exists()
    assert "no chirps" in log and "19.5 dB" in log and "6.4e-05 to 0.0655 s" in log


@pytest.mark.parametrize(("period", "band"), [(64, 1), (1000, 0.1)])
def test_sweeps_that_never_stop_are_one_row_and_no_comb_of_carriers(save, period, band):
    phase = np.arange(40 * 1600) % period / period - 0.5
    (found,), _ = scan(save(3 * swept(band * phase) + noise(len(phase))), *BARE)
    assert (found["class"], found["count"]) == ("sweeps", approx(len(phase) / period, abs=1))
    assert found["period_s"] == approx(period / RATE_HZ, rel=1e-3)
    assert found["rate_hz_per_s"] == approx(band / period * RATE_HZ**2, rel=0.01)
    assert found["bandwidth_hz"] == approx(band * RATE_HZ, rel=0.05)


def test_a_strong_chirp_casts_no_shadows_and_hides_nothing(save):
    """It is clipped, and crosses a faint one, over an offset, a carrier and coloured noise."""
    strong = with_chirp(np.zeros(150_000, complex), 50000, 20000, -0.1, 0.1, 60)
    x = strong + 0.03 * strong.conj() ** 3 / np.abs(strong).max() ** 2 + 5 + 10 * swept(np.full(len(strong), -0.3))
    x += noise(len(x)) + np.convolve(noise(len(x), 2), np.hanning(40), "same") * swept(np.full(len(x), 0.35))
    found, _ = scan(save(with_chirp(x, 55000, 8000, 0.1, -0.15, 24)), *BARE)
    assert [each["rate_hz_per_s"] for each in chirps_of(found)] == approx([1e7, -0.25e12 / 8000], rel=1e-3)
    assert [each["frequency_hz"] for each in found[2:]] == approx([-3e5], abs=10)


def test_curved_calls_with_a_harmonic_are_one_row(save):
    call = swept(0.05 + 0.05 / np.linspace(0.2, 1.3, 2000))
    x = noise(80_000)
    for start in (5000, 21000, 43000, 58000):
        x[start : start + len(call)] += 8 * np.hanning(len(call)) ** 0.5 * (call + 0.1 * call**2)
    (found,), _ = scan(save(x), *BARE)
    assert (found["class"], found["count"]) == ("sweeps", 4)
    assert edges_hz(found) == approx([88e3, 300e3], rel=0.15)


def test_a_bats_calls_have_the_band_of_their_whole_curve(save):
    call_hz = 45e3 + 40e3 * np.exp(-4 * np.linspace(0, 1, 1920))
    x = noise(30_000).real
    for start in (3000, 12000, 22000):
        x[start : start + len(call_hz)] += 14 * np.hanning(len(call_hz)) ** 0.5 * swept(call_hz / 384e3).real
    for count in (9000, len(x)):
        (found,) = dechirp.scan(x[:count], sample_rate_hz=384e3)
        assert edges_hz(found.fields) == [approx(45.7e3, abs=1.5e3), approx(82e3, abs=4e3)]


@pytest.mark.parametrize("seed", [0, 12, 13])
def test_wide_fm_is_one_row_as_wide_as_its_swings(save, seed):
    voice = np.convolve(np.random.default_rng(seed).standard_normal(60_000), np.hanning(200), "same")
    swings = 0.1 + 0.025 * voice / voice.std()
    (found,), _ = scan(save(5 * swept(swings) + noise(len(swings))), *BARE)
    assert found["class"] == "carrier"
    assert edges_hz(found) == approx([swings.min() * RATE_HZ, swings.max() * RATE_HZ], abs=25e3)


def test_digital_silence_is_no_signal_and_no_fault_unless_it_is_all_there_is(save):
    x = np.zeros(40_000, complex)
    assert "all zeros" in scan(save(x), *BARE)[1]
    x[10000:13000] = swept(np.full(3000, 0.1))
    (found,), log = scan(save(x), *BARE)
    assert [found["index"], found["samples"]] == approx([10000, 3000], abs=50) and "all zeros" not in log
    lossy = noise(40_000) + 3
    lossy[20000:24096] = 0
    assert scan(save(lossy), *BARE)[0] == []


def test_a_tone_without_noise_has_its_exact_frequency(save):
    (found,), _ = scan(save(swept(np.full(70_000, 0.1234))), *BARE)
    assert found["frequency_hz"] == approx(123_400, abs=5)


def modulated(kind, count):
    random, times = np.random.default_rng(3), np.arange(count)
    if kind == "fm":
        voice = np.convolve(random.standard_normal(count), np.hanning(600), "same")
        return 10 * swept(0.1 + 0.03 * voice / voice.std())
    if kind == "ofdm":
        symbols = 200 * np.fft.ifft(random.choice([1, -1, 1j, -1j], (count // 288 + 1, 128)), 256)
        return np.hstack([symbols[:, -32:], symbols]).ravel()[:count] * (times % 40000 < 15000)
    if kind == "hops":
        return 30 * swept(0.006 * random.integers(0, 8, count)[times // 900]) * (times % 30000 < 7200)
    return 10 * swept(np.full(count, 0.1)) * (times % 1000 < 20)


@pytest.mark.parametrize("kind", ["fm", "ofdm", "hops", "pulses"])
def test_modulation_is_no_chirp(save, kind):
    found, log = scan(save(modulated(kind, 70_000) + noise(70_000)), *BARE)
    assert chirps_of(found) == [] and "no chirps" in log
    if kind == "pulses":
        assert [each["period_s"] for each in found] == approx([1e-3], rel=1e-3)


def test_stereo_is_read_as_audio_and_marked_in_a_picture_and_in_sigmf(folder):
    sound = 300 * with_chirp(noise(48000), 10000, 9600, 1000 / 48000, 9000 / 48000, 45).real
    with wave.open(str(folder / "<a&b>.wav"), "wb") as file:
        file.setparams((2, 2, 48000, 0, "NONE", ""))
        file.writeframes(np.stack([sound, 0.8 * sound], axis=1).astype("<i2").tobytes())
    (found,), log = scan(folder / "<a&b>.wav", "--plot", folder / "scan.png", "--annotate")
    assert "real audio" in log
    assert edges_hz(found) == approx([1000, 9000], abs=150)
    (mark,) = json.loads(next(folder.glob("*.sigmf-meta")).read_text())["annotations"]
    assert [mark["core:sample_start"], mark["core:sample_count"]] == approx([10000, 9600], abs=200)

    image = pytest.importorskip("matplotlib.image").imread(folder / "scan.png")
    rows, columns = np.nonzero((image[..., 0] > 0.9) & (image[..., 2] < 0.3))
    assert [columns.min(), rows.max()] == approx([84 + 900 * 10000 / 48000, 432 - 400 / 24], abs=12)
    as_iq, _ = scan(folder / "<a&b>.wav", "--format", "ci16_le")
    assert sorted(each["rate_hz_per_s"] for each in as_iq) == approx([-4e4, 4e4], rel=0.01)


def test_a_terminal_gets_a_table(save):
    ours, theirs = pty.openpty()
    with os.fdopen(ours) as terminal, os.fdopen(theirs, "w") as output:
        run("dechirp", "scan", save(with_chirp(noise(20000), 5000, 2000, 0.1, 0.3, 50)), *BARE, stdout=output)
        assert terminal.readline().split()[:3] == ["start", "length", "what"]
        assert " ".join(terminal.readline().split()).startswith("0.005 s 2 ms chirp 100 to 300 kHz +100.")


def test_a_row_comes_before_the_end_and_ctrl_c_stops_cleanly(save, start_cli):
    """Hours of digital silence follow the chirp, in a file that takes no room."""
    path = save(with_chirp(noise(1 << 16), 5000, 2000, 0.1, 0.3, 30))
    os.truncate(path, 1 << 32)
    scanner = start_cli("scan", path, "--format=cf32_le", "--rate=48e3", "--effort=0.1", "--threads=1")
    assert json.loads(scanner.stdout.readline())["class"] == "chirp"
    scanner.send_signal(signal.SIGINT)
    assert "stopped" in scanner.communicate(timeout=PATIENCE_S)[1]
    assert scanner.returncode == 0


def test_a_radio_is_scanned_for_its_duration(monkeypatch, folder):
    """The test radio's samples count from 0 to 99, over and over."""
    monkeypatch.setenv("SOAPY_SDR_ROOT", str(folder))
    monkeypatch.setenv("SOAPY_SDR_PLUGIN_PATH", str(BIN / "test-radio"))
    found, log = scan("soapy:driver=dechirp_test", "--duration", 0.07, "--frequency", 868e6)
    assert "in 70000 samples" in log
    assert max(found, key=lambda each: each["snr_db"])["period_s"] == approx(1e-4, rel=1e-3)
    assert "--duration" in run("dechirp", "scan", "soapy:driver=dechirp_test", status=2).stderr


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--format", "cf32_le"], "--rate"),
        ([*BARE, "--effort", 100], "from 0.1 to 16"),
        ([*BARE, "--plot", "scan.gif"], ".png"),
        ([*BARE, "--write-config", "absent/live.toml"], "cannot be written"),
        ([*BARE, "--write-config", "capture.cf32"], "the recording itself"),
    ],
)
def test_mistakes_are_refused(save, folder, arguments, said):
    assert said in run("dechirp", "scan", save(noise(1000)), *arguments, status=2, cwd=folder).stderr


def test_python_gives_what_the_command_does_on_any_number_of_threads(save):
    x = with_chirp(noise(30000), 5000, 2000, 0.1, 0.3, 30).astype("c8")
    x[20000] = np.nan
    (line,), _ = scan(save(x), *BARE, "--threads", 1)
    (found,) = dechirp.scan(x, sample_rate_hz=RATE_HZ, threads=5)
    assert found.fields == line and found.class_ == "chirp"
    assert [each.fields for each in dechirp.scan(save(x), format="cf32_le", sample_rate_hz=RATE_HZ)] == [line]
    with pytest.raises(ValueError, match="sample_rate_hz"):
        dechirp.scan(x)


def test_the_sonar_recording_is_its_pings_and_its_hum(recordings):
    found, _ = scan(recordings / "sonar/echos_2.wav")
    (pings,) = chirps_of(found)
    assert (pings["count"], pings["period_s"]) == (19, approx(1, abs=1e-3))
    assert [pings["start_s"], pings["duration_s"], pings["rate_hz_per_s"]] == approx([0.277, 18.3, 46667], rel=0.01)
    assert edges_hz(pings) == approx([1000, 15000], abs=300)
    assert len(found) <= 5 and any(edges_hz(each)[0] < 50 < edges_hz(each)[1] < 100 for each in found)


def test_the_lora_recording_is_one_train(recordings):
    found, _ = scan(recordings / "lora/8gb_0000.wav", "--duration", 0.16, "--effort", 0.4)
    (packet,) = chirps_of(found)
    assert [packet["rate_hz_per_s"], packet["bandwidth_hz"]] == approx([122.07e6, 500e3], rel=2e-3)
    assert len(found) <= 5 and packet["index"] == approx(104_653, abs=200)


@pytest.mark.parametrize(
    "arguments",
    [["cu8_adsb/modes1.bin", "--format=cu8", "--rate=2e6"], ["sigmf_nbiot/V16-beacon-NB-IoT-uplink.sigmf-meta"]],
)
def test_real_data_bursts_are_no_chirps(recordings, arguments):
    assert chirps_of(scan(recordings / arguments[0], *arguments[1:])[0]) == []
