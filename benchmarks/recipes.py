"""Runs one of the paper's systems on one benchmark image, watching it with the clean image."""

from dataclasses import replace
from threading import Event

import numpy as np
import torch

import napari_texdip as texdip
from napari_texdip.fitting.devices import pick_device
from napari_texdip.fitting.methods import RECIPES, Recipe
from napari_texdip.fitting.prior import PriorFit
from napari_texdip.fitting.search import choose_network
from napari_texdip.progress import finish

from .datasets import Case, psnr, scores
from .ledger import clock

WATCH_EVERY = 20


def paper_recipe(method: str, sigma: float) -> Recipe:
    """The method under the paper's protocol, in which no pixel is held out."""
    recipe = RECIPES[method]
    if method == "dip" and sigma == 50:
        recipe = replace(recipe, jitter=1 / 20)
    return replace(recipe, stopping="none") if recipe.stopping == "held-out" else recipe


def as_tensor(image: np.ndarray) -> torch.Tensor:
    return torch.tensor(np.atleast_3d(image) / 255).permute(2, 0, 1)[None].to(pick_device(None))


def run_recipe(recipe: Recipe, case: Case, search_steps: int | None = None) -> dict:
    """`psnr` is the method's own result. `oracle_psnr` is at the step the clean image picks."""

    def as_image(values: torch.Tensor) -> np.ndarray:
        return values[0].permute(1, 2, 0).cpu().numpy().reshape(case.clean.shape) * 255

    started = clock()
    width = recipe.width or texdip.propose(case.noisy, method="texture-dip").width
    target = as_tensor(case.noisy)
    known = torch.ones_like(target[:, :1])
    search = choose_network(
        recipe, width, recipe.depth, target, known, search_steps or recipe.steps, 0, Event()
    )
    fit = PriorFit(finish(search), recipe, target, known, seed=0)
    curve, best, watching = [], None, 0.0
    for step in fit.run(recipe.steps):
        if step % WATCH_EVERY == 0 or step == recipe.steps:
            paused = clock()
            image = as_image(fit.average)
            curve.append(round(psnr(image, case.clean), 2))
            if curve[-1] == max(curve):
                best = image
            watching += clock() - paused
    seconds = clock() - started - watching
    return {
        **scores(as_image(fit.image), case.clean),
        **{f"oracle_{name}": value for name, value in scores(best, case.clean).items()},
        "width": width,
        "steps": step,
        "parameters": sum(values.numel() for values in fit.network.parameters()),
        "seconds": round(seconds, 1),
        "device": f"{target.device.type}, {torch.get_num_threads()} threads",
        "curve": curve,
    }
