"""The default objective: recorrupted-to-recorrupted (Pang et al. 2021) on random crops."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from scipy import fft, ndimage
from torch import Tensor

from ..analysis.defects import PLANE, Mask
from ..analysis.noise_model import Floats, NoiseModel
from ..networks.gains import GainFilter
from ..networks.transform import constant
from .devices import fast_precision
from .loop import descend
from .optimiser import Optimiser

ALPHAS = {96**2: 1.0, 160**2: 0.7}
"""By the pixels to learn from, the added noise beside the image's own. More of it keeps a small
image's own noise from being learnt by heart."""
CROPS = 4
CROP_BLOCKS = {2: 24, 4: 20, 6: 17, 8: 15}
"""Blocks along a crop's side, by their stride."""
ADAM_RATE, MUON_RATE = 0.01, 0.025
WITHOUT_NEIGHBOURS = 0.1


def added_std(values: Floats, noise: NoiseModel) -> Floats:
    """How much noise to add at each pixel.

    Gaussian noise whose variance leans toward the pixel's own value charges the network for
    copying skewed noise as that noise itself would, up to its third moment. Photon noise needs
    half the slope of its variance; a detector that amplifies each photon unevenly needs more.
    """
    level = ndimage.gaussian_filter(values, 1.5, axes=PLANE)
    variance = noise.variance(level)
    std = np.sqrt(variance)
    slope = np.maximum(noise.variance(level + 2 * std) - variance, 0) / (2 * std)
    leaning: Floats = np.maximum(variance + 0.7 * slope * (values - level), 0.05 * variance)
    return np.sqrt(leaning)


def _pace(step: int, steps: int) -> float:
    return min((step + 1) / 10, 1.0, (steps - step) / (0.6 * steps))


class FilterFit:
    """Feeds `y + αn` and aims at `y − n/α`, whose noises are uncorrelated.

    `planes` is (window, plane, y, x) as the network takes it, and `known` marks the pixels
    of its channels that count in the loss.
    """

    def __init__(
        self,
        network: GainFilter,
        noises: Sequence[NoiseModel],
        planes: Floats,
        known: Mask,
        device: torch.device,
        seed: int,
    ) -> None:
        self.network, self.device = network.to(device), device
        self.generator = torch.Generator(device).manual_seed(seed + 1)
        self.alpha = float(np.interp(known[:, 0].size, list(ALPHAS), list(ALPHAS.values())))
        transform = network.transform
        noisy = list(noises) * (1 + network.neighbours)
        std = np.stack([added_std(planes[:, at], noise) for at, noise in enumerate(noisy)], axis=1)
        std[:, len(noises) :] /= 2**0.5
        # Half way to inverse variance: dim regions count, and bright ones still lead.
        smooth = ndimage.uniform_filter(std[:, : len(noises)] ** 2, 9, axes=PLANE)
        weights = known / np.sqrt(np.maximum(smooth, 1e-6))
        weights /= (weights * smooth).mean() or 1
        self.sections = [planes.shape[1], len(noisy), len(noises)]

        source = constant(np.concatenate([planes, std, weights], axis=1)).transpose(0, 1)
        # Mirrored pixels repeat their noise, which would be learnt as signal: the last resort.
        if min(source.shape[2:]) < 3 * transform.side:
            source = transform.pad(source)
        self.windows, self.height, self.width = source.shape[1:]
        self.source = source.reshape(len(source), -1).to(device)
        wanted = transform.margin + transform.stride * CROP_BLOCKS[transform.stride]
        self.side = min(wanted, self.height, self.width) // transform.stride * transform.stride
        self.line = torch.arange(self.side, device=device)

        grid = fft.fftfreq(self.side), fft.rfftfreq(self.side)
        self.colour = constant([noise.spectrum(*grid) ** 0.5 for noise in noisy]).to(device)
        self.white = all(np.size(noise.correlation) == 1 for noise in noises)
        self.turns = all(np.ptp(noise.neighbour_correlation) < 0.12 for noise in noises)

    def _draw_crops(self) -> Tensor:
        draws = torch.rand(7, CROPS, 1, generator=self.generator, device=self.device)
        lines = []
        for length, start, flip in zip(
            (self.height, self.width), draws[:2], draws[2:4], strict=True
        ):
            # Reaching past the ends gives the borders their share of the crops.
            spare, past = length - self.side, self.side // 4
            first = (start * (spare + 1 + 2 * past) - past).clamp(0, spare).long()
            lines.append(first + torch.where(flip < 0.5, self.line, self.side - 1 - self.line))
        window = (draws[4] * self.windows).long().clamp(max=self.windows - 1)
        index = ((window * self.height + lines[0]) * self.width)[:, :, None] + lines[1][:, None]
        if self.turns:
            index = torch.where(draws[5, :, None] < 0.5, index, index.mT)
        crops = self.source.index_select(1, index.flatten()).view(-1, *index.shape)
        if self.network.neighbours:  # So that the network also serves a plane that has none.
            crops[self.sections[0] - 1] *= draws[6, :, None] > WITHOUT_NEIGHBOURS
        return crops.transpose(0, 1)

    def loss(self) -> Tensor:
        planes, std, weights = self._draw_crops().split(self.sections, dim=1)
        added = torch.randn(std.shape, generator=self.generator, device=self.device)
        if not self.white:
            added = torch.fft.irfft2(torch.fft.rfft2(added) * self.colour, added.shape[-2:])
        added *= std
        count, margin = self.network.channels, self.network.transform.margin
        inner = (..., slice(margin, -margin), slice(margin, -margin))
        target = (planes[:, :count] - added[:, :count] / self.alpha)[inner]
        planes[:, : added.shape[1]] += self.alpha * added
        # The network works in units of the noise, so what it learns here holds without the extra.
        output = self.network(planes, (1 + self.alpha**2) ** 0.5, fast_precision(self.device))
        loss: Tensor = (weights[inner] * (output - target) ** 2).mean()
        return loss

    def run(self, steps: int) -> Iterator[int]:
        optimiser = Optimiser(self.network.parameters(), ADAM_RATE, MUON_RATE, adam_memory=0.95)
        return descend(self.loss, optimiser, steps, self.generator, _pace)
