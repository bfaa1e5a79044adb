"""The paper's texture score, and the width that it asks for."""

from functools import cache
from pathlib import Path

import numpy as np
from pydantic import BaseModel
from scipy import fft, special
from skimage.feature import graycomatrix

from .blocks import ACROSS, DOWN, SIDE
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


def _block_power(planes: Floats) -> Floats:
    power: Floats = fft.dctn(tile_blocks(planes, SIDE), axes=PLANE, norm="ortho") ** 2
    return power.reshape(-1, SIDE**2)


def fine_detail(channels: Floats) -> float:
    """How far, on average, the finest band of each block rises above the noise."""
    radius, grey = np.hypot(DOWN, ACROSS) / SIDE, channels.mean(axis=0)
    power = _block_power(grey)
    noise = power[:, radius > 1].mean()
    if len(channels) > 1:  # Differences between colours hold the noise and less of the detail.
        differences = _block_power(np.concatenate(channels - grey))[:, radius > 0.7].mean()
        noise = np.clip(differences / (len(channels) - 1), noise / 2, noise * 2)
    noise = noise + 1e-12 * power[:, 1:].mean() or 1
    band = power[:, radius > 0.5].mean(axis=1)
    return float(np.log(np.log(np.maximum(band / noise, 1)).mean() + 0.01))


def texture_features(channels: Floats) -> Floats:
    """The paper's 17 features of (channel, plane, y, x), then the fine detail."""
    channels = fill(channels.astype(float))
    grey = channels.mean(axis=0)
    decay = np.mean([fall_off(plane) for plane in grey[:4]])
    return np.concatenate([[decay], cooccurrence_features(grey), [fine_detail(channels)]])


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
