"""The default objective: recorrupted-to-recorrupted (Pang et al. 2021) on random crops, and later
also plain denoising of examples that are made from the first result."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import torch
from torch import Tensor

from ..networks.gains import GainFilter
from .crops import Batch, Crops, Sampler
from .examples import make_examples
from .loop import descend
from .optimiser import Optimiser

ALPHAS = {96**2: 1.0, 160**2: 0.7}
"""By the pixels to learn from, the added noise beside the image's own. More of it keeps a small
image's own noise from being learnt by heart."""
CROPS, CROPS_BESIDE_EXAMPLES = 4, 2
"""Of the data, in a step. Examples alone would lose what has one size or direction, such as a
grating."""
CROP_BLOCKS = {2: 24, 4: 20, 6: 17, 8: 15}
"""Blocks along a crop's side, by their stride."""
ADAM_RATE, MUON_RATE = 0.01, 0.025


def _pace(step: int, steps: int) -> float:
    return min((step + 1) / 10, 1.0, (steps - step) / (0.6 * steps))


def _task(batch: Batch, added: float, taken: float, inflation: float) -> tuple[Tensor, ...]:
    """The input with `added` times the noise, each crop's inflation, the target with `taken` times
    the noise taken off, and its weights."""
    count = batch.weights.shape[1]
    target = torch.sub(batch.planes[:, :count], batch.noise[:, :count], alpha=taken)
    batch.planes[:, : batch.noise.shape[1]].add_(batch.noise, alpha=added)
    inflations = target.new_full((len(target), 1, 1, 1, 1), inflation)
    return batch.planes, inflations, target, batch.weights


class FilterFit:
    """Feeds `y + αn` and aims at `y − n/α`, whose noises are uncorrelated. Of an example `x`, it
    feeds `x + n` and aims at `x`."""

    def __init__(self, network: GainFilter, crops: Crops, seed: int) -> None:
        self.network, self.crops, self.seed = network, crops, seed
        self.alpha = float(np.interp(crops.pixels, list(ALPHAS), list(ALPHAS.values())))
        stride = network.transform.stride
        wanted = network.transform.margin + stride * CROP_BLOCKS[stride]
        self.side = min(wanted, crops.height, crops.width) // stride * stride
        self.generator = crops.generator(seed + 1)
        self.data = Sampler(crops, CROPS, self.side, self.generator)
        self.examples: Sampler | None = None

    def add_examples(self, a_step: int, steps: int) -> None:
        """From what the network makes of the data now, for that many further steps."""
        side = self.side + self.network.transform.stride
        made = make_examples(self.network, self.crops, a_step * steps, side, self.seed)
        self.data = Sampler(self.crops, CROPS_BESIDE_EXAMPLES, self.side, self.generator)
        self.examples = Sampler(made, a_step, self.side, self.generator)

    def errors(self, data: Batch, examples: Batch | None = None) -> Tensor:
        """The weighted squared errors. The batches are used up."""
        # The network works in units of the noise, so what it learns here holds without the extra.
        inflation = (1 + self.alpha**2) ** 0.5
        tasks = [_task(data, self.alpha, 1 / self.alpha, inflation)]
        if examples:
            tasks.append(_task(examples, added=1.0, taken=0.0, inflation=1.0))
        planes, inflations, target, weights = map(torch.cat, zip(*tasks, strict=True))
        output: Tensor = self.network(planes, inflations)
        margin = self.network.transform.margin
        inner = (..., slice(margin, -margin), slice(margin, -margin))
        return weights[inner] * (output - target[inner]) ** 2

    def loss(self, hold_out: bool = False) -> Tensor:
        data = self.data.draw()
        if hold_out:
            data.weights.masked_fill_(self.crops.spare(data.places), 0)
        return self.errors(data, self.examples.draw() if self.examples else None).mean()

    def run(self, steps: int, hold_out: bool = False) -> Iterator[int]:
        optimiser = Optimiser(self.network.parameters(), ADAM_RATE, MUON_RATE, adam_memory=0.95)
        return descend(partial(self.loss, hold_out), optimiser, steps, self.generator, _pace)
