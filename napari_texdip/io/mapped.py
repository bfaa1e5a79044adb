"""Pixels that lie uncompressed in a file."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Mapped:
    """Each access maps the file afresh, so memory does not fill up."""

    path: Path
    offset: int
    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    def __getitem__(self, key: Any) -> Any:
        return np.array(np.memmap(self.path, self.dtype, "r", self.offset, self.shape)[key])

    def __setitem__(self, key: Any, values: Any) -> None:
        np.memmap(self.path, self.dtype, "r+", self.offset, self.shape)[key] = values

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.asarray(self[...], dtype)
