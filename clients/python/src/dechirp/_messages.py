"""What the service publishes. The attributes are the fields of docs/messages.md."""

import dataclasses
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from ._pictures.powers import Comparison
    from ._pictures.scene import Scene


@dataclass(frozen=True, kw_only=True, eq=False)
class Message:
    """A message on a topic that this version does not know is just this."""

    topic: str
    seq: int = 0
    run: int | None = None
    """Changes when the service restarts. An older service and `dechirp search` state none."""
    missed: int = 0
    """How many messages on this topic were lost just before this one."""
    fields: dict[str, Any] = field(repr=False)
    """The whole JSON object, with any fields that are newer than this version."""
    payload: tuple[bytes, ...] = field(default=(), repr=False)
    """The parts that follow the object."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Detection(Message):
    """Each kind of search has a subclass. A kind that this version does not know is just this."""

    search: str
    kind: str
    epoch: int
    index: int
    time_s: float
    time_ns: int | None = None
    snr_db: float
    log10_p: float
    valid_fraction: float
    veto: str | None = None
    """Why it is taken for interference. Only a search with `keep_vetoed` gives such detections."""
    sigma: float | None = None
    """The signal's excess over the noise's standard deviation. An older service states none."""
    stream: str = "input"
    members: dict[str, int] | None = None
    """From a search of spectra, the cells that were joined: their `count`, best `trial`, `first` and `last` sample."""
    profile: "Profile | None" = field(default=None, repr=False)
    """From a search in this process that folds what it finds."""

    def __init_subclass__(cls, kind: str | None = None) -> None:
        """`class Name(Detection, kind="name")` has detections of that kind parsed as Name."""
        super().__init_subclass__()
        if kind is not None:
            _DETECTIONS[kind] = cls

    def _keys_to_fold(self) -> dict[str, Any] | None:
        """For a kind that is drawn by its profile, the keys of a search that folds this one alone."""
        return None

    def _picture(self, scene: "Scene") -> "Comparison":
        """What dechirp-plot draws. Each kind has its own."""
        raise ValueError(f"This version cannot draw a detection of the kind {self.kind!r}. Install a newer one.")


@dataclass(frozen=True, kw_only=True, eq=False)
class Signal(Message):
    """The detections of one search that one emitter caused, joined. What only some kinds report is in `fields`."""

    search: str
    id: int
    """Counts the signals of its search, and stays the same from one report to the next."""
    class_: str
    """One of carrier, chirp, sweeps, pulse and match, or the kind of its search."""
    open: bool
    """It still lasts, and will be reported again."""
    epoch: int
    index: int
    samples: int
    time_ns: int | None = None
    start_s: float
    duration_s: float
    frequency_hz: float
    bandwidth_hz: float
    rate_hz_per_s: float | None = None
    period_s: float | None = None
    count: int | None = None
    snr_db: float
    sigma: float
    log10_p: float
    detections: int
    stream: str = "input"
    track: list[list[float]] = field(repr=False)
    """Points of [time_s, frequency_hz]. For sweeps, each two of them are the ends of one straight stretch."""
    replica: str | None = None
    doppler_hz: float | None = None
    delay_s: float | None = None
    cn0_db_hz: float | None = None
    dm: float | None = None


@dataclass(frozen=True, kw_only=True, eq=False)
class Array(Message):
    """A search's powers, [trial][column], or the input's spectrum, [column], which has no `search`."""

    values: NDArray[np.float32] = field(repr=False)
    search: str | None = None
    trials: list[float] | None = None
    replicas: list[str] | None = None
    epoch: int
    index: int
    index_step: int
    time_s: float
    time_ns: int | None = None
    sample_rate_hz: float
    center_frequency_hz: float
    first_frequency_hz: float | None = None
    bin_hz: float | None = None
    stream: str = "input"

    @property
    def frequencies_hz(self) -> NDArray[np.float64]:
        """The sky frequency of each column of a spectrum, or of a search whose columns are frequencies."""
        if self.first_frequency_hz is None or self.bin_hz is None:
            raise ValueError(f"The columns of {self.topic} are times. Use times_s.")
        return self.first_frequency_hz + self.bin_hz * np.arange(self.values.shape[-1], dtype=np.float64)

    @property
    def times_s(self) -> NDArray[np.float64]:
        """The stream time at which each column starts, for a search whose columns are times."""
        if self.bin_hz is not None:
            raise ValueError(f"The columns of {self.topic} are frequencies. Use frequencies_hz.")
        return (self.index + self.index_step * np.arange(self.values.shape[-1], dtype=np.float64)) / self.sample_rate_hz


@dataclass(frozen=True, kw_only=True, eq=False)
class Profile(Message):
    """A span, folded at one period. The pulse is in the middle of each row, and noise has a deviation of 1."""

    search: str
    epoch: int
    index: int
    time_s: float
    time_ns: int | None = None
    duration_s: float
    open: bool
    """Its span goes on, and a later profile will replace it."""
    period_s: float
    dm: float
    sigma: float
    width_s: float
    veto: str | None = None
    values: NDArray[np.float32] = field(repr=False)
    """[phase]"""
    by_time: NDArray[np.float32] = field(repr=False)
    """[equal part of the duration][phase]"""
    by_frequency: NDArray[np.float32] = field(repr=False)
    """[sub-band][phase]. A time series has no rows."""
    frequencies_hz: list[float] = field(repr=False)
    stream: str = "input"

    def is_of(self, detection: Detection) -> bool:
        return all(
            self.fields[key] == detection.fields.get(key) for key in ("search", "stream", "epoch", "index", "period_s")
        )


@dataclass(frozen=True, kw_only=True, eq=False)
class Event(Message):
    kind: str
    epoch: int
    index: int
    samples: int | None = None
    center_frequency_hz: float | None = None
    detail: str | None = None
    stream: str = "input"


@dataclass(frozen=True, kw_only=True, eq=False)
class Status(Message):
    """The accounting of samples, and the service's health. The rest is in `fields`."""

    backend: str
    device: str
    epoch: int
    healthy: bool
    samples_received: int
    samples_processed: int
    samples_dropped: int
    samples_pending: int
    samples_lost: int
    messages_rejected: int
    latency_us: dict[str, float]
    streams: list[dict[str, Any]] = field(default_factory=list, repr=False)
    """Each stream's own status, with its `name`."""


