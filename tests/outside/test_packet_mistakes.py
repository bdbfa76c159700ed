"""Several senders to one port, and keys that do not suit the packets. Captures have fixed times, unlike sockets."""

import re
import struct

import numpy as np
import packets
import pytest
from packets import PACKET_PS, RATE_HZ, SAMPLES, data, payloads, pcap
from recordings import feed, info, refusal, written
from test_recordings import recording

OURS, THEIRS = payloads(200), payloads(200, seed=2)
STREAM = ("--format=ci8", f"--rate={RATE_HZ}")
RAW = (*STREAM, "--packets=framing=raw")
MAKERS = {"vita49": data, "vdif": packets.vdif, "raw": packets.raw}
STEP_S = 0.01


@pytest.fixture
def read(context, folder):
    def read(framing, sent):
        path = written(folder / "a.pcap", packets.pcap_of_senders(sent))
        counter = ["--packets=counter={}"] * (framing == "raw")
        return feed(context, folder, path, "--speed=0", *STREAM, f"--packets=framing={framing}", *counter)

    return read


def sent_by(port, datagrams, start=0):
    return [((start + n) * STEP_S, port, datagram) for n, datagram in enumerate(datagrams)]


def made(framing, values, first=0):
    return [MAKERS[framing](first + n, each) for n, each in enumerate(values)]


def assert_epochs(fed, *epochs):
    assert np.array_equal(fed.values, np.concatenate(epochs).reshape(-1, 2))
    assert np.array_equal(fed.indices, np.concatenate([np.arange(SAMPLES * len(each)) for each in epochs]))


@pytest.mark.parametrize("framing", MAKERS)
@pytest.mark.parametrize("ahead", [-5, 0, 3, 5000])
def test_a_second_sender_is_refused_until_the_first_stops(read, framing, ahead):
    first = sent_by(1, made(framing, OURS[:100], first=10))
    fed = read(framing, first + sent_by(2, made(framing, THEIRS, first=11 + ahead), start=0.5))
    assert_epochs(fed, OURS[:100], THEIRS[99:])
    assert "127.0.0.1:2 is a second sender, whose packets conflict with those of 127.0.0.1:1" in fed.log
    assert "300 received, 99 refused" in fed.log


def test_a_second_sender_neither_fills_a_loss_nor_retunes(read):
    first = [each for n, each in enumerate(sent_by(1, made("vita49", OURS))) if n != 90]
    theirs = [data(n, THEIRS[n], late_ps=20 * PACKET_PS) for n in range(100)]
    second = [(0.2051, 2, packets.context(frequency_hz=5e6)), *sent_by(2, theirs, start=20.6)]
    fed = read("vita49", [(0, 1, packets.context()), *first, *second])
    assert np.array_equal(fed.values, np.delete(OURS, 90, axis=0).reshape(-1, 2))
    assert {header["center_frequency_hz"] for header in fed.headers} == {100e6}


def test_a_new_sender_without_stamps_starts_an_epoch(read):
    def unstamped(values):
        words = 2 + SAMPLES // 2
        return [
            struct.pack(">II", 1 << 28 | n % 16 << 16 | words, 0) + each.astype("i1").tobytes()
            for n, each in enumerate(values)
        ]

    fed = read("vita49", sent_by(1, unstamped(OURS[:160])) + sent_by(2, unstamped(THEIRS), start=300))
    assert_epochs(fed, OURS[:160], THEIRS)


@pytest.mark.parametrize("framing", MAKERS)
def test_a_sender_that_passed_for_part_of_the_stream_is_found_out(read, framing):
    first = [each for n, each in enumerate(sent_by(1, made(framing, OURS))) if n != 90]
    fed = read(framing, first + sent_by(2, made(framing, THEIRS[:50], first=90), start=90.5))
    assert np.array_equal(fed.values[91 * SAMPLES :], OURS[91:].reshape(-1, 2))
    assert "49 refused" in fed.log and "may have been taken in place of lost ones" in fed.log


