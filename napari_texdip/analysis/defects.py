"""Pixels that hold no measurement: not finite, hot, saturated, or padding."""

from functools import reduce
from typing import Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict
from scipy import ndimage

from .noise_model import Floats, NoiseModel

Mask = NDArray[np.bool_]

PLANE = (-2, -1)
SMALL, LARGE = 3, 7
"""A flat region holds a square of this side, or a line of as many pixels."""
REACH = LARGE**2 + 2
HOT_SIGMAS = 8


class Levels(BaseModel):
    """The values at which a flat region is clipping or padding and not a measurement."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    low: float
    high: float
    common: tuple[float, ...] = ()
    """Values that form small flat regions by chance, as zero does among few photons."""
    dominant: tuple[float, ...] = ()
    """Values that form even large ones."""

    @classmethod
    def measure(cls, planes: Floats) -> Self:
        finite = planes[np.isfinite(planes)]
        if not finite.size:
            return cls(low=0, high=0)
        low, high = float(finite.min()), float(finite.max())
        common, dominant = [], []
        for value in sorted({low, 0.0} - {high}):
            same = planes == value
            count = np.count_nonzero(same)
            if count < finite.size / 100:
                continue
            # Chance leaves other values sprinkled among them; padding does not.
            share = same.astype(np.float32)
            near, far = (ndimage.uniform_filter(share, side, axes=PLANE)[~same] for side in (3, 5))
            if np.count_nonzero(near > 0.65) > max(5, count / 500):
                common.append(value)
                if np.count_nonzero(far > 0.95) > max(5, count / 5000):
                    dominant.append(value)
        return cls(low=low, high=high, common=tuple(common), dominant=tuple(dominant))

    def flat(self, planes: Floats) -> Mask:
        """Saturated regions and padding."""
        found = np.zeros(planes.shape, bool)
        # Brighter data than was measured may saturate at a level of its own.
        top = float(np.max(planes, where=np.isfinite(planes), initial=self.high))
        for value in {self.low, 0.0, self.high, top} - set(self.dominant):
            side = LARGE if value in self.common else SMALL
            same = planes == value
            if np.count_nonzero(same[..., 1:, :] & same[..., :-1, :]) + np.count_nonzero(
                same[..., 1:] & same[..., :-1]
            ) < (side**2 - 1):
                continue
            for size in ((side, side), (1, side**2), (side**2, 1)):
                cores = ndimage.minimum_filter(same, size, mode="constant", axes=PLANE)
                if cores.any():
                    grown = [length + 4 for length in size]
                    found |= same & ndimage.maximum_filter(cores, grown, axes=PLANE)
        return found


def hot_pixels(planes: Floats, noise: NoiseModel) -> Mask:
    """Single pixels far above or below all their neighbours, sharper than any optics allow."""
    padded = np.pad(planes, [(0, 0)] * (planes.ndim - 2) + [(1, 1)] * 2, mode="reflect")
    height, width = planes.shape[-2:]
    ring = [padded[..., y : y + height, x : x + width] for y, x in np.ndindex(3, 3)]
    del ring[4]
    top, bottom = reduce(np.fmax, ring), reduce(np.fmin, ring)
    gap = np.fmax(planes - top, bottom - planes)
    found: Mask = gap > np.fmax(3 * (top - bottom), HOT_SIGMAS * min(noise.variances) ** 0.5)
    level = np.fmax(planes[found], top[found])
    found[found] = gap[found] > HOT_SIGMAS * noise.std(level)
    return found


def fill(planes: Floats, fallback: float = 0.0) -> Floats:
    """Replace each NaN by the mean of the nearest pixels that hold a number."""
    missing = np.isnan(planes)
    if not missing.any():
        return planes
    filled = np.where(missing, 0, planes)
    for index in np.ndindex(planes.shape[:-2]):
        _fill_plane(filled[index], missing[index], fallback)
    return filled


def _fill_plane(plane: Floats, missing: Mask, fallback: float) -> None:
    values, known = plane.copy(), (~missing).astype(plane.dtype)
    side = 3
    while missing.any() and side < 4 * max(plane.shape):
        weight = ndimage.uniform_filter(known, side)
        reached = missing & (weight > 0.2 / side)
        plane[reached] = ndimage.uniform_filter(values, side)[reached] / weight[reached]
        missing = missing & ~reached
        side = 2 * side + 1
    plane[missing] = fallback
