"""Configurations past the limits of docs/limits.md are refused within a cap on memory and processor time."""

import functools
import resource
import subprocess

import pytest
from harness import BIN, run

MEMORY_CAP = 600_000_000
INPUT = '[input]\nformat = "ci16_le"\nsample_rate_hz = 2.5e6\ncenter_frequency_hz = 1420e6\n'


def cap(memory, seconds):
    def apply():
        resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))
        if memory:
            resource.setrlimit(resource.RLIMIT_AS, (memory, memory))

    return apply


@functools.cache
def is_sanitized():
    """Sanitizers reserve terabytes of addresses, so they cannot even start under a cap."""
    probe = subprocess.run(
        [BIN / "dechirpd", "--help"], preexec_fn=cap(MEMORY_CAP, 5), capture_output=True, check=False
    )
    return probe.returncode != 0


def check(config, *arguments, status):
    caps = cap(None, 100) if is_sanitized() else cap(MEMORY_CAP, 5)
    return run("dechirpd", "--check", "--config", config, *arguments, status=status, preexec_fn=caps).stderr


def searches(keys, count=1, kind="drift"):
    return INPUT + "".join(f'[[search]]\nname = "s{i}"\nkind = "{kind}"\n{keys}\n' for i in range(count))


def drift(more="", count=1, length=4096, rates="[0]"):
    return searches(f"fft_length = {length}\nrate_hz_per_s = {rates}\n{more}", count)


def sweeps(count, duration_s=1e-4, more=""):
    replicas = [f"sweep:0:{1000 + i}:{duration_s}" for i in range(count)]
    return searches(f"replicas = {replicas}\n{more}", kind="replica")


PAST_A_LIMIT = {
    "file": (lambda: INPUT + "#" * (4 << 20), "4 MiB"),
    "values": (lambda: drift(rates="[" + "1," * 2_000_000 + "]"), "262144 values"),
    "brackets": (lambda: drift(rates="[" * 100_000), "nested more than 16"),
    "inline tables": (lambda: drift(rates="{a=" * 20 + "1" + "}" * 20), "nested more than 16"),
    "dotted key": (lambda: "a." * 1_000_000 + "a = 1", "nested more than 16"),
    "quoted dotted key": (lambda: "[" + "'#,='." * 500_000 + "a]", "nested more than 16"),
    "long key": (lambda: INPUT + "k" * 4_000_000 + " = 1", "unknown key"),
    "searches": (lambda: drift(count=1025), "1024 searches"),
    "trials": (lambda: drift(rates="{ min = -1e300, max = 1e300 }"), "limit of 4194304"),
    "trials in all": (lambda: drift(rates="{ min = 0, max = 4e6, step = 1 }", count=1024), "limit of 16777216"),
    "listed trials": (lambda: sweeps(4096, more=f"doppler_hz = {list(range(2000))}"), "1024 for each of 4096"),
    "length": (lambda: drift(length=1 << 25), "64 to 16777216"),
    "span": (lambda: drift("integrate = 1000000", rates="[1e8]"), "Lower integrate to 262144"),
    "taps": (lambda: drift("band = { center_hz = 1420e6, width_hz = 31 }", count=1024), "taps"),
    "replicas": (lambda: sweeps(4097), "limit of 4096"),
    "replica length": (lambda: sweeps(1, duration_s=1e9), "1 to 67108864"),
    "replica spectra": (lambda: sweeps(4096, duration_s=0.1), "134217728 values"),
    "memory": (lambda: drift("integrate = 64", count=1024, length=1 << 24), "of memory, more than"),
}


@pytest.mark.parametrize("limit", PAST_A_LIMIT)
def test_past_a_limit_the_refusal_is_quick_and_names_it(write_config, limit):
    text, phrase = PAST_A_LIMIT[limit]
    message = check(write_config(text()), status=2)
    assert phrase in message
    assert len(message) < 1000


def test_so_it_is_for_an_endless_file_and_for_arguments(write_config):
    assert "4 MiB" in check("/dev/zero", status=2)
    for argument in ("input." + "a." * 60_000 + "a=1", "input.bind=" + "[" * 100_000, "input.bind={" + "a." * 60_000):
        assert "nested" in check(write_config(drift()), "--set", argument, status=2)


def test_the_process_own_cap_on_memory_is_a_limit_too(write_config):
    if is_sanitized():
        pytest.skip("a sanitizer cannot run under a cap on memory")
    config = write_config(drift())
    message = check(config, "--set=search.s0.fft_length=4194304", status=2)
    assert all(part in message for part in ("600 MB that this process's ulimit", 'search "s0"', "fft_length"))
    assert "input.buffer_s" in check(config, "--set=input.buffer_s=100", status=2)


def test_large_configurations_within_the_limits_pass_under_the_same_cap(write_config):
    masks = ",".join(f"{{ min = {1419e6 + 100 * i}, max = {1419e6 + 100 * i + 5} }}" for i in range(20_000))
    check(
        write_config(drift(f"mask_hz = [{masks}]", length=1 << 20, rates=list(range(100_000)))),
        "--set=compute.threads=2",
        status=0,
    )
