"""Bursts in voltages that go through the channeliser."""

import functools
import json
import re

import numpy as np
import pytest
from harness import run, search, set_arguments, spy_on_opencl
from recordings import dada, guppi_blocks, written
from wide_band import CENTER_HZ, CONFIG, RATE_HZ, as_ci8, voltages

SECONDS = 0.5
# Time, DM, width and ideal S/N. The first lies between two branches, and a channel smears the last over 4 spectra.
BURSTS = [(0.1203, 2.0, 1e-3, 30), (0.2101, 4.9, 2e-3, 30), (0.3402, 5.7, 4e-4, 30)]
DM_OF_A_SECOND = 30.1


@functools.cache
def scene():
    return voltages(SECONDS, BURSTS)


def assert_bursts(found, bursts=BURSTS, share=1.0, seconds_late=0.0):
    """`share` is the part of the band that was searched."""
    assert len(found) == len(bursts)
    for one, (time_s, dm, width_s, sigma) in zip(sorted(found, key=lambda one: one["index"]), bursts, strict=True):
        assert one["time_s"] == pytest.approx(time_s + dm * seconds_late, abs=width_s / 4)
        assert one["dm"] == pytest.approx(dm, abs=DM_OF_A_SECOND * width_s / share)
        assert one["width_s"] == pytest.approx(width_s, rel=0.5)
        # The narrowest is two spectra wide, and so is blurred by them.
        assert (0.8 if width_s > 5e-4 else 0.66) < one["sigma"] / sigma / share**0.5 < 1.1


def test_each_burst_is_found_once_with_the_sn_of_theory_on_every_back_end(write_config, folder):
    path = written(folder / "a.ci8", as_ci8(scene()).tobytes())
    on_cpu = search(write_config(CONFIG), path, "compute.backend=cpu")
    assert_bursts(on_cpu)
    assert {one["reference_frequency_hz"] for one in on_cpu} == {CENTER_HZ}
    on_device = search(write_config(CONFIG), path, "compute.backend=opencl", "compute.failover=false")
    assert [(one["index"], one["dm"]) for one in on_device] == [(one["index"], one["dm"]) for one in on_cpu]
    assert [one["sigma"] for one in on_device] == pytest.approx([one["sigma"] for one in on_cpu], rel=0.01)


def test_a_device_passes_its_self_test_when_that_gives_it_only_the_end_of_a_frame(write_config, folder):
    path = written(folder / "a.ci8", as_ci8(voltages(0.001, [])).tobytes())
    wide = ("input.sample_rate_hz=400e6", "input.center_frequency_hz=1400e6", "input.buffer_s=0.01")
    assert search(write_config(CONFIG), path, *wide, "compute.backend=opencl", "compute.failover=false") == []


def test_a_lower_sideband_and_a_band_inside_it(write_config, folder):
    path = written(folder / "a.ci8", as_ci8(scene().conj()).tobytes())
    band = "search.bursts.band={ center_hz = 100.5e6, width_hz = 3e6 }"
    found = search(write_config(CONFIG), path, "input.sideband=lower", band)
    assert_bursts(found, share=0.75, seconds_late=(100.5**-2 - 100**-2) / 2.41e-4)


def test_real_samples(write_config, folder):
    spectrum = np.fft.fftshift(np.fft.fft(scene(), axis=0), axes=0)
    samples = np.fft.irfft(spectrum, 2 * len(spectrum), axis=0)
    path = written(folder / "a.ri8", np.rint(20 * samples / samples.std()).astype("i1").tobytes())
    real = ("input.format=ri8", f"input.sample_rate_hz={2 * RATE_HZ}", "input.center_frequency_hz=98e6")
    band = "search.bursts.band={ center_hz = 100e6, width_hz = 4e6 }"
    assert_bursts(search(write_config(CONFIG), path, *real, band))


@functools.cache
def coarse_channels():
    """[channel][sample][polarisation], in four channels that share the band and each burst."""
    shared = [(time_s, dm, width_s, sigma / 2) for time_s, dm, width_s, sigma in BURSTS]
    return np.stack([voltages(SECONDS, shared, 1e6, 98.5e6 + 1e6 * i, seed=i) for i in range(4)])


