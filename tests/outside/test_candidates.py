"""The files for heimdall's, turboSETI's and FETCH's tools, against signals that are built from the physics."""

import json
import os
import re
import struct

import dechirp
import h5py
import numpy as np
import pytest
import signals
from dechirp._plot_command import main
from dechirp.plot import plot_detection
from harness import run, set_arguments, wait_until
from test_plots import noise, pulse
from test_storing import NOON_NS, lines, read_sigproc, wait_until_recording

TSAMP_S, TSTART = 1e-3, 60000.25
MHZ = 1500 - np.arange(320.0)
DM, CENTER, WIDTH = 300.0, 1500, 8
BURSTS = '[[search]]\nname = "b"\nkind = "dispersion"\ndm = { min = 50, max = 500 }\nthreshold_sigma = 9\n'
LINES = '[[search]]\nname = "l"\nkind = "drift"\nrate_hz_per_s = { min = -4, max = 4 }\nthreshold_sigma = 12\n'
CRAB = {"source": "B0531+21", "telescope": "Parkes", "ra_deg": 83.633125, "dec_deg": 22.0145}
OBSERVED = "input.observation={" + ", ".join(f"{key} = {json.dumps(value)}" for key, value in CRAB.items()) + "}"


def write_filterbank(path, power, mhz, tsamp_s=TSAMP_S):
    def word(text):
        return struct.pack("<i", len(text)) + text.encode()

    wholes = {"telescope_id": 4, "data_type": 1, "nchans": len(mhz), "nbits": 32, "nifs": 1}
    reals = {"fch1": mhz[0], "foff": (mhz[-1] - mhz[0]) / (len(mhz) - 1), "tsamp": tsamp_s, "tstart": TSTART}
    reals |= {"src_raj": 53431.95, "src_dej": 220052.2}
    header = word("HEADER_START") + word("source_name") + word("B0531+21")
    header += b"".join(word(key) + struct.pack("<i", value) for key, value in wholes.items())
    header += b"".join(word(key) + struct.pack("<d", value) for key, value in reals.items())
    path.write_bytes(header + word("HEADER_END") + power.astype("<f4").tobytes())
    return path


def delays(dm):
    return np.rint(dm / 2.41e-4 * (MHZ**-2 - MHZ[0] ** -2) / TSAMP_S).astype(int)


def burst(center=CENTER):
    """[time][channel]: S/N 30, under a bandpass that falls to a third."""
    power = np.random.default_rng(5).normal(100, 5, (3000, len(MHZ)))
    for channel, delay in enumerate(delays(DM)):
        first = center - WIDTH // 2 + delay
        power[first : first + WIDTH, channel] += 5 * 30 / np.sqrt(WIDTH * len(MHZ))
    return power * np.linspace(3, 1, len(MHZ))


@pytest.fixture
def store(folder, write_config):
    """Searches a recording into the folder `out`, and returns the detections, or the log of a failure."""

    def search(config, recording, *flags, overrides=(), status=0, **options):
        arguments = ["--config", write_config(config), *set_arguments(overrides), "--store", folder / "out", *flags]
        done = run("dechirp", "search", recording, *arguments, status=status, **options)
        return done.stderr if status else [json.loads(line) for line in done.stdout.splitlines()]

    return search


def read_cutout(folder):
    (path,) = folder.glob("cand_*.h5")
    with h5py.File(path) as file:
        return file["data_freq_time"][()], file["data_dm_time"][()], dict(file.attrs)


def read_hits(path):
    """By line and by tab, as turboSETI's own reader goes."""
    rows = path.read_text().splitlines()
    facts = dict(re.fullmatch(r"(?:# )?(.*?):\s*(.*?)\s*", part).groups() for part in "\t".join(rows[3:6]).split("\t"))
    names = rows[7].split()[1:]
    return facts, [dict(zip(names, map(float, row.split()), strict=True)) for row in rows[9:]]


def correlation(one, other):
    return np.corrcoef(one.ravel(), other.ravel())[0, 1]


