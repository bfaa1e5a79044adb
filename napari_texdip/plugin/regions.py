"""What the user has drawn or has on screen, in a layer's own pixels."""

from typing import Any

import numpy as np

from ..errors import InputError
from .layers import finest, is_pixels, kind_of


def marked_pixels(marks: Any, layer: Any) -> Any:
    """The pixels of `layer` that a Labels or Shapes layer covers. Arrays pass through."""
    if kind_of(marks) == "shapes":
        from napari.layers import Shapes

        if not len(marks.data):
            raise InputError("The layer of pixels to replace is empty; draw on it or choose none.")
        count = min(marks.ndim, layer.ndim)
        outlines = [to_data(marks, outline, layer)[:, -count:] for outline in marks.data]
        drawn = Shapes(
            outlines, shape_type=list(marks.shape_type), edge_width=list(marks.edge_width)
        )
        return drawn.to_labels(finest(layer).shape[layer.ndim - count : layer.ndim]) > 0
    if not is_pixels(marks):
        return marks
    ends = np.array([np.zeros(marks.ndim), marks.data.shape[: marks.ndim]])
    if marks.ndim > layer.ndim or not np.allclose(
        to_data(marks, ends, layer)[:, -marks.ndim :], ends, atol=0.5
    ):
        raise InputError(
            "The pixels to replace do not lie on the image; match its scale and offset."
        )
    return np.asarray(finest(marks)) != 0


def to_data(origin: Any, points: Any, layer: Any) -> np.ndarray[Any, Any]:
    """Points of one layer in the data coordinates of another."""
    missing = [0.0] * max(0, layer.ndim - origin.ndim)
    return np.array(
        [layer.world_to_data([*missing, *origin.data_to_world(point)]) for point in points]
    )


def visible_corners(viewer: Any, layer: Any, rectangle: Any = None) -> np.ndarray[Any, Any]:
    """Two corners, in data coordinates, of the last shape of `rectangle` or of the view."""
    corners = np.tile(np.asarray(layer.world_to_data(viewer.dims.point), float), (2, 1))
    shown = [
        axis
        for at in viewer.dims.displayed[-2:]
        if (axis := at - viewer.dims.ndim + layer.ndim) >= 0
    ]
    if rectangle is not None:
        if not len(rectangle.data):
            raise InputError("The shapes layer is empty; draw a rectangle on it first.")
        outline = to_data(rectangle, rectangle.data[-1], layer)
        box = np.array([outline.min(axis=0), outline.max(axis=0)])
    else:
        box = np.array(layer.corner_pixels, float)
        if layer.multiscale:
            box *= layer.downsample_factors[layer.data_level]
        if not np.ptp(box[:, shown], axis=0).all():  # Nothing has been drawn yet.
            box = np.array([np.zeros(layer.ndim), finest(layer).shape[: layer.ndim]])
    corners[:, shown] = box[:, shown]
    return corners
