"""Crowded recordings for every kind and chain, each several times as long as its shards' overlap."""

import numpy as np
import packets as wire
import scenes
import wide_band
from burst_sky import Sky
from lora_air import Sent, air
from pulsar_sky import dispersed_pulsar
from radar_scenes import RATE_HZ as RADAR_RATE_HZ
from radar_scenes import Radar
from recordings import write_sigmf, written
from spectra_files import sigproc

BAND_RATE_HZ = 300e3
BAND_CENTER_HZ = 100e6
# A sample lasts no whole number of nanoseconds, and a block of 10 ms no whole number of samples.
ODD_RATE_HZ = 299_993.0

DRIFT = """
[[search]]
name = "chirps"
kind = "drift"
fft_length = 256
rate_hz_per_s = { min = -4e7, max = 4e7 }
threshold_db = 11.5
keep_vetoed = true
"""
INTEGRATED = """
[[search]]
name = "carriers"
kind = "drift"
fft_length = 128
integrate = 5
frame_offset = 77
band = { center_hz = 100.03e6, width_hz = 60e3 }
rate_hz_per_s = [0, 1e5]
false_alarms_per_hour = 2e4
blank_impulses_db = 12
"""
PULSES = """
[[search]]
name = "pulses"
kind = "dispersion"
fft_length = 1024
dm = { min = 0, max = 0.3 }
max_width = 8
false_alarms_per_hour = 1e5
keep_vetoed = true
"""
ECHOES = """
[[search]]
name = "echoes"
kind = "replica"
fft_length = 1024
replicas = [{ start_hz = -5e4, stop_hz = 5e4, duration_s = 5e-4 }]
false_alarms_per_hour = 1e5
keep_vetoed = true
"""
CODES = """
[[search]]
name = "codes"
kind = "replica"
replicas = ["gps-l1ca:1", "gps-l1ca:2"]
doppler_hz = [0, 500]
integrate = 2
keep_vetoed = true
"""
BURSTS = """
[[search]]
name = "bursts"
kind = "dispersion"
dm = { min = 10, max = 300 }
max_width_s = 0.008
threshold_sigma = 5
keep_vetoed = true
"""
LINES = """
[[search]]
name = "lines"
kind = "drift"
rate_hz_per_s = { min = -20, max = 20 }
threshold_sigma = 5
keep_vetoed = true
"""
PERIODS = """
[[search]]
name = "pulsars"
kind = "periodic"
period_s = { min = 0.02, max = 0.5 }
min_width_s = 2e-3
dm = { min = 0, max = 100, step = 10 }
keep_vetoed = true
"""
PACKETS = """
[[search]]
name = "packets"
kind = "lora"
spreading_factors = [7]
bandwidths_hz = [125e3]
keep_vetoed = true
"""
TWO_STREAMS = f"""
[[stream]]
name = "north"
[[stream]]
name = "south"
{ECHOES}streams = ["north"]
{DRIFT}"""
RADAR = Radar(sweep=64.37, sweeps=32, offset=19)
TARGETS = "[[search]]" + RADAR.config().partition("[[search]]")[2]


def sigmf_of(folder, samples, rate_hz, captures=(), center_hz=BAND_CENTER_HZ):
    first = {"sample_start": 0, "frequency": center_hz, "datetime": scenes.START_UTC}
    data = scenes.quantised([samples], "ci8").tobytes()
    return write_sigmf(folder / "scene", data, captures=[first, *captures], sample_rate=rate_hz)


