"""How long a plan will take here, from timing a few steps of it on made-up pixels."""

import math
import time
from collections.abc import Iterator
from functools import partial

import numpy as np
import torch

from .fitting.crops import Crops
from .fitting.devices import pick_device
from .fitting.loop import EAGER_STEPS
from .fitting.methods import RECIPES
from .fitting.prior import PriorFit
from .fitting.recorrupted import FilterFit
from .fitting.search import FINALISTS
from .fitting.search import SIDE as SEARCH_SIDE
from .planning import GroupPlan, Plan
from .settings import DEFAULT_METHOD
from .stacks.parts import FilterPart

SIDE = 144
TIMED_STEPS = 3
STEPS = EAGER_STEPS + 1 + TIMED_STEPS


def _now(device: torch.device) -> float:
    torch.get_device_module(device).synchronize()
    return time.perf_counter()


def _step_seconds(steps: Iterator[int], device: torch.device) -> float:
    return float(np.median(np.diff([_now(device) for _ in steps])[-TIMED_STEPS:]))


def _filter_seconds(planned: GroupPlan, pixels: int, device: torch.device) -> float:
    group = planned.group
    neighbours = group.neighbour_axis is not None
    part = FilterPart.unfitted(group.channels, planned.proposal, neighbours, planned.finish, 0)
    pipeline, shape = (
        part.pipeline.to(device),
        (1 + 2 * neighbours, len(group.channels), SIDE, SIDE),
    )
    planes = torch.randn(shape, generator=torch.Generator().manual_seed(0))
    present = torch.ones(SIDE, SIDE)
    inputs = pipeline.network_input(planes, present)[None].numpy()
    known = np.ones((1, *shape[1:]), bool)
    crops = Crops.measured(pipeline.network, pipeline.noises, inputs, known, device)
    fit = FilterFit(pipeline.network, crops, 0)
    fit.add_examples(planned.examples, STEPS)
    fitting = planned.proposal.steps * _step_seconds(fit.run(STEPS), device)
    started = _now(device)
    pipeline(planes.to(device), present.to(device), planned.finish)
    # A tile this small spends about half its time on its margins and on overheads.
    return fitting + (_now(device) - started) / 2 * len(group.positions) * pixels / SIDE**2


def _prior_seconds(planned: GroupPlan, pixels: int, device: torch.device) -> float:
    proposal, channels = planned.proposal, len(planned.group.channels)
    recipe, side = RECIPES[proposal.method], SEARCH_SIDE if device.type == "cpu" else 256
    target = torch.zeros(1, channels, side, side, device=device)
    build = partial(recipe.network, channels, proposal.width, proposal.depth)
    step = _step_seconds(PriorFit(build, recipe, target, target + 1, 0).run(STEPS), device)
    searched = recipe.searches * FINALISTS * min(1, proposal.steps / recipe.steps) * SEARCH_SIDE**2
    return step * proposal.steps * len(planned.group.positions) * (pixels + searched) / side**2


def expected_seconds(plan: Plan) -> float:
    noisy = [planned for planned in plan.groups if not planned.group.is_clean]
    rehearse = _filter_seconds if plan.settings.method == DEFAULT_METHOD else _prior_seconds
    pixels, device = math.prod(plan.stack.plane_shape), pick_device(plan.settings.device)
    timed = [rehearse(planned, pixels, device) for planned in noisy[:3]]
    return sum(timed) * len(noisy) / max(1, len(timed))
