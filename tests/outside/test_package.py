"""The .deb and `cmake --install`, unpacked into temporary roots."""

import gzip
import os
import re
import shutil
import subprocess
import sys

import pytest
import signals
from harness import BACKEND, BIN, PATIENCE_S, ROOT, run

BUILD = BIN.parent
pytestmark = pytest.mark.skipif(not (BUILD / "CPackConfig.cmake").exists(), reason="DECHIRP_BIN is not in a build")
needs_libraries = pytest.mark.skipif(not (BUILD / "bindings").exists(), reason="a build with sanitizers has none")


def call(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_S, check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    if shutil.which("dpkg-shlibdeps") is None:
        pytest.skip("dpkg-dev is not installed")
    folder = tmp_path_factory.mktemp("package")
    call("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", folder, umask=0o077)
    return next(folder.glob("*.deb"))


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("a prefix")
    call("cmake", "--install", BUILD, "--prefix", folder)
    return folder


def assert_demo_runs(programs):
    shown = call(programs / "dechirp", "demo", "--duration=1", f"--set=compute.backend={BACKEND}", cwd="/")
    assert "Found 3 of 3" in shown


def test_the_demo_runs_from_an_installed_prefix(prefix):
    assert_demo_runs(prefix / "bin")


@needs_libraries
def test_the_cpp_example_builds_against_the_installation_and_finds_pings(prefix, tmp_path):
    call("cmake", "-S", prefix / "share/doc/dechirp/examples/library", "-B", tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}")
    call("cmake", "--build", tmp_path)
    signals.pings().tofile(tmp_path / "pings.raw")
    with (tmp_path / "pings.raw").open("rb") as samples:
        pushed = call(tmp_path / "find_signals", "sonar", stdin=samples)
    assert f"searched {len(signals.pings())} of {len(signals.pings())} samples" in pushed
    read = subprocess.check_output([tmp_path / "find_signals", "sonar", tmp_path / "pings.raw"], text=True)
    assert pushed.startswith(read)
    assert [line.split()[:2] for line in read.splitlines()] == [["pings", f"index={at}"] for at in signals.PINGS]


@needs_libraries
def test_the_library_shows_only_its_interface_and_needs_no_sockets_or_radios(prefix):
    (library,) = prefix.glob("lib*/**/libdechirp.so")
    names = call("nm", "--dynamic", "--defined-only", "--demangle", "--just-symbols", library).splitlines()
    assert {re.split(r"[(\[]", name)[0] for name in names} == {
        f"dechirp::Pipeline::{member}"
        for member in ("Pipeline", "~Pipeline", "push", "end", "report", "signals", "take_profiles")
    }
    needed = call("ldd", library)
    assert "fftw" in needed and "zmq" not in needed and "Soapy" not in needed


def test_the_package_holds_everything_and_names_what_it_needs(package):
    entries = [line.split() for line in call("dpkg-deb", "--contents", package).splitlines()]
    assert {(entry[0], entry[1]) for entry in entries} == {
        (mode, "root/root") for mode in ("drwxr-xr-x", "-rwxr-xr-x", "-rw-r--r--", "lrwxrwxrwx")
    }
    expected = ["usr/lib/systemd/system/dechirp.service", "usr/lib/systemd/system/dechirp@.service"]
    for program in ("dechirp", "dechirpd"):
        expected += [f"usr/share/man/man1/{program}.1.gz", f"usr/share/bash-completion/completions/{program}"]
    expected += [f"usr/share/dechirp/{preset.name}" for preset in ROOT.glob("config/*.toml")]
    for pattern in ("docs/*", "monitoring/*", "examples/*/*", "clients/cpp/*.cpp", "README.md"):
        expected += [f"usr/share/doc/dechirp/{path.relative_to(ROOT)}" for path in ROOT.glob(pattern) if path.is_file()]
    expected += ["usr/lib/python3/dist-packages/dechirp/__init__.py"]
    assert {f"./{path}" for path in expected} <= {entry[5] for entry in entries}

    depends = call("dpkg-deb", "--field", package, "Depends")
    assert all(name in depends for name in ("libzmq", "libfftw3", "libsystemd", "libhwy", "opencl"))
    assert "-dev" not in depends


def test_dpkg_installs_keeps_an_edited_configuration_and_purges(package, tmp_path):
    def dpkg(*arguments):
        forced = "--force-depends,not-root,script-chrootless,bad-path,unsafe-io"
        call("dpkg", f"--root={tmp_path}", f"--log={tmp_path}/log", forced, *arguments)

    (tmp_path / "var/lib/dpkg/updates").mkdir(parents=True)
    dpkg("--install", package)
    assert "ExecStart=/usr/bin/dechirpd " in (tmp_path / "usr/lib/systemd/system/dechirp@.service").read_text()
    assert_demo_runs(tmp_path / "usr/bin")
    config = tmp_path / "etc/dechirp/dechirp.toml"
    call(tmp_path / "usr/bin/dechirpd", "--config", config, "--check")

    call(sys.executable, "-m", "compileall", tmp_path / "usr/lib/python3/dist-packages/dechirp")
    config.write_text("# edited")
    enabled = tmp_path / "etc/systemd/system/multi-user.target.wants/dechirp@roof.service"
    enabled.parent.mkdir(parents=True)
    enabled.symlink_to("/usr/lib/systemd/system/dechirp@.service")
    dpkg("--install", package)
    dpkg("--remove", "dechirp")
    assert (config.read_text(), enabled.is_symlink(), (tmp_path / "usr").exists()) == ("# edited", True, False)
    dpkg("--purge", "dechirp")
    assert not config.exists()
    assert not enabled.is_symlink()


@needs_libraries
def test_the_packages_python_searches_with_a_preset(package, tmp_path):
    call("dpkg-deb", "--extract", package, tmp_path)
    signals.pings().tofile(tmp_path / "pings.raw")
    script = "import dechirp, _dechirp; print(_dechirp.__file__, len(dechirp.search('pings.raw', preset='sonar')))"
    packages = tmp_path / "usr/lib/python3/dist-packages"
    shown = call(sys.executable, "-c", script, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(packages)})
    assert shown.startswith(str(packages)) and f".so {len(signals.PINGS)}\n" in shown


