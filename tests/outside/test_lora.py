"""The lora search, on packets that bench/lora_air.py builds from the modulation's definition."""

import dataclasses
import json

import dechirp
import numpy as np
import pytest
from dechirp.plot import plot_detection
from harness import ROOT, run, search, spy_on_opencl
from lora_air import BANDWIDTHS_HZ, DECODING_LIMITS_DB, RATE_HZ, Sent, air, end_s, in_turn, matched_snr_db
from test_recordings import LORA, recording

PRESET = ROOT / "config/lora-packets.toml"
FLOATS = "input.format=cf32_le"
# Two settings of one rate, at a sample rate that is no multiple of their bandwidths. A device needs few transforms.
SMALL_RATE_HZ = 600e3
SMALL = (FLOATS, f"input.sample_rate_hz={SMALL_RATE_HZ}", "search.packets.bandwidths_hz=[125e3, 250e3]")
SMALL += ("search.packets.spreading_factors=[7, 9]",)
PAIR = [Sent(7, 125e3, 0.031, -190e3, -4, symbols=30), Sent(9, 250e3, 0.02, 110e3, 5, symbols=30, inverted=True)]


@pytest.fixture
def find(folder):
    def find(samples, *overrides, **keys):
        samples.astype("c8").tofile(folder / "samples")
        own = [f"search.packets.{key}={value}" for key, value in keys.items()]
        return search(PRESET, folder / "samples", FLOATS, *overrides, *own)

    return find


def assert_each_once(found, packets, chirps=0.02, snr_db=None):
    assert len(found) == len(packets), found
    for sent in packets:
        (one,) = (one for one in found if sent.matches(one))
        assert one["time_s"] == pytest.approx(sent.start_s, abs=0.02 * sent.chirp_s), sent
        assert one["duration_s"] == pytest.approx(sent.duration_s, abs=chirps * sent.chirp_s), sent
        assert one["preamble_chirps"] == sent.preamble
        assert snr_db is None or one["channel_snr_db"] == pytest.approx(sent.snr_db, abs=snr_db), sent


def test_every_setting_is_found_at_its_decoding_limit(find):
    settings = [(factor, width_hz) for factor in reversed(DECODING_LIMITS_DB) for width_hz in BANDWIDTHS_HZ]
    packets = in_turn(settings + settings[9:] * 4, 0, seed=3)
    samples = air(packets, end_s(packets))
    found = find(samples)
    assert_each_once(found, packets, chirps=2.02, snr_db=2)
    # The oracle reads less wherever the start or the centre is wrong, and knows nothing of the clocks' errors.
    for one in (one for one in found if one["spreading_factor"] < 11):
        assert matched_snr_db(samples, one) == pytest.approx(one["channel_snr_db"], abs=0.8)


def test_the_real_recording_is_one_packet():
    (found,) = search(PRESET, recording(LORA), "search.packets.keep_vetoed=true")
    assert (found["spreading_factor"], found["bandwidth_hz"], found["preamble_chirps"]) == (11, 500e3, 20)
    assert found["frequency_hz"] == pytest.approx(-17.6e3, abs=200)
    assert found["index"] == pytest.approx(104_653, abs=20)
    assert found["duration_s"] == pytest.approx((693_716 - 104_653) / RATE_HZ, abs=0.0041)
    assert found["channel_snr_db"] == pytest.approx(52, abs=2)


def one_after(first, chirps, **changes):
    return [first, dataclasses.replace(first, start_s=first.start_s + chirps * first.chirp_s, **changes)]


