"""The engine in Python's process, with the module that the build made."""

import logging
import os
import signal
import subprocess
import sys
import threading
import tomllib
import tracemalloc
import wave
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec

import dechirp
import manual
import numpy as np
import pytest
import signals
from dechirp._pipeline import TABLE_OF_KEY
from harness import BACKEND, BIN, PATIENCE_S, ROOT, choices_in, search
from signals import CONFIG, FRAME, assert_chirps, on_the_wire, stream

MODULES = BIN.parent / "python"
sys.path.insert(0, str(MODULES))
# The ordinary build must have the module. Beside another, one that pip has installed will do.
pytestmark = pytest.mark.skipif("DECHIRP_BIN" in os.environ and not find_spec("_dechirp"), reason="there is no module")

TABLES = tomllib.loads(CONFIG)
KEYS = TABLES["search"][0] | {"sample_rate_hz": 1e6, "center_frequency_hz": signals.CENTER_HZ, "backend": BACKEND}
# Takes no memory, and would take days to search.
ENDLESS = "np.broadcast_to(np.complex64(1), 1 << 42)"
OPEN = f"""
import dechirp, numpy as np, os, signal, sys, threading, tomllib
def open_pipeline():
    overrides = ["input.buffer_s=0.1", "compute.backend=" + sys.argv[1]]
    return dechirp.Pipeline(tomllib.loads({CONFIG!r}), overrides=overrides)
"""


@pytest.fixture(params=["cpu", "opencl"])
def backend(request):
    return request.param


def open_pipeline(backend=BACKEND):
    return dechirp.Pipeline(TABLES | {"compute": {"backend": backend}})


def fields(found):
    return [each.fields for each in found]


def python(script, *arguments, **options):
    """Runs a script in an interpreter of its own, which must end well."""
    env = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, "-c", script, *arguments]
    done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=PATIENCE_S, check=False, **options)
    assert done.returncode == 0, done.stderr
    return done


def write_pings(path):
    with wave.open(str(path), "wb") as file:
        file.setparams((2, 2, 48_000, 0, "NONE", ""))
        file.writeframes(signals.pings().tobytes())
    return path


def test_an_array_a_recording_and_the_program_give_the_same(backend, folder, write_config):
    on_the_wire(stream()).tofile(folder / "a.raw")
    expected = search(write_config(CONFIG), folder / "a.raw", f"compute.backend={backend}")
    assert_chirps(expected)
    found = dechirp.search(stream().astype("c8"), **KEYS | {"backend": backend})
    assert [type(each) for each in found] == [dechirp.Chirp]
    assert fields(found) == expected
    assert fields(dechirp.search(folder / "a.raw", format="cf32_le", **KEYS | {"backend": backend})) == expected
    assert fields(dechirp.search(str(folder / "a.raw"), config=folder / "site.toml", backend=backend)) == expected


def test_a_pipeline_finds_the_same_however_it_is_cut_and_accounts_for_every_sample(backend):
    samples = stream(100, (7, 80))
    with open_pipeline(backend) as pipeline:
        whole = pipeline.push(samples)
        assert_chirps(fields(whole), (7, 80))
        assert pipeline.end() == []
        cut = [each for block in np.array_split(samples, 37) for each in pipeline.push(block)] + pipeline.end()
    assert [(each.epoch, each.index) for each in cut] == [(1, each.index) for each in whole]
    assert [each.snr_db for each in cut] == pytest.approx([each.snr_db for each in whole], abs=0.01)
    report = pipeline.report()
    assert (report.backend, report.samples_received, report.samples_processed) == (backend, 204_800, 204_800)


def test_a_header_gives_gaps_time_and_frequency(caplog):
    with open_pipeline() as pipeline:
        found = pipeline.push(stream(4, ()), time_ns=10**18, center_frequency_hz=2e8)
        found += pipeline.push(stream(), index=np.int64(10 * FRAME)) + pipeline.end()
        assert_chirps(fields(found), (17,), center_hz=2e8)
        assert found[0].time_ns == 10**18 + 1000 * found[0].index
        pipeline.push(stream(), index=10**6)
        assert pipeline.report().samples_lost == 6 * FRAME
    assert f"gap: {6 * FRAME} samples are missing" in caplog.text


def test_what_is_withheld_is_counted_and_told(caplog):
    with dechirp.Pipeline(TABLES, overrides=["search.chirps.max_detections_per_s=1"]) as pipeline:
        assert len(pipeline.push(stream(20, (3, 9, 15))) + pipeline.end()) == 1
    assert pipeline.report().detections_capped == 2
    assert "withheld 2 more" in caplog.text


