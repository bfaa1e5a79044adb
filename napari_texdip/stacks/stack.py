"""An array of any kind, seen as channels of planes and read only where it is needed."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ..analysis.defects import Mask
from ..analysis.noise_model import Floats
from ..errors import InputError
from .axes import axes_from_labels, check_axes, guess_axes

Position = tuple[int, ...]
"""An index along every axis but Y, X and the channels."""
Window = tuple[slice, slice]
WHOLE: Window = (slice(None), slice(None))

MOST_PIXELS = 2**40
MOST_PLANE_PIXELS = 2**36
MOST_PLANES = 2**20
MOST_CHANNELS = 1024


def check_data(shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
    kinds = {"b": "boolean", "c": "complex", "U": "text", "S": "text"}
    if dtype.kind not in "uif":
        kind = kinds.get(dtype.kind, str(dtype))
        raise InputError(f"Cannot denoise {kind} data; give an image of integers or real numbers.")
    if 0 in shape:
        raise InputError(f"The data of shape {shape} is empty; give an image that has pixels.")
    if len(shape) < 2:
        raise InputError(
            f"Cannot denoise {len(shape)}-D data; give an image with two axes or more."
        )
    check_size(shape)


def check_size(shape: tuple[int, ...]) -> None:
    if math.prod(shape) > MOST_PIXELS:
        raise InputError(
            f"The shape {shape} is past the limit of 2⁴⁰ pixels; denoise a part of it."
        )


def as_array(image: Any) -> Any:
    """Anything with a shape, a NumPy type and slicing, without loading it."""
    if isinstance(image, list | tuple) and len({getattr(each, "shape", 0) for each in image}) > 1:
        image = image[0]  # The finest level of a multiscale image.
    if isinstance(getattr(image, "dtype", None), np.dtype):
        return image
    try:
        return np.asarray(image)
    except (ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"Cannot use the image as an array ({error}); give an array.") from error


@dataclass(frozen=True, eq=False)
class Stack:
    data: Any
    axes: str
    assumed: bool = False
    """Whether the axes were guessed from the shape."""
    inpaint: Mask | None = None
    """Pixels to replace, with the data's axes, each whole or of length 1."""

    @classmethod
    def of(cls, image: Any, axes: str | None = None, inpaint: Any = None) -> Self:
        data = as_array(image)
        shape = tuple(data.shape)
        check_data(shape, data.dtype)
        axes = axes or axes_from_labels(getattr(data, "dims", ()))
        letters = check_axes(axes or guess_axes(shape), shape)
        stack = cls(data, letters, axes is None, _aligned_mask(inpaint, shape, letters))
        for count, most, what in (
            (math.prod(stack.plane_shape), MOST_PLANE_PIXELS, "pixels in a plane"),
            (math.prod(stack.lengths), MOST_PLANES, "planes"),
            (stack.channel_count, MOST_CHANNELS, "channels"),
        ):
            if count > most:
                raise InputError(f"{count:,} {what} is past the limit of {most:,}; denoise a part.")
        return stack

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.data.shape)

    def _lengths(self, letters: str) -> tuple[int, ...]:
        return tuple(n for n, axis in zip(self.shape, self.axes, strict=True) if axis in letters)

    @cached_property
    def plane_shape(self) -> tuple[int, ...]:
        return self._lengths("YX")

    @cached_property
    def lengths(self) -> tuple[int, ...]:
        return self._lengths("TZQ")

    @property
    def position_axes(self) -> str:
        return "".join(axis for axis in self.axes if axis in "TZQ")

    @cached_property
    def positions(self) -> list[Position]:
        return list(np.ndindex(self.lengths))

    @property
    def channel_count(self) -> int:
        return math.prod(self._lengths("CS"))

    @cached_property
    def colours(self) -> list[list[int]]:
        """The channels of each colour image, alpha included; of each channel, if there is no S."""
        channels = np.arange(self.channel_count).reshape(self._lengths("CS"))
        if "S" not in self.axes:
            return [[channel] for channel in range(self.channel_count)]
        samples = np.moveaxis(channels, [axis for axis in self.axes if axis in "CS"].index("S"), -1)
        colours: list[list[int]] = samples.reshape(-1, samples.shape[-1]).tolist()
        return colours

    @property
    def alphas(self) -> list[int]:
        return [samples[-1] for samples in self.colours if len(samples) in (2, 4)]

    @property
    def float_type(self) -> np.dtype[Any]:
        """float32, or float64 if float32 cannot hold every value of the data's type."""
        return np.dtype(np.float32 if np.can_cast(self.data.dtype, np.float32) else np.float64)

    def output_type(self, asked: str | None) -> np.dtype[Any]:
        chosen: DTypeLike = self.data.dtype if asked == "input" else asked or self.float_type
        return np.dtype(chosen).newbyteorder("=")

    def key(self, position: Position, channel: int, window: Window) -> tuple[Any, ...]:
        others, sides = iter(position), iter(window)
        channels = iter(map(int, np.unravel_index(channel, self._lengths("CS") or (1,))))
        return tuple(
            next(sides if axis in "YX" else channels if axis in "CS" else others)
            for axis in self.axes
        )

    def raw(self, position: Position, channel: int, window: Window) -> NDArray[Any]:
        try:
            return np.asarray(self.data[self.key(position, channel, window)])
        except (OSError, ValueError, RuntimeError) as error:
            raise InputError(f"Cannot read the data ({error}); it may be damaged.") from error

    def read(self, position: Position, channel: int, window: Window) -> Floats:
        return self.raw(position, channel, window).astype(self.float_type)

    def marked(self, position: Position, channel: int, window: Window) -> Mask | None:
        if self.inpaint is None:
            return None
        whole = np.broadcast_to(self.inpaint, self.shape)
        marked: Mask = whole[self.key(position, channel, window)]
        return marked

    def neighbours(self, position: Position, axis: int) -> list[Position]:
        """The planes on either side along an axis, or the next two at its ends."""
        at, last = position[axis], self.lengths[axis] - 1
        steps = (1, 2) if at == 0 else (-1, -2) if at == last else (-1, 1)
        return [(*position[:axis], at + step, *position[axis + 1 :]) for step in steps]


