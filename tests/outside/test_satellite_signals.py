"""One row for each GPS satellite, with its C/N0 against numpy's."""

import dechirp
import numpy as np
import pytest
from harness import BACKEND, ROOT
from test_recordings import CTTC, POCKET_IQ, recording
from test_signals import noise, save, signals_of


def gps_code(prn):
    taps = "26 37 48 59 19 2A 18 29 3A 23 34 56 67 78 89 9A 14 25 36 47 58 69 13 46 57 68 79 8A 16 27 38 49"
    first, second = (int(digit, 16) - 1 for digit in taps.split()[prn - 1])
    g1, g2, chips = [1] * 10, [1] * 10, []
    for _ in range(1023):
        chips.append(g1[9] ^ g2[first] ^ g2[second])
        g1, g2 = [g1[2] ^ g1[9], *g1[:9]], [g2[1] ^ g2[2] ^ g2[5] ^ g2[7] ^ g2[8] ^ g2[9], *g2[:9]]
    return 1 - 2 * np.array(chips)


def numpys_cn0_db_hz(samples, prn, doppler_hz):
    """The correlation's peak over its floor, in periods of a millisecond at 4 MS/s."""
    frames = (samples * np.exp(-2j * np.pi * doppler_hz * np.arange(len(samples)) / 4e6)).reshape(-1, 4000)
    code = gps_code(prn)[np.arange(4000) * 1023 // 4000]
    power = np.mean(abs(np.fft.ifft(np.fft.fft(frames) * np.fft.fft(code).conj())) ** 2, axis=0)
    return 10 * np.log10((power.max() / power.mean() - 1) / 1e-3)


@pytest.mark.parametrize("receiver", ["cttc", "pocketsdr"])
def test_gps_recordings_give_one_row_for_each_satellite(folder, receiver):
    if receiver == "cttc":
        samples = np.fromfile(recording("gps_cttc/GSoC_CTTC_capture_2012_07_26_4Msps_4ms.dat"), "c8", 16_000)
        satellites, keys = CTTC, ["search.gps.integrate=4", "search.gps.doppler_hz={min=6000, max=12000, step=250}"]
    else:
        pairs = np.fromfile(recording("gps_pocketsdr/L1_20211202_084700_4MHz_IQ.bin"), "i1", 240_000, offset=80_000)
        samples, satellites, keys = pairs.astype("f4").view("c8"), POCKET_IQ, []
    found = signals_of(ROOT / "config/gps.toml", save(folder, samples), "input.format=cf32_le", *keys)
    rows = {int(each["replica"].split(":")[1]): each for each in found}
    assert len(rows) == len(found) and rows.keys() >= satellites.keys()
    for prn, (delay, doppler) in satellites.items():
        assert (rows[prn]["class"], rows[prn]["samples"]) == ("match", len(samples))
        assert rows[prn]["delay_s"] * 4e6 == pytest.approx(delay, abs=1.01)
        assert rows[prn]["doppler_hz"] == pytest.approx(doppler, abs=250)
        assert rows[prn]["cn0_db_hz"] == pytest.approx(numpys_cn0_db_hz(samples, prn, doppler), abs=1.5)


def test_a_satellite_that_is_seldom_seen_has_its_true_cn0_and_one_that_jumps_its_first_delay():
    rate, count = 2.046e6, 2046 * 800
    chips = np.arange(count) // 2
    strong = gps_code(7)[(chips - np.where(chips < 700_000, 100, 400)) % 1023] * (10**4 / rate) ** 0.5
    weak = gps_code(9)[chips % 1023] * (10**3.45 / rate) ** 0.5
    keys = {"kind": "replica", "replicas": ["gps-l1ca:7", "gps-l1ca:9"], "integrate": 10, "threshold_db": 6.7}
    samples = strong + weak + noise(count)
    first, second = dechirp.search(samples, signals=True, sample_rate_hz=rate, backend=BACKEND, **keys)
    assert (first.replica, first.detections >= 80, second.detections < 20) == ("gps-l1ca:7", True, True)
    assert first.delay_s == pytest.approx(200 / rate)
    assert (first.cn0_db_hz, second.cn0_db_hz) == pytest.approx((40, 34.5), abs=1)
