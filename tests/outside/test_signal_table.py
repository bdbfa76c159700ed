"""The table of signals that a terminal gets."""

import re

import numpy as np
import pytest
from harness import BIN
from pulsar_sky import pulsar, series_config
from spectra_files import BURST_INPUT, burst
from test_plots import INPUT, noise, ping, pulse
from test_signals import signals_of
from test_starts import on_a_terminal


def table_of(config, recording):
    """Each row's cells by the headings above them. Every cell must start where its heading does."""
    rows = []
    for line in on_a_terminal(f"{BIN}/dechirp search --signals --config {config} {recording}").splitlines():
        if line.startswith("start"):
            starts = {word[0]: word.start() for word in re.finditer(r"\S+", line)}
            continue
        ends = [*list(starts.values())[1:], None]
        cells = {name: line[start:end] for (name, start), end in zip(starts.items(), ends, strict=True)}
        assert all(cell.isspace() or not cell.startswith(" ") for cell in cells.values()), line
        assert all(f" {line} "[start] == " " for start in starts.values() if start < len(line)), line
        rows.append({name: cell.strip() for name, cell in cells.items()})
    return rows


SCENES = {
    "a burst in spectra": (
        BURST_INPUT + '[[search]]\nname = "s"\nkind = "dispersion"\ndm = { min = 250, max = 350 }',
        burst,
        "{sigma:.1f} sigma",
    ),
    "a pulsar": (
        series_config(1000, "period_s = 0.331"),
        lambda: (noise(15_000).real * 2**0.5 + pulsar(15_000, 1000, 0.331, 0.03, 30)).astype("<f4"),
        "{sigma:.1f} sigma",
    ),
    "a pulse of one sample": (
        INPUT + '[[search]]\nname = "s"\nkind = "dispersion"\ndm = [50]',
        lambda: (noise(1 << 16) + 40 * pulse(50)).astype("c8"),
        "{snr_db:.1f} dB",
    ),
}


@pytest.mark.parametrize("name", SCENES)
def test_a_sum_of_many_powers_is_shown_in_sigma(name, write_config, folder):
    text, make_samples, shown = SCENES[name]
    make_samples().tofile(folder / "samples")
    config = write_config(text)
    (found,), (row,) = signals_of(config, folder / "samples"), table_of(config, folder / "samples")
    assert row["SNR"] == shown.format(**found) and all(row.values())


def test_rows_line_up_when_a_later_one_needs_more_room(write_config, folder):
    long_name = "pings-of-the-northern-sounder"
    config = write_config(
        INPUT
        + '[[search]]\nname = "s"\nkind = "dispersion"\ndm = [50]\nmax_width = 1\nthreshold_db = 17\n'
        + f'[[search]]\nname = "{long_name}"\nkind = "replica"\nreplicas = ["sweep:1e5:3e5:2e-3"]\nthreshold_db = 17'
    )
    samples = noise(1 << 20) + 0.35 * ping(1 << 20, 1_000_000) + np.roll(40 * pulse(50, 1 << 20), -500_000)
    samples.astype("c8").tofile(folder / "samples")
    rows = table_of(config, folder / "samples")
    assert [(row["search"], row["what"]) for row in rows] == [("s", "pulse"), (long_name, "match")]