def _aligned_mask(inpaint: Any, shape: tuple[int, ...], axes: str) -> Mask | None:
    if inpaint is None:
        return None
    mask: Mask = np.asarray(inpaint) != 0
    for absent in ("", "S", "CS", "CSTZQ"):
        pairs = list(zip(shape, axes, strict=True))
        if mask.shape == tuple(length for length, axis in pairs if axis not in absent):
            if mask.all():
                raise InputError("Every pixel is marked for replacing; leave some unmarked.")
            return mask.reshape([1 if axis in absent else length for length, axis in pairs])
    raise InputError(
        f"The pixels to replace have shape {mask.shape} and the image {shape}; "
        "give a mask shaped like the image or like one plane."
    )


def cast(values: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    """Convert by rounding and clipping, never by wrapping."""
    if values.dtype == dtype:
        return values
    if dtype.kind == "f":
        largest = float(np.finfo(dtype).max)
        if values.dtype.kind == "f" and largest >= float(np.finfo(values.dtype).max):
            return values.astype(dtype)
        wide = values.astype(float)
        return np.where(np.isinf(wide), wide, wide.clip(-largest, largest)).astype(dtype)
    if np.isnan(values).any():
        raise InputError(f"{dtype} cannot hold the image's NaN pixels; ask for floating point.")
    limits = np.iinfo(dtype)
    # The largest 64-bit integers round up as floats.
    top = limits.max if limits.bits < 64 else np.nextafter(float(limits.max), 0)
    rounded: NDArray[Any] = np.rint(values, dtype=float).clip(limits.min, top).astype(dtype)
    return rounded
