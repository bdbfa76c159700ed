"""Prints the S/N that the searches keep, for docs/bursts.md, docs/wide-bands.md and docs/pulsars.md:

.venv/bin/python tests/outside/sensitivity.py
"""

import tempfile
from pathlib import Path

import numpy as np
import wide_band
from burst_sky import Sky
from harness import search
from pulsar_sky import in_heavy_interference, pulsar, series_config

# The channels, the top one's frequency, their step, and the time between spectra.
FILTERBANKS = [(336, 1465e6, -1e6, 1.27e-3), (512, 1600e6, -400e6 / 512, 128e-6), (1024, 1600e6, -400e6 / 1024, 64e-6)]
BURSTS_IN_A_SKY = 20


def find(config, values):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "search.toml").write_text(config)
        values.tofile(Path(folder, "values"))
        return search(Path(folder, "search.toml"), Path(folder, "values"))


def sigma_near(found, key, value, tolerance):
    """A signal that is missed keeps nothing."""
    return max((one["sigma"] for one in found if abs(one[key] - value) < tolerance), default=0)


def kept_in_spectra(filterbank, sigma, seed):
    sky = Sky(1.5 * BURSTS_IN_A_SKY + 2, *filterbank, seed)
    dms = sky.random.permutation(np.geomspace(12, 990, BURSTS_IN_A_SKY))
    widths_s = np.geomspace(sky.spectrum_s, 0.09, BURSTS_IN_A_SKY)
    bursts = list(zip(1 + 1.5 * np.arange(BURSTS_IN_A_SKY), dms, widths_s, strict=True))
    for burst in bursts:
        sky.add(*burst, sigma)
    found = find(sky.config("dm = { min = 0, max = 1000 }"), sky.wire())
    return [sigma_near(found, "time_s", burst[0], 0.2) / sky.brute_force(*burst) for burst in bursts]


def kept_in_voltages(width_s, sigma=40):
    random = np.random.default_rng(1)
    bursts = [(0.3 + 0.4 * n + random.uniform(0, 0.01), random.uniform(0.1, 10), width_s, sigma) for n in range(7)]
    config = wide_band.CONFIG.replace("max = 6", "max = 10")
    found = find(config, wide_band.as_ci8(wide_band.voltages(3.2, bursts)))
    return [sigma_near(found, "time_s", burst[0], 0.01) / sigma for burst in bursts]


def folded_sigma(series, rate_hz, period_s):
    found = find(series_config(rate_hz, "period_s = { min = 0.1, max = 5 }"), series.astype("<f4"))
    return sigma_near(found, "period_s", period_s, period_s / 500)


def main():
    for filterbank in FILTERBANKS:
        kept = [kept_in_spectra(filterbank, sigma, seed) for seed, sigma in enumerate((12, 25))]
        missed = np.sum(np.equal(kept, 0))
        print(f"{np.size(kept)} bursts in {filterbank[0]} channels: {np.mean(kept):.0%}, with {missed} missed")
    for width_s in (2e-4, 5e-4, 2e-3):
        print(f"bursts of {1e3 * width_s:g} ms in voltages: {np.mean(kept_in_voltages(width_s)):.0%}")

    count, rate_hz, period_s = 60_000, 1000, 0.7145
    noise = np.random.default_rng(1).standard_normal(count)
    duties = np.geomspace(0.01, 0.2, 8)
    sigmas = [folded_sigma(noise + pulsar(count, rate_hz, period_s, duty, 30), rate_hz, period_s) for duty in duties]
    print(f"pulsars of 1% to 20% duty: {np.mean(sigmas) / 30:.0%}")
    clean = noise + pulsar(count, rate_hz, period_s, 0.02, 25)
    kept, own = (folded_sigma(series, rate_hz, period_s) for series in (in_heavy_interference(clean, rate_hz), clean))
    print(f"a pulsar in heavy interference: {kept / own:.0%} of its own")


if __name__ == "__main__":
    main()
