"""Each back end gives the arrays and the detections that the manual's formulas give.

Every scene has a ladder of signals from under the threshold to well over it, each in a region of its own. The oracle
knows the noise's true power, so all that separates it from the programs is the error of their estimate.
"""

import functools
import itertools
import json
from dataclasses import dataclass

import numpy as np
import oracles
import pytest
from harness import run, set_arguments
from scenes import chirp, dispersed, gps_period, noise, placed, shifted, sweep, write_sigmf

BACKENDS = ("cpu", "reference", "opencl")
RATE_HZ = 1e6
CENTER_HZ = 600e6
LADDER_DB = (-4, -2, -1, 0, 1, 2, 3, 4, 6, 8)
"""Of each signal alone, against the threshold."""
SLACK_DB = 0.35
"""For the noise estimate, once it has had its 32 frames."""


@dataclass
class Cells:
    """Those of one region and one width: the snr [trial, cell], and the fields of a detection in each."""

    snr: np.ndarray
    terms: int
    exact: dict
    near: dict
    """For each interpolated field: its values, and the extent of a cell around them."""

    def best_log10_p(self, error_db):
        return oracles.log10_p(self.terms, 10 * np.log10(self.snr.max()) + error_db)

    def snr_db_at(self, found):
        """Of the strongest cell that a detection can stand for, or None."""
        fits = [values == found[key] for key, values in self.exact.items()]
        fits += [np.abs(values - found[key]) <= 0.501 * step for key, (values, step) in self.near.items()]
        fitting = self.snr[np.broadcast_to(functools.reduce(np.logical_and, fits), self.snr.shape)]
        return 10 * np.log10(fitting.max()) if fitting.size else None


@dataclass
class Scene:
    samples: np.ndarray
    search: str
    threshold_db: float
    power_trials: list
    unscaled: np.ndarray
    """The powers that are stored with normalize = false. NaN where there are none."""
    conditioned: np.ndarray
    """The same with DC removed, if the search does that."""
    noise_power: float
    """The mean that noise alone gives them."""
    settled: int
    """The first of their rows with a full noise estimate."""
    regions: list[list[Cells]]
    """Between them they hold every cell. The narrowest cells come first."""
    gap: tuple[int, int] | None = None
    sideband: str = "upper"
    exact_to: float = 1e-4
    """Of the noise's amplitude."""


def amplitudes(threshold_db, gain):
    return [(10 ** ((threshold_db + step) / 10) / gain) ** 0.5 for step in LADDER_DB]


