"""A stream of spectra through the service, `dechirp search` and Python: its spectrum, dumps, reloads and masks."""

import json
from pathlib import Path

import dechirp
import numpy as np
import pytest
from harness import BACKEND, ctl, run, search
from recordings import NOON_NS, info, written
from spectra_files import BURST_INPUT as INPUT
from spectra_files import BURST_SEARCH as SEARCH
from spectra_files import burst, sigproc

SPECTRA = {"count": 64, "first_frequency_hz": 1500e6, "step_hz": -4e6}
POWERS = burst()


def assert_the_burst(found, at=2001.5):
    assert [(one["index"], one["dm"]) for one in found] == [(pytest.approx(at, abs=3), pytest.approx(300, abs=6))]


def test_a_service_says_which_input_a_file_needs_and_then_finds_its_burst(folder, start_service, write_config):
    path = written(folder / "a.fil", sigproc(POWERS))
    wrong = start_service(INPUT.replace("64", "32").replace("1000", "500") + SEARCH)
    told = run("dechirp", "feed", path, "--endpoint", wrong.input, "--status", wrong.output, status=2).stderr
    assert "count = 64" in wrong.log
    service = start_service(told[told.index("[input]\n") :] + SEARCH, "input.on_overload=wait")
    run("dechirp", "feed", path, "--endpoint", service.input, "--speed", 0)
    status = service.wait_until_drained(len(POWERS))
    assert (status["samples_processed"], status["diagnoses"]) == (len(POWERS), [])
    assert_the_burst(service.detections())
    assert service.detections() == search(service.config, path)


def test_gaps_are_counted_a_retune_is_refused_and_a_reload_loses_nothing(start_service):
    service = start_service(INPUT + SEARCH, topics=("detection/", "event/"))
    service.send(POWERS[:1000].tobytes(), index=0)
    service.send(POWERS[1100:2100].tobytes(), index=1100)
    service.send(POWERS[2100:].tobytes(), center_frequency_hz=600e6)
    assert "cannot be retuned" in service.wait_for_status(messages_rejected=1)["last_rejection"]["cause"]
    service.config.write_text(INPUT + SEARCH + "[output]\nspectrum_length = 64\n")
    ctl("reload")
    assert "ru8 at 1000 spectra/s" in ctl("status").stdout
    service.send(POWERS[2100:].tobytes(), end=True)
    status = service.wait_until_drained(len(POWERS) - 100)
    assert (status["samples_lost"], status["samples_dropped"], status["reloads"]) == (100, 0, 1)
    assert_the_burst(service.detections())


@pytest.mark.parametrize(("format", "step_hz"), [("rf32_le", -1e3), ("ci8", 1e3)])
def test_the_spectrum_is_the_mean_over_each_interval_in_rising_frequency(start_service, format, step_hz):
    spectra = f"input.spectra={{count=190,first_frequency_hz=1e9,step_hz={step_hz}}}"
    options = (f"input.format={format}", "input.channels=2", spectra, "output.spectrum_length=64")
    service = start_service(INPUT, *options, topics=("spectrum/",))
    values = np.random.default_rng(1).integers(-9, 9, (120, 2, 190, 2)).astype("i1")
    powers = (values**2.0).sum(axis=3).astype("f4")
    if format == "rf32_le":
        powers[3, 0, 5] = np.nan
    service.play(powers if format == "rf32_le" else values, block=7, time_ns=NOON_NS)
    rising = np.pad(powers[..., :: int(np.sign(step_hz))], [(0, 30), (0, 0), (0, 2)], constant_values=np.nan)
    messages = service.of("spectrum/")
    means = np.nanmean(rising.reshape(3, 50, 2, 64, 3), axis=(1, 2, 4))
    np.testing.assert_allclose([message.array.ravel() for message in messages], means, rtol=1e-6)
    lowest_hz = min(1e9, 1e9 + 189 * step_hz)
    axes = {"index": 50, "index_step": 50, "first_frequency_hz": lowest_hz + 1e3, "bin_hz": 3e3}
    assert (axes | {"time_ns": NOON_NS + 50_000_000}).items() <= messages[1].fields.items()


def test_spectra_larger_than_a_usual_message_are_taken_one_by_one(start_service):
    wide = {"count": 2**20, "first_frequency_hz": 8e9, "step_hz": -3}
    options = (
        "input.format=rf32_le",
        "input.sample_rate_hz=0.05",
        "input.spectra={count=1048576,first_frequency_hz=8e9,step_hz=-3}",
    )
    service = start_service(INPUT, *options, topics=("spectrum/",))
    powers = np.ones((3, 2**20), "f4")
    powers[:, -1] = 1025
    with dechirp.Sender(service.input, sample_rate_hz=0.05, spectra=wide) as sender:
        sender.send(powers)
    assert service.wait_until_drained(3)["buffer_bytes"] < 100e6
    assert [message.array.ravel()[:2].tolist() for message in service.of("spectrum/")] == [[2, 1]] * 3


