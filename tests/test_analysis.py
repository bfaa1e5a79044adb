import numpy as np
import pytest
from skimage.feature import graycomatrix, graycoprops
from threadpoolctl import threadpool_limits

import napari_texdip as texdip
from napari_texdip.analysis.texture import ANGLES, cooccurrence_features, texture_features
from napari_texdip.stacks.axes import axes_from_labels, guess_axes

from .scenes import blobs, correlated, gaussian, photons

SHAPE = (256, 256)


@pytest.mark.parametrize("sigma", [5, 10, 50])
def test_white_noise_is_measured(sigma):
    noise = texdip.estimate_noise(gaussian(blobs(SHAPE), sigma))
    np.testing.assert_allclose(noise.std([20, 60, 120]), sigma, rtol=0.1)
    assert noise.neighbour_correlation == (0, 0)
    assert abs(noise.skew) < 0.2


def test_a_camera_is_measured():
    noise = texdip.estimate_noise(
        gaussian(100 + 4.0 * photons(blobs(SHAPE, low=1, high=60)), 2, seed=9)
    )
    levels = [105, 150, 280]
    np.testing.assert_allclose(
        noise.std(levels), texdip.NoiseModel.camera(4, 100, 2).std(levels), rtol=0.08
    )


def test_the_number_of_threads_does_not_change_the_noise_model():
    noisy, models = blobs((512, 512), sigma=8) + 10 * correlated((512, 512), 0.7), []
    for count in (1, 2):
        with threadpool_limits(count, "blas"):
            models.append(texdip.estimate_noise(noisy))
    assert models[0] == models[1]


def test_few_photons_are_skewed():
    assert texdip.estimate_noise(photons(np.full(SHAPE, 0.25))).skew == pytest.approx(2, rel=0.2)


def test_speckle_grows_with_the_square(rng):
    noise = texdip.estimate_noise(blobs(SHAPE, sigma=8) * rng.gamma(25, 1 / 25, SHAPE))
    np.testing.assert_allclose(noise.std([20, 60, 140]), [4, 12, 28], rtol=0.12)


@pytest.mark.parametrize(("blur", "expected"), [((0, 1), (0, 0.78)), ((0.7, 0.7), (0.59, 0.59))])
def test_correlation_is_measured(blur, expected):
    noise = texdip.estimate_noise(blobs(SHAPE, sigma=8) + 10 * correlated(SHAPE, blur))
    np.testing.assert_allclose(noise.neighbour_correlation, expected, atol=0.07)
    assert noise.std(20) == pytest.approx(10, rel=0.1)


def test_each_channel_has_its_own_noise_and_it_can_be_given_back():
    image = np.array([gaussian(blobs(), sigma) for sigma in (3, 20)])
    noises = texdip.estimate_noise(image, axes="CYX")
    np.testing.assert_allclose([noise.std(20) for noise in noises], [3, 20], rtol=0.1)
    given, measured = (
        texdip.denoise(image, axes="CYX", noise=noise, steps=2) for noise in (noises, None)
    )
    np.testing.assert_array_equal(given, measured)


def test_cooccurrence_features_agree_with_scikit_image(rng):
    grey = rng.integers(0, 256, (64, 64), dtype=np.uint8)
    matrix = graycomatrix(grey, [1], ANGLES, symmetric=True, normed=True)
    features = cooccurrence_features(grey[None].astype(float)).reshape(4, 4)
    for row, name in ((0, "dissimilarity"), (1, "correlation"), (3, "contrast")):
        np.testing.assert_allclose(features[row], graycoprops(matrix, name)[0], atol=1e-9)
    assert texture_features(grey[None, None]).shape == (18,)


def test_the_score_follows_texture_and_size_but_not_units():
    def score(sigma, side=256):
        return texdip.propose(gaussian(blobs((side, side), sigma=sigma)), "texture-dip").score

    assert 0 < score(6) < score(0.7) < 1 < score(6, 400) < score(0.7, 400) < 2
    image = photons(blobs(SHAPE, sigma=1))
    assert texdip.propose(image * 1e-6 - 3).score == pytest.approx(
        texdip.propose(image).score, abs=1e-3
    )


def test_finer_images_get_wider_and_shallower_networks():
    fine, coarse = (
        texdip.propose(gaussian(blobs((400, 400), sigma=sigma)), "texture-dip")
        for sigma in (0.6, 20)
    )
    assert (coarse.width, fine.width) == (64, 128)
    assert fine.estimated_depth < coarse.estimated_depth
    assert fine.depth == coarse.depth == 2


def test_the_bandwidth_sets_the_scale():
    scales = [
        texdip.propose(gaussian(20 * correlated(SHAPE, sigma, 5))).scale for sigma in (0.8, 10)
    ]
    assert scales == [1, 4]


@pytest.mark.parametrize(
    ("shape", "axes"),
    [
        ((9, 9), "YX"),
        ((3, 9, 9), "QYX"),
        ((9, 9, 3), "YXS"),
        ((5, 9, 9, 4), "QYXS"),
        ((9, 9, 2), "YXQ"),
    ],
)
def test_axes_are_guessed(shape, axes):
    assert guess_axes(shape) == axes


@pytest.mark.parametrize(
    ("labels", "axes"),
    [
        (("time", "Z", "y", "x"), "TZYX"),
        (("-3", "axis -2", "-1"), None),
        (("channel", "-2", "-1"), "CYX"),
    ],
)
def test_axes_are_read_from_labels(labels, axes):
    assert axes_from_labels(labels) == axes


def test_a_weak_correlation_along_the_scan_line_is_found_among_few_photons(rng):
    clean = blobs((384, 384), sigma=12, low=0.03, high=8)
    pulses = rng.gamma(3 * rng.poisson(clean), 1 / 3)
    noisy = pulses + 0.07 * np.roll(pulses, 1, axis=1) + rng.normal(0, 0.02, clean.shape)
    down, across = texdip.estimate_noise(noisy).neighbour_correlation
    assert abs(down) < 0.02
    assert 0.035 < across < 0.09  # In doubt, the estimate errs toward white.


def test_faint_texture_all_over_is_not_taken_for_a_weak_correlation():
    clean = blobs((384, 384), sigma=8) + 6 * correlated((384, 384), 0.6, seed=5)
    noise = texdip.estimate_noise(gaussian(clean))
    assert max(noise.neighbour_correlation) < 0.03
    assert noise.std(50) == pytest.approx(10, rel=0.08)  # Some of the texture is as fine as noise.


def three_bands():
    return np.repeat([40.0, 120.0, 200.0], 96) * np.ones((288, 1))


@pytest.mark.parametrize("seed", range(3))
def test_fine_texture_that_fills_a_range_of_intensities_is_not_noise(seed):
    bands = three_bands()
    texture = 16 * correlated(bands.shape, 0.45, seed + 2) * (bands == 120)
    noise = texdip.estimate_noise(gaussian(bands + texture, 5))
    assert noise.std([40, 120, 200]) == pytest.approx(5, rel=0.1)


def test_noise_may_peak_at_middle_intensities():
    bands = three_bands()
    noise = texdip.estimate_noise(gaussian(bands, np.where(bands == 120, 10, 5)))
    assert noise.std([40, 120, 200]) == pytest.approx([5, 10, 5], rel=0.1)
