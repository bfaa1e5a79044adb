"""Random crops of what a filter learns from, and noise like the data's own."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from scipy import fft, ndimage
from torch import Tensor

from ..analysis.defects import PLANE, Mask
from ..analysis.noise_model import Floats, NoiseModel
from ..networks.gains import GainFilter
from ..networks.transform import constant

WITHOUT_NEIGHBOURS = 0.1
HELD_OUT_SIDE, HELD_OUT_EVERY = 16, 8
SKEW = 1.4
"""Times the slope of the variance, over the standard deviation. Photon noise has 1, and a
detector that amplifies each photon unevenly has up to 2."""


def added_std(values: Floats, noise: NoiseModel) -> Floats:
    """How much noise to add at each measured pixel.

    Gaussian noise whose variance leans toward the pixel's own value charges the network for
    copying skewed noise as that noise itself would, up to its third moment.
    """
    level = ndimage.gaussian_filter(values, 1.5, axes=PLANE)
    variance = noise.variance(level)
    std = np.sqrt(variance)
    slope = np.maximum(noise.variance(level + 2 * std) - variance, 0) / (2 * std)
    leaning: Floats = np.maximum(variance + SKEW / 2 * slope * (values - level), 0.05 * variance)
    return np.sqrt(leaning)


@dataclass(frozen=True)
class Batch:
    """Each is (crop, plane, y, x)."""

    planes: Tensor
    noise: Tensor
    """A fresh draw for each of the planes that has noise."""
    weights: Tensor
    """Of each channel's squared errors."""
    places: Tensor
    """Each pixel's index among all the windows."""


class Crops:
    """Windows to draw from. The layers are (window, plane, y, x): the planes as the network takes
    them, the standard deviation and any skew of the noise to add, and the weights of errors."""

    def __init__(
        self,
        network: GainFilter,
        noises: Sequence[NoiseModel],
        layers: Sequence[Tensor],
        device: torch.device,
    ) -> None:
        self.device, self.neighbours, self.noises = device, network.neighbours, noises
        self.pixels = layers[0][:, 0].numel()
        self.sections = [layer.shape[1] for layer in layers]
        source = torch.cat([layer.float().transpose(0, 1) for layer in layers])
        if self.neighbours:  # They come as the mean of two planes.
            source[self.sections[0] :][len(noises) : 2 * len(noises)] /= 2**0.5
        # Mirrored pixels repeat their noise, which would be learnt as signal: the last resort.
        if min(source.shape[2:]) < 3 * network.transform.side:
            source = network.transform.pad(source)
        self.windows, self.height, self.width = source.shape[1:]
        self.source = source.reshape(len(source), -1).to(device)
        self.white = all(np.size(noise.correlation) == 1 for noise in noises)
        self.turns = all(np.ptp(noise.neighbour_correlation) < 0.12 for noise in noises)

    @classmethod
    def measured(
        cls,
        network: GainFilter,
        noises: Sequence[NoiseModel],
        planes: Floats,
        known: Mask,
        device: torch.device,
    ) -> Self:
        """Of the data itself. `known` marks the pixels of its channels that count in a loss."""
        noisy = enumerate(list(noises) * (1 + network.neighbours))
        std = np.stack([added_std(planes[:, at], each) for at, each in noisy], 1)
        # Half way to inverse variance: dim regions count, and bright ones still lead.
        smooth = ndimage.uniform_filter(std[:, : len(noises)] ** 2, 9, axes=PLANE)
        weights = known / np.sqrt(np.maximum(smooth, 1e-6))
        weights /= (weights * smooth).mean() or 1
        layers = (planes, std, std[:, :0], weights)
        return cls(network, noises, [torch.from_numpy(layer) for layer in layers], device)

    def spare(self, places: Tensor) -> Tensor:
        """True on an even scatter of small squares, which a fit can be kept from learning."""
        rows, columns = places // self.width % self.height, places % self.width
        return (3 * (rows // HELD_OUT_SIDE) + columns // HELD_OUT_SIDE) % HELD_OUT_EVERY == 0

    def generator(self, seed: int) -> torch.Generator:
        return torch.Generator(self.device).manual_seed(seed)


class Sampler:
    """Draws batches without waiting on the host."""

    def __init__(self, crops: Crops, count: int, side: int, generator: torch.Generator) -> None:
        self.crops, self.count, self.generator = crops, count, generator
        self.side = min(side, crops.height, crops.width)
        self.line = torch.arange(self.side, device=crops.device)
        grid = fft.fftfreq(self.side), fft.rfftfreq(self.side)
        colours = [each.spectrum(*grid) ** 0.5 for each in crops.noises]
        self.colour = constant(colours * (1 + crops.neighbours)).to(crops.device)

    def draw(self) -> Batch:
        crops, side = self.crops, self.side
        draws = torch.rand(7, self.count, 1, generator=self.generator, device=crops.device)
        lines = []
        for length, start, flip in zip(
            (crops.height, crops.width), draws[:2], draws[2:4], strict=True
        ):
            # Reaching past the ends gives the borders their share of the crops.
            spare = length - side
            past = min(side, spare) // 4
            first = (start * (spare + 1 + 2 * past) - past).clamp(0, spare).long()
            lines.append(first + torch.where(flip < 0.5, self.line, side - 1 - self.line))
        window = (draws[4] * crops.windows).long().clamp(max=crops.windows - 1)
        index = ((window * crops.height + lines[0]) * crops.width)[:, :, None] + lines[1][:, None]
        if crops.turns:
            index = torch.where(draws[5, :, None] < 0.5, index, index.mT)
        drawn = crops.source.index_select(1, index.flatten()).view(-1, *index.shape)
        if crops.neighbours:  # So that the network also serves a plane that has none.
            drawn[crops.sections[0] - 1] *= draws[6, :, None] > WITHOUT_NEIGHBOURS

        planes, std, skew, weights = drawn.transpose(0, 1).split(crops.sections, dim=1)
        noise = torch.randn(std.shape, generator=self.generator, device=crops.device)
        if not crops.white:
            noise = torch.fft.irfft2(torch.fft.rfft2(noise) * self.colour, (side, side))
        if skew.numel():
            noise = (noise + skew / 6 * (noise**2 - 1)) * (1 + skew**2 / 18).rsqrt()
        return Batch(planes, noise.mul_(std), weights, index[:, None])
