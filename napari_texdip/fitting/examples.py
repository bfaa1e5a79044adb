"""Clean examples to learn from, made by shrinking and turning the image's own first result.

A denoised image lacks its finest detail. Shrunk, it has detail at that scale again, of the same
kind as the specimen's, and what is left of the noise no longer lines up with the data.
"""

import math

import torch
from torch import Tensor
from torch.nn import functional

from ..filtering.passes import average_passes
from ..networks.gains import GainFilter
from ..stacks.tiles import spread_windows
from .crops import SKEW, Crops

ZOOMS = (0.35, 0.9)
RESULT_PIXELS, EXAMPLE_PIXELS = 2**19, 2**20
MOST_SKEW = 2.5
"""The most that a squared Gaussian draw stands for."""


def _first_results(network: GainFilter, data: Crops) -> Tensor:
    """Windows of the data, (window, plane, y, x), with the network's results for their planes."""
    shape, count = (data.height, data.width), network.channels
    source = data.source[: data.sections[0]].view(-1, data.windows, *shape)
    positions, results = [(at,) for at in range(data.windows)], []
    for (at,), window in spread_windows(positions, shape, RESULT_PIXELS // count, 32):
        planes = source[:, at, *window]
        parts = [average_passes(network, planes, 2)]
        if network.neighbours:
            others, present = planes[count:-1], planes[-1:]
            parts += [average_passes(network, torch.cat([others, others, 0 * present]), 1), present]
        results.append(torch.cat(parts))
    return torch.stack(results)


def shrink_and_turn(windows: Tensor, each: int, side: int, generator: torch.Generator) -> Tensor:
    """Squares from random places in (window, plane, y, x), `each` from every window."""
    zoom, angle, x, y = torch.rand(4, len(windows), each, 1, 1, generator=generator)
    step = torch.polar(1 / (ZOOMS[0] * (ZOOMS[1] / ZOOMS[0]) ** zoom), math.tau * angle)
    line = torch.arange(side) - side / 2
    offsets = step * (line + 1j * line[:, None])
    height, width = windows.shape[2:]
    grid = torch.stack([x + offsets.real / width, y + offsets.imag / height], -1).mul_(2).sub_(1)
    squares = functional.grid_sample(windows, grid.flatten(1, 2), "bicubic", "reflection", False)
    return torch.unflatten(squares, 2, (each, side)).transpose(1, 2).flatten(0, 1)


@torch.no_grad()
def make_examples(network: GainFilter, data: Crops, count: int, side: int, seed: int) -> Crops:
    """About `count` squares, unless they would take too much memory."""
    results, channels = _first_results(network, data).cpu(), network.channels
    count = min(count, EXAMPLE_PIXELS // channels // side**2)
    generator = torch.Generator().manual_seed(seed)  # On the CPU, as MPS has no bicubic sampling.
    planes = shrink_and_turn(results, -(-count // len(results)), side, generator).to(data.device)

    clean = planes[:, : data.sections[1]].unflatten(1, (-1, channels)).movedim(2, -1)
    variance = network.variance(clean)
    std = variance.sqrt()
    skew = (SKEW * (network.variance(clean + std) / variance - 1)).clamp_(0, MOST_SKEW)
    weights = 1 / (std[:, :1] * std[:, :1].mean())  # As those of the data itself.
    layers = (layer.movedim(-1, 2).flatten(1, 2) for layer in (std, skew, weights))
    return Crops(network, data.noises, [planes, *layers], data.device)
