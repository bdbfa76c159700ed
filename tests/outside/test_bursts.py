"""The search for bursts in spectra."""

import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
from burst_sky import Sky
from harness import BIN, PATIENCE_S, run, search, set_arguments, spy_on_opencl

THREE = [(1.1, 400, 2e-3), (2.6, 150, 8e-3), (4.3, 800, 1e-3)]
needs_recordings = pytest.mark.skipif("DECHIRP_RECORDINGS" not in os.environ, reason="DECHIRP_RECORDINGS is not set")


@pytest.fixture
def find(folder, write_config):
    def find(sky, keys="", *overrides):
        sky.wire().tofile(folder / "spectra")
        return sorted(search(write_config(sky.config(keys)), folder / "spectra", *overrides), key=lambda d: d["index"])

    return find


def three(sigma=16, **shape):
    sky = Sky(**shape)
    for burst in THREE:
        sky.add(*burst, sigma)
    return sky


def assert_bursts(found, sky, bursts=THREE):
    assert len(found) == len(bursts), found
    for one, (time_s, dm, width_s) in zip(found, bursts, strict=True):
        blur_s = width_s + 2 * sky.spectrum_s
        assert one["time_s"] == pytest.approx(time_s, abs=blur_s / 2)
        assert one["dm"] == pytest.approx(dm, abs=blur_s / sky.spectrum_s / sky.delays(1).max())
        assert one["reference_frequency_hz"] == sky.hz.max()
        assert one["members"]["first"] <= one["index"] <= one["members"]["last"]


@pytest.mark.parametrize(
    "shape",
    [{}, {"channels": 337, "first_hz": 1130e6, "step_hz": 1e6}, {"channels": 13, "step_hz": -20e6, "spectrum_s": 2e-3}],
    ids=["falling", "rising", "few"],
)
def test_bursts_of_any_dm_and_width_keep_the_sigma_of_a_brute_force_search(find, shape):
    sky = Sky(seconds=32, **shape)
    widths = np.geomspace(sky.spectrum_s, 0.09, 20)
    bursts = list(zip(1 + 1.5 * np.arange(20), sky.random.permutation(np.geomspace(12, 990, 20)), widths, strict=True))
    for burst in bursts:
        sky.add(*burst, 25)
    found = find(sky, "dm = { min = 0, max = 1000 }")
    assert_bursts(found, sky, bursts)
    kept = [one["sigma"] / sky.brute_force(*burst) for one, burst in zip(found, bursts, strict=True)]
    assert np.mean(kept) > 0.9 and min(kept) > 0.7 and max(kept) < 1.15, kept


def test_steep_sweeps_are_searched_at_the_resolution_that_their_smear_leaves(find):
    sky = Sky(seconds=5, channels=64, first_hz=800e6, step_hz=-4e6, spectrum_s=1e-4)
    bursts = [(0.4, 60, 3e-4), (0.8, 200, 2e-3), (1.2, 420, 4e-3)]
    for burst in bursts:
        sky.add(*burst, 30)
    found = find(sky, "dm = { min = 0, max = 450 }")
    assert_bursts(found, sky, bursts)
    assert found[-1]["width"] % 4 == 0
    assert all(one["sigma"] > 0.85 * sky.brute_force(*burst) for one, burst in zip(found, bursts, strict=True))


@pytest.mark.parametrize(
    ("shape", "powers", "keys"),
    [
        ({"channels": 64, "step_hz": -4e6}, 2000, ""),
        ({"channels": 16, "step_hz": -8e3, "first_hz": 150e6}, 4, "dm = { min = 0, max = 100 }"),
        ({"channels": 1, "step_hz": -4e4, "spectrum_s": 5e-5}, 2, ""),
    ],
    ids=["gaussian", "skewed", "series"],
)
def test_false_alarms_are_as_asked(find, shape, powers, keys):
    sky = Sky(seconds=100, **shape)
    sky.values = sky.random.standard_gamma(powers, sky.values.shape, "f4")
    assert 25 <= len(find(sky, f"false_alarms_per_hour = 1800\n{keys}")) <= 100


@pytest.mark.parametrize("sigma", [100, 3e3, 1e5])
def test_a_bright_burst_is_one_detection_and_hides_none_after_it(find, sigma):
    bursts = [(1, 300, 3e-3), (1.4, 300, 2e-3)]
    sky = Sky().add(*bursts[0], sigma).add(*bursts[1], 14)
    assert_bursts(find(sky), sky, bursts)


