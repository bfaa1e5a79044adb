"""The examples that a fit makes for itself: what they are, and what they must not do."""

import numpy as np
import pytest
import torch

import napari_texdip as texdip
from napari_texdip.fitting.crops import SKEW, Crops, Sampler
from napari_texdip.fitting.examples import ZOOMS, make_examples, shrink_and_turn
from napari_texdip.networks.gains import GainFilter

from .scenes import bead, blobs, fit_bead, gain, gaussian, rms

SHAPE = (192, 192)


@pytest.mark.parametrize("shape", [(900, 900), (700, 1500)])
def test_examples_are_shrunk_evenly_and_turned_every_way(shape):
    places = torch.tensor(np.indices(shape), dtype=torch.float32)[None]
    squares = shrink_and_turn(places, 200, 8, torch.Generator().manual_seed(0)).numpy()
    down, across = (np.diff(squares, axis=axis).mean(axis=(2, 3)) @ [1j, 1] for axis in (2, 3))
    unmirrored = abs(down - 1j * across) < 0.05 * abs(across)
    assert unmirrored.mean() > 0.9
    zooms = 1 / abs(across[unmirrored])
    assert np.quantile(zooms, [0.02, 0.98]) == pytest.approx(ZOOMS, rel=0.1)
    assert np.histogram(np.angle(across), 8)[0].min() > 10


@pytest.mark.parametrize("neighbours", [False, True])
def test_examples_get_the_measured_noise_with_its_skew(neighbours):
    noises = [texdip.NoiseModel.camera(gain=1)]
    network = GainFilter(noises, 1, 4, 1, neighbours)
    planes = np.array([[np.full((64, 64), level, np.float32) for level in (4, 4, 1)]])
    planes = planes if neighbours else planes[:, :1]
    data = Crops.measured(network, noises, planes, planes[:, :1] > 0, torch.device("cpu"))
    batch = Sampler(make_examples(network, data, 8, 40, 0), 64, 32, data.generator(0)).draw()
    assert rms(batch.planes[:, 0], 4) < 1e-3
    assert batch.noise.var(dim=(0, 2, 3)).tolist() == pytest.approx([4, 2][: 1 + neighbours], 0.03)
    assert float((batch.noise[:, 0] ** 3).mean()) / 4**1.5 == pytest.approx(SKEW / 2, rel=0.1)


def test_examples_leave_a_faint_grating_its_contrast():
    y, x = np.indices(SHAPE)
    grating = 10 * np.sin(0.9 * x + 0.2 * y) * blobs(SHAPE, sigma=20, low=0.3, high=2)
    noisy = gaussian(grating, 15)
    result = texdip.denoise(noisy)
    assert (result * grating).sum() > 0.9 * (grating**2).sum()  # Examples alone keep 0.85.
    assert gain(result, noisy, grating) > 17.5


@pytest.mark.parametrize(("height", "sigma"), [(4, 2.0), (8, 1.5)])
def test_shrunken_examples_do_not_make_spots_narrower_or_higher(height, sigma, rng):
    lines = range(16, SHAPE[0] - 8, 20)
    places = [(y + rng.random(), x + rng.random()) for y in lines for x in lines]
    clean = sum(bead(SHAPE, *place, height, sigma) for place in places)
    result = texdip.denoise(gaussian(clean, 1.0))
    found = np.median([fit_bead(result, *place)[:2] for place in places], axis=0)
    assert 0.9 < found[0] / height < 1.02
    assert 0.98 < found[1] / sigma < 1.1


@pytest.mark.parametrize("contrast", [300, 3000])
def test_fitted_shapes_leave_a_far_brighter_object_than_they_know_as_it_is(contrast):
    network = texdip.fit(gaussian(blobs(), 10), effort="fast", scale=1).parts[0].pipeline.network
    planes = contrast * torch.randn(1, 1, 48, 48, generator=torch.Generator().manual_seed(0))
    with torch.no_grad():
        network.body.head.bias += 1000  # Every gain is 1, so only the shapes can change anything.
        assert rms(network(planes), planes[..., 6:-6, 6:-6].numpy()) < 0.25
