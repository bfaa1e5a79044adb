"""The paper's objective: find the network whose output x explains y = Ax + noise."""

from collections.abc import Callable, Iterator

import torch
from torch import Tensor

from ..networks.parts import Prior, seeded
from .devices import fast_precision
from .loop import descend
from .methods import Recipe
from .optimiser import Optimiser
from .stopping import CHECK_EVERY, BlurRatio, HeldOut, RollBack

AVERAGING = 0.99


class PriorFit:
    """One network fitted to one image.

    `target` is (1, channels, height, width), within [0, 1]. `known` is the diagonal of A:
    1 where a pixel was observed and 0 where the network has to fill it in.
    """

    def __init__(
        self, build: Callable[[], Prior], recipe: Recipe, target: Tensor, known: Tensor, seed: int
    ) -> None:
        self.recipe, self.target, self.device = recipe, target, target.device
        host = torch.Generator().manual_seed(seed)
        self.generator = torch.Generator(self.device).manual_seed(seed + 1)
        self.network = seeded(build, host).to(self.device)
        self.code = self.network.draw_code(target.shape[2], target.shape[3], host).to(self.device)
        self.held_out = HeldOut(target, known, host) if recipe.stopping == "held-out" else None
        self.known = known - self.held_out.hidden if self.held_out else known
        self.average = torch.zeros_like(target)
        self.count = target.new_zeros(())
        self.latest_loss = target.new_zeros(())

    @property
    def image(self) -> Tensor:
        """The result so far."""
        return self.held_out.best if self.held_out else self.average

    def output(self) -> Tensor:
        code = self.code
        if self.recipe.jitter:
            # Filling contiguous memory is several times faster than filling channels-last.
            shape = code.permute(0, 2, 3, 1).shape
            fresh = torch.randn(shape, generator=self.generator, device=self.device)
            code = code.add(fresh.permute(0, 3, 1, 2), alpha=self.recipe.jitter)
        with fast_precision(self.device):
            canvas: Tensor = self.network(code)
        return canvas[..., : self.target.shape[2], : self.target.shape[3]]

    def loss(self) -> Tensor:
        output = self.output()
        loss = (self.known * (output - self.target) ** 2).mean()
        with torch.no_grad():
            self.latest_loss.copy_(loss)
            self.count += 1
            self.average.lerp_(output, self.count.reciprocal().clamp(min=1 - AVERAGING))
            if self.held_out:
                self.held_out.offer(self.average)
        return loss

    def run(self, steps: int) -> Iterator[int]:
        optimiser = Optimiser(self.network.parameters(), self.recipe.rate)
        roll_back, blur_ratio = RollBack(self.network), BlurRatio()
        for step in descend(self.loss, optimiser, steps, self.generator):
            yield step
            if step % CHECK_EVERY:
                continue
            if self.recipe.rolls_back:
                roll_back.check(float(self.latest_loss))
            if self.recipe.stopping == "blur-ratio" and blur_ratio.settled(self.average):
                return
