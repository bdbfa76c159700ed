"""The switches of tests/storing/faulty_disk.cpp."""

from harness import BIN, wait_until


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