def test_rows_beyond_the_screens_budget_are_counted_and_told(caplog):
    caplog.set_level("INFO", "dechirp")
    wide = TABLES["search"][0] | {"fft_length": 4096, "hop": 4096, "rate_hz_per_s": {"min": -6e7, "max": 6e7}}
    del wide["power"]
    noise = stream(16, ())
    time_s = (np.arange(len(noise)) % 4096 - 2048) / signals.RATE_HZ
    with dechirp.Pipeline(TABLES | {"search": [wide], "compute": {"backend": "reference"}}) as pipeline:
        assert pipeline.push(noise) + pipeline.end() == []
        assert pipeline.report().confirmations_skipped == 0
        assert "not confirmed" not in caplog.text
        assert pipeline.push(noise + 16 * np.exp(1j * np.pi * 2e7 * time_s**2)) + pipeline.end()
    assert pipeline.report().confirmations_skipped > 0
    assert "were not confirmed" in caplog.text


@pytest.mark.parametrize(
    ("make", "format"),
    [
        (lambda x: x, None),
        (lambda x: x.astype(">c8"), None),
        (lambda x: np.repeat(x.astype("c8"), 2)[::2], None),
        (lambda x: x.tolist(), None),
        (lambda x: np.frombuffer(b"." + x.astype("c8").tobytes(), "c8", offset=1), None),
        (lambda x: np.asfortranarray(on_the_wire(x), "f8"), "cf32_le"),
        (lambda x: on_the_wire(x, "ci16_le").astype(">i2").ravel(), "ci16_le"),
        (lambda x: on_the_wire(x, "cu8"), "cu8"),
        (lambda x: np.concatenate([x[:-3], [np.nan, np.inf, np.nan]]), None),
    ],
)
def test_every_layout_of_an_array_is_searched(make, format, monkeypatch):
    monkeypatch.setattr("dechirp._pipeline._PIECE_BYTES", 10_001)
    assert_chirps(fields(dechirp.search(make(stream()), format=format, **KEYS)))


@pytest.mark.parametrize("samples", [np.zeros(0, "c8"), np.ones(5, "f4"), np.full(9000, np.nan, "c8")])
def test_an_array_that_holds_nothing_gives_nothing(samples, backend):
    assert dechirp.search(samples, **KEYS | {"backend": backend}) == []


def test_a_contiguous_array_is_not_copied_and_another_only_in_pieces(monkeypatch):
    monkeypatch.setattr("dechirp._pipeline._PIECE_BYTES", 1 << 20)
    samples = stream(512)
    with open_pipeline() as pipeline:
        for array, most_bytes in [(samples.astype("c8"), 1 << 17), (samples, 1 << 21)]:
            tracemalloc.start()
            found = pipeline.push(array) + pipeline.end()
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            assert_chirps(fields(found))
            assert peak < most_bytes


def test_values_may_be_numpys_tuples_and_paths_and_text_stays_text(folder):
    values = {"fft_length": np.int16(FRAME), "rate_hz_per_s": np.linspace(0, 2e7, 3), "flatten": np.True_, "band": None}
    assert_chirps(fields(dechirp.search(stream(), **KEYS | values | {"threshold_db": np.float32(15)})))
    path = folder / "a\", \"b\\n\n\x7f é\N{BAT}'''.cf32"
    signals.chirp(signals.CHIRP_RATE, signals.CHIRP_OFFSET_HZ).astype("c8").tofile(path)
    (match,) = dechirp.search(stream(), sample_rate_hz=1e6, backend=BACKEND, kind="replica", replicas=(path,))
    assert (type(match), match.search, match.replica, match.index) == (dechirp.Match, "replica", str(path), 7 * FRAME)


def test_a_preset_is_searched_and_keywords_outrank_it_and_the_recording(folder):
    path = write_pings(folder / "pings.wav")
    for x in (path, signals.pings()):
        assert [each.index for each in dechirp.search(x, preset="sonar", backend=BACKEND)] == list(signals.PINGS)
    assert dechirp.search(path, preset="sonar", backend=BACKEND, threshold_db=60) == []
    assert dechirp.search(path, preset="sonar", backend=BACKEND, sample_rate_hz=96e3) == []


def nested():
    loop = []
    loop.append(loop)
    return loop