def test_a_cand_from_spectra_means_what_heimdalls_does(store, folder):
    recording = write_filterbank(folder / "a.fil", burst(), MHZ)
    (found,) = store(BURSTS, recording, "--detections=cand", "--detections=csv")
    (path,) = (folder / "out").glob("*.cand")
    sigma, sample, time_s, log_width, trial, dm, members, begin, end = np.loadtxt(path)
    assert sigma == pytest.approx(found["sigma"], abs=1e-3) == pytest.approx(30, rel=0.15)
    assert abs(sample - CENTER) <= 2 and time_s == pytest.approx(sample * TSAMP_S) and log_width == 3
    assert abs(dm - DM) <= 4 * found["dm_error"] < 8
    assert begin <= CENTER - 2 and end > CENTER + 2 and trial > 10 and members > 1
    assert dechirp.parse_detection(found).members == {"count": members, "trial": trial, "first": begin, "last": end - 1}
    assert json.loads(path.with_suffix(".json").read_text())["observation"] == pytest.approx(CRAB)

    expected = {"width_s": found["width"] * TSAMP_S, "reference_frequency_hz": 1500e6, "stream": "input"}
    assert {key: found[key] for key in expected} == pytest.approx(expected)
    assert (found["mjd"] - TSTART) * 86400 == pytest.approx(time_s, abs=2e-6)
    heading, row = (line.split(",") for line in next((folder / "out").glob("*.csv")).read_text().splitlines())
    cells = dict(zip(heading, row, strict=True))
    assert all(float(cells[key]) == found[key] for key in ("sigma", "width_s", "dm_error", "mjd"))


@pytest.mark.parametrize(("rising", "center"), [(False, CENTER), (True, 300)], ids=["falling", "rising, at the start"])
def test_a_cutout_is_the_dedispersed_burst(store, folder, rising, center):
    power = burst(center)
    order = slice(None, None, -1 if rising else 1)
    recording = write_filterbank(folder / "a.fil", power[:, order], MHZ[order])
    (found,) = store(BURSTS + "mask_hz = [{ min = 1480.5e6, max = 1490.5e6 }]", recording, "--cutouts")
    waterfall, plane, facts = read_cutout(folder / "out")

    step = found["width"] // 2
    masked = (MHZ > 1480.5) & (MHZ < 1490.5)
    gains = np.linspace(3, 1, len(MHZ))
    padded = np.pad((power / gains - 100) * ~masked, [(2000, 2000), (0, 0)])

    def dedispersed(dm):
        times = 2000 + found["index"] - step // 2 + np.arange(-128 * step, 128 * step)
        return np.take_along_axis(padded, times[:, None] + delays(dm), 0).reshape(256, step, -1).sum(axis=1)

    bands = np.repeat(dedispersed(found["dm"]), 4, axis=1).reshape(256, 256, 5).sum(axis=2)
    assert waterfall.dtype == plane.dtype == np.float32 and correlation(waterfall, bands) > 0.98
    trials = [dedispersed(dm).sum(axis=1) for dm in np.linspace(0, 2 * found["dm"], 256)[::15]]
    assert correlation(plane[::15], np.array(trials)) > 0.97
    assert np.abs(np.array(np.unravel_index(plane.argmax(), plane.shape)) - 128).max() <= 2
    assert (np.median(plane), plane.std(), waterfall.std()) == pytest.approx((0, 1, 1), abs=0.01)
    assert not waterfall[:, 8:16].any() and facts["kill_mask"].tolist() == masked.tolist()

    expected = {"tcand": found["time_s"], "dm": found["dm"], "snr": found["sigma"], "width": found["width"]}
    expected |= {"fch1": 1500, "foff": -1, "nchans": 320, "tsamp": TSAMP_S, "nspectra": 3000, "label": -1}
    expected |= {"source_name": "B0531+21", "telescope": "Parkes", "basename": "a", "gl": 184.55746, "gb": -5.78436}
    assert {key: facts[key] for key in expected} == pytest.approx(expected, abs=1e-3)
    assert facts["tstart"] == pytest.approx(TSTART, abs=1e-10) and facts["tstart_utc"] == "2023-02-25T06:00:00.000"
    assert (folder / "out" / f"{facts['cand_id']}.h5").exists()


