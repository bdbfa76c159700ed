"""Detections joined into signals: scenes built from the physics, and real recordings."""

import csv
import json
import pty
import select
import signal
import wave
from collections import Counter

import dechirp
import numpy as np
import pytest
from dechirp._plot_command import main
from dechirp.plot import plot_ionogram, plot_tracks
from harness import BACKEND, ROOT, ctl, run, set_arguments, wait_until
from pulsar_sky import pulsar, series_config
from signals import on_the_wire
from test_plots import pulse
from test_recordings import recording

RATE_HZ = 8000
CENTER_HZ = 437e6
NOON_NS = 1_900_000_000_000_000_000
CONFIG = f"""
[input]
format = "cf32_le"
sample_rate_hz = {RATE_HZ}
center_frequency_hz = {CENTER_HZ}
on_overload = "wait"

[[search]]
name = "sky"
kind = "drift"
fft_length = 2048
rate_hz_per_s = {{ min = -300, max = 300 }}
threshold_db = 13.5
"""


def noise(count, seed=1):
    return np.random.default_rng(seed).normal(scale=0.5**0.5, size=(count, 2)).astype("f4").view("c8")[:, 0]


def times(seconds, rate=RATE_HZ):
    return np.arange(round(seconds * rate)) / rate


def tone(frequency_hz, rate=RATE_HZ):
    return np.exp(2j * np.pi * np.cumsum(frequency_hz) / rate)


def doppler_hz(time_s):
    """A straight pass at 7.5 km/s, 300 km away at its nearest."""
    return -3000 * (time_s - 40) / np.hypot(time_s - 40, 40)


def satellite_pass(carrier_hz=1000, carrier=0.2, seed=1):
    time_s = times(80)
    satellite = 0.2 * tone(doppler_hz(time_s)) * (abs(time_s - 60) > 1)
    return satellite + carrier * np.exp(2j * np.pi * carrier_hz * time_s) + noise(len(time_s), seed)


def burst(seconds, *stretches):
    """A carrier at 500 Hz during each (start, end)."""
    time_s = times(seconds)
    on = sum((start <= time_s) & (time_s < end) for start, end in stretches)
    return 0.3 * np.exp(2j * np.pi * 500 * time_s) * on + noise(len(time_s))


def save(folder, samples):
    samples.astype("c8").tofile(folder / "samples.cf32")
    return folder / "samples.cf32"


def signals_of(config, path, *overrides, flags=()):
    done = run("dechirp", "search", "--signals", "--config", config, *set_arguments(overrides), *flags, path)
    return sorted(map(json.loads, done.stdout.splitlines()), key=lambda each: each["start_s"])


def joined(samples, rate=RATE_HZ, **keys):
    keys = {"fft_length": 2048, "rate_hz_per_s": {"min": -300, "max": 300}, "threshold_db": 13.5} | keys
    found = dechirp.search(samples, signals=True, sample_rate_hz=rate, backend=BACKEND, kind="drift", **keys)
    return sorted(found, key=lambda each: each.start_s)


@pytest.mark.parametrize(("carrier_hz", "carrier"), [(1000, 0.2), (-300, 2), (2000, 0.15)])
def test_a_pass_that_fades_and_crosses_a_carrier_is_two_signals(carrier_hz, carrier):
    steady, passing = sorted(joined(satellite_pass(carrier_hz, carrier)), key=lambda each: each.class_)
    assert (steady.class_, passing.class_) == ("carrier", "chirp")
    assert steady.frequency_hz == pytest.approx(carrier_hz, abs=1)
    for each in (steady, passing):
        assert (each.start_s, each.duration_s) == pytest.approx((0, 80), abs=0.5)
        assert 100 < len(each.track) <= 256
    time_s, frequency_hz = np.transpose(passing.track)
    assert frequency_hz == pytest.approx(doppler_hz(time_s), abs=8)
    assert passing.bandwidth_hz == pytest.approx(2 * doppler_hz(0), rel=0.01)
    lines = plot_tracks([steady, passing]).axes[0].lines
    assert sorted(np.nanmax(line.get_ydata()) for line in lines) == pytest.approx([carrier_hz / 1e3, 2.12], abs=0.02)


