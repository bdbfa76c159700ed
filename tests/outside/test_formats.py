"""Synthetic recordings of every format, through `dechirp info`, `feed` and `search`."""

import contextlib
import json
import os
import pty
import struct
import subprocess
import tarfile
import zipfile

import numpy as np
import pytest
from harness import BIN, PATIENCE_S, ROOT, run, search, set_arguments
from recordings import NOON, NOON_NS, chunk, dada, feed, guppi_blocks, info, noise, refusal, wav, write_sigmf, written
from signals import CENTER_HZ, CONFIG, FRAME, RATE_HZ, assert_chirps, on_the_wire, stream


@pytest.mark.parametrize("order", ["le", "be"])
@pytest.mark.parametrize(
    ("name", "stored", "read"),
    [
        ("f32", [0.5, -2], "0.5, -2"),
        ("f64", [0.5, -2], "0.5, -2"),
        ("i32", [2**30, -(2**29)], "0.5, -0.25"),
        ("u32", [2**31 + 2**30, 0], "0.5, -1"),
        ("i16", [258, -3], "258, -3"),
        ("u16", [32768 + 258, 0], "258, -32768"),
        ("i8", [5, -3], "5, -3"),
        ("u8", [130, 0], "2.5, -127.5"),
    ],
)
def test_every_sigmf_datatype(folder, name, stored, read, order):
    data = np.array(stored, f"{'<' if order == 'le' else '>'}{name[0]}{int(name[1:]) // 8}").tobytes()
    datatype = name if name[1:] == "8" else f"{name}_{order}"
    assert info(write_sigmf(folder / "a", data, "r" + datatype))["first values"] == read
    assert info(write_sigmf(folder / "a", data, "c" + datatype))["first values"] == read.replace(", ", "") + "j"


@pytest.fixture
def interrupted(folder):
    """Three captures of 20 frames, each with a chirp in frame 7: a gap of 30 frames, and then a retune."""
    first = FRAME << 31
    captures = [
        {"sample_start": 0, "global_index": first, "frequency": CENTER_HZ, "datetime": NOON + ".000000123Z"},
        {"sample_start": 20 * FRAME, "global_index": first + 50 * FRAME, "frequency": CENTER_HZ},
        {"sample_start": 40 * FRAME, "frequency": 433e6},
    ]
    return write_sigmf(folder / "a", on_the_wire(np.tile(stream(), 3), "ci8"), captures=captures), first


def assert_interrupted(found, first, frames):
    assert_chirps(found[:-1], frames[:-1], first)
    assert_chirps(found[-1:], frames[-1:], first, 433e6)
    assert [d["epoch"] for d in found[-2:]] == [0, 1]
    assert [d["time_ns"] for d in found] == [NOON_NS + 123 + (d["index"] - first) * 1000 for d in found]


def test_gaps_retunes_and_times_carry_through_search(interrupted, write_config):
    path, first = interrupted
    done = run("dechirp", "search", "--config", write_config(CONFIG), *set_arguments([]), path)
    assert_interrupted([json.loads(line) for line in done.stdout.splitlines()], first, (7, 57, 77))
    assert f"{30 * FRAME} samples are missing from index {first + 20 * FRAME}" in done.stderr


def test_gaps_retunes_and_times_carry_through_feed(interrupted, start_service):
    path, first = interrupted
    service = start_service(CONFIG, "input.format=ci8")
    run("dechirp", "feed", path.with_suffix(".sigmf-data"), "--endpoint", service.input)
    assert service.wait_until_drained(60 * FRAME)["samples_lost"] == 30 * FRAME
    assert_interrupted(service.detections(), first, (7, 57, 77))


def test_info_lists_gaps_and_retunes(interrupted):
    path, first = interrupted
    facts = info(path.with_suffix(""))
    assert facts["start time"] == NOON + ".000000123Z"
    assert facts["gap"] == f"{30 * FRAME} samples from index {first + 20 * FRAME}"
    assert facts["retune"] == f"to 433000000 Hz at index {first + 70 * FRAME}"
    assert (facts["samples"], facts["duration"], facts["log"]) == (str(60 * FRAME), "0.09216 s", "")


