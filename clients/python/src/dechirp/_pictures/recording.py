"""Stretches of a SigMF, WAV, NumPy or raw recording, addressed by the index that detections use."""

import json
import re
import struct
import tarfile
from dataclasses import dataclass, field
from datetime import datetime
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._formats import Format

_WAV_COMPONENTS = {(1, 8): "u8", (1, 16): "i16", (1, 24): "i24", (1, 32): "i32", (3, 32): "f32", (3, 64): "f64"}
_EXTENSIONS = {
    "cu8": (".cu8", ".complex16u"),
    "ci8": (".cs8", ".ci8", ".sc8", ".c8", ".complex16s"),
    "cu16_le": (".cu16", ".complex32u"),
    "ci16_le": (".cs16", ".ci16", ".sc16", ".c16", ".complex32s"),
    "ci32_le": (".cs32", ".ci32", ".sc32"),
    "cf32_le": (".cf32", ".fc32", ".cfile", ".complex"),
    "cf64_le": (".cf64", ".fc64"),
}


@dataclass(frozen=True)
class Capture:
    """Samples without a gap."""

    index: int
    samples: int
    first_byte: int
    epoch: int = 0
    center_frequency_hz: float | None = None


@dataclass(frozen=True)
class Recording:
    data: Path
    format: Format
    channels: int
    captures: list[Capture]
    sample_rate_hz: float | None = None
    metadata: dict[str, Any] = field(default_factory=dict)
    """All of a SigMF recording's."""
    is_24_bit: bool = False
    """Then `format` has 32 bits, of which the file holds the upper three bytes."""

    def locate(self, index: int, epoch: int) -> Capture:
        """The capture nearest to `index`. The epoch only decides between equals, since a dump keeps the service's."""

        def distance(capture: Capture) -> int:
            return max(capture.index - index, index - (capture.index + capture.samples - 1), 0)

        return min(self.captures, key=lambda capture: (distance(capture), capture.epoch != epoch))

    def read(self, first: int, count: int, epoch: int, *, remove_mean: bool = True) -> NDArray[np.complex64]:
        """Returns [channel][sample], with zeros where there are no samples."""
        samples = np.full((self.channels, count), np.nan, np.complex64)
        for capture in self.captures:
            start, stop = max(first, capture.index), min(first + count, capture.index + capture.samples)
            if capture.epoch == epoch and start < stop:
                samples[:, start - first : stop - first] = self._unpack(capture, start - capture.index, stop - start).T
        valid = np.abs(samples) < 1e10
        samples[~valid] = 0
        if remove_mean:
            samples -= valid * samples.sum(axis=1, keepdims=True) / np.maximum(valid.sum(axis=1, keepdims=True), 1)
        return samples

    def _unpack(self, capture: Capture, skipped: int, count: int) -> NDArray[Any]:
        width = 3 if self.is_24_bit else self.format.component.itemsize
        sample_bytes = width * self.format.components * self.channels
        stored = np.fromfile(self.data, "u1", count * sample_bytes, offset=capture.first_byte + skipped * sample_bytes)
        if self.is_24_bit:
            stored = np.pad(stored.reshape(-1, 3), [(0, 0), (1, 0)])
        values = stored.view(self.format.component).astype(np.float32).reshape(count, -1)
        return values.view(np.complex64) if self.format.is_complex else values


def format_in_name(path: Path) -> str | None:
    """What an extension says of bare samples."""
    return next((name for name, extensions in _EXTENSIONS.items() if path.suffix.lower() in extensions), None)


