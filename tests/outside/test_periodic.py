"""The search for what repeats."""

import json
import os
import signal
from pathlib import Path

import dechirp
import numpy as np
import pytest
from burst_sky import DM_CONSTANT, Sky
from dechirp.plot import plot_detection
from harness import ROOT, run, search, set_arguments, spy_on_opencl
from pulsar_sky import brute_force, dispersed_pulsar, in_heavy_interference, pulsar, pulses, red_noise, series_config

RATE = 1000
COUNT = 60_000
SLOW = "period_s = { min = 0.1, max = 5 }\n"
QUIET = "false_alarms_per_hour = 0.01\n"


def noise(count=COUNT, seed=1):
    return np.random.default_rng(seed).standard_normal(count)


@pytest.fixture
def find(folder, write_config):
    def find(series, keys=SLOW + QUIET, *overrides, rate_hz=RATE):
        series.astype("<f4").tofile(folder / "series")
        return search(write_config(series_config(rate_hz, keys)), folder / "series", *overrides)

    return find


def sky_config(sky, keys):
    return sky.config(keys + QUIET).replace('"dispersion"', '"periodic"')


def assert_one(found, period_s, duty, duration_s=COUNT / RATE):
    """Its pulse slides by under its own width."""
    assert [one["period_s"] for one in found] == [pytest.approx(period_s, rel=duty * period_s / duration_s)], found
    return found[0]


@pytest.mark.parametrize(
    ("period_s", "duty"), [(0.00713, 0.2), (0.0331, 0.05), (0.1234, 0.02), (0.7145, 0.01), (1.337, 0.2), (4.71, 0.03)]
)
def test_a_pulsar_is_one_detection_with_the_sigma_of_a_brute_force_fold(find, period_s, duty):
    series = noise(2 * COUNT) + pulsar(2 * COUNT, 2 * RATE, period_s, duty, sigma=30)
    one = assert_one(find(series, QUIET, rate_hz=2 * RATE), period_s, duty)
    sigma, width = brute_force(series, 2 * RATE, period_s)
    assert one["sigma"] == pytest.approx(sigma, rel=0.1) and one["sigma"] > 0.85 * 30
    assert one["width_s"] / period_s == pytest.approx(width, rel=0.4)
    assert abs(one["period_s"] - period_s) < 4 * one["period_error_s"]
    assert one["pulse_time_s"] / period_s % 1 == pytest.approx(0.3, abs=duty / 4)
    assert (one["time_s"], one["duration_s"], one["dm"]) == (30, 60, 0)


@pytest.mark.parametrize("sigma", [300, 30_000])
def test_a_bright_pulsar_keeps_its_pulses_and_has_no_ghosts(find, sigma):
    series = noise() + pulsar(COUNT, RATE, 0.4567, 0.03, sigma) + pulsar(COUNT, RATE, 0.4567, 0.03, sigma / 2, 0.8)
    assert assert_one(find(series, QUIET), 0.4567, 0.03)["sigma"] > 250


def test_a_faint_pulsar_is_found_beside_a_bright_one(find):
    found = find(noise() + pulsar(COUNT, RATE, 0.2873, 0.04, 100) + pulsar(COUNT, RATE, 0.7145, 0.03, 16))
    assert [one["period_s"] for one in found] == pytest.approx([0.2873, 0.7145], rel=3e-4)


def test_a_pulsar_keeps_its_sigma_and_comes_first_in_heavy_interference(find):
    clean = noise() + pulsar(COUNT, RATE, 0.7145, 0.02, 25)
    dirty = in_heavy_interference(clean, RATE)
    found = find(dirty, SLOW + QUIET + "keep_vetoed = true")
    assert assert_one([one for one in found if "veto" not in one], 0.7145, 0.02) == found[0]
    assert found[0]["sigma"] > 0.75 * find(clean)[0]["sigma"]
    assert {"mains", "sinusoid", "out_of_range"} <= {one["veto"] for one in found[1:]}
    assert not [one for one in find(dirty, SLOW + QUIET + "excise = false") if abs(one["period_s"] - 0.7145) < 1e-3]


