"""An image of a file, with what the file says about it."""

import json
import re
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..stacks.axes import LETTERS, guess_axes

RECORD_KEY = "texdip"
UNITS = {
    "pm": "picometer",
    "Å": "angstrom",
    "nm": "nanometer",
    "µm": "micrometer",
    "mm": "millimeter",
    "cm": "centimeter",
    "m": "meter",
    "in": "inch",
    "ns": "nanosecond",
    "µs": "microsecond",
    "ms": "millisecond",
    "s": "second",
    "min": "minute",
    "h": "hour",
}
"""OME-XML's symbols and OME-Zarr's names."""
SPELLINGS = {name: symbol for symbol, name in UNITS.items()} | {
    "um": "µm",
    "μm": "µm",
    "micron": "µm",
    "us": "µs",
    "msec": "ms",
    "sec": "s",
    "hr": "h",
    "pixel": "",
}


@dataclass(frozen=True, eq=False)
class Image:
    data: Any
    """An array, read from the file only where it is sliced."""
    axes: str
    labelled: bool = True
    """False if the file does not name its axes."""
    spacing: dict[str, tuple[float, str]] = field(default_factory=dict)
    """By axis letter: the step and its unit, which may be empty."""
    channel_names: tuple[str, ...] = ()
    name: str = ""
    kind: str = ""
    """The flavour of the file, which the result keeps where it can."""
    record: dict[str, Any] | None = None
    """The report of the run that made it."""

    def describe(self) -> str:
        steps = [
            f"{axis} {step:.6g} {unit}".strip()
            for axis, (step, unit) in sorted(self.spacing.items())
        ]
        facts = {"Spacing": steps, "Channels": self.channel_names}
        return " ".join(f"{name}: {', '.join(items)}." for name, items in facts.items() if items)


def unit_symbol(spelling: object) -> str:
    # ImageJ escapes µ, since a TIFF description is ASCII.
    text = re.sub(r"\\u([0-9A-Fa-f]{4})", lambda code: chr(int(code[1], 16)), str(spelling or ""))
    word = text.lower().replace("metre", "meter")
    return SPELLINGS.get(word, SPELLINGS.get(word.removesuffix("s"), text))


def file_axes(letters: str, shape: tuple[int, ...]) -> tuple[str, bool]:
    """A file's axis letters as ours, and whether they say anything."""
    if "Y" not in letters or "X" not in letters or len(letters) != len(shape):
        return guess_axes(shape), False
    known = "".join(
        letter if letter in LETTERS and letter not in letters[:at] else "Q"
        for at, letter in enumerate(letters)
    )
    return known, "Q" not in known


def parse_record(text: object) -> dict[str, Any] | None:
    """The report in a description that this package wrote; other descriptions hold none."""
    if isinstance(text, str) and text.startswith(f'{{"{RECORD_KEY}"'):
        record: dict[str, Any] = json.JSONDecoder().raw_decode(text)[0][RECORD_KEY]
        return record
    return None


def record_text(image: Image) -> str:
    return json.dumps({RECORD_KEY: image.record})


class Rearranged:
    """Shows an array under other axes: reordered, and with some of length 1 added or left out."""

    def __init__(self, array: Any, stored: str, shown: str) -> None:
        self.array, self.stored, self.shown = array, stored, shown
        sizes = dict(zip(stored, array.shape, strict=True))
        self.shape = tuple(sizes.get(axis, 1) for axis in shown)
        self.dtype, self.ndim = np.dtype(array.dtype), len(shown)

    def _translate(self, key: Any) -> tuple[tuple[Any, ...], list[str], list[str]]:
        key = key if isinstance(key, tuple) else (key,)
        by_axis = dict.fromkeys(self.shown, slice(None)) | dict(zip(self.shown, key, strict=False))
        sliced = [axis for axis in self.shown if isinstance(by_axis[axis], slice)]
        inner = tuple(by_axis.get(axis, 0) for axis in self.stored)
        return inner, [axis for axis in self.stored if axis in sliced], sliced

    def __getitem__(self, key: Any) -> Any:
        inner, stored, shown = self._translate(key)
        return np.einsum(f"{''.join(stored)}->{''.join(shown)}", np.asarray(self.array[inner]))

    def __setitem__(self, key: Any, values: Any) -> None:
        inner, stored, shown = self._translate(key)
        self.array[inner] = np.einsum(f"{''.join(shown)}->{''.join(stored)}", values)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.asarray(self[()], dtype)
