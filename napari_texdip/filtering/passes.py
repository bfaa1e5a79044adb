"""The network's result, averaged over flips and shifts of its block grid."""

import torch
from torch import Tensor

from ..networks.gains import GainFilter
from ..networks.transform import mirror

FLIPS: tuple[tuple[int, ...], ...] = ((), (-2, -1), (-1,), (-2,))


def average_passes(network: GainFilter, planes: Tensor, passes: int) -> Tensor:
    """Filter (plane, y, x). Nothing is drawn at random, so aligned tiles agree."""
    height, width = planes.shape[-2:]
    margin, cell, stride = network.transform.margin, network.alignment, network.transform.stride
    total = planes.new_zeros(network.channels, height, width)
    for index in range(passes):
        # Half a stride apart in the first four passes, and between those in later ones.
        top, left = (
            (half * (stride // 2) + index // 4 * step) % cell
            for half, step in ((index % 2, 1), ((index + index // 2) % 2, 1 + stride))
        )
        bottom, right = -(height + top) % cell, -(width + left) % cell
        padded = mirror(planes, *(margin + extra for extra in (top, bottom, left, right)))
        flip = FLIPS[index % 4]
        result = torch.flip(network(torch.flip(padded, flip)[None])[0], flip)
        total += result[:, top : top + height, left : left + width]
    return total / passes
