"""The engine in the caller's process."""

import atexit
import contextlib
import difflib
import logging
import os
import re
import threading
import tomllib
import weakref
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, Self, SupportsIndex, overload

import numpy as np
from numpy.typing import NDArray

from ._formats import Format, check_layout, natural_format, to_wire
from ._link import FilePath, log
from ._messages import Detection, Profile, Signal, parse_detection, parse_profile, parse_signal
from ._sender import LAST_INDEX, LAST_TIME_NS, finite, whole
from ._toml import toml_document, toml_value

Config = FilePath | Mapping[str, Any]

_KEYS = {
    "input": "format sample_rate_hz center_frequency_hz channels sideband buffer_s history_s on_overload busy_poll "
    "endpoint socket bind framing topic samples_per_item max_message_bytes server_key spectra observation "
    "recorded_samples allowed_senders interface reorder_packets byte_order bits stream_id thread_ids header_bytes "
    "counter",
    "compute": "backend device threads compare failover timeout_s build_timeout_s retry_s",
}
# Any other keyword of `search` is the search's.
TABLE_OF_KEY = {key: table for table, keys in _KEYS.items() for key in keys.split()}
# An array goes in pieces, so that one that has to be converted is never in memory twice.
_PIECE_BYTES = 16 << 20
_KEPT_PROFILES = 1024

_live: "weakref.WeakSet[Pipeline]" = weakref.WeakSet()
_exiting = threading.Event()
_warned: set[str] = set()


@dataclass(frozen=True, kw_only=True)
class Report:
    """What a Pipeline takes and runs on, and what became of its samples: received = processed + dropped + pending."""

    format: str
    channels: int
    backend: str
    device: str
    samples_received: int
    samples_processed: int
    samples_dropped: int
    samples_pending: int
    samples_lost: int
    """In gaps: they were never received."""
    peaks_overflowed: int
    """The weakest peaks of lists that were full."""
    detections_capped: int
    """Withheld by `max_detections_per_s`."""
    confirmations_skipped: int
    """Bright rows beyond the screen's budget, which were not searched. Any strong signal causes some."""
    frequency_channels: int = 0
    """In each spectrum; 0 for the voltages of one band."""
    signals_cut_short: int = 0
    """Ended early, because too many were open at once."""


class Pipeline:
    """Searches a stream block by block, in this process. It drops nothing: a call lasts as long as its work does.

    `config` is a TOML file or a dict of the same tables; or name a `preset`. `overrides` are those of --set, such as
    "compute.backend=cpu", and `stream` names a [[stream]] if there are several. With a `recording`, what that states of
    the stream outranks [input], and `end` searches it. Wrong input raises ValueError. Calls release the GIL, stop on
    Ctrl-C, and take turns if several threads make them.
    """

    def __init__(
        self,
        config: Config | None = None,
        *,
        preset: str | None = None,
        overrides: Sequence[str] = (),
        stream: str | None = None,
        recording: FilePath | None = None,
    ) -> None:
        _require_engine()
        import _dechirp

        if (config is None) == (preset is None) or "" in (config, preset):
            raise ValueError("Give either a configuration or a preset.")
        is_tables = isinstance(config, Mapping)
        file = b"" if config is None or is_tables else _path("config", config)
        toml = toml_document(dict(config.items())) if isinstance(config, Mapping) else ""
        assignments = [os.fsencode(each) for each in _texts(overrides)]
        chosen = str(preset or "").encode(), toml.encode(), assignments, str(stream or "").encode()
        source = None if recording is None else _path("recording", recording)

        self._process = os.getpid()
        self._lock = threading.RLock()
        self._busy = False
        self._closing = closing = threading.Event()
        self._engine: _dechirp.Pipeline | None = None
        self._found: list[str] = []
        self._joined: list[str] = []
        self._signals: list[str] = []
        self._profiles: deque[Profile] = deque(maxlen=_KEPT_PROFILES)
        _live.add(self)
        with self._turn(warn_once=True):
            # The check must not refer to the pipeline, which could then never be collected.
            self._engine = _dechirp.Pipeline(file, *chosen, source, lambda: _check(closing))
            self._report = Report(**self._engine.report())
        self._format = Format.parse(self._report.format)

    def push(
        self,
        samples: NDArray[Any],
        *,
        index: SupportsIndex | None = None,
        time_ns: SupportsIndex | None = None,
        center_frequency_hz: float | None = None,
    ) -> list[Detection]:
        """Searches an array of any length, and returns the detections that it completes. It may then be reused.

        The array and the keywords are those of `Sender.send`. If a call is interrupted, `report` tells how much it
        took, and the next call returns what it found.
        """
        with _as_value_error():
            samples = np.asarray(samples)
            pieces = _pieces(samples, self._format, self._report.channels, self._report.frequency_channels)
            first = None if index is None else whole("index", index, 0, LAST_INDEX)
            stamp = None if time_ns is None else whole("time_ns", time_ns, 0, LAST_TIME_NS)
            center_hz = finite("center_frequency_hz", center_frequency_hz)
        with self._turn():
            assert self._engine is not None
            for piece in pieces:
                self._found += self._engine.push(piece, first, stamp, center_hz)
                self._joined += self._engine.signals()
                first = stamp = None
            return self._hand_over()

    def end(self) -> list[Detection]:
        """Searches all that is held, and closes the epoch. The next sample has the index 0."""
        with self._turn():
            assert self._engine is not None
            self._found += self._engine.end()
            self._joined += self._engine.signals()
            return self._hand_over()

    def signals(self) -> list[Signal]:
        """The signals that the last `push` or `end` reported: those that ended, and every 5 s those still `open`."""
        return [parse_signal(line) for line in self._signals]

    def profiles(self) -> list[Profile]:
        """The folded profiles since the last call, or the latest 1,024. Not only those of detections."""
        with self._lock:
            return [self._profiles.popleft() for _ in range(len(self._profiles))]

    def report(self) -> Report:
        """The counts so far, or the last ones once it is closed."""
        if not self._closing.is_set():
            with self._turn():
                assert self._engine is not None
                self._report = Report(**self._engine.report())
        return self._report

    def close(self) -> None:
        """Frees the device and the threads, without searching what is held. It stops a call in another thread."""
        self._closing.set()
        if os.getpid() != self._process:
            return
        with self._lock:
            # Only a signal handler can find it busy. The call that it interrupted comes back here.
            if self._engine is not None and not self._busy:
                engine, self._engine = self._engine, None
                self._report = Report(**engine.report())
                engine.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *details: object) -> None:
        self.close()

    @contextlib.contextmanager
    def _turn(self, *, warn_once: bool = False) -> Iterator[None]:
        if os.getpid() != self._process:
            raise ValueError("The Pipeline belongs to the process that made it. Make another in this one.")
        with self._lock:
            _check(self._closing)
            if self._busy:
                raise ValueError("The Pipeline is in the middle of a call on this thread.")
            try:
                self._busy = True
                yield
            except ValueError as error:
                # The caller wrote no text for a line's number to refer to.
                raise ValueError(re.sub(r"<configuration>(:\d+)?: ", "", str(error))) from None
            finally:
                self._busy = False
                if self._closing.is_set():
                    self.close()
                _relay_log(warn_once)

    def _hand_over(self) -> list[Detection]:
        found = [parse_detection(line) for line in self._found]
        self._found, self._joined, self._signals = [], [], self._joined
        assert self._engine is not None
        profiles = [parse_profile(line) for line in self._engine.take_profiles()]
        self._profiles += profiles
        for profile in profiles:
            found = [replace(each, profile=profile) if profile.is_of(each) else each for each in found]
        return found


