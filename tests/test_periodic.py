"""Faint periodic texture stays, and none is made up."""

import numpy as np
import pytest
import torch

import napari_texdip as texdip
from napari_texdip.filtering.periodic import PeriodicRestorer

from .scenes import blobs, correlated, gaussian, photons, rms

SHAPE = (256, 256)
Y, X = np.indices(SHAPE)


def restored(noisy, result, noise):
    planes = (torch.tensor(each[None], dtype=torch.float32) for each in (noisy, result))
    return PeriodicRestorer([noise])(*planes)[0].numpy()


def kept(error, pattern):
    return 1 + (error * pattern).sum() / (pattern**2).sum()


@pytest.mark.parametrize("effort", ["fast", "standard"])
def test_rare_faint_striations_stay_where_they_are(effort):
    def outside(y, x, side):
        return np.maximum(abs(Y - y), abs(X - x)) - side / 2

    waves = [  # In units of the noise, each with the distance from its square.
        (1.5 * np.sin(2.1 * X + Y), outside(50, 50, 32)),
        (1.0 * np.sin(1.3 * X - 0.9 * Y), outside(60, 180, 48)),
        (0.5 * np.sin(1.7 * Y), outside(185, 120, 96)),
    ]
    clean = blobs(SHAPE, sigma=8, low=0, high=12) + sum(wave * (far < 0) for wave, far in waves)
    error = texdip.denoise(gaussian(clean, 1.0), effort=effort) - clean
    for wave, distance in waves:
        assert 0.75 < kept(error, wave * (distance < 0)) < 1.1
        assert abs(kept(error, wave * (distance > 4) * (distance < 16)) - 1) < 0.1


@pytest.mark.parametrize("seed", range(8))
def test_a_removed_wave_comes_back_in_any_direction_and_adds_no_intensity(seed):
    rng = np.random.default_rng(seed)
    y, x = np.indices(rng.integers(60, 130, 2))
    frequency, angle = rng.uniform(0.5, 3), seed * np.pi / 8
    wave = 0.6 * np.sin(frequency * (x * np.cos(angle) + y * np.sin(angle)) + 1)
    result = restored(gaussian(wave, 1.0, seed), 0 * wave, texdip.NoiseModel.gaussian(1))
    assert kept(result - wave, wave) == pytest.approx(1, abs=0.15)
    assert abs(result.mean()) < 1e-6


@pytest.mark.parametrize("kind", ["white", "understated", "correlated", "sparse photons"])
def test_noise_yields_no_waves(kind):
    clean = np.full(SHAPE, 0.02)
    noisy = {
        "correlated": clean + correlated(SHAPE, (0, 1)),
        "sparse photons": photons(clean),
    }.get(kind, gaussian(clean, 1.0))
    noise = texdip.estimate_noise(noisy).times(0.5 if kind == "understated" else 1)
    assert rms(restored(noisy, clean, noise), clean) < 0.005 * noisy.std()
