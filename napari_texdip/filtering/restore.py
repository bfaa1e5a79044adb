"""Gives back what the filters removed although the noise cannot explain it.

A network fitted to one image has hardly seen that image's rare objects, and least squares
flattens even the spots that it knows. Both corrections move intensity and add none.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor, nn

from ..analysis.noise_model import Floats, NoiseModel
from ..networks.transform import BlockTransform, Variance, constant, mirror

DETECTION_SIGMA = 1.5
SPOT_SIGMAS = (5.0, 7.0)
"""Spots this far above the noise are restored in part, and in full."""
RADIUS = 8
ROUNDS = 3


def blur(planes: Tensor, sigma: float) -> Tensor:
    radius = round(3 * sigma)
    taps = np.exp(-(np.arange(-radius, radius + 1) ** 2) / (2 * sigma**2))
    planes = mirror(planes, radius, radius, radius, radius)
    for axis in (-2, -1):  # Shifted sums beat a one-channel convolution on a CPU.
        length = planes.shape[axis] - 2 * radius
        total = torch.zeros_like(planes.narrow(axis, 0, length))
        for shift, tap in enumerate(taps / taps.sum()):
            total.add_(planes.narrow(axis, shift, length), alpha=float(tap))
        planes = total
    return planes


@cache
def _spot_shapes() -> tuple[Floats, Floats, Floats]:
    """An orthonormal basis for a spot's height, width and position; its core; its surroundings."""
    y, x = np.mgrid[-RADIUS : RADIUS + 1, -RADIUS : RADIUS + 1].reshape(2, -1)
    narrow, middle, wide, around = (np.exp(-(x**2 + y**2) / (2 * s**2)) for s in (0.9, 1.3, 2.2, 4))
    shapes = [narrow, wide, *(middle * term for term in (1, x, y, x * y, x**2 - y**2))]
    return np.linalg.qr(np.transpose(shapes))[0], wide, around / around.sum()


class Restorer(nn.Module):
    curvature_noise: Tensor
    basis: Tensor
    core: Tensor
    around: Tensor

    def __init__(self, noises: Sequence[NoiseModel]) -> None:
        super().__init__()
        self.variance = Variance(noises)
        self.transform = BlockTransform(8, 4, 8, noises)
        impulse = np.pad([[1.0]], 6)
        bends = [
            ndimage.gaussian_filter(impulse, DETECTION_SIGMA, order) for order in ((2, 0), (0, 2))
        ]
        gains = [noise.response(np.array(bends)).max() for noise in noises]
        names = ("curvature_noise", "basis", "core", "around")
        for name, values in zip(names, (gains, *_spot_shapes()), strict=True):
            self.register_buffer(name, constant(values))

    def structure(self, noisy: Tensor, result: Tensor) -> Tensor:
        """Return the coefficients of the difference that are too large to be noise."""
        raw, removed = self.transform.split(
            self.transform.pad(torch.stack([noisy, noisy - result]))
        )
        level = raw[..., 0]
        variance = self.variance(level)
        # Few photons have a long tail, so the bar rises with the skew.
        skew = ((self.variance(level + variance.sqrt()) - variance) / variance).clamp_(0, 4)
        energy = (removed / self.transform.spread.clamp(min=1)).square_() / variance[..., None]
        energy[..., 0] = 0
        single = 1 - (5 + skew[..., None]) ** 2 / energy
        whole = 1 - (2.2 + 3 * skew[..., None]) / energy.mean(dim=-1, keepdim=True)
        # Twice, so that what is plainly there comes back whole.
        returned = removed * torch.maximum(single, whole).mul_(2).clamp_(0, 1)
        returned[..., 0] = 0
        return result + self.transform.join_like(returned, result)

    def _significance(self, planes: Tensor) -> Tensor:
        """How many standard deviations each pixel is curved by in its flattest direction."""
        smooth = mirror(blur(planes, DETECTION_SIGMA), 1, 1, 1, 1)
        centre = smooth[..., 1:-1, 1:-1]
        down = smooth[..., 2:, 1:-1] + smooth[..., :-2, 1:-1] - 2 * centre
        across = smooth[..., 1:-1, 2:] + smooth[..., 1:-1, :-2] - 2 * centre
        slope = smooth[..., 2:] - smooth[..., :-2]
        twist = (slope[..., 2:, :] - slope[..., :-2, :]) / 2
        flattest = (
            (down + across).abs_() - (down - across).square_().addcmul_(twist, twist).sqrt_()
        ) / 2
        variance = (self.variance(centre.movedim(1, -1)) * self.curvature_noise).movedim(-1, 1)
        significance: Tensor = (flattest * variance.rsqrt()).amax(dim=(0, 1))
        return significance

    def spots(self, planes: Tensor, result: Tensor) -> Tensor:
        """Make every clear spot measure as it does in the raw data.

        `planes` is (plane, channel, y, x): the raw plane, then any neighbours, whose spots must
        not show through.
        """
        significance = nn.functional.pad(self._significance(planes), (RADIUS,) * 4).flatten()
        pitch = result.shape[2] + 2 * RADIUS
        line = torch.arange(-RADIUS, RADIUS + 1, device=result.device)
        offsets = line[:, None] * pitch + line
        found = (significance > SPOT_SIGMAS[0]).nonzero()
        adjacent = significance[
            found + offsets[RADIUS - 1 : RADIUS + 2, RADIUS - 1 : RADIUS + 2].flatten()
        ]
        peaks = found[significance[found[:, 0]] >= adjacent.amax(dim=1)]
        if not len(peaks):
            return result
        strength = ((significance[peaks] - SPOT_SIGMAS[0]) / np.ptp(SPOT_SIGMAS)).clamp_(max=1)
        pixels = peaks + offsets.flatten()

        def scatter(patches: Tensor) -> Tensor:
            canvas = patches.new_zeros(len(patches), len(significance))
            return canvas.index_add_(1, pixels.flatten(), patches.flatten(1))

        inside = nn.functional.pad(torch.ones_like(result[0]), (RADIUS,) * 4).flatten()[pixels]
        around = inside * self.around / (inside @ self.around)[:, None]
        # Spots that overlap would each return the same intensity.
        crowding = scatter((strength * self.core)[None])[0, peaks].clamp_(min=1)
        removed = nn.functional.pad(planes[0] - result, (RADIUS,) * 4).flatten(1)
        for _ in range(ROUNDS):
            fitted = removed[:, pixels] @ self.basis @ self.basis.T * (inside * strength / crowding)
            removed -= scatter(fitted - fitted.sum(dim=2, keepdim=True) * around)
        return planes[0] - removed.view(len(removed), -1, pitch)[:, RADIUS:-RADIUS, RADIUS:-RADIUS]
