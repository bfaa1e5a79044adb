"""A window of the data, and which of its pixels hold a measurement."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from pydantic import BaseModel, ConfigDict

from ..analysis.defects import Levels, Mask, hot_pixels
from ..analysis.noise_model import Floats, NoiseModel
from ..report import Counts
from .stack import WHOLE, Position, Stack, Window
from .stripes import Stripes


class Channel(BaseModel):
    """What was measured on one channel."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    noise: NoiseModel
    """The noise that the fit assumes: the user's, if there is one."""
    measured: NoiseModel
    levels: Levels
    typical: tuple[float, float, float]
    """A low, the median and a high intensity."""

    @property
    def offset(self) -> float:
        return self.typical[1]

    @property
    def unit(self) -> float:
        return float(self.noise.std(self.offset)) or max(self.noise.variances) ** 0.5 or 1.0

    @property
    def normalised_noise(self) -> NoiseModel:
        return self.noise.rescaled(self.offset, self.unit)


@dataclass(frozen=True)
class Cutout:
    position: Position
    window: Window
    planes: Floats
    """(plane, channel, y, x): the plane itself, then any neighbours."""
    marked: Mask
    stripes: Floats | float

    @classmethod
    def read(
        cls,
        stack: Stack,
        channels: Sequence[int],
        position: Position,
        window: Window,
        neighbour_axis: int | None = None,
        stripes: Stripes | None = None,
    ) -> Self:
        others = [] if neighbour_axis is None else stack.neighbours(position, neighbour_axis)
        keys = [[(at, channel, window) for channel in channels] for at in (position, *others)]
        planes = np.array([[stack.read(*key) for key in row] for row in keys])
        marked = np.zeros(planes.shape, bool)
        if stack.inpaint is not None:
            marked[:] = [[stack.marked(*key) for key in row] for row in keys]
        offsets = (
            np.array([[stripes.offsets(*key) for key in row] for row in keys]) if stripes else 0.0
        )
        return cls(position, window, planes, marked, offsets)

    @property
    def measured(self) -> Floats:
        """The planes with NaN where a pixel is marked or not finite."""
        return np.where(np.isfinite(self.planes) & ~self.marked, self.planes, np.nan)

    def screen(self, channels: Sequence[Channel], core: Window = WHOLE) -> tuple[Floats, Counts]:
        """The planes with NaN for every pixel to leave out, and their counts within `core`."""
        planes = self.measured
        counts = Counts(
            not_finite=np.count_nonzero((~np.isfinite(self.planes[0]) & ~self.marked[0])[:, *core]),
            replaced=np.count_nonzero(self.marked[0][:, *core]),
        )
        for values, channel in zip(planes.swapaxes(0, 1), channels, strict=True):
            if channel.noise.is_zero:
                continue
            flat = channel.levels.flat(values)
            flat[np.ptp(values, axis=(1, 2)) == 0] = True
            hot = hot_pixels(values, channel.noise)
            values[flat | hot] = np.nan
            counts += Counts(
                flat=np.count_nonzero(flat[0][core]), hot=np.count_nonzero(hot[0][core])
            )
        planes -= self.stripes
        return planes, counts
