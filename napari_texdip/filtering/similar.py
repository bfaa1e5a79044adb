"""A second estimate from similar patches nearby, found and weighed with the network's result.

Each group of patches gets the Wiener filter of its own covariance, as in the second step of
non-local Bayes (Lebrun et al. 2013).
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ..analysis.noise_model import NoiseModel
from ..networks.transform import Variance, constant, mirror

CELL = 24
"""The patches of one cell of this side share a search window."""
SEARCH = 14
STEP = 4
GROUP = 56


def _roots(noises: Sequence[NoiseModel], side: int) -> tuple[Tensor, Tensor]:
    """The square root of the noise's covariance within a patch, and its inverse."""
    y, x = np.indices((side, side)).reshape(2, -1)
    tables = [np.pad(noise.correlation, (0, side)) for noise in noises]
    within = [constant(table[abs(y[:, None] - y), abs(x[:, None] - x)]) for table in tables]
    values, vectors = torch.linalg.eigh(torch.block_diag(*within))
    root = values.clamp(min=0.05).sqrt()
    return vectors * root @ vectors.T, vectors / root @ vectors.T


def filter_similar(
    noisy: Tensor,
    pilot: Tensor,
    noises: Sequence[NoiseModel],
    variance: Variance,
    side: int,
    strength: float,
) -> Tensor:
    """Both images are (channel, y, x); `side` is that of a patch; `strength` scales the noise."""
    channels, height, width = noisy.shape
    device, span = noisy.device, CELL + 2 * SEARCH
    root, inverse = (matrix.to(device) for matrix in _roots(noises, side))
    margins = (
        SEARCH,
        SEARCH + side - 1 + -height % CELL,
        SEARCH,
        SEARCH + side - 1 + -width % CELL,
    )
    both = mirror(torch.cat([noisy, pilot]), *margins)
    columns = both.shape[2] - side + 1
    total = noisy.new_zeros(2 * channels, *both.shape[1:])

    inner = torch.arange(span, device=device)
    window = (inner[:, None] * columns + inner).flatten()
    candidates = torch.arange(0, width, CELL, device=device)[:, None] + window
    grid = inner[SEARCH : SEARCH + CELL : STEP]
    references = (grid[:, None] * span + grid).flatten()
    each = torch.arange(len(references), device=device)
    identity = torch.eye(channels * side**2, device=device)

    for top in range(0, height, CELL):
        rows = slice(top, top + span + side - 1)
        patches = both[:, rows].unfold(1, side, 1).unfold(2, side, 1).unflatten(0, (2, channels))
        raw, guide = patches.permute(0, 2, 3, 1, 4, 5).reshape(2, span * columns, -1)
        nearby = guide[candidates]
        nearby -= nearby.mean(dim=1, keepdim=True)  # Or float32 drowns bright regions' distances.
        norms = nearby.square().sum(dim=2)[:, None]
        distances = torch.baddbmm(norms, nearby[:, references], nearby.mT, alpha=-2)
        distances[:, each, references] = -torch.inf
        nearest = distances.topk(GROUP, largest=False, sorted=False).indices
        members = candidates.gather(1, nearest.flatten(1)).view(-1, GROUP)

        clean, group = guide[members], raw[members]
        centre = clean.mean(dim=1, keepdim=True)
        level = centre.unflatten(2, (channels, -1)).mean(dim=3)
        std = variance(level).sqrt().repeat_interleave(side**2, dim=2)
        clean = (clean - centre) / std @ inverse
        scores = (group - group.mean(dim=1, keepdim=True)) / std @ inverse
        covariance = torch.baddbmm(identity, clean.mT, clean, alpha=1 / GROUP / strength)
        removal = torch.linalg.inv_ex(covariance).inverse
        # A pixel's estimates count by how little noise they let through.
        weights = 1 / ((identity - removal).square().sum(dim=1, keepdim=True) + 1 / GROUP)
        removed = scores @ (removal @ root * (std * weights))
        stacked = torch.cat([removed, weights.expand_as(removed)], dim=2).flatten(0, 1)
        sums = stacked.new_zeros(len(raw), stacked.shape[1]).index_add_(
            0, members.flatten(), stacked
        )
        total[:, rows] += functional.fold(sums.T, total[:, rows].shape[1:], side)

    total = total[:, SEARCH : SEARCH + height, SEARCH : SEARCH + width]
    return noisy - total[:channels] / total[channels:]
