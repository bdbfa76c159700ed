"""GUPPI and PSRDADA as telescopes and simulators write them: narrow samples, counters, and series of files."""

import subprocess

import numpy as np
import pytest
from harness import search
from recordings import NOON, NOON_NS, dada, feed, guppi_blocks, guppi_header, info, noise, packed, refusal, written
from signals import CONFIG, FRAME, assert_chirps, on_the_wire, stream

START = "2024-03-01-12:00:00"
BAND = {"OBSFREQ": 100, "OBSBW": 1, "TBIN": 1e-6, "OBSNCHAN": 1, "NPOL": 1}


def through_a_pipe(read, *paths):
    with subprocess.Popen(["cat", *paths], stdout=subprocess.PIPE) as cat:
        return read(cat.stdout)


def counted_blocks(counters, **cards):
    """Of 1024 samples, in which PKTSIZE implies 2 packets."""
    cards = BAND | {"BLOCSIZE": 2048, "PKTSIZE": 1024, "STT_IMJD": 60370, "STT_SMJD": 43200} | cards
    return b"".join(guppi_header(**cards, PKTIDX=counter) + noise(1024).tobytes() for counter in counters)


def test_setigen_counts_samples_in_pktidx(folder, write_config):
    blocks = guppi_blocks(on_the_wire(stream(), "ci8")[None, :, None], 4 * FRAME, PKTSIZE=8192)
    path = written(folder / "a.0000.raw", b"".join(blocks))
    assert_chirps(search(write_config(CONFIG), path))
    assert_chirps(through_a_pipe(lambda pipe: search(write_config(CONFIG), "-", stdin=pipe), path))


@pytest.mark.parametrize(
    ("counters", "cards", "missing", "warning"),
    [
        ([0, 1024, 2048], {}, 0, ""),
        ([0, 2048, 3072], {}, 1, "1 block(s)"),
        ([0, 2048], {}, 1, "1 block(s)"),
        ([0, 4], {}, 1, "1 block(s)"),
        ([0, 4, 10], {}, 3, "2 block(s)"),
        ([0, 7, 21], {}, 1, "1 block(s)"),
        ([0, 16, 32], {}, 0, "where PKTSIZE implies 2"),
        ([0, 16, 32], {"PIPERBLK": 8}, 2, "1 block(s)"),
    ],
    ids=str,
)
def test_the_step_of_pktidx_is_the_files_own(folder, counters, cards, missing, warning):
    facts = info(written(folder / "a.raw", counted_blocks(counters, **cards)))
    assert facts.get("missing", "0 samples") == f"{missing * 1024} samples"
    assert warning in facts["log"] if warning else facts["log"] == ""


def test_that_step_dates_a_later_file(folder):
    written(folder / "a.0002.raw", counted_blocks([2048]))
    path = written(folder / "a.0001.raw", counted_blocks([1024]))
    assert info(path)["start time"] == NOON + ".001024000Z"
    assert info(folder / "a.0002.raw")["start time"] == NOON + ".002048000Z"
    piped = through_a_pipe(lambda pipe: info("-", "--start", 0.001024, stdin=pipe), path, folder / "a.0002.raw")
    assert piped["start time"] == NOON + ".002048000Z"
    assert "misdated its first block" in piped["log"]


def test_setigen_pads_a_header_that_needs_no_padding(folder, context):
    samples = noise(2, 256)
    cards = BAND | {"BLOCSIZE": 512, "DIRECTIO": 1} | {f"SPARE{i}": i for i in range(23)}
    file = b"".join(guppi_header(**cards, PKTIDX=i) + bytes(512) + part.tobytes() for i, part in enumerate(samples))
    assert feed(context, folder, written(folder / "a.raw", file)).values.tobytes() == samples.tobytes()


def test_one_guppi_channel_at_twice_its_bandwidth_is_real(folder):
    facts = info(written(folder / "a.raw", guppi_header(**BAND | {"TBIN": 0.5e-6}, BLOCSIZE=100) + bytes(100)))
    assert facts.items() >= {"format": "ri8", "samples": "100", "centre frequency": "99500000 Hz", "log": ""}.items()


def test_a_chirp_in_4_bits(folder, write_config):
    data = packed(np.clip(np.rint(3 * on_the_wire(stream())), -8, 7).astype(int), 4).tobytes()
    for file in (guppi_header(**BAND, NBITS=4, BLOCSIZE=len(data)) + data, dada(data, NBIT=4)):
        assert_chirps(search(write_config(CONFIG), written(folder / "a", file)))


@pytest.mark.parametrize("order", ["1SFA", "SIMPLE"])
@pytest.mark.parametrize("polarizations", [1, 2])
@pytest.mark.parametrize(("bits", "levels"), [(2, [40, 12, -12, -40]), (4, [*range(8), *range(-8, 0)])])
def test_narrow_guppi_samples(folder, context, bits, levels, polarizations, order):
    codes = noise(3, 190, polarizations) % 2**bits
    cards = BAND | {"OBSNCHAN": 3, "OBSBW": 3, "NPOL": polarizations, "NBITS": bits, "OVERLAP": 10, "PKTFMT": order}
    file = b""
    for start in (0, 90):
        block = codes[:, start : start + 100]
        data = packed(block.swapaxes(0, 1) if order == "SIMPLE" else block, bits).tobytes()
        file += guppi_header(**cards, BLOCSIZE=len(data), PKTIDX=start) + data
    fed = feed(context, folder, written(folder / "a.raw", file), "--channel", 1, "--start", 3e-6)
    assert fed.values.ravel().tolist() == np.take(levels, codes[1, 3:]).ravel().tolist()
    assert list(fed.indices) == list(range(3, 190))


