"""A description of one channel's noise."""

from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, model_validator
from scipy import fft

Floats = NDArray[np.floating[Any]]

SPECTRUM_FLOOR = 0.02
STRONG = 0.15
"""A correlation between neighbours from which noise counts as correlated."""


class NoiseModel(BaseModel):
    """Variance against intensity, correlation between pixels, and skew, in the image's units."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    intensities: tuple[FiniteFloat, ...] = (0.0,)
    """Increasing. The variance is linear between them and, if it is rising, beyond the last."""
    variances: tuple[Annotated[FiniteFloat, Field(ge=0)], ...]
    correlation: tuple[tuple[FiniteFloat, ...], ...] = ((1.0,),)
    """`correlation[dy][dx]`, between pixels that far apart."""
    skew: FiniteFloat = 0.0
    """The skewness at a typical intensity; 0 for Gaussian noise."""

    @model_validator(mode="after")
    def _check_tables(self) -> Self:
        if not self.variances or len(self.intensities) != len(self.variances):
            raise ValueError("give one variance for each intensity")
        if np.any(np.diff(self.intensities) <= 0):
            raise ValueError("the intensities must increase")
        if len({len(row) for row in self.correlation}) != 1 or self.correlation[0][:1] != (1,):
            raise ValueError("the correlation must be a rectangular table that starts with 1")
        return self

    @classmethod
    def gaussian(cls, sigma: float) -> Self:
        return cls(variances=(sigma**2,))

    @classmethod
    def camera(cls, gain: float, offset: float = 0.0, read_noise: float = 0.0) -> Self:
        """Photon noise at `gain` counts an electron, above `offset`, plus read noise in counts."""
        if gain <= 0:
            return cls.gaussian(read_noise)
        dark = max(read_noise, gain / 10) ** 2
        return cls(
            intensities=(offset + (dark - read_noise**2) / gain, offset + 100 * gain),
            variances=(dark, read_noise**2 + 100 * gain**2),
        )

    @property
    def is_zero(self) -> bool:
        return max(self.variances) == 0

    @property
    def final_slope(self) -> float:
        if len(self.variances) == 1:
            return 0.0
        rise = self.variances[-1] - self.variances[-2]
        return max(0.0, rise / (self.intensities[-1] - self.intensities[-2]))

    @property
    def neighbour_correlation(self) -> tuple[float, float]:
        """Along Y and along X."""
        table = np.pad(self.correlation, (0, 1))
        return float(table[1, 0]), float(table[0, 1])

    @property
    def is_correlated(self) -> bool:
        return max(map(abs, self.neighbour_correlation)) > STRONG

    def variance(self, intensity: ArrayLike) -> Floats:
        level = np.asarray(intensity, dtype=float)
        beyond = self.final_slope * np.maximum(level - self.intensities[-1], 0)
        variance: Floats = np.interp(level, self.intensities, self.variances) + beyond
        return variance

    def std(self, intensity: ArrayLike) -> Floats:
        return np.sqrt(self.variance(intensity))

    def rescaled(self, offset: float, unit: float) -> Self:
        """The noise of `(image - offset) / unit`."""
        return self.model_copy(
            update={
                "intensities": tuple((level - offset) / unit for level in self.intensities),
                "variances": tuple(variance / unit**2 for variance in self.variances),
            }
        )

    def times(self, factor: float) -> Self:
        """The same noise with `factor` times the variance."""
        variances = tuple(factor * variance for variance in self.variances)
        return self.model_copy(update={"variances": variances})

    def autocorrelation(self) -> Floats:
        """The correlation at every lag, with lag 0 in the middle."""
        table = np.array(self.correlation)
        return np.pad(table, [(side - 1, 0) for side in table.shape], mode="reflect")

    def spectrum(self, along_y: ArrayLike, along_x: ArrayLike) -> Floats:
        """Power on a grid of frequencies in cycles a pixel, where white noise has 1."""
        table = self.autocorrelation()
        down, across = (
            np.cos(2 * np.pi * np.outer(np.asarray(frequencies), np.arange(side) - side // 2))
            for frequencies, side in zip((along_y, along_x), table.shape, strict=True)
        )
        power: Floats = np.maximum(down @ table @ across.T, SPECTRUM_FLOOR)
        return power

    def response(self, filters: Floats) -> Floats:
        """The variance that each filter of (..., height, width) passes of unit noise."""
        side = 2 * max(*filters.shape[-2:], *self.autocorrelation().shape)
        power = self.spectrum(fft.fftfreq(side), fft.fftfreq(side))
        variance: Floats = (abs(fft.fft2(filters, (side, side))) ** 2 * power).mean(axis=(-2, -1))
        return variance

    def describe(self, intensity: float) -> str:
        if self.is_zero:
            return "none"
        traits = [f"σ {float(self.std(intensity)):.3g}"]
        if max(self.variances) > 1.5 * min(self.variances):
            traits.append("signal-dependent")
        if self.is_correlated:
            traits.append("correlated")
        if self.skew > 0.5:
            traits.append("skewed")
        return ", ".join(traits)