@pytest.mark.parametrize("format", ["ru8", "ri16_le"])
def test_a_dump_is_a_filterbank_that_holds_the_whole_sweep(folder, start_service, format):
    pointing = 'input.observation={source="FRB 1",telescope="Parkes",ra_deg=82.5,dec_deg=-0.51}'
    options = (f"input.format={format}", f"dump.folder={folder}/dumps", pointing)
    service = start_service(INPUT + SEARCH, *options, topics=("detection/", "event/"))
    powers = POWERS.astype("u1" if format == "ru8" else "<i2")
    service.send(powers[:1500].tobytes(), index=0, time_ns=NOON_NS)
    service.send(powers[1520:].tobytes(), index=1520, end=True)
    event = service.wait_for_event("dump")
    path, first = Path(event["detail"]), event["index"]
    from blimpy.io.fil_reader import FilReader

    stored = FilReader(str(path))
    assert (stored.header["source_name"], stored.header["foff"], stored.header["telescope_id"]) == ("FRB 1", -4, 4)
    assert (stored.header["tstart"] - 60370.5) * 86400e3 == pytest.approx(first, abs=0.01)
    # The burst leaves the band 243 ms after it enters.
    assert first < 1500 < 2250 < first + len(stored.data)
    filled = np.s_[1500 - first : 1520 - first]
    assert np.array_equal(np.delete(stored.data, filled, 0), np.delete(POWERS[first:][: len(stored.data)], filled, 0))
    assert np.abs(stored.data[filled] - 100.0).max() < 4

    assert_the_burst(search(service.config, path), 2001.5 - first)
    assert_the_burst(search(service.config, path.with_suffix(".sigmf-meta")))
    facts = info(path.with_suffix(".sigmf-meta"))
    assert (facts["gap"], facts["declination"]) == ("20 samples from index 1500", "-0.510000 deg")


def test_the_quota_counts_and_removes_filterbanks(folder, start_service):
    limits = (f"dump.folder={folder}/dumps", "dump.quota_mb=0.1", "dump.when_full=remove_oldest")
    service = start_service(INPUT, *limits)
    service.play(POWERS)
    for _ in range(2):
        ctl("dump", "--duration", 1)
    assert sorted(path.suffix for path in (folder / "dumps").iterdir()) == [".fil", ".sigmf-meta"]


def test_channels_of_voltages_are_dumped_as_sigmf(folder, start_service):
    service = start_service(INPUT, "input.format=ci8", "input.channels=2", f"dump.folder={folder}/dumps")
    voltages = POWERS.view("i1").reshape(-1, 256)
    service.play(voltages)
    ctl("dump", "--duration", 0.5)
    (meta,) = (folder / "dumps").glob("*-meta")
    assert meta.with_suffix(".sigmf-data").read_bytes() == voltages[-500:].tobytes()
    assert json.loads(meta.read_text())["global"]["dechirp:spectra"] == SPECTRA
    assert {"channels": "2", "bandwidth": "256000000 Hz", "samples": "500"}.items() <= info(meta).items()


def test_python_searches_arrays_of_spectra(folder):
    keys = {"kind": "dispersion", "dm": {"min": 10, "max": 1000}, "max_width_s": 0.016, "threshold_sigma": 8}
    from_file = dechirp.search(written(folder / "a.fil", sigproc(POWERS)), backend=BACKEND, **keys)
    for array in (POWERS[:, 0], POWERS.astype("f8")):
        (found,) = dechirp.search(array, sample_rate_hz=1000, spectra=SPECTRA, backend=BACKEND, **keys)
        assert (found.index, found.sigma) == (from_file[0].index, pytest.approx(from_file[0].sigma, 1e-2))
    with pytest.raises(ValueError, match=r"shape \(samples, 64\)"):
        dechirp.search(POWERS[:, 0].T, sample_rate_hz=1000, spectra=SPECTRA, **keys)


def test_a_mask_file_as_people_write_it_leaves_out_its_channels(folder, write_config):
    path = written(folder / "a.fil", sigproc(POWERS))
    config = write_config(INPUT + SEARCH)
    expected = search(config, path, "search.bursts.mask_hz=[{min=1423e6,max=1461e6},{min=1499e6,max=1501e6}]")
    assert expected[0]["sigma"] < search(config, path)[0]["sigma"]
    column = "\n".join(f"{channel:.18e}" for channel in (0, *range(10, 20)))
    for text in (
        "0, 10-19",
        "\ufeff# bad\r\n0\r\n\r\n19 : 10  # radar\r\n",
        "[0; 10..14, 15–19]",
        "0 10:19:2 11:19:2",
        column,
    ):
        written(folder / "bad.txt", text.encode())
        assert search(config, path, f"search.bursts.mask_file={folder}/bad.txt") == expected
    for text, words in [
        ("3\n64", "bad.txt:2: there is no channel 64"),
        ("1420.4", "mask_hz takes"),
        ("-3", '"-3"'),
        ("#N/A,4", "spreadsheet"),
        ("0 1\n" * 32, "a 0 or a 1 for each channel"),
    ]:
        written(folder / "bad.txt", text.encode())
        options = ("--config", config, f"--set=search.bursts.mask_file={folder}/bad.txt")
        assert words in run("dechirp", "search", *options, path, status=2).stderr
