"""Excision and vetoes: what they take out, what they must leave, and what they tell the user."""

import functools

import dechirp
import numpy as np
import pytest
from harness import BACKEND, ROOT, search
from interference import CENTER_HZ, COUNT, KINDS, PLACES, RATE_HZ, amplitude, bursts, carrier, scenes, scores
from scenes import chirp, dispersed, noise, placed
from test_recordings import LORA, recording

SCENES = functools.cache(scenes)
WEAK_CELLS = {
    ("broadcast FM, +15 dB", "drift"): (25, 8),
    ("gain that ripples by 20% at 100 Hz", "dispersion"): (3, 5),
    ("swept radar pulses of 100 us, +20 dB", "dispersion"): (3, 6),
}
"""The most unwanted detections and the fewest signals, where docs/interference.md shows worse than 3 and 8."""
AT = PLACES[1]
SHORT = AT + 2 * 19_200
"""Enough samples for one signal, after the noise estimate has settled."""


def strength_db(kind, samples, at=AT, **keys):
    """Over all the samples of a pulse's boxcar."""
    found = [
        d.snr_db + 10 * np.log10(getattr(d, "width", 1))
        for d in kind.search(samples, backend=BACKEND, **keys)
        if kind.is_at(d, at)
    ]
    assert found, "the signal was not found"
    return max(found)


@pytest.mark.parametrize("name", SCENES(1))
def test_weak_signals_are_found_and_little_else(name):
    for kind, (unwanted, found) in scores(SCENES(1)[name], 1, backend=BACKEND).items():
        most, fewest = WEAK_CELLS.get((name, kind), (3, 8))
        assert len(unwanted) <= most, (kind, unwanted)
        assert found >= fewest, kind


@pytest.mark.parametrize("kind", KINDS)
def test_clean_noise_costs_under_a_fifth_of_a_decibel(kind):
    kind = KINDS[kind]
    samples = noise(COUNT, 2) + kind.signals(kind.threshold_db + 6)
    excised, plain = (kind.search(samples, backend=BACKEND, excise=excise) for excise in (True, False))
    assert len(excised) == len(plain) >= len(PLACES)
    assert [d.snr_db for d in excised] == pytest.approx([d.snr_db for d in plain], abs=0.2)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("keys", "carrier_db"),
    [({}, None), ({}, 15), ({"blank_kurtosis": True}, None), ({"flatten": False}, None), ({"screen": False}, None)],
    ids=["defaults", "beside a carrier", "kurtosis", "unflattened", "exhaustive"],
)
def test_a_stronger_signal_is_never_less_detectable(kind, keys, carrier_db):
    kind = KINDS[kind]
    background = noise(SHORT, 3) + (carrier(-233.3e3, carrier_db)[:SHORT] if carrier_db else 0)
    levels_db = [kind.threshold_db + 4, *range(24, 81, 7)]
    found_db = np.array([strength_db(kind, background + kind.signals(db, [AT], SHORT), **keys) for db in levels_db])
    # A code that fills its frames is its own noise, which caps its figure.
    assert min(found_db - np.maximum.accumulate(found_db)) > -1, found_db


@pytest.mark.parametrize("kind", ["dispersion", "sweep"])
@pytest.mark.parametrize("snr_db", [30, 37, 45, 60])
def test_a_pulse_in_the_first_frames_has_its_true_strength(kind, snr_db):
    kind = KINDS[kind]
    for at in (4200, 5100, 6400):
        samples = noise(SHORT, 4) + kind.signals(snr_db, [at], SHORT)
        (found,) = kind.search(samples, backend=BACKEND)
        assert kind.is_at(found, at)
        assert found.snr_db == pytest.approx(snr_db, abs=1)


@pytest.mark.parametrize("snr_db", [30, 70])
def test_a_passband_of_a_third_is_not_notched(snr_db):
    kind = KINDS["dispersion"]
    passband = np.where(abs(np.fft.fftfreq(SHORT)) < 1 / 6, 1, 0.003)
    samples = np.fft.ifft(np.fft.fft(noise(SHORT, 5) + kind.signals(snr_db, [AT], SHORT)) * passband)
    assert strength_db(kind, samples, keep_vetoed=True) > snr_db - 4


