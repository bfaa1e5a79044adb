"""The fitting loop of every method."""

from collections.abc import Callable, Iterator

import torch
from torch import Tensor

from .optimiser import Optimiser

EAGER_STEPS = 3
"""Steps that run before a CUDA graph is captured, so that the libraries have set themselves up."""


def descend(
    loss: Callable[[], Tensor],
    optimiser: Optimiser,
    steps: int,
    generator: torch.Generator,
    pace: Callable[[int, int], float] | None = None,
) -> Iterator[int]:
    """Minimise `loss`, yielding the number of steps taken after each.

    `loss` draws all its randomness from `generator` and never reads a tensor on the host, so
    on CUDA a whole step is one graph. `pace(step, steps)` scales the learning rates.
    """

    def step() -> None:
        with torch.enable_grad():
            optimiser.step(loss())

    run = _GraphedStep(step, generator) if generator.device.type == "cuda" else step
    for index in range(steps):
        if pace:
            optimiser.pace.fill_(pace(index, steps))
        run()
        yield index + 1


class _GraphedStep:
    def __init__(self, step: Callable[[], None], generator: torch.Generator) -> None:
        self.step, self.device, self.calls = step, generator.device, 0
        self.stream = torch.cuda.Stream(self.device)
        self.graph = torch.cuda.CUDAGraph()
        self.graph.register_generator_state(generator)

    def __call__(self) -> None:
        with torch.cuda.device(self.device):
            if self.calls < EAGER_STEPS:
                self.stream.wait_stream(torch.cuda.current_stream())
                with torch.cuda.stream(self.stream):
                    self.step()
                torch.cuda.current_stream().wait_stream(self.stream)
            else:
                if self.calls == EAGER_STEPS:
                    # Other threads of a viewer may use the GPU meanwhile.
                    with torch.cuda.graph(
                        self.graph, stream=self.stream, capture_error_mode="thread_local"
                    ):
                        self.step()
                self.graph.replay()
        self.calls += 1
