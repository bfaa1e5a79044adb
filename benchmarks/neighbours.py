"""What neighbouring planes gain on a generated volume, and what they cost on unrelated planes."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from napari_texdip import Settings, sample
from napari_texdip.jobs import denoising
from napari_texdip.planning import Plan, plan_group
from napari_texdip.progress import finish
from napari_texdip.stacks.stack import Stack

PLANES, SIDE = 16, 192


def error(clean: np.ndarray, neighbours: bool | None) -> float:
    """In dB, with neighbours forced on or off, or left to the data."""
    noisy = np.random.default_rng(1).poisson(clean).astype(np.uint16)
    plan = Plan.make(Stack.of(noisy, "ZYX"), Settings())
    if neighbours is not None:
        group = replace(plan.groups[0].group, neighbour_axis=0 if neighbours else None)
        plan = replace(plan, groups=[plan_group(plan.stack, group, plan.settings)])
    result = np.empty(clean.shape, np.float32)
    finish(denoising(plan, result))
    return 10 * np.log10(np.mean((result - clean) ** 2))


def main() -> None:
    field = ndimage.gaussian_filter(
        np.random.default_rng(0).normal(size=(PLANES, SIDE, SIDE)), (2.5, 2, 2)
    )
    volume = 2 + 20 * np.clip(field / field.std() / 2.5, 0, 1)
    unrelated = np.array(
        [np.roll(sample.cell_scene(SIDE, seed), 37 * seed, (0, 1)) for seed in range(PLANES)]
    )
    for name, clean in (("volume", volume), ("unrelated planes", unrelated)):
        print(f"{name}: {error(clean, False) - error(clean, None):+.2f} dB over planes alone")


if __name__ == "__main__":
    main()
