"""The default method's network: an hourglass that decides how much of each coefficient to keep."""

from collections.abc import Sequence

import numpy as np
import torch
from scipy import fft
from torch import Tensor, nn
from torch.nn import functional

from ..analysis.noise_model import NoiseModel
from ..analysis.proposal import BLOCKS
from .parts import conv
from .transform import BlockTransform, Variance, constant

NOISE_MAGNITUDE = 0.6
"""About the mean of log(1 + z²) in pure noise."""
NEIGHBOUR_SHARE = 2 / 3
LEARNT_CONTRAST = 64.0
"""In a block whose coefficients stand further above the noise, the learnt shapes give way to plain
cosines. Their errors grow with the signal, and a fit has seen few such blocks."""


class ResidualHourglass(nn.Module):
    """Stride-2 convolutions down, bilinear up, additive skips and no normalisation."""

    def __init__(self, inputs: int, outputs: int, width: int, depth: int) -> None:
        super().__init__()
        self.stem = nn.Linear(inputs, width)
        self.first = conv(width, width, 3)
        self.down = nn.ModuleList(conv(width, width, 3, stride=2) for _ in range(depth))
        self.across = nn.ModuleList(conv(width, width, 3) for _ in range(depth))
        self.up = nn.ModuleList(conv(width, width, 3) for _ in range(depth))
        self.head = nn.Linear(width, outputs)
        self.reach: int = 6 * 2**depth - 3
        """How many cells away an input can still change an output."""

    def forward(self, features: Tensor) -> Tensor:
        """Channels come last in both the input and the output."""
        hidden = self.stem(features).permute(0, 3, 1, 2)
        hidden = hidden + self.first(hidden.relu())
        skips = []
        for down, across in zip(self.down, self.across, strict=True):
            skips.append(hidden)
            hidden = down(hidden.relu())
            hidden = hidden + across(hidden.relu())
        for up in self.up:
            skip = skips.pop()
            finer = functional.interpolate(hidden, scale_factor=2, mode="bilinear")
            hidden = skip + finer[..., : skip.shape[2], : skip.shape[3]]
            hidden = hidden + up(hidden.relu())
        output: Tensor = self.head(hidden.relu().permute(0, 2, 3, 1))
        return output


def _magnitudes(scores: Tensor, first: Tensor) -> Tensor:
    magnitudes = scores.square().log1p_().sub_(NOISE_MAGNITUDE)
    magnitudes[..., :1] = first  # The mean is never filtered, so its place is free.
    return magnitudes


@torch.no_grad()  # The shapes are learnt as well without this way back to them, and sooner.
def _features(scores: Tensor, variance: Tensor, *others: Tensor) -> Tensor:
    """What the hourglass sees: a size for each gain, and then the signed coefficients."""
    signed = scores.clamp(-4, 4).mul_(0.6)
    return torch.cat([_magnitudes(scores, variance.log()), *others, signed], 3).flatten(3)


@torch.no_grad()
def _features_with_neighbours(
    scores: Tensor, variance: Tensor, change: Tensor, trust: Tensor
) -> Tensor:
    share = NEIGHBOUR_SHARE * trust
    fused = (scores - share * change) * ((1 - share) ** 2 + share**2 / 2).rsqrt()
    return _features(fused, variance, _magnitudes(change * (trust / 1.5**0.5), 2 - 2 * trust))


