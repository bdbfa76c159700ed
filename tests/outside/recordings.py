"""Makes recordings in every format without any of the project's code, and catches what `dechirp feed` sends."""

import json
import struct
import subprocess
from dataclasses import dataclass

import numpy as np
import zmq
from harness import BIN, PATIENCE_S, run

NOON = "2024-03-01T12:00:00"
NOON_NS = 1_709_294_400 * 10**9
WIRE_TYPES = {"f32_le": "<f4", "i16_le": "<i2", "i8": "i1", "u8": "u1"}


def core(**fields):
    return {f"core:{name}": value for name, value in fields.items()}


def write_sigmf(stem, data, datatype="ci8", captures=(), extra=None, **fields):
    meta = {
        "global": core(datatype=datatype, version="1.2.0", **({"sample_rate": 1e6} | fields)) | (extra or {}),
        "captures": [core(**capture) for capture in captures],
        "annotations": [],
    }
    stem.with_name(fields.get("dataset", f"{stem.name}.sigmf-data")).write_bytes(bytes(data))
    path = stem.with_name(f"{stem.name}.sigmf-meta")
    path.write_text(json.dumps(meta))
    return path


def chunk(name, body):
    return name + struct.pack("<I", len(body)) + body + b"\0" * (len(body) % 2)


def wav(data, bits=16, value_bytes=2, before=b"", after=b"", extensible=False):
    description = struct.pack("<HIIHH", 2, 48000, 96000 * value_bytes, 2 * value_bytes, bits)
    if extensible:
        description = b"\xfe\xff" + description + struct.pack("<HHIH14x", 22, bits, 3, 1)
    else:
        description = b"\x01\x00" + description
    return chunk(b"RIFF", b"WAVE" + chunk(b"fmt ", description) + before + chunk(b"data", data) + after)


def dada(data, **keys):
    keys = {"HDR_SIZE": 4096, "FREQ": 100, "BW": 1, "TSAMP": 1, "NBIT": 8, "NDIM": 2, "NPOL": 1} | keys
    text = "".join(f"{key}  {value} # a comment\n" for key, value in keys.items())
    return text.encode().ljust(keys["HDR_SIZE"], b"\0") + bytes(data)


def guppi_blocks(samples, length, overlap=0, pad_data=False, **cards):
    """`samples` is [channel][time][polarisation][I, Q]. Channels are 1 MHz wide, and a packet holds one sample."""
    channels, total, polarizations, _ = samples.shape
    blocks = []
    for start in range(0, total - length + 1, length - overlap):
        block = samples[:, start : start + length]
        data = (block.swapaxes(0, 1) if cards.get("PKTFMT") == "SIMPLE" else block).tobytes()
        fields = {"BACKEND": "GUPPI", "OBSFREQ": 100, "OBSBW": channels, "TBIN": 1e-6, "OBSNCHAN": channels}
        fields |= {"NPOL": polarizations**2, "NBITS": 8 * samples.itemsize, "BLOCSIZE": len(data), "OVERLAP": overlap}
        fields |= {"PKTSIZE": len(data) // length, "PKTIDX": start, "STT_IMJD": 60000, "STT_SMJD": 3600} | cards
        header = guppi_header(**fields)
        header += b"\0" * (-len(header) % 512 if "DIRECTIO" in cards else 0)
        blocks.append(header + data + b"\0" * (-len(data) % 512 if pad_data else 0))
    return blocks


def packed(codes, bits):
    """The first in the highest bits of a byte."""
    groups = (np.asarray(codes).ravel() % 2**bits).astype("u1").reshape(-1, 8 // bits)
    return (groups << np.arange(8 - bits, -1, -bits, dtype="u1")).sum(axis=1, dtype="u1")


def guppi_header(**cards):
    return ("".join(f"{key:<8}= {value!r:>20}".ljust(80) for key, value in cards.items()) + "END".ljust(80)).encode()


def info(*arguments, **options):
    """The facts that `dechirp info` prints, with its log under "log"."""
    done = run("dechirp", "info", *arguments, **options)
    return {line[:16].strip(): line[18:] for line in done.stdout.splitlines()} | {"log": done.stderr}


def refusal(*arguments, **options):
    return run("dechirp", "info", *arguments, status=2, **options).stderr


@dataclass
class Fed:
    headers: list
    blocks: list
    log: str

    @property
    def values(self):
        """[sample][channel and component]"""
        return np.concatenate(self.blocks)

    @property
    def indices(self):
        return np.concatenate([h["index"] + np.arange(len(b)) for h, b in zip(self.headers, self.blocks, strict=True)])


def feed(context, folder, *arguments, status=0, **options):
    """All that `dechirp feed` sends, up to its `end`."""
    headers, blocks = [], []
    with context.socket(zmq.PULL) as receiver, (folder / "feed.log").open("w+") as log:
        receiver.bind(f"ipc://{folder}/fed")
        command = [BIN / "dechirp", "feed", *map(str, arguments), "--endpoint", f"ipc://{folder}/fed"]
        with subprocess.Popen(command, stderr=log, **options) as process:
            try:
                while not (headers and headers[-1].get("end")):
                    while not receiver.poll(100):
                        assert process.poll() is None or receiver.poll(1000), (folder / "feed.log").read_text()
                    text, samples = receiver.recv_multipart()
                    headers.append(header := json.loads(text))
                    width = header["channels"] * (2 if header["format"][0] == "c" else 1)
                    width *= header.get("spectra", {}).get("count", 1)
                    blocks.append(np.frombuffer(samples, WIRE_TYPES[header["format"][1:]]).reshape(-1, width))
                assert process.wait(PATIENCE_S) == status
            finally:
                process.kill()
    return Fed(headers, blocks, (folder / "feed.log").read_text())


def written(path, data):
    path.write_bytes(data)
    return path


def noise(*shape, dtype="i1"):
    return np.random.default_rng(2).integers(-100, 100, (*shape, 2)).astype(dtype)
