"""The range-Doppler search, against echoes built from the physics and a map computed from the definition."""

import json
import os
from pathlib import Path

import dechirp
import numpy as np
import pytest
from dechirp.plot import plot_detection
from harness import ROOT, run, search, set_arguments, spy_on_opencl
from radar_scenes import CENTER_HZ, RATE_HZ, C, Radar

TARGETS = [(20.3, 0, 40), (20.3, 9.4, 15), (121.7, -20.2, 10)]
RADARS = {
    "raw": Radar(),
    "falling, with idle time": Radar(sweep=250.3, swept=-0.6, idle=40.1, offset=77, sweeps=50),
    "deramped": Radar(deramped=True),
    "deramped, falling and fractional": Radar(sweep=241.4, swept=-0.9, deramped=True, offset=5, sweeps=63),
}


def in_map(detections, number=0):
    index = sorted({found["index"] for found in detections})[number]
    return [found for found in detections if found["index"] == index]


@pytest.mark.parametrize("deramped", [False, True])
@pytest.mark.parametrize("sweep", [2048, 1920.4])
def test_strong_clutter_a_mover_in_its_cell_and_a_faint_far_one(folder, sweep, deramped):
    radar = Radar(sweep, 256, 0.5, deramped)
    targets = [(60.5, 0, 50), (60.5, 5.5, 20), (0.9 * sweep, -77.3, 5)]
    found = radar.search(folder, radar.samples(targets))
    radar.assert_found(found, targets)
    # Two Hann windows cost 3.5 dB, and up to 1.4 dB more each between cells.
    assert 5 + 24.1 - 6.3 - 1 < found[2]["snr_db"] < 5 + 24.1 - 3.5 + 1
    assert found[1]["velocity_m_s"] == pytest.approx(-5.5 * radar.bin_hz * C / CENTER_HZ / 2, rel=0.01)


@pytest.mark.parametrize(("sweep", "swept"), [(2048, 0.5), (1920.4, 0.5), (1920.4, -0.8)])
def test_a_late_echo_has_no_ghosts_where_the_mixer_still_hears_the_sweep_before(folder, sweep, swept):
    radar = Radar(sweep, 64, swept)
    targets = [(420.5, 0, 55), (420.5, 5.5, 25), (780.2, -20.3, 20)]
    sent = np.exp(1j * np.pi * swept / sweep * ((np.arange(65 * sweep) + 1e-9) % sweep - sweep / 2) ** 2)
    found = radar.search(folder, (radar.samples(targets) * sent.conj()).astype("c8"), deramped=True)
    radar.assert_found(in_map(found), targets)


def test_a_faint_echo_that_stands_still_is_found_in_the_clutters_sidelobes(folder):
    radar, targets = Radar(2048, 64, 0.5), [(60.4, 0, 50), (900.5, 0, 10)]
    radar.assert_found(radar.search(folder, radar.samples(targets)), targets)


def test_the_preset(folder):
    radar = Radar(2048, 256, 0.5)
    (30 * radar.samples(TARGETS)).view("f4").round().astype("<i2").tofile(folder / "samples")
    radar.assert_found(search(ROOT / "config/fmcw-doppler.toml", folder / "samples"), TARGETS)


