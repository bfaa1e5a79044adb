"""The default method's checks of its own choices, and the stages that they choose among."""

import threading

import numpy as np
import pytest
import torch

import napari_texdip as texdip
from napari_texdip.filtering.pipeline import Pipeline
from napari_texdip.filtering.similar import filter_similar, rounds_for
from napari_texdip.fitting import checks
from napari_texdip.fitting.crops import Crops
from napari_texdip.fitting.recorrupted import FilterFit
from napari_texdip.networks.gains import GainFilter
from napari_texdip.networks.parts import seeded
from napari_texdip.networks.transform import Variance
from napari_texdip.progress import finish
from napari_texdip.threads import side_by_side

from .scenes import blobs, correlated, gain, gaussian, rms

UNIT = texdip.NoiseModel.gaussian(1)


def checks_of(noisy, **settings):
    return texdip.fit(noisy, **settings).report.findings[0].checks


def test_repeats_get_more_rounds_than_a_random_texture():
    y, x = np.indices((128, 128))
    tiles = 40.0 * ((y // 9 + x // 7) % 3)
    assert checks_of(gaussian(tiles), width=8).rounds == 3
    assert checks_of(gaussian(20 * correlated((128, 128), 0.9)), width=8, noise=10).rounds == 1


@pytest.mark.parametrize("shape", [(8, 8), (9, 131), (37, 13, 3)])
def test_the_checks_take_the_smallest_images(shape):
    grey = 100.0 * (np.indices(shape[:2]).sum(axis=0) // 3 % 2)
    noisy = gaussian(np.dstack([grey] * 3) if shape[2:] else grey)
    result = texdip.denoise(noisy, width=4, steps=120, noise=10)
    assert result.mean() == pytest.approx(noisy.mean(), rel=0.01)
    assert rms(result, noisy) < 12


@pytest.mark.parametrize(("later", "kept"), [("learnt", 1.0), ("spoilt", 0.0)])
def test_later_steps_are_kept_only_if_held_out_pixels_gain(later, kept):
    planes = gaussian(blobs(sigma=1.5) / 10, 1.0).astype(np.float32)[None, None]
    network = seeded(lambda: GainFilter([UNIT], 1, 8, 1, False), torch.Generator().manual_seed(0))
    network.start_as_threshold()
    fit = FilterFit(
        network, Crops.measured(network, [UNIT], planes, planes > -99, torch.device("cpu")), 0
    )
    earlier = [values.detach().clone() for values in network.parameters()]
    list(fit.run(60, hold_out=True))
    if later == "spoilt":
        network.body.head.bias.data += 20
    assert finish(checks.keep_what_helps(fit, earlier)) == kept
    assert all(map(torch.equal, network.parameters(), earlier)) == (kept == 0)


def test_a_fit_far_too_long_for_its_image_does_no_harm():
    clean = blobs((64, 64), sigma=2)
    noisy, reports = gaussian(clean, 20), []
    long = texdip.denoise(noisy, steps=1000, on_report=reports.append)
    assert reports[0].findings[0].checks.long_fit < 1
    assert "of the longer fit is kept" in str(reports[0])
    assert gain(long, noisy, clean) > gain(texdip.denoise(noisy), noisy, clean) - 0.1


def test_a_long_fit_does_no_harm_under_correlated_noise():
    clean = blobs((128, 128))
    noisy = clean + 10 * correlated(clean.shape, (0, 1))
    standard, best = (texdip.denoise(noisy, effort=each) for each in ("standard", "best"))
    assert gain(best, noisy, clean) > gain(standard, noisy, clean) - 0.05


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("contrast", [10, 300, 1e4, 1e6])
def test_similar_patches_hold_at_any_contrast(channels, contrast):
    clean = contrast * (np.array([blobs((50, 61))] * channels) > 40)
    noisy, pilot = (
        torch.tensor(gaussian(clean, s, seed)).float() for seed, s in ((1, 1), (2, 0.3))
    )
    noises = [UNIT] * channels
    for how in rounds_for(channels, 4):
        assert rms(filter_similar(noisy, pilot, noises, Variance(noises), how).numpy(), clean) < 0.8


def test_work_side_by_side_keeps_its_order_and_leaves_torch_as_it_was():
    def threads_of_a_new_thread():
        found = []
        thread = threading.Thread(target=lambda: found.append(torch.get_num_threads()))
        thread.start()
        thread.join()
        return found[0]

    before = torch.get_num_threads()
    torch.set_num_threads(4)
    try:
        shares = side_by_side(lambda item: (item, torch.get_num_threads()), range(9), 9)
        assert next(shares) == (0, 1)
        assert threads_of_a_new_thread() == torch.get_num_threads() == 4
        assert list(shares) == [(item, 1) for item in range(1, 9)]
        with pytest.raises(ZeroDivisionError):
            list(side_by_side(lambda item: 1 / item, [1, 0, 2], 3))
        assert not [each for each in threading.enumerate() if each.name.startswith("texdip")]
    finally:
        torch.set_num_threads(before)


@pytest.mark.parametrize(("useful", "count"), [(0.4, 1), (0.7, 3), (0.95, 5)])
def test_more_rounds_need_clearer_evidence(useful, count, monkeypatch):
    planes = (10 * correlated((96, 96), 3)).astype(np.float32)[None, None]
    pipeline = Pipeline([UNIT], 1, 4, 1, False)
    crops = Crops.measured(pipeline.network, [UNIT], planes, planes > -99, torch.device("cpu"))
    # The network returns nothing, and the rounds overshoot the image by a known factor.
    monkeypatch.setattr(
        checks, "_outcome", lambda _, __, image: torch.stack([0 * image, image / useful])
    )
    fit = FilterFit(pipeline.network, crops, 0)
    assert len(finish(checks.choose_rounds(pipeline, fit, rounds_for(1, 5)))) == count
