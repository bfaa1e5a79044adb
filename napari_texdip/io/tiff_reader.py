"""Reading TIFF: plain, ImageJ, OME and BigTIFF."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from ..errors import InputError
from ..stacks.stack import check_size
from .image import Image, file_axes, parse_record, unit_symbol
from .mapped import Mapped

SMALL_BYTES = 2**26
"""A compressed series up to this size is simply read whole."""
Spacing = dict[str, tuple[float, str]]


@contextmanager
def read(path: Path) -> Iterator[list[Image]]:
    with tifffile.TiffFile(path) as tiff:
        ome = (
            tifffile.xml2dict(tiff.ome_metadata)["OME"].get("Image") if tiff.ome_metadata else None
        )
        yield [
            _image(path, tiff, series, _listed(ome)[index] if series.kind == "ome" else None)
            for index, series in enumerate(tiff.series)
        ]


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _check_complete(path: Path, tiff: Any, series: Any) -> None:
    """Refuse a header that claims more than the file holds, which would be read as zeros."""
    size, page = tiff.filehandle.size, series.keyframe
    if series.dataoffset is not None:
        whole = series.dataoffset + series.nbytes <= size
    elif whole := all(each is not None for each in series.pages):
        last = series.pages[-1]
        ends = np.add(last.dataoffsets, last.databytecounts)
        # The best of the usual compressions stays below this even on zeros.
        most = 1 if page.compression == 1 else 50_000
        stored = sum(page.databytecounts) * most * 8 * page.dtype.itemsize / page.bitspersample
        whole = (
            ends.max(initial=0) <= last.parent.filehandle.size
            and len(page.dataoffsets) >= math.prod(page.chunked)
            and stored >= page.nbytes
        )
    # When planes are missing, tifffile falls back to those that it can find.
    claimed = (tiff.imagej_metadata or {}).get("images", 0) * page.imagelength * page.imagewidth
    tiff.filehandle.seek(tiff.pages.next_page_offset)
    chain_ends = tiff.filehandle.read(tiff.tiff.offsetsize) == bytes(tiff.tiff.offsetsize)
    if not (whole and chain_ends) or claimed > sum(each.size for each in tiff.series):
        raise InputError(
            f"{path} is cut off: it holds fewer pixels than its header claims; copy it again."
        )


def _image(path: Path, tiff: Any, series: Any, ome: dict[str, Any] | None) -> Image:
    shape, page = tuple(series.shape), series.keyframe
    check_size(shape)
    _check_complete(path, tiff, series)
    data: Any
    # A lookup table that runs one way just shows intensities; any other is part of the image.
    indexed = page.photometric == tifffile.PHOTOMETRIC.PALETTE and not tiff.is_imagej
    if indexed and np.ptp(np.sign(np.diff(page.colormap.sum(axis=0, dtype=int)))) == 2:
        raise InputError(f"{path} holds palette indices, not intensities; save it as grey or RGB.")
    if series.dataoffset is not None and not series.is_multifile:
        data = Mapped(path, series.dataoffset, shape, series.dtype.newbyteorder(tiff.byteorder))
    elif series.nbytes <= SMALL_BYTES:
        data = series.asarray()
    else:
        import zarr

        data = zarr.open(series.aszarr(level=0), mode="r")

    letters, spacing = series.axes, _resolution(page)
    names: list[Any] = []
    if ome is not None:
        pixels, record = ome["Pixels"], parse_record(ome.get("Description"))
        spacing = _ome_spacing(pixels)
        names = [channel.get("Name") for channel in _listed(pixels.get("Channel"))]
    elif tiff.is_imagej:
        imagej = tiff.imagej_metadata
        record, spacing = parse_record(imagej.get("Info")), _imagej_spacing(imagej, page, letters)
        if imagej.get("channels", 1) > 1 and "C" not in letters:
            letters = letters.replace("S", "C")  # Channels that were merely stored as RGB.
        count = imagej.get("channels", 1)
        labels = _listed(imagej.get("Labels"))
        names = labels[:count] if labels == labels[:count] * (len(labels) // count) else []
    else:
        shaped = dict((tiff.shaped_metadata or [{}] * len(tiff.series))[tiff.series.index(series)])
        own = shaped.get("texdip_image", {})
        record, names = own.get("record"), own.get("channel_names", [])
        spacing = {axis: tuple(step) for axis, step in own.get("spacing", {}).items()} or spacing
        # Unless told otherwise, tifffile stores any stack of 3 or 4 planes as planar RGB.
        if letters.endswith("SYX") and series.kind == "shaped" and "axes" not in shaped:
            letters = letters.replace("S", "Q")
    if record and record["axes"].replace("C", "S") == letters:
        letters, names = record["axes"], record.get("channel_names", names)

    axes, labelled = file_axes(letters, shape)
    named = "C" in axes and len(names) == shape[axes.index("C")] and None not in names
    name = str((ome or {}).get("Name", ""))
    return Image(
        data, axes, labelled, spacing, tuple(map(str, names)) * named, name, series.kind, record
    )


def _pixel_sizes(page: Any, unit: str) -> Spacing:
    across, down = page.resolution
    known = across > 0 and down > 0 and (unit or across != 1 or down != 1)
    return {"Y": (1 / down, unit), "X": (1 / across, unit)} if known else {}


def _resolution(page: Any) -> Spacing:
    unit = {2: "in", 3: "cm", 4: "mm", 5: "µm"}.get(page.resolutionunit, "")
    return {} if page.resolution == (1, 1) else _pixel_sizes(page, unit)


def _imagej_spacing(imagej: dict[str, Any], page: Any, axes: str) -> Spacing:
    unit = unit_symbol(imagej.get("unit"))
    spacing = _pixel_sizes(page, unit) if unit else _resolution(page)
    if "yunit" in imagej and spacing:
        spacing["Y"] = (spacing["Y"][0], unit_symbol(imagej["yunit"]))
    if "spacing" in imagej or (unit and "Z" in axes):
        spacing["Z"] = (float(imagej.get("spacing", 1)), unit_symbol(imagej.get("zunit", unit)))
    if imagej.get("finterval"):
        spacing["T"] = (float(imagej["finterval"]), unit_symbol(imagej.get("tunit", "s")))
    return spacing


def ome_field(axis: str) -> str:
    return "TimeIncrement" if axis == "T" else f"PhysicalSize{axis}"


def _ome_spacing(pixels: dict[str, Any]) -> Spacing:
    return {
        axis: (
            float(pixels[name]),
            unit_symbol(pixels.get(f"{name}Unit", "s" if axis == "T" else "µm")),
        )
        for axis in "TZYX"
        if (name := ome_field(axis)) in pixels
    }
