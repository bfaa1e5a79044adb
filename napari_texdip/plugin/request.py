"""What the GUI thread hands to a worker, and what it gets back meanwhile."""

from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from ..settings import Settings
from .layers import Source


@dataclass(frozen=True, eq=False)
class Request:
    source: Source
    settings: Settings
    inpaint: Any = None
    model: Any = None
    """A model to apply instead of fitting one."""
    corners: Any = None
    """Of the region to preview or to try."""
    store: Path | None = None
    """A Zarr store for a result that is too large for memory."""
    overwrite: bool = False
    out: Any = None
    client: Any = None
    removed: bool = False
    uncertainty: bool = False


@dataclass(frozen=True, eq=False)
class Patch:
    values: NDArray[Any]
    corner: tuple[int, ...]


@dataclass(frozen=True)
class Update:
    stage: str
    fraction: float
    seconds_left: float | None
    preview: Patch | None


def work() -> Any:
    """The `work` module. It imports torch, so call this in a worker."""
    return import_module(".work", __package__)
