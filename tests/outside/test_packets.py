"""UDP inputs, over loopback. test_packet_files.py has the cases of ordering that need no socket."""

import contextlib
import json
import re
import signal
import socket
from pathlib import Path

import numpy as np
import packets
import pytest
import signals
from harness import ctl, run, wait_until
from packets import RATE_HZ, SAMPLES, data, payloads
from recordings import NOON, NOON_NS, write_sigmf
from sockets import until
from test_recordings import recording
from web import ANY_PORT, metrics, port_in

VALUES = payloads(200)
GROUP = "239.255.49.91"
CHIME_BAND = "{ count = 1024, first_frequency_hz = 800e6, step_hz = -390625 }"
KEEPING = f'[input]\nformat = "ci8"\nsample_rate_hz = {RATE_HZ}\n[dump]\nfolder = "dumps"\n'


def has_ipv6():
    with contextlib.suppress(OSError), socket.socket(socket.AF_INET6, socket.SOCK_DGRAM) as probe:
        probe.bind(("::1", 0))
        return True
    return False


@pytest.fixture
def listen(start_service):
    """listen(framing, overrides...) is a service on a free UDP port, which is its `address`."""

    def start(framing, *overrides, config=KEEPING, host="127.0.0.1"):
        endpoint = [f"input.endpoint=udp://{host}:*", f"input.framing={framing}"]
        service = start_service(config, *endpoint, *overrides, topics=("detection/", "event/"))
        service.input, port = re.search(r"from (udp://\S+:(\d+)),", service.log).groups()
        service.address = (host, int(port))
        return service

    return start


def status_of(service):
    return service.of("status/")[-1].fields


def send(service, datagrams, source="127.0.0.1"):
    """Returns the status once all have been read. It lets none overflow even the smallest usual buffer."""
    total = status_of(service)["packets"]["received"]
    unread_bytes = 0
    with socket.socket(type=socket.SOCK_DGRAM) as sender:
        sender.bind((source, 0))
        sender.setsockopt(socket.IPPROTO_IP, socket.IP_MULTICAST_IF, socket.inet_aton("127.0.0.1"))
        for datagram in datagrams:
            sender.sendto(datagram, service.address)
            total += 1
            unread_bytes += 2 * len(datagram) + 1000
            if unread_bytes > 300_000:
                until(service, lambda total=total: status_of(service)["packets"]["received"] == total)
                unread_bytes = 0
    until(service, lambda: status_of(service)["packets"]["received"] == total)
    return status_of(service)


def await_samples(service, samples):
    until(service, lambda: status_of(service)["samples_received"] >= samples)
    assert status_of(service)["samples_received"] == samples
    return status_of(service)


def dumped(service, dtype):
    """The values of the latest epoch, and its captures."""
    rate_hz, index = status_of(service)["input"]["sample_rate_hz"], status_of(service)["index"]
    path = Path(ctl("dump", f"--duration={index / rate_hz}").stdout.strip())
    return np.fromfile(path.with_suffix(".sigmf-data"), dtype), json.loads(path.read_text())["captures"]


def counted(status):
    return {name: count for name, count in status["packets"].items() if count}


@pytest.mark.parametrize(
    ("name", "rate_hz", "samples", "first", "gaps"),
    [
        ("Example1_1Msps", 1e6, 720, [-13, 28, -14, 25], []),
        ("Example3_500Msps", 500e6, 4472, [-2, -9, -10, -49], [(51 * 4472, 26_832)]),
    ],
)
def test_real_difi_replayed_gives_its_values_and_its_one_loss(listen, name, rate_hz, samples, first, gaps):
    datagrams = list(packets.datagrams_in(recording(f"difi/{name}_8bits.pcapng").read_bytes()))
    stream = [f"input.sample_rate_hz={rate_hz}", "input.center_frequency_hz=1950e6", f"dump.history_s={1e6 / rate_hz}"]
    service = listen("vita49", *stream)
    send(service, datagrams)
    status = await_samples(service, 100 * samples)
    assert counted(status) == {"received": 112, "context": 10, "ignored": 2} | ({"lost": 6} if gaps else {})
    assert [(event["index"], event["samples"]) for event in service.events("gap")] == gaps
    assert (status["samples_lost"], status["epoch"]) == (sum(size for _, size in gaps), 0)
    values, captures = dumped(service, "i1")
    assert values[:4].tolist() == first
    assert values.tobytes() == b"".join(datagram[28:] for datagram in datagrams[:100])
    assert captures[0]["core:datetime"].endswith("38.361170004Z" if gaps else "31.106369572Z")