def test_short_fades_are_bridged_and_long_ones_are_not():
    samples = burst(16, (1, 3), (5, 7), (12, 14))
    extents = [(each.start_s, each.duration_s) for each in joined(samples)]
    assert np.array(extents) == pytest.approx(np.array([(1, 6), (12, 2)]), abs=0.1)
    assert [len(joined(samples, bridge_s=bridge_s)) for bridge_s in (0, 6)] == [3, 1]


def test_signals_do_not_depend_on_blocks_or_the_cap_and_outlast_a_gap(write_config):
    samples = satellite_pass()[: 12 * RATE_HZ].astype("c8")

    def reports(block, *overrides):
        found = []
        with dechirp.Pipeline(write_config(CONFIG), overrides=[f"compute.backend={BACKEND}", *overrides]) as pipeline:
            for first, end in ((0, 3 * RATE_HZ), (4 * RATE_HZ, len(samples))):
                for start in range(first, end, block):
                    pipeline.push(samples[start : min(start + block, end)], index=start)
                    found += pipeline.signals()
            pipeline.end()
            return [each.fields for each in found + pipeline.signals()]

    whole = reports(len(samples))
    assert Counter((each["id"], each["open"]) for each in whole) == {
        (1, True): 2,
        (2, True): 2,
        (1, False): 1,
        (2, False): 1,
    }
    assert reports(777) == whole == reports(5000, "search.sky.max_detections_per_s=1")


@pytest.mark.parametrize("shape", ["sawtooth", "triangle", "pulsed"])
def test_sweeps_have_their_period_bandwidth_and_count(shape):
    rate, sweep_s, width_hz = 1e5, 0.04, 4e4
    period_s = {"sawtooth": sweep_s, "triangle": 2 * sweep_s, "pulsed": 0.13}[shape]
    time_s = times(20 * period_s + 0.2, rate) - 0.1
    phase = time_s % period_s / sweep_s
    on = (time_s >= 0) & (time_s < 20 * period_s) & ((phase < 1) | (shape == "triangle"))
    samples = tone(width_hz * (1 - abs(1 - phase)) - 1e4, rate) * on + noise(len(time_s))
    (found,) = joined(samples, rate, fft_length=512, rate_hz_per_s={"min": -2e6, "max": 2e6}, threshold_db=14.5)
    assert (found.class_, found.count) == ("sweeps", 20)
    assert found.period_s == pytest.approx(period_s, rel=1e-3)
    assert abs(found.rate_hz_per_s) == pytest.approx(width_hz / sweep_s, rel=0.01)
    assert (found.frequency_hz, found.bandwidth_hz) == pytest.approx((1e4, width_hz), abs=2e3)
    assert found.start_s == pytest.approx(0.1, abs=0.005)


def test_like_chirps_at_uneven_times_stay_apart():
    time_s = times(3, 1e5)
    samples = noise(len(time_s)).astype("c16")
    starts_s = [0.2, 0.7, 1.0, 1.8, 2.4]
    for start_s in starts_s:
        samples += np.exp(1e6j * np.pi * (time_s - start_s) ** 2) * (abs(time_s - start_s - 0.02) < 0.02)
    found = joined(samples, 1e5, fft_length=512, rate_hz_per_s={"min": -2e6, "max": 2e6}, threshold_db=14.5)
    assert [each.class_ for each in found] == ["chirp"] * 5
    assert [each.start_s for each in found] == pytest.approx(starts_s, abs=0.003)


def lora_packet(spreading_factor, bandwidth_hz, seed, rate=2.4e6):
    """Eight rising chirps, two of the sync word, two and a quarter falling, and 16 of data."""
    chips = 2**spreading_factor
    phase = times(chips / bandwidth_hz * 28.25, rate) * bandwidth_hz / chips
    shifts = np.array([0] * 8 + [24, 32, 0, 0, *np.random.default_rng(seed).integers(chips, size=17)]) / chips
    aligned = np.where(phase < 12.25, phase, phase - 0.25)
    rising = (aligned + shifts[aligned.astype(int)]) % 1 - 0.5
    return tone(bandwidth_hz * np.where((phase >= 10) & (phase < 12.25), 0.5 - phase % 1, rising) + 3e5, rate)


