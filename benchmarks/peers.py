"""Everything that the benchmarks can run by name: this package's methods and its peers."""

import numpy as np
from scipy import ndimage

import napari_texdip as texdip

from .datasets import Case, psnr, scores
from .ledger import clock

BLURS = (0.5, 0.7, 1, 1.4, 2, 3, 4)


def true_sigma(case: Case) -> float:
    return case.sigma or float(np.std(case.noisy - case.clean))


def stabilised(case: Case, denoiser) -> np.ndarray:
    """Give a peer that assumes constant noise the true level, made constant if it is not.

    The transform is the generalised Anscombe one, with the law read from the reference.
    """
    if case.sigma:
        return denoiser(case.noisy, case.sigma)
    clean, squares = case.clean.ravel(), (case.noisy - case.clean).ravel() ** 2
    gain, floor = np.polyfit(clean, squares, 1, w=(clean - clean.min() + 5) ** -0.5)
    if gain < 0.05:
        return denoiser(case.noisy, true_sigma(case))
    counts = np.maximum(case.noisy / gain + floor / gain**2 + 3 / 8, 0)
    result = denoiser(2 * np.sqrt(counts), 1.0)
    return gain * (result**2 / 4 - 1 / 8) - floor / gain


def bm3d(case: Case) -> np.ndarray:
    import bm3d as package  # Free for research only, so never a dependency of the product.

    return stabilised(case, package.bm3d_rgb if case.noisy.ndim == 3 else package.bm3d)


def non_local_means(case: Case) -> np.ndarray:
    from skimage.restoration import denoise_nl_means

    axis = -1 if case.noisy.ndim == 3 else None
    return stabilised(
        case,
        lambda image, sigma: denoise_nl_means(image, h=0.6 * sigma, sigma=sigma, channel_axis=axis),
    )


def best_blur(case: Case) -> np.ndarray:
    blurred = (ndimage.gaussian_filter(case.noisy, sigma, axes=(0, 1)) for sigma in BLURS)
    return max(blurred, key=lambda image: psnr(image, case.clean))


PEERS = {"bm3d": bm3d, "nl-means": non_local_means, "best-blur": best_blur}


def parse_settings(spec: str) -> dict:
    """`texture-dip`, `fast` or `fast,scale=2` as keywords of `denoise`."""
    name, *pairs = spec.split(",")
    settings = {"effort" if name in ("fast", "standard", "best") else "method": name}
    return settings | dict(pair.split("=") for pair in pairs)


def score(spec: str, case: Case) -> dict:
    started = clock()
    if spec in PEERS:
        result = PEERS[spec](case)
    else:  # The product sees the noisy image and nothing else.
        result = texdip.denoise(case.noisy, **parse_settings(spec))
    seconds = round(clock() - started, 2)
    return {**scores(result, case.clean), "seconds": seconds}
