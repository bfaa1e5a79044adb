"""Power spectra, and how far the signal reaches above the noise."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import fft

from .defects import PLANE, fill
from .noise_model import Floats, NoiseModel


def radial_power(image: Floats) -> tuple[Floats, Floats]:
    """The mean and the total power on each ring, without the constant term, up to Nyquist."""
    power = abs(fft.fft2(image - image.mean(), norm="ortho")) ** 2
    down, across = (fft.fftfreq(side) for side in image.shape)
    rings = min(image.shape) // 2
    ring = np.rint(2 * rings * np.hypot(down[:, None], across)).astype(int).ravel()
    total = np.bincount(ring, power.ravel())[1 : rings + 1].astype(float)
    return total / np.bincount(ring)[1 : rings + 1], total


def fall_off(image: Floats) -> float:
    """The paper's ratio of the spectrum's second quarter, by area, to its third."""
    profile = np.log(radial_power(image)[0] + 1e-12 * (image.var() or 1))
    profile = (profile - profile.min()) / (np.ptp(profile) or 1)
    share = np.cumsum(profile) / (profile.sum() or 1)
    low, high = (profile[(share > start) & (share <= start + 0.25)] for start in (0.25, 0.5))
    return float(low.mean() / high.mean()) if low.size and high.any() else 1.0


def energy_bandwidth(image: Floats, noise_variance: float = 0.0) -> float:
    """The frequency, in cycles a pixel, below which 99% of the energy above the noise lies."""
    mean, total = radial_power(image)
    energy = np.cumsum(total * (1 - noise_variance / np.maximum(mean, 1e-300)))
    return float((np.argmax(energy >= 0.99 * energy.max()) + 1) / len(energy) / 2)


def tile_blocks(planes: Floats, side: int) -> Floats:
    """(plane, y, x) cut into squares."""
    rows, columns = (length // side for length in planes.shape[1:])
    whole = planes[:, : rows * side, : columns * side]
    return whole.reshape(-1, rows, side, columns, side).swapaxes(2, 3).reshape(-1, side, side)


@dataclass(frozen=True)
class Spectrum:
    """An image's power and its noise's, by frequency in cycles a pixel."""

    frequencies: Floats
    power: Floats
    noise: Floats
    bandwidth: float
    """The highest frequency, along either axis, at which signal stands out of the noise."""

    @classmethod
    def measure(cls, planes: Floats, noise: NoiseModel) -> Self:
        """`planes` is (plane, y, x), with NaN where a pixel is absent."""
        side = 16 if min(planes.shape[1:]) >= 16 else 8
        blocks = tile_blocks(fill(planes).astype(float), side)
        variance = np.maximum(noise.variance(blocks.mean(axis=PLANE)), 1e-300)
        # Weighted as the fit weighs its errors, so dim and bright regions both count.
        weights = variance**-0.5 / (variance**-0.5).sum()
        power = np.tensordot(weights, fft.dctn(blocks, axes=PLANE, norm="ortho") ** 2, 1)
        frequencies = np.arange(side) / side / 2
        level = weights @ variance
        floor = level * noise.spectrum(frequencies, frequencies)

        chance = 4 * np.sqrt(2 * ((weights * variance) ** 2).sum()) / level
        signal = power - floor > (0.3 + chance) * np.maximum(floor, level)
        reach = np.maximum.outer(frequencies, frequencies)
        ring = np.rint(np.hypot(*np.indices(power.shape))).astype(int).ravel()
        means = [(np.bincount(ring, p.ravel()) / np.bincount(ring))[1:side] for p in (power, floor)]
        bandwidth = float(reach[signal].max(initial=0)) + 0.5 / side
        return cls(frequencies[1:], means[0], means[1], bandwidth)