@pytest.mark.parametrize(
    ("name", "wire", "rate_hz", "shape", "numbered"),
    [
        ("sample", "rf32_le", 32e6, ["channels=8"], True),
        ("sample_mwa", "cf32_le", 1.28e6, ["channels=2"], False),
        ("sample_arochime", "cf32_le", 390_625.0, ["channels=2", f"spectra={CHIME_BAND}"], False),
    ],
    ids=["vlba", "mwa", "chime"],
)
def test_real_vdif_replayed_is_what_baseband_reads(listen, name, wire, rate_hz, shape, numbered):
    from astropy import units

    path = recording(f"telescope/{name}.vdif")
    levels, start = packets.baseband_levels(path, sample_rate=rate_hz * units.Hz)
    stream = [f"input.{key}" for key in (f"format={wire}", f"sample_rate_hz={rate_hz}", *shape)]
    service = listen("vdif", *stream, f"dump.history_s={2 * len(levels) / rate_hz}")
    frames = packets.frames_in(path.read_bytes())
    send(service, [n.to_bytes(8, "little") + each if numbered else each for n, each in enumerate(frames)])
    status = await_samples(service, len(levels))
    assert (counted(status), status["samples_lost"], status["epoch"]) == ({"received": len(frames)}, 0, 0)
    values, captures = dumped(service, "<f4")
    np.testing.assert_allclose(values, levels.ravel(), atol=1e-4)
    assert captures[0]["core:datetime"] == start


def test_every_packet_is_counted_in_the_status_and_the_metrics(listen):
    service = listen("vita49", ANY_PORT, 'input.allowed_senders=["127.0.0.0/31"]')
    stream = [data(number, values) for number, values in enumerate(VALUES)]
    send(service, [*stream[:50], *stream[52:100]])
    await_samples(service, 98 * SAMPLES)
    send(service, [stream[100]], source="127.0.0.2")
    huge = b"\x18\xe0\xff\xff" + bytes(65_000)
    send(service, [stream[50], stream[70], b"", huge, stream[100][:-4], packets.context(frequency_hz=0), *stream[100:]])
    status = await_samples(service, 198 * SAMPLES)
    expected = {"received": 205, "lost": 2, "late": 1, "repeated": 1, "malformed": 3, "context": 1, "refused": 1}
    assert counted(status) == expected
    assert service.wait_for_status(messages_rejected=4)["last_rejection"]["sender"].startswith("127.0.0.")
    assert np.array_equal(dumped(service, "i1")[0], np.delete(VALUES, [50, 51], axis=0).ravel())
    wanted = {f"dechirp_packets_{name}_total": count for name, count in status["packets"].items()}
    wait_until(lambda: wanted.items() <= metrics(port_in(service.log)).items())
    assert re.search(r"^  malformed +3$", ctl("status").stdout, re.MULTILINE)


def test_context_sets_the_depth_and_the_frequency_and_must_agree_on_the_rate(listen):
    service = listen("vita49", "input.format=ci16_le")
    deep = payloads(20, 12)
    send(service, [packets.context(bits=12), *(data(n, deep[n], 12) for n in range(10))])
    send(service, [packets.context(bits=12, frequency_hz=200e6), *(data(n, deep[n], 12) for n in range(11, 20))])
    assert await_samples(service, 19 * SAMPLES)["samples_lost"] == SAMPLES
    assert [(each["index"], each["center_frequency_hz"]) for each in service.events("epoch")] == [(0, 1e8), (0, 2e8)]
    assert np.array_equal(dumped(service, "<i2")[0], deep[11:].ravel())
    send(service, [packets.context(bits=12, rate_hz=2e6), data(20, deep[0], 12)])
    assert "states 2000000 samples a second" in service.wait_for_status(messages_rejected=1)["last_rejection"]["cause"]


