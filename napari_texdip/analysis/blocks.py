"""An image as the cosine transforms of its overlapping blocks."""

from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, ndimage

from .defects import PLANE, Mask, fill
from .noise_model import Floats

SIDE = 8
DOWN, ACROSS = np.indices((SIDE, SIDE)).reshape(2, -1)
"""The vertical and the horizontal frequency of each coefficient."""
LOW = (DOWN + ACROSS >= 1) & (DOWN + ACROSS <= 4)
# Rows and columns of frequency 0 hold stripes, gratings and kymograph tracks.
UPPER = (np.minimum(DOWN, ACROSS) >= 1) & (np.maximum(DOWN, ACROSS) >= 4)
HIGH = UPPER & (DOWN + ACROSS >= 7)
CORNER = DOWN + ACROSS >= 10


@cache
def cosines(side: int) -> Floats:
    """The orthonormal basis, as (frequency down, frequency across, y, x)."""
    line = fft.dct(np.eye(side), axis=0, norm="ortho")
    basis: Floats = np.einsum("ay,bx->abyx", line, line)
    return basis


@dataclass(frozen=True)
class Blocks:
    coefficients: Floats
    """(plane, row, column, frequency)"""
    usable: Mask
    stride: int

    @classmethod
    def cut(cls, planes: Floats, stride: int) -> Self:
        """`planes` is (plane, y, x), with NaN where a pixel is absent."""
        windows = sliding_window_view(fill(planes), (SIDE, SIDE), axis=PLANE)[:, ::stride, ::stride]
        pixels = windows.reshape(-1, SIDE**2)
        # Taking a pixel off first keeps float32 exact on bright blocks.
        basis = cosines(SIDE).reshape(SIDE**2, -1).T.astype(np.float32)
        coefficients = (pixels - pixels[:, :1]).astype(np.float32) @ basis
        coefficients[:, 0] += SIDE * pixels[:, 0]
        coefficients = coefficients.reshape(*windows.shape[:3], -1)

        absent = np.isnan(planes)
        if not absent.any():
            return cls(coefficients, np.ones(windows.shape[:3], bool), stride)
        holes = sliding_window_view(absent, (SIDE, SIDE), axis=PLANE)[:, ::stride, ::stride]
        missing = holes.mean(axis=PLANE, dtype=np.float32)
        # Scattered holes can touch every block; then use the most complete ones.
        partial = missing[missing < 0.7]
        usable = missing <= (np.quantile(partial, 0.3) if partial.size else 0)
        coefficients[..., 1:] /= np.sqrt(np.maximum(1 - missing, 0.1))[..., None]
        return cls(coefficients, usable, stride)

    @property
    def means(self) -> Floats:
        return self.coefficients[..., 0] / SIDE

    def around(self, values: Floats) -> Floats:
        """The mean of `values` over the adjoining blocks, which share no pixel with the block."""

        def total(grid: Floats) -> Floats:
            line = np.zeros(2 * (SIDE // self.stride) + 1)
            line[:: SIDE // self.stride] = 1
            down = ndimage.correlate1d(grid, line, axis=-2, mode="constant")
            summed: Floats = ndimage.correlate1d(down, line, axis=-1, mode="constant") - grid
            return summed

        count = total(self.usable.astype(float))
        mean = total(np.where(self.usable, values, 0).astype(float)) / np.maximum(count, 1)
        return np.where(count > 0.5, mean, values)
