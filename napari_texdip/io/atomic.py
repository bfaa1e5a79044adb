"""Writing that leaves either the whole file or nothing."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from glob import escape
from pathlib import Path

from ..errors import InputError

ZARR_MARKERS = (".zgroup", ".zarray", "zarr.json")


def is_zarr(path: Path) -> bool:
    return any((path / marker).is_file() for marker in ZARR_MARKERS)


def refuse_existing(path: Path, overwrite: bool) -> None:
    if path.is_dir() and not is_zarr(path):
        raise InputError(f"{path} is a folder; give the name of a file to write.")
    if path.exists() and not overwrite:
        raise InputError(f"{path} already exists; choose another name or ask to overwrite it.")


@contextmanager
def replacing(path: Path, overwrite: bool) -> Iterator[Path]:
    """Yield a path to write, which becomes `path` if the block ends without an error."""
    refuse_existing(path, overwrite)
    try:
        # The draft keeps the file's own name, which some formats store.
        with tempfile.TemporaryDirectory(".partial", f".{path.name[:100]}.", path.parent) as folder:
            draft = Path(folder, path.name)
            yield draft
            refuse_existing(path, overwrite)
            if path.exists() and (path.is_dir() or draft.is_dir()):
                path.replace(Path(folder, "replaced"))
            draft.replace(path)
    except OSError as error:
        reason = error.strerror or error
        raise InputError(f"Cannot write {path} ({reason}); choose another place.") from error


def remove_drafts(path: Path) -> None:
    """Delete what a killed writer of `path` left behind."""
    for folder in path.parent.glob(f".{escape(path.name[:100])}.*.partial"):
        shutil.rmtree(folder, ignore_errors=True)
