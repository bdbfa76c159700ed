"""Searches recordings on a Dask cluster. Its workers need the engine and the `cluster` extra."""

import functools
import logging
import math
import os
import sys
import uuid
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from .._link import FilePath, log
from .._messages import Detection, Signal, parse_detection, parse_signal
from .._pipeline import Config, _as_value_error, _path, _texts
from .._sender import whole
from .._toml import toml_document
from ._worker import Order, merge_shards, search_shard, unless_refused

__all__ = ["search"]

_MOST_SHARDS = 100_000
_MOST_RETRIES = 100


def search(
    paths: FilePath | Iterable[FilePath],
    config: Config | None,
    client: Any,
    *,
    preset: str | None = None,
    overrides: Sequence[str] = (),
    stream: str | None = None,
    signals: bool = False,
    shards: int | None = None,
    shard_by: str = "auto",
    folder: FilePath | None = None,
    retries: int = 2,
    progress: Callable[[int, int], None] | None = None,
) -> dict[FilePath, list[Detection] | list[Signal]]:
    """Returns, for each path, what `dechirp.search` finds in that recording. `client` is a `distributed.Client`.

    `config`, `preset` and `overrides` are as for `Pipeline`, and `stream` names a [[stream]] if there are several. Each
    recording is cut into `shards`, by default enough to give every worker one. Finished shards are kept in `folder`,
    and a later call with it searches only the rest, and any that are damaged. The workers must see all these files
    under the same names. `progress` is called with the tasks done and their total.

    A task that fails is tried `retries` more times, unless its input is wrong. If it still fails, the other recordings
    are finished first, and then its error is raised: ValueError for wrong input.
    """
    try:
        from distributed import Client, as_completed
    except ModuleNotFoundError:
        raise ImportError("dechirp.cluster needs Dask: pip install '.[cluster]'") from None
    if not isinstance(client, Client):
        raise TypeError(f"client must be a distributed.Client, as in Client(cluster), not {type(client).__name__}")

    given: list[FilePath] = list(dict.fromkeys([paths] if isinstance(paths, str | os.PathLike) else paths))
    order = _order(config, preset, overrides, stream, shard_by, folder)
    recordings = {path: os.path.abspath(_path("a recording", path)) for path in given}
    with _as_value_error():
        retries = whole("retries", retries, 0, _MOST_RETRIES)
        asked = None if shards is None else whole("shards", shards, 1, _MOST_SHARDS)
    count = asked or _default_shards(len(client.nthreads()), len(given), order.folder)

    run = uuid.uuid4().hex
    submit = functools.partial(client.submit, unless_refused, retries=retries)
    merges = {}
    for number, (path, recording) in enumerate(recordings.items()):
        source = order, recording, os.path.isfile(recording) and os.access(recording, os.R_OK)
        parts = [submit(search_shard, *source, k, count, key=(f"shard-{run}", number, k)) for k in range(count)]
        merge = submit(merge_shards, order, bool(signals), parts, key=(f"merge-{run}", number))
        merges[path] = [*parts, merge]
    tasks = [task for own in merges.values() for task in own]
    try:
        for done, _ in enumerate(as_completed(tasks, loop=client.loop), 1):
            (progress or _show_progress)(done, len(tasks))
        return _gather({path: own[-1] for path, own in merges.items()}, parse_signal if signals else parse_detection)
    finally:
        client.cancel(tasks)


def _order(
    config: Config | None,
    preset: str | None,
    overrides: Sequence[str],
    stream: str | None,
    by: str,
    folder: FilePath | None,
) -> Order:
    if (config is None) == (preset is None) or "" in (config, preset):
        raise ValueError("Give either a configuration or a preset.")
    if by not in ("auto", "time", "trial"):
        raise ValueError(f'shard_by is {by!r:.80}, but must be "auto", "time" or "trial".')
    kept = None if folder is None else Path(os.fsdecode(_path("folder", folder))).absolute()
    if kept is not None:
        kept.mkdir(parents=True, exist_ok=True)
    return Order(
        file=b"" if config is None or isinstance(config, Mapping) else os.path.abspath(_path("config", config)),
        preset=str(preset or ""),
        toml=toml_document(dict(config.items())) if isinstance(config, Mapping) else "",
        overrides=tuple(_texts(overrides)),
        stream=str(stream or ""),
        by=by,
        folder=kept,
    )


def _default_shards(workers: int, recordings: int, folder: Path | None) -> int:
    """A run that is resumed keeps its cuts, however many workers it then has."""
    count = min(max(math.ceil(workers / max(recordings, 1)), 1), _MOST_SHARDS)
    if folder is None:
        return count
    note = folder / "shards"
    if note.exists() and (text := note.read_text().strip()).isdecimal() and 0 < int(text) <= _MOST_SHARDS:
        return int(text)
    note.write_text(f"{count}\n")
    return count


def _show_progress(done: int, total: int) -> None:
    if sys.stderr.isatty():
        print(f"\r{done} of {total} tasks", end="\n" * (done == total), file=sys.stderr, flush=True)


def _gather(merges: Mapping[FilePath, Any], parse: Callable[[str], Any]) -> dict[FilePath, Any]:
    found = {}
    errors: list[tuple[FilePath, Exception]] = []
    for path, merge in merges.items():
        try:
            outcome = merge.result()
        except Exception as error:
            outcome = error
        if isinstance(outcome, Exception):
            errors.append((path, outcome))
            continue
        lines, warnings = outcome
        found[path] = [parse(line) for line in lines]
        for warning in warnings:
            log.log(logging.WARNING, "%s: %s", os.fsdecode(path), warning)
    if not errors:
        return found
    path, first = errors[0]
    first.add_note(f"This was in {os.fsdecode(path)}; {len(errors)} of {len(merges)} recordings failed.")
    for path, other in errors[1:]:
        log.error("%s: %s", os.fsdecode(path), other)
    raise first
