"""Adam, and Muon for the weight matrices, with no step that waits on the host."""

from collections import defaultdict
from collections.abc import Iterable

import torch
from torch import Tensor
from torch.optim.adam import adam

MUON_MOMENTUM = 0.9
MUON_DECAY = 0.05


def orthogonalise(matrices: Tensor) -> Tensor:
    """Bring the singular values of a batch of matrices near 1 by Newton-Schulz iteration."""
    tall = matrices.shape[1] > matrices.shape[2]
    wide = matrices.mT if tall else matrices
    wide = wide / (torch.linalg.matrix_norm(wide, keepdim=True) + 1e-12)
    for _ in range(5):  # The quintic of Jordan et al. 2024.
        gram = wide @ wide.mT
        polynomial = torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        wide = torch.baddbmm(wide, polynomial, wide, beta=3.4445)
    return wide.mT if tall else wide


class Optimiser:
    """Updates `parameters` by Adam, or the matrices among them by Muon if it is given a rate.

    `torch.optim.Muon` takes no convolution kernels, works in bfloat16 on every CPU and reads
    its rate on the host. The optimiser classes also import the compiler, which takes seconds.
    """

    def __init__(
        self,
        parameters: Iterable[Tensor],
        adam_rate: float,
        muon_rate: float | None = None,
        adam_memory: float = 0.999,
    ) -> None:
        self.parameters = list(parameters)
        self.adam_rate, self.muon_rate, self.adam_memory = adam_rate, muon_rate, adam_memory
        self.pace = self.parameters[0].new_ones(())
        """Multiplies both rates. It is a tensor so that a captured graph sees it change."""
        self.vectors: list[Tensor] = []
        by_shape: dict[torch.Size, list[Tensor]] = defaultdict(list)
        for values in self.parameters:
            by_muon = muon_rate is not None and values.ndim > 1
            (by_shape[values.shape] if by_muon else self.vectors).append(values)
        self.matrices = [(group, torch.stack(group).detach() * 0) for group in by_shape.values()]
        self.means = [torch.zeros_like(values) for values in self.vectors]
        self.squares = [torch.zeros_like(values) for values in self.vectors]
        self.counts = [values.new_zeros(()) for values in self.vectors]

    def step(self, loss: Tensor) -> None:
        for values in self.parameters:
            values.grad = None
        loss.backward()
        with torch.no_grad():
            self._adam()
            for group, momentum in self.matrices:
                self._muon(group, momentum)

    def _adam(self) -> None:
        adam(
            self.vectors,
            [_gradient(values) for values in self.vectors],
            self.means,
            self.squares,
            [],
            self.counts,
            fused=True,
            capturable=self.pace.is_cuda,
            amsgrad=False,
            beta1=0.9,
            beta2=self.adam_memory,
            lr=self.pace * self.adam_rate,
            weight_decay=0.0,
            eps=1e-8,
            maximize=False,
        )

    def _muon(self, group: list[Tensor], momentum: Tensor) -> None:
        gradients = torch.stack([_gradient(values) for values in group])
        momentum.mul_(MUON_MOMENTUM).add_(gradients)
        ahead = gradients.add_(momentum, alpha=MUON_MOMENTUM)
        rate = self.pace * (self.muon_rate or 0.0)
        updates = orthogonalise(ahead.flatten(2)).reshape(ahead.shape) * rate
        kept = 1 - rate * MUON_DECAY
        for values, update in zip(group, updates, strict=True):
            values.mul_(kept).sub_(update)


def _gradient(values: Tensor) -> Tensor:
    # A searched network can hold a layer that none of its links reaches.
    return torch.zeros_like(values) if values.grad is None else values.grad
