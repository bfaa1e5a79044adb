"""The benchmark sets, their noise and their scores."""

import zlib
from dataclasses import dataclass
from pathlib import Path

import imageio.v3 as iio
import numpy as np
from skimage.metrics import structural_similarity

MICROSCOPY = ("fmd", "w2s")
PHOTOGRAPHS = ("set9", "set12", "cbsd68")
TUNING_PREFIXES = ("Confocal_BPAE", "Confocal_FISH", "WideField", "001_", "002_")


@dataclass(frozen=True)
class Case:
    name: str
    noisy: np.ndarray
    clean: np.ndarray
    tuning: bool
    sigma: float | None = None


def image_names(data: Path, dataset: str) -> list[str]:
    folder = data / dataset / ("noisy" if dataset in MICROSCOPY else "")
    return sorted(path.name for path in folder.iterdir() if path.suffix in (".png", ".tif"))


def load_case(
    data: Path, dataset: str, name: str, sigma: float | None = None, paper: bool = False
) -> Case:
    """One image. `paper` crops it to a multiple of 32 and clips the noise, as the paper does."""
    if dataset in MICROSCOPY:
        noisy, clean = (
            iio.imread(data / dataset / kind / name).astype(np.float32)
            for kind in ("noisy", "clean")
        )
        if dataset == "w2s":  # Its references are scaled differently from its frames.
            line = np.polyfit(clean.ravel().astype(float), noisy.ravel().astype(float), 1)
            clean = np.polyval(line, clean)
        return Case(name, noisy, clean, name.startswith(TUNING_PREFIXES))

    clean = iio.imread(data / dataset / name).astype(np.float32)
    if paper:
        clean = centre(clean, *(side - side % 32 for side in clean.shape[:2]))
    rng = np.random.default_rng(zlib.crc32(name.encode()))
    noisy = (clean + rng.normal(0, sigma, clean.shape)).astype(np.float32)
    odd = image_names(data, dataset).index(name) % 2 == 0
    return Case(name, noisy.clip(0, 255) if paper else noisy, clean, odd, sigma)


def centre(image: np.ndarray, height: int, width: int) -> np.ndarray:
    top, left = (image.shape[0] - height) // 2, (image.shape[1] - width) // 2
    return image[top : top + height, left : left + width]


def psnr(result: np.ndarray, clean: np.ndarray) -> float:
    return float(10 * np.log10(255**2 / np.mean((result.clip(0, 255) - clean) ** 2, dtype=float)))


def scores(result: np.ndarray, clean: np.ndarray) -> dict[str, float]:
    ssim = structural_similarity(
        result.clip(0, 255).astype(float),
        clean.astype(float),
        data_range=255,
        channel_axis=-1 if clean.ndim == 3 else None,
    )
    return {"psnr": round(psnr(result, clean), 3), "ssim": round(float(ssim), 4)}
