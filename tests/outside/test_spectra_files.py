"""Filterbanks, time series and whole telescope bands, from files that are whole, cut short or damaged."""

import gzip
import os
import tomllib

import hdf5plugin
import numpy as np
import pytest
from astropy.io import fits
from harness import run, search
from recordings import NOON, NOON_NS, dada, feed, guppi_blocks, guppi_header, info, noise, packed, refusal, written
from spectra_files import BURST_INPUT, BURST_SEARCH, INF, burst, codes, hdf5, psrfits, sigproc
from test_recordings import recording

FALLING = {"count": 16, "first_frequency_hz": 1500e6, "step_hz": -4e6}
FLOATS = np.random.default_rng(1).random((40, 1, 512), "f4")
BITSHUFFLE = {"chunks": (4, 1, 256), **hdf5plugin.Bitshuffle()}


@pytest.fixture
def read(context, folder):
    return lambda path, *options: feed(context, folder, path, "--speed", 0, *options)


def input_of(path, *options):
    """The [input] that `dechirp info` prints."""
    return tomllib.loads(run("dechirp", "info", path, *options).stdout.partition("for a service")[2])["input"]


@pytest.mark.parametrize(
    ("bits", "signed", "format"),
    [(1, 0, "ru8"), (2, 0, "ru8"), (4, 0, "ru8"), (8, 0, "ru8"), (8, 1, "ri8"), (16, 1, "ri16_le"), (32, 0, "rf32_le")],
)
def test_sigproc_of_every_depth(folder, read, bits, signed, format):
    powers = codes(30, 1, 16, bits=bits) - signed * 2 ** (bits - 1)
    fed = read(written(folder / "a.fil", sigproc(powers, bits, signed=signed)))
    assert np.array_equal(fed.values, powers[:, 0])
    assert {"format": format, "spectra": FALLING, "time_ns": NOON_NS}.items() <= fed.headers[0].items()


@pytest.mark.parametrize(
    ("levels", "summed"), [([40000], 1), ([900, 800], 2), ([900, 800, 0, 0], 2), ([900, 0, 0, 0], 1)]
)
def test_sigproc_products_become_total_power(folder, read, levels, summed):
    powers = codes(30, len(levels), 16, bits=4) + np.array(levels)[:, None]
    fed = read(written(folder / "a.fil.gz", gzip.compress(sigproc(powers, 16, foff=4.0))), "--start", 0.007)
    assert np.array_equal(fed.values, powers[7:, :summed].sum(axis=1))
    assert fed.headers[0]["spectra"] == FALLING | {"step_hz": 4e6}


def test_info_prints_the_input_of_a_service(folder):
    pointing = {"source_name": 'a "b" \\', "telescope_id": 4, "src_raj": 53000.0, "src_dej": -3036.0}
    assert input_of(written(folder / "a.fil", sigproc(codes(4, 1, 16), **pointing))) == {
        "format": "ru8",
        "sample_rate_hz": 1000,
        "spectra": FALLING,
        "observation": {"source": 'a "b" \\', "telescope": "Parkes", "ra_deg": 82.5, "dec_deg": -0.51},
    }


@pytest.mark.parametrize(
    ("keys", "channels", "fine"),
    [
        ({"nfpc": 16}, 64, 16),
        ({"telescope_id": 6, "foff": -187.5 / 64 / 32}, 64, 32),
        ({"telescope_id": 6, "foff": -187.5 / 64 / 32}, 48, None),
        ({"telescope_id": 8, "foff": -187.5 / 64 / 32}, 64, None),
    ],
)
def test_coarse_channels_are_stated_or_known(folder, keys, channels, fine):
    path = written(folder / "a.fil", sigproc(codes(2, 1, channels), **keys))
    assert input_of(path)["spectra"].get("per_coarse_channel") == fine


def test_a_cut_or_wrong_filterbank_says_so(folder):
    whole = sigproc(codes(30, 1, 16))
    facts = info(written(folder / "a.fil", whole[:-20]))
    assert facts["samples"] == "28"
    assert "cut short" in facts["log"]
    assert "inside its SIGPROC header" in refusal(written(folder / "a.fil", whole[:60]))
    for keys, words in [({"nbits": 3}, "nbits"), ({"colour": 1}, '"colour"'), ({"data_type": 3}, "folded")]:
        assert words in refusal(written(folder / "a.fil", sigproc(codes(2, 1, 16), **keys)))