def test_a_burst_in_a_tenth_of_the_band_is_found_and_a_spike_in_one_channel_is_not(find):
    sky = Sky().add(1, 500, 3e-3, 20, np.exp(-0.5 * ((np.arange(128) - 40) / 4) ** 2))
    sky.values[6000:6010, 90] += 200
    (found,) = find(sky)
    assert found["dm"] == pytest.approx(500, abs=3 * found["dm_error"])
    assert 3 < found["dm_error"] < 30


def impulses(sky):
    for time_s, width_s, sigma in [(1.2, 2e-3, 100), (2.65, 5e-3, 300), (4.5, 2e-2, 300)]:
        sky.add(time_s, 0, width_s, sigma)


def mains(sky):
    sky.values += 0.3 * np.sin(2 * np.pi * 50 * sky.times)[:, None] * np.linspace(2, 0.2, sky.channels)


def bad_channels(sky):
    sky.values[:, 100:104] += 5 * (np.sin(9 * sky.times) > 0)[:, None]
    sky.values[::11, 20] += 30
    sky.values[:, :6] = 0
    sky.values[3000:3100, 50] = np.nan


def gain_step(sky):
    sky.values[4000:] += np.linspace(3, 1, sky.channels)


@pytest.mark.parametrize("interfere", [impulses, mains, bad_channels, gain_step])
def test_interference_hides_no_burst_and_makes_none(find, interfere):
    sky = three()
    interfere(sky)
    assert_bursts(find(sky), sky)


def test_an_undispersed_pulse_is_vetoed_unless_dm_0_is_searched_or_excision_is_off(find):
    sky = Sky(seconds=2).add(1, 0, 2e-3, 60)
    assert [(one["veto"], one["dm"]) for one in find(sky, "keep_vetoed = true")] == [("undispersed", 0)]
    assert_bursts(find(sky, "dm = { min = -20, max = 100 }"), sky, [(1, 0, 2e-3)])
    assert [one["dm"] < 12 for one in find(sky, "excise = false")] == [True]


def test_masks_and_the_band_choose_the_channels(find, folder):
    sky = Sky().add(1, 300, 2e-3, 30, 1.0 * (np.arange(128) < 64)).add(3, 300, 2e-3, 30, 1.0 * (np.arange(128) >= 64))
    (folder / "mask").write_text("\n".join(map(str, range(64))))
    upper_half = "{ min = 1373e6, max = 1501e6 }"
    for keys in (f"mask_hz = [{upper_half}]", "mask_file = 'mask'", "band = { center_hz = 1309e6, width_hz = 128e6 }"):
        (found,) = find(sky, keys)
        assert found["time_s"] == pytest.approx(3, abs=5e-3)
        assert found["sigma"] == pytest.approx(30 * np.sqrt(2), rel=0.15)


def test_widths_in_seconds_are_rounded_to_those_searched(find):
    sky = Sky().add(1, 100, 1e-3, 60).add(3, 100, 4e-2, 60)
    assert [one["width"] for one in find(sky, "min_width_s = 4.1e-3\nmax_width_s = 0.0105")] == [8, 20]


@pytest.mark.parametrize(
    ("keys", "advice"),
    [
        ("dm = { min = 0, max = 1e12 }", "Narrow the range"),
        ("band = { center_hz = 2e9, width_hz = 1e6 }", "none of the channels"),
        ("mask_hz = [{ min = 0, max = 2e9 }]", "Mask fewer"),
        ("mask_hz = [{ min = 1300, max = 1310 }]", "as in 1300e6"),
        ("threshold = 6", '"threshold_db" or "threshold_sigma"'),
        ("power = { trials = [0] }", "Remove power"),
        ("max_width = 8\nmax_width_s = 0.1", "Keep one"),
        ("min_width_s = 0.2\nmax_width_s = 0.1", "Raise max_width_s"),
    ],
)
def test_an_impossible_search_is_refused_with_advice(write_config, keys, advice):
    assert advice in run("dechirpd", "--check", "--config", write_config(Sky(0).config(keys)), status=2).stderr


@pytest.mark.parametrize(
    ("seconds", "scale", "warning"),
    [
        (2, 1, "the edge of the range 10 to 295"),
        (0.05, 1, "input.spectra"),
        (2, 1e-21, "Scale them"),
        (2, 1e16, "Scale"),
    ],
)
def test_what_spoils_a_search_is_named(folder, write_config, seconds, scale, warning):
    sky = Sky(seconds).add(0.5, 300, 5e-3, 40)
    (sky.wire() * np.float32(scale)).tofile(folder / "spectra")
    config = write_config(sky.config("dm = { min = 10, max = 295 }"))
    assert warning in run("dechirp", "search", "--config", config, *set_arguments([]), folder / "spectra").stderr