def open_recording(path: Path, format: str | None, channels: int) -> Recording:
    """`format` and `channels` describe bare samples. A real `format` makes a stereo WAV two real channels."""
    try:
        if path.suffix in (".sigmf-meta", ".sigmf-data") or (not path.exists() and Path(f"{path}.sigmf-meta").exists()):
            return _open_sigmf_pair(Path(re.sub(r"\.sigmf-(meta|data)$", "", str(path)) + ".sigmf-meta"))
        if path.suffix == ".sigmf":
            return _open_sigmf_archive(path)
        with path.open("rb") as file:
            start = file.read(80)
        if start[:4] in (b"RIFF", b"RF64"):
            return _open_wav(path, format)
        if start.startswith(b"\x93NUMPY"):
            return _open_npy(path)
    except (LookupError, TypeError, StopIteration, json.JSONDecodeError, struct.error, tarfile.TarError) as error:
        raise ValueError(f"{path} has a damaged header ({error!r}). See what `dechirp info` says of it.") from None
    if len(start) == 80 and all(32 <= letter < 127 or letter in b"\t\r\n" for letter in start) and b"  " in start:
        raise ValueError(f"{path} starts with text, as PSRDADA and GUPPI do. Plots need SigMF, WAV, NumPy or raw.")
    if start.startswith(b"\x09\x07\x02\x00") or path.suffix in (".sdriq", ".gz", ".xz", ".bz2", ".zst"):
        raise ValueError(f"{path} holds more than bare samples. Plots need SigMF, WAV, NumPy or raw.")
    return _open_raw(path, format, channels)


def _sample_bytes(format: Format, channels: int) -> int:
    if channels < 1:
        raise ValueError(f"A recording cannot have {channels} channels.")
    return format.component.itemsize * format.components * channels


def _frequency_in_name(path: Path) -> float | None:
    """As SDR# and HDSDR write it, or as rtl_433 and others do just before the rate."""
    match = re.search(r"_(\d+)(k?)Hz", path.name) or re.search(
        r"[_-](\d+(?:\.\d+)?)([MG])(?:Hz)?[_-][\d.]+(?:k\b|[kM][Ss]ps)", path.name
    )
    return float(match[1] + {"": "", "k": "e3", "M": "e6", "G": "e9"}[match[2]]) if match else None


