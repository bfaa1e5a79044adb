"""Offsets of whole rows or columns, which are removed only on request."""

from functools import lru_cache

import numpy as np

from ..analysis.noise_model import Floats
from .stack import Position, Stack, Window

STRIP_PIXELS = 2**22
SMOOTHING = 49


class Stripes:
    """Measures each plane once, across its whole length, so that all its tiles agree."""

    def __init__(self, stack: Stack, direction: str) -> None:
        self.stack, self.axis = stack, ("rows", "columns").index(direction)
        self._profile = lru_cache(maxsize=16)(self._measure)

    def offsets(self, position: Position, channel: int, window: Window) -> Floats:
        profile = self._profile(position, channel)[window[self.axis]]
        return np.expand_dims(profile, 1 - self.axis)

    def _measure(self, position: Position, channel: int) -> Floats:
        from scipy.signal import savgol_filter  # Slow to import, and seldom needed.

        lines, length = self.stack.plane_shape[:: 1 - 2 * self.axis]
        count = max(1, STRIP_PIXELS // length)
        jumps = [np.zeros(1)]
        for start in range(0, lines - 1, count):
            part, whole = slice(start, start + count + 1), slice(None)
            strip = self.stack.read(
                position, channel, (whole, part) if self.axis else (part, whole)
            )
            steps = np.diff(np.ma.masked_invalid(strip.T if self.axis else strip), axis=0)
            # A mean of the middle steps: objects do not pull it, and whole counts do not round it.
            centre = np.ma.median(steps, axis=1, keepdims=True)
            limit = 3 * np.ma.median(abs(steps - centre), axis=1, keepdims=True)
            jumps.append(np.ma.clip(steps, centre - limit, centre + limit).mean(axis=1).filled(0))
        profile = np.concatenate(jumps).cumsum()
        # A local line, so that a gradient is not taken for an offset, even at the ends.
        offsets: Floats = profile - savgol_filter(profile, min(SMOOTHING, lines), 1)
        return offsets - float(offsets.mean())