_M = TypeVar("_M", bound=Message)
_DETECTIONS: dict[object, type[Detection]] = {}
_TOPICS: dict[str, type[Message]] = {"event": Event, "status": Status}


def _build(kind: type[_M], topic: str, fields: dict[str, Any], **own: Any) -> _M:
    names = {each.name for each in dataclasses.fields(kind)} - {"topic", "fields", "missed", "payload"}
    known = {name: value for name, value in fields.items() if name in names}
    return kind(topic=topic, fields=fields, **(known | own))


def decode(topic: str, fields: dict[str, Any], payload: Sequence[bytes], missed: int) -> Message:
    """Raises LookupError, TypeError or ValueError if the message lacks what its topic promises."""
    family = topic.partition("/")[0]
    own: dict[str, Any] = {"missed": missed, "payload": tuple(payload)}
    if family in ("power", "spectrum"):
        values = np.frombuffer(payload[0], "<f4").reshape(fields["shape"]).astype(np.float32)
        return _build(Array, topic, fields, values=values, **own)
    if family == "signal":
        return _build(Signal, topic, fields, class_=fields["class"], **own)
    if family == "profile":
        values = np.array(fields["values"], np.float32)
        own |= {key: np.array(fields[key], np.float32).reshape(-1, len(values)) for key in ("by_time", "by_frequency")}
        return _build(Profile, topic, fields, values=values, **own)
    kind = _DETECTIONS.get(fields["kind"], Detection) if family == "detection" else _TOPICS.get(family, Message)
    return _build(kind, topic, fields, **own)


def parse_detection(line: str | bytes | Mapping[str, Any]) -> Detection:
    """Takes a JSON line of `dechirp search`, `watch` or `record`, or the object in one."""
    try:
        fields = dict(json.loads(line) if isinstance(line, str | bytes) else line)
        return _build(_DETECTIONS.get(fields["kind"], Detection), f"detection/{fields['search']}/", fields)
    except (LookupError, TypeError, ValueError) as error:
        raise ValueError(f"{line!r:.80} is not a detection ({error!r}). Give a line of `dechirp search`.") from None


def parse_signal(line: str | bytes | Mapping[str, Any]) -> Signal:
    """Takes a JSON line of `dechirp search --signals`, `scan`, `watch` or `record`, or the object in one."""
    try:
        fields = dict(json.loads(line) if isinstance(line, str | bytes) else line)
        return _build(Signal, f"signal/{fields['search']}/", fields, class_=fields["class"])
    except (LookupError, TypeError, ValueError) as error:
        advice = "Give a line of `dechirp search --signals`."
        raise ValueError(f"{line!r:.80} is not a signal ({error!r}). {advice}") from None


def parse_profile(line: str | bytes) -> Profile:
    """Takes a JSON line that --profiles stored."""
    try:
        fields = json.loads(line)
        return cast(Profile, decode(f"profile/{fields['search']}/", fields, (), 0))
    except (LookupError, TypeError, ValueError) as error:
        raise ValueError(f"{line!r:.80} is not a profile ({error!r}). Give a line that --profiles stored.") from None
