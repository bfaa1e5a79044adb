"""Where a result goes when it is not a file."""

import math
from typing import Any

import numpy as np
import psutil

from ..errors import InputError
from ..settings import Settings
from .stack import Stack

MEMORY_SHARE = 0.6


def fits_in_memory(stack: Stack, settings: Settings, copies: int = 1) -> bool:
    size = copies * math.prod(stack.shape) * stack.output_type(settings.dtype).itemsize
    return bool(size < MEMORY_SHARE * psutil.virtual_memory().available)


def prepare_output(stack: Stack, settings: Settings, out: Any = None) -> Any:
    """The caller's `out` once it is checked, or a new array."""
    if out is None:
        if not fits_in_memory(stack, settings):
            raise InputError(
                f"A result of shape {stack.shape} does not fit in memory; "
                "pass a Zarr array as `out`, or denoise from file to file."
            )
        return np.empty(stack.shape, stack.output_type(settings.dtype))
    if tuple(out.shape) != stack.shape:
        raise InputError(f"`out` has shape {out.shape}; give it the image's, {stack.shape}.")
    arrays = isinstance(out, np.ndarray) and isinstance(stack.data, np.ndarray)
    if out is stack.data or (arrays and np.may_share_memory(out, stack.data)):
        raise InputError(
            "`out` is the image itself, which is read until the end; give another array."
        )
    return out
