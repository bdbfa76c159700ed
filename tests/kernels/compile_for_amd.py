"""Compiles every kernel for AMD's GPUs with clang, and prints what each needs there.

The sources are those that the back end hands to the machine's own driver, while that poses as a GPU with 64 KB of local
memory. Usage: compile_for_amd.py BIN FOLDER
"""

import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TARGETS = ("gfx90a", "gfx1030")
VOLTAGES = "format = 'cf32_le'\nsample_rate_hz = 2.5e6\ncenter_frequency_hz = 1420e6"
SEARCHES = (
    "kind = 'drift'\nfft_length = 4096\nrate_hz_per_s = [0, 1e6]",
    "kind = 'drift'\nfft_length = 4096\nrate_hz_per_s = { min = -1e8, max = 1e8 }",
    "kind = 'drift'\nfft_length = 2048\nhop = 2048\nrate_hz_per_s = { min = -4e8, max = 4e8 }\nthreshold_db = 13",
    "kind = 'drift'\nfft_length = 4000\nrate_hz_per_s = [0]",
    "kind = 'drift'\nfft_length = 4099\nrate_hz_per_s = [0]",
    "kind = 'dispersion'\nfft_length = 2048\ndm = { min = -1, max = 19 }\nmax_width = 128",
    "kind = 'dispersion'\nfft_length = 32768\ndm = [0.2]",
    "kind = 'dispersion'\ndm = { min = 0, max = 3000 }\nmin_width_s = 1e-4",
    "kind = 'replica'\nfft_length = 512\nreplicas = ['sweep:-3e5:3e5:1e-5']",
    "kind = 'range_doppler'\nrate_hz_per_s = 1e10\nsweep_s = 1.001e-4\nsweeps = 128",
    "kind = 'lora'\nspreading_factors = [7]",
)
SPECTRA = (
    "format = 'rf32_le'\nsample_rate_hz = 100\nspectra = { count = 4096, first_frequency_hz = 4e8, step_hz = 1e3 }"
)
SEARCHES_OF_SPECTRA = (
    "kind = 'dispersion'\ndm = { min = 0, max = 100 }",
    "kind = 'drift'\nintegrate = 16\nrate_hz_per_s = { min = -1e5, max = 1e5 }",
    "kind = 'periodic'\nperiod_s = { min = 0.05, max = 0.17 }\nspan_s = 2.56\ndm = [0, 90]",
)
# A kernel's name, and then the comments that end its assembly.
USAGE = re.compile(
    r"\.amdhsa_kernel (\w+).*?; NumVgprs: (\d+).*?; ScratchSize: (\d+).*?; LDSByteSize: (\d+).*?; Occupancy: (\d+)",
    re.S,
)


def plan_command(config, stream, searches):
    config.write_text(
        f"[input]\n{stream}\n[compute]\nbackend = 'opencl'\nfailover = false\nbuild_timeout_s = 3600\ntimeout_s = 600\n"
        + "".join(f"[[search]]\nname = 's{number}'\n{keys}\n" for number, keys in enumerate(searches))
    )
    return ["plan", "--config", config]


def gather_sources(programs, folder):
    spy = {"LD_PRELOAD": str(programs / "libcl_spy.so"), "CL_SPY_POSE": "amd", "CL_SPY_SOURCES": str(folder)}
    # The stand-in is spared the loops that are unrolled for a GPU, which a CPU's compiler is slow on.
    spy |= {"CL_SPY_FIND": "#define LOADS_IN_FLIGHT 8", "CL_SPY_PUT": "#define LOADS_IN_FLIGHT 1"}
    for command in (
        plan_command(folder / "voltages.toml", VOLTAGES, SEARCHES),
        plan_command(folder / "spectra.toml", SPECTRA, SEARCHES_OF_SPECTRA),
        ["bench", "--round-trip", "--backend=opencl", "--seconds=0.001"],
    ):
        subprocess.run([programs / "dechirp", *command], env=os.environ | spy, stdout=subprocess.DEVNULL, check=True)
    return sorted(folder.glob("*.cl"))


def find_compiler():
    """The first clang that can read the device libraries, with its options."""
    patterns = ("usr/lib/*/amdgcn", "usr/lib/llvm-*/lib/clang/*/amdgcn", "opt/rocm/amdgcn")
    libraries = [path for pattern in patterns for path in Path("/").glob(pattern + "/bitcode")]
    for clang in ("clang", *sorted(Path("/usr/bin").glob("clang-[0-9]*"))):
        for library in libraries if shutil.which(clang) else ():
            command = [clang, "-x", "cl", "-cl-std=CL1.2", "-w", "-O3", "-S", "-o", "-", "--target=amdgcn-amd-amdhsa"]
            command.append(f"--rocm-device-lib-path={library}")
            trial = b"__kernel void k(__global float* x) { x[get_global_id(0)] = 0; }"
            done = subprocess.run([*command, f"-mcpu={TARGETS[0]}", "-"], input=trial, capture_output=True, check=False)
            if done.returncode == 0:
                return command
    sys.exit("Install rocm-device-libs, and a clang that is no older.")


def label(kernel, source):
    """With the length and the tile, for a kernel that has them compiled in."""
    defined = dict(re.findall(r"^#define (\w+) (\w+)$", source.read_text(), re.M))
    tile = {"0": "whole tile", "1": "split tile"}.get(defined.get("SPLIT_TILE"), "")
    return f"{kernel} {defined.get('LENGTH', '')} {tile}".strip()


def main():
    programs, folder = Path(sys.argv[1]).resolve(), Path(sys.argv[2])
    compiler = find_compiler()
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    sources = gather_sources(programs, folder)

    def usage(job):
        target, source = job
        done = subprocess.run([*compiler, f"-mcpu={target}", source], stdout=subprocess.PIPE, text=True, check=True)
        return {(target, label(name, source), *map(int, needs)) for name, *needs in USAGE.findall(done.stdout)}

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        rows = sorted(set().union(*pool.map(usage, [(target, source) for target in TARGETS for source in sources])))
    for row in [("target", "kernel", "registers", "scratch B", "local B", "waves"), *rows]:
        print("{:8} {:36} {:>9} {:>9} {:>8} {:>6}".format(*row))

    texts = "".join(path.read_text() for path in (ROOT / "kernels/opencl/cl").glob("*.cl"))
    kernels = set(re.findall(r"^KERNEL\(\w+\)\s+(\w+)", texts, re.M))
    if left_out := kernels - {row[1].split()[0] for row in rows}:
        sys.exit(f"No search here builds {', '.join(sorted(left_out))}.")
    print(
        f"{compiler[0]} compiled all {len(kernels)} kernels, in {len(sources)} programs, for {' and '.join(TARGETS)}."
    )


if __name__ == "__main__":
    main()
