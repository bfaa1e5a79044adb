"""Deep Decoder and ConvDecoder."""

from collections.abc import Callable
from functools import partial

from torch import Tensor, nn

from .parts import Head, Prior, bilinear, conv, norm, relu

BLOCKS = 5


class Decoder(Prior):
    """Five blocks, of which the last `depth` double the size, and one more at full size."""

    def __init__(
        self,
        channels: int,
        width: int,
        depth: int,
        *,
        kernel: int,
        upsample: Callable[[], nn.Module] = bilinear,
    ) -> None:
        super().__init__()
        self.depth = depth
        self.code_channels = width
        self.code_stride = 2**depth
        spatial = kernel > 1
        self.layers = nn.Sequential()
        for index in range(BLOCKS + 1):
            layers: list[nn.Module] = [conv(width, width, kernel, bias=spatial)]
            if BLOCKS - depth <= index < BLOCKS:
                # A 1×1 convolution commutes with resizing and is cheaper before it.
                layers.insert(0 if spatial else 1, upsample())
            self.layers.append(nn.Sequential(*layers, relu(), norm(width)))
        self.layers.append(Head(width, channels, bias=spatial))

    def forward(self, code: Tensor) -> Tensor:
        image: Tensor = self.layers(code)
        return image


deep_decoder = partial(Decoder, kernel=1)
conv_decoder = partial(Decoder, kernel=3)