def test_what_the_kernel_drops_is_counted_and_is_a_gap_even_without_a_counter(listen):
    service = listen("raw", "input.header_bytes=4", "input.on_overload=wait", 'input.allowed_senders=["127.0.0.1"]')
    service.process.send_signal(signal.SIGSTOP)
    tasks = Path(f"/proc/{service.process.pid}/task")
    wait_until(lambda: all(") T " in (task / "stat").read_text() for task in tasks.iterdir()))
    datagram = np.random.default_rng(1).bytes(4 + 60_000)
    with socket.socket(type=socket.SOCK_DGRAM) as sender:
        for _ in range(200):
            sender.sendto(datagram, service.address)
    service.process.send_signal(signal.SIGCONT)
    until(service, lambda: sum(status_of(service)["packets"][name] for name in ("received", "kernel_dropped")) == 200)
    # The kernel tells of its drops with the next packet, whoever sends that.
    send(service, [datagram], source="127.0.0.2")
    dropped = send(service, [datagram] * 2)["packets"]["kernel_dropped"]
    status = await_samples(service, (202 - dropped) * 30_000)
    assert dropped > 0 and (status["packets"]["lost"], status["samples_lost"]) == (dropped, dropped * 30_000)


def test_a_second_sender_is_refused_and_named(listen):
    # No pause of the test's is a silence, since a packet lasts 100 s.
    keys = ["input.counter={}", "input.sample_rate_hz=1", "input.reorder_packets=0"]
    service = listen("raw", *keys, config=KEEPING.split("[dump]")[0])
    with socket.socket(type=socket.SOCK_DGRAM) as first, socket.socket(type=socket.SOCK_DGRAM) as second:
        first.sendto(packets.raw(0, VALUES[0]), service.address)
        for number in range(1, 20):
            second.sendto(packets.raw(number, VALUES[100 + number]), service.address)
            first.sendto(packets.raw(number, VALUES[number]), service.address)
        names = [f"127.0.0.1:{each.getsockname()[1]}" for each in (first, second)]
    rejection = service.wait_for_status(messages_rejected=19)["last_rejection"]
    assert rejection["sender"] == names[1] and names[0] in rejection["cause"]
    assert counted(await_samples(service, 20 * SAMPLES)) == {"received": 39, "refused": 19}


def test_the_stream_id_that_arrives_is_named(listen):
    service = listen("vita49", "input.stream_id=7")

    def is_named():
        send(service, [data(0, VALUES[0], stream=8)])
        return "stream_id is 7, but the packets that arrive have the stream id 8;" in service.log

    wait_until(is_named)


def test_the_vdif_threads_that_arrive_are_named(listen):
    service = listen("vdif", "input.thread_ids=[3]")

    def is_named():
        send(service, [packets.vdif(0, VALUES[0], thread=thread) for thread in (1, 0)])
        return "thread_ids is [3], but the VDIF threads that arrive are 0, 1;" in service.log

    wait_until(is_named)


def test_a_stop_delivers_the_packets_that_are_held(listen):
    # A missing packet is awaited for a frame's duration, which is here over a day.
    service = listen("raw", "input.counter={}", "input.sample_rate_hz=0.001", config=KEEPING.split("[dump]")[0])
    assert send(service, [packets.raw(number, VALUES[number]) for number in (1, 0, 3)])["samples_received"] == 0
    service.process.terminate()
    assert service.wait_for_status(samples_received=3 * SAMPLES)["samples_lost"] == SAMPLES


@pytest.mark.parametrize(
    ("framing", "wire", "host"),
    [
        ("vita49", "ci16_le", GROUP),
        ("vita49", "cf32_le", "127.0.0.1"),
        ("vdif", "ci16_le", "127.0.0.1"),
        pytest.param(
            "vdif", "ci16_le", "[::1]", marks=pytest.mark.skipif(not has_ipv6(), reason="loopback has no IPv6")
        ),
        ("raw", "cu8", GROUP),
    ],
)
def test_feed_sends_each_framing_to_a_search(listen, folder, framing, wire, host):
    samples = signals.on_the_wire(signals.stream(), wire)[:20_000]
    captures = [
        {"sample_start": 0, "datetime": NOON + "Z", "global_index": 0},
        {"sample_start": 2000, "global_index": 3000},
    ]
    path = write_sigmf(folder / "a", np.delete(samples, np.s_[2000:3000], axis=0).tobytes(), wire, captures)
    keys = [f"input.format={wire}", "dump.folder=dumps", "dump.searches=[]", *["input.counter={}"] * (framing == "raw")]
    service = listen(framing, *keys, config=signals.CONFIG, host=host)
    size = f"--packet-bytes={250 * samples[0].nbytes}"
    run("dechirp", "feed", path, "--endpoint", service.input, "--framing", framing, size)
    status = await_samples(service, 19_000)
    assert (status["samples_lost"], status["packets"]["lost"], status["messages_rejected"]) == (1000, 4, 0)
    until(service, service.detections)
    signals.assert_chirps(service.detections())
    (found,) = service.detections()
    assert found.get("time_ns") == (None if framing == "raw" else NOON_NS + 1000 * found["index"])
    assert np.array_equal(dumped(service, samples.dtype)[0], np.delete(samples, np.s_[2000:3000], axis=0).ravel())


