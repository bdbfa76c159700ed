"""Captures and VDIF files. They go through the code that orders live packets, where no clock can disturb it."""

import gzip
import struct

import numpy as np
import packets
import pytest
import signals
from harness import search
from packets import NOON_PS, PACKET_PS, RATE_HZ, SAMPLES, data, payloads, pcap
from recordings import NOON_NS, feed, info, refusal, written
from test_recordings import recording

VALUES = payloads(300)
STREAM = [data(number, values) for number, values in enumerate(VALUES)]
CONTEXT = packets.context()
RAW = ("--format=ci8", f"--rate={RATE_HZ}", "--packets=framing=raw")


@pytest.fixture
def read(context, folder):
    """read(datagrams, options...) is what `dechirp feed` makes of a capture of them."""
    return lambda datagrams, *options: feed(
        context, folder, written(folder / "a.pcap", pcap(datagrams)), "--speed=0", *options
    )


def assert_packets(fed, numbers, values=VALUES):
    numbers = np.array(list(numbers))
    assert np.array_equal(fed.indices, (SAMPLES * (numbers[:, None] - numbers[0]) + np.arange(SAMPLES)).ravel())
    assert np.array_equal(fed.values, values[numbers].reshape(-1, 2))


def without(*lost, count=300):
    return [number for number in range(count) if not any(number in each for each in lost)]


def test_real_difi_gives_its_known_values_and_its_one_loss():
    whole = info(recording("difi/Example1_1Msps_8bits.pcapng"))
    assert (whole["format"], whole["sample rate"], whole["centre frequency"]) == ("ci8", "1000000 Hz", "1950000000 Hz")
    assert (whole["samples"], whole["start time"]) == ("72000", "2025-02-27T20:34:31.106369572Z")
    assert whole["first values"].startswith("-13+28j, -14+25j") and "gap" not in whole
    assert whole["packets"] == "112 received, 10 context, 2 ignored"
    lossy = info(recording("difi/Example3_500Msps_8bits.pcapng"))
    assert (lossy["samples"], lossy["missing"]) == ("447200", "26832 samples")
    assert lossy["gap"] == f"26832 samples from index {51 * 4472}"
    assert lossy["first values"].startswith("-2-9j, -10-49j") and "6 lost" in lossy["log"]


@pytest.mark.parametrize("name", ["Example1_1Msps", "Example3_500Msps"])
def test_real_difi_is_read_whole(context, folder, name):
    path = recording(f"difi/{name}_8bits.pcapng")
    datagrams = list(packets.datagrams_in(path.read_bytes()))[:100]
    assert feed(context, folder, path, "--speed=0").values.tobytes() == b"".join(each[28:] for each in datagrams)


@pytest.mark.parametrize(
    ("name", "rate_hz"), [("sample", None), ("sample_mwa", 1.28e6), ("sample_arochime", 390_625.0)]
)
def test_real_vdif_is_read_as_baseband_reads_it(context, folder, name, rate_hz):
    from astropy import units

    path = recording(f"telescope/{name}.vdif")
    levels, start = packets.baseband_levels(path, sample_rate=rate_hz and rate_hz * units.Hz)
    rate = [f"--rate={rate_hz}"] if rate_hz else []
    fed = feed(context, folder, path, "--speed=0", *rate)
    zero = 127.5 if fed.headers[0]["format"] == "cu8" else 0
    np.testing.assert_allclose(fed.values - zero, levels, atol=1e-4)
    assert np.array_equal(fed.indices, np.arange(len(levels)))
    assert info(path, *rate)["start time"] == start
    assert info(path)["samples"] == str(len(levels))


@pytest.mark.parametrize(("bits", "is_complex", "channels"), [(1, False, 4), (2, True, 1), (4, False, 2), (8, True, 1)])
def test_vdif_that_baseband_writes_is_read_back_across_a_second(context, folder, bits, is_complex, channels):
    from astropy import time, units

    values = np.random.default_rng(bits).normal(size=(1280, 3, channels, 2)) @ ([1, 1j] if is_complex else [1, 0])
    shape = {"nthread": 3, "nchan": channels, "bps": bits, "complex_data": is_complex, "samples_per_frame": 64}
    timing = {"sample_rate": 640 * units.Hz, "time": time.Time("2015-03-01T00:00:00.3")}
    with packets.baseband_vdif().open(folder / "a.dat", "ws", edv=0, squeeze=False, **shape, **timing) as writer:
        writer.write(values)
    levels, start = packets.baseband_levels(folder / "a.dat")
    facts = info(folder / "a.dat")
    assert (facts["kind"], facts["sample rate"], facts["start time"]) == ("VDIF", "640 Hz", start)
    floats = "--format=cf32_le" if is_complex else "--format=rf32_le"
    np.testing.assert_allclose(feed(context, folder, folder / "a.dat", "--speed=0", floats).values, levels, atol=1e-4)