def test_a_stretch_keeps_the_indices_and_times_of_the_whole(interrupted, write_config, context, folder):
    path, first = interrupted
    config = write_config(CONFIG)
    done = run("dechirp", "search", "--config", config, *set_arguments([]), path, "--start", 0.03)
    assert_interrupted([json.loads(line) for line in done.stdout.splitlines()], first, (57, 77))
    fed = feed(context, folder, path, "--start", 0.02, "--duration", 0.032)
    assert list(fed.indices - first) == [*range(20_000, 20 * FRAME), *range(50 * FRAME, 52_000)]
    assert "ends after 0.09216 s, before --start" in refusal(path, "--start", 1)
    assert "no samples in the stretch" in refusal(path, "--start", 0.03, "--duration", 0.001)
    assert "before --duration does" in info(path, "--duration", 1)["log"]


def test_a_stretch_of_a_huge_file_is_sought(folder):
    with (folder / "huge.cs8").open("wb") as file:
        file.seek(2 * 10**12)
        file.write(b"\x05\xfd")
    facts = info(folder / "huge.cs8", "--rate", 1e6, "--start", 1e6)
    assert (facts["first index"], facts["first values"]) == (str(10**12), "5-3j")


def test_sigmf_describes_a_foreign_file(folder, context):
    samples = noise(30, 2)
    data = b"head" + samples[:10].tobytes() + b"middle" + samples[10:].tobytes() + b"end"
    captures = [{"sample_start": 500, "header_bytes": 4}, {"sample_start": 510, "header_bytes": 6}]
    fields = {"dataset": "other.bin", "trailing_bytes": 3, "offset": 500, "num_channels": 2}
    fed = feed(context, folder, write_sigmf(folder / "a", data, captures=captures, **fields))
    assert fed.values.tobytes() == samples.tobytes()
    assert list(fed.indices) == list(range(500, 530))
    assert "warning" not in fed.log


@pytest.mark.parametrize(
    ("fields", "warning"),
    [
        ({"captures": [{"sample_start": 0}, {"sample_start": 11}]}, "cut short"),
        ({"captures": [{"sample_start": 5}, {"sample_start": 0}]}, "out of order"),
        ({"captures": [{"sample_start": 5}]}, "the first 5 samples"),
        ({"captures": [{"sample_start": 0, "datetime": "2024-02-30T00:00:00Z"}]}, "core:datetime"),
        ({"extensions": [{"name": "exotic", "version": "1.0.0", "optional": False}]}, "exotic"),
    ],
)
def test_odd_sigmf_is_read_with_a_warning(folder, fields, warning):
    facts = info(write_sigmf(folder / "a", noise(10), **fields))
    assert facts["samples"] == "10"
    assert warning in facts["log"]


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"datatype": "cf16_le"}, "cf16_le"),
        ({"sample_rate": "2 MHz"}, "core:sample_rate"),
        ({"num_channels": 17}, "from 1 to 16"),
        ({"extra": {"core:dataset": "../a.sigmf-data"}}, "same folder"),
        ({"captures": [{"sample_start": -1}]}, "core:sample_start"),
        ({"captures": [{"sample_start": 0, "global_index": 2**53}]}, "last index"),
        ({"extra": {"deep": json.loads("[" * 70 + "]" * 70)}}, "nests deeper"),
    ],
)
def test_wrong_sigmf_is_refused(folder, fields, cause):
    assert cause in refusal(write_sigmf(folder / "a", noise(10), **fields))


