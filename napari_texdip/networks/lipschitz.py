"""The decoder of Shi et al. 2022, whose layers bound the frequencies that it can learn."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from .parts import Head, Prior

LIPSCHITZ_BOUND = 1.8
UPSAMPLING_SIGMAS = (0.1, 0.1, 0.1, 0.5, 0.5)
RANDOM_MAPS = 16


class BoundedConv(nn.Conv2d):
    """A 3×3 convolution scaled down when its largest singular value passes the bound."""

    direction: Tensor

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, 3, padding=1, bias=False)
        self.register_buffer("direction", torch.full((outputs,), outputs**-0.5))

    def forward(self, input: Tensor) -> Tensor:
        matrix = self.weight.flatten(1)
        with torch.no_grad():  # One power iteration a step follows the slowly moving weights.
            right = functional.normalize(self.direction @ matrix, dim=0)
            left = functional.normalize(matrix @ right, dim=0)
            self.direction.copy_(left)
        excess = (left @ matrix @ right / LIPSCHITZ_BOUND).clamp(min=1)
        return functional.conv2d(input, self.weight / excess, padding=1)


class MeanNorm(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.bias = nn.Parameter(torch.zeros(1, channels, 1, 1))

    def forward(self, features: Tensor) -> Tensor:
        return features + (self.bias - features.mean(dim=(2, 3), keepdim=True))


class GaussianUpsample(nn.Module):
    kernel: Tensor

    def __init__(self, channels: int, sigma: float) -> None:
        super().__init__()
        line = torch.exp(-(torch.arange(-2.0, 3.0) ** 2) / (2 * sigma**2))
        line = torch.where(line > 1e-9, line / line.sum(), 0)  # Denormal numbers are slow.
        self.register_buffer("kernel", torch.outer(line, line).repeat(channels, 1, 1, 1))

    def forward(self, features: Tensor) -> Tensor:
        return functional.conv_transpose2d(
            features, self.kernel, stride=2, padding=2, output_padding=1, groups=len(self.kernel)
        )


def _double_block(inputs: int, width: int) -> list[nn.Module]:
    return [
        layer
        for count in (inputs, width)
        for layer in (BoundedConv(count, width), MeanNorm(width), nn.LeakyReLU(inplace=True))
    ]


class LipschitzDecoder(Prior):
    code_channels = RANDOM_MAPS

    def __init__(self, channels: int, width: int, depth: int) -> None:
        super().__init__()
        self.depth = depth
        self.code_stride = 2**depth
        self.layers = nn.Sequential(*_double_block(2 * RANDOM_MAPS, width))
        for sigma in UPSAMPLING_SIGMAS[-depth:]:
            self.layers.extend([GaussianUpsample(width, sigma), *_double_block(width, width)])
        self.layers.append(Head(width, channels))

    def forward(self, code: Tensor) -> Tensor:
        phase = code * (20 * math.pi)  # The code lies in [0, 0.1]: one whole turn.
        image: Tensor = self.layers(torch.cat([phase.sin(), phase.cos()], dim=1))
        return image