SCENES = {
    "one rate in one channel": [
        Sent(7, 125e3, 0.05, 3e5, 0, symbols=40),
        Sent(9, 250e3, 0.04, 3e5, -4, symbols=30),
        Sent(11, 500e3, 0.03, 3e5, -7),
    ],
    "other rates in one channel": [Sent(factor, 125e3, 0.03 + factor / 1e3, -7e5, 0) for factor in (7, 8, 9, 10)],
    "one start in three channels": [Sent(8, 125e3, 0.03, hz, db) for hz, db in ((0, 30), (250e3, 0), (-200e3, 10))],
    "faint ones beside a strong one": [
        Sent(10, 125e3, 0.01, -1e5, 50),
        *(Sent(7, 125e3, 0.02 + 0.0403 * i, 1e5, 0) for i in range(4)),
    ],
    "a collision": one_after(Sent(9, 125e3, 0.03, 1e5, 0, symbols=20), 5.4, frequency_hz=103e3, snr_db=2, symbols=30),
    "back to back": one_after(Sent(8, 250e3, 0.03, -4e5, 10), 24.25),
    "both ways at once": one_after(Sent(9, 500e3, 0.03, 9e5, 0), 3.3, inverted=True),
    "long and short preambles": [
        Sent(7, 125e3, 0.02, -5e5, 20, preamble=100),
        Sent(9, 250e3, 0.03, 5e5, 0, preamble=6),
    ],
    "very strong": [Sent(7, 500e3, 0.03, 2e5, 60, 60), Sent(9, 250e3, 0.06, -8e5, 60, 30), Sent(7, 125e3, 0.16, 0, 60)],
    "a bad clock": [Sent(11, 500e3, 0.03, 1e5, -12, symbols=60, preamble=16, clock_ppm=60)],
}


@pytest.mark.parametrize("scene", SCENES)
def test_each_packet_is_one_detection(find, scene):
    packets = SCENES[scene]
    assert_each_once(find(air(packets, end_s(packets))), packets, chirps=1.02, snr_db=1.5)


@pytest.mark.parametrize("rate_hz", [125e3, 250e3, 1.024e6, 10e6])
def test_any_sample_rate_will_do(find, rate_hz):
    packets = [Sent(8, 125e3, 0.0213, 0.4 * rate_hz - 45e3, -5)]
    found = find(air(packets, end_s(packets), rate_hz), f"input.sample_rate_hz={rate_hz}")
    assert_each_once(found, packets, chirps=1.02, snr_db=1.5)


def test_carriers_and_impulses_are_excised(find):
    packets = [Sent(7, 125e3, 0.03, 2e5, -4), Sent(9, 125e3, 0.03, -1e4, -9)]
    samples = air(packets, end_s(packets)) + 10
    samples += 20 * np.exp(2j * np.pi * 217e3 / RATE_HZ * np.arange(len(samples)))
    samples[np.random.default_rng(1).integers(len(samples), size=100)] = 3000
    assert_each_once(find(samples), packets, chirps=1.02)
    assert find(samples, excise="false") == []


def test_an_image_and_a_sawtooth_are_vetoed(find):
    packets = [Sent(8, 125e3, 0.03, 4e5, 35), Sent(7, 250e3, 0.02, 9e5, 5, preamble=1000)]
    samples = air(packets, 0.1)
    found = find(samples + 0.02 * air(packets[:1], 0.1).conj(), keep_vetoed="true")
    assert {round(one["frequency_hz"], -5): one.get("veto") for one in found} == {
        4e5: None,
        -4e5: "image",
        9e5: "no_delimiter",
    }


def test_inputs_add_up_and_one_of_them_is_enough(find):
    faint, single = Sent(8, 125e3, 0.03, 2e5, -14.5), Sent(7, 250e3, 0.03, -5e5, 0)
    inputs = [gain * air([faint, single][: 1 + (gain == 1)], 0.1, seed=gain) for gain in (1, 5, 20, 100)]
    assert_each_once(find(np.stack(inputs, axis=1), "input.channels=4"), [faint, single], chirps=1.02)


def test_the_keys_of_every_search_hold(find):
    near, far = Sent(7, 125e3, 0.03, 3e5, 0), Sent(8, 250e3, 0.03, -6e5, 15)
    samples = air([near, far], 0.08)
    assert_each_once(find(samples, band="{center_hz=350e3, width_hz=300e3}"), [near], snr_db=1)
    assert_each_once(find(samples, mask_hz="[{min=2e5, max=4e5}]"), [far])
    assert_each_once(find(samples, threshold_db=30), [far])
    assert_each_once(find(samples, dynamic_range_db=10), [far])
    assert_each_once(find(samples.conj(), "input.sideband=lower"), [near, far], snr_db=1)
    assert_each_once(find(samples, spreading_factors="{min=8, max=9}", frame_offset=1234), [far])