@pytest.mark.parametrize("ending", ["", ".gz", ".xz", ".zip"])
def test_sigmf_archives(folder, context, ending):
    samples = noise(2, 3000)
    path = folder / f"both.sigmf{ending}"
    is_zip = ending == ".zip"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) if is_zip else tarfile.open(path, "w:" + ending[1:]) as pack:
        for name, data in zip(["first", "sécond"], samples, strict=True):
            meta = write_sigmf(folder / name, data)
            for file in (meta.with_suffix(".sigmf-data"), meta):
                (pack.write if is_zip else pack.add)(file, f"{name}/{file.name}")
    fed = feed(context, folder, path)
    assert fed.values.tobytes() == samples[0].tobytes()
    assert "reading only first/first" in fed.log
    fed = feed(context, folder, path, "--member", "sécond", "--start", 0.001)
    assert fed.values.tobytes() == samples[1, 1000:].tobytes()
    assert 'but not "third"' in refusal(path, "--member", "third")
    with path.open("rb") as piped:
        assert "standard input" in refusal("-", "--format", "ci8", stdin=piped)
    path.write_bytes(path.read_bytes()[:3000])
    assert "cut short" in refusal(path)


BINARY_AUXI = chunk(b"auxi", struct.pack("<8H16xI128x", 2024, 3, 5, 1, 14, 0, 0, 250, 7_100_123))
XML = f'<?xml version="1.0"?><SDR-XML-Root><Definition RadioCenterFreq="7100123" UTCSeconds="{NOON_NS // 10**9}"/>'


@pytest.mark.parametrize(
    ("name", "chunks", "center", "time"),
    [
        ("HDSDR_20240301_120000Z_7100kHz_RF.wav", {"before": BINARY_AUXI}, 7_100_123, "12:00:00.25"),
        ("renamed.wav", {"after": chunk(b"LIST", b"odd") + BINARY_AUXI}, 7_100_123, "14:00:00.25"),
        ("console.wav", {"before": chunk(b"auxi", XML.encode("utf-16"))}, 7_100_123, "12:00:00.00"),
        ("padded.wav", {"before": chunk(b"auxi", XML.encode("utf-16-le") + bytes(9))}, 7_100_123, "12:00:00.00"),
        ("quoted.wav", {"before": chunk(b"auxi", XML.replace('"', "'").encode())}, 7_100_123, "12:00:00.00"),
        ("SDRSharp_20240301_120000Z_145800000Hz_IQ.wav", {}, 145_800_000, "12:00:00.00"),
        ("SDRSharp_20240301_120000Z_145800kHz_IQ.wav", {}, 145_800_000, "12:00:00.00"),
    ],
)
def test_sdr_programs_state_frequency_and_time_in_wav(folder, name, chunks, center, time):
    facts = info(written(folder / name, wav(noise(10, dtype="<i2").tobytes(), **chunks)))
    assert (facts["centre frequency"], facts["samples"]) == (f"{center} Hz", "10")
    assert facts["start time"].startswith(f"2024-03-01T{time}")
    assert ("local time" in facts["log"]) == (name == "renamed.wav")


@pytest.mark.parametrize(
    "file",
    [
        wav(b"\x01\x00\x40\x00\x00\xe0", 24, 3, extensible=True),
        wav(b"\x01\x00\x40\x00\x00\x00\xe0\xff", 24, 4),
        wav(b"\x00\x01\x00\x40\x00\x00\x00\xe0", 24, 4),
    ],
    ids=["packed", "alsa", "padded"],
)
def test_sound_cards_write_24_bits_in_three_ways(folder, file):
    assert info(written(folder / "a.wav", file))["first values"] == "0.5-0.25j"


def test_a_gqrx_name_outranks_the_configuration(folder, write_config):
    path = written(folder / "gqrx_20240301_120000_433000000_1000000_fc.raw", on_the_wire(stream()).tobytes())
    found = search(write_config(CONFIG.replace("cf32_le", "cu8").replace(str(RATE_HZ), "48000")), path)
    assert_chirps(found, center_hz=433e6)
    assert found[0]["time_ns"] == NOON_NS + found[0]["index"] * 1000