def band(folder, count=420_000):
    """Chirps, pulses and echoes in close succession, on wandering noise with a carrier and impulses.

    It has a short gap and a long one, a retune at exactly a third, a retune in a gap, and a restart of its indices.
    """
    random = np.random.default_rng(7)
    samples = scenes.noise(count, 7) * (1 + 0.3 * np.sin(np.arange(count) / 9e3))
    samples += scenes.shifted(0.25 * (np.arange(count) // 50_000 % 3 > 0), BAND_RATE_HZ, 31e3)
    samples[random.integers(0, count, 40)] += 9
    pulse = scenes.dispersed(scenes.placed(512, 256, [1.0]), BAND_RATE_HZ, BAND_CENTER_HZ, 0.2)
    shapes = [scenes.chirp(256, BAND_RATE_HZ, 2e7, -4e4), 12 * pulse, scenes.sweep(BAND_RATE_HZ, -5e4, 5e4, 5e-4)]
    for number, start in enumerate(random.integers(0, count - 512, count // 1500)):
        shape = shapes[number % 3]
        samples[start : start + len(shape)] += shape * 10 ** random.uniform(-0.4, 0.5)
    captures = [
        {"sample_start": 58_000, "global_index": 58_301},
        {"sample_start": 115_000, "global_index": 1_000_000},
        {"sample_start": count // 3, "global_index": 885_000 + count // 3, "frequency": 100.01e6},
        {"sample_start": 290_000, "global_index": 1_200_000, "frequency": 100.02e6},
        {"sample_start": 330_000, "global_index": 5},
    ]
    return sigmf_of(folder, samples, ODD_RATE_HZ, captures)


def band_in_packets(folder):
    """The numbers and the values of its packets, of which some are lost and two are out of order."""
    values = np.fromfile(band(folder).with_suffix(".sigmf-data"), "i1").astype(int).reshape(-1, wire.SAMPLES, 2)
    numbers = [*range(500), *range(503, 900), 901, 900, *range(902, 1200), *range(1240, 1800)]
    return [(number, values[number]) for number in numbers]


def vdif_file(folder):
    """The band is in thread 1."""
    frames = [
        wire.vdif(number, values * thread, thread) for number, values in band_in_packets(folder) for thread in (0, 1)
    ]
    return written(folder / "band.vdif", b"".join(frames))


def capture(folder):
    """The band goes to port 5000, with stamps that jitter and a retune. Another port comes first."""
    sent = [wire.data(number, values, late_ps=number % 7 * 10**5) for number, values in band_in_packets(folder)]
    sent = [wire.context(), *sent[:1000], wire.context(frequency_hz=101e6), *sent[1000:]]
    datagrams = [*(wire.udp(each) for each in sent[:50]), *(wire.udp(each, 5000) for each in sent)]
    return written(folder / "band.pcap", wire.pcap_of_frames(wire.ethernet(wire.ipv4(each)) for each in datagrams))


def satellites(folder, periods=240, length=1100):
    """One code throughout and one that comes and goes, under loud moments."""
    samples = scenes.noise(periods * length, 3) * np.repeat(1 + (np.arange(periods) % 17 == 0), length)
    samples += 0.2 * np.tile(np.roll(scenes.gps_period(1, length), 300), periods)
    samples += 0.25 * np.tile(scenes.gps_period(2, length), periods) * np.repeat(np.arange(periods) % 50 < 30, length)
    gap = {"sample_start": 150_000, "global_index": 150_000 + 3 * length}
    return sigmf_of(folder, samples, length * 1e3, [gap], center_hz=1575.42e6)


def burst_sky(seconds=120):
    """Bursts twice a second, with noise that is not white, and channels that are restless, die and jump."""
    sky = Sky(seconds=seconds, channels=16, step_hz=-16e6, spectrum_s=1e-3)
    for time_s in sky.random.uniform(0.1, seconds - 0.5, 2 * seconds):
        sky.add(time_s, sky.random.uniform(0, 300), sky.random.uniform(1e-3, 0.02), 10 ** sky.random.uniform(0.7, 1.8))
    sky.values *= 1.5 ** np.sin(sky.times / 7)[:, None]
    sky.values += np.repeat(sky.random.normal(0, 0.25, (len(sky.times) // 8, 16)), 8, axis=0)
    sky.values[:, 3] += np.sin(sky.times * 3) * (sky.times % 40 < 25)
    sky.values[(sky.times > 20) & (sky.times < 90), 7] = 0
    sky.values[sky.times > 61, 11] += 5
    return sky


def bursts(folder):
    path = folder / "bursts.fil"
    path.write_bytes(sigproc(burst_sky().wire()[:, None], bits=32, foff=-16.0))
    return path


def bursts_in_voltages(folder):
    """It goes through the channeliser, and has a short gap and one that is longer than any estimate remembers."""
    rate_hz, seconds = 16e3, 100
    planted = [(time_s, 20 + time_s, 4e-3, 12 + time_s % 20) for time_s in np.arange(1, seconds - 1, 1.3)]
    samples = wide_band.voltages(seconds, planted, rate_hz)[:, 0]
    gaps = [{"sample_start": 700_000, "global_index": 703_001}, {"sample_start": 1_100_000, "global_index": 1_700_000}]
    return sigmf_of(folder, samples, rate_hz, gaps)


def drifting_lines(folder, spectra=16, channels=4096):
    """Lines that cross each other, at rates in all the planes."""
    random = np.random.default_rng(5)
    powers = random.gamma(50, 2, (spectra, 1, channels))
    for slope in (0, 0.4, -2, 5, -11, 30, -55):
        for row in range(spectra):
            first = round(2000 + 7 * slope + slope * (row % 16 - 8))
            powers[row, 0, first : first + max(abs(round(slope)), 1)] += 60 / max(abs(slope), 1) ** 0.5
    path = folder / "lines.fil"
    path.write_bytes(sigproc(powers, bits=32, foff=-3e-6, tsamp=10.0))
    return path


def pulsars(folder, seconds=20):
    """Two, with a channel that is restless."""
    sky = Sky(seconds=seconds, channels=16, step_hz=-16e6, spectrum_s=2e-3)
    for period_s, dm in ((0.1237, 70), (0.0473, 30)):
        sky.values += dispersed_pulsar(sky, period_s, dm, 0.1, 8 * seconds**0.5)
    sky.values[:, 3] += np.sin(sky.times * 3)
    path = folder / "pulsars.fil"
    path.write_bytes(sigproc(sky.wire()[:, None], bits=32, foff=-16.0, tsamp=2e-3))
    return path


def packets(folder, seconds=14):
    """Most overlap another, and a gap cuts through some."""
    random = np.random.default_rng(2)
    sent = [
        Sent(7, 125e3, start_s, random.uniform(-3e4, 3e4), random.uniform(-6, 6), symbols=int(random.integers(10, 200)))
        for start_s in random.uniform(0.01, seconds - 0.3, 5 * seconds)
    ]
    gap = {"sample_start": 2_000_000, "global_index": 2_003_001}
    return sigmf_of(folder, air(sent, seconds, rate_hz=250e3), 250e3, [gap])


def radar_echoes(folder):
    samples = RADAR.samples([(10.3, 5.2, 12), (31.8, -7.6, 7)], maps=30)
    return sigmf_of(folder, samples, RADAR_RATE_HZ, [{"sample_start": 30_000, "global_index": 30_500}], 24e9)
