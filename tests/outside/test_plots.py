"""Each picture must gather the signal that `dechirp search` found, at the place and strength that it reported."""

import io
import json
import tarfile
import wave

import numpy as np
import pytest
import signals
from dechirp._plot_command import main
from dechirp.plot import plot_detection
from harness import search

RATE_HZ = 1e6
INPUT = f'[input]\nformat = "cf32_le"\nsample_rate_hz = {RATE_HZ}\ncenter_frequency_hz = 600e6\n'
SEARCH = '[[search]]\nname = "s"\nthreshold_db = 17\n'
BAND = "band = { center_hz = 600.2e6, width_hz = 200e3 }\n"


def noise(samples):
    return np.random.default_rng(2).normal(scale=0.5**0.5, size=(samples, 2)) @ [1, 1j]


def pulse(dm, samples=1 << 16):
    """An impulse in the middle, delayed by the cold-plasma law."""
    offsets_hz = np.fft.fftfreq(samples, 1 / RATE_HZ)
    turns = 1e12 / 2.41e-4 * dm * offsets_hz**2 / (600e6**2 * (600e6 + offsets_hz))
    return np.fft.fftshift(np.fft.ifft(np.exp(2j * np.pi * turns)))


def ping(samples=1 << 15, start=9000):
    time_s = np.arange(2000) / RATE_HZ
    sweep = np.exp(2j * np.pi * (1e5 + 2e5 * time_s / (2 * 2e-3)) * time_s)
    return np.concatenate([np.zeros(start), sweep, np.zeros(samples - start - len(sweep))])


def satellite(periods=4):
    """PRN 1 from its two registers' taps, at two samples a chip."""
    g1, g2, chips = [1] * 10, [1] * 10, []
    for _ in range(1023):
        chips.append(g1[9] ^ g2[1] ^ g2[5])
        g1, g2 = [g1[2] ^ g1[9], *g1[:9]], [g2[1] ^ g2[2] ^ g2[5] ^ g2[7] ^ g2[8] ^ g2[9], *g2[:9]]
    code = np.roll(np.tile(np.repeat(1 - 2 * np.array(chips), 2), periods + 1), 700)
    return code * np.exp(2j * np.pi * 1500 * np.arange(len(code)) / 2.046e6)


def long_chirp(samples=1 << 16):
    time_s = (np.arange(samples) - samples / 2) / RATE_HZ
    return np.exp(2j * np.pi * (215e3 - 1e6 * time_s / 2) * time_s)


SCENES = {
    "chirp": (signals.CONFIG, signals.stream),
    "integrated chirp in a band": (
        INPUT + SEARCH + BAND + 'kind = "drift"\nfft_length = 1024\nhop = 1024\nintegrate = 8\nrate_hz_per_s = [-1e6]',
        lambda: 0.2 * long_chirp() + noise(1 << 16),
    ),
    "pulse": (
        INPUT + SEARCH + 'kind = "dispersion"\ndm = [0, 50, 100]\nmax_width = 4',
        lambda: 40 * pulse(50) + noise(1 << 16),
    ),
    "pulse in a band of a lower sideband": (
        INPUT + 'sideband = "lower"\n' + SEARCH + BAND + 'kind = "dispersion"\ndm = [100]\nmax_width = 1',
        lambda: np.conj(60 * pulse(100) + noise(1 << 16)),
    ),
    "sweep": (
        INPUT + SEARCH + 'kind = "replica"\nreplicas = ["sweep:1e5:3e5:2e-3"]',
        lambda: 0.35 * ping() + noise(1 << 15),
    ),
    "recorded replica": (
        INPUT + SEARCH + 'kind = "replica"\nreplicas = ["$a_$ ping.cf32"]',
        lambda: 0.35 * ping() + noise(1 << 15),
    ),
    "gps": (
        INPUT.replace(str(RATE_HZ), "2.046e6")
        + SEARCH
        + 'kind = "replica"\nreplicas = ["gps-l1ca:1-2"]\ndoppler_hz = [0, 1500]\nintegrate = 4',
        lambda: 0.25 * satellite() + noise(5 * 2046),
    ),
}


def strongest(config, recording, *overrides):
    return min(search(config, recording, *overrides), key=lambda found: found["log10_p"])


def assert_gathered(figure, detection):
    before, after = (axes.lines[0].get_xydata() for axes in figure.axes[2:4])
    place, peak_db = after[after[:, 1].argmax()]
    assert abs(place) < 0.01 * np.ptp(after[:, 0])
    assert peak_db == pytest.approx(detection["snr_db"], abs=2)
    assert peak_db > before[:, 1].max() + 5


@pytest.mark.parametrize("name", SCENES)
def test_each_kind_is_gathered_where_it_was_found(name, folder, write_config):
    text, make_samples = SCENES[name]
    config, recording = write_config(text), folder / "capture.cf32"
    ping(2000, 0).astype("c8").tofile(folder / "$a_$ ping.cf32")
    make_samples().astype("c8").tofile(recording)
    detection = strongest(config, recording)
    figure = plot_detection(recording, json.dumps(detection), config=config)
    assert_gathered(figure, detection)
    if name == "recorded replica":
        figure.savefig(io.BytesIO())


