"""Measuring an image's noise from its flattest blocks."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .blocks import CORNER, HIGH, LOW, SIDE, UPPER, Blocks, cosines
from .defects import Levels, Mask
from .noise_model import Floats, NoiseModel
from .noise_spectrum import measure_correlation

NO_NOISE = NoiseModel(variances=(0.0,))
FLAT_SHARE = 0.35
HUMP, TILT = 1.1, 1.1
QUANTILES = (0.04, 0.12, 0.25, 0.4, 0.55, 0.7, 0.8, 0.88, 0.94, 0.975, 0.992, 0.998)
Indices = NDArray[np.intp]


def robust_units(planes: Floats) -> tuple[float, float]:
    """An offset and a unit that bring the values near 0 and 1, whatever a few wild ones do."""
    values = planes.ravel()[:: max(1, planes.size // 50_000) | 1]
    values = values[np.isfinite(values)]
    if not values.size:
        return 0.0, 1.0
    low, middle, high = np.quantile(values, [0.01, 0.5, 0.99])
    return float(middle), float(high - low or np.ptp(values) or 1.0)


def block_power(noise: NoiseModel) -> Floats:
    """The power of each block coefficient in noise of variance 1."""
    return noise.response(cosines(SIDE)).ravel()


@dataclass(frozen=True)
class _Census:
    """The usable blocks of an image, one row each."""

    means: Floats
    power: Floats
    level: Floats
    """A rough variance for each block's intensity."""
    activity: Floats
    """Structure around each block, which is independent of the block's own noise."""
    roughness: Floats
    """Structure inside each block."""
    bins: list[Indices]
    overlap: float

    def flattest(self, members: Indices) -> Indices:
        """Among `members`, those with the least structure around them and none inside."""
        plain = members[self.roughness[members] < 1]
        ranks = self.activity + np.maximum(self.roughness - 1, 0) * 1e6
        count = max(round(FLAT_SHARE * len(members)), min(len(members), round(12 * self.overlap)))
        if len(plain) > 3 * self.overlap:
            members = plain
        return members[np.argsort(ranks[members], kind="stable")[:count]]


def _intensity_bins(means: Floats, smallest: int) -> list[Indices]:
    order = np.argsort(means, kind="stable")
    edges = [0]
    for edge in (round(quantile * len(means)) for quantile in QUANTILES):
        if min(edge - edges[-1], len(means) - edge) >= smallest:
            edges.append(edge)
    return np.split(order, edges[1:])


def _take_census(blocks: Blocks, natural: Mask) -> _Census | None:
    power = blocks.coefficients**2
    low, high, upper = (
        power @ (band / band.sum()).astype(np.float32) for band in (LOW, HIGH, UPPER)
    )
    usable = blocks.usable & ((low + high > 0) | natural)
    if not np.any(high[usable] > 0):
        return None
    # Hot pixels: one that stands alone, and any that are absurd even among others of their kind.
    typical = float(np.median(high[usable & (high > 0)]))
    usable &= high <= 30 * np.maximum(blocks.around(high), typical)
    usable &= np.log(high + typical) <= blocks.around(np.log(high + typical)) + np.log(1000)
    overlap = max(1.0, (SIDE / blocks.stride) ** 2 / 2)
    bins = _intensity_bins(blocks.means[usable], round(16 * overlap))

    centres = [blocks.means[usable][members].mean() for members in bins]
    medians = np.array([np.median(upper[usable][members]) for members in bins])
    floor = 0.05 * medians.mean() or typical * np.mean(high[usable] > 0)
    level = np.interp(blocks.means, centres, np.maximum(medians, floor))
    activity = Blocks(blocks.coefficients, usable, blocks.stride).around(np.sqrt(low / level))
    # A lone photon raises both bands alike, so it does not count as structure.
    slope = (low / np.maximum(level, upper))[usable]
    limit = 3 * np.clip(np.quantile(slope, 0.25) * 1.4, 1, 12)
    return _Census(
        blocks.means[usable],
        power[usable],
        level[usable],
        activity[usable],
        slope / limit,
        bins,
        overlap,
    )


