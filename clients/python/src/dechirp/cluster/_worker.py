"""The tasks that run on a Dask worker."""

import contextlib
import fcntl
import hashlib
import itertools
import logging
import os
import tempfile
import threading
import tomllib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from .. import __version__
from .._link import log
from .._pipeline import _check, _require_engine

_Result = TypeVar("_Result")


@dataclass(frozen=True, kw_only=True)
class Order:
    """What the shards of all recordings share. It has exactly one of `file`, `preset` and `toml`."""

    file: bytes
    preset: str
    toml: str
    overrides: tuple[str, ...]
    stream: str
    by: str
    folder: Path | None

    def text(self) -> bytes:
        """Empty if it cannot be read, which the engine will then refuse with the reason."""
        with contextlib.suppress(OSError):
            return Path(os.fsdecode(self.file)).read_bytes() if self.file else self.toml.encode()
        return b""

    def compute(self) -> dict[str, Any]:
        """The keys of [compute] that the user has set."""
        keys: dict[str, Any] = {}
        with contextlib.suppress(ValueError, TypeError):
            keys |= tomllib.loads(self.text().decode("utf-8-sig")).get("compute", {})
        for key, _, value in (assignment.partition("=") for assignment in self.overrides):
            if key.startswith("compute."):
                keys[key.removeprefix("compute.").strip()] = value.strip("\"' ")
        return keys


@dataclass(frozen=True)
class Searched:
    part: bytes
    warnings: list[str]


@dataclass
class _Seat:
    """A worker searches one shard at a time, always on the same device."""

    threads: int
    turn: threading.Lock = field(default_factory=threading.Lock)
    devices: dict[tuple[int, ...], int] = field(default_factory=dict)


_seats: dict[str, _Seat] = {}
_never = threading.Event()


def unless_refused(task: Callable[..., _Result], *arguments: Any) -> _Result | ValueError:
    """Wrong input is a result. Were it raised, Dask would try the task again, and log every try."""
    try:
        return task(*arguments)
    except ValueError as refusal:
        return refusal.with_traceback(None)


def search_shard(order: Order, recording: bytes, is_readable: bool, index: int, count: int) -> Searched:
    """If the client can read the recording and this worker cannot, that is no wrong input: it raises OSError."""
    _require_engine()
    import _dechirp

    if is_readable:
        os.close(os.open(recording, os.O_RDONLY))
    kept = order.folder and order.folder / f"{_name_of(order, recording)}.{index}-of-{count}.part"
    damage = []
    if kept and kept.exists():
        with contextlib.suppress(OSError):
            part = kept.read_bytes()
            if kept.with_suffix(".sha256").read_bytes() == _checksum(part):
                return Searched(part, [])
        damage.append(f"{kept} was damaged, so its shard was searched again")
    with _turn() as (seat, warnings):
        config = order.file, order.preset.encode(), order.toml.encode(), _overrides(order, seat), order.stream
        part = _dechirp.search_shard(*config, recording, f"{index}/{count}", order.by, lambda: _check(_never))
    if kept:
        # The checksum goes first, so that no part is ever without one.
        _write_whole(kept.with_suffix(".sha256"), _checksum(part))
        _write_whole(kept, part)
    return Searched(part, damage + warnings)


def merge_shards(order: Order, signals: bool, results: Sequence[Searched | ValueError]) -> tuple[list[str], list[str]]:
    """The lines of `dechirp merge`, and the warnings of the shards and of the merge, each once."""
    _require_engine()
    import _dechirp

    shards = []
    for result in results:
        if isinstance(result, ValueError):
            raise result
        shards.append(result)
    with tempfile.TemporaryDirectory(prefix="dechirp-") as folder, _turn() as (seat, warnings):
        paths = [Path(folder, f"shard-{index}") for index in range(len(shards))]
        for path, shard in zip(paths, shards, strict=True):
            path.write_bytes(shard.part)
        compute = [each for each in _overrides(order, seat) if each.startswith(b"compute.")]
        lines = _dechirp.merge_parts([os.fsencode(path) for path in paths], compute, signals, lambda: _check(_never))
    return lines, list(dict.fromkeys(itertools.chain(*(shard.warnings for shard in shards), warnings)))


@contextlib.contextmanager
def _turn() -> Iterator[tuple[_Seat, list[str]]]:
    """Gives this worker's seat, and a list that afterwards holds the engine's warnings."""
    import _dechirp
    from distributed import get_worker

    worker = get_worker()
    seat = _seats.setdefault(worker.id, _Seat(worker.state.nthreads))
    warnings: list[str] = []
    with seat.turn:
        try:
            yield seat, warnings
        finally:
            for level, text in _dechirp.take_log():
                if level >= logging.WARNING:
                    warnings.append(text)
                else:
                    log.log(level, "%s", text)


def _overrides(order: Order, seat: _Seat) -> list[bytes]:
    return [os.fsencode(each) for each in (*order.overrides, *_placement(order.compute(), seat))]


def _placement(compute: dict[str, Any], seat: _Seat) -> list[str]:
    """The overrides that keep a search to its worker's threads and GPU, where the user has not chosen."""
    import _dechirp

    overrides = [] if "threads" in compute else [f"compute.threads={seat.threads}"]
    backend = compute.get("backend", "auto")
    if "device" in compute or backend not in ("auto", "opencl"):
        return overrides
    fit = _dechirp.fit_devices()
    devices = tuple(index for index, is_gpu in fit if is_gpu) or tuple(index for index, _ in fit if backend == "opencl")
    if len(devices) < 2:
        return overrides
    if devices not in seat.devices:
        seat.devices[devices] = _claim(devices)
    return [*overrides, f"compute.device={seat.devices[devices]}"]


def _claim(devices: Sequence[int]) -> int:
    """The first that the fewest of this host's workers have. A claim is a lock, and so ends with its process."""
    visible = repr([os.environ.get(f"{maker}_VISIBLE_DEVICES") for maker in ("CUDA", "ROCR")])
    stem = Path(tempfile.gettempdir(), f"dechirp-{os.getuid()}-{hashlib.sha256(visible.encode()).hexdigest()[:8]}")
    for place, device in enumerate(itertools.cycle(devices)):
        descriptor = os.open(f"{stem}-{place}.lock", os.O_CREAT | os.O_RDWR | os.O_NOFOLLOW, 0o600)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return device
        except BlockingIOError:
            os.close(descriptor)
    raise ValueError("There is no device to claim.")


def _name_of(order: Order, recording: bytes) -> str:
    """It changes with whatever would change the results, so that a resumed run takes no stale shard."""
    import _dechirp

    # The turn drops the recording's warnings, which its search gives again.
    with _turn():
        files = _dechirp.files_of_recording(recording)
    stamps = []
    for file in files:
        with contextlib.suppress(OSError):
            status = os.stat(file)
            stamps.append((file, status.st_size, status.st_mtime_ns))
    overrides = [each for each in order.overrides if not each.startswith("compute.")]
    facts = __version__, recording, stamps, order.file, order.text(), order.preset, overrides, order.stream, order.by
    return f"{os.fsdecode(os.path.basename(recording)[:100])}.{hashlib.sha256(repr(facts).encode()).hexdigest()[:16]}"


def _checksum(part: bytes) -> bytes:
    """The merge checks parts too, but by then the shard's task is over."""
    return f"{hashlib.sha256(part).hexdigest()}\n".encode()


def _write_whole(path: Path, data: bytes) -> None:
    """A worker that is killed meanwhile leaves no half of it under that name."""
    draft = path.with_name(f".{os.urandom(8).hex()}.draft")
    try:
        with draft.open("xb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
