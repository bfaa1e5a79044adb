"""The encoder-decoder of Deep Image Prior, and the paper's subnetworks of it."""

from functools import partial

import torch
from torch import Tensor, nn

from .parts import Activation, Head, Padding, Prior, bilinear, block, leaky, norm, relu


def encoder(
    inputs: int, width: int, depth: int, activation: Activation, padding: Padding
) -> nn.ModuleList:
    layer = partial(block, activation=activation, padding=padding)
    return nn.ModuleList(
        nn.Sequential(layer(width if level else inputs, width, 3, 2), layer(width, width, 3))
        for level in range(depth)
    )


def encode(levels: nn.ModuleList, code: Tensor) -> list[Tensor]:
    """The code, then its features at each halved size."""
    features = [code]
    for level in levels:
        features.append(level(features[-1]))
    return features


class Hourglass(Prior):
    def __init__(
        self,
        channels: int,
        width: int,
        depth: int,
        *,
        code_channels: int | None = None,
        skip: int = 0,
        activation: Activation = relu,
        padding: Padding = "zeros",
    ) -> None:
        super().__init__()
        self.depth = depth
        self.code_channels = code_channels or width
        layer = partial(block, activation=activation, padding=padding)
        self.down = encoder(self.code_channels, width, depth, activation, padding)
        self.skips = nn.ModuleList(
            layer(width if level else self.code_channels, skip, 1) for level in range(depth) if skip
        )
        self.resize = bilinear()
        self.up = nn.ModuleList(
            nn.Sequential(norm(width + skip), layer(width + skip, width, 3), layer(width, width, 1))
            for _ in range(depth)
        )
        self.head = Head(width, channels)

    def forward(self, code: Tensor) -> Tensor:
        *features, hidden = encode(self.down, code)
        for level in reversed(range(self.depth)):
            hidden = self.resize(hidden)
            if self.skips:
                hidden = torch.cat([self.skips[level](features[level]), hidden], dim=1)
            hidden = self.up[level](hidden)
        image: Tensor = self.head(hidden)
        return image


original_dip = partial(Hourglass, code_channels=32, skip=4, activation=leaky, padding="reflect")