@pytest.mark.parametrize("periods", ["{ min = 0.005, max = 0.05 }", "{ min = 0.2, max = 1 }"], ids=["sums", "folds"])
def test_noise_gives_the_false_alarms_asked_for(find, periods):
    spans, span_s, expected = 120, 10.24, 36
    keys = f"period_s = {periods}\nspan_s = {span_s}\nkeep_vetoed = true\n"
    keys += f"false_alarms_per_hour = {expected * 3600 / spans / span_s}"
    count = round(spans * span_s * 500)
    series = noise(count) + red_noise(np.random.default_rng(2), count, 500, knee_hz=0.5)
    assert 0.4 * expected < len(find(series, keys, rate_hz=500)) < 1.6 * expected


def test_noise_at_many_dms_gives_the_false_alarms_asked_for(folder, write_config):
    sky = Sky(seconds=256, spectrum_s=4e-3, first_hz=800e6, channels=8, step_hz=-20e6)
    sky.wire().tofile(folder / "spectra")
    keys = "dm = { min = 0, max = 10 }\nperiod_s = { min = 0.2, max = 0.4 }\nspan_s = 5.12\nkeep_vetoed = true\n"
    config = sky.config(f"{keys}false_alarms_per_hour = {25 * 3600 / 256}").replace('"dispersion"', '"periodic"')
    assert 0.4 * 25 < len(search(write_config(config), folder / "spectra")) < 1.6 * 25


def dispersed_sky(**shape):
    sky = Sky(seconds=16, spectrum_s=1e-3, first_hz=800e6, **{"channels": 40, "step_hz": -4e6} | shape)
    sky.values += dispersed_pulsar(sky, 0.2573, 41, 0.04, 25)
    return sky


DMS = "dm = { min = 0, max = 60, step = 1 }\nperiod_s = { min = 0.05, max = 1 }\n"


def test_a_dispersed_pulsar_outranks_interference_and_is_stored_with_its_profile(folder, write_config):
    sky = dispersed_sky()
    sky.values += 0.3 * pulses(sky.times, 0.1711, 0.03)[:, None]
    sky.values[:, 7] += 4 * pulses(sky.times, 0.0791, 0.05)
    sky.values[sky.random.random(len(sky.times)) < 0.05] += 500
    sky.wire().tofile(folder / "spectra")
    config = write_config(sky_config(sky, DMS + "keep_vetoed = true\n"))
    storing = ("--store", folder / "out", "--profiles")
    done = run("dechirp", "search", "--config", config, *set_arguments([]), *storing, folder / "spectra")
    first, *others = map(json.loads, done.stdout.splitlines())
    assert_one([first], 0.2573, 0.04, 16)
    assert first["dm"] == pytest.approx(41, abs=2) and first["sigma"] > 0.75 * 25 and "veto" not in first
    assert first["pulse_time_s"] / 0.2573 % 1 == pytest.approx(0.3, abs=0.02)
    assert {one["veto"]: round(one["period_s"], 3) for one in others} == {"undispersed": 0.171, "narrowband": 0.079}

    (stored,) = (folder / "out").glob("profiles*.jsonl")
    profile = dechirp.parse_profile(stored.read_text().splitlines()[0])
    assert profile.is_of(dechirp.parse_detection(first)) and not profile.open
    assert 640e6 < profile.frequencies_hz[0] < profile.frequencies_hz[-1] < 800e6
    for rows in (profile.by_time, profile.by_frequency):
        for half in np.array_split(rows, 2):
            assert half.sum(axis=0).argmax() == pytest.approx(len(profile.values) / 2, abs=4)
    for figure in (plot_detection(stored), plot_detection(folder / "spectra", first, config=config)):
        assert "period 257." in figure.texts[0].get_text() and len(figure.axes) == 3


