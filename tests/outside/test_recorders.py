"""Files as SDR programs really write and name them."""

import bz2
import gzip
import io
import json
import lzma
import shutil
import struct
import subprocess
import zlib

import numpy as np
import pytest
import sigmf
from dechirp._pictures.recording import open_recording
from harness import PATIENCE_S, run, search, set_arguments
from recordings import NOON, NOON_NS, chunk, core, feed, info, noise, refusal, wav, write_sigmf, written
from signals import CENTER_HZ, CONFIG, FRAME, RATE_HZ, assert_chirps, on_the_wire, stream

OTHER_RECEIVER = CONFIG.replace("cf32_le", "ci8").replace(str(RATE_HZ), "2.4e6")


@pytest.mark.parametrize(
    ("name", "stored"),
    [("g001_868.3M_1000k.cu8", "cu8"), ("2024-03-01_12-00-00_1000000SPS_868300000Hz.s16", "ci16_le")],
)
def test_a_name_outranks_a_preset(folder, write_config, name, stored):
    path = written(folder / name, on_the_wire(stream(), stored).tobytes())
    assert_chirps(search(write_config(OTHER_RECEIVER), path), center_hz=868.3e6)


def test_the_command_line_outranks_a_name(folder):
    facts = info(written(folder / "g001_868.3M_1000k.cu8", bytes(8)), "--format", "ci8", "--rate", 5)
    assert (facts["format"], facts["sample rate"], facts["centre frequency"]) == ("ci8", "5 Hz", "868300000 Hz")
    assert "its name suggests cu8" in facts["log"]


def test_an_ambiguous_name_is_pointed_out(folder, write_config):
    arguments = ["dechirp", "search", "--config", write_config(CONFIG), *set_arguments([])]
    assert "--format ci16_le" in run(*arguments, written(folder / "a.s16", bytes(8)), status=2).stderr
    assert "--rate and --frequency" in run(*arguments, written(folder / "a_2.4MHz.f32", bytes(8))).stderr
    plain = written(folder / "a_1MHz_100MHz.bin", on_the_wire(stream()).tobytes())
    assert "warning" not in run(*arguments, plain).stderr


def kiwi(samples, seconds, age=0):
    """Chunks of 512 samples at 48 kS/s, each with its GPS time of week."""
    chunks = [
        chunk(b"kiwi", struct.pack("<BBII", age, 0, *divmod(round(second * 1e9), 10**9)))
        + chunk(b"data", part.tobytes())
        for second, part in zip(seconds, samples.reshape(len(seconds), -1), strict=True)
    ]
    return wav(b"")[:-8] + b"".join(chunks)


KIWI_NAME = "20240301T120000Z_77500_site_iq.wav"
FRIDAY_NOON_GPS = 5.5 * 86400 + 18
CHUNK_S = 512 / 48e3


def test_every_chunk_of_a_kiwisdr_file_is_searched_at_its_gps_time(folder, write_config):
    seconds = FRIDAY_NOON_GPS + 0.25 + np.arange(40) * CHUNK_S
    path = written(folder / KIWI_NAME, kiwi(on_the_wire(stream(), "ci16_le"), seconds))
    facts = info(path)
    assert (facts["samples"], facts["start time"], facts["log"]) == (str(20 * FRAME), NOON + ".250000000Z", "")
    assert_chirps(search(write_config(CONFIG), path, f"input.sample_rate_hz={RATE_HZ}"), center_hz=77_500)


@pytest.mark.parametrize(
    ("name", "first_s", "start_s", "age", "last_ns"),
    [
        (KIWI_NAME, 0, FRIDAY_NOON_GPS + 0.5, 0, NOON_NS + 5 * 10**8),
        (KIWI_NAME, 1000, FRIDAY_NOON_GPS + 0.5, 3, NOON_NS + 5 * 10**8),
        (KIWI_NAME, 0, 77, 255, NOON_NS),
        ("20240302T235942Z_77500_iq.wav", 604_799.98, 604_799.98, 0, NOON_NS + 129_581_980_000_000),
        ("renamed.wav", 77, 77, 0, None),
    ],
    ids=["blank-first", "stale-first", "no-gps", "new-week", "renamed"],
)
def test_lost_kiwisdr_chunks_are_a_gap(folder, context, name, first_s, start_s, age, last_ns):
    samples = noise(5 * 512, dtype="<i2")
    seconds = [first_s, *((start_s + np.array([1, 2, 5, 6]) * CHUNK_S) % 604_800)]
    fed = feed(context, folder, written(folder / name, kiwi(samples, seconds, age)), "--speed", 0)
    assert fed.values.tobytes() == samples.tobytes()
    assert list(fed.indices) == [*range(3 * 512), *range(5 * 512, 7 * 512)]
    start = info(folder / name, "--start", 6 * CHUNK_S)["start time"]
    if last_ns is None:
        assert start == "not stated"
    else:
        assert np.datetime64(start[:-1]).astype(int) - last_ns == pytest.approx(6e9 * CHUNK_S, abs=1000)