def _open_raw(path: Path, name: str | None, channels: int) -> Recording:
    center_hz, rate_hz = _frequency_in_name(path), None
    if gqrx := re.search(r"gqrx_\d{8}_\d{6}_(\d+)_(\d+)_fc", path.name):
        name, center_hz, rate_hz = "cf32_le", float(gqrx[1]), float(gqrx[2])
    if name is None:
        raise ValueError(f"{path} does not state its format. Give the configuration, or set input.format.")
    format = Format.parse(name)
    capture = Capture(0, path.stat().st_size // _sample_bytes(format, channels), 0, 0, center_hz)
    return Recording(path, format, channels, [capture], rate_hz)


def _open_npy(path: Path) -> Recording:
    array = np.load(path, mmap_mode="r")
    if array.dtype.kind != "c" or array.ndim not in (1, 2) or len(array) < max(array.shape) or np.isfortran(array):
        raise ValueError(f"{path} can be plotted only if it is complex, and stored as (samples) or (samples, inputs).")
    format = Format.parse(f"cf{4 * array.itemsize}_{'be' if array.dtype.str[0] == '>' else 'le'}")
    capture = Capture(0, len(array), array.offset, 0, _frequency_in_name(path))
    return Recording(path, format, array.shape[1] if array.ndim == 2 else 1, [capture])


def _open_wav(path: Path, name: str | None) -> Recording:
    chunks: dict[bytes, bytes] = {}
    with path.open("rb") as file:
        file.seek(12)
        while (header := struct.unpack("<4sI", file.read(8)))[0] != b"data":
            following = file.tell() + header[1] + header[1] % 2
            chunks[header[0]] = file.read(min(header[1], 4096))
            file.seek(following)
        first_byte = file.tell()

    tag, tracks, rate_hz, _, _, bits = struct.unpack_from("<HHIIHH", chunks[b"fmt "])
    if tag == 0xFFFE:
        (tag,) = struct.unpack_from("<H", chunks[b"fmt "], 24)
    if (tag, bits) not in _WAV_COMPONENTS or tracks == 0:
        raise ValueError(f"{path} has {tracks} channel(s) of WAV encoding {tag}, {bits} bits. Convert it to PCM.")
    is_complex = tracks % 2 == 0 and (tracks == 2 if name is None else Format.parse(name).is_complex)
    format = Format.parse(("c" if is_complex else "r") + _WAV_COMPONENTS[tag, bits].replace("24", "32"))

    center_hz = _frequency_in_name(path)
    auxi = chunks.get(b"auxi", b"")
    if text := re.search(rb'RadioCenterFreq="(\d+)"', auxi.replace(b"\0", b"")):
        center_hz = float(text[1])
    elif len(auxi) >= 36 and not auxi.lstrip(b"\xff\xfe\xef\xbb\xbf").startswith(b"<"):
        center_hz = struct.unpack_from("<I", auxi, 32)[0] or center_hz

    # The header's size is often wrong, and a chunk after the samples can only add a little noise to a picture's edge.
    samples = (path.stat().st_size - first_byte) // (tracks * bits // 8)
    capture = Capture(0, samples, first_byte, 0, center_hz)
    return Recording(path, format, tracks // format.components, [capture], rate_hz, is_24_bit=bits == 24)


def _open_sigmf_pair(path: Path) -> Recording:
    metadata = json.loads(path.read_bytes())
    data = path.with_name(metadata["global"].get("core:dataset", path.with_suffix(".sigmf-data").name))
    return _open_sigmf(metadata, data, 0, data.stat().st_size)


def _open_sigmf_archive(path: Path) -> Recording:
    with tarfile.open(path, "r:") as archive:
        member = next(member for member in archive if member.name.endswith(".sigmf-meta"))
        data = archive.getmember(member.name.removesuffix("meta") + "data")
    with path.open("rb") as file:
        file.seek(member.offset_data)
        return _open_sigmf(json.loads(file.read(member.size)), path, data.offset_data, data.size)


def _gap(before: dict[str, Any], capture: dict[str, Any], rate_hz: float) -> int:
    """The samples that their times show to be missing between two captures, with the allowance that `search` makes."""
    try:
        elapsed = datetime.fromisoformat(capture["core:datetime"]) - datetime.fromisoformat(before["core:datetime"])
    except (KeyError, TypeError, ValueError):
        return 0
    stored = capture["core:sample_start"] - before["core:sample_start"]
    missing: float = elapsed.total_seconds() * rate_hz - stored
    allowed_s = 2e-3 if "." in before["core:datetime"] + capture["core:datetime"] else 0.9
    return round(missing) if missing > allowed_s * rate_hz + 200e-6 * stored + 1.5 else 0


def _open_sigmf(metadata: dict[str, Any], data: Path, first_byte: int, size: int) -> Recording:
    facts = metadata["global"]
    format, channels = Format.parse(facts["core:datatype"]), facts.get("core:num_channels", 1)
    sample_bytes = _sample_bytes(format, channels)
    entries = sorted(metadata.get("captures") or [{"core:sample_start": 0}], key=lambda each: each["core:sample_start"])
    # The specification counts from core:offset, and some writers from 0.
    offset = facts.get("core:offset", 0)
    origin = offset if entries[0]["core:sample_start"] >= offset else 0
    size -= facts.get("core:trailing_bytes", 0) + sum(entry.get("core:header_bytes", 0) for entry in entries)
    stored = size // sample_bytes
    starts = [min(entry["core:sample_start"] - origin, stored) for entry in entries]

    captures: list[Capture] = []
    gaps = [0, *(_gap(*pair, facts.get("core:sample_rate", 0)) for pair in pairwise(entries))]
    for entry, gap, start, stop in zip(entries, gaps, starts, [*starts[1:], stored], strict=True):
        first_byte += entry.get("core:header_bytes", 0)
        last = captures[-1] if captures else Capture(offset + start, 0, 0)
        center_hz = entry.get("core:frequency", last.center_frequency_hz)
        index = entry.get("core:global_index", last.index + last.samples + gap)
        is_new = bool(captures) and (index < last.index + last.samples or center_hz != last.center_frequency_hz)
        captures.append(Capture(index, stop - start, first_byte + start * sample_bytes, last.epoch + is_new, center_hz))
    return Recording(data, format, channels, captures, facts.get("core:sample_rate"), metadata)
