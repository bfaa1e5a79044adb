"""The result must not invent, lose or shift signal."""

import numpy as np
import pytest
from scipy import ndimage

import napari_texdip as texdip
from napari_texdip.analysis.residual import Evidence

from .scenes import QUICK, bead, blobs, correlated, fit_bead, gain, gaussian, photons, rms

EFFORTS = ["fast", "standard", "best"]
SHAPE = (160, 160)


def recorded(clean, bits, seed=1):
    """A scene in units of the noise, as a camera stores it; and the way back to those units."""
    offset, unit, dtype = {8: (40, 6, np.uint8), 16: (30_000, 40, np.uint16)}[bits]
    counts = np.rint(offset + unit * gaussian(clean, 1.0, seed)).astype(dtype)
    return counts, lambda image: (image.astype(float) - offset) / unit


def grid_of_places(count, rng):
    cells = np.linspace(20, SHAPE[0] - 20, count)
    return [(y + rng.random(), x + rng.random()) for y in cells for x in cells]


@pytest.mark.parametrize("effort", EFFORTS)
@pytest.mark.parametrize(("bits", "count"), [(8, 2), (16, 2), (8, 6), (16, 6)])
def test_beads_keep_height_width_and_position(effort, bits, count, rng):
    places = grid_of_places(count, rng)
    smooth = blobs(SHAPE, sigma=14, low=0, high=12)
    noisy, back = recorded(smooth + sum(bead(SHAPE, y, x, 10) for y, x in places), bits)
    result = back(texdip.denoise(noisy, effort=effort)) - smooth

    found = np.array([fit_bead(result, *place) for place in places])
    raw = np.array([fit_bead(back(noisy) - smooth, *place) for place in places])
    np.testing.assert_allclose(found[:, :2].mean(axis=0), [10, 1], rtol=0.1)
    assert np.hypot(*(found[:, 2:] - places).T).mean() < 0.2
    # Noise moves each single bead; the result must not move it further.
    np.testing.assert_allclose(found[:, :2], raw[:, :2], rtol=0.1)
    np.testing.assert_allclose(found[:, 2:], raw[:, 2:], atol=0.06)


@pytest.mark.parametrize("effort", EFFORTS)
@pytest.mark.parametrize("bits", [8, 16])
def test_close_pairs_stay_separate(effort, bits):
    places = [(40, 40), (40, 120), (120, 40), (120, 120)]
    pairs = sum(bead(SHAPE, y, x + side, 12) for y, x in places for side in (-2, 2))
    noisy, back = recorded(pairs, bits)
    result = back(texdip.denoise(noisy, effort=effort))
    for y, x in places:
        assert result[y, x] < 0.6 * min(result[y, x - 2], result[y, x + 2])


@pytest.mark.parametrize("effort", EFFORTS)
@pytest.mark.parametrize("kind", ["8 bit", "16 bit", "photons", "correlated"])
def test_pure_noise_yields_no_spots_or_filaments(effort, kind):
    noisy = {
        "8 bit": recorded(np.zeros(SHAPE), 8)[0],
        "16 bit": recorded(np.zeros(SHAPE), 16)[0],
        "photons": photons(np.full(SHAPE, 2.0)),
        "correlated": correlated(SHAPE, (0, 1)),
    }[kind]
    result = texdip.denoise(noisy, effort=effort)
    # As strong as white noise that has the same power at the size of a spot.
    strength = noisy.std() * (1.9 if kind == "correlated" else 1)
    assert abs(result - noisy.mean()).max() < 0.5 * strength
    assert result.std() < 0.1 * strength


@pytest.mark.parametrize("effort", EFFORTS)
def test_region_means_and_spot_sums_are_kept(effort, rng):
    places = grid_of_places(5, rng)
    background = np.where(np.indices(SHAPE)[1] < 65, 10.0, 30.0)
    spots = sum(bead(SHAPE, y, x, 150, 1.4) for y, x in places)
    noisy = photons(background + spots)
    result = texdip.denoise(noisy, effort=effort)

    apertures = spots > 0.5
    assert (result - background)[apertures].sum() == pytest.approx(spots[apertures].sum(), rel=0.02)
    for level in (10, 30):
        region = (background == level) & ~apertures
        assert result[region].mean() == pytest.approx(level, rel=0.02)
    assert result.sum(dtype=float) == pytest.approx(noisy.sum(), rel=1e-3)


def test_a_rare_sharp_object_survives_a_coarse_scale():
    clean = blobs(SHAPE, sigma=14)
    clean[70:90, 80] += 100
    clean[30:40, 30:40] += 100
    result = texdip.denoise(gaussian(clean), scale=4, **QUICK)
    assert (result[72:88, 80] - result[72:88, 78]).mean() == pytest.approx(100, rel=0.15)
    assert (result[32:38, 30] - result[32:38, 29]).mean() == pytest.approx(100, rel=0.15)


def test_a_lone_thin_line_keeps_most_of_its_sharp_detail():
    y, x = np.indices(SHAPE) - 80
    line = 4 * np.exp(-((0.8 * y + 0.6 * x) ** 2) / (2 * 0.6**2)) * (np.hypot(y, x) < 50)
    clean = blobs(SHAPE, sigma=8, low=0, high=12) + line
    detail = line - ndimage.gaussian_filter(line, 3)
    error = texdip.denoise(gaussian(clean, 1.0), effort="fast") - clean
    assert 0.65 < 1 + (error * detail).sum() / (line * detail).sum() < 1.05


@pytest.mark.parametrize("sigma", [0.8, 1.2, 2.0])
def test_texture_that_fills_the_image_is_not_taken_for_noise(sigma):
    clean = 20 * correlated(SHAPE, sigma, seed=5)
    noisy = gaussian(clean)
    assert gain(texdip.denoise(noisy, effort="fast"), noisy, clean) > 2.2 * sigma


def test_fine_texture_that_grows_with_the_brightness_is_not_taken_for_noise():
    shape = (256, 256)
    tissue = blobs(shape, sigma=9, low=0.05, high=1) * (np.indices(shape)[1] > 30)
    clean = 100 + 4000 * tissue + 500 * tissue**0.5 * correlated(shape, 0.55, seed=5)
    assert not texdip.estimate_noise(gaussian(clean, 20)).is_correlated


def test_more_effort_does_no_harm_on_unevenly_amplified_photons(rng):
    clean = blobs(SHAPE, low=0.3, high=8)
    noisy = rng.gamma(4 * photons(clean), 1 / 4)
    gains = [gain(texdip.denoise(noisy, effort=effort), noisy, clean) for effort in EFFORTS]
    assert np.diff(gains).min() > -0.05


def test_the_verdict_passes_the_result_and_fails_a_blur():
    noisy = gaussian(blobs(SHAPE, sigma=1.5))
    reports = []
    texdip.denoise(noisy, effort="fast", on_report=reports.append)
    assert "looks like the measured noise" in reports[0].verdict
    blurred = ndimage.gaussian_filter(noisy, 2)
    evidence = Evidence.measure(noisy[None], blurred[None], texdip.estimate_noise(noisy))
    assert "structure may be lost" in evidence.describe()


def test_overstated_noise_shows_in_the_verdict():
    clean = blobs(SHAPE, sigma=1.5)
    noisy = gaussian(clean)
    assert rms(texdip.denoise(noisy, noise=10.0, **QUICK), clean) < rms(noisy, clean)
    reports = []
    texdip.denoise(noisy, noise=40.0, on_report=reports.append, **QUICK)
    assert "looks like" not in reports[0].verdict
