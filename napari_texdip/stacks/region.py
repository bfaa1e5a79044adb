"""A rectangle of one plane: what a preview or a trial works on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .stack import Position, Stack, Window

SMALLEST = 32


@dataclass(frozen=True)
class Region:
    position: Position
    window: Window

    @classmethod
    def within(cls, stack: Stack, corners: Sequence[Sequence[float]], largest: int) -> Self:
        """From two corners in data coordinates, kept inside the data and the size limits."""
        position, window = [], []
        for axis, length, *ends in zip(stack.axes, stack.shape, *corners, strict=False):
            low, high = (int(np.clip(round(end), 0, length - 1)) for end in sorted(ends))
            if axis in "YX":
                side = min(length, largest, max(high - low + 1, SMALLEST))
                start = int(np.clip((low + high + 1 - side) // 2, 0, length - side))
                window.append(slice(start, start + side))
            elif axis in "TZQ":
                position.append(low)
        return cls(tuple(position), (window[0], window[1]))

    def slices(self, stack: Stack, around: int = 0) -> tuple[slice, ...]:
        """The region with all its channels, and with `around` more planes on each side."""
        others = iter(slice(max(0, at - around), at + around + 1) for at in self.position)
        sides = iter(self.window)
        return tuple(
            slice(0, None) if axis in "CS" else next(sides if axis in "YX" else others)
            for axis in stack.axes
        )

    def read(self, stack: Stack) -> NDArray[Any]:
        return np.array(stack.data[self.slices(stack)], stack.float_type)

    def crop(self, stack: Stack, around: int) -> tuple[Stack, Self]:
        """A stack of the region and the planes around it, and where the region lies in that."""
        slices = self.slices(stack, around)
        marked = (
            None if stack.inpaint is None else np.broadcast_to(stack.inpaint, stack.shape)[slices]
        )
        small = replace(stack, data=np.asarray(stack.data[slices]), inpaint=marked)
        rows, columns = (slice(0, side) for side in small.plane_shape)
        position = tuple(min(at, around) for at in self.position)
        return small, replace(self, position=position, window=(rows, columns))