@pytest.mark.parametrize(
    ("name", "backend"), [*((name, "cpu") for name in RADARS), ("falling, with idle time", "reference")]
)
def test_the_map_is_that_of_the_definition(start_service, name, backend):
    radar = RADARS[name]
    samples = radar.samples(TARGETS)
    config = radar.config(power="{ normalize = false }")
    service = start_service(config, f"compute.backend={backend}", topics=["power/", "detection/"])
    service.play(samples, block=3001)
    radar.assert_found(service.detections(), TARGETS)
    (published,) = service.of("power/r/")
    assert published.fields["first_frequency_hz"] - CENTER_HZ == pytest.approx(-(radar.sweeps // 2) * radar.bin_hz)
    expected = radar.map(samples, published.fields["trials"])
    assert published.array**0.5 == pytest.approx(expected**0.5, rel=0.002, abs=0.05)


def test_maps_are_normalised_and_averaged(folder):
    radar = Radar(deramped=True)
    (folder / "radar.toml").write_text(radar.config(power="{ average = 3 }"))
    (7 * radar.samples([], maps=6)).tofile(folder / "radar.raw")
    store = ("--store", folder / "out", "--power", "npy")
    run("dechirp", "search", "--config", folder / "radar.toml", *set_arguments([]), *store, folder / "radar.raw")
    maps = np.load(*folder.glob("out/power_r_*.npy"))
    assert maps.shape == (2, 256, 64)
    assert (maps.mean(), maps.var()) == pytest.approx((1, 1 / 3), rel=0.05)


@pytest.mark.parametrize(
    ("radar", "channels", "keys"),
    [
        (Radar(deramped=True), 1, {}),
        (Radar(sweep=300.7, sweeps=16), 1, {}),
        (Radar(sweeps=128, deramped=True), 2, {"window": '"blackman"'}),
    ],
)
def test_noise_gives_the_false_alarms_that_are_asked_for(folder, radar, channels, keys):
    expected, count = 300, 1 << 21
    noise = np.random.default_rng(3).standard_normal(2 * count * channels, "f4")
    rate = expected / (count / RATE_HZ) * 3600
    found = radar.search(folder, noise, f"input.channels={channels}", false_alarms_per_hour=rate, **keys)
    assert 0.75 * expected < len(found) < 1.2 * expected


def test_a_crowd_masks_nobody(folder):
    radar = Radar(512, 128, 20, deramped=True)
    random = np.random.default_rng(4)
    places = [(100 + 7 * i, -38 + 7 * j) for i in range(10) for j in range(12)]
    targets = [(*(place + random.uniform(-0.5, 0.5, 2)) / (radar.swept, 1), random.uniform(8, 30)) for place in places]
    radar.assert_found(radar.search(folder, radar.samples(targets)), targets)


@pytest.mark.parametrize("window", ["hann", "blackman", "none"])
@pytest.mark.parametrize("name", RADARS)
def test_a_huge_echo_has_no_ghosts(folder, name, window):
    radar, targets = RADARS[name], [(70.4, 11.5, 75)]
    radar.assert_found(radar.search(folder, radar.samples(targets), window=f'"{window}"'), targets, cells=0.5)


def test_clutter_is_removed_on_request_and_uncovers_a_slow_mover(folder):
    radar, mover = Radar(), (20.3, 2.2, 15)
    radar.assert_found(radar.search(folder, radar.samples([(20.3, 0, 60), mover]), remove_clutter=True), [mover])


def test_a_chips_idle_time_is_not_in_its_samples(folder):
    radar = Radar(deramped=True, idle=500)
    radar.assert_found(radar.search(folder, radar.samples(TARGETS)), TARGETS, cells=0.1)


def test_sweeps_of_no_whole_length_stay_in_step(folder):
    radar = Radar(sweep=64.1, sweeps=16, deramped=True)
    targets = [(30.2, 3.3, 30)]
    found = radar.search(folder, radar.samples(targets, maps=250))
    assert len(found) == 250
    radar.assert_found(found[-1:], targets, cells=0.1)


def test_each_target_is_one_signal(folder):
    radar = Radar(deramped=True)
    radar.search(folder, radar.samples(TARGETS, maps=4))
    arguments = ("--config", folder / "radar.toml", *set_arguments([]), folder / "radar.raw")
    signals = [json.loads(line) for line in run("dechirp", "search", "--signals", *arguments).stdout.splitlines()]
    radar.assert_found(signals, TARGETS)
    assert {(signal["class"], signal["detections"]) for signal in signals} == {("range_doppler", 4)}


def test_phase_noise_is_vetoed_as_a_ridge(folder):
    radar, targets = Radar(deramped=True), [(20.3, 0, 55), (121.7, -20.2, 10)]
    jitter = np.random.default_rng(5).normal(0, 0.03, radar.sweeps).repeat(256)
    samples = (radar.samples(targets) * np.exp(1j * jitter)).astype("c8")
    found = radar.search(folder, samples, keep_vetoed=True)
    radar.assert_found([each for each in found if "veto" not in each], targets)
    assert {each.get("veto") for each in found} == {None, "ridge"}
    assert len(radar.search(folder, samples, excise=False)) == len(found)


def test_a_mask_takes_a_carrier_out_of_raw_sweeps_and_ranges_out_of_deramped_ones(folder):
    radar, hz = Radar(sweep=1024), 310_123
    samples = radar.samples(TARGETS)
    samples += 30 * np.exp(2j * np.pi * hz / RATE_HZ * np.arange(len(samples)))
    mask = f"[{{ min = {CENTER_HZ + hz - 100}, max = {CENTER_HZ + hz + 100} }}]"
    radar.assert_found(radar.search(folder, samples, mask_hz=mask, excise=False), TARGETS)
    radar = Radar(deramped=True)
    hz = CENTER_HZ - radar.slope * 20.3 / RATE_HZ
    found = radar.search(folder, radar.samples(TARGETS), mask_hz=f"[{{ min = {hz - 1e4}, max = {hz + 1e4} }}]")
    radar.assert_found(found, TARGETS[2:])


@pytest.mark.parametrize(
    ("radar", "is_real", "center_hz", "kept"),
    [
        (Radar(sweep=1000.3, offset=7), False, 300e3, TARGETS),
        (Radar(sweep=1000.3, offset=7, deramped=True), False, -250e3, TARGETS[2:]),
        (Radar(sweep=1000.3, offset=7, deramped=True), True, 250e3, TARGETS[2:]),
    ],
)
def test_a_band(folder, radar, is_real, center_hz, kept):
    samples = radar.samples(TARGETS)
    band = f"{{ center_hz = {CENTER_HZ + center_hz}, width_hz = 300e3 }}"
    found = radar.search(folder, samples.real if is_real else samples, *["input.format=rf32_le"] * is_real, band=band)
    radar.assert_found(found, kept, cells=0.3 if radar.deramped else 1)


def test_real_samples_a_lower_sideband_and_a_stretch_of_ranges(folder):
    radar = Radar(deramped=True)
    samples = radar.samples(TARGETS)
    radar.assert_found(radar.search(folder, samples.real, "input.format=rf32_le"), TARGETS)
    radar.assert_found(radar.search(folder, samples.conj(), "input.sideband=lower"), TARGETS)
    for radar in (Radar(), Radar(deramped=True)):
        found = radar.search(folder, radar.samples(TARGETS), range_m="{ min = 9000, max = 9200 }")
        radar.assert_found(found, TARGETS[2:])


def test_a_gap_shortens_its_map_and_makes_no_ghosts(folder):
    radar, targets = Radar(), [(20.3, 0, 60), (121.7, -20.2, 15)]
    samples = radar.samples(targets, maps=2)
    samples[20 * 256 + 100] = np.nan
    found = radar.search(folder, samples)
    assert [each["valid_fraction"] for each in found] == [43 / 64] * 2 + [1] * 2
    radar.assert_found(found[:2], targets)


def test_a_device_agrees_with_the_cpu_and_fails_over_to_it(start_service, folder):
    radar, keys = RADARS["falling, with idle time"], {"remove_clutter": True}
    samples = np.stack([radar.samples(TARGETS, maps=5, seed=seed) for seed in (1, 2)], axis=1)
    samples[20_000, 1] = np.nan
    expected = radar.search(folder, samples, "input.channels=2", "compute.backend=cpu", **keys)
    overrides = ("input.channels=2", "compute.backend=opencl", "compute.retry_s=3600")
    spy = spy_on_opencl(CL_SPY_FAULT_FILE=folder / "fault")
    service = start_service(radar.config(**keys), *overrides, topics=["detection/", "power/"], env=spy)
    cut = len(samples) * 7 // 10
    service.send(samples[:cut].tobytes())
    service.wait_for(lambda _: len(service.of("power/")) == 3)
    service.wait_for_status(backend="opencl", failovers=0)
    (folder / "fault").write_text("error")
    service.send(samples[cut:].tobytes(), end=True)
    status = service.wait_until_drained(len(samples))
    assert (status["backend"], status["failovers"], status["samples_dropped"]) == ("cpu", 1, 0)
    assert len(expected) >= 10
    for field in ("index", "range_m", "doppler_hz", "snr_db", "valid_fraction"):
        found = [each[field] for each in service.detections()]
        assert found == pytest.approx([each[field] for each in expected], rel=1e-5, abs=0.01)
    on_device, on_cpu = service.of("power/")[2].array, service.of("power/")[3].array
    assert on_device.argmax() == on_cpu.argmax()


@pytest.mark.parametrize(
    ("keys", "advice"),
    [
        ({"rate_hz_per_s": [1e9, 2e9]}, "one number other than 0"),
        ({"sweep_s": 1e-6}, "a sweep takes 2 samples"),
        ({"sweep_s": 1, "sweeps": 1000, "deramped": True}, "Lower sweeps to 33"),
        ({"rate_hz_per_s": 1e6}, "too little to tell ranges apart"),
        ({"range_m": "{ min = 0, max = 1e5 }"}, "ambiguous beyond 19186.7 m"),
        ({"fft_length": 256}, "Remove fft_length"),
        ({"blank_impulses_db": 10}, "Remove blank_impulses_db"),
        ({"mask_hz": "[{ min = 0, max = 1e11 }]"}, "Mask less"),
    ],
)
def test_a_mistake_is_explained(write_config, keys, advice):
    assert advice in run("dechirpd", "--check", "--config", write_config(Radar().config(**keys)), status=2).stderr


@pytest.mark.parametrize("name", ["falling, with idle time", "deramped, falling and fractional"])
def test_the_picture_has_the_target_where_it_was_found(folder, name):
    radar = RADARS[name]
    found = radar.search(folder, radar.samples(TARGETS[2:], maps=2))[1]
    assert isinstance(dechirp.parse_detection(found), dechirp.Target)
    axes = plot_detection(folder / "radar.raw", found, config=folder / "radar.toml").axes[1]
    (image,), (mark,) = axes.images, axes.lines
    power_db = image.get_array()
    row, column = np.unravel_index(power_db.argmax(), power_db.shape)
    left, right, bottom, top = image.get_extent()
    assert (column + 0.5) / power_db.shape[1] == pytest.approx((mark.get_xdata()[0] - left) / (right - left), abs=0.01)
    assert (row + 0.5) / power_db.shape[0] == pytest.approx((mark.get_ydata()[0] - bottom) / (top - bottom), abs=0.01)
    assert power_db.max() == pytest.approx(found["snr_db"] + 1, abs=2)


@pytest.mark.skipif("DECHIRP_RECORDINGS" not in os.environ, reason="DECHIRP_RECORDINGS is not set")
def test_a_real_chips_mover(folder):
    stored = np.load(Path(os.environ["DECHIRP_RECORDINGS"]) / "radar_77ghz/simple_frame_1.npy")
    # The file holds the chip's signed 16-bit words, read as unsigned.
    words = stored.view("f8").astype("u2").view("i2")
    radar = Radar(128, 128, 1, deramped=True)
    found = radar.search(folder, words, "input.format=ci16_le", "input.sideband=lower", remove_clutter=True)
    assert radar.place(found[0]) == pytest.approx((41, 8), abs=0.5)