def test_the_service_publishes_a_burst_within_100_ms_of_its_end(start_service):
    sky = three()
    service = start_service(sky.config(), "input.on_overload=wait")
    sent = 0
    for count, (time_s, dm, width_s) in enumerate(THREE, 1):
        due = round((time_s + width_s + 0.06) / sky.spectrum_s + sky.delays(dm).max())
        service.send(sky.wire()[sent:due].tobytes())
        sent = due
        service.wait_for(lambda _, count=count: len(service.detections()) == count)
    assert_bursts(service.detections(), sky)


def test_opencl_agrees_with_the_cpu_through_a_gap_a_failover_and_a_reload(find, start_service, folder):
    sky = three(channels=300, step_hz=-1e6)
    bad_channels(sky)
    sky.values[600:700] = np.nan
    expected, spectra = find(sky), sky.wire()
    service = start_service(
        sky.config(),
        *("compute.backend=opencl", "compute.retry_s=3600", "input.on_overload=wait"),
        topics=("detection/", "event/"),
        env=spy_on_opencl(CL_SPY_FAULT_FILE=folder / "fault"),
    )
    # The failover and the reload each come in mid-sweep.
    service.send(spectra[:600].tobytes(), index=0)
    service.send(spectra[700:5400].tobytes(), index=700)
    service.wait_for(lambda _: service.detections())
    (folder / "fault").write_text("error")
    service.send(spectra[5400:9200].tobytes())
    service.wait_for(lambda _: len(service.detections()) == 2)
    service.config.write_text(sky.config("dm = { min = 10, max = 1200 }"))
    service.process.send_signal(signal.SIGHUP)
    service.wait_for_event("reload")
    service.send(spectra[9200:].tobytes(), end=True)
    status = service.wait_until_drained(len(spectra) - 100)

    assert (status["failovers"], status["samples_lost"], status["samples_dropped"]) == (1, 100, 0)
    assert_bursts(service.detections(), sky)
    for ours, theirs, tolerance in zip(service.detections(), expected, (1e-4, 0.03, 0.03), strict=True):
        assert (ours["index"], ours["dm"], ours["width"]) == (theirs["index"], theirs["dm"], theirs["width"])
        assert ours["sigma"] == pytest.approx(theirs["sigma"], rel=tolerance)


def test_the_reference_and_any_number_of_threads_give_the_same(find):
    sky = three()
    assert find(sky, "", "compute.backend=reference") == find(sky, "", "compute.backend=cpu", "compute.threads=3")


@pytest.mark.skipif(not shutil.which("oclgrind"), reason="oclgrind is not installed")
def test_the_kernels_have_no_race_and_stay_within_their_buffers(find, folder):
    sky = Sky(seconds=0.2, channels=35, spectrum_s=2e-3).add(0.08, 300, 4e-3, 30)
    (expected,) = find(sky, "dm = { min = 250, max = 350 }\nmax_width_s = 0.032")
    checks = ["oclgrind", "--data-races", "--check-api", "--log", folder / "log"]
    arguments = ["--config", folder / "site.toml", "--set=compute.backend=opencl", "--set=compute.failover=false"]
    command = [*checks, BIN / "dechirp", "search", *arguments, folder / "spectra"]
    found = json.loads(subprocess.run(command, capture_output=True, timeout=PATIENCE_S, check=True).stdout)
    assert (folder / "log").read_text() == ""
    assert found["sigma"] == pytest.approx(expected["sigma"], rel=1e-3)


def search_recording(name):
    path = Path(os.environ["DECHIRP_RECORDINGS"]) / name
    done = run("dechirp", "search", "--preset", "frb", *set_arguments(["search.frb.dm.max=1000"]), path)
    return [json.loads(line) for line in done.stdout.splitlines()]


@needs_recordings
@pytest.mark.parametrize("name", ["28.fil", "28.fits"])
def test_the_preset_finds_frb_180417_once(name):
    (found,) = search_recording(f"frb_askap/{name}")
    assert found["dm"] == pytest.approx(474, abs=5)
    assert found["time_s"] == pytest.approx(2.0295, abs=3e-3)
    assert found["sigma"] >= 14


@needs_recordings
@pytest.mark.parametrize("name", ["parkes_2bit.fil", "parkes_4bit.sf"])
def test_the_preset_finds_nothing_over_sigma_7_in_interference_from_parkes(name):
    assert [one for one in search_recording(f"parkes/{name}") if one["sigma"] > 7] == []