def drift_scene(length, hop, integrate, threshold_db, window="none", channels=1, frame_offset=0, oversample=1, **facts):
    step, span = hop * integrate, length + (integrate - 1) * hop
    first = -(-34 // integrate)
    count = frame_offset + (first + 3 * len(LADDER_DB)) * step + span
    samples = np.array([noise(count, 20 + channel) for channel in range(channels)])
    rate_step = oracles.drift_step(RATE_HZ, length, hop, integrate)
    taper = oracles.hann(length) if window == "hann" else np.ones(length)
    for rung, amplitude in enumerate(amplitudes(threshold_db, taper.sum() ** 2 / (taper**2).sum())):
        waveform = chirp(span, RATE_HZ, (rung - 4.3) * rate_step, (rung - 4.6) * 81.1e3)
        samples += amplitude * placed(count, frame_offset + (first + 3 * rung) * step, waveform)
    samples += 0.3 - 0.2j

    present = np.ones((1, count), bool)
    present[:, slice(*facts.get("gap", (0, 0)))] = False
    raw, valid = (oracles.spans(each, length, hop, integrate, frame_offset) for each in (samples * present, present))
    frames = valid * (raw - raw.sum(axis=3, keepdims=True) / valid.sum(axis=3, keepdims=True))

    trials = oracles.default_trials(-6.5 * rate_step, 6.5 * rate_step, rate_step)
    noise_power = channels * integrate * (taper**2).sum()
    cells = oversample * length
    near = {
        "rate_hz_per_s": (trials[:, None], rate_step),
        "frequency_hz": (CENTER_HZ + (np.arange(cells) - cells // 2) * RATE_HZ / cells, RATE_HZ / cells),
    }
    regions = [
        [Cells(rows / noise_power, channels * integrate, {"index": frame_offset + number * step + span // 2}, near)]
        for number, rows in enumerate(oracles.drift(frames, RATE_HZ, hop, trials, taper, oversample))
    ]
    search = f"""
        kind = "drift"
        fft_length = {length}
        hop = {hop}
        integrate = {integrate}
        window = "{window}"
        frame_offset = {frame_offset}
        oversample = {oversample}
        rate_hz_per_s = {{ min = {-6.5 * rate_step}, max = {6.5 * rate_step} }}
    """
    shown = [-3.3 * rate_step, 4.7 * rate_step]
    powers = [oracles.drift(each, RATE_HZ, hop, shown, taper) for each in (raw, frames)]
    return Scene(samples, search, threshold_db, shown, *powers, noise_power, first, regions, **facts)


def dispersion_scene():
    first, room, channels, threshold_db = 34 * 4096, 2048, 2, 11
    count = first + (len(LADDER_DB) + 2) * room
    samples = np.array([noise(count, 30 + channel) for channel in range(channels)])
    dm_step = oracles.dispersion_step(RATE_HZ, CENTER_HZ, 1)
    for rung, amplitude in enumerate(amplitudes(threshold_db, 1)):
        width = (1, 5, 16)[rung % 3]
        burst = amplitude / width**0.35 * np.exp(2j * np.pi * np.random.RandomState(rung).rand(width))
        pulse = placed(count, first + rung * room + room // 2 + 7 * rung, burst)
        samples += dispersed(pulse, RATE_HZ, CENTER_HZ, 5 + (rung - 4.3) * dm_step / 2)

    trials = oracles.default_trials(4.9, 5.1, dm_step)
    rows = oracles.dispersion(samples, RATE_HZ, CENTER_HZ, trials)
    regions = [[] for _ in range(count // room)]
    for width in (1, 2, 4, 8, 16, 32):
        starts, sums = oracles.windows(rows, width)
        for number, region in enumerate(regions):
            inside = starts // room == number
            # A DM step smears by one sample, so a wide window cannot tell neighbouring trials apart.
            near = {
                "dm": (trials[:, None], (2 * width - 1) * dm_step),
                "index": (starts[inside] + (width - 1) / 2, width),
            }
            region.append(Cells(sums[:, inside] / (channels * width), channels * width, {"width": width}, near))
    search = 'kind = "dispersion"\ndm = { min = 4.9, max = 5.1 }\nmax_width = 32\nfft_length = 4096\nremove_dc = false'
    powers = oracles.dispersion(samples, RATE_HZ, CENTER_HZ, [4.95, 5.05]).T
    # The band's sharp edges give the filter faint tails, which overlap-save cuts off.
    return Scene(samples, search, threshold_db, [4.95, 5.05], powers, powers, channels, first, regions, exact_to=0.02)


def sweeps_scene():
    first, room, threshold_db = 34 * 4096, 2048, 14
    count = first + (len(LADDER_DB) + 2) * room
    samples = noise(count, 40)[None]
    replica = sweep(RATE_HZ, -3e5, 4e5, 4e-4)
    for rung, amplitude in enumerate(amplitudes(threshold_db, len(replica))):
        samples += amplitude * placed(count, first + rung * room + room // 2 + 7 * rung, shifted(replica, RATE_HZ, 9e3))

    rows = oracles.single_pulse(samples, RATE_HZ, replica, [9e3]) / len(replica)
    fields = {"replica": "sweep:-3e5:4e5:4e-4", "doppler_hz": 9e3}
    regions = [
        [Cells(rows[:, start : start + room], 1, fields | {"index": start + np.arange(room)}, {})]
        for start in range(0, count, room)
    ]
    search = f"""
        kind = "replica"
        replicas = ["{fields["replica"]}"]
        doppler_hz = 9e3
        fft_length = 4096
        remove_dc = false
    """
    powers = oracles.single_pulse(samples, RATE_HZ, replica, [9e3, -2e3]).T
    return Scene(samples, search, threshold_db, [9e3, -2e3], powers, powers, len(replica), first, regions)


def codes_scene():
    length, integrate, first, threshold_db = 1000, 4, 9, 8.5
    span = length * integrate
    count = (first + len(LADDER_DB) + 1) * span
    samples = noise(count, 50)[None]
    codes = {f"gps-l1ca:{prn}": gps_period(prn, length) for prn in (2, 4)}
    for rung, amplitude in enumerate(amplitudes(threshold_db, length)):
        periods = np.tile(np.roll([*codes.values()][rung % 2], 3 + 109 * rung), integrate)
        samples += amplitude * placed(count, (first + rung) * span, shifted(periods, RATE_HZ, 310 * (rung - 4.5)))

    frames = oracles.spans(samples, length, length, integrate)
    regions, powers = [], []
    for name, code in codes.items():
        step = oracles.doppler_step(RATE_HZ, code)
        trials = oracles.default_trials(-1800, 1800, step)
        for number, rows in enumerate(oracles.periodic(frames, RATE_HZ, code, trials)):
            exact = {"replica": name, "index": number * span + np.arange(length)}
            regions.append([Cells(rows / span, integrate, exact, {"doppler_hz": (trials[:, None], step)})])
        periods = oracles.periodic(frames, RATE_HZ, code, [700])[:, 0]
        powers.append(np.pad(periods, ((0, 0), (0, span - length)), constant_values=np.nan).ravel()[: length - span])
    powers = np.transpose(powers)
    search = f"""
        kind = "replica"
        replicas = ["gps-l1ca:2,4"]
        doppler_hz = {{ min = -1800, max = 1800 }}
        excise = false  # It fades each frame's ends.
        integrate = {integrate}
        remove_dc = false
    """
    return Scene(samples, search, threshold_db, [700], powers, powers, span, first * span, regions)


SCENES = {
    "drift": functools.cache(lambda: drift_scene(1024, 1024, 1, 14, frame_offset=77, gap=(3000, 3300))),
    "oversampled": functools.cache(lambda: drift_scene(1024, 1024, 1, 14, oversample=2)),
    "integrated": functools.cache(lambda: drift_scene(1024, 768, 3, 8, "hann", channels=2, sideband="lower")),
    "dispersion": functools.cache(dispersion_scene),
    "sweeps": functools.cache(sweeps_scene),
    "codes": functools.cache(codes_scene),
}


def search_and_store(folder, samples, search, backend, gap=None, sideband="upper"):
    """The detections and the power array of one search."""
    on_the_wire = (samples if sideband == "upper" else samples.conj()).T.astype("<c8", order="C")
    recording = write_sigmf(folder / "scene", on_the_wire, "cf32_le", RATE_HZ, CENTER_HZ, gap)
    (folder / "site.toml").write_text(f"""
        [input]
        format = "cf32_le"
        sample_rate_hz = {RATE_HZ}
        center_frequency_hz = {CENTER_HZ}
        sideband = "{sideband}"

        [[search]]
        name = "s"
        {search}
    """)
    settings = set_arguments([f"compute.backend={backend}", "compute.failover=false"])
    done = run("dechirp", "search", "-c", folder / "site.toml", *settings, "--store", folder, "--power=npy", recording)
    (path,) = folder.glob("*.npy")
    return [json.loads(line) for line in done.stdout.splitlines()], np.load(path)


@pytest.fixture(scope="module", params=list(itertools.product(SCENES, BACKENDS)), ids="-".join)
def searched(request, tmp_path_factory):
    """A scene, with its detections and its unscaled and normalised arrays."""
    name, backend = request.param
    scene, arrays = SCENES[name](), []
    for normalize in ("false", "true"):
        power = f"power = {{ trials = {scene.power_trials}, normalize = {normalize} }}"
        search = f"{scene.search}\nthreshold_db = {scene.threshold_db}\n{power}"
        folder = tmp_path_factory.mktemp(name)
        detections, array = search_and_store(folder, scene.samples, search, backend, scene.gap, scene.sideband)
        arrays.append(array[: len(scene.unscaled)])
    return scene, detections, *arrays


def test_unscaled_powers_are_the_oracles(searched):
    scene, _, unscaled, _ = searched
    slack = scene.exact_to * scene.noise_power**0.5
    np.testing.assert_allclose(unscaled**0.5, scene.unscaled**0.5, rtol=0, atol=slack)


def test_normalised_powers_are_the_oracles_over_the_true_noise(searched):
    scene, _, _, normalised = searched
    got, expected = normalised[scene.settled :], scene.conditioned[scene.settled :] / scene.noise_power
    got, expected = got[np.isfinite(expected)], expected[np.isfinite(expected)]
    assert got.mean() == pytest.approx(expected.mean(), rel=0.02)
    assert np.std(got**0.5 - expected**0.5) < 0.03


def test_each_detection_is_the_oracles_best_cell_and_none_is_missed(searched):
    scene, detections, _, _ = searched
    threshold = oracles.log10_p(scene.regions[0][0].terms, scene.threshold_db)
    explained, clear = [], 0
    for region in scene.regions:
        at_least, at_most = (min(cells.best_log10_p(error) for cells in region) for error in (-SLACK_DB, SLACK_DB))
        here = [(found, cells, db) for found in detections for cells in region if (db := cells.snr_db_at(found))]
        assert (at_least < threshold) <= len(here) <= (at_most < threshold), (region[0].exact, at_least, detections)
        clear += at_least < threshold
        for found, cells, snr_db in here:
            assert found["snr_db"] == pytest.approx(snr_db, abs=SLACK_DB)
            assert oracles.log10_p(cells.terms, snr_db + SLACK_DB / 2) < at_least
            assert found["log10_p"] == pytest.approx(oracles.log10_p(cells.terms, found["snr_db"]), rel=1e-6)
            assert found["log10_p"] <= threshold
            explained.append(found)
    assert [found for found in detections if found not in explained] == []
    assert 4 <= clear <= len(detections)


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_band_is_an_ideal_filter_and_dedispersion_is_exact_away_from_its_edges(folder, backend):
    count, offset_hz, decimation, dm = 1 << 16, -2.1e5, 4, 40
    taper = np.exp(-(((np.fft.fftfreq(count, 1 / RATE_HZ) - offset_hz) / 3e4) ** 2))
    wanted = np.fft.ifft(np.fft.fft(noise(count, 60)) * taper) * oracles.hann(count)
    unwanted = 0.1 * shifted(oracles.hann(count), RATE_HZ, offset_hz + RATE_HZ / decimation)
    search = f"""
        kind = "dispersion"
        dm = {dm}
        max_width = 1
        band = {{ center_hz = {CENTER_HZ + offset_hz}, width_hz = 2e5 }}
        power = {{ trials = [{dm}], normalize = false }}
    """
    _, powers = search_and_store(folder, (wanted + unwanted)[None], search, backend)
    tuned = oracles.band(wanted[None], RATE_HZ, offset_hz, decimation)
    expected = oracles.dispersion(tuned, RATE_HZ / decimation, CENTER_HZ + offset_hz, [dm]).T
    np.testing.assert_allclose(powers[: len(expected)] ** 0.5, expected**0.5, rtol=0, atol=3e-4 * expected.max() ** 0.5)
