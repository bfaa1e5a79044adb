from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch

import napari_texdip as texdip
from napari_texdip.fitting.methods import RECIPES
from napari_texdip.fitting.prior import PriorFit
from napari_texdip.fitting.stopping import BlurRatio, RollBack
from napari_texdip.networks.lipschitz import LIPSCHITZ_BOUND, BoundedConv
from napari_texdip.networks.searched import RESIZES, TRANSFORMS, Genotype, SearchedHourglass
from napari_texdip.settings import METHODS

from .scenes import QUICK, blobs, gain, gaussian, rms

RGB = gaussian(blobs((48, 48))[..., None] * np.ones(3))


@pytest.mark.parametrize(
    ("method", "width", "parameters"),
    [
        ("texture-dip", 32, 58_339),
        ("texture-dip", 64, 231_363),
        ("texture-dip", 128, 921_475),
        ("dip", None, 2_217_831),
        ("deep-decoder", None, 100_224),
        ("conv-decoder", None, 887_427),
        ("texture-deep-decoder", 128, 100_224),
        ("texture-conv-decoder", 128, 887_427),
        ("nas-dip", None, pytest.approx(4.4e6, rel=0.01)),
    ],
)
def test_published_parameter_counts(method, width, parameters):
    assert texdip.propose(RGB, method=method, width=width).parameters == parameters


def test_every_method_has_a_row():
    assert set(METHODS) == {"noise-aware", *RECIPES}


@pytest.mark.parametrize("method", METHODS)
def test_every_method_runs_in_the_input_s_units(method):
    image = 1000 + gaussian(blobs((33, 47))) * 5
    result = texdip.denoise(image, method=method, width=8, steps=4)
    assert (result.shape, result.dtype) == (image.shape, np.float32)
    margin = 0.06 * np.ptp(image)
    assert image.min() - margin < result.min() < result.max() < image.max() + margin


@pytest.mark.parametrize("method", ["texture-dip", "texture-conv-decoder", "dip"])
def test_a_prior_denoises(method):
    clean = blobs((64, 64), sigma=6)
    noisy = gaussian(clean, 25)
    assert (
        gain(texdip.denoise(noisy, method=method, width=16, depth=2, steps=200), noisy, clean) > 5
    )


def test_the_proposed_network_is_the_one_that_runs():
    noisy = gaussian(blobs())
    network = texdip.fit(noisy, steps=1).parts[0].pipeline.network
    assert sum(each.numel() for each in network.parameters()) == texdip.propose(noisy).parameters


@pytest.mark.parametrize("method", ["noise-aware", "texture-dip", "isnas-dip"])
def test_the_seed_decides_the_result(method):
    noisy, state = gaussian(blobs((40, 40))), torch.get_rng_state()
    first, again, other = (
        texdip.denoise(noisy, method=method, width=8, steps=3, seed=seed) for seed in (1, 1, 2)
    )
    np.testing.assert_array_equal(first, again)
    assert not np.array_equal(first, other)
    assert torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_the_caller_s_gradient_mode_does_not_matter(mode):
    noisy = gaussian(blobs((40, 40)))
    with mode():
        result = texdip.denoise(noisy, steps=3)
    np.testing.assert_array_equal(result, texdip.denoise(noisy, steps=3))


@pytest.mark.parametrize("resize", RESIZES)
@pytest.mark.parametrize("transform", TRANSFORMS)
def test_every_searched_upsampler_builds(resize, transform):
    network = SearchedHourglass(1, 16, 3, Genotype(resize, transform, 7, "relu", (-2, -1, 2)))
    assert network(network.draw_code(20, 30, torch.Generator())).shape == (1, 1, 24, 32)


def test_held_out_pixels_stop_a_fit_before_it_learns_the_noise():
    clean = blobs((64, 64), sigma=8) / 300 + 0.15
    target = torch.tensor(gaussian(clean, 0.1))[None, None]
    recipe = replace(RECIPES["conv-decoder"], depth=1)
    fit = PriorFit(partial(recipe.network, 1, 24, 1), recipe, target, torch.ones_like(target), 0)
    assert list(fit.run(400))[-1] == 400
    assert rms(fit.image[0, 0], clean) < 0.8 * rms(fit.average[0, 0], clean)


def test_the_blur_ratio_stops_once_the_image_has_settled():
    image, rule = torch.tensor(blobs() / 255)[None, None], BlurRatio()
    assert not any(rule.settled(image * (1 + step / 10)) for step in range(20))
    assert [rule.settled(image) for _ in range(20)][-1]


def test_a_collapse_is_rolled_back():
    network = torch.nn.Linear(2, 2)
    good, guard = network.weight.detach().clone(), RollBack(network)
    guard.check(1.0)
    torch.nn.init.zeros_(network.weight)
    guard.check(4.0)
    assert torch.equal(network.weight, good)


def test_the_lipschitz_bound_holds():
    layer = BoundedConv(4, 6)
    torch.nn.init.normal_(layer.weight, std=3, generator=torch.Generator().manual_seed(0))
    impulses = torch.eye(36).view(36, 4, 3, 3)
    matrices = [layer(impulses)[:, :, 1, 1] for _ in range(60)]
    assert torch.linalg.matrix_norm(matrices[-1], 2).item() == pytest.approx(
        LIPSCHITZ_BOUND, rel=0.02
    )


@pytest.mark.parametrize("settings", [QUICK, {"method": "texture-dip", "width": 16, "steps": 200}])
def test_inpainting_fills_marked_pixels_without_looking_at_them(settings, rng):
    clean = blobs((64, 64), sigma=5)
    mask = rng.random(clean.shape) < 0.2
    mask[20:23] = mask[40:47, 30:37] = True
    noisy, reports = gaussian(clean), []
    result = texdip.denoise(
        np.where(mask, 9999, noisy), inpaint=mask, on_report=reports.append, **settings
    )
    np.testing.assert_array_equal(
        result, texdip.denoise(np.where(mask, 0, noisy), inpaint=mask, **settings)
    )
    assert rms(result[mask], clean[mask]) < 8
    np.testing.assert_array_equal(reports[0].replaced.unpack(), mask)
    assert reports[0].counts.replaced == mask.sum()


def test_one_plane_s_mask_serves_a_stack():
    clean = blobs((3, 48, 48), sigma=(0, 5, 5))
    mask = np.zeros((48, 48), bool)
    mask[:, 20] = True
    result = texdip.denoise(np.where(mask, 9999, gaussian(clean)), inpaint=mask, **QUICK)
    assert rms(result[:, mask], clean[:, mask]) < 8


def test_a_plane_too_large_for_a_prior_is_refused():
    with pytest.raises(texdip.InputError, match="at most 2048"):
        texdip.denoise(gaussian(np.zeros((2100, 2100))), method="dip")
