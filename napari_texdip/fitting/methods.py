"""The paper's systems: each is a network, a schedule and a stopping rule."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from ..networks.decoders import conv_decoder, deep_decoder
from ..networks.hourglass import Hourglass, original_dip
from ..networks.lipschitz import LipschitzDecoder
from ..networks.parts import Prior
from ..networks.searched import SearchedHourglass


@dataclass(frozen=True)
class Recipe:
    network: Callable[..., Prior]
    """Called with the channels, the width and the depth."""
    steps: int = 1200
    width: int | None = 128
    """None: from the texture score."""
    depth: int = 5
    rate: float = 0.01
    jitter: float = 0.0
    """Standard deviation of the fresh noise added to the code at each step."""
    stopping: Literal["none", "held-out", "blur-ratio"] = "held-out"
    rolls_back: bool = False
    searches: bool = False


RECIPES = {
    "texture-dip": Recipe(Hourglass, 3000, width=None, depth=2, jitter=1 / 30, stopping="none"),
    "dip": Recipe(original_dip, jitter=1 / 30, rolls_back=True),
    "deep-decoder": Recipe(deep_decoder),
    "conv-decoder": Recipe(conv_decoder),
    "texture-deep-decoder": Recipe(deep_decoder, 3000, width=None, stopping="none"),
    "texture-conv-decoder": Recipe(conv_decoder, 3000, width=None, depth=2, stopping="none"),
    "nas-dip": Recipe(SearchedHourglass, jitter=1 / 30),
    "isnas-dip": Recipe(SearchedHourglass, jitter=1 / 30, searches=True),
    "lipschitz-dip": Recipe(LipschitzDecoder, 5000, rate=0.001, stopping="blur-ratio"),
}
