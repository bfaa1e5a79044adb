"""The default method from a normalised tile to its result."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from ..analysis.noise_model import NoiseModel
from ..networks.gains import GainFilter
from . import periodic, restore, similar
from .coarse import CoarseFilter
from .passes import average_passes


@dataclass(frozen=True)
class Finish:
    """The work spent on each tile."""

    passes: int = 1
    rounds: tuple[similar.Round, ...] = ()
    periodic: bool = False


class Pipeline(nn.Module):
    def __init__(
        self, noises: Sequence[NoiseModel], scale: int, width: int, depth: int, neighbours: bool
    ) -> None:
        super().__init__()
        self.noises = noises
        self.network = GainFilter(noises, scale, width, depth, neighbours)
        self.restorer = restore.Restorer(noises)
        self.periodic = periodic.PeriodicRestorer(noises)
        self.side = self.network.transform.side
        self.coarse = CoarseFilter(noises, self.side)
        self.alignment = math.lcm(self.network.alignment, similar.CELL, self.side, periodic.STRIDE)

    def reach(self, finish: Finish) -> int:
        """How far a tile's edge can change the result by more than rounding."""
        rounds = (similar.CELL + similar.SEARCH) * len(finish.rounds)
        blocks = max(2 * self.side, periodic.SIDE * finish.periodic)
        return self.network.reach + rounds + blocks + 2 * restore.RADIUS

    def network_input(self, planes: Tensor, present: Tensor) -> Tensor:
        """`planes` is (plane, channel, y, x), the plane itself first and any neighbours after."""
        if not self.network.neighbours:
            return planes[0]
        return torch.cat([planes[0], planes[-2:].mean(dim=0), present[None]])

    def refined(self, noisy: Tensor, first: Tensor, rounds: Sequence[similar.Round]) -> Tensor:
        """The network's `first` result after the rounds of similar patches."""
        result = first
        for how in rounds:
            second = similar.filter_similar(noisy, result, self.noises, self.network.variance, how)
            change = second - first
            result = first + how.weight * (change - self.coarse.local_mean(change))
        return result

    @torch.no_grad()
    def forward(self, planes: Tensor, present: Tensor, finish: Finish) -> Tensor:
        noisy = planes[0]
        first = average_passes(self.network, self.network_input(planes, present), finish.passes)
        result = self.refined(noisy, first, finish.rounds)
        result = self.restorer.structure(noisy, self.coarse(noisy, result))
        if finish.periodic:
            result = self.periodic(noisy, result)
        return self.restorer.spots(planes, result)
