"""The paper's texture score, and the width that it asks for."""

from functools import cache
from pathlib import Path

import numpy as np
from pydantic import BaseModel
from scipy import fft, special
from skimage.feature import graycomatrix

from .defects import PLANE, fill
from .noise_model import Floats
from .spectrum import fall_off, tile_blocks

WIDTHS = (32, 64, 128)
LARGE_PIXELS = 1.5 * 256**2
GREY_LEVELS = 256
ANGLES = np.arange(4) * np.pi / 4
CALIBRATION_FILE = Path(__file__).with_name("texture_score.json")


def cooccurrence_features(planes: Floats) -> Floats:
    """Dissimilarity, correlation, homogeneity and contrast, each at four angles."""
    low, high = np.quantile(planes, [0.001, 0.999])
    # The margin keeps whole counts off the bin edges, where rounding would depend on the units.
    grey = (planes - low) / (high - low or 1) * (GREY_LEVELS - 1) + 0.4871
    levels = grey.clip(0, GREY_LEVELS - 1).astype(np.uint8)
    counts = sum(graycomatrix(plane, [1], ANGLES, symmetric=True) for plane in levels)
    joint = np.reshape(counts, (-1, len(ANGLES))) / np.sum(counts, axis=(0, 1))
    first, second = np.indices((GREY_LEVELS, GREY_LEVELS)).reshape(2, -1)
    gap = abs(first - second)
    mean = first @ joint
    variance = np.maximum(first**2 @ joint - mean**2, 1e-9)
    correlation = ((first * second) @ joint - mean**2) / variance
    # scikit-image's homogeneity squares the gap; the paper's does not.
    return np.concatenate([gap @ joint, correlation, 1 / (1 + gap) @ joint, gap**2 @ joint])


def fine_detail(planes: Floats) -> float:
    """How far, on average, the finest band of each block rises above the noise."""
    blocks = tile_blocks(planes)
    power = fft.dctn(blocks, axes=PLANE, norm="ortho") ** 2
    radius = np.hypot(*np.indices(power.shape[1:])) / power.shape[-1]
    noise = power[:, radius > 1].mean() + 1e-12 * power[:, radius > 0].mean() or 1
    band = power[:, (radius > 0.7) & (radius <= 1)].mean(axis=1)
    return float(np.log(np.log(np.maximum(band / noise, 1)).mean() + 0.01))


def texture_features(planes: Floats) -> Floats:
    """The paper's 17 features of (plane, y, x), then the fine detail."""
    planes = fill(planes.astype(float))
    decay = np.mean([fall_off(plane) for plane in planes[:4]])
    return np.concatenate([[decay], cooccurrence_features(planes), [fine_detail(planes)]])


class Calibration(BaseModel):
    """The numbers that turn features into a score. `benchmarks.texture` refits them."""

    centre: list[float]
    spread: list[float]
    component: list[float]
    """The first principal component of the paper's 17 standardised features."""
    weights: tuple[float, float]
    """Of that component and of the fine detail."""
    cuts: tuple[float, float]

    def predictors(self, features: Floats) -> Floats:
        standard = (features - self.centre) / self.spread
        return np.stack([standard[..., :-1] @ self.component, standard[..., -1]], axis=-1)

    def score(self, features: Floats, pixels: int) -> float:
        """From 0 to 1 for texture, plus 1 for a large image."""
        texture = special.expit(self.predictors(features) @ self.weights)
        return float(texture) + (pixels > LARGE_PIXELS)

    def width(self, score: float) -> int:
        return WIDTHS[int(np.searchsorted(self.cuts, score))]


@cache
def calibration() -> Calibration:
    return Calibration.model_validate_json(CALIBRATION_FILE.read_bytes())
