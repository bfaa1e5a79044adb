"""Rules that end or repair a prior's fit with no clean image."""

import numpy as np
import torch
from scipy import ndimage
from skimage.measure import blur_effect
from torch import Tensor, nn

CHECK_EVERY = 10
WINDOW = 100


class HeldOut:
    """Hides a few pixels from the fit and keeps the image that predicts them best."""

    SHARE = 0.03

    def __init__(self, target: Tensor, known: Tensor, generator: torch.Generator) -> None:
        drawn = torch.rand(target.shape[-2:], generator=generator).to(target.device)
        self.hidden = known * (drawn < self.SHARE)
        self.target = target
        self.best = torch.zeros_like(target)
        self.error = target.new_full((), torch.inf)

    def offer(self, image: Tensor) -> None:
        error = (self.hidden * (image - self.target) ** 2).sum()
        self.best.copy_(torch.where(error <= self.error, image, self.best))
        self.error.copy_(torch.minimum(error, self.error))


class BlurRatio:
    """Stops once the ratio of blur to sharpness has settled (Shi et al. 2022)."""

    TOLERANCE = 0.01

    def __init__(self) -> None:
        self.ratios: list[float] = []

    def settled(self, image: Tensor) -> bool:
        grey = image.mean(dim=(0, 1)).cpu().numpy()
        variation = np.maximum(
            ndimage.maximum_filter(grey, 3) - grey, grey - ndimage.minimum_filter(grey, 3)
        )
        # Sharpness is read from the strongest local variations, weighted by their rank.
        strongest = np.sort(variation, axis=None)[:-1001:-1]
        sharpness = np.sqrt(np.mean((strongest * np.exp(-0.01 * np.arange(len(strongest)))) ** 2))
        blur = blur_effect(grey, h_size=9)
        self.ratios.append(blur / max(sharpness, 1e-9))
        count = WINDOW // CHECK_EVERY
        if len(self.ratios) < 2 * count or len(self.ratios) % count:
            return False
        earlier, later = np.reshape(self.ratios[-2 * count :], (2, count)).mean(axis=1)
        return bool(abs(later - earlier) < self.TOLERANCE)


class RollBack:
    """Restores the last good weights when the fit to the noisy image drops by 5 dB."""

    DROP = 10**0.5

    def __init__(self, network: nn.Module) -> None:
        self.network = network
        self.loss = np.inf
        self.weights: dict[str, Tensor] = {}

    def check(self, loss: float) -> None:
        if loss > self.DROP * self.loss:
            self.network.load_state_dict(self.weights)
        else:
            self.loss = loss
            self.weights = {name: kept.clone() for name, kept in self.network.state_dict().items()}
