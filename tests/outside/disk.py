"""The switches of tests/storing/faulty_disk.cpp."""

import time

from harness import BIN, PATIENCE_S


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


class FaultyDisk:
    def __init__(self, folder):
        self.switches = folder / "faults"
        self.switches.mkdir()
        self.env = {
            "LD_PRELOAD": str(BIN / "libfaulty_disk.so"),
            "FAULTY_DISK": str(self.switches),
        }

    def spoil(self, fault):
        (self.switches / fault).touch()

    def mend(self, fault):
        (self.switches / fault).unlink()

    def wait_for_a_stuck_write(self):
        wait_until((self.switches / "waiting").exists)