class GainFilter(nn.Module):
    """Multiplies each measured coefficient by a gain between 0 and 1, and adds nothing.

    The shapes that the coefficients belong to start as cosines, and are fitted to the image.

    The input is (batch, plane, y, x). Its planes are the channels and, with `neighbours`, then
    each channel's mean over two neighbouring planes and a map that is 1 where those exist.
    """

    mix: Tensor
    coarse: Tensor
    detail: Tensor

    def __init__(
        self, noises: Sequence[NoiseModel], scale: int, width: int, depth: int, neighbours: bool
    ) -> None:
        super().__init__()
        side, stride, band = BLOCKS[scale]
        self.channels, self.neighbours = len(noises), neighbours
        self.transform = BlockTransform(side, stride, band, noises)
        self.variance = Variance(noises)
        count = self.channels * (1 + neighbours) * band**2
        self.body = ResidualHourglass(count + self.channels * band**2, count, width, depth)
        # How far the shapes are from cosines, on the way in and on the way out.
        self.analysis = nn.Parameter(torch.zeros(band**2, band**2))
        self.synthesis = nn.Parameter(torch.zeros(band**2, band**2))
        self.slopes = nn.Parameter(torch.full((count,), 0.5))
        self.alignment = stride * 2**depth
        self.reach: int = stride * self.body.reach + side

        order = np.indices((band, band)).sum(axis=0).ravel()
        coarse = (order > 0) & (order <= 5)
        # Over three channels this is the usual split into brightness and two colour differences.
        mix = fft.dct(np.eye(self.channels), axis=0, norm="ortho")
        buffers = {"mix": mix, "coarse": coarse / coarse.sum(), "detail": order > 0}
        for name, values in buffers.items():
            self.register_buffer(name, constant(values), persistent=False)

    @torch.no_grad()
    def start_as_threshold(self) -> None:
        """Before any fitting, keep the coefficients that stand well above the noise."""
        self.body.head.weight.zero_()
        self.body.head.bias.fill_(-2.6)

    def _mixed(self, values: Tensor, back: bool = False) -> Tensor:
        return values if self.channels == 1 else (self.mix.T if back else self.mix) @ values

    def _reshaped(self, scores: Tensor, learnt: Tensor, fade: Tensor) -> Tensor:
        return torch.addcmul(scores, scores @ (learnt * self.detail), fade)

    def forward(self, planes: Tensor, inflation: Tensor | float = 1.0) -> Tensor:
        """`inflation` is how much stronger than measured the noise in `planes` is."""
        count = self.channels
        coefficients = self.transform.split(planes)
        means = coefficients[..., :count, :1]
        variance = self.variance(means[..., 0])[..., None]
        spread = variance.sqrt() * inflation * self.transform.spread
        scores = self._mixed(coefficients[..., :count, :] / spread).mul_(self.detail)
        contrast = torch.linalg.vector_norm(scores, dim=(3, 4), keepdim=True)
        fade = 1 / (1 + (contrast / LEARNT_CONTRAST) ** 2)
        scores = self._reshaped(scores, self.analysis, fade)
        if self.neighbours:
            change, trust = self._change(coefficients, spread)
            change = self._reshaped(change.mul_(self.detail), self.analysis, fade)
            features = _features_with_neighbours(scores, variance, change, trust)
        else:
            features = _features(scores, variance)

        sizes = features[..., : len(self.slopes)]
        gains = torch.addcmul(self.body(features), sizes, 3 * self.slopes).sigmoid_()
        gains = gains.unflatten(3, (-1, scores.shape[-1]))
        if self.neighbours:
            scores = scores - (1 - gains[..., count:, :]) * (NEIGHBOUR_SHARE * trust * change)
            gains = gains[..., :count, :]
        kept = self._mixed(self._reshaped(gains * scores, self.synthesis, fade), back=True) * spread
        kept[..., :1] = means
        return self.transform.join(kept)

    def _change(self, coefficients: Tensor, spread: Tensor) -> tuple[Tensor, Tensor]:
        """How a block differs from its neighbours, and from 0 to 1 how far to trust them."""
        own, other, present = coefficients.split(self.channels, dim=3)
        change = self._mixed((own - other) / spread)
        energy = (change.square() @ self.coarse).amax(dim=3, keepdim=True)[..., None] / 1.5
        # Where a block changes by more than noise can, nothing of its neighbours gets in.
        alike = ((6 - energy) / 3).clamp_(0, 1)
        return change, alike * (10 * present[..., :1] - 8.99).clamp_(0, 1)