@overload
def search(x: NDArray[Any] | FilePath, *, signals: Literal[False] = False, **keys: Any) -> list[Detection]: ...
@overload
def search(x: NDArray[Any] | FilePath, *, signals: Literal[True], **keys: Any) -> list[Signal]: ...
def search(
    x: NDArray[Any] | FilePath,
    *,
    signals: bool = False,
    config: Config | None = None,
    preset: str | None = None,
    overrides: Sequence[str] = (),
    stream: str | None = None,
    **keys: Any,
) -> list[Detection] | list[Signal]:
    """Returns the detections in an array, as `Sender.send` takes it, or in the recording at a path; or its `signals`.

    The keywords are the keys of [input], [compute] and one [[search]], whose `name` defaults to its `kind`. Given a
    `config` or a `preset`, they override it, and a search's keys apply to all of its searches. `stream` names a
    [[stream]] if there are several. Wrong input raises ValueError. The call releases the GIL, and stops on Ctrl-C.
    """
    _require_engine()
    recording = x if isinstance(x, str | os.PathLike) else None
    keys = {key: value for key, value in keys.items() if value is not None}
    own = {key: value for key, value in keys.items() if key not in TABLE_OF_KEY}
    places = {key: [table] for key, table in TABLE_OF_KEY.items() if key in keys}
    with _as_value_error():
        samples = np.asarray(x) if recording is None else None
        if config is None and preset is None:
            name = own["kind"] if isinstance(own.get("kind"), str) and own["kind"].isidentifier() else "search"
            config = {"search": [{"name": name} | own]}
            if samples is not None and "format" not in keys:
                config["input"] = {"format": _format_of(samples, "spectra" in keys)}
        elif own:
            places |= dict.fromkeys(own, [f"search.{name}" for name in _search_names(config, preset)])
        if samples is not None:
            facts = {key: value for key, value in _facts_of(samples, keys).items() if key not in keys}
            keys |= facts
            places |= dict.fromkeys(facts, ["input"])

    # As on the command line, a keyword outranks what a recording states.
    assignments = []
    for key, tables in places.items():
        if not key.isidentifier():
            raise ValueError(f"{key!r} is an unknown key.")
        assignments += [f"{table}.{key}={toml_value(keys[key], key)}" for table in tables]
    try:
        overrides = [*_texts(overrides), *assignments]
        pipeline = Pipeline(config, preset=preset, overrides=overrides, stream=stream, recording=recording)
    except ValueError as error:
        raise ValueError(_in_keywords(str(error), assignments, own)) from None
    with pipeline:
        found = [] if samples is None else pipeline.push(samples)
        joined = pipeline.signals() if signals else []
        found += pipeline.end()
        return [each for each in joined + pipeline.signals() if not each.open] if signals else found


