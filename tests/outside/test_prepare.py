"""scripts/prepare, against stand-ins for Debian's package tools."""

import os
import shutil
import subprocess

import pytest
from harness import PATIENCE_S, ROOT

TOOLS = {
    "dpkg-query": "exit 1",
    "sudo": 'exec "$@"',
    "apt-get": 'case "$*" in *gone*) exit 100 ;; *--simulate* | update*) ;; *) echo "$*" >> installed ;; esac',
}


@pytest.mark.parametrize(
    ("line", "installed"), [("gone -", "a"), ("b -", "a b"), ("gone c", "a c"), ("b c", "a b"), ("gone", None)]
)
def test_only_a_package_without_a_stand_in_is_required(tmp_path, line, installed):
    (tmp_path / "scripts").mkdir()
    (tmp_path / "scripts/packages.txt").write_text(f"a\n{line}\n")
    prepare = shutil.copy(ROOT / "scripts/prepare", tmp_path / "scripts")
    for name, script in TOOLS.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    environment = os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    done = subprocess.run([prepare, "touch", "went-on"], env=environment, timeout=PATIENCE_S, check=False)
    assert (done.returncode == 0) == (tmp_path / "went-on").exists() == (installed is not None)
    assert installed is None or (tmp_path / "installed").read_text().endswith(f"recommends {installed}\n")
