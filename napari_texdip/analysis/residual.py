"""Whether what was removed looks like the measured noise."""

from typing import Self

import numpy as np
from pydantic import BaseModel, ConfigDict

from .blocks import HIGH, LOW, SIDE, Blocks
from .noise import block_power
from .noise_model import Floats, NoiseModel

MOST = 1.08
LEAST = 0.4


class Evidence(BaseModel):
    """The power that was removed, over the power that the noise holds, summed over blocks."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    blocks: int = 0
    coarse: float = 0.0
    fine: float = 0.0

    @classmethod
    def measure(cls, source: Floats, result: Floats, noise: NoiseModel) -> Self:
        """For (plane, y, x), with NaN in `source` where a pixel was not denoised."""
        if noise.is_zero or min(source.shape[1:]) < SIDE:
            return cls()
        unit = max(noise.variances) ** 0.5
        removed = Blocks.cut((source - result) / unit, SIDE)
        rows, columns = removed.usable.shape[1:]
        whole = result[:, : rows * SIDE, : columns * SIDE].reshape(-1, rows, SIDE, columns, SIDE)
        variance = noise.variance(whole.mean(axis=(2, 4)))[removed.usable, None] / unit**2
        power = removed.coefficients[removed.usable] ** 2 / variance
        expected = block_power(noise)
        coarse, fine = (float(power[:, band].sum() / expected[band].sum()) for band in (LOW, HIGH))
        return cls(blocks=len(power), coarse=coarse, fine=fine)

    def __add__(self, other: "Evidence") -> "Evidence":
        return Evidence(
            blocks=self.blocks + other.blocks,
            coarse=self.coarse + other.coarse,
            fine=self.fine + other.fine,
        )

    @property
    def lost_structure(self) -> bool:
        """A filter that removes only noise cannot remove more than the noise holds."""
        chance = 3 * np.sqrt(2 / LOW.sum() / max(self.blocks, 1))
        return bool(self.coarse > (MOST + chance) * self.blocks)

    def describe(self) -> str:
        if not self.blocks:
            return "Nothing was removed."
        coarse, fine = self.coarse / self.blocks, self.fine / self.blocks
        shares = f"{fine:.0%} of its fine and {coarse:.0%} of its coarse power"
        if self.lost_structure:
            return f"More was removed than the noise explains ({shares}): structure may be lost."
        if fine < LEAST:
            return f"Less was removed than the measured noise ({shares}): noise is left."
        return f"What was removed looks like the measured noise ({shares})."