def test_three_lora_packets_under_the_released_preset_are_a_handful_of_rows(folder):
    packets = [(7, 125e3), (9, 250e3), (7, 125e3)]
    pause = np.zeros(60_000)
    samples = np.concatenate(
        [pause, *(np.append(lora_packet(*each, seed), pause) for seed, each in enumerate(packets))]
    )
    path = save(folder, 0.7 * samples + noise(len(samples)))
    found = signals_of(ROOT / "config/lora.toml", path, "input.format=cf32_le")
    assert len(found) <= 5
    trains = [each for each in found if each["class"] == "sweeps"]
    for train, (spreading_factor, bandwidth_hz) in zip(trains, packets, strict=True):
        assert train["period_s"] == pytest.approx(2**spreading_factor / bandwidth_hz, rel=0.01)
        assert train["bandwidth_hz"] == pytest.approx(bandwidth_hz, rel=0.1)
        assert train["count"] == pytest.approx(28, abs=1)


def test_the_recorded_lora_packet_is_one_train():
    (packet,) = signals_of(ROOT / "config/lora.toml", recording("lora/8gb_0000.wav"))
    assert packet["index"] == pytest.approx(104_653, abs=2048)
    measured = [packet[key] for key in ("rate_hz_per_s", "period_s", "bandwidth_hz")]
    assert measured == pytest.approx([122_070_312.5, 4.096e-3, 500e3], rel=0.005)


def test_the_recorded_sonar_is_one_train_with_its_echoes():
    keys = {"format": "ri16_le", "channels": 2, "fft_length": 2048, "rate_hz_per_s": {"min": 4e4, "max": 5.5e4}}
    found = joined(recording("sonar/echos_2.wav"), 48_000, **keys)
    (pings,) = (each for each in found if each.class_ == "sweeps")
    assert (pings.count, pings.start_s, pings.period_s) == pytest.approx((19, 13_313 / 48e3, 1), abs=0.02)
    assert (pings.frequency_hz, pings.bandwidth_hz) == pytest.approx((8e3, 14e3), abs=1e3)
    assert len(found) <= 5


def test_a_pulse_is_a_signal_with_its_fields():
    samples = noise(1 << 16) + 40 * pulse(50)
    keys = {
        "sample_rate_hz": 1e6,
        "center_frequency_hz": 600e6,
        "kind": "dispersion",
        "dm": [0, 50],
        "backend": BACKEND,
    }
    (detection,), (found,) = (dechirp.search(samples, signals=wanted, **keys) for wanted in (False, True))
    assert (found.class_, found.dm, found.fields["time_s"]) == ("pulse", detection.dm, detection.time_s)
    assert (found.index, found.frequency_hz, found.bandwidth_hz) == (1 << 15, 600e6, 1e6)


def test_pulsars_seen_span_after_span_are_one_signal_each(write_config, folder):
    series = (
        noise(60_000).real * 2**0.5 + pulsar(60_000, 1000, 0.1234, 0.05, 40) + pulsar(60_000, 1000, 0.331, 0.03, 30)
    )
    series.astype("<f4").tofile(folder / "series")
    config = series_config(1000, "period_s = { min = 0.1, max = 1 }\nspan_s = 15\nfalse_alarms_per_hour = 0.01\n")
    found = sorted(signals_of(write_config(config), folder / "series"), key=lambda each: each["period_s"])
    assert [(each["class"], each["detections"]) for each in found] == [("periodic", 4)] * 2
    assert [each["period_s"] for each in found] == pytest.approx([0.1234, 0.331], rel=1e-3)


def test_like_packets_in_a_row_are_a_signal_each():
    samples = np.concatenate([np.pad(lora_packet(7, 125e3, seed, 1e6), 10_000) for seed in range(3)])
    keys = {"kind": "lora", "spreading_factors": [7], "bandwidths_hz": [125e3], "backend": BACKEND}
    found = dechirp.search(samples + noise(len(samples)), signals=True, sample_rate_hz=1e6, **keys)
    assert [(each.class_, each.bandwidth_hz, each.fields["spreading_factor"]) for each in found] == [
        ("lora", 125e3, 7)
    ] * 3


