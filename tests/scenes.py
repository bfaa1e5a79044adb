"""Generated scenes with a known truth, and ways to measure them."""

import numpy as np
from scipy import ndimage, optimize

QUICK = {"effort": "fast", "steps": 30}


def blobs(shape=(96, 96), seed=0, sigma=3.0, low=20.0, high=200.0):
    """Smooth objects on a plain background."""
    field = ndimage.gaussian_filter(
        np.random.default_rng(seed).normal(size=shape), sigma, mode="wrap"
    )
    return low + (high - low) * np.clip(field / field.std() / 2.5, 0, 1) ** 1.5


def gaussian(clean, sigma=10.0, seed=1):
    return (clean + np.random.default_rng(seed).normal(0, sigma, clean.shape)).astype(np.float32)


def photons(clean, seed=1):
    return np.random.default_rng(seed).poisson(clean).astype(np.uint16)


def correlated(shape, blur, seed=1):
    noise = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), blur)
    return noise / noise.std()


def bead(shape, y, x, height, sigma=1.0):
    rows, columns = np.indices(shape)
    return height * np.exp(-((rows - y) ** 2 + (columns - x) ** 2) / (2 * sigma**2))


def fit_bead(image, y, x):
    """The height, width and position of the bead near (y, x)."""
    top, left = round(y) - 5, round(x) - 5
    patch = image[top : top + 11, left : left + 11].astype(float)

    def error(p):
        return (bead(patch.shape, p[2] - top, p[3] - left, p[0], p[1]) + p[4] - patch).ravel()

    return optimize.least_squares(error, [np.ptp(patch), 1.2, y, x, np.median(patch)]).x[:4]


def rms(a, b=0.0):
    return float(np.sqrt(np.mean((np.asarray(a, float) - b) ** 2)))


def gain(result, noisy, clean):
    """In dB."""
    return 20 * np.log10(rms(noisy, clean) / rms(result, clean))
