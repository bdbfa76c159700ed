"""What a program costs from its start to its exit. It needs GNU time."""

import contextlib
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from pulsars import children_cpu_s

ONE_THREAD = ("--set=compute.backend=cpu", "--set=compute.threads=1")


@dataclass(frozen=True)
class Usage:
    cpu_s: float
    peak_mb: float
    output: str


def measure(command: Sequence[str | Path], blocks: Iterable[bytes] = ()) -> Usage:
    """`blocks` go to its standard input. Exits with its log if it fails."""
    one_thread = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "NUMBA")}
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as log:
        start_s = children_cpu_s()
        # A child's peak starts at its parent's, so the parent must be a smaller program than Python.
        timed = ["time", "--format=%M", *command]
        child = subprocess.Popen(timed, stdin=subprocess.PIPE, stdout=output, stderr=log, env=os.environ | one_thread)
        assert child.stdin
        with contextlib.suppress(BrokenPipeError), child.stdin:
            child.stdin.writelines(blocks)
        status = child.wait()
        output.seek(0)
        log.seek(0)
        if status != 0:
            sys.exit(log.read())
        return Usage(children_cpu_s() - start_s, int(log.read().split()[-1]) * 1024 / 1e6, output.read())
