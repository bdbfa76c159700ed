"""Makes VITA 49, VDIF and raw packets, and captures of them, without any of the project's code."""

import ipaddress
import struct

import numpy as np
from recordings import NOON_NS

RATE_HZ = 1_000_000
SAMPLES = 100
PACKET_PS = SAMPLES * 10**12 // RATE_HZ
NOON_PS = 1000 * NOON_NS
LOST_SAMPLES = 1 << 24 | 1 << 12
INVERTED = 1 << 26 | 1 << 14
# 2024-01-01, in VDIF's half years.
VDIF_EPOCH, VDIF_EPOCH_S = 48, 1_704_067_200


def payloads(count, bits=8, seed=1):
    """[packet][sample][I, Q]"""
    return np.random.default_rng(seed).integers(-(2 ** (bits - 1)), 2 ** (bits - 1), (count, SAMPLES, 2))


def bit_stream(values, bits):
    """The highest bit first."""
    return np.packbits((np.ravel(values)[:, None] >> np.arange(bits)[::-1] & 1).astype("u1")).tobytes()


def vita(kind, count, body, time_ps, stream=0, class_code=0, trailer=None, stamps=0xE):
    padding = -len(body) % 4
    tail = bytes(padding) + (b"" if trailer is None else struct.pack(">I", trailer))
    flags = kind << 28 | 1 << 27 | (trailer is not None) << 26 | stamps << 20
    words = 7 + (len(body) + len(tail)) // 4
    header = (flags | count % 16 << 16 | words, stream, 8 * padding << 27 | 0x6A621E, class_code)
    return struct.pack(">5IQ", *header, *divmod(time_ps, 10**12)) + body + tail


def data(number, values, bits=8, late_ps=0, **options):
    return vita(1, number, bit_stream(values, bits), NOON_PS + number * PACKET_PS + late_ps, **options)


def context(rate_hz=RATE_HZ, frequency_hz=100e6, bits=8, **options):
    """With a second indicator word, and other fields between those that matter."""
    present = sum(1 << bit for bit in (30, 29, 27, 24, 23, 21, 19, 18, 17, 15, 1))
    fixed = [round(hz * 2**20) for hz in (frequency_hz, rate_hz)]
    fields = struct.pack(">IQqIIqIIQII", 7, 7, fixed[0], 7, 7, fixed[1], 7, 7, 7, 0xA0000000 | 65 * (bits - 1), 0)
    return vita(4, 0, struct.pack(">II", present, 0) + fields, NOON_PS, class_code=1, **options)


def vdif(number, values, thread=0, invalid=False, legacy=False):
    """A frame of 8-bit I and Q that states no rate."""
    seconds, frame = divmod(number, RATE_HZ // SAMPLES)
    body = (np.asarray(values) + 128).astype("u1").tobytes()
    extension = b"" if legacy else bytes(16)
    first = invalid << 31 | legacy << 30 | NOON_NS // 10**9 - VDIF_EPOCH_S + seconds
    length = (16 + len(extension) + len(body)) // 8
    return struct.pack("<4I", first, VDIF_EPOCH << 24 | frame, length, 0x9C000000 | thread << 16) + extension + body


def raw(count, values):
    return struct.pack(">Q", count) + np.asarray(values).astype("i1").tobytes()


def udp(datagram, port=4991, source_port=50000):
    return struct.pack(">4H", source_port, port, 8 + len(datagram), 0) + datagram


def ipv4(body, fragment=0):
    return struct.pack(">BBHHHBBH", 0x45, 0, 20 + len(body), 7, fragment, 64, 17, 0) + bytes([127, 0, 0, 1] * 2) + body


def ip_from(sender, body):
    address = ipaddress.ip_address(sender)
    if address.version == 4:
        return ipv4(body)[:12] + address.packed + ipv4(body)[16:]
    return struct.pack(">IHBB16s16x", 6 << 28, len(body), 17, 64, address.packed) + body


def ethernet(ip, protocol=b"\x08\0"):
    return bytes(12) + protocol + ip


def pcap_of_frames(frames, link_type=1):
    records = (struct.pack("<4I", 0, 0, len(frame), len(frame)) + frame for frame in frames)
    return struct.pack("<IHH4I", 0xA1B2C3D4, 2, 4, 0, 0, 65535, link_type) + b"".join(records)


def pcap(datagrams):
    return pcap_of_frames(ethernet(ipv4(udp(datagram))) for datagram in datagrams)


def pcap_of_senders(sent):
    """Of (seconds, source port, datagram), in the order of their times."""
    capture = [pcap([])]
    for time_s, port, datagram in sorted(sent, key=lambda each: each[0]):
        frame = ethernet(ipv4(udp(datagram, source_port=port)))
        capture.append(struct.pack("<4I", *divmod(round(1e6 * time_s), 10**6), len(frame), len(frame)) + frame)
    return b"".join(capture)


def pcapng(datagrams):
    def block(kind, body):
        body += bytes(-len(body) % 4)
        return struct.pack("<II", kind, 12 + len(body)) + body + struct.pack("<I", 12 + len(body))

    frames = [ethernet(ipv4(udp(datagram))) for datagram in datagrams]
    head = block(0x0A0D0D0A, struct.pack("<IHHq", 0x1A2B3C4D, 1, 0, -1)) + block(1, struct.pack("<HHI", 1, 0, 65535))
    return head + b"".join(block(6, struct.pack("<5I", 0, 0, 0, len(each), len(each)) + each) for each in frames)


def datagrams_in(capture):
    """Of a classic pcap file of Ethernet and IPv4."""
    at = 24
    while at < len(capture):
        (size,) = struct.unpack_from("<I", capture, at + 8)
        yield capture[at + 16 + 42 : at + 16 + size]
        at += 16 + size


def frames_in(recording):
    """Of a VDIF file."""
    size = 8 * (struct.unpack_from("<I", recording, 8)[0] & 0xFFFFFF)
    return [recording[at : at + size] for at in range(0, len(recording), size)]


def baseband_vdif():
    """The oracle's module, kept from looking for new leap seconds on the network."""
    from astropy.utils import iers

    iers.conf.auto_download = False
    import baseband.vdif

    return baseband.vdif


def baseband_levels(path, **options):
    """What baseband reads as [sample][thread, channel and component], at the codes' own scale; and its start time."""
    with baseband_vdif().open(path, "rs", **options) as stream:
        values = stream.read()
        scale = {4: 2.95, 8: 35.5}.get(stream.bps, 1)
        start = stream.start_time
        start.precision = 9
        return scale * np.ascontiguousarray(values).reshape(len(values), -1).view("f4"), f"{start.utc.isot}Z"