def commands_and_options(*path):
    """Walks --help, and yields each command's words with its long options."""
    usage, _, subcommands = run(*path, "--help").stdout.partition("\nSubcommands:\n")
    yield path, set(re.findall(r"^  (?:-\w,)?(--[\w-]+)", usage, re.MULTILINE))
    for name in re.findall(r"^  (\w[\w-]*)", subcommands, re.MULTILINE):
        yield from commands_and_options(*path, name)


def complete(prefix, *words):
    """What bash offers for the last of `words`."""
    script = 'source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); "_$1" "$1" "${@: -1}" "${@: -2:1}"'
    source = prefix / "share/bash-completion/completions" / words[0]
    return set(call("bash", "-c", script + '; echo "${COMPREPLY[@]}"', source, *words).split())


@pytest.mark.parametrize("program", ["dechirp", "dechirpd"])
def test_the_manual_page_and_completion_have_every_command_and_option(prefix, program):
    roff = gzip.decompress((prefix / f"share/man/man1/{program}.1.gz").read_bytes()).decode()
    page = call("groff", "-man", "-ww", "-Tascii", "-P-cbou", "-rHY=0", input=roff)
    assert "warning" not in page
    assert roff == run(program, "--man-page").stdout == call(prefix / "bin" / program, "--man-page")
    sections = {text.partition("\n")[0].lower(): text for text in re.split(r"^(?=DECHIRP )", page, flags=re.MULTILINE)}
    for path, options in commands_and_options(program):
        assert "--help" in options
        assert options <= set(re.findall(r"--[\w-]+", sections[" ".join(path)] if path[1:] else page))
        assert complete(prefix, *path, "--") == options
        assert not path[1:] or path[-1] in complete(prefix, *path[:-1], "")


def test_completion_leaves_values_to_bash(prefix):
    assert complete(prefix, "dechirp", "sea") == {"search"}
    assert complete(prefix, "dechirp", "search", "--config", "") == set()