@pytest.mark.parametrize(
    ("x", "changes", "cause"),
    [
        (None, {"fft_lenght": 1}, '^search "chirps": fft_lenght is an unknown key.\nDid you mean "fft_length"'),
        (None, {"sample_rate": 1}, 'sample_rate is an unknown key.\nDid you mean "sample_rate_hz"'),
        (None, {"a = 1\nb": 1}, "is an unknown key"),
        (None, {"sample_rate_hz": None}, "has no sample_rate_hz"),
        (None, {"sample_rate_hz": -1}, "^input.sample_rate_hz is -1, but must be above 0"),
        (None, {"sample_rate_hz": "1e6"}, "must be a number"),
        (None, {"sample_rate_hz": np.nan}, "must be a finite number"),
        (None, {"fft_length": 10**400}, "must be a finite number"),
        (None, {"backend": 'cpu"\nthreads = 1'}, "must be one of"),
        (None, {"kind": None}, "has no kind"),
        (None, {"name": "\ud800"}, "surrogates"),
        (None, {"hop": 1j}, "hop is 1j, but must be a number"),
        (None, {"hop": nested()}, "nested more than"),
        (None, {"rate_hz_per_s": {"min": -1e30, "max": 1e30}}, 'search "chirps"'),
        (None, {"preset": "sonnar"}, 'Did you mean "sonar"'),
        (None, {"preset": "sonar", "config": "a.toml"}, "either"),
        (None, {"config": "absent.toml"}, "cannot read the configuration"),
        (None, {"overrides": "compute.backend=cpu"}, "must be a list"),
        (np.zeros(8, "i2"), {}, "needs a format"),
        (np.zeros(8, "i2"), {"format": "ci8"}, "int16 is not ci8"),
        (np.zeros(7, "i2"), {"format": "ci16_le"}, "not whole samples"),
        (np.zeros((2, 50), "c8"), {}, "have the shape"),
        (np.complex64(1), {}, "have the shape"),
        (object(), {"format": "cf32_le"}, "object is not cf32_le"),
        ("absent\udcff.wav", {}, "cannot open the recording"),
        ("a\0.wav", {}, "not a path"),
    ],
)
def test_wrong_input_raises_value_error(x, changes, cause):
    with pytest.raises(ValueError, match=cause):
        dechirp.search(stream() if x is None else x, **KEYS | changes)


def test_a_pipeline_outlives_wrong_input_but_not_its_closing():
    with open_pipeline() as pipeline:
        for wrong in ({"index": -1}, {"index": 2**53}, {"index": 0.5}, {"center_frequency_hz": np.inf}):
            with pytest.raises(ValueError):
                pipeline.push(stream(), **wrong)
        assert pipeline.report().samples_received == 0
        pipeline.end()
        assert_chirps(fields(pipeline.push(stream()) + pipeline.end()))
    pipeline.close()
    for call in (pipeline.end, lambda: pipeline.push(stream())):
        with pytest.raises(ValueError, match="closed"):
            call()


@pytest.mark.parametrize("table", ["input", "compute"])
def test_every_key_of_a_table_is_a_keyword(table):
    with pytest.raises(ValueError) as refusal:
        dechirp.Pipeline(TABLES, overrides=[f"{table}.zzzzzz=1"])
    assert choices_in(str(refusal.value)) == {key for key, own in TABLE_OF_KEY.items() if own == table}


def test_threads_share_a_pipeline_or_have_their_own(backend):
    with open_pipeline(backend) as pipeline, ThreadPoolExecutor(3) as pool:
        shared = [pool.submit(pipeline.push, stream()) for _ in range(6)]
        own = [pool.submit(dechirp.search, stream(), **KEYS | {"backend": backend}) for _ in range(3)]
        found = [each for pushed in shared for each in pushed.result()] + pipeline.end()
    assert_chirps(fields(sorted(found, key=lambda each: each.index)), range(7, 120, 20))
    for searched in own:
        assert_chirps(fields(searched.result()))


def test_the_gil_is_free_while_the_engine_waits(folder):
    """The engine waits for samples that only this interpreter can write."""
    os.mkfifo(folder / "pipe")
    script = """
samples = np.fromfile("a.raw", "u1")
def write():
    with open("pipe", "wb", buffering=0) as pipe:
        for block in np.array_split(samples, 100):
            pipe.write(block)
threading.Thread(target=write).start()
print(len(dechirp.search("pipe", config="site.toml", backend=sys.argv[1])))"""
    on_the_wire(stream(512)).tofile(folder / "a.raw")
    (folder / "site.toml").write_text(CONFIG)
    assert python(OPEN + script, BACKEND, cwd=folder).stdout == "1\n"


