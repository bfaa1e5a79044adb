"""Fitting one group of planes by its method."""

import math
from dataclasses import dataclass, replace
from threading import Event

import numpy as np
import torch

from ..analysis.noise_model import Floats
from ..errors import InputError
from ..planning import GroupPlan, Plan
from ..progress import Progress, Work, relay, until, within
from ..report import Checks, Counts
from ..settings import DEFAULT_METHOD
from ..stacks.cutouts import Cutout
from ..stacks.parts import FilterPart, Part, PriorPart, Unchanged
from ..stacks.run import read_for, stripes_of
from ..stacks.stack import WHOLE, Position
from ..stacks.tiles import spread_windows
from .checks import choose_rounds, keep_what_helps
from .crops import Crops
from .devices import pick_device
from .methods import RECIPES
from .prior import PriorFit
from .recorrupted import FilterFit
from .search import choose_network

FIT_PIXELS = 2**22
FIRST_SHARE, FEWEST_FIRST_STEPS = 0.27, 40
"""Of the steps, which lead to the result that examples are made from."""
PRIOR_PIXELS = 2048**2
MARGIN = 0.05
"""Of the sigmoid's range, left free at each end so that nothing is clipped."""


@dataclass
class Fitted:
    part: Part
    steps: int = 0
    counts: Counts = Counts()
    checks: Checks = Checks()
    parameters: int | None = None
    """Where only the fit can tell."""


def fit_group(plan: Plan, planned: GroupPlan, stop: Event) -> Work[Fitted]:
    """Once `stop` is set, return what there is."""
    is_prior = plan.settings.method != DEFAULT_METHOD
    # Without noise, only a prior that has pixels to fill in has anything to do.
    if stop.is_set() or (
        planned.group.is_clean and not (is_prior and plan.stack.inpaint is not None)
    ):
        return Fitted(Unchanged())
    return (yield from (_fit_priors if is_prior else _fit_filter)(plan, planned, stop))


def _fit_filter(plan: Plan, planned: GroupPlan, stop: Event) -> Work[Fitted]:
    stack, group, settings = plan.stack, planned.group, plan.settings
    neighbours = group.neighbour_axis is not None
    part = FilterPart.unfitted(
        group.channels, planned.proposal, neighbours, planned.finish, settings.seed
    )
    fitted, stripes = Fitted(part), stripes_of(stack, settings)
    inputs, known = [], []
    for place in spread_windows(
        group.positions, stack.plane_shape, FIT_PIXELS // len(group.indices), 256
    ):
        planes, counts = read_for(stack, group, part, *place, stripes).screen(group.channels)
        fitted.counts += counts
        if not np.isnan(planes[0]).all():
            inputs.append(part.pipeline.network_input(*part.tensors(planes)).numpy())
            known.append(~np.isnan(planes[0]))
    if not inputs:
        return fitted

    pipeline, device = part.pipeline, pick_device(settings.device)
    crops = Crops.measured(
        pipeline.network, pipeline.noises, np.array(inputs), np.array(known), device
    )
    fit = FilterFit(pipeline.to(device).network, crops, settings.seed)
    del inputs, known
    yield from until(stop, _fit_and_check(fit, part, planned, fitted))
    return fitted


def _fit_and_check(
    fit: FilterFit, part: FilterPart, planned: GroupPlan, fitted: Fitted
) -> Work[None]:
    steps, trusted, offered = planned.proposal.steps, planned.trusted_steps, part.finish.rounds

    def run(count: int) -> Work[None]:
        for _ in fit.run(count, hold_out=trusted < steps):
            fitted.steps += 1
            yield Progress("Fitting", fitted.steps / steps, lambda: part)

    def checking(_: None) -> Progress:
        return Progress("Checking", fitted.steps / steps)

    first = min(trusted, max(FEWEST_FIRST_STEPS, round(FIRST_SHARE * trusted)))
    yield from run(first)
    if first < trusted:
        fit.add_examples(planned.examples, steps - first)
        yield from run(trusted - first)
    # Before any longer fit, which knows the image's noise too well to be judged on it.
    if len(offered) > 1:
        rounds = yield from relay(choose_rounds(part.pipeline, fit, offered), checking)
        fitted.part = replace(part, finish=replace(part.finish, rounds=rounds))
        fitted.checks = Checks(rounds=len(rounds), weight=rounds[-1].weight)
    if trusted < steps:
        earlier = [values.detach().clone() for values in fit.network.parameters()]
        yield from run(steps - trusted)
        kept = yield from relay(keep_what_helps(fit, earlier), checking)
        fitted.checks = fitted.checks.model_copy(update={"long_fit": kept})


def _fit_priors(plan: Plan, planned: GroupPlan, stop: Event) -> Work[Fitted]:
    if math.prod(plan.stack.plane_shape) > PRIOR_PIXELS:
        raise InputError(
            f"{plan.settings.method} holds a whole plane in memory and takes at most 2048×2048 "
            f"pixels; crop the image or use {DEFAULT_METHOD}."
        )
    part = PriorPart()
    fitted, positions = Fitted(part), planned.group.positions
    for index, position in enumerate(positions):
        if not stop.is_set():
            work = _fit_prior(plan, planned, position, part, fitted, stop)
            yield from within(work, index / len(positions), 1 / len(positions))
    return fitted


def _fit_prior(
    plan: Plan, planned: GroupPlan, position: Position, part: PriorPart, fitted: Fitted, stop: Event
) -> Work[None]:
    group, proposal, seed = planned.group, planned.proposal, plan.settings.seed
    planes, counts = Cutout.read(plan.stack, group.indices, position, WHOLE).screen(group.channels)
    fitted.counts += counts
    known = ~np.isnan(planes)
    if not known.any() or (span := float(np.ptp(planes[known])) / (1 - 2 * MARGIN)) == 0:
        return
    low = float(planes[known].min()) - MARGIN * span
    target, seen = (
        torch.tensor(values, dtype=torch.float32, device=pick_device(plan.settings.device))
        for values in (np.where(known, (planes - low) / span, 0), known)
    )

    recipe = RECIPES[proposal.method]
    share = 0.5 * recipe.searches
    search = choose_network(
        recipe, proposal.width, proposal.depth, target, seen, proposal.steps, seed, stop
    )
    build = yield from relay(search, lambda done: Progress("Searching", share * done))
    fit = PriorFit(build, recipe, target, seen, seed)
    fitted.parameters = sum(values.numel() for values in fit.network.parameters())

    def image() -> Floats:
        return fit.image[0].cpu().numpy().astype(planes.dtype) * span + low

    def so_far() -> Part:
        return replace(part, images=part.images | {position: image()})

    if stop.is_set():
        return
    for fitted.steps in fit.run(proposal.steps):
        yield Progress("Fitting", share + (1 - share) * fitted.steps / proposal.steps, so_far)
        if stop.is_set():
            break
    part.images[position] = image()