def test_a_given_period_is_folded_however_faint_and_python_gets_the_profile():
    keys = {"sample_rate_hz": RATE, "spectra": {"count": 1, "first_frequency_hz": 1e9, "step_hz": 1e6}}
    series = (noise() + pulsar(COUNT, RATE, 0.02, 0.2, 12)).astype("f4")
    (found,) = dechirp.search(series, kind="periodic", period_s=0.02, backend="cpu", **keys)
    assert isinstance(found, dechirp.Periodic) and found.period_s == pytest.approx(0.02, rel=1e-12)
    assert found.profile.by_frequency.size == 0 and found.profile.values.argmax() in (9, 10)
    config = {"input": keys | {"format": "rf32_le"}, "search": [{"name": "p", "kind": "periodic", "period_s": 0.77}]}
    with dechirp.Pipeline(config, overrides=["compute.backend=cpu"]) as pipeline:
        assert pipeline.push(series[:20_000]) + pipeline.end() == []
        assert [(each.duration_s, each.open) for each in pipeline.profiles()][-1] == (20, False)


def test_the_preset_folds_voltages_and_the_profile_grows_until_its_span_ends(start_service, start_cli, folder):
    rate, count = 240e3, 2_400_000
    random = np.random.default_rng(1)
    source = random.standard_normal(2 * count, "f4").view("c8") * np.sqrt(
        pulses(np.arange(count) / rate, 0.71452, 0.01)
    )
    hz = np.fft.fftfreq(count, 1 / rate)
    source = np.fft.ifft(
        np.fft.fft(source) * np.exp(2j * np.pi * DM_CONSTANT * 26.76 * hz**2 / 150e6**2 / (150e6 + hz))
    )
    samples = (127.5 + 20 * (random.standard_normal(2 * count, "f4") + 0.4 * source.view(source.real.dtype))).round()
    stream = (f"input.sample_rate_hz={rate}", "input.center_frequency_hz=150e6", "input.on_overload=wait")
    service = start_service(
        ROOT / "config/b0329.toml", *stream, "search.b0329.span_s=10", topics=["profile/", "detection/"]
    )
    recorder = start_cli("record", "--endpoint", service.output, "--store", folder / "out", "--profiles")
    assert any("recording to" in line for line in recorder.stderr)
    wire = samples.clip(0, 255).astype("u1")
    for part in np.split(wire, 2):
        service.send(part.tobytes())
        service.wait_for(lambda seen: seen.topic == "profile/b0329/")
    # Neither more samples nor an end is needed.
    one = assert_one([service.wait_for(lambda seen: seen.topic == "detection/b0329/").fields], 0.71452, 0.01, 10)
    *growing, whole = (message.fields for message in service.of("profile/b0329/"))
    assert growing and all(each["open"] and each["duration_s"] < whole["duration_s"] for each in growing)
    assert (whole["open"], whole["sigma"], one["dm"]) == (False, one["sigma"], 26.76) and one["sigma"] > 12
    assert one["pulse_time_s"] / 0.71452 % 1 == pytest.approx(0.3, abs=0.005)
    recorder.send_signal(signal.SIGINT)
    assert recorder.wait() == 0
    (stored,) = (folder / "out").glob("profiles*.jsonl")
    assert json.loads(stored.read_text())["values"] == whole["values"]