def test_an_ionosondes_two_paths_are_two_tracks_and_an_ionogram(folder):
    time_s = times(3, 250e3)

    def delay_s(path, offset_hz):
        """The second path steepens towards the frequency at which it escapes."""
        return (4e-3, 5.5e-3 + 1e-3 * np.exp(offset_hz / 1e5 - 1))[path]

    samples = noise(len(time_s)).astype("c16")
    for path, amplitude in enumerate((0.1, 0.06)):
        sent_hz = 1e5 * (time_s - 1.5)
        samples += amplitude * tone(sent_hz - 1e5 * delay_s(path, sent_hz), 250e3) * (abs(sent_hz) < 1.2e5)
    found = signals_of(ROOT / "config/ionosonde.toml", save(folder, samples), "input.format=cf32_le")
    assert [each["class"] for each in found] == ["chirp", "chirp"]
    lines = plot_ionogram(found, sweep_start_s=1.5 - 10e6 / 1e5).axes[0].lines
    for path, line in enumerate(lines):
        megahertz, milliseconds = line.get_data()
        assert np.ptp(megahertz) == pytest.approx(0.24, abs=0.02)
        assert milliseconds == pytest.approx(1e3 * delay_s(path, 1e6 * (megahertz - 10)), abs=0.1)

    found[0]["track"][-1][1] += 100
    assert np.median(plot_ionogram(found).axes[0].lines[0].get_ydata()) == pytest.approx(0, abs=0.1)

    (folder / "found.jsonl").write_text("\n".join(map(json.dumps, found)))
    for flags in ([], ["--ionogram"]):
        assert main([str(folder / "found.jsonl"), "-o", str(folder / "picture.png"), *flags]) == 0
    assert main([str(folder / "found.jsonl"), "-o", str(folder / "picture.png"), "--ionogram", "--rate=5e4"]) == 2


def test_a_slow_sawtooth_leaves_no_carrier_at_its_turning_points():
    time_s = times(20)
    (found,) = joined(0.4 * tone(500 + 250 * (time_s % 1)) + noise(len(time_s)))
    assert (found.class_, found.count) == ("sweeps", 20)


def test_a_flood_is_bounded_and_every_detection_is_in_a_signal(write_config):
    overrides = [f"compute.backend={BACKEND}", "search.sky.threshold_db=7", "search.sky.rate_hz_per_s=[0]"]
    overrides += ["search.sky.fft_length=16384", "search.sky.bridge_s=1000", "search.sky.excise=false"]
    with dechirp.Pipeline(write_config(CONFIG), overrides=overrides) as pipeline:
        detections = pipeline.push(noise(120 * RATE_HZ))
        found = pipeline.signals()
        detections += pipeline.end()
        assert len(pipeline.signals()) <= 1024 + 256 and pipeline.report().signals_cut_short > 0
        ended = [each for each in found + pipeline.signals() if not each.open]
    assert sum(each.detections for each in ended) == len(detections)
    assert sorted(each.id for each in ended) == list(range(1, len(ended) + 1))


def test_watch_shows_a_table_and_a_reload_ends_a_changed_searchs_signals(start_service, start_cli, write_config):
    service = start_service(CONFIG, topics=("signal/", "event/"))
    reader, writer = pty.openpty()
    start_cli("watch", "--endpoint", service.output, "--signals", stdout=writer)
    with open(reader) as screen, open(writer):
        samples = on_the_wire(burst(6, (0, 6)))
        # Nothing shows when it has subscribed, so the carrier goes on until it is heard.
        wait_until(lambda: service.send(samples.tobytes()) or select.select([screen], [], [], 0.1)[0])
        lines = (line for line in screen if "--" not in line)
        assert next(lines).split() == ["start", "length", "search", "what", "frequency", "SNR", "details"]
        row = next(lines)
        assert row.split()[4:8] == ["sky", "carrier", "437.0005", "MHz"] and "still going" in row
    write_config(CONFIG.replace("13.5", "14"))
    ctl("reload", "--config", service.config)
    assert service.wait_for(lambda seen: seen.fields.get("open") is False).fields["id"] == 1


