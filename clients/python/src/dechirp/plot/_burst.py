"""Draws a burst from its cut-out: the profile, the dedispersed waterfall and the DM-time plane."""

from dataclasses import dataclass
from typing import IO, Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from .._link import FilePath

# A burst near the threshold is too faint to see in more.
_SUB_BANDS = 64


@dataclass(frozen=True)
class Cutout:
    waterfall: NDArray[np.float64]
    """[frequency][time]"""
    dm_time: NDArray[np.float64]
    edges_mhz: tuple[float, float]
    """Of the first and the last row."""
    step_ms: float
    dm: float
    title: str


def read_cutout(file: FilePath | IO[bytes]) -> Cutout:
    """Takes those of `dechirp search --cutouts`, and those of the package `your`."""
    import h5py

    with h5py.File(file, "r") as opened:
        if "data_freq_time" not in opened:
            raise ValueError(f"{file} is not a cut-out. Give one of --cutouts, or add a line of `dechirp search`.")
        try:
            waterfall, dm_time = (np.nan_to_num(opened[name][()]) for name in ("data_freq_time", "data_dm_time"))
            facts = dict(opened.attrs)
            first_mhz, width = facts["fch1"] - facts["foff"] / 2, int(facts["width"])
            return Cutout(
                waterfall.T.astype(np.float64),
                dm_time.astype(np.float64),
                (first_mhz, first_mhz + facts["nchans"] * facts["foff"]),
                1e3 * facts["tsamp"] * max(width // 2, 1),
                facts["dm"],
                f"{facts['source_name']}: DM {facts['dm']:.1f}, S/N {facts['snr']:.1f}, "
                f"{1e3 * width * facts['tsamp']:.3g} ms wide\n{facts['tcand']:.4f} s after MJD {facts['tstart']:.6f}",
            )
        except (KeyError, TypeError) as error:
            raise ValueError(f"{file} is not a whole cut-out ({error}). Make it again with --cutouts.") from None


def _in_sigmas(values: NDArray[Any]) -> NDArray[np.float64]:
    """By the median deviation, which the burst does not raise. Masked rows are all zero, and do not count."""
    centred: NDArray[np.float64] = values - np.median(values, axis=-1, keepdims=True)
    deviations = np.abs(centred[centred != 0])
    return centred / (1.4826 * float(np.median(deviations))) if deviations.size else centred


def draw_burst(cutout: Cutout, figure: Figure | None) -> Figure:
    figure = figure or Figure(figsize=(6.5, 7.5), layout="constrained")
    profile, waterfall, plane = figure.subplots(3, 1, sharex=True, height_ratios=[1, 2, 2])
    steps = cutout.waterfall.shape[1]
    times_ms = (np.arange(steps) - steps // 2) * cutout.step_ms
    span_ms = (times_ms[0] - cutout.step_ms / 2, times_ms[-1] + cutout.step_ms / 2)

    profile.step(times_ms, _in_sigmas(cutout.waterfall.sum(axis=0)), where="mid", color="#27496d", linewidth=0.8)
    profile.set(ylabel="S/N of one step", xlim=span_ms)
    profile.grid(alpha=0.3)

    groups = np.array_split(cutout.waterfall, min(_SUB_BANDS, len(cutout.waterfall)))
    bands = _in_sigmas(np.array([group.mean(axis=0) for group in groups]))
    style: dict[str, Any] = {"cmap": "magma", "aspect": "auto", "origin": "lower", "interpolation": "nearest"}
    brightest = max(4.0, float(np.median(bands.max(axis=1))))
    waterfall.imshow(bands, extent=(*span_ms, *cutout.edges_mhz), vmin=-1.5, vmax=brightest, **style)
    waterfall.set(ylabel="Frequency (MHz)", ylim=sorted(cutout.edges_mhz))

    # At DM 0 every row is the same, and the axis still needs a height.
    half_row = cutout.dm / max(len(cutout.dm_time) - 1, 1) or 0.5
    plane.imshow(cutout.dm_time, extent=(*span_ms, -half_row, 2 * cutout.dm + half_row), **style)
    plane.set(xlabel="Time from the burst (ms)", ylabel="DM (pc/cm³)")
    # A source's name may hold dollar signs.
    figure.suptitle(cutout.title, parse_math=False)
    return figure