@pytest.mark.parametrize("greeting", [b"", b"RTL0\0\0\0\5\0\0\0\x1d"], ids=["rtl_sdr", "rtl_tcp"])
def test_a_bare_pipe_is_rtl_sdr(context, folder, greeting):
    samples = noise(2 * 131_072, dtype="u1")
    with subprocess.Popen(["cat", written(folder / "a", greeting + samples.tobytes())], stdout=subprocess.PIPE) as cat:
        fed = feed(context, folder, "-", stdin=cat.stdout)
    assert fed.headers[0].items() >= {"format": "cu8", "sample_rate_hz": 2.048e6}.items()
    assert {len(block) for block in fed.blocks[:-1]} == {2048}
    assert fed.values.tobytes() == samples.tobytes()
    assert "rtl_sdr" in fed.log


def lower_sideband_files(folder, real):
    """The usual chirp, as receivers that invert the spectrum record it."""
    samples = on_the_wire(stream().conj(), "ci8")
    if real:
        # Twice the rate, with 0 Hz at the top of the band.
        wide = np.fft.ifft(np.pad(np.fft.fftshift(np.fft.fft(stream()))[::-1].conj(), (1, 20 * FRAME - 1)))
        return [written(folder / "a.dada", dada(np.rint(50 * wide.real).astype("i1"), BW=-1, NDIM=1, TSAMP=0.5))]
    channels = np.stack([np.zeros_like(samples), samples])[:, :, None]
    return [
        written(folder / "a.dada", dada(samples, BW=-1)),
        written(folder / "a.raw", b"".join(guppi_blocks(channels[::-1], 4 * FRAME, OBSFREQ=99.5, OBSBW=-2))),
        write_sigmf(folder / "a", samples, extra={"dechirp:sideband": "lower"}),
    ]


def test_a_lower_sideband_gives_the_same_sky_through_search_and_feed(folder, write_config, start_service):
    files = lower_sideband_files(folder, real=False)
    for path in files:
        assert_chirps(search(write_config(CONFIG), path))
    assert search(write_config(CONFIG), files[0], "input.sideband=upper")[0]["rate_hz_per_s"] < 0
    for sideband in ("upper", "lower"):
        service = start_service(CONFIG, "input.format=ci8", f"input.sideband={sideband}")
        for number, path in enumerate(files, 1):
            run("dechirp", "feed", path, "--endpoint", service.input, "--sideband", sideband)
            service.wait_until_drained(number * 20 * FRAME)
        assert_chirps(service.detections(), (7, 7, 7))


