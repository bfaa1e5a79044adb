"""OME-Zarr: versions 0.4 and 0.5 in, 0.4 out."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import zarr

from ..errors import InputError
from ..stacks.axes import axes_from_labels
from .image import RECORD_KEY, UNITS, Image, Rearranged, file_axes, unit_symbol

CHUNK = 1024
KINDS = {"T": "time", "C": "channel", "Z": "space", "Y": "space", "X": "space"}


@contextmanager
def read(path: Path) -> Iterator[list[Image]]:
    images = list(_images(zarr.open(path, mode="r")))
    if not images:
        raise InputError(f"{path} holds no image; give an OME-Zarr image or a Zarr array.")
    yield images


def _images(node: Any) -> Iterator[Image]:
    attributes = dict(node.attrs)
    attributes |= attributes.get("ome", {})
    if isinstance(node, zarr.Array):
        yield Image(node, *file_axes("", node.shape), kind="zarr")
    elif "multiscales" in attributes:
        yield from (_image(node, attributes, each) for each in attributes["multiscales"])
    else:  # Several series, or the wells of a plate.
        for _, member in sorted(node.members(), key=lambda pair: (len(pair[0]), pair[0])):
            yield from _images(member)


def _image(group: Any, attributes: dict[str, Any], multiscale: dict[str, Any]) -> Image:
    finest = multiscale["datasets"][0]
    data = group[finest["path"]]
    entries = [
        each if isinstance(each, dict) else {"name": each}
        for each in multiscale.get("axes", "tczyx")
    ]
    axes, labelled = file_axes(axes_from_labels(each["name"] for each in entries) or "", data.shape)
    scale = np.ones(len(axes))
    for owner in (finest, multiscale):
        for transform in owner.get("coordinateTransformations", []):
            scale *= transform.get("scale", 1)
    spacing = {
        axis: (float(step), unit_symbol(entry.get("unit")))
        for axis, step, entry in zip(axes, scale, entries, strict=False)
        if axis in "TZYX" and (step != 1 or entry.get("unit"))
    }
    names = tuple(
        str(each.get("label", "")) for each in attributes.get("omero", {}).get("channels", [])
    )
    record = attributes.get(RECORD_KEY)
    if record and record["axes"] != axes and _order(record["axes"]) == axes:
        data, axes = Rearranged(data, _stored(record["axes"]), record["axes"]), record["axes"]
    return Image(
        data, axes, labelled, spacing, names, str(multiscale.get("name", "")), "zarr", record
    )


def _stored(axes: str) -> str:
    """The axes in the order that the format prescribes, which unlabelled ones are outside."""
    return axes if "Q" in axes else "".join(sorted(axes, key="TCSZYX".index))


def _order(axes: str) -> str:
    return _stored(axes) if "C" in axes else _stored(axes).replace("S", "C")


def _create(group: Any, image: Image, dtype: np.dtype[Any]) -> Any:
    stored = _stored(image.axes)
    shape = tuple(image.data.shape)
    if stored != image.axes:
        shape = tuple(shape[image.axes.index(axis)] for axis in stored)
    chunks = tuple(
        min(side, CHUNK) if axis in "YX" else 1 for side, axis in zip(shape, stored, strict=True)
    )
    array = group.create_array(
        "0",
        shape=shape,
        dtype=dtype,
        chunks=chunks,
        chunk_key_encoding={"name": "v2", "separator": "/"},
    )
    entries, scale = [], []
    for at, axis in enumerate(_order(image.axes)):
        step, unit = image.spacing.get(axis, (1.0, ""))
        entry = {
            "name": f"q{at}" if axis == "Q" else axis.lower(),
            "type": KINDS.get(axis),
            "unit": UNITS.get(unit, unit),
        }
        entries.append({key: value for key, value in entry.items() if value})
        scale.append(step)
    dataset = {"path": "0", "coordinateTransformations": [{"type": "scale", "scale": scale}]}
    multiscale = {"version": "0.4", "name": image.name, "axes": entries, "datasets": [dataset]}
    attributes: dict[str, Any] = {"multiscales": [multiscale], RECORD_KEY: image.record}
    if image.channel_names:
        top = float(np.iinfo(image.data.dtype).max) if image.data.dtype.kind in "ui" else 1.0
        look = {"color": "FFFFFF", "window": {"min": 0, "max": top, "start": 0, "end": top}}
        attributes["omero"] = {"channels": [look | {"label": name} for name in image.channel_names]}
    group.attrs.update(attributes)
    return array if stored == image.axes else Rearranged(array, stored, image.axes)


@contextmanager
def write(
    path: Path, images: Sequence[Image], dtypes: Sequence[np.dtype[Any]]
) -> Iterator[list[Any]]:
    root = zarr.open_group(path, mode="w", zarr_format=2)
    groups = [root]
    if len(images) > 1:
        root.attrs["bioformats2raw.layout"] = 3
        groups = [root.create_group(str(index)) for index in range(len(images))]
    yield [_create(*each) for each in zip(groups, images, dtypes, strict=True)]