def test_the_service_publishes_them_and_its_clients_store_and_dump_them(start_service, start_cli, folder):
    service = start_service(CONFIG + '[dump]\nfolder = "dumps"\nsignals = ["carrier"]\n', topics=("signal/", "event/"))
    recorder = start_cli(
        "record", "--endpoint", service.output, "--store", folder, "--detections=csv", "--detections=jsonl"
    )
    assert any("recording to" in line for line in recorder.stderr)
    with dechirp.signals(service.output, search="sky") as subscriber:
        samples = on_the_wire(burst(18, (1, 13)))
        service.send(samples[:1000].tobytes(), time_ns=NOON_NS)
        for start in range(1000, len(samples), 1000):
            service.send(samples[start : start + 1000].tobytes())
        reports = [next(subscriber) for _ in range(3)]
    assert [(each.id, each.class_, each.open) for each in reports] == [(1, "carrier", n < 2) for n in range(3)]
    assert [each.duration_s for each in reports] == pytest.approx([5, 10, 12], abs=0.3)
    ended = reports[-1]
    assert ended.frequency_hz == pytest.approx(CENTER_HZ + 500, abs=1)
    assert ended.time_ns == NOON_NS + ended.index * 10**9 // RATE_HZ

    wait_until(lambda: list(folder.glob("signals_*.csv")))
    recorder.send_signal(signal.SIGTERM)
    assert recorder.wait() == 0
    (row,) = csv.DictReader(next(folder.glob("signals_*.csv")).read_text().splitlines())
    assert (row["class"], row["open"], float(row["duration_s"])) == ("carrier", "false", ended.duration_s)
    stored = map(dechirp.parse_signal, next(folder.glob("signals_*.jsonl")).read_text().splitlines())
    assert [each.track for each in stored] == [each.track for each in reports]

    service.send(end=True)
    reach = ended.index
    for count in range(1, 4):
        if reach >= ended.index + ended.samples:
            break
        dump = service.wait_for_event("dump", count)
        assert dump["index"] <= reach
        reach = dump["index"] + dump["samples"]
    assert reach >= ended.index + ended.samples
    for meta in (json.loads(path.read_text()) for path in folder.glob("dumps/**/*.sigmf-meta")):
        assert meta["global"]["dechirp:trigger"] == "signal"
        assert [note["core:label"] for note in meta["annotations"]] == ["carrier"]


def test_annotations_replace_their_own_and_keep_the_rest(write_config, folder):
    import sigmf

    burst(4, (2.5, 3.5)).astype("c8").tofile(folder / "pair.sigmf-data")
    theirs = {"core:sample_start": 30_000, "core:sample_count": 5, "core:label": "theirs"}
    captures = [
        {"core:sample_start": 0, "core:global_index": 0},
        {"core:sample_start": 8000, "core:global_index": 48_000},
    ]
    head = {"core:version": "1.2.5", "core:datatype": "cf32_le", "core:sample_rate": RATE_HZ}
    (folder / "pair.sigmf-meta").write_text(json.dumps({"global": head, "captures": captures, "annotations": [theirs]}))
    with wave.open(str(folder / "sound.wav"), "wb") as sound:
        sound.setparams((2, 2, RATE_HZ, 0, "NONE", ""))
        sound.writeframes(on_the_wire(burst(4, (2.5, 3.5)), "ci16_le").tobytes())

    for name, meta, kept in (("pair.sigmf-data", "pair.sigmf-meta", [theirs]), ("sound.wav", "sound.sigmf-meta", [])):
        signals_of(write_config(CONFIG), folder / name, flags=["--annotate"])
        (found,) = signals_of(write_config(CONFIG), folder / meta, flags=["--annotate"])
        sigmf.validate.validate(written := json.loads((folder / meta).read_text()))
        ours, *others = written["annotations"]
        assert others == kept and ours["dechirp:signal"]["track"] == found["track"]
        assert (ours["core:sample_start"], ours["core:sample_count"]) == pytest.approx((20_000, 8000), abs=600)
        assert ours["core:freq_lower_edge"] < CENTER_HZ + 500 < ours["core:freq_upper_edge"]
    refusal = run("dechirp", "search", "--annotate", "--config", write_config(CONFIG), "-", input="12345678", status=2)
    assert "only a file can be annotated" in refusal.stderr