def test_frequencies_count_from_a_round_one_and_stay_true(folder, write_config):
    time_s = np.arange(1 << 14) / RATE_HZ
    (np.exp(2j * np.pi * 123_444 * time_s) + noise(1 << 14)).astype("c8").tofile(folder / "tone.cf32")
    config = write_config(INPUT + SEARCH + 'kind = "drift"\nfft_length = 1024\nrate_hz_per_s = [0]')
    detection = strongest(config, folder / "tone.cf32")
    _, image, _, curve, _ = plot_detection(folder / "tone.cf32", detection, config=config).axes
    assert image.get_ylabel() == curve.get_xlabel() == "Frequency from 600.123 MHz (kHz)"
    khz, decibels = curve.lines[0].get_data()
    assert khz[decibels.argmax()] == pytest.approx(0.444, abs=0.15)
    guides_khz = np.mean([guide.get_ydata() for guide in image.lines])
    assert 600.123e6 + 1e3 * guides_khz == pytest.approx(detection["frequency_hz"], abs=1)


def write_wav(folder, width):
    path = folder / "SDRSharp_20260101_000000Z_100000kHz_IQ.wav"
    pairs = signals.on_the_wire(signals.stream(), "ci16_le").astype("<i4") << 16
    with wave.open(str(path), "wb") as file:
        file.setparams((2, width, int(RATE_HZ), 0, "NONE", ""))
        file.writeframes(pairs.view("u1").reshape(-1, 4)[:, 4 - width :].tobytes())
    return path


def write_sigmf(folder):
    """Big-endian, with a gap just before the chirp."""
    pairs = signals.on_the_wire(signals.stream(), "ci16_le").astype(">i2")
    np.delete(pairs, slice(3000, 6000), axis=0).tofile(folder / "a.sigmf-data")
    captures = [
        {"core:sample_start": start, "core:global_index": index, "core:frequency": signals.CENTER_HZ}
        for start, index in [(0, 0), (3000, 6000)]
    ]
    facts = {"core:datatype": "ci16_be", "core:sample_rate": RATE_HZ, "core:version": "1.2.5"}
    (folder / "a.sigmf-meta").write_text(json.dumps({"global": facts, "captures": captures, "annotations": []}))
    return folder / "a.sigmf-meta"


def write_archive(folder):
    with tarfile.open(folder / "a.sigmf", "w") as archive:
        for path in (write_sigmf(folder), folder / "a.sigmf-data"):
            archive.add(path, f"a/{path.name}")
    return folder / "a.sigmf"


@pytest.fixture
def chirp(folder, write_config):
    """The detection in capture.cf32."""
    signals.stream().astype("c8").tofile(folder / "capture.cf32")
    return strongest(write_config(signals.CONFIG), folder / "capture.cf32")


@pytest.mark.parametrize(
    "write", [lambda at: write_wav(at, 2), lambda at: write_wav(at, 3), write_sigmf, write_archive]
)
def test_a_recording_that_describes_itself_needs_no_configuration(write, folder, chirp):
    assert_gathered(plot_detection(write(folder), chirp), chirp)


@pytest.mark.parametrize("name", ["g001_100M_1000k.cf32", "a_100MHz_1Msps.npy"])
def test_a_files_name_outranks_the_configuration_as_in_the_search(name, folder, write_config):
    samples = signals.stream().astype("c8")
    (np.save if name.endswith(".npy") else lambda path, values: values.tofile(path))(folder / name, samples)
    other = '[input]\nformat = "cu8"\nsample_rate_hz = 2.4e6\n'
    config = write_config(other + signals.CONFIG[signals.CONFIG.index("[[search]]") :])
    found = strongest(config, folder / name)
    assert_gathered(plot_detection(folder / name, found, config=config), found)


def test_the_command_takes_a_preset(folder, chirp, capsys):
    arguments = [str(folder / "capture.cf32"), json.dumps(chirp), "-o", str(folder / "a.svg")]
    assert main([*arguments, "--preset=lora", "--set=input.center_frequency_hz=1e8"]) == 0
    assert main([*arguments, "--preset=lorra"]) == 2
    assert "lorra" in capsys.readouterr().err


def test_the_command_names_what_is_wrong(folder, chirp, capsys):
    (folder / "capture.raw").write_bytes((folder / "capture.cf32").read_bytes())
    (folder / "cut.wav").write_bytes(write_wav(folder, 2).read_bytes()[:30])
    line, raw = (
        json.dumps(chirp),
        ["--set=input.format=cf32_le", "--set=input.sample_rate_hz=1e6", "--set=input.center_frequency_hz=1e8"],
    )
    for name, arguments, cause in [
        ("capture.raw", [line], "does not state its format"),
        ("capture.cf32", [line, *raw[:2]], "outside the band"),
        ("capture.cf32", [json.dumps(chirp | {"index": 0, "time_s": 0}), raw[0]], "input.sample_rate_hz is None"),
        ("capture.cf32", raw, "annotated with no detection"),
        ("capture.cf32", ["{}", *raw], "is not a detection"),
        ("capture.cf32", [json.dumps(chirp | {"index": 10**9, "time_s": 1e3}), *raw], "are 0 to 20479"),
        ("capture.cf32", [json.dumps(chirp | {"kind": "newer"}), *raw], "cannot draw a detection of the kind 'newer'"),
        ("cut.wav", [line], "damaged header"),
        ("absent.wav", [line], "No such file"),
    ]:
        assert main([str(folder / name), *arguments, "-o", str(folder / "out.png")]) == 2
        assert cause in capsys.readouterr().err
    assert not (folder / "out.png").exists()
