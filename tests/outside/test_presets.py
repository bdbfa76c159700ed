"""Each preset in config/, end to end, on a signal of its kind. The GPS and sonar presets also meet real recordings."""

import numpy as np
import pytest
from harness import ROOT, run, search

PRESETS = ROOT / "config"


def noise(count, rms=30):
    return np.random.default_rng(1).normal(0, rms / 2**0.5, (count, 2)).astype("f4").view("c8")[:, 0]


def ci16(samples):
    return np.stack([samples.real, samples.imag], axis=1).round().astype("<i2")


def save(folder, array):
    array.tofile(folder / "samples")
    return folder / "samples"


def from_frequency(frequency_hz, rate):
    return np.exp(2j * np.pi * np.cumsum(frequency_hz) / rate)


def dispersed(count, rate, center_hz, dm, index):
    """An impulse of unit energy whose group delay at each frequency is the delay law's."""
    offsets = np.fft.fftshift(np.fft.fftfreq(count, 1 / rate))
    delays = index / rate + 4.149378e15 * dm * ((center_hz + offsets - rate / count / 2) ** -2 - center_hz**-2)
    return np.fft.ifft(np.fft.ifftshift(np.exp(-2j * np.pi * np.cumsum(delays) * rate / count)))


@pytest.mark.parametrize("preset", sorted(PRESETS.glob("*.toml")), ids=lambda path: path.stem)
def test_plan_explains_it(preset):
    text = run("dechirp", "plan", "--config", preset, "--seconds", 0).stdout
    labels = ["trials", "operations", "threshold"]
    if "coherent bank" in text:
        labels += ["fft_length", "overlap", "snr_db", "least latency"]
    if "(lora)" in text:
        labels = ["clean > dechirp > fold", "in 125, 250, 500 kHz", "threshold"]
    if "line sums" in text:
        labels += ["channels", "sigma"]
    assert [label for label in labels if label not in text] == []


def test_plan_measures_and_refuses():
    plan = ("dechirp", "plan", "--config", PRESETS / "crab.toml", "--set=compute.backend=cpu", "--seconds", 0.01)
    text = run(*plan, "--set=search.crab.dm=[56.7]").stdout
    assert all(label in text for label in ("40.0 MB of waiting samples", "times real time", "verdict"))
    assert "fft_length of 32768 or more" in run(*plan, "--set=search.crab.fft_length=4096", status=2).stderr


@pytest.mark.parametrize(
    ("preset", "rate", "center_hz", "dm", "step", "count"),
    [("astropulse", 2.5e6, 1420e6, 557.3, 0.056, 14_000), ("crab", 10e6, 1400e6, 56.75, 0.0034, 60_000)],
)
def test_pulse_presets(folder, preset, rate, center_hz, dm, step, count):
    samples = noise(count) + 30 * 40 * dispersed(count, rate, center_hz, dm, count // 2)
    (found,) = search(PRESETS / f"{preset}.toml", save(folder, ci16(samples)))
    assert found["index"] == pytest.approx(count // 2, abs=1)
    assert found["dm"] == pytest.approx(dm, abs=step)


def test_seti_finds_a_faint_drifting_carrier(folder):
    count = 32 * 65536 * 10
    samples = noise(count)
    t = (np.arange(count) - count / 2) / 2.4e6
    samples += 0.09 * np.exp(2j * np.pi * (430_000 - 1.7 / 2 * t) * t)
    (found,) = search(PRESETS / "seti.toml", save(folder, ci16(samples)))
    assert found["rate_hz_per_s"] == pytest.approx(-1.7, abs=0.42)
    assert found["frequency_hz"] == pytest.approx(1420.43e6, abs=2)


def test_ionosonde_finds_two_paths_among_carriers_and_lightning(folder):
    t = (np.arange(32768) - 16384) / 250e3
    samples = noise(32768) + 100 * np.exp(2j * np.pi * -70e3 * t)
    for amplitude, delay_s in ((6, 0), (3, 2e-3)):
        samples += amplitude * np.exp(2j * np.pi * (20e3 - 100e3 * delay_s + 100e3 / 2 * t) * t)
    samples[1000::4000] = 30_000
    found = search(PRESETS / "ionosonde.toml", save(folder, ci16(samples)))
    found = sorted((d for d in found if d["index"] == 16384), key=lambda d: -d["frequency_hz"])
    assert [d["rate_hz_per_s"] for d in found] == [100e3, 100e3]
    assert [d["frequency_hz"] - 10e6 for d in found] == pytest.approx([20_000, 19_800], abs=4)


def test_lora_finds_overlapping_preambles_off_centre(folder):
    t = np.arange(3 * 78_643) / 2.4e6
    samples = noise(len(t), 10)

    def frequency_hz(time_s, spreading):
        return 25e3 + 125e3 * (time_s * 125e3 / 2**spreading % 1 - 0.5)

    for spreading in (7, 12):
        samples += 10 * from_frequency(frequency_hz(t, spreading), 2.4e6)
    found = search(PRESETS / "lora.toml", save(folder, (ci16(samples + 0.5 + 0.5j) + 127).astype("u1")))
    spreadings = [round(np.log2(125e3**2 / d["rate_hz_per_s"])) for d in found]
    assert set(spreadings) == {7, 12}
    for spreading, d in zip(spreadings, found, strict=True):
        error_hz = (d["frequency_hz"] - frequency_hz(d["time_s"], spreading) + 62.5e3) % 125e3 - 62.5e3
        assert abs(error_hz) < (600 if spreading == 7 else 30)


@pytest.mark.parametrize("preset", ["fmcw", "fmcw-deramped"])
def test_fmcw_publishes_the_range_profile_of_every_sweep(start_service, preset):
    if preset == "fmcw":
        t = (np.arange(2048) - 1024) / 2e6
        sweep = 3000 * np.exp(1j * np.pi * 976_562_500 * (t - 30e-6) ** 2)
        samples, expected_hz = ci16(np.tile(sweep, 5) + noise(5 * 2048)), 2.45e9 - 976_562_500 * 30e-6
    else:
        tone = 3000 * np.cos(2 * np.pi * 73e3 * np.arange(5000) / 1e6)
        samples, expected_hz = (tone + noise(5000).real).astype("<i2"), 73e3
    service = start_service(PRESETS / f"{preset}.toml", topics=["power/", "detection/"])
    service.play(samples)
    assert len(service.of("power/range/")) == 5
    for profile in service.of("power/range/"):
        hz = profile.fields["first_frequency_hz"] + profile.fields["bin_hz"] * np.arange(profile.array.size)
        assert hz[hz >= 0][profile.array[0, hz >= 0].argmax()] == pytest.approx(expected_hz)
    assert [d["frequency_hz"] for d in service.detections()] == pytest.approx([expected_hz] * 5, abs=200)
