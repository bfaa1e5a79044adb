"""Which channels and planes share a fit, from the noise and the content of a sample."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
from threadpoolctl import threadpool_limits

from ..analysis.defects import Levels, hot_pixels
from ..analysis.noise import measure_noise, noise_ratio
from ..analysis.noise_model import Floats, NoiseModel
from ..analysis.relations import Relation, noise_share, standard_coefficients
from ..errors import InputError
from ..settings import DEFAULT_METHOD, Settings
from .cutouts import Channel, Cutout
from .stack import Position, Stack, Window
from .tiles import spread_windows

SAMPLE_PIXELS = 2**20
SAME_NOISE = 1.2
"""The largest ratio of standard deviations within one fit."""
SAME_COLOUR_IMAGE = 0.85
SAME_SCENE = 0.7


@dataclass(frozen=True, eq=False)
class Group:
    indices: tuple[int, ...]
    """One channel, or the three of a colour image."""
    positions: Sequence[Position]
    channels: tuple[Channel, ...]
    sample: Floats
    """(channel, window, y, x), with NaN for the pixels to ignore."""
    neighbour_axis: int | None = None

    @property
    def is_clean(self) -> bool:
        return all(channel.noise.is_zero for channel in self.channels)


def _read(stack: Stack, index: int, windows: Sequence[tuple[Position, Window]]) -> Floats:
    return np.array([Cutout.read(stack, [index], *place).measured[0, 0] for place in windows])


def _measure(
    stack: Stack, index: int, positions: Sequence[Position], known: NoiseModel | None
) -> Group:
    sample = _read(stack, index, spread_windows(positions, stack.plane_shape, SAMPLE_PIXELS, 64))
    levels = Levels.measure(sample)
    sample[levels.flat(sample)] = np.nan
    # The order of a sum depends on the number of threads, and a fit amplifies that rounding.
    with threadpool_limits(1, "blas"):
        measured = measure_noise(sample, levels)
    noise = known or measured
    if not noise.is_zero:
        sample[hot_pixels(sample, noise)] = np.nan
    # Means of a few pixels, because single ones are spread by the noise itself.
    means = sample[:, : sample.shape[1] // 4 * 4].reshape(len(sample), -1, 4, sample.shape[2])
    values = means[..., ::4].mean(axis=2, dtype=float)
    values = values[np.isfinite(values)]
    low, median, high = np.quantile(values, [0.25, 0.5, 0.9]) if values.size else [levels.low] * 3
    channel = Channel(noise=noise, measured=measured, levels=levels, typical=(low, median, high))
    return Group((index,), positions, (channel,), sample[None])


def _split_by_noise(stack: Stack, index: int, known: NoiseModel | None) -> Iterator[Group]:
    """Unlabelled planes may be channels, so they share a fit only if their noise agrees."""
    unlabelled = [at for at, axis in enumerate(stack.position_axes) if axis == "Q"]
    by_key: dict[Position, list[Position]] = defaultdict(list)
    for position in stack.positions:
        by_key[tuple(position[at] for at in unlabelled)].append(position)

    def measure(sets: list[list[Position]]) -> Group:
        return _measure(stack, index, sorted(at for positions in sets for at in positions), known)

    def agrees(positions: list[Position], group: Group) -> bool:
        planes = _read(stack, index, spread_windows(positions, stack.plane_shape, 256**2, 4))
        planes[group.channels[0].levels.flat(planes)] = np.nan
        ratio = noise_ratio(planes, group.channels[0].measured)
        limit = SAME_NOISE + 6 / planes.size**0.5
        return ratio is None or 1 / limit < ratio < limit

    waiting = list(by_key.values())
    while waiting:
        group = measure(waiting)
        alike = [len(waiting) == 1 or agrees(positions, group) for positions in waiting]
        if not all(alike):
            # The pooled noise may be nobody's; one plane's is at least its own.
            first = alike.index(True) if any(alike) else 0
            seed = measure([waiting[first]])
            alike = [at == first or agrees(each, seed) for at, each in enumerate(waiting)]
            group = measure([each for each, keep in zip(waiting, alike, strict=True) if keep])
        yield group
        waiting = [each for each, keep in zip(waiting, alike, strict=True) if not keep]


def _as_one_image(colours: list[Group], own_noise: bool) -> list[Group]:
    """Join three channels if they are one scene in colour, so that a joint fit leaks nothing."""
    if any(group.is_clean or group.channels[0].measured.is_zero for group in colours):
        return colours
    scores = [
        standard_coefficients(group.sample[0], group.channels[0].measured) for group in colours
    ]
    if not all(
        Relation.measure(*pair).holds(SAME_COLOUR_IMAGE) for pair in combinations(scores, 2)
    ):
        return colours
    group, share = _joined(colours), noise_share(scores)

    def corrected(channel: Channel) -> Channel:
        measured = channel.measured.times(share)
        noise = measured if own_noise else channel.noise
        return channel.model_copy(update={"measured": measured, "noise": noise})

    return [replace(group, channels=tuple(map(corrected, group.channels)))]


def _joined(colours: Sequence[Group]) -> Group:
    return Group(
        tuple(group.indices[0] for group in colours),
        colours[0].positions,
        tuple(group.channels[0] for group in colours),
        np.concatenate([group.sample for group in colours]),
    )


def _likeness(stack: Stack, group: Group, axis: int) -> float:
    """How alike adjacent planes are along an axis; 0 if they must not be mixed."""
    unlabelled = stack.position_axes[axis] == "Q"
    # A few planes along an unlabelled axis are as likely channels of one specimen.
    if stack.lengths[axis] < (6 if unlabelled else 3) or len(group.positions) < len(
        stack.positions
    ):
        return 0.0
    index, noise = group.indices[0], group.channels[0].noise
    pairs = []
    for position, window in spread_windows(
        group.positions, stack.plane_shape, SAMPLE_PIXELS // 2, 32
    ):
        places = [(position, window), (stack.neighbours(position, axis)[0], window)]
        pairs.append(
            [standard_coefficients(plane[None], noise) for plane in _read(stack, index, places)]
        )
    if unlabelled:
        signals = (Relation.measure(*pair).signal for pair in pairs)
        if any(signal is not None and signal < SAME_SCENE / 2 for signal in signals):
            return 0.0
    relation = Relation.measure(*np.concatenate(pairs, axis=1))
    return (relation.signal or 0.0) if relation.holds(SAME_SCENE) else 0.0


def _with_neighbours(stack: Stack, group: Group) -> Group:
    if group.is_clean:
        return group
    likeness = [_likeness(stack, group, axis) for axis in range(len(stack.lengths))]
    return replace(group, neighbour_axis=int(np.argmax(likeness))) if any(likeness) else group


def survey(stack: Stack, settings: Settings, join_colours: bool = True) -> list[Group]:
    """Every channel and plane but alpha, in exactly one group."""
    indices = [index for index in range(stack.channel_count) if index not in stack.alphas]
    if settings.noise and len(settings.noise) not in (1, len(indices)):
        raise InputError(
            f"There are {len(settings.noise)} noise models for {len(indices)} channels; "
            "give one, or one for each channel."
        )
    noises = settings.noise or (None,)
    known = {index: noises[at % len(noises)] for at, index in enumerate(indices)}

    groups: list[Group] = []
    for samples in stack.colours:
        colours = [index for index in samples if index in known]
        if settings.method != DEFAULT_METHOD:
            found = [_measure(stack, index, stack.positions, None) for index in colours]
            groups += [_joined(found)] if len(found) == 3 else found
            continue
        found = [
            group for index in colours for group in _split_by_noise(stack, index, known[index])
        ]
        if join_colours and len(found) == len(colours) == 3:
            found = _as_one_image(found, own_noise=not settings.noise)
        groups += [_with_neighbours(stack, group) for group in found]
    return groups