@pytest.mark.parametrize("kind", ["guppi", "guppi falling", "dada"])
def test_all_channels_of_a_file_are_searched_together(write_config, folder, kind):
    if kind == "dada":
        file = dada(as_ci8(coarse_channels().swapaxes(0, 1)).tobytes(), NCHAN=4, NPOL=2, BW=4, ORDER="TFP")
    elif kind == "guppi":
        file = b"".join(guppi_blocks(as_ci8(coarse_channels()), 50_000))
    else:
        file = b"".join(guppi_blocks(as_ci8(coarse_channels()[::-1].conj()), 50_000, OBSBW=-4))
    path = written(folder / ("a.dada" if kind == "dada" else "a.raw"), file)
    config = write_config(CONFIG[CONFIG.index("[[search]]") :])
    done = run("dechirp", "search", "--config", config, *set_arguments([]), "--channel", "all", path)
    assert_bursts([json.loads(line) for line in done.stdout.splitlines()])


def test_the_service_keeps_a_burst_through_a_failover_in_mid_sweep(start_service, folder):
    samples, middle = as_ci8(scene()), round(BURSTS[-1][0] * RATE_HZ)
    spy = spy_on_opencl(CL_SPY_FAULT_FILE=folder / "fault")
    service = start_service(
        CONFIG, "compute.backend=opencl", "compute.retry_s=3600", topics=("detection/", "event/"), env=spy
    )
    service.send(samples[:middle].tobytes())
    service.wait_for(lambda _: service.detections())
    (folder / "fault").write_text("error")
    service.send(samples[middle:].tobytes())
    service.send(end=True)
    status = service.wait_until_drained(len(samples))
    assert (status["backend"], status["failovers"], status["samples_dropped"]) == ("cpu", 1, 0)
    assert_bursts(service.detections())


def test_noise_gives_the_false_alarms_that_were_asked_for(write_config, folder):
    path = written(folder / "a.ci8", as_ci8(voltages(1.5, [])).tobytes())
    keys = ("dm.max=0.3", "min_width_s=5e-5", f"false_alarms_per_hour={60 * 3600 / 1.5}")
    assert 30 < len(search(write_config(CONFIG), path, *(f"search.bursts.{key}" for key in keys))) < 120


def plan(write_config, rate_hz, center_hz, dm, *more, status=0):
    text = f"[input]\nformat = 'ci8'\nchannels = 2\nsample_rate_hz = {rate_hz}\ncenter_frequency_hz = {center_hz}\n"
    text += f"buffer_s = 0.1\n[[search]]\nname = 'b'\nkind = 'dispersion'\ndm = {{ min = 0, max = {dm} }}\n"
    done = run("dechirp", "plan", "--config", write_config(text + "\n".join(more)), "--seconds", 0, status=status)
    return done.stdout + done.stderr


@pytest.mark.parametrize(
    ("rate_hz", "center_hz", "dm"), [(400e6, 1400e6, 2000), (400e6, 600e6, 2000), (80e6, 150e6, 100)]
)
def test_whole_bands_are_planned_with_channels_that_smear_less_than_a_spectrum(write_config, rate_hz, center_hz, dm):
    text = plan(write_config, rate_hz, center_hz, dm)
    assert "too many to search coherently" in text
    channels, every_ms = map(float, re.search(r"(\d+) channels of .* every ([\d.]+) ms", text).groups())
    sweep_ms = 1e15 / 2.41e-4 * dm * ((center_hz - rate_hz / 2) ** -2 - (center_hz + rate_hz / 2) ** -2)
    assert sweep_ms / channels < every_ms < sweep_ms / 8192


def test_the_coherent_bank_keeps_what_it_can_search_unless_a_width_makes_channels_cheaper(write_config):
    assert "channelised" not in plan(write_config, RATE_HZ, CENTER_HZ, 0.1)
    assert "channelised" not in plan(write_config, RATE_HZ, CENTER_HZ, 0.1, "min_width = 256")
    assert "at width 8\n" in plan(write_config, RATE_HZ, CENTER_HZ, 0.1, "min_width_s = 2.2e-6", "max_width_s = 1e-5")
    assert "of the coherent search's arithmetic" in plan(write_config, RATE_HZ, CENTER_HZ, 6, "min_width_s = 2e-4")


def test_a_width_that_no_channels_can_resolve_is_refused(write_config):
    assert "Raise min_width_s" in plan(write_config, 400e6, 1400e6, 2000, "min_width_s = 1e-6", status=2)
