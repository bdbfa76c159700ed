"""The engine, as module.cpp binds it. Use it through `dechirp.search` and `dechirp.Pipeline`."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

def take_log() -> list[tuple[int, str]]: ...
def preset_text(name: str) -> str: ...
def scan(
    source: bytes | NDArray[np.uint8],
    format: str | None,
    sample_rate_hz: float | None,
    center_frequency_hz: float | None,
    channels: int | None,
    effort: float,
    threads: int,
    check: Callable[[], None],
) -> list[str]: ...
def fit_devices() -> list[tuple[int, bool]]: ...
def files_of_recording(path: bytes) -> list[bytes]: ...
def search_shard(
    file: bytes,
    preset: bytes,
    toml: bytes,
    overrides: Sequence[bytes],
    stream: str,
    recording: bytes,
    share: str,
    by: str,
    check: Callable[[], None],
) -> bytes: ...
def merge_parts(
    paths: Sequence[bytes], compute: Sequence[bytes], signals: bool, check: Callable[[], None]
) -> list[str]: ...
def cut_out(
    file: bytes,
    toml: bytes,
    overrides: Sequence[bytes],
    recording: bytes,
    search: str,
    epoch: int,
    index: int,
    width: int,
    time_ns: int | None,
    dm: float,
    sigma: float,
    reference_frequency_hz: float,
) -> bytes: ...

class Pipeline:
    def __init__(
        self,
        file: bytes,
        preset: bytes,
        toml: bytes,
        overrides: Sequence[bytes],
        stream: bytes,
        recording: bytes | None,
        check: Callable[[], None],
    ) -> None: ...
    def push(
        self, samples: NDArray[np.uint8], index: int | None, time_ns: int | None, center_frequency_hz: float | None
    ) -> list[str]: ...
    def end(self) -> list[str]: ...
    def signals(self) -> list[str]: ...
    def report(self) -> dict[str, Any]: ...
    def take_profiles(self) -> list[str]: ...
    def close(self) -> None: ...