def test_real_samples_of_a_lower_sideband_too(folder, write_config, start_service):
    (path,) = lower_sideband_files(folder, real=True)
    config = CONFIG.replace(f"= {FRAME}", f"= {2 * FRAME}")
    service = start_service(config, "input.format=ri8", "input.sample_rate_hz=2e6")
    run("dechirp", "feed", path, "--endpoint", service.input)
    service.wait_until_drained(40 * FRAME)
    for found in (search(write_config(config), path), service.detections()):
        assert_chirps([d | {"index": d["index"] // 2} for d in found])


def test_dada_with_a_long_header_and_several_channels(folder, context):
    samples = noise(50, 4, 2, dtype="<i2")
    keys = {"NBIT": 16, "NCHAN": 4, "NPOL": 2, "BW": 4, "ORDER": "TFP", "HDR_SIZE": 8192, "OBS_OFFSET": 32_000}
    path = written(folder / "a.dada", dada(samples, UTC_START="2024-03-01-12:00:00.5", **keys))
    fed = feed(context, folder, path, "--channel", 3)
    assert fed.values.tobytes() == samples[:, 3].tobytes()
    assert fed.headers[0].items() >= {"center_frequency_hz": 101.5e6, "time_ns": NOON_NS + 501_000_000}.items()
    assert "0 to 3" in refusal(path, "--channel", 4)


@pytest.mark.parametrize(
    "keys",
    [{"NBIT": 1}, {"INSTRUMENT": "CASPSR"}, {"STATE": "Intensity"}, {"ORDER": "FTP", "NCHAN": 2}, {"TSAMP": "0,5"}],
    ids=lambda keys: next(iter(keys)),
)
def test_dada_that_would_be_misread_is_refused(folder, keys):
    assert next(iter(keys)) in refusal(written(folder / "a.dada", dada(noise(10), **keys)))


@pytest.mark.parametrize(
    "layout",
    [{}, {"overlap": 10}, {"overlap": 10, "PKTFMT": "SIMPLE"}, {"DIRECTIO": "1  "}, {"DIRECTIO": 1, "pad_data": True}],
    ids=str,
)
def test_guppi_gives_each_sample_of_a_channel_once_across_files(folder, context, layout):
    samples = noise(3, 460 if "overlap" in layout else 500, 2)
    blocks = guppi_blocks(samples, 100, **layout)
    written(folder / "scan.0001.raw", b"".join(blocks[2:]))
    fed = feed(context, folder, written(folder / "scan.0000.raw", b"".join(blocks[:2])), "--channel", 2)
    assert fed.values.tobytes() == samples[2].tobytes()
    assert list(fed.indices) == list(range(samples.shape[1]))
    assert fed.headers[0].items() >= {"center_frequency_hz": 101e6, "sample_rate_hz": 1e6, "channels": 2}.items()
    assert "warning" not in fed.log
    step = 100 - layout.get("overlap", 0)
    assert info(folder / "scan.0001.raw")["start time"] == f"2023-02-25T01:00:00.000{2 * step}000Z"


def test_missing_guppi_blocks_and_files_are_gaps(folder, context):
    samples = noise(2, 550, 1)
    blocks = guppi_blocks(samples, 100, overlap=10)
    written(folder / "scan.0002.raw", blocks[4] + blocks[5][:-100])
    fed = feed(context, folder, written(folder / "scan.0000.raw", blocks[0] + blocks[2]), "--channel", 1)
    assert list(fed.indices) == [*range(100), *range(180, 280), *range(360, 500)]
    assert fed.values.tobytes() == samples[1, fed.indices].tobytes()
    for warning in ("1 block(s) are missing", "the next file is missing", "its last block has 300 of 400 bytes"):
        assert warning in fed.log


def test_what_precedes_damage_is_sent_and_the_damage_is_an_error(folder, context):
    blocks = guppi_blocks(noise(1, 200, 1), 100, overlap=10)
    fed = feed(context, folder, written(folder / "a.raw", blocks[0] + b"\xff" * 100 + blocks[1]), status=2)
    assert len(fed.values) >= 90
    assert "damaged" in fed.log


def test_progress_shows_on_a_terminal_only(interrupted, write_config):
    arguments = ["dechirp", "search", "--config", write_config(CONFIG), *set_arguments([]), interrupted[0]]
    assert "%" not in run(*arguments).stderr
    screen, terminal = pty.openpty()
    subprocess.run([BIN / "dechirp", *arguments[1:]], stdout=terminal, stderr=terminal, timeout=PATIENCE_S, check=True)
    os.close(terminal)
    shown = b""
    with contextlib.suppress(OSError):
        while more := os.read(screen, 1 << 16):
            shown += more
    os.close(screen)
    assert b"]  16%" in shown
    for line in shown.split(b"\r\n"):
        assert b"%" not in line.split(b"\r")[-1], "the bar was left in front of other output"


def test_the_manuals_examples(folder, start_service):
    write_sigmf(folder / "capture", on_the_wire(stream(frames=80, chirp_frames=(2, 30, 70)), "ci8"))
    written(folder / "scan.0000.raw", b"".join(guppi_blocks(noise(3, 2000, 1), 1000)))
    (folder / "site.toml").write_text(CONFIG)
    service = start_service(folder / "site.toml", "input.format=ci8")
    examples = (ROOT / "docs/recordings.md").read_text().split("```")[1].splitlines()[1:]
    describe, find, send = (example.split() for example in examples)
    assert str(80 * FRAME) in run(*describe, cwd=folder).stdout
    found = run(*find, *set_arguments([]), cwd=folder).stdout
    assert_chirps([json.loads(line) for line in found.splitlines()], (30,))
    run(*send, "--endpoint", service.input, cwd=folder)
    service.wait_until_drained(2000)