def test_a_time_series_is_spectra_of_one_channel(folder, read):
    series = FLOATS[0, 0, :100]
    tim = written(folder / "a.tim", sigproc(series[:, None, None], 32, data_type=2, nchans=50, refdm=56.7))
    written(folder / "b.inf", INF.encode())
    for path in (tim, written(folder / "b.dat", series.tobytes()), folder / "b.inf"):
        fed = read(path)
        assert np.array_equal(fed.values[:, 0], series)
        assert (fed.headers[0]["time_ns"], fed.headers[0]["spectra"]["count"]) == (NOON_NS, 1)
    stated = input_of(folder / "b.dat")
    assert stated["spectra"] == {"count": 1, "first_frequency_hz": 899e6, "step_hz": -200e6}
    assert stated["observation"] == {
        "source": "B0531+21",
        "telescope": "GBT",
        "ra_deg": 82.5,
        "dec_deg": -0.51,
        "dm": 56.7,
    }
    assert input_of(tim)["observation"]["dm"] == 56.7
    for saved in ("\ufeff" + INF.replace("\n", "\r\n"), INF.replace("\n", "\r"), INF.upper()):
        written(folder / "b.inf", saved.encode())
        assert input_of(folder / "b.dat")["spectra"] == stated["spectra"]
    written(folder / "b.inf", INF.replace("0.001", "0,001").encode())
    assert '"0,001"' in refusal(folder / "b.dat")


def test_prestos_padding_is_left_out_and_a_cut_is_told(folder, read):
    pairs = "".join(f" On/Off bin pair #  {n}  =  {pair}\n" for n, pair in enumerate(["0, 19", "50   , 79", "99, 99"]))
    written(folder / "a.inf", INF.replace(" Type of", pairs + " Type of").encode())
    fed = read(written(folder / "a.dat", np.arange(100, dtype="f4").tobytes()))
    assert fed.indices.tolist() == fed.values[:, 0].tolist() == [*range(20), *range(50, 80)]
    assert "warning" not in fed.log
    assert "promises 100 samples, and 60" in info(written(folder / "a.dat", bytes(240)))["log"]


@pytest.mark.parametrize(
    ("bits", "products", "cards", "summed"),
    [
        (1, 1, {}, 1),
        (2, 2, {"POL_TYPE": "AABB", "ZERO_OFF": 1.5, "CHAN_BW": 4.0}, 2),
        (4, 4, {"POL_TYPE": "AABBCRCI", "ZERO_OFF": 7.5}, 2),
        (8, 4, {"POL_TYPE": "IQUV"}, 1),
        (8, 1, {"SIGNINT": 1}, 1),
        (16, 2, {"POL_TYPE": "LLRR"}, 2),
        (32, 1, {}, 1),
    ],
)
def test_psrfits_is_scaled_weighed_and_summed(folder, read, bits, products, cards, summed):
    stored = codes(48, products, 12, bits=bits) - 128 * cards.get("SIGNINT", 0)
    scales, offsets = np.random.default_rng(4).uniform(1, 9, (2, 3, 1, products, 12))
    weights = np.random.default_rng(5).choice([0, 0.5, 1], (3, 1, 12))
    columns = {"DAT_SCL": scales, "DAT_OFFS": offsets + 99, "DAT_WTS": weights}
    columns = {key: values.reshape(3, -1) for key, values in columns.items()}
    fed = read(psrfits(folder / "a[1].fits", stored, bits, columns=columns, **cards))
    powers = (stored.reshape(3, 16, products, 12) - cards.get("ZERO_OFF", 0)) * scales + offsets + 99
    expected = powers[:, :, :summed].sum(axis=2) * np.where(weights == 0, np.nan, weights)
    np.testing.assert_allclose(fed.values, expected.reshape(48, 12), rtol=1e-5, atol=1e-3)
    assert fed.headers[0]["spectra"] == FALLING | {"count": 12, "step_hz": cards.get("CHAN_BW", -4) * 1e6}
    assert fed.headers[0]["time_ns"] == NOON_NS


def test_psrfits_rows_are_placed_by_their_times(folder, read):
    stored = codes(64, 1, 16) | 1
    stored[59:] = 0
    weights = np.ones((4, 16)) * [[1], [0], [1], [1]]
    pointing = {"SRC_NAME": "Crab", "TELESCOP": "FAST", "RA": "05:30:00", "DEC": "-00:30:36"}
    path = psrfits(folder / "a.sf", stored, rows=[10, 11, 14, 15], columns={"DAT_WTS": weights}, primary=pointing)
    fed = read(path)
    assert fed.indices.tolist() == [*range(16), *range(64, 91)]
    assert np.array_equal(fed.values, np.r_[stored[:16, 0], stored[32:59, 0]])
    assert fed.headers[0]["time_ns"] == NOON_NS + 160_000_000
    assert "2 row(s) are missing" in fed.log
    assert "no channel with any weight" in fed.log
    assert input_of(path)["observation"] == {"source": "Crab", "telescope": "FAST", "ra_deg": 82.5, "dec_deg": -0.51}
    untimed = psrfits(folder / "b.sf", stored, columns={"OFFS_SUB": np.zeros((4, 1))}, NSUBOFFS=3, NSTOT=50)
    assert {"start time": NOON + ".048000000Z", "samples": "50", "log": ""}.items() <= info(untimed).items()