@pytest.mark.parametrize(
    ("keys", "data", "values"),
    [
        ({"NBIT": 2}, b"\x1b", "-40, -12, 12, 40"),
        ({"NBIT": 2, "ENCODING": "TWOSCOMPLEMENT"}, b"\x1b", "12, 40, -40, -12"),
        ({"NBIT": 4}, b"\x7f\x80", "7, -1, -8, 0"),
        ({"NBIT": 4, "ENCODING": "OFFSETBINARY"}, b"\x7f\x80", "-1, 7, 0, -8"),
    ],
    ids=str,
)
def test_narrow_dada_samples_are_read_with_a_word_on_their_order(folder, keys, data, values):
    facts = info(written(folder / "a.dada", dada(data, NDIM=1, TSAMP=0.5, **keys)))
    assert (facts["first values"], facts["samples"]) == (values, "4")
    assert "highest bits" in facts["log"]


def dada_series(folder, data, cuts, name="obs_{offset:016}.000000.dada", header_bytes=None, **keys):
    """`header_bytes` is what FILE_SIZE counts beside the samples; without it there is no FILE_SIZE."""
    paths = []
    for number, (start, end) in enumerate(cuts, 9):
        size = {} if header_bytes is None else {"FILE_SIZE": end - start + header_bytes}
        file = dada(data[start:end], **{"UTC_START": START, "OBS_OFFSET": start} | size | keys)
        paths.append(written(folder / name.format(offset=start, number=number), file))
    return paths


@pytest.mark.parametrize("header_bytes", [0, 4096, None])
def test_a_signal_across_dada_files_is_found_once(folder, write_config, header_bytes):
    data = on_the_wire(stream(), "ci8").tobytes()
    # The cut is inside the chirp, and inside a sample.
    cuts = [(0, 15 * FRAME + 1), (15 * FRAME + 1, 30 * FRAME), (30 * FRAME, 40 * FRAME)]
    paths = dada_series(folder, data, cuts, header_bytes=header_bytes)
    joined = written(folder / "joined.dada", b"".join(path.read_bytes() for path in paths))
    config = write_config(CONFIG)
    found = search(config, paths[0])
    assert_chirps(found)
    assert search(config, joined) == through_a_pipe(lambda pipe: search(config, "-", stdin=pipe), *paths) == found
    for path in (paths[0], joined):
        assert info(path).items() >= {"samples": str(20 * FRAME), "log": ""}.items()


def test_a_missing_dada_file_is_a_gap_and_an_overlap_is_read_once(folder, context):
    samples = noise(500)
    paths = dada_series(folder, samples.tobytes(), [(100, 300), (280, 500), (701, 1000)], "scan{number}.dada")
    fed = feed(context, folder, paths[0])
    assert list(fed.indices) == [*range(200), *range(301, 450)]
    assert fed.values.tobytes() == samples[50 + fed.indices].tobytes()
    assert {h["time_ns"] - 1000 * h["index"] for h in fed.headers if "time_ns" in h} == {NOON_NS + 50_000}
    assert "201 bytes of the observation are missing" in fed.log


def test_other_beams_and_observations_beside_a_dada_file_are_left_alone(folder):
    first, *_ = dada_series(folder, bytes(400), [(0, 200), (200, 400)], "beam1_{offset:03}.dada")
    dada_series(folder, bytes(600), [(0, 200), (200, 400), (400, 600)], "beam2_{offset:03}.dada")
    assert info(first)["samples"] == "200"
    written(folder / "beam1_200.dada", dada(bytes(200), UTC_START="2024-03-01-13:00:00", OBS_OFFSET=200))
    assert info(first)["samples"] == "100"


def test_beams_that_are_numbered_last_are_kept_apart(folder, context):
    cuts = [(0, 200), (200, 400)]
    firsts = [dada_series(folder, bytes([n]) * 400, cuts, f"obs_{{offset:03}}_beam{n}.dada")[0] for n in (1, 2)]
    for number, path in enumerate(firsts, 1):
        assert feed(context, folder, path).values.tobytes() == bytes([number]) * 400


def test_what_a_later_dada_header_changes_is_heeded_or_refused(folder):
    def joined(**keys):
        first = {"UTC_START": START, "FILE_SIZE": 8000}
        return written(folder / "a.dada", dada(noise(100), **first) + dada(noise(4000), **first | keys))

    assert info(joined(UTC_START=START[:-1] + "1"))["gap"] == "999900 samples from index 100"
    assert info(joined(UTC_START="2024-03-01-11:00:00"))["restart"] == "from index 100 back to 0"
    assert info(joined(OBS_OFFSET=200, FREQ=101))["retune"] == "to 101000000 Hz at index 100"
    assert "OBS_OFFSET stays at 0" in info(joined())["log"]
    assert "changes the type, layout or rate" in refusal(joined(OBS_OFFSET=200, NBIT=16))
