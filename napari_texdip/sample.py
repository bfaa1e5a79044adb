"""A generated micrograph to try the plugin on."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

GAIN, OFFSET, READ_NOISE = 4.0, 100.0, 3.0


def cell_scene(side: int = 384, seed: int = 0) -> NDArray[np.float64]:
    """Expected photons a pixel of cells with a nucleus, filaments and vesicles."""
    rng = np.random.default_rng(seed)
    y, x = np.indices((side, side))

    def field(sigma: float) -> NDArray[np.float64]:
        smooth: NDArray[np.float64] = ndimage.gaussian_filter(rng.normal(size=(side, side)), sigma)
        return smooth / float(smooth.std())

    scene = np.zeros((side, side))
    outline, chromatin = field(14), field(2)
    for row, column in np.ndindex(max(1, side // 128), max(1, side // 128)):
        centre = (np.array([row, column]) + 0.5) * min(side, 128) + rng.uniform(-12, 12, 2)
        radius = np.hypot((y - centre[0]) * rng.uniform(0.85, 1.2), x - centre[1]) + 4 * outline
        body, nucleus = radius < 54, radius < 17
        scene += 3 * body + 7 * (abs(radius - 54) < 1) + nucleus * (11 + 2.5 * chromatin)
        fine = np.zeros((side, side))
        for _ in range(14):
            heading = rng.uniform(0, 2 * np.pi) + np.cumsum(rng.normal(0, 0.035, 130))
            path = (
                centre + np.cumsum(np.column_stack([np.sin(heading), np.cos(heading)]), axis=0) / 2
            )
            np.add.at(fine, tuple(path.round().astype(int).clip(0, side - 1).T), 11)
        vesicles = (centre + rng.normal(0, 26, (16, 2))).astype(int).clip(0, side - 1)
        np.add.at(fine, tuple(vesicles.T), rng.uniform(120, 320, 16))
        scene += fine * (body & ~nucleus)
    blurred: NDArray[np.float64] = ndimage.gaussian_filter(scene, 1.3)
    return blurred + 0.6


def cells(side: int = 384, seed: int = 0) -> NDArray[np.uint16]:
    """That scene as a 16-bit camera records it, with photon and read noise."""
    rng = np.random.default_rng(seed + 1)
    photons = rng.poisson(cell_scene(side, seed))
    return np.rint(rng.normal(OFFSET + GAIN * photons, READ_NOISE)).astype(np.uint16)


def sample_data() -> list[tuple[NDArray[np.uint16], dict[str, Any], str]]:
    look = {"name": "cells", "scale": (0.11, 0.11), "units": "µm", "contrast_limits": (95, 220)}
    return [(cells(), dict(look), "image")]
