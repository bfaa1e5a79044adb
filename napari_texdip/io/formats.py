"""Reading and writing by a file's ending."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError
from .atomic import replacing
from .image import Image

TIFF = (".tif", ".tiff", ".btf", ".tf8")
# Modules by name, so that each format's library loads only when it is needed.
WRITERS = dict.fromkeys(TIFF, "tiff_writer") | {".png": "png", ".zarr": "ome_zarr"}
READERS = (
    WRITERS | dict.fromkeys(TIFF, "tiff_reader") | dict.fromkeys((".czi", ".lif", ".nd2"), "vendor")
)


def _module(path: Path, table: dict[str, str], verb: str) -> Any:
    suffix = path.suffix.lower()
    if suffix not in table:
        raise InputError(
            f"Cannot {verb} {path.name}: the format is not supported; use {', '.join(table)}."
        )
    return import_module(f".{table[suffix]}", __package__)


@contextmanager
def open_images(path: Path) -> Iterator[list[Image]]:
    """Every series of a file, readable until the block ends."""
    if not path.exists():
        raise InputError(f"{path} does not exist; check the path.")
    reader = _module(path, READERS, "read")
    with ExitStack() as opened:
        try:
            images = opened.enter_context(reader.read(path))
        except InputError:
            raise
        except Exception as error:  # Each library has its own errors for a damaged file.
            raise InputError(
                f"Cannot read {path} ({error}); it may be damaged or cut off."
            ) from error
        if not images:
            raise InputError(f"{path} holds no image; it may be damaged or cut off.")
        yield images


@contextmanager
def create_images(
    path: Path, images: Sequence[Image], dtypes: Sequence[np.dtype[Any]], overwrite: bool
) -> Iterator[list[Any]]:
    """An array to fill for each image. The file appears, whole, when the block ends."""
    writer = _module(path, WRITERS, "write")
    with replacing(path, overwrite) as draft, writer.write(draft, images, dtypes) as sinks:
        yield sinks