def caught_from_feed(*arguments):
    with socket.socket(type=socket.SOCK_DGRAM) as receiver:
        receiver.bind(("127.0.0.1", 0))
        run("dechirp", "feed", *arguments, "--endpoint", f"udp://127.0.0.1:{receiver.getsockname()[1]}")
        datagrams = []
        with contextlib.suppress(BlockingIOError):
            while True:
                datagrams.append(receiver.recv(65536, socket.MSG_DONTWAIT))
        return datagrams


def test_what_feed_sends_is_read_by_others(folder):
    values = VALUES[:40].astype("i1").reshape(-1, 4)
    start = [{"sample_start": 0, "datetime": NOON + "Z", "frequency": 1e8}]
    path = write_sigmf(folder / "a", values.tobytes(), "ci8", start, num_channels=2)
    (folder / "a.vdif").write_bytes(b"".join(caught_from_feed(path, "--framing=vdif", "--packet-bytes=1000")))
    from astropy import units

    levels, time = packets.baseband_levels(folder / "a.vdif", sample_rate=1 * units.MHz)
    np.testing.assert_allclose(levels, values + 0.5, atol=1e-4)
    assert time == NOON + ".000000000Z"

    path = write_sigmf(folder / "b", VALUES[:3].astype("i1").tobytes()[:-2], "ci8", start)
    context, *stream = caught_from_feed(path, "--framing=vita49", "--packet-bytes=200")
    assert stream == [data(0, VALUES[0]), data(1, VALUES[1]), data(2, VALUES[2][:-1])]
    assert (context[:4], context[28:32], context[100:104]) == tuple(
        map(bytes.fromhex, ["49e0001b", "fbb98000", "a00001c7"])
    )
    assert [int.from_bytes(context[at : at + 8]) / 2**20 for at in (52, 76)] == [1e8, RATE_HZ]


@pytest.mark.parametrize(
    ("keys", "complaint"),
    [
        (["endpoint=udp://127.0.0.1:4991"], "needs a framing"),
        (["framing=vdif", "endpoint=tcp://127.0.0.1:4991"], "udp://ADDRESS:PORT"),
        (["framing=vdif", "header_bytes=8"], 'set framing = "raw"'),
        (["framing=raw", "socket=sub"], "is for ZeroMQ"),
        (["framing=raw", "counter={offset=4}", "header_bytes=8"], "from 12 to"),
        (["framing=raw", "allowed_senders=['radio.example']"], "numeric address"),
        (["framing=raw", "endpoint=udp://0.0.0.0:4991"], "allowed_senders"),
        (["framing=raw", f"endpoint=udp://{GROUP}:4991", "interface=eth0"], "allowed_senders"),
        (["framing=raw", "endpoint=udp://0.0.0.0:4991", "allowed_senders=['10.0.0.0/8']"], None),
    ],
)
def test_a_check_refuses_keys_that_cannot_work_and_an_open_port(write_config, keys, complaint):
    arguments = [f"--set=input.{key}" for key in keys]
    done = run("dechirpd", "--config", write_config(KEEPING), "--check", *arguments, status=2 if complaint else 0)
    assert (complaint or "is valid") in done.stderr


def test_bench_sends_packets_through_a_search():
    small = ["--set=search.bench.rate_hz_per_s=[0]", "--set=service.silence_s=0.3", "--backend=cpu-1"]
    (row,) = json.loads(run("dechirp", "bench", "--realtime", "--udp=0.1", "--seconds=0.2", "--json", *small).stdout)[
        "udp"
    ]
    assert row["packets"]["received"] == row["packets_sent"] > 0 and row["found"] == row["planted"]