def test_vdif_threads_are_chosen_and_a_frame_that_lacks_one_is_a_gap(context, folder):
    threads = {5: VALUES, 2: payloads(300, seed=2), 9: payloads(300, seed=3)}
    frames = [
        packets.vdif(9990 + number, values[number], thread, invalid=(number, thread) == (7, 2), legacy=True)
        for number in range(20)
        for thread, values in threads.items()
        if (number, thread) not in ((12, 5), (15, 9))
    ]
    path = written(folder / "a.vdif", b"".join(frames) + b"cut")
    fed = feed(context, folder, path, "--speed=0", "--format=ci8", f"--rate={RATE_HZ}", "--packets=thread_ids=[5, 2]")
    kept = without([7, 12], count=20)
    assert np.array_equal(fed.indices[::SAMPLES], SAMPLES * np.array(kept))
    assert np.array_equal(fed.values, np.concatenate([VALUES[kept], threads[2][kept]], axis=2).reshape(-1, 4))
    assert fed.headers[0]["time_ns"] == NOON_NS + 999_000_000
    assert "2 lost, 1 invalid, 19 ignored" in fed.log and "partial frame" in fed.log
    assert info(path, "--channel=2", "--format=ci8")["first values"].startswith("{}{:+}j".format(*threads[9][0, 0]))
    assert "only threads are 2, 5, 9" in refusal(path, "--packets=thread_ids=[0]")


@pytest.mark.parametrize(
    ("spoil", "lost"),
    [
        pytest.param(lambda frame: frame[:-1], [8], id="a byte short"),
        pytest.param(lambda frame: frame[:100], [8], id="mostly missing"),
        pytest.param(lambda frame: frame[:5], [8], id="cut in its header"),
        pytest.param(lambda frame: bytes(len(frame)), [8], id="zeroed"),
        pytest.param(lambda frame: frame + b"stray", [], id="stray bytes"),
        pytest.param(lambda frame: frame + bytes(3 * len(frame) + 1), [], id="a long hole"),
    ],
)
def test_a_vdif_file_is_read_on_after_a_damaged_frame(context, folder, spoil, lost):
    frames = [packets.vdif(number, VALUES[number]) for number in range(20)]
    frames[8] = spoil(frames[8])
    path = written(folder / "a.vdif", b"".join(frames))
    fed = feed(context, folder, path, "--speed=0", "--format=ci8", f"--rate={RATE_HZ}")
    assert_packets(fed, without(lost, count=20))
    assert "malformed" in fed.log and "partial frame" not in fed.log
    if len(frames[8]) != len(frames[0]):
        assert f"at 1 place(s), the first before byte {sum(map(len, frames[:9]))}," in fed.log


def with_byte(at, value):
    return lambda frame: frame[:at] + bytes([value]) + frame[at + 1 :]


