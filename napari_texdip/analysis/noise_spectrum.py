"""How the noise is correlated between pixels, told apart from texture."""

from collections.abc import Iterable
from functools import cache

import numpy as np

from .blocks import ACROSS, CORNER, DOWN, HIGH, LOW, SIDE, UPPER, cosines
from .defects import Mask
from .noise_model import SPECTRUM_FLOOR, STRONG, Floats

BROAD = DOWN + ACROSS >= 1
LOWEST = BROAD & (DOWN + ACROSS <= 2)
MIDDLE = np.maximum(DOWN, ACROSS) == 3
LEAST_FALL = 0.7
"""Of a correlated noise's fall in power, in decibels, this much shows at every intensity."""
# At the lowest frequencies even the flattest blocks hold some of the image.
IMAGE_SHARE = 0.3 / np.maximum(DOWN**2 + ACROSS**2, 1)

# A correlation table is a sum of a few shapes: single lags, and a wide skirt of the kind that
# a colour camera's processing leaves. The first shape is lag 0.
SINGLE = np.eye(SIDE**2)
ALONG_AXES = SINGLE[((DOWN * ACROSS == 0) & (DOWN + ACROSS <= 5)) | (DOWN * ACROSS == 1)]
SKIRT = np.exp(-(DOWN**2 + ACROSS**2) / (2 * 3.0**2)) * BROAD
ALL_AROUND = np.vstack([SINGLE[np.maximum(DOWN, ACROSS) <= 3], SKIRT])
WHITE: Floats = SINGLE[0].reshape(SIDE, SIDE)


@cache
def _power_per_lag() -> Floats:
    """What a correlation of 1 at each lag adds to the power of each coefficient."""
    lines = cosines(SIDE)[:, 0, :, 0] * SIDE**0.5
    overlap = np.array([np.correlate(line, line, "full")[SIDE - 1 :] for line in lines])
    overlap[:, 1:] *= 2
    return np.asarray(np.kron(overlap, overlap), dtype=float)


def _fit(power: Floats, trusted: Mask, shapes: Floats, error: float) -> Floats:
    """The correlation table that explains `power`, without the shapes that chance explains."""
    # Errors are relative, except where so little noise is left that it does not matter.
    scale = (power + 0.1 * power[trusted].mean())[trusted]
    while True:
        inverse = np.linalg.pinv((_power_per_lag() @ shapes.T)[trusted] / scale[:, None])
        values = inverse @ (power[trusted] / scale)
        if values[0] <= 0:
            return WHITE
        chance = np.maximum(3 * error * np.linalg.norm(inverse, axis=1), 0.015 * values[0])
        evidence = np.append(np.inf, (abs(values) / chance)[1:])
        if evidence.min() >= 1:
            table: Floats = (values @ shapes / values[0]).reshape(SIDE, SIDE)
            return table
        shapes = np.delete(shapes, evidence.argmin(), axis=0)


def _is_belied(table: Floats, spectra: Iterable[Floats]) -> bool:
    """Whether the noise is much whiter at some intensity than a two-way correlation allows.

    Fine texture that grows with the brightness is as even as photon noise, and passes for
    correlated noise everywhere but in the dark.
    """
    expected = _power_per_lag() @ table.ravel()
    fall = max(expected[LOW].mean() / max(expected[CORNER].mean(), SPECTRUM_FLOOR), 1)
    return any(power[LOW].mean() < fall**LEAST_FALL * power[CORNER].mean() for power in spectra)


def _weak(flat: Floats, busier: Floats, error: float) -> tuple[Floats, bool]:
    """A weak correlation, and whether texture shows even in the flattest blocks."""
    # Keep what is left a step back along the texture's trend.
    table, plainer = (
        _fit(power, UPPER, ALONG_AXES, error)
        for power in (flat, flat * (flat / np.maximum(busier, flat / 2)) ** 0.5)
    )
    table = np.clip(table, np.minimum(plainer, 0), np.maximum(plainer, 0))
    if min(table[1, 0], table[0, 1]) <= 0:
        return table, False
    # A detector smears along its scan line; what both axes have alike is the specimen.
    along_axes = (DOWN * ACROSS == 0).reshape(SIDE, SIDE)
    return WHITE + np.maximum(table - table.T, 0) * along_axes, True


def measure_correlation(
    flat: Floats,
    busier: Floats,
    error: float,
    has_scene: bool,
    by_intensity: Iterable[Floats],
) -> tuple[Floats, Mask]:
    """The correlation table, and the coefficients in which the noise can be read.

    `flat` and `busier` are each coefficient's mean power in the flattest blocks and in busier
    ones, with a relative standard `error`. Noise is as strong in both, and texture is not.
    `has_scene` says whether the image holds any structure larger than a block, and `by_intensity`
    gives the power in the flattest blocks of each intensity.
    When in doubt the answer is white noise, because texture taken for noise is lost.
    """

    def is_even(band: Mask, factor: float = 1.0) -> bool:
        return bool(busier[band].sum() < (1.3 + error) * factor * flat[band].sum())

    if flat[CORNER].min() <= 0:
        return WHITE, CORNER
    table = _fit(flat, UPPER, ALONG_AXES, error)
    down, across = table[1, 0], table[0, 1]
    is_weak = max(abs(down), abs(across)) < STRONG
    if not is_even(UPPER):
        # Of few photons, the flattest blocks caught the fewest: less power, but in the same shape.
        factor = float(busier[CORNER].sum() / flat[CORNER].sum())
        same_shape = is_weak and is_even(UPPER, factor)
        return _weak(flat, busier / factor, error)[0] if same_shape else WHITE, CORNER
    if is_weak:
        table, has_texture = _weak(flat, busier, error)
        return table, CORNER if has_texture else HIGH
    if min(down, across) < STRONG:  # Along the scan line.
        return table, UPPER

    # Noise correlated both ways levels off at low frequencies; an image keeps rising.
    rise = flat[LOWEST].mean() / flat[MIDDLE].mean()
    has_white_floor = flat[CORNER].mean() > 0.05 * flat[BROAD].mean()
    if has_white_floor and not has_scene:  # The texture is all that there is to see.
        return WHITE, CORNER
    explained = _power_per_lag() @ table.ravel()
    excess = [flat[band].sum() / explained[band].sum() for band in (MIDDLE, UPPER)]
    if is_even(BROAD) and rise < (3.3 if has_white_floor else 5):
        table, trusted = _fit(flat / (1 + IMAGE_SHARE), BROAD, ALL_AROUND, error), BROAD
    elif excess[0] < 1.5 * excess[1] and rise < 5:
        trusted = UPPER
    else:
        return WHITE, CORNER
    return (WHITE, CORNER) if _is_belied(table, by_intensity) else (table, trusted)