def _format_of(samples: NDArray[Any], are_spectra: bool) -> str:
    try:
        return natural_format(samples, are_spectra).name
    except TypeError:
        remedy = 'a conversion, such as .astype("float32")' if are_spectra else 'a format, such as format="ci16_le"'
        raise ValueError(f"An array of {samples.dtype} needs {remedy}.") from None


def _facts_of(samples: NDArray[Any], keys: Mapping[str, Any]) -> dict[str, Any]:
    """The keys of [input] that an array states, as a recording would."""
    facts: dict[str, Any] = {}
    is_series = (
        isinstance(keys.get("spectra"), Mapping) and keys["spectra"].get("count") == keys.get("channels", 1) == 1
    )
    if samples.ndim > 0 and len(samples) > 0 and (samples.ndim > 1 or samples.dtype.kind in "cf" or is_series):
        facts["recorded_samples"] = len(samples)
    if "spectra" in keys and "format" not in keys:
        facts["format"] = _format_of(samples, are_spectra=True)
    return facts


def _require_engine() -> None:
    try:
        import _dechirp  # noqa: F401
    except ModuleNotFoundError:
        raise ImportError(
            "This is dechirp's pure-Python client, which has no engine to search with. Get both with `pip install .` "
            "at the top of the repository, or from its git URL without #subdirectory."
        ) from None


@contextlib.contextmanager
def _as_value_error() -> Iterator[None]:
    try:
        yield
    except (TypeError, OverflowError) as error:
        raise ValueError(str(error)) from None


def _texts(overrides: Sequence[str]) -> list[str]:
    if not isinstance(overrides, list | tuple) or not all(isinstance(each, str) for each in overrides):
        raise ValueError(f'overrides is {overrides!r:.80}, but must be a list such as ["compute.backend=cpu"].')
    return list(overrides)


def _path(name: str, value: object) -> bytes:
    if not isinstance(value, str | os.PathLike) or b"\0" in (path := os.fsencode(value)):
        raise ValueError(f"{name} is {value!r:.80}, which is not a path.")
    return path


def _pieces(samples: NDArray[Any], format: Format, channels: int, frequencies: int) -> Iterator[NDArray[np.uint8]]:
    """Checks the whole array at once. What is already laid out as the format says is not copied."""
    check_layout(samples, format, channels, frequencies)
    rows = max(len(samples), 1)
    # A flat array may only be cut between samples.
    width = channels * max(frequencies, 1) * format.components if samples.ndim == 1 else 1
    step = width * max(_PIECE_BYTES * rows // max(samples.nbytes * width, 1), 1)
    return (
        to_wire(samples[start : start + step], format, channels, frequencies).reshape(-1).view(np.uint8)
        for start in range(0, rows, step)
    )


def _search_names(config: Config | None, preset: str | None) -> list[str]:
    """A stand-in if the configuration cannot be read, which the engine will then refuse with the reason."""
    import _dechirp

    try:
        if config is None:
            config = tomllib.loads(_dechirp.preset_text(str(preset)))
        elif not isinstance(config, Mapping):
            config = tomllib.loads(Path(config).read_text(encoding="utf-8-sig"))
        return [each["name"] for each in config["search"]]
    except (OSError, LookupError, TypeError, ValueError):
        return ["NAME"]


def _in_keywords(message: str, assignments: Sequence[str], own: Mapping[str, Any]) -> str:
    """The engine's message without the --set that stood for a keyword, and with a hint from the other tables' keys."""
    for assignment in assignments:
        message = message.removeprefix(f"--set {assignment}: ")
    for key in own:
        near = difflib.get_close_matches(key, TABLE_OF_KEY, n=1, cutoff=0.7)
        if near and f": {key} is an unknown key" in message and "Did you mean" not in message:
            return f'{message.splitlines()[0]}\nDid you mean "{near[0]}"?'
    return message


def _check(closing: threading.Event) -> None:
    if _exiting.is_set() and threading.current_thread() is not threading.main_thread():
        raise SystemExit
    if closing.is_set():
        raise ValueError("The Pipeline is closed.")


def _relay_log(warn_once: bool) -> None:
    """With `warn_once`, what every new pipeline would say again, such as that there is no GPU, is only information."""
    import _dechirp

    for level, text in _dechirp.take_log():
        log.log(logging.INFO if warn_once and text in _warned else level, "%s", text)
        if warn_once and level > logging.INFO:
            _warned.add(text)


@atexit.register
def _close_all() -> None:
    """A daemon thread must be out of the engine before the interpreter goes, and a device freed before its driver."""
    _exiting.set()
    for pipeline in list(_live):
        pipeline.close()
