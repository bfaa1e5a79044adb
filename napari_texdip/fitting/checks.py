"""The default method's checks of its own choices, which need no clean image."""

from collections.abc import Generator, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeVar

import torch
from torch import Tensor

from ..filtering.passes import average_passes
from ..filtering.pipeline import Pipeline
from ..filtering.similar import CELL, Round
from ..threads import side_by_side
from .crops import Sampler
from .devices import turn_at
from .recorrupted import FilterFit

T = TypeVar("T")
Check = Generator[None, None, T]
"""Yields often, so that it can be stopped."""

SHARES = (0.0, 0.5, 1.0)
JUDGED_CROPS, JUDGED_BATCHES = 32, 12
PROBED_CROPS, PROBED_SIDE = 4, 4 * CELL
PROBE = 0.3
"""Large enough to step over the jumps of patch matching."""
LEAST_WEIGHT = 0.55
"""An image that takes less of what several rounds add does as well with one."""
CLEAR_WEIGHT, SAFE_ROUNDS = 0.8, 3
"""Below this, the gain may be an error in the measured noise, which each further round follows."""
DOUBTED_WEIGHT, USUAL_WEIGHT = 0.4, 1.0


@torch.no_grad()
def keep_what_helps(fit: FilterFit, earlier: Sequence[Tensor]) -> Check[float]:
    """Take the network back toward `earlier` weights as far as that does better on the pixels
    that the fit held out. Returns the share of the later fitting that is kept.

    A long fit starts to learn the image's own noise, and its loss cannot tell.
    """
    later = [values.clone() for values in fit.network.parameters()]

    def move(share: float) -> None:
        for values, start, end in zip(fit.network.parameters(), earlier, later, strict=True):
            values.copy_(start.lerp(end, share))

    errors = dict.fromkeys(SHARES, 0.0)
    for share in SHARES:
        move(share)
        generator = fit.crops.generator(fit.seed + 2)  # The same crops for each.
        sampler = Sampler(fit.crops, JUDGED_CROPS, fit.side, generator)
        for _ in range(JUDGED_BATCHES):
            batch = sampler.draw()
            batch.weights.mul_(fit.crops.spare(batch.places))
            errors[share] += float(fit.errors(batch).sum())
            yield
    best = min(errors, key=errors.__getitem__)
    move(best)
    return best


@torch.no_grad()
def choose_rounds(
    pipeline: Pipeline, fit: FilterFit, offered: Sequence[Round]
) -> Check[tuple[Round, ...]]:
    """As many of the rounds as the image gains from, and at least the first.

    The judge is Stein's unbiased estimate of the error (Ramani et al. 2008): a change is good
    as far as it moves toward the raw data without following noise that is added to them.
    """
    batch = Sampler(fit.crops, PROBED_CROPS, PROBED_SIDE, fit.crops.generator(fit.seed + 3)).draw()
    images = torch.cat([batch.planes, batch.planes + PROBE * batch.noise])
    outcomes = []
    for outcome in side_by_side(partial(_outcome, pipeline, offered), images, len(images)):
        outcomes.append(outcome)
        yield
    (first, _), (change, probed) = (each.chunk(2) for each in torch.stack(outcomes, dim=1))
    pull = change * (batch.planes - first) - batch.noise * (probed - change) / PROBE
    toward, size = (float((batch.weights * part).sum()) for part in (pull, change**2))
    if toward <= LEAST_WEIGHT * size:
        return (replace(offered[0], weight=DOUBTED_WEIGHT),)
    if toward < CLEAR_WEIGHT * size:
        offered = offered[:SAFE_ROUNDS]
    # The estimate scatters about as widely as such images differ, so it counts for half.
    weight = min((toward / size + USUAL_WEIGHT) / 2, 1.0)
    return (*offered[:-1], replace(offered[-1], weight=round(weight, 2)))


@torch.no_grad()
def _outcome(pipeline: Pipeline, rounds: Sequence[Round], image: Tensor) -> Tensor:
    """The network's result and what the rounds add, both as the coarse filter leaves them."""
    with turn_at(image.device):
        first = average_passes(pipeline.network, image, 2)
        change = pipeline.refined(image, first, rounds) - first
        return torch.stack([pipeline.coarse(image, part) for part in (first, change)])