def test_a_chirp_that_is_shorter_than_a_frame_stays():
    kind = KINDS["drift"]
    for length in (256, 1024, 2500):
        for snr_db in (20, 40, 60):
            waveform = chirp(length, RATE_HZ, -6.9e6, 410e3) * amplitude(snr_db) * 64 / length
            assert strength_db(kind, noise(SHORT, 5) + placed(SHORT, AT + 2048 - length // 2, waveform)) > snr_db - 5


def test_a_carrier_too_weak_to_notch_is_no_satellite():
    for frequency_hz in (41.3e3, -333e3, 520.25e3):
        unwanted, found = KINDS["code"].score(noise(COUNT, 5) + carrier(frequency_hz, -15), backend=BACKEND)
        assert (unwanted, found) == ([], 10)


def test_a_burst_of_fsk_is_no_satellite(folder):
    count, rate_hz = 400_000, 4e6
    frequency_hz = 300e3 + np.repeat(np.random.RandomState(1).choice([-25e3, 25e3], 250), 80)
    samples = noise(count, 6) + placed(count, 210_000, np.exp(2j * np.pi * np.cumsum(frequency_hz) / rate_hz))
    samples.astype(np.complex64).tofile(folder / "burst")
    assert search(ROOT / "config/gps.toml", folder / "burst", "input.format=cf32_le") == []


WIDE_PULSES = {"kind": "dispersion", "dm": {"min": 30, "max": 70}, "min_width": 1024, "max_width": 32768}


def search_for_wide_pulses(samples, **keys):
    stream = {"sample_rate_hz": RATE_HZ, "center_frequency_hz": 408e6, "backend": BACKEND}
    return dechirp.search(samples.astype(np.complex64), **stream | WIDE_PULSES | keys)


def test_noise_like_bursts_are_found_once_each_unless_undispersed():
    count, width = 1 << 22, 2400
    starts = range(1_200_000, 4_000_000, 570_000)
    pulses = sum(placed(count, start, noise(width, start) * (98 / width**0.5) ** 0.5) for start in starts)
    found = search_for_wide_pulses(noise(count, 7) + dispersed(pulses, RATE_HZ, 408e6, 50))
    assert [d.index for d in found] == pytest.approx([start + width / 2 for start in starts], abs=width)
    assert [d.dm for d in found] == pytest.approx([50] * 5, abs=3)

    undispersed = noise(count, 7) + pulses
    assert search_for_wide_pulses(undispersed) == []
    assert {d.veto for d in search_for_wide_pulses(undispersed, keep_vetoed=True)} >= {"undispersed"}
    at_zero = search_for_wide_pulses(undispersed, dm={"min": 0, "max": 70})
    assert [d.dm for d in at_zero] == pytest.approx([0] * 5, abs=3)


def test_power_that_wanders_is_no_pulse():
    count = round(7 * RATE_HZ)
    power = 1 + 0.05 * np.sin(2 * np.pi * np.arange(count) / (4 * RATE_HZ))
    assert search_for_wide_pulses(noise(count, 8) * np.sqrt(power)) == []


SERVICE = f"""
[input]
format = "cf32_le"
sample_rate_hz = {RATE_HZ}
center_frequency_hz = {CENTER_HZ}
[[search]]
name = "pulses"
kind = "dispersion"
dm = {{ min = 19.5, max = 20.5 }}
"""


def test_the_status_tells_what_interference_costs(start_service, write_config):
    service = start_service(write_config(SERVICE))

    def status_after(samples):
        (status,) = service.play(samples.astype(np.complex64), 20_000)["searches"]
        return status

    quiet = status_after(noise(COUNT, 9))
    assert quiet["excised_fraction"] < 0.001
    assert quiet["sensitivity_loss_db"] < 0.1
    assert quiet["vetoed"] == {}

    notched = status_after(noise(COUNT, 9) + carrier(-233.3e3, 10))
    assert 0.005 < notched["excised_fraction"] < 0.1
    assert 0.05 < notched["sensitivity_loss_db"] < 1

    gain = np.repeat([1, 2], [COUNT // 2, 7 * COUNT // 2])
    assert 3 < status_after(noise(4 * COUNT, 9) * gain)["sensitivity_loss_db"] < 6, "on its way to 6 dB"

    burst = amplitude(10) * noise(COUNT, 10) * bursts(0.3e-3, 0.1)
    assert sum(status_after(noise(COUNT, 9) + burst)["vetoed"].values()) >= 4
    assert service.detections() == []


@pytest.mark.parametrize(("preset", "name"), [("lora", LORA), ("sonar", "sonar/echos_2.wav")])
def test_presets_keep_their_real_signals(preset, name):
    def strongest(excise):
        path = recording(name)
        found = dechirp.search(path, preset=preset, backend=BACKEND, excise=excise)
        period = 48_000 if preset == "sonar" else 1
        return {(d.search, d.index // period): d.snr_db for d in sorted(found, key=lambda d: d.snr_db)}

    excised, plain = strongest(excise=True), strongest(excise=False)
    assert len(plain) >= 19
    assert [key for key, snr_db in plain.items() if excised.get(key, 0) < snr_db - 0.2] == []
