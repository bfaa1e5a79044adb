"""The space of networks that NAS-DIP and ISNAS-DIP search."""

import math
import random
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from torch import Tensor, nn

from .hourglass import encode, encoder
from .parts import Activation, Head, Prior, block, conv, leaky, norm, relu

Layer = Callable[[int, int, int], nn.Module]


class SplitStackSum(nn.Module):
    """Adds up four groups of channels, then convolves."""

    def __init__(self, inputs: int, outputs: int, kernel: int) -> None:
        super().__init__()
        self.groups = math.gcd(inputs, 4)
        self.conv = conv(inputs // self.groups, outputs, kernel, bias=False)

    def forward(self, features: Tensor) -> Tensor:
        first, *others = features.chunk(self.groups, dim=1)
        mixed: Tensor = self.conv(sum(others, first))
        return mixed


def _transposed(inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Module:
    return nn.ConvTranspose2d(inputs, outputs, kernel, stride, kernel // 2, stride - 1)


def _depthwise(inputs: int, outputs: int, kernel: int) -> nn.Module:
    return conv(inputs, outputs, kernel, bias=False, groups=inputs)


def _separable(inputs: int, outputs: int, kernel: int) -> nn.Module:
    return nn.Sequential(_depthwise(inputs, inputs, kernel), conv(inputs, outputs, 1, bias=False))


RESIZES = ("bilinear", "bicubic", "nearest", "pixel-shuffle", "transposed")
TRANSFORMS: dict[str, Layer] = {
    "convolution": partial(conv, bias=False),
    "transposed": _transposed,
    "split-stack-sum": SplitStackSum,
    "separable": _separable,
    "depthwise": _depthwise,
}
KERNELS = (3, 5, 7)
ACTIVATIONS: dict[str, Activation] = {"none": nn.Identity, "relu": relu, "leaky-relu": leaky}


@dataclass(frozen=True)
class Genotype:
    """One network of the space. The defaults are the one that Chen et al. 2020 published.

    A link is how many levels coarser than a decoder level its source in the encoder is.
    """

    resize: str = "nearest"
    transform: str = "split-stack-sum"
    kernel: int = 5
    activation: str = "leaky-relu"
    links: tuple[int, ...] = (-2, 0, 1)

    @classmethod
    def draw(cls, rng: random.Random, depth: int) -> "Genotype":
        return cls(
            rng.choice(RESIZES),
            rng.choice(list(TRANSFORMS)),
            rng.choice(KERNELS),
            rng.choice(list(ACTIVATIONS)),
            tuple(link for link in range(1 - depth, depth) if rng.random() < 0.5),
        )

    def upsampler(self, width: int) -> nn.Module:
        resize: nn.Module
        if self.resize == "pixel-shuffle":
            resize = nn.PixelShuffle(2)
        elif self.resize == "transposed":
            resize = _transposed(width, width, self.kernel, stride=2)
        else:
            resize = nn.Upsample(scale_factor=2, mode=self.resize)
        inputs = width // 4 if self.resize == "pixel-shuffle" else width
        transform = TRANSFORMS[self.transform](inputs, width, self.kernel)
        return nn.Sequential(resize, transform, ACTIVATIONS[self.activation]())


class SearchedHourglass(Prior):
    """An hourglass whose links across levels run through resizers shared at each level."""

    code_channels = 32

    def __init__(
        self, channels: int, width: int, depth: int, genotype: Genotype | None = None
    ) -> None:
        super().__init__()
        genotype = genotype or Genotype()
        self.depth = depth
        self.links = genotype.links
        layer = partial(block, activation=leaky, padding="reflect")
        inputs = [self.code_channels] + [width] * (depth - 1)
        self.down = encoder(self.code_channels, width, depth, leaky, "reflect")
        self.across = nn.ModuleList(layer(count, width, 1) for count in inputs if 0 in self.links)
        self.coarser = nn.ModuleList(
            layer(count, width, 3, 2) for count in inputs[:-1] if min(self.links, default=0) < 0
        )
        self.finer = nn.ModuleList(
            genotype.upsampler(width) for _ in inputs[1:] if max(self.links, default=0) > 0
        )
        self.resize = nn.ModuleList(genotype.upsampler(width) for _ in inputs)
        self.up = nn.ModuleList(
            nn.Sequential(norm(width), *(layer(width, width, kernel) for kernel in (3, 3, 1)))
            for _ in inputs
        )
        self.head = Head(width, channels)

    def _linked(self, features: Tensor, source: int, level: int) -> Tensor:
        if source == level:
            features = self.across[level](features)
        for step in range(source, level):
            features = self.coarser[step](features)
        for step in reversed(range(level, source)):
            features = self.finer[step](features)
        return features

    def forward(self, code: Tensor) -> Tensor:
        *features, hidden = encode(self.down, code)
        for level in reversed(range(self.depth)):
            hidden = self.resize[level](hidden)
            for source in (level + link for link in self.links):
                if 0 <= source < self.depth:
                    hidden = hidden + self._linked(features[source], source, level)
            hidden = self.up[level](hidden)
        image: Tensor = self.head(hidden)
        return image
