"""SigMF's names for samples, and numpy arrays laid out as they say."""

import re
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

_POWER_FORMATS = {"uint8": "ru8", "int8": "ri8", "int16": "ri16_le"}


@dataclass(frozen=True)
class Format:
    name: str
    is_complex: bool
    component: np.dtype[Any]

    @classmethod
    def parse(cls, name: str) -> Self:
        match = re.fullmatch(r"([cr])(f32|f64|[iu]8|[iu]16|[iu]32)(_le|_be)?", name)
        if match is None:
            raise ValueError(f"{name!r} is not a format. Use SigMF's names, such as cf32_le, ci16_le, cu8 or ri16_le.")
        order = ">" if match[3] == "_be" else "<"
        return cls(name, match[1] == "c", np.dtype(f"{order}{match[2][0]}{int(match[2][1:]) // 8}"))

    @property
    def components(self) -> int:
        return 2 if self.is_complex else 1


def natural_format(samples: NDArray[Any], are_spectra: bool = False) -> Format:
    if are_spectra and samples.dtype.name in _POWER_FORMATS:
        return Format.parse(_POWER_FORMATS[samples.dtype.name])
    if samples.dtype.kind not in "cf":
        raise TypeError(f"An array of {samples.dtype} could be real, or I and Q. Give the Sender a format.")
    return Format.parse("cf32_le" if samples.dtype.kind == "c" else "rf32_le")


def check_layout(samples: NDArray[Any], format: Format, channels: int, frequencies: int = 0) -> None:
    """`frequencies` counts the channels of each spectrum, and is 0 for the voltages of one band."""
    given, wanted = samples.dtype, format.component
    if wanted.kind == "f":
        fits = given.kind == "f" or (given.kind == "c" and format.is_complex)
    else:
        fits = (given.kind, given.itemsize) == (wanted.kind, wanted.itemsize)
    if not fits:
        raise TypeError(f"An array of {given} is not {format.name}. Scale and convert it, or choose another format.")

    # The shapes that one sample may have, beside none for an array that is already interleaved.
    pair = (2,) if format.is_complex and given.kind != "c" else ()
    inner = (frequencies, *pair) if frequencies else pair
    shapes = [(channels, *inner), inner] if channels == 1 else [(channels, *inner)]
    what = f"{channels} channel(s) of {format.name}" + (f" at {frequencies} frequencies" if frequencies else "")
    if samples.ndim != 1 and (samples.ndim == 0 or samples.shape[1:] not in shapes):
        expected = ", ".join(map(str, ("samples", *shapes[-1])))
        raise ValueError(f"{what} have the shape ({expected}), not {samples.shape}.")
    if samples.size * (2 if given.kind == "c" else 1) % (channels * max(frequencies, 1) * format.components):
        raise ValueError(f"{samples.size} values are not whole samples of {what}.")


def to_wire(samples: NDArray[Any], format: Format, channels: int, frequencies: int = 0) -> NDArray[Any]:
    """Returns contiguous [sample][component of each channel]. Only byte order and a float's width are converted."""
    check_layout(samples, format, channels, frequencies)
    given, wanted = samples.dtype, format.component
    stored = f"{wanted.str[0]}c{2 * wanted.itemsize}" if given.kind == "c" else wanted
    values = np.ascontiguousarray(samples, stored).reshape(-1).view(wanted)
    return values.reshape(-1, channels * max(frequencies, 1) * format.components)
