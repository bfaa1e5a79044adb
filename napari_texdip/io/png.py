"""PNG of 8 and 16 bits."""

import struct
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
from PIL.PngImagePlugin import PngImageFile

from ..errors import InputError
from .image import RECORD_KEY, Image, parse_record, record_text

MOST_PIXELS = 2**28
HEADER_BYTES = 33
METRES = {"nm": 1e-9, "µm": 1e-6, "mm": 1e-3, "cm": 1e-2, "m": 1.0, "in": 0.0254}
DEFLATE_LIMIT = 1032


@contextmanager
def read(path: Path) -> Iterator[list[Image]]:
    with PngImageFile(path) as header:  # Pillow reads the notes, but cuts 16-bit colour to 8.
        pixels, info = header.width * header.height, header.info
        if getattr(header, "n_frames", 1) > 1:
            raise InputError(f"{path} is an animated PNG; save its frames as a TIFF stack.")
    if pixels > min(MOST_PIXELS, 8 * DEFLATE_LIMIT * path.stat().st_size):
        raise InputError(
            f"{path} claims {pixels:,} pixels, too many for this PNG; save it as a TIFF."
        )
    data = imagecodecs.png_decode(path.read_bytes())
    dpi = info.get("dpi", ())
    spacing = {axis: (25400 / dots, "µm") for axis, dots in zip("XY", dpi, strict=False) if dots}
    record = parse_record(info.get(RECORD_KEY))
    yield [Image(data, "YXS"[: data.ndim], spacing=spacing, kind="png", record=record)]


def output_type(source: Image, asked: str | None) -> np.dtype[Any]:
    """The input's bit depth, unless another that PNG has is asked for."""
    own = np.dtype(source.data.dtype).newbyteorder("=")
    dtype = own if asked in (None, "input") else np.dtype(asked)
    if dtype.name not in ("uint8", "uint16") or not np.can_cast(own, dtype):
        raise InputError(f"The values of a {own} image do not fit a PNG as {dtype}; write a TIFF.")
    return dtype


def _chunk(kind: bytes, content: bytes) -> bytes:
    body = kind + content
    return struct.pack(">I", len(content)) + body + struct.pack(">I", zlib.crc32(body))


@contextmanager
def write(
    path: Path, images: Sequence[Image], dtypes: Sequence[np.dtype[Any]]
) -> Iterator[list[Any]]:
    image = images[0]
    if len(images) > 1 or image.axes not in ("YX", "YXS") or image.data.shape[2:] > (4,):
        raise InputError(
            "A PNG holds one grey or colour plane and this data has more; write a TIFF."
        )
    pixels = np.empty(image.data.shape, dtypes[0])
    yield [pixels]
    notes = _chunk(b"tEXt", f"{RECORD_KEY}\0{record_text(image)}".encode())
    steps = [image.spacing.get(axis, (0, "")) for axis in "XY"]
    per_metre = [round(1 / (step * METRES[unit])) for step, unit in steps if unit in METRES]
    if len(per_metre) == 2 and max(per_metre) < 2**31:
        notes += _chunk(b"pHYs", struct.pack(">IIB", *per_metre, 1))
    encoded = bytes(imagecodecs.png_encode(pixels))
    path.write_bytes(encoded[:HEADER_BYTES] + notes + encoded[HEADER_BYTES:])
