"""CZI, LIF and ND2, through bioio."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

from ..errors import InputError
from .image import Image, file_axes


@contextmanager
def read(path: Path) -> Iterator[list[Image]]:
    kind = path.suffix.lower()[1:]
    try:
        reader = import_module(f"bioio_{kind}").Reader
        from bioio import BioImage
    except ImportError as error:
        raise InputError(
            f'Reading {kind.upper()} needs bioio ({error}); install the "formats" extra.'
        ) from error
    # One reader a scene: a lazy array may look its scene up only when it is computed.
    scenes = BioImage(path, reader=reader).scenes
    yield [_image(BioImage(path, reader=reader), index, kind) for index in range(len(scenes))]


def _image(file: Any, scene: int, kind: str) -> Image:
    file.set_scene(scene)
    data, order = file.dask_data, file.dims.order
    # bioio pads every image to five axes.
    kept = "".join(
        axis for axis, side in zip(order, data.shape, strict=True) if side > 1 or axis in "YX"
    )
    data = data[tuple(slice(None) if axis in kept else 0 for axis in order)]
    sizes = zip("ZYX", file.physical_pixel_sizes, strict=True)
    spacing = {axis: (abs(float(step)), "µm") for axis, step in sizes if step}
    if file.time_interval:
        spacing["T"] = (file.time_interval.total_seconds(), "s")
    names = tuple(map(str, file.channel_names)) if "C" in kept else ()
    return Image(data, *file_axes(kept, data.shape), spacing, names, str(file.current_scene), kind)
