"""The paper's depth estimate, from what untrained subnetworks do to the image's spectrum."""

from functools import partial

import numpy as np
import torch

from ..analysis.noise_model import Floats
from ..analysis.spectrum import energy_bandwidth
from .hourglass import Hourglass
from .parts import seeded
from .transform import constant, mirror

DEPTHS = range(1, 6)
PROBE_WIDTH = 16
CLOSE = 0.75


def untrained_output(image: Floats, depth: int) -> Floats:
    build = partial(Hourglass, 1, PROBE_WIDTH, depth, code_channels=1)
    network = seeded(build, torch.Generator().manual_seed(0))
    height, width = image.shape
    rows, columns = network.canvas(height, width)
    code = constant((image - image.mean()) / (image.std() or 1))[None, None]
    with torch.no_grad():
        output = network(mirror(code, 0, rows - height, 0, columns - width))
    return np.asarray(output[0, 0, :height, :width], dtype=float)


def estimate_depth(image: Floats, noise_variance: float) -> int:
    """The greatest depth whose output keeps a 99% bandwidth close to the image's own."""
    wanted = CLOSE * energy_bandwidth(image, noise_variance)
    keeping = [
        depth for depth in DEPTHS if energy_bandwidth(untrained_output(image, depth)) >= wanted
    ]
    return max(keeping, default=1)