def test_a_perseus_states_frequency_and_time(folder):
    rcvr = chunk(b"rcvr", struct.pack("<3I22x", 7_100_000, 3, NOON_NS // 10**9))
    facts = info(written(folder / "a.wav", wav(bytes(8), before=rcvr)))
    assert (facts["centre frequency"], facts["start time"]) == ("7100000 Hz", NOON + ".000000000Z")


def test_a_wav_file_that_goes_on_in_another_says_so(folder):
    auxi = chunk(b"auxi", struct.pack("<32xI32x96s", 7_100_000, b"part2.wav"))
    assert "goes on in part2.wav" in info(written(folder / "a.wav", wav(bytes(8), before=auxi)))["log"]


def test_sigmf_captures_lie_as_far_apart_as_their_times(folder, write_config):
    on_the_wire(np.tile(stream(), 2)).tofile(folder / "a.sigmf-data")
    meta = sigmf.SigMFFile(data_file=folder / "a.sigmf-data", global_info=core(datatype="cf32_le", sample_rate=RATE_HZ))
    meta.add_capture(0, {"core:datetime": NOON + ".000Z"})
    meta.add_capture(20 * FRAME, {"core:datetime": "2024-03-01T12:00:30.720Z"})
    meta.tofile(folder / "a.sigmf-meta")
    found = search(write_config(CONFIG), folder / "a.sigmf-meta")
    assert_chirps(found, (7, 30_007))
    assert [d["time_ns"] for d in found] == [NOON_NS + d["index"] * 1000 for d in found]
    plotted = open_recording(folder / "a.sigmf-meta", None, 1)
    assert [capture.index for capture in plotted.captures] == [0, 30_000 * FRAME]


@pytest.mark.parametrize(
    ("first", "second", "expected", "warning"),
    [
        (".000Z", "00.011+0000", {}, ""),
        (".000000Z", "00.011000Z", {}, "taking such samples to follow on"),
        ("Z", "00Z", {}, "taking such samples to follow on"),
        ("Z", "01Z", {"gap": "989500 samples from index 10500"}, ""),
        (".000+00:00", "00.015Z", {"gap": "4500 samples from index 10500"}, ""),
        (".900Z", "00.100Z", {"restart": "from index 10500 back to 0"}, "steps back"),
    ],
    ids=["rounded", "jitter", "repeated", "next-second", "short-gap", "step-back"],
)
def test_only_a_time_beyond_its_own_error_parts_sigmf_captures(folder, first, second, expected, warning):
    captures = [{"sample_start": 0, "datetime": NOON + first}, {"sample_start": 10_500, "datetime": NOON[:-2] + second}]
    facts = info(write_sigmf(folder / "a", noise(11_000), captures=captures))
    assert {key: facts[key] for key in ("gap", "restart") if key in facts} == expected
    assert warning in facts["log"] if warning else facts["log"] == ""


def test_sdrangels_sigmf_is_read_up_to_a_change_of_rate(folder, context):
    path = write_sigmf(folder / "a", np.full((30, 2), 2**22, "<i4"), "ci32_le", extra={"sdrangel:rx_bits": 24})
    captures = [{"core:sample_start": 10 * i, "sdrangel:sample_rate": rate} for i, rate in enumerate([5e5, 5e5, 2e6])]
    path.write_text(json.dumps(json.loads(path.read_text()) | {"captures": captures}))
    fed = feed(context, folder, path, status=2)
    assert (fed.headers[0]["sample_rate_hz"], fed.values.tolist()) == (5e5, [[0.5, 0.5]] * 20)
    assert "capture 3 changes the sample rate to 2000000 Hz" in fed.log


def zstd(data):
    """One frame of one block that is stored as it is."""
    return b"\x28\xb5\x2f\xfd\xa0" + struct.pack("<I", len(data)) + (len(data) << 3 | 1).to_bytes(3, "little") + data


@pytest.mark.parametrize(
    ("ending", "compress"), [("zst", zstd), ("gz", gzip.compress), ("xz", lzma.compress), ("bz2", bz2.compress)]
)
def test_compressed_samples(folder, context, ending, compress):
    samples = noise(3000)
    meta = write_sigmf(folder / "a", samples)
    meta.with_suffix(".sigmf-data").unlink()
    data = written(folder / f"a.sigmf-data.{ending}", compress(samples.tobytes()))
    assert feed(context, folder, meta, "--start", 0.001).values.tobytes() == samples[1000:].tobytes()
    assert info(data).items() >= {"kind": "SigMF", "samples": "3000", "log": ""}.items()
    bare = data.rename(folder / f"g001_868.3M_250k.cs8.{ending}")
    assert info(bare).items() >= {"format": "ci8", "sample rate": "250000 Hz", "samples": "3000"}.items()
    assert "cut short" in refusal(written(bare, bare.read_bytes()[:-100]))


def sdriq(samples, bits, time):
    header = struct.pack("<IQQII", int(RATE_HZ), 868_300_000, time, bits, 0)
    return header + struct.pack("<I", zlib.crc32(header)) + samples.tobytes()


@pytest.mark.parametrize(("bits", "time"), [(24, NOON_NS // 10**6), (16, NOON_NS // 10**9)])
def test_sdrangels_own_format(folder, write_config, bits, time):
    samples = on_the_wire(stream(), "ci16_le")
    file = sdriq(samples.astype("<i4") << 8 if bits == 24 else samples, bits, time)
    found = search(write_config(OTHER_RECEIVER), written(folder / "renamed", file))
    assert_chirps(found, center_hz=868.3e6)
    assert found[0]["time_ns"] == NOON_NS + found[0]["index"] * 1000
    assert "CRC" in refusal(written(folder / "a.sdriq", b"\1" + file[1:]))


def npy(array, version=None):
    np.lib.format.write_array(file := io.BytesIO(), array, version)
    return file.getvalue()


def test_a_numpy_array_is_searched(folder, write_config):
    assert_chirps(search(write_config(OTHER_RECEIVER), written(folder / "a_1Msps.npy", npy(stream()))))


PAIRS = np.arange(40).reshape(20, 2)


@pytest.mark.parametrize(
    ("file", "layout"),
    [
        (npy((PAIRS @ [1, 1j]).astype(">c8")[None], (2, 0)), ("cf32_le", 1)),
        (npy((PAIRS @ [1, 1j]).reshape(10, 2)), ("cf32_le", 2)),
        (npy(PAIRS.astype("<i2")), ("ci16_le", 1)),
        (npy(PAIRS.T.astype("f4", order="C")), ("cf32_le", 1)),
        (npy(PAIRS.astype("f8", order="F")), ("cf32_le", 1)),
        (npy(PAIRS.reshape(10, 2, 2).astype("i1")), ("ci8", 2)),
        (npy(PAIRS.ravel().astype("f4")), ("rf32_le", 1)),
    ],
    ids=["big-endian-row", "two-inputs", "pairs", "two-rows", "transposed", "inputs-of-pairs", "real"],
)
def test_numpy_shapes(folder, context, file, layout):
    fed = feed(context, folder, written(folder / "a.npy", file), "--rate", 3000)
    assert (fed.headers[0]["format"], fed.headers[0]["channels"]) == layout
    assert fed.values.ravel().tolist() == list(range(40))


def test_numpy_arrays_that_are_not_read_whole_say_so(folder):
    file = npy(np.ones(10, "c8"))
    assert "only its first array" in info(written(folder / "a.npy", file * 2))["log"]
    assert "cut short" in info(written(folder / "a.npy", file[:-8]))["log"]
    assert "reshape(-1)" in refusal(written(folder / "a.npy", npy(np.ones((64, 64), "c8"))))
    assert "astype" in refusal(written(folder / "a.npy", npy(np.arange(9))))
    assert "over 64 KiB" in refusal(written(folder / "a.npy", b"\x93NUMPY\2\0\xff\xff\xff\xff"))


META_SINK = """
import pmt
from gnuradio import blocks, gr

def record(name, tags, detached=False):
    tags = [gr.tag_utils.python_to_tag((at, pmt.intern(key), value, pmt.PMT_F)) for at, key, value in tags]
    source = blocks.vector_source_c(range(100), tags=tags)
    sink = blocks.file_meta_sink(8, name, 1e6, 1, blocks.GR_FILE_FLOAT, True, 15, pmt.make_dict(), detached)
    graph = gr.top_block()
    graph.connect(source, sink)
    graph.run()
    sink.close()

def time(seconds):
    return pmt.make_tuple(pmt.from_uint64(seconds), pmt.from_double(0.5))

tags = [(0, "rx_time", time(1709294400)), (0, "rx_freq", pmt.from_double(433e6)), (20, "other", pmt.PMT_T)]
tags += [(50, "rx_time", time(1709294401)), (90, "rx_freq", pmt.from_double(434e6))]
record("inline.dat", tags)
record("detached.dat", tags, True)
record("untimed.dat", [])
record("faster.dat", [(50, "rx_rate", pmt.from_double(2e6))])
"""


@pytest.mark.skipif(shutil.which("grcc") is None, reason="GNU Radio is not installed")
def test_gnu_radios_file_meta_sink(folder, context):
    subprocess.run(["/usr/bin/python3", "-c", META_SINK], cwd=folder, check=True, timeout=PATIENCE_S)
    for name in ("inline.dat", "detached.dat", "detached.dat.hdr"):
        fed = feed(context, folder, folder / name)
        assert fed.values[:, 0].tolist() == list(range(100))
        assert list(fed.indices) == [*range(50), *range(10**6, 10**6 + 50)]
        assert {h["time_ns"] - 1000 * h["index"] for h in fed.headers if "time_ns" in h} == {NOON_NS + 5 * 10**8}
        assert {h["center_frequency_hz"] for h in fed.headers[:-1]} == {433e6, 434e6}
        assert "warning" not in fed.log
    untimed = info(folder / "untimed.dat")
    assert untimed.items() >= {"samples": "100", "duration": "0.0001 s", "start time": "not stated", "log": ""}.items()
    assert "changes after 50 samples, to 2000000 Hz" in refusal(folder / "faster.dat")

    # As a flowgraph that is killed leaves it.
    before, key, after = (folder / "untimed.dat").read_bytes().rpartition(b"bytes\x0b")
    killed = info(written(folder / "killed.dat", before + key + bytes(8) + after[8:]))
    assert killed["samples"] == "100"
    assert "never closed" in killed["log"]


def mark4(tracks):
    frame = bytearray(np.random.default_rng(3).bytes(2500 * tracks))
    frame[63 * tracks // 8 : 12 * tracks + 1] = bytes(tracks // 8) + b"\xff" * (4 * tracks) + b"\0"
    return bytes(frame * 3)[1000:]


@pytest.mark.parametrize(
    ("kind", "start"),
    [
        ("MIDAS Blue", b"BLUEEEEIEEEI"),
        ("Mark 4", mark4(16)),
        ("Mark 4", mark4(64)),
        ("Mark 5B", b"\xed\xde\xad\xab"),
        ("Mark 5B", (b"\xed\xde\xad\xab".ljust(10_016, b"\x5a") * 3)[100:]),
        ("AIFF", b"FORM\0\0\1\0AIFC"),
        ("AU", b".snd\0\0\0\x18"),
        ("SIGPROC", b"\x0c\0\0\0HEADER_START"),
        ("FITS", b"SIMPLE  =                    T".ljust(80)),
        ("ZIQ", b"ZIQ_\1\x10"),
        ("FLAC", b"fLaC\0\0\0\x22"),
        ("gzip", b"\x1f\x8b\x08\x08"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_other_formats_are_refused_by_name(folder, kind, start):
    assert kind in refusal(written(folder / "a.bin", start + bytes(100)), "--format", "ci8")


def test_a_saturated_square_wave_is_no_mark_4(folder):
    path = written(folder / "a.cu8", (bytes(19_000) + b"\xff" * 1000) * 3)
    assert info(path, "--frequency", CENTER_HZ)["samples"] == "30000"
