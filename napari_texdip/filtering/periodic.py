"""Gives back periodic texture, such as striations, that is too faint to show in a small block."""

from collections.abc import Sequence

import numpy as np
import torch
from scipy import fft
from torch import Tensor, nn
from torch.nn import functional

from ..analysis.noise_model import NoiseModel
from ..networks.transform import Variance, constant
from .restore import blur

SIDE, STRIDE = 48, 24
LEVEL_SIGMA = 2.0
LEAST_POWER = 14.0
"""Of a peak, over that of the noise, which reaches it about once in a million frequencies."""
RAW_RING, REMOVED_RING = 2, 6
"""How many frequencies from a peak its surroundings are read. Edges give the raw data broad peaks
that are no texture."""
USUAL_SURROUNDINGS = 1.5
"""The noise's power, with room for its scatter."""


def _blocks(planes: Tensor) -> Tensor:
    """(..., y, x) to (..., row, column, y, x), with 0 outside."""
    bottom, right = (STRIDE + -length % STRIDE for length in planes.shape[-2:])
    padded = functional.pad(planes, (STRIDE, right, STRIDE, bottom))
    return padded.unfold(-2, SIDE, STRIDE).unfold(-2, SIDE, STRIDE)


def _prominence(power: Tensor, ring: int) -> Tensor:
    """The strong frequencies of (block, y, x) over their surroundings, and 0 for the rest."""
    power = power / power.clamp(max=LEAST_POWER).mean(dim=(1, 2), keepdim=True).clamp_(min=1)
    block, y, x = (power > LEAST_POWER).nonzero(as_tuple=True)
    down, across = ring * torch.tensor(
        [[-1, -1, -1, 0, 0, 1, 1, 1], [-1, 0, 1, -1, 1, -1, 0, 1]], device=power.device
    )
    rows, columns = y[:, None] + down, (x[:, None] + across) % SIDE
    sign = torch.where(columns > SIDE // 2, -1, 1)  # The other half of a spectrum is its mirror.
    around = power[block[:, None], sign * rows % SIDE, sign * columns % SIDE].mean(dim=1)
    peaks = power[block, y, x] / (around / USUAL_SURROUNDINGS).clamp_(min=1)
    return torch.zeros_like(power).index_put_((block, y, x), peaks)


class PeriodicRestorer(nn.Module):
    """Finds narrow peaks in the spectra of large blocks, and leaves them as they were measured.

    A peak must also stand out from its whole block and from the frequencies around it, so that
    neither a spike nor an error in the measured noise passes for one.
    """

    window: Tensor
    spectrum: Tensor

    def __init__(self, noises: Sequence[NoiseModel]) -> None:
        super().__init__()
        self.variance = Variance(noises)
        line = np.sin(np.pi * (np.arange(SIDE) + 0.5) / SIDE)  # Its squares add up to 1.
        grid = fft.fftfreq(SIDE), fft.rfftfreq(SIDE)
        self.register_buffer("window", constant(np.outer(line, line)))
        self.register_buffer("spectrum", constant([each.spectrum(*grid) for each in noises]))

    def _windowed(self, planes: Tensor) -> Tensor:
        return _blocks(planes).contiguous().mul_(self.window)

    def forward(self, noisy: Tensor, result: Tensor) -> Tensor:
        level = blur(result, LEVEL_SIGMA)
        std = self.variance(level.movedim(0, -1)).movedim(-1, 0).sqrt()
        window = self._windowed(torch.ones_like(level[0]))
        area = window.square().sum(dim=(-2, -1), keepdim=True)
        expected = self.spectrum[:, None, None] * area

        def peaks_of(difference: Tensor, ring: int) -> tuple[Tensor, Tensor]:
            spectra = torch.fft.rfft2(self._windowed(difference / std))
            power = spectra.real.square().addcmul_(spectra.imag, spectra.imag).div_(expected)
            return spectra, _prominence(power.flatten(0, 2), ring).view(power.shape)

        # A texture that was only weakened shows in the raw data; one beside an edge, in the rest.
        _, raw_peaks = peaks_of(noisy - level, RAW_RING)
        removed, peaks = peaks_of(noisy - result, REMOVED_RING)
        peaks = torch.maximum(peaks, raw_peaks)
        found = (peaks.amax(dim=(-2, -1)) > LEAST_POWER).nonzero(as_tuple=True)
        if not len(found[0]):
            return result

        # The frequencies beside a peak say where in the block the texture lies.
        wrapped = functional.pad(peaks[found][:, None], (0, 0, 1, 1), "circular")
        peaks = functional.max_pool2d(wrapped, 3, stride=1, padding=(0, 1))[:, 0]
        # Twice, so that what is plainly there comes back whole.
        gains = (2 - 2 * LEAST_POWER / peaks).clamp_(0, 1)
        window, area = window[found[1:]], area[found[1:]]
        returned = torch.fft.irfft2(removed[found] * gains) * window * _blocks(std)[found]
        returned -= returned.sum(dim=(1, 2), keepdim=True) * window**2 / area
        pixels = _blocks(torch.arange(result.numel(), device=result.device).view(result.shape))
        added = result.flatten().index_add(0, pixels[found].flatten(), returned.flatten())
        return added.view(result.shape)