FILL = struct.pack("<I", 0x11223344)
DAMAGE = {
    "no start": lambda frame: frame[77:],
    "no end": lambda frame: frame[:77],
    "fill": lambda frame: FILL * (len(frame) // 4),
    "fill after the header": lambda frame: frame[:100] + FILL * (len(frame) // 4 - 25),
    "seconds": with_byte(2, 1),
    "frame number": with_byte(6, 1),
    "length": with_byte(9, 1),
    "thread": with_byte(14, 5),
    "bits": with_byte(15, 0x84),
}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("at", [0, 5])
def test_one_damaged_vdif_frame_costs_only_itself(folder, damage, at):
    per_second = RATE_HZ // SAMPLES
    frames = [packets.vdif(per_second - 100 + number, VALUES[number]) for number in range(200)]
    frames[at] = DAMAGE[damage](frames[at])
    facts = info(written(folder / "a.vdif", b"".join(frames)))
    assert (facts["sample rate"], facts["threads"], facts["bits"]) == (f"{RATE_HZ} Hz", "0, of 1 channel(s)", "8")
    if (damage, at) == ("seconds", 0):
        assert (facts["samples"], facts["restart"]) == (str(200 * SAMPLES), f"from index {SAMPLES} back to 0")
    else:
        assert (facts["samples"], facts["start time"][:22]) == (str(199 * SAMPLES), "2024-03-01T12:00:00.99")


def test_a_second_of_vdif_is_as_long_as_its_last_frame_says_though_that_is_cut(folder):
    frames = [packets.vdif(RATE_HZ // SAMPLES - 100 + number, VALUES[number]) for number in range(200)]
    frames[99] = frames[99][:77]
    facts = info(written(folder / "a.vdif", b"".join(frames)))
    assert (facts["sample rate"], facts["missing"]) == (f"{RATE_HZ} Hz", f"{SAMPLES} samples")


@pytest.mark.parametrize(("bits", "wire", "shift"), [(4, "ci8", 0), (7, "ci8", 0), (12, "ci16_le", 0), (12, "ci8", 4)])
def test_each_depth_is_unpacked_though_its_context_comes_last(read, bits, wire, shift):
    values = payloads(3, bits)[:, :96]
    stream = [packets.vita(1, n, packets.bit_stream(each, bits), 0) for n, each in enumerate(values)]
    fed = read([*stream, packets.context(bits=bits)], f"--format={wire}")
    assert np.array_equal(fed.values, values.reshape(-1, 2) >> shift)


@pytest.mark.parametrize("order", ["big", "little"])
def test_16_bits_in_either_order_need_no_context(read, order):
    values = payloads(3, 16)
    wire = values.astype(">i2" if order == "big" else "<i2")
    stream = [packets.vita(1, n, each.tobytes(), NOON_PS + n * PACKET_PS) for n, each in enumerate(wire)]
    assert_packets(read(stream, "--format=ci16_le", "--rate=1e6", f"--packets=byte_order={order}"), range(3), values)


def test_losses_of_16_packets_and_more_have_their_size(read):
    kept = without([1], range(20, 36), range(50, 82), range(100, 270))
    fed = read([CONTEXT, *(STREAM[number] for number in kept)])
    assert_packets(fed, kept)
    assert "219 lost" in fed.log
    assert {header["time_ns"] - 1000 * header["index"] for header in fed.headers} == {NOON_NS}


@pytest.mark.parametrize(
    "late_packets",
    [
        np.random.default_rng(1).uniform(-0.4, 0.4, 300),
        np.random.default_rng(1).uniform(-3, 3, 300),
        np.select([np.arange(300) == n for n in (80, 120, 160, 200)], [3, -3, 40, -40]),
        np.clip(30 - abs(np.arange(300) - 150), 0, None) * (np.arange(300) >= 150),
        -(np.arange(300) % 32),
        -np.arange(300),
    ],
    ids=["jitter", "wild jitter", "glitches", "a stall", "bursts", "standing still"],
)
def test_bad_stamps_invent_no_gap_and_hide_no_loss(read, late_packets):
    kept = without([30], range(250, 259))
    stream = [data(n, VALUES[n], late_ps=int(late_packets[n] * PACKET_PS)) for n in kept]
    assert_packets(read([CONTEXT, *stream]), kept)


def test_the_worst_jitter_of_a_stream_hides_no_loss_of_16(read):
    late_packets = np.random.default_rng(1).uniform(-0.45, 0.45, 300)
    late_packets[[116, 117, 216, 217]] = 0.45, -0.45, -0.45, 0.45
    kept = without(range(100, 116), range(200, 216))
    stream = [data(n, VALUES[n], late_ps=int(late_packets[n] * PACKET_PS)) for n in kept]
    assert_packets(read([CONTEXT, *stream]), kept)


@pytest.mark.parametrize(("samples", "trailer"), [(337, None), (2337, None), (7, packets.LOST_SAMPLES)])
def test_a_senders_own_loss_is_sized_by_its_stamps(read, samples, trailer):
    after = [
        data(n, VALUES[n], late_ps=samples * 10**6, trailer=trailer if n == 100 else None) for n in range(100, 200)
    ]
    fed = read([CONTEXT, *STREAM[:100], *after])
    assert np.array_equal(fed.indices, np.r_[:10_000, 10_000 + samples : 20_000 + samples])


@pytest.mark.parametrize("framing", ["vita49", "vdif", "raw"])
def test_packets_are_put_in_order_and_the_rest_are_counted(read, framing):
    make = {"vita49": data, "vdif": packets.vdif, "raw": lambda n, values: packets.raw((n - 9) % 2**64, values)}[
        framing
    ]
    order = np.random.default_rng(4).permuted(np.arange(300).reshape(-1, 30), axis=1).ravel().tolist()
    order.remove(40)
    stream = [make(number, VALUES[number]) for number in [*order[:200], 40, 41, order[199], *order[200:]]]
    stream.insert(150, make(10**7, VALUES[0]))
    stream.insert(100, stream[100][:-3])
    options = ["--packets=counter={}"] if framing == "raw" else []
    fed = read(stream, *RAW[:2], f"--packets=framing={framing}", *options)
    assert_packets(fed, without([40]))
    assert "304 received, 1 lost, " in fed.log and "reordered, 1 late, 2 repeated, 2 malformed" in fed.log


def test_a_narrow_counter_of_samples_wraps_and_sizes_any_gap(read):
    samples = VALUES.reshape(-1, 2)
    cuts = [(0, 100), (100, 130), (137, 237), (237, 300)]
    stream = [
        b"ab" + struct.pack("<H", (a - 120) % 2**16) + b"cd" + samples[a:b].astype("i1").tobytes() for a, b in cuts
    ]
    counter = "counter={offset=2, bytes=2, byte_order='little', counts='samples'}"
    fed = read(stream, *RAW, "--packets=header_bytes=6", "--packets", counter)
    assert np.array_equal(fed.indices, np.r_[:130, 137:300])
    assert np.array_equal(fed.values, samples[fed.indices])


@pytest.mark.parametrize("second", [VALUES[:100], VALUES[100:200]], ids=["replayed", "restarted"])
def test_a_sender_that_starts_again_starts_an_epoch_and_loses_nothing(read, second):
    stream = [packets.raw(number, each) for values in (VALUES[:100], second) for number, each in enumerate(values)]
    fed = read(stream, *RAW, "--packets=counter={}")
    assert np.array_equal(fed.indices, np.r_[:10_000, :10_000])
    assert np.array_equal(fed.values, np.r_[VALUES[:100], second].reshape(-1, 2))


def test_context_retunes_and_other_streams_are_passed_over(read):
    other = [packets.context(frequency_hz=5e6, stream=8), data(3, VALUES[9], stream=8)]
    inverted = data(3, VALUES[3].clip(-127), trailer=packets.INVERTED)
    fed = read([other[0], CONTEXT, *STREAM[:2], *other, packets.context(frequency_hz=200e6), STREAM[2], inverted])
    assert np.array_equal(fed.indices, np.r_[:200, :200])
    assert [header["center_frequency_hz"] for header in fed.headers if header["index"] == 0] == [100e6, 200e6]
    assert np.array_equal(fed.values[300:], VALUES[3].clip(-127) * [1, -1])


def test_gps_stamps_lose_their_leap_seconds(folder):
    gps_ps = NOON_PS - (315_964_800 - 18) * 10**12
    path = written(folder / "a.pcap", pcap([CONTEXT, packets.vita(1, 0, bytes(range(200)), gps_ps, stamps=0xA)]))
    assert info(path)["start time"] == "2024-03-01T12:00:00.000000000Z"


def fragments(datagram):
    whole = packets.udp(datagram)
    for at in range(0, len(whole), 96):
        yield packets.ethernet(packets.ipv4(whole[at : at + 96], (at + 96 < len(whole)) << 13 | at // 8))


def test_captures_of_each_kind_are_read(folder):
    stream = [CONTEXT, *STREAM[:5]]
    v4 = [packets.ipv4(packets.udp(each)) for each in stream]
    v6 = [packets.ip_from("::1", packets.udp(each)) for each in stream]
    elsewhere = packets.ethernet(packets.ipv4(packets.udp(b"a name server's answer", port=53)))
    captures = {
        "next-generation": packets.pcapng(stream),
        "tagged": packets.pcap_of_frames([elsewhere, *(packets.ethernet(ip, b"\x81\0\0\5\x08\0") for ip in v4)]),
        "any": packets.pcap_of_frames([b"\x08\0" + bytes(18) + ip for ip in v4], link_type=276),
        "six": packets.pcap_of_frames(v6, link_type=101),
        "fragments": packets.pcap_of_frames([piece for each in stream for piece in fragments(each)]),
        "a.pcap.gz": gzip.compress(pcap(stream)),
        "cut": pcap([*stream, STREAM[5]])[:-9],
    }
    for name, capture in captures.items():
        facts = info(written(folder / name, capture))
        assert (facts["samples"], facts["centre frequency"]) == ("500", "100000000 Hz"), name
    assert "ignoring the rest" in facts["log"]
    with (folder / "six").open("rb") as piped:
        assert info("-", stdin=piped)["samples"] == "500"
    assert "no packet to port 53 is vita49 or vdif" in refusal(folder / "tagged", "--port=53")
    assert "Give --format" in refusal(written(folder / "bare", pcap(STREAM[:5])))
    assert "tcpdump -s 0" in refusal(written(folder / "short", packets.pcap_of_frames([v4[1][:96]], link_type=101)))
    only_context_whole = packets.pcap_of_frames([v4[0], v4[1][:96]], link_type=101)
    assert "tcpdump -s 0" in refusal(written(folder / "short", only_context_whole))


def test_a_counter_by_which_most_packets_are_late_is_doubted(read):
    def log_of(counts):
        sent = [packets.raw(count, values) for count, values in zip(counts, VALUES, strict=True)]
        return read(sent, *RAW, "--packets=counter={}", "--packets=reorder_packets=0").log

    assert log_of([*range(100, 110), *[99] * 290]).count("most packets come after their turn") == 1
    assert "most packets" not in log_of([*range(100, 280), *[99] * 120])


@pytest.mark.parametrize("framing", ["vita49", "vdif", "numbered vdif"])
def test_runs_that_the_kernel_had_joined_are_split(read, framing):
    """So tcpdump sees what `dechirp feed` sends, and what comes through a card with GRO."""
    stream = STREAM[:20] if framing == "vita49" else [packets.vdif(n, VALUES[n]) for n in range(20)]
    if framing == "numbered vdif":
        stream = [struct.pack("<Q", n) + frame for n, frame in enumerate(stream)]
    fed = read([b"".join(stream[:7]), stream[7], b"".join(stream[9:])], *RAW[:2])
    assert_packets(fed, without([8], count=20))
    assert "19 received, 1 lost" in fed.log


def test_raw_samples_that_look_like_a_run_are_not_split(read):
    joined = b"".join(STREAM[:3])
    assert read([joined], *RAW, "--packets=header_bytes=28").values.tobytes() == joined[28:]


@pytest.mark.parametrize(("wanted", "other"), [("10.0.0.7", "10.0.1.7"), ("fd00::7", "fd00::8")])
def test_a_capture_is_read_from_the_allowed_senders_alone(context, folder, wanted, other):
    sent = [(other, data(5, VALUES[9], stream=8)), (wanted, CONTEXT), (wanted, STREAM[0])]
    sent += [(other, data(1, VALUES[9])), (other, packets.context(rate_hz=5)), (wanted, STREAM[1])]
    frames = [packets.ip_from(sender, packets.udp(datagram)) for sender, datagram in sent]
    path = written(folder / "a.pcap", packets.pcap_of_frames(frames, link_type=101))
    fed = feed(context, folder, path, "--speed=0", f"--packets=allowed_senders=['{wanted}']")
    assert_packets(fed, range(2))
    assert "6 received, 1 context, 3 refused" in fed.log
    assert "no packet from allowed_senders" in refusal(path, "--packets=allowed_senders=['10.9.0.0/16']")


def test_search_takes_the_framing_from_its_configuration(folder, write_config):
    wire = signals.on_the_wire(signals.stream(), "ci8").reshape(-1, 512, 2)
    path = written(folder / "a.pcap", pcap(packets.raw(n, each) for n, each in enumerate(wire) if n != 3))
    config = write_config(signals.CONFIG.replace('"cf32_le"', '"ci8"\nframing = "raw"\ncounter = { bytes = 8 }'))
    signals.assert_chirps(search(config, path))