def _correlation(census: _Census) -> tuple[Floats, Mask]:
    order = np.argsort(census.activity + 1e6 * (census.roughness > 1), kind="stable")
    count = -(-len(order) // 4)
    flat, busier = order[:count], order[min(count, len(order) - count) :][:count]
    spectra = [(census.power[at] / census.level[at, None]).mean(axis=0) for at in (flat, busier)]
    has_scene = SIDE**2 * census.means.var() > 4 * census.power[:, LOW].mean()
    error = (2 * census.overlap / count) ** 0.5
    plainest = (at for at in map(census.flattest, census.bins) if len(at) >= 30 * census.overlap)
    by_intensity = (census.power[at].mean(axis=0) for at in plainest)
    table, trusted = measure_correlation(
        spectra[0], spectra[1], error, bool(has_scene), by_intensity
    )
    down, across = np.argwhere(table).max(axis=0) + 1
    return table[:down, :across], trusted


def _stands_out(variances: Floats, errors: Floats) -> Mask:
    """Which bins are clearly noisier than both a darker and a brighter one."""
    darker, brighter = np.minimum.accumulate(variances), np.minimum.accumulate(variances[::-1])
    humped: Mask = variances > (HUMP + 2 * errors) * np.maximum(darker, brighter[::-1])
    return humped


def _variance_law(census: _Census, shape: Floats, trusted: Mask) -> tuple[Floats, Floats]:
    """Variance against intensity: a line, bent only where the bins clearly leave it."""
    rows = []
    for members in census.bins:
        chosen = census.flattest(members)
        plain = np.median(census.roughness[chosen]) < 1
        power = census.power[chosen]
        whole, beside, corner = (
            power[:, each].sum(axis=1, dtype=float) / shape[each].sum()
            for each in (trusted, HIGH & ~CORNER, CORNER)
        )
        band, energy = (trusted, whole) if plain else (CORNER, corner)
        scatter = max(energy.std() / (energy.mean() or 1), (2 / band.sum()) ** 0.5)
        error = np.hypot(scatter * (census.overlap / len(chosen)) ** 0.5, 0.02 if plain else 0.15)
        ends = beside.mean(), corner.mean()
        rows.append((census.means[chosen].mean(), energy.mean(), error, plain, *ends))
    means, variances, errors, plains, besides, corners = np.array(rows, dtype=float).T

    # Between plain bins, a bin with no plain block is an edge and says nothing of the noise.
    inside = (np.cumsum(plains) > 0) & (np.cumsum(plains[::-1])[::-1] > 0)
    # Where the spectrum is still falling steeply at its very end, even that end may be signal.
    keep = (plains > 0) | (~inside & (besides < 2 * corners))
    # Fine texture can fill a range of intensities. Noise may peak there too, but is not tilted.
    keep &= ~(_stands_out(variances, errors) & (besides > TILT * corners))
    keep[variances.argmin()] |= not keep.any()
    means, variances, errors = means[keep], variances[keep], errors[keep]
    variances = np.maximum(variances, 0.02 * np.median(variances) + 1e-6 * variances.max())
    if not variances.any() or np.ptp(means) == 0:
        return means[:1], variances.mean(keepdims=True)

    line = variances
    for _ in range(4):
        weights = 1 / (errors * line * np.maximum(abs(np.log(variances / line)) / errors, 1) ** 0.5)
        fitted = np.polyval(np.polyfit(means - means[0], variances, 1, w=weights), means - means[0])
        line = np.clip(fitted, variances / 4, variances * 4)
    bend = np.log(variances / line)
    law = line * np.exp(bend * np.clip(1 - (2 * errors / np.maximum(abs(bend), 1e-9)) ** 2, 0, 1))

    # Bins at nearly one intensity differ by chance, and their slope must not be extrapolated.
    spaced = [0]
    for index in range(1, len(means)):
        if means[index] - means[spaced[-1]] > 0.25 * law[index] ** 0.5:
            spaced.append(index)
    if len(spaced) == 1:
        spaced = [0, len(means) - 1] if law[-1] > 1.3 * law[0] else [len(means) // 2]
    return means[spaced], law[spaced]


def _skew(blocks: Blocks, noise: NoiseModel) -> float:
    """From the third moment of the blocks' fine detail, in which little signal is left."""
    basis = cosines(SIDE).reshape(SIDE**2, -1)[HIGH]
    chosen = blocks.coefficients[blocks.usable][:: 1 + blocks.usable.size // 4096]
    detail = chosen[:, HIGH] @ basis / noise.std(chosen[:, :1] / SIDE)
    detail = detail[abs(detail).max(axis=1) < 15]
    if not detail.any():
        return 0.0
    projector = basis.T @ basis
    kept = (projector**3).sum(axis=1).mean() / (projector**2).sum(axis=1).mean() ** 1.5
    return float((detail**3).mean() / (detail**2).mean() ** 1.5 / kept)


def measure_noise(planes: Floats, levels: Levels) -> NoiseModel:
    """The noise of (plane, y, x), in which NaN marks the pixels to ignore."""
    offset, unit = robust_units(planes)
    steps = np.diff(planes)
    repeats = np.count_nonzero(steps == 0) / (np.count_nonzero(np.isfinite(steps)) or 1)
    if repeats > 0.8 and not levels.common:  # A drawing or a mask.
        return NO_NOISE
    blocks = Blocks.cut((planes - offset) / unit, stride=4 if planes.size > 200**2 else 2)
    common = (np.array(levels.common) - offset) / unit
    natural = np.isclose(blocks.means[..., None], common, atol=1e-6).any(axis=-1)
    census = _take_census(blocks, natural)
    if census is None:
        return NO_NOISE

    table, trusted = _correlation(census)
    shaped = NoiseModel.model_validate({"variances": [1], "correlation": table.tolist()})
    intensities, variances = _variance_law(census, block_power(shaped), trusted)
    if variances.max() < 1e-10:  # Rounding error.
        return NO_NOISE
    noise = shaped.model_copy(
        update={"intensities": tuple(intensities.tolist()), "variances": tuple(variances.tolist())}
    )
    noise = noise.model_copy(update={"skew": _skew(blocks, noise)})
    return noise.rescaled(-offset / unit, 1 / unit)


def noise_ratio(planes: Floats, noise: NoiseModel) -> float | None:
    """Measured over expected standard deviation, in the band where they differ most.

    None if `planes` is empty or constant, and so agrees with any noise.
    """
    offset, unit = robust_units(planes)
    blocks = Blocks.cut((planes - offset) / unit, stride=SIDE if planes.size > 200**2 else 4)
    power = blocks.coefficients**2
    usable = blocks.usable & (power[..., 1:].sum(axis=-1) > 0)
    if not usable.any():
        return None
    if noise.is_zero:
        return 1.0 if measure_noise(planes, Levels.measure(planes)).is_zero else np.inf
    expected = noise.rescaled(offset, unit).variance(blocks.means)[..., None] * block_power(noise)
    activity = blocks.around((power / expected)[..., LOW].mean(axis=-1) ** 0.5)
    flat = usable & (activity <= np.quantile(activity[usable], 0.5))
    ratios = []
    for band in (CORNER, HIGH & ~CORNER):
        each = power[flat][:, band].sum(axis=1) / expected[flat][:, band].sum(axis=1)
        ratios.append(float(np.minimum(each, 6 * np.median(each)).mean()) ** 0.5)
    # Texture can raise one band, so only an excess in both counts.
    return float(min(ratios))
