"""Layers and helpers that the networks share."""

from collections.abc import Callable
from typing import Literal, TypeVar

import torch
from torch import Tensor, nn

Padding = Literal["zeros", "reflect"]
Activation = Callable[[], nn.Module]
M = TypeVar("M", bound=nn.Module)


class Prior(nn.Module):
    """A network that turns a fixed random code into one image in [0, 1]."""

    depth: int
    code_channels: int
    code_stride = 1

    def canvas(self, height: int, width: int) -> tuple[int, int]:
        """The smallest output that holds the image and halves evenly at every level."""
        unit = 2**self.depth
        # Normalising and reflecting both need two values at the coarsest level.
        return max(2, -(-height // unit)) * unit, max(2, -(-width // unit)) * unit

    def draw_code(self, height: int, width: int, generator: torch.Generator) -> Tensor:
        sides = [side // self.code_stride for side in self.canvas(height, width)]
        code = torch.rand(1, self.code_channels, *sides, generator=generator) / 10
        return code.contiguous(memory_format=torch.channels_last)


def leaky() -> nn.Module:
    return nn.LeakyReLU(0.2, inplace=True)


def relu() -> nn.Module:
    return nn.ReLU(inplace=True)


def bilinear() -> nn.Module:
    return nn.Upsample(scale_factor=2, mode="bilinear")


def norm(channels: int) -> nn.Module:
    return nn.BatchNorm2d(channels, track_running_stats=False)


def conv(
    inputs: int,
    outputs: int,
    kernel: int,
    stride: int = 1,
    padding: Padding = "zeros",
    bias: bool = True,
    groups: int = 1,
) -> nn.Conv2d:
    mode: Padding = padding if kernel > 1 else "zeros"
    return nn.Conv2d(
        inputs, outputs, kernel, stride, kernel // 2, groups=groups, bias=bias, padding_mode=mode
    )


def block(
    inputs: int,
    outputs: int,
    kernel: int,
    stride: int = 1,
    *,
    activation: Activation,
    padding: Padding,
) -> nn.Sequential:
    layer = conv(inputs, outputs, kernel, stride, padding)
    return nn.Sequential(layer, norm(outputs), activation())


class Head(nn.Module):
    """The last layer, always in float32: bfloat16 would leave a few hundred grey levels."""

    def __init__(self, width: int, channels: int, bias: bool = True) -> None:
        super().__init__()
        self.mix = conv(width, channels, 1, bias=bias)

    def forward(self, features: Tensor) -> Tensor:
        with torch.autocast("cuda" if features.is_cuda else "cpu", enabled=False):
            return torch.sigmoid(self.mix(features.float()))


def seeded(build: Callable[[], M], generator: torch.Generator) -> M:
    """Build a network with torch's usual starting weights, drawn from `generator` alone.

    Torch's own generator is shared by all threads, so it is neither relied on nor moved.
    """
    with torch.random.fork_rng(devices=[]):
        network = build()
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d | nn.ConvTranspose2d | nn.Linear):
            bound = layer.weight[0].numel() ** -0.5
            for values in layer.parameters(recurse=False):
                nn.init.uniform_(values, -bound, bound, generator=generator)
    return channels_last(network)


def channels_last(network: M) -> M:
    return network.to(memory_format=torch.channels_last)  # type: ignore[call-overload,no-any-return]


def count_parameters(build: Callable[[], nn.Module]) -> int:
    with torch.random.fork_rng(devices=[]):
        return sum(values.numel() for values in build().parameters())