@pytest.mark.parametrize(
    ("key", "remedy"),
    [
        ("spreading_factors=[6]", "from 7 to 12"),
        ("bandwidths_hz=[125]", "It is in hertz"),
        ("bandwidths_hz=[3e6]", "narrower bandwidths_hz"),
        ("bandwidths_hz=[1e3]", "Give it a band"),
        ("fft_length=4096", "Remove fft_length"),
    ],
)
def test_what_cannot_be_searched_is_refused(key, remedy):
    assert remedy in run("dechirpd", "--check", "--config", PRESET, f"--set=search.packets.{key}", status=2).stderr


def test_noise_gives_no_more_false_alarms_than_are_asked_for(find):
    found = find(air([], 16, SMALL_RATE_HZ), *SMALL, false_alarms_per_hour=30 * 3600 / 16, keep_vetoed="true")
    assert 3 <= len(found) <= 30 and sum("veto" not in one for one in found) <= 4


def assert_same(found, expected):
    assert len(found) == len(expected) > 0
    for one, other in zip(found, expected, strict=True):
        for key, value in other.items():
            assert one[key] == (pytest.approx(value, rel=1e-3) if isinstance(value, float) else value), key


def test_the_back_ends_agree(find):
    samples = np.stack([air(PAIR, 0.13, SMALL_RATE_HZ, seed) + 3 for seed in (1, 2)], axis=1)
    samples[5000::9000] = 500
    keys = (*SMALL, "input.channels=2", "compute.failover=false")
    expected = find(samples, *keys, "compute.backend=reference")
    assert_each_once(expected, PAIR, chirps=1.02, snr_db=1)
    for backend in ("cpu", "opencl"):
        assert_same(find(samples, *keys, f"compute.backend={backend}"), expected)


def test_a_device_that_fails_in_mid_packet_changes_nothing(find, folder, start_service):
    samples = air(PAIR, 0.13, SMALL_RATE_HZ)
    spy = spy_on_opencl(CL_SPY_FAULT_FILE=folder / "fault")
    service = start_service(PRESET, *SMALL, "compute.backend=opencl", "compute.retry_s=3600", env=spy)
    service.send(samples[:25_001].tobytes())
    service.wait_for(lambda seen: seen.topic == "status/" and seen.fields["samples_processed"] > 20_000)
    assert service.of("status/")[-1].fields["backend"] == "opencl"
    (folder / "fault").write_text("error")
    service.send(samples[25_001:].tobytes(), end=True)
    status = service.wait_until_drained(len(samples))
    assert (status["backend"], status["failovers"], status["samples_dropped"]) == ("cpu", 1, 0)
    assert_same(
        [one | {"time_ns": None} for one in service.detections()],
        [one | {"time_ns": None} for one in find(samples, *SMALL)],
    )


def test_a_packet_is_followed_across_a_gap_and_dumped_whole(folder, start_service):
    sent = Sent(9, 125e3, 0.03, 1e5, 0, symbols=40)
    samples = air([sent], 0.3, SMALL_RATE_HZ)
    service = start_service(PRESET, *SMALL, f"dump.folder={folder / 'dumps'}")
    for first in (*range(0, 70_000, 700), *range(91_000, len(samples), 700)):
        service.send(samples[first : first + 700].tobytes(), index=first)
    service.send(end=True)
    service.wait_for_status(dumps_written=1)
    assert_each_once(service.detections(), [sent])
    (found,) = service.detections()
    assert found["valid_fraction"] == pytest.approx(1 - 21_000 / SMALL_RATE_HZ / sent.duration_s, abs=0.01)
    (dump,) = (folder / "dumps").glob("*.sigmf-data")
    assert 0.8 < dump.stat().st_size / 8 / SMALL_RATE_HZ / sent.duration_s < 1.3


def test_python_has_its_class_and_its_picture(find, folder):
    sent = Sent(8, 125e3, 0.03, -3e5, 0, inverted=True)
    (found,) = find(air([sent], 0.1))
    packet = dechirp.parse_detection(json.dumps(found))
    assert isinstance(packet, dechirp.Packet) and (packet.spreading_factor, packet.iq) == (8, "inverted")
    figure = plot_detection(folder / "samples", packet, config=PRESET, overrides=[FLOATS])
    khz, decibels = figure.axes[3].lines[0].get_data()
    assert (khz[decibels.argmax()], decibels.max()) == pytest.approx((0, packet.snr_db), abs=1)
    assert figure.axes[3].get_xlabel() == figure.axes[0].get_ylabel() == "Frequency from -300 kHz (kHz)"
