"""Makes files of spectra in every format without any of the project's code. Powers are [time][product][channel]."""

import struct

import h5py
import numpy as np
from astropy.io import fits

NOON_MJD = 60370.5
BAND = {"fch1": 1500.0, "foff": -4.0, "tsamp": 1e-3, "tstart": NOON_MJD}
BURST_INPUT = """
[input]
format = "ru8"
sample_rate_hz = 1000
spectra = { count = 64, first_frequency_hz = 1500e6, step_hz = -4e6 }
on_overload = "wait"
"""
BURST_SEARCH = """
[[search]]
name = "bursts"
kind = "dispersion"
dm = { min = 10, max = 1000 }
max_width_s = 0.016
threshold_sigma = 8
"""
INF = """\
 Data file name without suffix          =  series
 Telescope used                         =  GBT
 Instrument used                        =  VEGAS
 Object being observed                  =  B0531+21
 J2000 Right Ascension (hh:mm:ss.ssss)  =  05:30:00.0000
 J2000 Declination     (dd:mm:ss.ssss)  =  -00:30:36.0000
 Epoch of observation (MJD)             =  60370.500000000000001
 Barycentered?           (1=yes, 0=no)  =  0
 Number of bins in the time series      =  100
 Width of each time series bin (sec)    =  0.001
 Any breaks in the data? (1 yes, 0 no)  =  0
 Type of observation (EM band)          =  Radio
 Dispersion measure (cm-3 pc)           =  56.7
 Central freq of low channel (MHz)      =  701
 Total bandwidth (MHz)                  =  200
 Number of channels                     =  100
 Any additional notes:
    Telescope used = one that is only mentioned
"""


def codes(*shape, bits=8):
    return np.random.default_rng(3).integers(0, 2 ** min(bits, 15), shape)


def in_bytes(values, bits, first_in):
    """Values of under 8 bits, the first in the "low" or the "high" bits of a byte."""
    shifts = np.arange(0, 8, bits)[:: 1 if first_in == "low" else -1]
    return ((values.reshape(-1, 8 // bits) % 2**bits) << shifts).sum(axis=1).astype("u1")


def sigproc(powers, bits=8, **keys):
    def word(text):
        return struct.pack("<i", len(text)) + text.encode()

    keys = BAND | {"data_type": 1, "nifs": powers.shape[1], "nchans": powers.shape[2], "nbits": bits} | keys
    header = word("HEADER_START")
    for key, value in keys.items():
        kind = "<b" if key == "signed" else "<d" if isinstance(value, float) else "<i"
        header += word(key) + (word(value) if isinstance(value, str) else struct.pack(kind, value))
    stored = in_bytes(powers, bits, "low") if bits < 8 else powers.astype({8: "u1", 16: "<u2", 32: "<f4"}[bits])
    return header + word("HEADER_END") + stored.tobytes()


def psrfits(path, stored, bits=8, per_row=16, rows=None, columns=None, primary=None, **cards):
    """`rows` numbers those of the observation that the file holds. `columns` are [row][value]."""
    total, products, channels = stored.shape
    count = total // per_row
    step_mhz = cards.get("CHAN_BW", BAND["foff"])
    columns = {
        "OFFS_SUB": (np.array(rows or range(count))[:, None] + 0.5) * per_row * 1e-3,
        "DAT_FREQ": np.tile(BAND["fch1"] + step_mhz * np.arange(channels), (count, 1)),
        "DAT_WTS": np.ones((count, channels)),
        "DAT_OFFS": np.zeros((count, products * channels)),
        "DAT_SCL": np.ones((count, products * channels)),
    } | (columns or {})
    table = [
        fits.Column(key, f"{v.shape[1]}{'D' if key == 'OFFS_SUB' else 'E'}", array=v) for key, v in columns.items()
    ]
    letter, dtype = {16: ("I", "i2"), 32: ("E", "f4")}.get(bits, ("B", "u1"))
    data = (in_bytes(stored, bits, "high") if bits < 8 else stored.astype(dtype)).reshape(count, -1)
    subint = fits.BinTableHDU.from_columns([*table, fits.Column("DATA", f"{data.shape[1]}{letter}", array=data)])
    subint.header.update(EXTNAME="SUBINT", NCHAN=channels, NPOL=products, NBITS=bits, NSBLK=per_row, TBIN=1e-3)
    subint.header.update({"CHAN_BW": step_mhz, "POL_TYPE": "AA+BB", "NSUBOFFS": "*"} | cards)
    first = fits.PrimaryHDU()
    first.header.update(FITSTYPE="PSRFITS", STT_IMJD=60370, STT_SMJD=43199, STT_OFFS=1.0, OBS_MODE="SEARCH")
    first.header.update(primary or {})
    fits.HDUList([first, subint]).writeto(path)
    return path


def hdf5(path, powers, attributes=None, **storage):
    """As rawspec does, it writes the header first. Returns where each chunk lies."""
    with h5py.File(path, "w") as file:
        file.attrs["CLASS"] = "FILTERBANK"
        data = file.create_dataset("data", powers.shape, powers.dtype, **storage)
        data.attrs.update(BAND | (attributes or {}))
        for start in range(0, len(powers), step := data.chunks[0] if data.chunks else len(powers)):
            data[start : start + step] = powers[start : start + step]
            file.flush()
        return [data.id.get_chunk_info(i) for i in range(data.id.get_num_chunks())] if data.chunks else []


def burst(spectra=4096, channels=64, dm=300, at=2000, height=30):
    """Bytes of noise with a deviation of 10 in BAND, and a burst that follows the delay law from the top channel."""
    powers = np.random.default_rng(5).normal(100, 10, (spectra, 1, channels))
    mhz = BAND["fch1"] + BAND["foff"] * np.arange(channels)
    delays = np.round(dm / 2.41e-4 * (mhz**-2 - mhz[0] ** -2) / BAND["tsamp"]).astype(int)
    for step in range(4):
        powers[at + step + delays, 0, np.arange(channels)] += height / 2
    return powers.round().astype("u1")