def test_cut_psrfits_is_read_into_its_last_row(folder, read):
    stored = codes(512, 1, 64)
    whole = psrfits(folder / "a.fits", stored, per_row=256).read_bytes()
    fed = read(written(folder / "cut.fits", whole[:-8000]))
    assert 256 + 64 < len(fed.values) < 512
    assert np.array_equal(fed.values, stored[: len(fed.values), 0])
    assert f"cut short: its header promises 512 spectra, and {len(fed.values)} are whole" in fed.log
    assert "before its SUBINT table" in refusal(written(folder / "cut.fits", whole[:4000]))
    assert "cannot be piped or compressed" in refusal(written(folder / "a.fits.gz", gzip.compress(whole)))
    assert "fold-mode" in refusal(psrfits(folder / "b.fits", stored, primary={"OBS_MODE": "PSR"}))
    uneven = {"DAT_FREQ": np.tile(np.arange(1, 65.0) ** 2, (32, 1))}
    assert "not evenly spaced" in refusal(psrfits(folder / "c.fits", stored, columns=uneven))


@pytest.mark.parametrize(
    ("powers", "storage"),
    [
        (FLOATS, BITSHUFFLE),
        (FLOATS.reshape(40, 2, 256)[..., :251], {"chunks": (7, 1, 101), **hdf5plugin.Bitshuffle()}),
        (codes(40, 1, 512).astype("u1"), {"chunks": (3, 1, 100), "compression": "gzip"}),
        (codes(40, 1, 512, bits=16).astype(">u2"), {}),
    ],
)
def test_hdf5_filterbanks(folder, read, powers, storage):
    named = {"source_name": "Voyager 1", "telescope_id": 6, "src_raj": 17.5, "src_dej": -12.25, "nfpc": 128}
    hdf5(folder / "a.h5", powers, named | {"nchans": 9, "rawdatafile": np.bytes_("a.raw")}, **storage)
    fed = read(folder / "a.h5", "--start", 0.005)
    assert np.array_equal(fed.values, powers[5:].sum(axis=1))
    assert fed.headers[0]["time_ns"] == NOON_NS + 5_000_000
    stated = input_of(folder / "a.h5")
    assert stated["spectra"] == FALLING | {"count": powers.shape[2], "per_coarse_channel": 128}
    assert stated["observation"] == {"source": "Voyager 1", "telescope": "GBT", "ra_deg": 262.5, "dec_deg": -12.25}


@pytest.mark.parametrize("storage", [BITSHUFFLE, {"chunks": (4, 1, 256), "compression": "gzip"}])
def test_cut_or_damaged_hdf5_gives_the_spectra_that_are_whole(folder, read, storage):
    chunk = next(c for c in hdf5(folder / "a.h5", FLOATS, **storage) if c.chunk_offset == (20, 0, 256))
    whole = (folder / "a.h5").read_bytes()
    fed = read(written(folder / "cut.h5", whole[: chunk.byte_offset + chunk.size - 1]))
    assert np.array_equal(fed.values, FLOATS[:20, 0])
    assert "cut short: its header promises 40 spectra, and 20 are whole" in fed.log
    fed = read(
        written(folder / "bad.h5", whole[: chunk.byte_offset + 12] + b"\x7f" * 99 + whole[chunk.byte_offset + 111 :])
    )
    assert fed.indices.tolist() == [*range(20), *range(24, 40)]
    assert np.array_equal(fed.values, FLOATS[fed.indices, 0])
    assert "damaged: 4 spectra from index 20" in fed.log


def test_hdf5_without_its_filter_or_its_header_names_the_cause(folder):
    hdf5(folder / "a.h5", FLOATS, **BITSHUFFLE)
    assert "the package bitshuffle" in refusal(folder / "a.h5", env=os.environ | {"HDF5_PLUGIN_PATH": str(folder)})
    assert "cut short or damaged" in refusal(written(folder / "b.h5", (folder / "a.h5").read_bytes()[:40]))
    hdf5(folder / "c.h5", FLOATS[0])
    assert "no filterbank" in refusal(folder / "c.h5")


def test_bare_samples_and_arrays_are_spectra_if_the_configuration_says_so(folder, write_config):
    config = write_config(BURST_INPUT + BURST_SEARCH)
    np.save(folder / "a.npy", powers := burst())
    (expected,) = search(config, written(folder / "a.fil", sigproc(powers, tstart=0.0)))
    assert search(config, folder / "a.npy") == search(config, written(folder / "a.bin", powers.tobytes())) == [expected]
    voltages = run("dechirp", "search", "--config", config, "--format", "ci8", folder / "a.bin", status=2)
    assert "using the recording's one band in place of input.spectra" in voltages.stderr


