"""The subnetwork that an image asks for."""

from pydantic import BaseModel, ConfigDict

from ..settings import DEFAULT_METHOD, Method

# By scale: the side of a block, the step between blocks, and how many of the frequencies along
# each axis the network weighs.
BLOCKS = {1: (8, 2, 8), 2: (12, 4, 9), 3: (18, 6, 9), 4: (24, 8, 8)}
# The paper's widths were chosen for networks that hold a whole image; a filter needs fewer,
# and gains only hundredths of a decibel from more.
FILTER_WIDTHS = {32: 16, 64: 24, 128: 32}


class Proposal(BaseModel):
    """What was measured on the image, and the network that will be fitted to it."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    method: Method
    score: float
    """Texture from 0 to 1, plus 1 if the image is large."""
    bandwidth: float
    """In cycles a pixel: how far the signal stands out of the noise."""
    width: int
    depth: int
    scale: int
    parameters: int
    steps: int
    estimated_depth: int | None = None
    """For the paper's methods, the depth that its untrained subnetworks suggest."""

    def describe(self) -> str:
        scale = f", scale {self.scale}" if self.method == DEFAULT_METHOD else ""
        size = "about " * (self.method == "isnas-dip") + f"{self.parameters:,} parameters"
        return f"width {self.width}, depth {self.depth}{scale}, {size}"


def working_scale(bandwidth: float, pixels: float, channels: int) -> int:
    """The coarsest scale that holds the signal with room to spare, and has blocks to learn from."""
    fitting = [
        scale
        for scale, (side, _, band) in BLOCKS.items()
        if band / side / 2 >= 1.35 * bandwidth and pixels >= 100 * side**2
    ]
    # Three colours together show finer detail than the one that was measured.
    return max(1, max(fitting, default=1) - (channels > 1))


def filter_depth(scale: int) -> int:
    """Small blocks need a deeper network to see as far."""
    return 2 if scale == 1 else 1