def test_a_burst_is_drawn_from_its_cutout_or_from_its_recording(store, folder, capsys):
    recording = write_filterbank(folder / "a.fil", burst(), MHZ)
    (found,) = store(BURSTS, recording, "--cutouts", "--source-name=$a_$")
    (path,) = (folder / "out").glob("*.h5")
    for figure in (plot_detection(path), plot_detection(recording, found)):
        profile, waterfall, plane = figure.axes
        times_ms, heights = profile.lines[0].get_data()
        assert abs(times_ms[heights.argmax()]) <= 4 and times_ms[0] == -128 * (found["width"] // 2)
        assert heights.max() == pytest.approx(30 / np.sqrt(2), rel=0.25)
        assert waterfall.get_ylim() == (1180.5, 1500.5) and plane.get_ylim() == pytest.approx((0, 2 * DM), abs=8)
    assert main([str(path), "-o", str(folder / "a.png")]) == 0 and (folder / "a.png").stat().st_size > 10_000

    h5py.File(folder / "other.h5", "w").close()
    for arguments, cause in [
        ([folder / "other.h5"], "is not a cut-out"),
        ([recording, json.dumps(found | {"index": 10**6})], "lacks sample 1000000"),
    ]:
        assert main([*map(str, arguments), "-o", str(folder / "b.png")]) == 2 and cause in capsys.readouterr().err


VOLTAGES = """
[input]
format = "cf32_le"
sample_rate_hz = 1e6
center_frequency_hz = 600e6
on_overload = "wait"

[[search]]
name = "p"
kind = "dispersion"
dm = [0, 200, 400]
max_width = 4
threshold_db = 20
"""


def loud_pulse():
    return 400 * pulse(200) + noise(1 << 16)


def assert_pulse_from_voltages(folder):
    waterfall, plane, facts = read_cutout(folder)
    assert (facts["nchans"], facts["tsamp"], facts["source_name"]) == (256, 256e-6, "B0531+21")
    top_s = 32768e-6 + 200 / 2.41e-4 * (facts["fch1"] ** -2 - 600**-2)
    assert facts["fch1"] == pytest.approx(600.5, abs=0.005) and facts["tcand"] == pytest.approx(top_s, abs=2e-5)
    assert np.abs(waterfall.argmax(axis=0) - 128).mean() < 1
    assert abs(np.unravel_index(plane.argmax(), plane.shape)[0] - 128) <= 5


@pytest.mark.parametrize("sideband", ["upper", "lower"])
def test_voltages_are_cut_out_too_and_keep_their_cand(store, folder, sideband):
    (loud_pulse() if sideband == "upper" else loud_pulse().conj()).astype("c8").tofile(folder / "a.cf32")
    overrides = [f"input.sideband={sideband}", OBSERVED]
    flags = ["--cutouts", "--detections=cand", "--spectra", "--start=0.001"]
    (found,) = store(VOLTAGES, folder / "a.cf32", *flags, overrides=overrides)
    assert_pulse_from_voltages(folder / "out")
    assert found["reference_frequency_hz"] == 600e6 and "members" not in found and "mjd" not in found
    assert np.loadtxt(*(folder / "out").glob("*.cand"))[[1, 4, 6]].tolist() == [32768, 0, 1]
    header, _ = read_sigproc(*(folder / "out").glob("*.fil"))
    assert (header["source_name"], header["telescope_id"]) == ("B0531+21", 4)
    assert (header["src_raj"].deg, header["src_dej"].deg) == pytest.approx((CRAB["ra_deg"], CRAB["dec_deg"]))


@pytest.mark.parametrize("dumps", [True, False])
def test_the_recorder_cuts_pulses_out_of_dumps_or_says_that_there_are_none(start_service, start_cli, folder, dumps):
    service = start_service(VOLTAGES + '[dump]\nfolder = "dumps"\n' * dumps, OBSERVED)
    recorder = start_cli("record", "--endpoint", service.output, "--store", folder / "out", "--cutouts")
    wait_until_recording(recorder)
    service.play(signals.on_the_wire(loud_pulse()))
    wait_until(lambda: list((folder / "out").glob("*.h5" if dumps else "detections_*")))
    recorder.terminate()
    assert recorder.wait() == 0
    excuses = [event["detail"] for event in lines(folder / "out", "events_*") if event["kind"] == "no_cutout"]
    if dumps:
        assert_pulse_from_voltages(folder / "out")
    assert ["index 32768" in excuse and "[dump]" in excuse for excuse in excuses] == [True] * (not dumps)


def test_a_live_burst_gets_the_files_of_a_recorded_one(start_service, start_cli, store, folder):
    spectra = "spectra = { count = 320, first_frequency_hz = 1500e6, step_hz = -1e6 }"
    stream = f'[input]\nformat = "rf32_le"\nsample_rate_hz = 1000\n{spectra}\non_overload = "wait"\n'
    service = start_service(stream + BURSTS + '[dump]\nfolder = "dumps"\nafter_s = 1.2\n', OBSERVED)
    flags = ["--cutouts", "--detections=cand"]
    recorder = start_cli("record", "--endpoint", service.output, "--store", folder / "live", *flags)
    wait_until_recording(recorder)
    service.play(burst().astype("<f4"), block=100)
    wait_until(lambda: list((folder / "live").glob("*.h5")))
    recorder.terminate()
    assert recorder.wait() == 0

    store(BURSTS, write_filterbank(folder / "a.fil", burst(), MHZ), *flags)
    live, recorded = (np.loadtxt(*(folder / name).glob("*.cand")) for name in ("live", "out"))
    assert live == pytest.approx(recorded)
    (waterfall, _, facts), (expected, _, _) = read_cutout(folder / "live"), read_cutout(folder / "out")
    assert correlation(waterfall, expected) > 0.95 and (facts["telescope"], facts["tcand"]) == ("Parkes", live[2])
    profile = plot_detection(*(folder / "dumps").glob("*.fil")).axes[0].lines[0].get_ydata()
    assert abs(profile.argmax() - 128) <= 1


def test_what_cannot_be_cut_out_is_refused_before_the_search(store, folder):
    loud_pulse().astype("c8").tofile(folder / "a.cf32")
    with (folder / "a.cf32").open() as piped:
        assert "pipe" in store(VOLTAGES, "-", "--cutouts", status=2, stdin=piped)
    assert "search for dispersed pulses" in store(signals.CONFIG, folder / "a.cf32", "--cutouts", status=2)
    series = ["input.format=rf32_le", "input.spectra={count=1, first_frequency_hz=600e6, step_hz=1e6}"]
    assert "time series" in store(VOLTAGES, folder / "a.cf32", "--cutouts", overrides=series, status=2)
    assert os.listdir(folder / "out") == []


def test_hits_from_spectra_pair_with_their_recording_even_if_there_are_none(store, folder):
    mhz = 8400 - 3e-6 * np.arange(2048)
    power = np.random.default_rng(3).chisquare(100, (32, 2048))
    assert store(LINES, write_filterbank(folder / "off.fil", power, mhz, 2.0), "--detections=hits") == []
    # Half a channel down in frequency with each spectrum.
    power[np.arange(32), 1300 + np.arange(32) // 2] += 100
    (found,) = store(LINES, write_filterbank(folder / "on.fil", power, mhz, 2.0), "--detections=hits")

    (facts, (hit,)), (off_facts, off_hits) = (read_hits(folder / "out" / name) for name in ("on.dat", "off.dat"))
    assert (off_facts, off_hits) == (facts, [])
    assert [facts[key] for key in ("Source", "RA", "DEC")] == ["B0531+21", "5h34m31.950s", "22d00m52.200s"]
    numbers = [float(facts[key]) for key in ("MJD", "DELTAT", "DELTAF(Hz)", "obs_length")]
    assert numbers == pytest.approx([TSTART, 2, -3, 64], abs=1e-5)
    assert float(facts["max_drift_rate"]) == pytest.approx(4, abs=0.2)
    assert hit["Drift_Rate"] == pytest.approx(-0.75, abs=0.06) and hit["SNR"] == pytest.approx(found["sigma"])
    assert hit["Uncorrected_Frequency"] == pytest.approx(mhz[1300], abs=3e-6) and hit["Index"] == 1300
    assert hit["freq_start"] - hit["freq_end"] == pytest.approx(48e-6, abs=4e-6)


def test_the_recorder_gives_each_span_a_file_of_hits(start_service, start_cli, folder):
    service = start_service(signals.CONFIG, 'input.observation={source="a\\tb\\nc", ra_deg=359.5, dec_deg=-0.5}')
    recorder = start_cli("record", "--endpoint", service.output, "--store", folder / "out", "--detections=hits")
    wait_until_recording(recorder)
    service.play(signals.on_the_wire(signals.stream(chirp_frames=(3, 12))), time_ns=NOON_NS)
    wait_until(lambda: sum(path.read_text().count("\n") for path in (folder / "out").glob("*.dat")) == 20)

    for frame, path in zip((3, 12), sorted((folder / "out").glob("*.dat")), strict=True):
        facts, (hit,) = read_hits(path)
        assert [facts[key] for key in ("Source", "RA", "DEC")] == ["a b c", "23h58m00.000s", "-0d30m00.000s"]
        assert (float(facts["MJD"]) - 40587) * 86400 == pytest.approx(NOON_NS / 1e9 + frame * 1024e-6, abs=2e-6)
        start_hz = signals.CENTER_HZ + signals.CHIRP_OFFSET_HZ - signals.CHIRP_RATE * 512e-6
        assert 1e6 * hit["Uncorrected_Frequency"] == pytest.approx(start_hz, abs=1000)
        # One power of mean 1 has a standard deviation of 1, and the chirp has 24 dB.
        assert hit["SNR"] == pytest.approx(256, rel=0.3) and float(facts["max_drift_rate"]) == 4e7


@pytest.mark.parametrize("integrate", [1, 4])
def test_threshold_sigma_is_the_least_sigma(integrate):
    samples = noise(1 << 17)
    keys = {"kind": "drift", "fft_length": 256, "hop": 256, "integrate": integrate, "rate_hz_per_s": [0]}
    found = dechirp.search(samples, sample_rate_hz=1e6, backend="cpu", excise=False, threshold_sigma=5, **keys)
    powers = np.abs(np.fft.fft(samples.reshape(-1, integrate, 256))) ** 2 / 256
    sigmas = (powers.sum(axis=1) - integrate) / np.sqrt(integrate)
    assert len(found) == pytest.approx((sigmas > 5).sum(), rel=0.35)
    assert 4.99 < min(each.sigma for each in found) < 5.3
    assert max(each.sigma for each in found) == pytest.approx(sigmas.max(), rel=0.15)
