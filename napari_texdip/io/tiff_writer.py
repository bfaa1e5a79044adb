"""Writing TIFF in the flavour that keeps the most: ImageJ, OME or tifffile's own."""

import errno
import math
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from .image import UNITS, Image, record_text
from .mapped import Mapped
from .tiff_reader import ome_field

CLASSIC_LIMIT = 2**32 - 2**26


def _flavour(path: Path, images: Sequence[Image], dtype: np.dtype[Any]) -> str:
    """The source's flavour where it can hold the result, then ImageJ's, OME's and tifffile's."""
    first = images[0]
    wants_ome = ".ome." in path.name.lower() or first.kind not in (
        "imagej",
        "shaped",
        "generic",
        "uniform",
        "png",
    )
    order = iter("TZCYXS")
    if (
        not wants_ome
        and len(images) == 1
        and all(axis in order for axis in first.axes)
        and dtype.name
        in (("uint8",) if "S" in first.axes else ("uint8", "uint16", "int16", "float32"))
        and math.prod(first.data.shape) * dtype.itemsize < CLASSIC_LIMIT
        and 1 not in first.data.shape
    ):
        return "imagej"
    ome = dtype.name not in ("float16", "int64", "uint64") and all(
        _stored_axes(image).endswith(("YX", "YXS"))
        and "Q" not in image.axes
        and 1 not in image.data.shape
        and all(unit in UNITS for _, unit in image.spacing.values())
        for image in images
    )
    return "ome" if ome else "shaped"


def _stored_axes(image: Image) -> str:
    interleaved = image.axes.endswith("YXC") and "S" not in image.axes
    return image.axes.replace("C", "S") if interleaved else image.axes


def _metadata(flavour: str, image: Image) -> dict[str, Any]:
    axes, spacing, names = _stored_axes(image), image.spacing, list(image.channel_names)
    metadata: dict[str, Any] = {"axes": axes}
    if flavour == "shaped":
        own = {"spacing": spacing, "channel_names": names, "record": image.record}
        return {"axes": image.axes, "texdip_image": own}
    if flavour == "ome":
        for axis, (step, unit) in spacing.items():
            metadata |= {ome_field(axis): step, f"{ome_field(axis)}Unit": unit}
        if names and "C" in axes:
            metadata["Channel"] = {"Name": names}
        return (
            metadata
            | {"Description": record_text(image)}
            | ({"Name": image.name} if image.name else {})
        )

    units = {
        axis: unit.encode("unicode_escape")
        .decode()
        .replace("\\xb5m", "micron")
        .replace("\\x", "\\u00")
        for axis, (_, unit) in spacing.items()
    }
    if units.get("X"):
        metadata["unit"] = units["X"]
    for axis, usual in (("Y", units.get("X")), ("Z", units.get("X")), ("T", "s")):
        if units.get(axis, usual) not in (usual, ""):
            metadata[f"{axis.lower()}unit"] = units[axis]
    metadata |= {
        key: spacing[axis][0]
        for axis, key in (("Z", "spacing"), ("T", "finterval"))
        if axis in spacing
    }
    if "C" in axes:
        metadata["mode"] = "composite"
    if names:
        metadata["Labels"] = names * math.prod(image.data.shape[: axes.index("C")])
    return metadata | {"Info": record_text(image)}


def _tags(flavour: str, image: Image) -> dict[str, Any]:
    (across, unit), (down, _) = (image.spacing.get(axis, (1.0, "")) for axis in "XY")
    # Other programs know only centimetres and inches in the tags.
    per_centimetre = {"nm": 1e7, "µm": 1e4, "mm": 10.0, "cm": 1.0}
    factor, name = 1.0, {"in": "INCH", "cm": "CENTIMETER"}.get(unit, "NONE")
    if (
        flavour != "imagej"
        and unit in per_centimetre
        and per_centimetre[unit] / min(across, down) < 2**31
    ):
        factor, name = per_centimetre[unit], "CENTIMETER"
    axes, shape = _stored_axes(image), image.data.shape
    samples = shape[-1] if axes.endswith("YXS") and flavour != "imagej" else 0
    colour = axes.endswith("YXS") and shape[-1] in (3, 4)
    return {
        "resolution": (factor / across, factor / down),
        "resolutionunit": name,
        "photometric": "rgb" if colour else "minisblack",
        "planarconfig": "contig" if samples > 1 else None,
    }


@contextmanager
def write(
    path: Path, images: Sequence[Image], dtypes: Sequence[np.dtype[Any]]
) -> Iterator[list[Any]]:
    flavours = {_flavour(path, images, dtype) for dtype in dtypes}
    flavour = flavours.pop() if len(flavours) == 1 else "shaped"
    size = sum(
        math.prod(image.data.shape) * dtype.itemsize
        for image, dtype in zip(images, dtypes, strict=True)
    )
    sinks = []
    with tifffile.TiffWriter(
        path, bigtiff=size >= CLASSIC_LIMIT, imagej=flavour == "imagej", ome=flavour == "ome"
    ) as writer:
        for image, dtype in zip(images, dtypes, strict=True):
            shape = tuple(image.data.shape)
            place = writer.write(
                shape=shape,
                dtype=dtype,
                returnoffset=True,
                metadata=_metadata(flavour, image),
                **_tags(flavour, image),
            )
            assert place is not None
            sinks.append(Mapped(path, place[0], shape, dtype))
    _check_room(path)
    yield sinks


def _check_room(path: Path) -> None:
    """Refuse now what the disk cannot hold: a mapped write to a full disk kills the process."""
    if shutil.disk_usage(path).free < path.stat().st_size:
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