def by_time(samples):
    """From [channel][time][polarisation][I, Q] to [time][polarisation and channel and I, Q]."""
    return samples.transpose(1, 2, 0, 3).reshape(samples.shape[1], -1)


@pytest.mark.parametrize(
    ("dtype", "cards"), [("i1", {"overlap": 10}), ("<i2", {"OBSBW": -6}), ("i1", {"overlap": 10, "PKTFMT": "SIMPLE"})]
)
def test_all_channels_of_guppi(folder, read, dtype, cards):
    samples = noise(6, 140, 2, dtype=dtype)
    path = written(folder / "a.raw", b"".join(guppi_blocks(samples, 20, **cards)))
    sign = np.sign(cards.get("OBSBW", 1))
    fed = read(path, "--channel", "all")
    # A lower sideband reaches the service conjugated.
    assert np.array_equal(fed.values, by_time(samples * [1, sign]))
    assert fed.headers[0]["spectra"] == {"count": 6, "first_frequency_hz": 100e6 - sign * 2.5e6, "step_hz": sign * 1e6}
    assert fed.headers[0]["channels"] == 2


def test_all_channels_of_guppi_that_is_narrow_cut_or_from_several_antennas(folder, read):
    two_bits = codes(3, 16, 1, 2, bits=2)
    cards = {"OBSFREQ": 100, "OBSBW": 3, "TBIN": 1e-6, "OBSNCHAN": 3, "NPOL": 1, "NBITS": 2, "BLOCSIZE": 24}
    path = written(folder / "a.raw", guppi_header(**cards) + packed(two_bits, 2).tobytes())
    assert np.array_equal(read(path, "--channel", "all").values, np.array([40, 12, -12, -40])[by_time(two_bits)])

    samples = noise(6, 40, 2)
    path = written(folder / "b.raw", b"".join(guppi_blocks(samples, 20, NANTS=2, OBSBW=3))[:-21])
    fed = read(path, "--channel", "all")
    assert np.array_equal(fed.values, np.hstack([by_time(samples[:3]), by_time(samples[3:])])[:34])
    assert (fed.headers[0]["channels"], fed.headers[0]["spectra"]["count"]) == (4, 3)
    assert "cut short" in fed.log


def test_all_channels_of_psrdada(folder, read):
    samples = noise(5, 30, 2)
    keys = {"NCHAN": 5, "NPOL": 2, "BW": 5, "ORDER": "TFP"}
    stored = samples.swapaxes(0, 1).tobytes()
    fed = read(written(folder / "a.dada", dada(stored, **keys)), "--channel", "all")
    assert np.array_equal(fed.values, by_time(samples))
    assert fed.headers[0]["spectra"] == {"count": 5, "first_frequency_hz": 98e6, "step_hz": 1e6}
    retuned = dada(stored, **keys) + dada(stored, **keys, FREQ=200, OBS_OFFSET=len(stored))
    assert "retuned at index 30" in refusal(written(folder / "b.dada", retuned), "--channel", "all")
    real = written(folder / "c.dada", dada(stored, **keys, NDIM=1, TSAMP=0.5))
    assert "their samples are real" in refusal(real, "--channel", "all")


def test_real_psrfits_gives_the_spectra_of_its_filterbank(read):
    filterbank, twin = read(recording("frb_askap/28.fil")), read(recording("frb_askap/28.fits"))
    assert filterbank.values.shape == (5120, 336)
    assert np.array_equal(filterbank.values, twin.values)
    assert filterbank.headers[0]["spectra"] == twin.headers[0]["spectra"]
    assert abs(filterbank.headers[0]["time_ns"] - twin.headers[0]["time_ns"]) < 1000


def test_real_files_of_parkes_and_presto_agree_with_other_readers():
    row = fits.getdata(recording("parkes/parkes_4bit.sf"), "SUBINT")[0]
    first = row["DATA"].ravel()[:416].reshape(2, 208)[:, 0] >> 4
    power = ((first - 7.5) * row["DAT_SCL"][[0, 416]] + row["DAT_OFFS"][[0, 416]]).sum()
    assert float(info(recording("parkes/parkes_4bit.sf"))["first values"].split(",")[0]) == pytest.approx(power, 1e-5)
    assert info(recording("parkes/parkes_2bit.fil"))["first values"] == "1, 2, 2, 0"
    dat, tim = (input_of(recording(f"pulsar_gbt/GBT_J1807-0847.{ending}")) for ending in ("dat", "tim"))
    assert dat["observation"] == tim["observation"]
    assert dat["spectra"]["first_frequency_hz"] == tim["spectra"]["first_frequency_hz"]