@pytest.mark.parametrize("ports", [1, 2, 80, 1000])
@pytest.mark.parametrize("framing", ["vita49", "raw"])
def test_a_stream_may_be_spread_over_ports_and_restart_on_others(read, framing, ports):
    both = made(framing, OURS) + made(framing, THEIRS)
    fed = read(framing, [(n * 1e-4, 1 + 2000 * (n // 200) + n % ports, each) for n, each in enumerate(both)])
    assert_epochs(fed, OURS, THEIRS)
    assert "warning" not in fed.log


@pytest.mark.parametrize("lag", [-3.5, 0.5, 3.5])
def test_vdif_threads_may_have_a_sender_each(read, lag):
    second = [packets.vdif(n, each, thread=1) for n, each in enumerate(THEIRS)]
    fed = read("vdif", sent_by(1, made("vdif", OURS), start=5) + sent_by(2, second, start=5 + lag))
    assert np.array_equal(fed.values, np.concatenate([OURS, THEIRS], axis=2).reshape(-1, 4))


def test_context_may_come_from_another_port(read):
    contexts = [(0, 2, packets.context()), (99.5 * STEP_S, 2, packets.context(frequency_hz=200e6))]
    assert_epochs(read("vita49", contexts + sent_by(1, made("vita49", OURS))), OURS[:100], OURS[100:])


def test_senders_without_a_counter_are_named(folder):
    sent = [(n * STEP_S, 1 + n % 2, each.astype("i1").tobytes()) for n, each in enumerate(OURS)]
    log = info(written(folder / "a.pcap", packets.pcap_of_senders(sent)), *RAW)["log"]
    assert log.count("from 127.0.0.1:1 and 127.0.0.1:2 by turns") == 1


@pytest.mark.parametrize(
    ("step", "keys", "line"),
    [
        (SAMPLES, ["--packets=counter={}"], 'set counter.counts = "samples"'),
        (1 << 56, ["--packets=counter={}"], "change counter.byte_order"),
        (1, ["--packets=counter={bytes=4}"], "check counter.offset"),
        (1, [], "byte 7 of the packets"),
        (1, ["--packets=header_bytes=4"], "byte 7 of the packets"),
    ],
)
def test_a_misread_raw_header_is_named_once(folder, step, keys, line):
    path = written(folder / "a.pcap", pcap(packets.raw(step * n, each) for n, each in enumerate(OURS)))
    assert info(path, *RAW, *keys)["log"].count(line) == 1


def test_a_counter_of_packets_that_is_taken_for_samples_gives_no_epochs(folder):
    path = written(folder / "a.pcap", pcap(made("raw", OURS)))
    log = refusal(path, *RAW, "--packets=counter={counts='samples'}")
    assert log.count('set counter.counts = "packets"') == 1 and "200 received, 200 malformed" in log


def test_one_short_packet_is_named_but_not_a_change_of_length(folder):
    def log_of(lengths):
        path = written(folder / "a.pcap", pcap(packets.raw(n, OURS[n, :length]) for n, length in enumerate(lengths)))
        return info(path, *RAW, "--packets=counter={}")["log"]

    assert "packet 50 has 60 samples, and those around it 100" in log_of([100] * 50 + [60] + [100] * 50)
    assert "warning" not in log_of([100] * 50 + [60] * 50 + [80, 70] * 20)


def test_a_ramp_is_no_counter(folder):
    ramp = np.arange(100 * 257).astype("u1").repeat(2).reshape(100, -1)
    assert "header" not in info(written(folder / "a.pcap", pcap(each.tobytes() for each in ramp)), *RAW)["log"]


def test_vdif_is_told_the_rate_that_its_frames_have(folder):
    numbers = [second * RATE_HZ // SAMPLES + frame for second in range(4) for frame in range(50)]
    path = written(folder / "a.vdif", b"".join(map(packets.vdif, numbers, OURS)))
    assert info(path, "--rate=10000")["log"].count("sample_rate_hz is 10000, and should probably be 5000") == 1
    assert "sample_rate_hz" not in info(path, "--rate=5000")["log"]
    assert "check sample_rate_hz" in info(path, "--rate=2500")["log"]


def test_the_rate_of_vdif_is_found_although_a_second_has_lost_its_end(folder):
    numbers = [second * RATE_HZ // SAMPLES + frame for second in range(4) for frame in range(50)]
    path = written(folder / "a.vdif", b"".join(map(packets.vdif, numbers[:49] + numbers[50:], OURS)))
    facts = info(path)
    assert (facts["sample rate"], facts["missing"]) == ("5000 Hz", "100 samples")


def test_difi_is_not_taken_for_a_misspelt_vdif(folder):
    path = written(folder / "a.pcap", pcap(made("vita49", OURS)))
    assert 'For DIFI use "vita49"' in refusal(path, "--packets=framing=difi")


def test_a_capture_names_the_stream_ids_that_it_has(folder):
    path = written(folder / "a.pcap", pcap([data(0, OURS[0], stream=8), data(0, OURS[0], stream=9)]))
    assert "have the stream id 8 or 9" in refusal(path, "--packets=stream_id=7")


@pytest.mark.parametrize("wire", ["cu8", "ci8"])
def test_the_advice_for_signed_vdif_ends(wire):
    path = recording("telescope/sample_mwa.vdif")
    advice = re.search(r"give (--packets .*)\.", info(path, f"--format={wire}")["log"])[1]
    facts = info(path, *advice.split(), "--channels=2", "--rate=1.28e6")
    assert facts["first values"].startswith("-55-4j, -32+25j") and "warning" not in facts["log"]
