"""Draws a folded profile, against time and against frequency."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from .._link import FilePath
from .._messages import Detection, Profile, parse_profile
from .._pipeline import Pipeline
from .._toml import toml_value


def read_profile(path: FilePath, detection: Detection | None) -> Profile:
    """From the lines of --profiles: that of the detection, or else the strongest."""
    profiles = [parse_profile(line) for line in Path(path).read_text(encoding="utf-8").splitlines() if line.strip()]
    profiles = [each for each in profiles if detection is None or each.is_of(detection)]
    if not profiles:
        raise ValueError(f"{path} holds no such profile. Store some with --store FOLDER --profiles.")
    return max(profiles, key=lambda each: (each.veto is None, each.sigma))


def fold_again(
    recording: FilePath, detection: Detection, keys: dict[str, Any], config: FilePath | None, overrides: Sequence[str]
) -> Profile:
    """Has the engine fold the recording at the detection's own keys."""
    own = [f"search.{detection.search}.{key}={toml_value(value, key)}" for key, value in keys.items()]
    tables = config or {"search": [{"name": detection.search, **keys}]}
    with Pipeline(tables, overrides=[*overrides, *own], recording=recording) as pipeline:
        pipeline.end()
        profiles = [each for each in pipeline.profiles() if each.search == detection.search]
    if not profiles:
        raise ValueError(f"{recording} has nothing to fold at {json.dumps(keys)}. Give the one that was searched.")
    return min(profiles, key=lambda each: (each.epoch != detection.epoch, abs(each.time_s - detection.time_s)))


def draw_profile(profile: Profile, figure: Figure | None) -> Figure:
    """Two turns are shown, as is the custom."""
    half_s = profile.duration_s / 2
    panels = [(profile.by_time, "Time (s)", (profile.time_s - half_s, profile.time_s + half_s))]
    if len(profile.frequencies_hz) > 1:
        mhz = np.array(profile.frequencies_hz) / 1e6
        half_mhz = (mhz[1] - mhz[0]) / 2
        panels.append((profile.by_frequency, "Frequency (MHz)", (mhz[0] - half_mhz, mhz[-1] + half_mhz)))
    figure = figure or Figure(figsize=(6.5, 3 + 2.4 * len(panels)), layout="constrained")
    top, *lower = figure.subplots(1 + len(panels), 1, sharex=True, height_ratios=[2] + [3] * len(panels))

    phases = (np.arange(2 * len(profile.values)) + 0.5) / len(profile.values)
    top.step(phases, np.tile(profile.values, 2), where="mid", color="#27496d", linewidth=0.9)
    top.set(ylabel="S/N of one bin", xlim=(0, 2))
    top.grid(alpha=0.3)
    style: dict[str, Any] = {"cmap": "magma", "aspect": "auto", "origin": "lower", "interpolation": "nearest"}
    for axes, (rows, label, edges) in zip(lower, panels, strict=True):
        brightest = max(3.0, float(np.median(rows.max(axis=1))))
        axes.imshow(np.tile(rows, 2), extent=(0, 2, *edges), vmin=-1.5, vmax=brightest, **style)
        axes.set(ylabel=label)
    lower[-1].set(xlabel="Phase (turns)")
    veto = f", vetoed as {profile.veto}" if profile.veto else ""
    figure.suptitle(
        f"{profile.search}: period {1e3 * profile.period_s:.7g} ms, DM {profile.dm:.4g}\n"
        f"S/N {profile.sigma:.1f}, {1e3 * profile.width_s:.3g} ms wide{veto}",
        parse_math=False,
    )
    return figure