def test_ctrl_c_stops_one_call_of_the_engine_and_the_pipeline_goes_on(backend):
    """One contiguous array goes in as a single piece, and the signal comes from a thread that needs the GIL."""
    script = f"""
import mmap
dechirp._pipeline._PIECE_BYTES = 1 << 60
samples = np.frombuffer(mmap.mmap(-1, 1 << 40, mmap.MAP_PRIVATE, mmap.PROT_READ), "c8")
inside = threading.Event()
threading.Thread(target=lambda: inside.wait() and os.kill(os.getpid(), {int(signal.SIGINT)})).start()
signal.signal(signal.SIGINT, signal.default_int_handler)
with open_pipeline() as pipeline:
    check, checks = dechirp._pipeline._check, iter(range(1 << 30))
    dechirp._pipeline._check = lambda closing: inside.set() if next(checks) == 1 else check(closing)
    try:
        pipeline.push(samples)
    except KeyboardInterrupt:
        pipeline.end()
        report = pipeline.report()
        print(0 < report.samples_received == report.samples_processed < len(samples))"""
    assert python(OPEN + script, backend).stdout == "True\n"


def test_closing_stops_a_call_in_another_thread(monkeypatch):
    pipeline, inside = open_pipeline(), threading.Event()
    check = dechirp._pipeline._check
    monkeypatch.setattr("dechirp._pipeline._check", lambda closing: check(closing) or inside.set())
    with ThreadPoolExecutor(1) as pool:
        pushed = pool.submit(pipeline.push, np.broadcast_to(np.complex64(1), 1 << 42))
        assert inside.wait(PATIENCE_S)
        pipeline.close()
        with pytest.raises(ValueError, match="closed"):
            pushed.result()


def test_the_interpreter_exits_in_silence_with_pipelines_alive(backend):
    script = f"""
idle, busy, inside = open_pipeline(), open_pipeline(), threading.Event()
idle.push(np.ones(5000, "c8"))
check = dechirp._pipeline._check
dechirp._pipeline._check = lambda closing: check(closing) or inside.set()
threading.Thread(target=busy.push, args=[{ENDLESS}], daemon=True).start()
inside.wait()"""
    done = python(OPEN + script, backend)
    assert (done.stdout, done.stderr) == ("", "")


def test_a_forked_process_is_refused_the_pipeline_and_exits():
    script = """
pipeline = open_pipeline()
if os.fork() == 0:
    try:
        pipeline.end()
    except ValueError as error:
        print(error)
    del pipeline
else:
    sys.exit(os.wait()[1])"""
    assert "belongs to the process" in python(OPEN + script, "cpu").stdout


def test_the_log_is_pythons_and_warns_once_of_what_every_start_would(folder, caplog, capfd):
    path = write_pings(folder / "pings.wav")
    path.write_bytes(path.read_bytes()[:-400])
    caplog.set_level(logging.INFO, "dechirp")
    for _ in range(2):
        dechirp.search(stream(), **KEYS | {"backend": "auto", "device": folder.name})
    assert [each.levelname for each in caplog.records if "on the CPU" in each.message] == ["WARNING", "INFO"]
    dechirp.search(path, preset="sonar", backend=BACKEND)
    assert "cut short" in caplog.text
    assert capfd.readouterr() == ("", "")


def test_the_client_alone_says_how_to_get_the_engine_and_needs_no_matplotlib():
    script = """
import sys
sys.modules.update(_dechirp=None, matplotlib=None)
import dechirp
try:
    dechirp.search([0j])
except ImportError as error:
    print(error)"""
    assert "`pip install .`" in python(script).stdout


def test_both_forms_of_the_package_state_the_same():
    paths = (ROOT / "pyproject.toml", ROOT / "clients/python/pyproject.toml")
    full, pure = (tomllib.loads(path.read_text())["project"] for path in paths)
    assert full["version"] == dechirp.__version__
    for key in ("name", "requires-python", "dependencies", "optional-dependencies", "scripts"):
        assert full[key] == pure[key]


def test_the_manuals_examples_print_what_it_shows(folder):
    write_pings(folder / "pings.wav")
    on_the_wire(stream()).tofile(folder / "capture.cf32")
    (folder / "site.toml").write_text(CONFIG)
    text = manual.page("library").read_text()
    printed = [python(example, cwd=folder).stdout for example in manual.blocks(text, "python")]
    assert printed == manual.blocks(text, "text")


def test_one_of_several_streams_is_chosen_by_its_name():
    beams = [TABLES["input"] | {"name": name, "sideband": name} for name in ("upper", "lower")]
    config = {"stream": beams, "search": TABLES["search"]}
    mirrored = stream().conj().astype(np.complex64)
    assert_chirps(fields(dechirp.search(mirrored, config=config, stream="lower", backend=BACKEND)))
    with pytest.raises(ValueError, match='there is no stream "lowest"'):
        dechirp.Pipeline(config, stream="lowest")
    with pytest.raises(ValueError, match="has 2 streams"):
        dechirp.Pipeline(config)
