"""The default method from a normalised tile to its result."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from ..analysis.noise_model import NoiseModel
from ..networks.gains import GainFilter
from . import restore, similar
from .coarse import CoarseFilter
from .passes import average_passes

# By scale: the side of a patch, and the weight of the similar patches beside the network.
# At coarser scales a patch holds too little of the structure to help.
SIMILAR = {1: (6, 0.9), 2: (7, 0.6)}
COLOUR_PATCH = 4
# By the number of rounds: how much larger each one's patches are, and its strength. A second
# round starts from a smoother guide, and so must filter less.
ROUNDS = {0: (), 1: ((0, 1.0),), 2: ((2, 1.0), (0, 0.7))}


@dataclass(frozen=True)
class Finish:
    """The work spent on each tile."""

    passes: int = 1
    similar_rounds: int = 0


class Pipeline(nn.Module):
    def __init__(
        self, noises: Sequence[NoiseModel], scale: int, width: int, depth: int, neighbours: bool
    ) -> None:
        super().__init__()
        self.noises, self.scale = noises, scale
        self.network = GainFilter(noises, scale, width, depth, neighbours)
        self.restorer = restore.Restorer(noises)
        self.side = self.network.transform.side
        self.coarse = CoarseFilter(noises, self.side)
        self.alignment = math.lcm(self.network.alignment, similar.CELL, self.side)

    def reach(self, finish: Finish) -> int:
        """How far a tile's edge can change the result by more than rounding."""
        rounds = (similar.CELL + similar.SEARCH) * finish.similar_rounds
        return self.network.reach + rounds + 2 * self.side + 2 * restore.RADIUS

    def network_input(self, planes: Tensor, present: Tensor) -> Tensor:
        """`planes` is (plane, channel, y, x), the plane itself first and any neighbours after."""
        if not self.network.neighbours:
            return planes[0]
        return torch.cat([planes[0], planes[-2:].mean(dim=0), present[None]])

    @torch.no_grad()
    def forward(self, planes: Tensor, present: Tensor, finish: Finish) -> Tensor:
        noisy = planes[0]
        result = first = average_passes(
            self.network, self.network_input(planes, present), finish.passes
        )
        for larger, strength in ROUNDS[finish.similar_rounds]:
            side, weight = SIMILAR[self.scale]
            patch = (side if len(noisy) == 1 else COLOUR_PATCH) + larger
            second = similar.filter_similar(
                noisy, result, self.noises, self.network.variance, patch, strength
            )
            change = second - first
            result = first + weight * (change - self.coarse.local_mean(change))
        result = self.restorer.structure(noisy, self.coarse(noisy, result))
        return self.restorer.spots(planes, result)
