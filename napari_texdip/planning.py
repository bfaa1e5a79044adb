"""From a stack and its settings to what will be fitted, before any fitting."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from .analysis.defects import fill
from .analysis.proposal import FILTER_WIDTHS, Proposal, filter_depth, working_scale
from .analysis.spectrum import Spectrum
from .analysis.texture import calibration, texture_features
from .filtering.pipeline import Finish
from .filtering.similar import rounds_for
from .fitting.devices import pick_device
from .fitting.methods import RECIPES
from .networks.depth import estimate_depth
from .networks.gains import GainFilter
from .networks.parts import count_parameters
from .report import Finding, PackedMask, Report
from .settings import DEFAULT_METHOD, Settings
from .stacks.stack import Stack
from .stacks.survey import Group, survey

TEXTURE_PIXELS = 2**18


@dataclass(frozen=True)
class Effort:
    steps: int
    pixels_a_step: int
    """A small image has little to teach, and a long fit would learn its noise by heart."""
    examples: int
    """Made examples in a step."""
    passes: int
    rounds: int
    """Of similar patches, at most."""
    pixels: int
    """Past this many pixels in a group, each tile gets less work, to keep a stack quick."""

    def steps_for(self, pixels: int) -> int:
        return min(self.steps, max(60, pixels // self.pixels_a_step))


EFFORTS = {
    "fast": Effort(150, 170, examples=2, passes=2, rounds=1, pixels=2**20),
    "standard": Effort(550, 170, examples=2, passes=4, rounds=3, pixels=2**20),
    "best": Effort(1650, 57, examples=6, passes=16, rounds=5, pixels=2**25),
}


@dataclass(frozen=True, eq=False)
class GroupPlan:
    group: Group
    spectrum: Spectrum
    proposal: Proposal
    finish: Finish
    """What is on offer; the fit checks which of its rounds help."""
    trusted_steps: int = 0
    """The fit checks whether any further steps helped."""
    examples: int = 0
    """In each step, once the fit has a first result to make them from."""


@dataclass(frozen=True, eq=False)
class Plan:
    stack: Stack
    settings: Settings
    groups: list[GroupPlan]

    @classmethod
    def make(cls, stack: Stack, settings: Settings) -> Self:
        pick_device(settings.device)
        return cls(
            stack,
            settings,
            [plan_group(stack, group, settings) for group in survey(stack, settings)],
        )

    def report(self) -> Report:
        findings = [find(self.stack, planned.group, planned.proposal) for planned in self.groups]
        return describe(self.stack, self.settings, findings)


def find(stack: Stack, group: Group, proposal: Proposal) -> Finding:
    axis = group.neighbour_axis
    constant = all(channel.levels.low == channel.levels.high for channel in group.channels)
    reason = "It is constant" if constant else "No noise was found"
    note = f"{reason}, so it is returned unchanged." if group.is_clean else ""
    spans = [
        (max(each.noise.variances) ** 0.5, each.typical[2] - each.typical[0])
        for each in group.channels
    ]
    if not note and all(noise < 1e-4 * span for noise, span in spans):
        note = "It has next to no noise beside its range, so it is as good as unchanged."
    return Finding(
        channels=group.indices,
        planes=len(group.positions),
        noise=tuple(channel.noise for channel in group.channels),
        intensity=tuple(channel.offset for channel in group.channels),
        proposal=proposal,
        neighbours=None if axis is None else stack.position_axes[axis],
        note=note,
    )


def describe(stack: Stack, settings: Settings, findings: list[Finding]) -> Report:
    return Report(
        settings=settings,
        shape=stack.shape,
        axes=stack.axes,
        axes_assumed=stack.assumed,
        findings=tuple(findings),
        replaced=None if stack.inpaint is None else PackedMask.pack(stack.inpaint),
    )


def plan_group(stack: Stack, group: Group, settings: Settings) -> GroupPlan:
    middle = len(group.channels) // 2  # Green, of a colour image.
    channel = group.channels[middle]
    scaled = (group.sample - channel.offset) / channel.unit
    spectrum = Spectrum.measure(scaled[middle], channel.normalised_noise)

    top, left = (max(0, side - 768) // 2 for side in scaled.shape[2:])
    every = max(1, scaled[0].size // TEXTURE_PIXELS)
    scored = scaled[:, ::every, top : top + 768, left : left + 768]
    plane_pixels = math.prod(stack.plane_shape)
    score = calibration().score(texture_features(scored), plane_pixels)
    paper_width = calibration().width(score)
    proposed = partial(Proposal, method=settings.method, score=score, bandwidth=spectrum.bandwidth)

    if settings.method != DEFAULT_METHOD:
        recipe = RECIPES[settings.method]
        width, depth = settings.width or recipe.width or paper_width, settings.depth or recipe.depth
        probe = fill(scored[:, scored.shape[1] // 2, :256, :256].mean(axis=0))
        variance = float(np.mean(channel.normalised_noise.variance(probe))) / len(group.channels)
        proposal = proposed(
            width=width,
            depth=depth,
            scale=1,
            parameters=count_parameters(partial(recipe.network, len(group.channels), width, depth)),
            steps=settings.steps or recipe.steps,
            estimated_depth=estimate_depth(probe, variance),
        )
        return GroupPlan(group, spectrum, proposal, Finish())

    effort, pixels = EFFORTS[settings.effort], plane_pixels * len(group.positions)
    neighbours = group.neighbour_axis is not None
    scale = settings.scale or working_scale(spectrum.bandwidth, pixels, len(group.channels))
    width, depth = (
        settings.width or FILTER_WIDTHS[paper_width],
        settings.depth or filter_depth(scale),
    )
    noises = [channel.normalised_noise for channel in group.channels]
    steps, usual = effort.steps_for(pixels), EFFORTS["standard"].steps_for(pixels)
    proposal = proposed(
        width=width,
        depth=depth,
        scale=scale,
        parameters=count_parameters(partial(GainFilter, noises, scale, width, depth, neighbours)),
        steps=settings.steps or steps,
    )
    affordable = effort.pixels / pixels
    passes = int(np.clip(effort.passes * 2 * affordable / len(noises), 1, effort.passes))
    # In a smooth image a patch holds too little structure, and would bring noise back.
    detailed = max(scale, working_scale(spectrum.bandwidth, math.inf, len(noises))) <= 2
    count = min(effort.rounds, int(affordable)) * (detailed and not neighbours)
    trusted = usual if proposal.steps >= 2 * usual else proposal.steps
    finish = Finish(passes, rounds_for(len(noises), count), periodic=True)
    return GroupPlan(group, spectrum, proposal, finish, trusted, effort.examples)