def test_all_back_ends_agree_through_a_gap_and_a_failover(folder, write_config, start_service):
    sky = dispersed_sky(channels=24, step_hz=-6e6)
    sky.values += dispersed_pulsar(sky, 0.0617, 20, 0.1, 25)
    sky.values[sky.random.random(len(sky.times)) < 0.01] += 50
    sky.values[600:700] = np.nan
    spectra = sky.wire()
    spectra.tofile(folder / "spectra")
    config = sky_config(sky, "dm = [0, 20, 41]\nperiod_s = { min = 0.05, max = 0.3 }\nspan_s = 5.12\n")
    expected = search(write_config(config), folder / "spectra", "compute.backend=cpu", "compute.threads=1")
    assert sorted((round(one["period_s"], 2), one["dm"]) for one in expected) == [(0.06, 20)] * 3 + [(0.26, 41)] * 3
    for other in ("compute.backend=reference", "compute.threads=7"):
        assert search(write_config(config), folder / "spectra", "compute.backend=cpu", other) == expected

    service = start_service(
        config,
        *("compute.backend=opencl", "compute.retry_s=3600", "input.on_overload=wait"),
        env=spy_on_opencl(CL_SPY_FAULT_FILE=folder / "fault"),
    )
    service.send(spectra[:600].tobytes(), index=0)
    service.send(spectra[700:7000].tobytes(), index=700)
    service.wait_for(lambda _: len(service.detections()) == 2)
    service.wait_for_status(backend="opencl", failovers=0)
    (folder / "fault").write_text("error")
    service.send(spectra[7000:].tobytes(), end=True)
    status = service.wait_until_drained(len(spectra) - 100)
    assert (status["backend"], status["failovers"], status["samples_dropped"]) == ("cpu", 1, 0)
    assert len(service.detections()) == len(expected)
    for number, one in enumerate(service.detections()):
        (twin,) = (other for other in expected if (other["index"], other["dm"]) == (one["index"], one["dm"]))
        assert one["sigma"] == pytest.approx(twin["sigma"], rel=1e-3 if number < 2 else 0.05)


def test_the_self_test_rejects_a_device_that_folds_wrongly(folder, write_config):
    noise(4096).astype("<f4").tofile(folder / "series")
    config = write_config(series_config(RATE, "period_s = { min = 0.1, max = 0.5 }"))
    spy = spy_on_opencl(CL_SPY_FIND="(values[2] + values[3])", CL_SPY_PUT="(values[2] - values[3])")
    arguments = set_arguments(["compute.backend=opencl", "compute.failover=false"])
    done = run("dechirp", "search", "--config", config, *arguments, folder / "series", status=1, env=os.environ | spy)
    assert "self-test" in done.stderr and "wrong answer" in done.stderr


@pytest.mark.parametrize(
    ("keys", "advice"),
    [
        ("period_s = { min = 2, max = 1 }", "Swap them"),
        ("period_s = 0", "period_s"),
        ("period_s = [0.1, 5]", "{ min = 0.1, max = 5 }"),
        ("period_s = 1e-3", "cannot show a period"),
        ("period_s = { min = 20, max = 30 }", "4 turns"),
        ("span_s = 1e6", "Lower span_s"),
        ("fft_length = 4096", "set span_s"),
        ("power = { trials = [0] }", "Remove power"),
    ],
)
def test_what_cannot_be_searched_is_refused(write_config, keys, advice):
    config = write_config(series_config(RATE, keys))
    assert advice in run("dechirp", "plan", "--config", config, "--seconds=0", status=2).stderr


def test_a_time_series_is_not_taken_for_voltages():
    with pytest.raises(ValueError, match="time series of powers"):
        dechirp.search(noise(), sample_rate_hz=RATE, kind="periodic", period_s={"min": 0.1, "max": 5})


@pytest.mark.skipif("DECHIRP_RECORDINGS" not in os.environ, reason="DECHIRP_RECORDINGS is not set")
@pytest.mark.parametrize(
    ("name", "rate_hz", "period_s"),
    [
        ("pulsar_lovell/psr0.dat", 100, 0.226541),
        ("pulsar_lovell/psr4.dat", 500, 0.299018),
        ("pulsar_lovell/psr5.dat", 100, 0.714571),
        ("pulsar_gbt/GBT_J1807-0847.tim", 1, 0.163714),
    ],
)
def test_a_real_pulsar_comes_first_and_once(write_config, name, rate_hz, period_s):
    found = search(write_config(series_config(rate_hz, SLOW, "ri8")), Path(os.environ["DECHIRP_RECORDINGS"]) / name)
    assert found[0]["period_s"] == pytest.approx(period_s, rel=1e-4)
    # The Lovell series also hold faint interference that repeats, such as every 3.93 s.
    for other in found[1:]:
        assert other["sigma"] < found[0]["sigma"] / 10
        assert all(0.01 < turns * other["period_s"] / period_s % 1 < 0.99 for turns in (1, 2, 3, 4))
