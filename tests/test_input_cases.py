"""Inputs that break tools of this kind."""

from dataclasses import replace

import dask.array
import numpy as np
import pytest
import torch
import zarr
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

import napari_texdip as texdip
from napari_texdip.filtering.pipeline import Pipeline
from napari_texdip.planning import EFFORTS
from napari_texdip.stacks import output, run

from .scenes import QUICK, bead, blobs, correlated, gain, gaussian, photons, rms

seeded = settings(derandomize=True, deadline=None, max_examples=10, database=None)


def with_report(image, **settings):
    reports = []
    return texdip.denoise(image, on_report=reports.append, **(QUICK | settings)), reports[0]


@pytest.mark.parametrize("shape", [(33, 47), (152, 188), (8, 211), (101, 9)])
def test_awkward_sides(shape):
    clean = blobs(shape, sigma=4)
    noisy = gaussian(clean)
    result = texdip.denoise(noisy, effort="fast")
    assert result.shape == shape
    assert gain(result, noisy, clean) > 4


def test_borders_are_about_as_clean_as_the_middle():
    clean = blobs((151, 187), sigma=5)
    error = texdip.denoise(gaussian(clean), effort="fast") - clean
    border = np.pad(np.zeros((143, 179), bool), 4, constant_values=True)
    assert rms(error[border]) < 1.5 * rms(error[~border])


@pytest.mark.parametrize("shape", [(1, 40, 50), (40, 50, 1), (1, 1, 40, 1, 50)])
def test_axes_of_length_one_are_kept(shape):
    plane = gaussian(blobs((40, 50)))
    result = texdip.denoise(plane.reshape(shape), **QUICK)
    np.testing.assert_array_equal(result, texdip.denoise(plane, **QUICK).reshape(shape))


@pytest.mark.parametrize("count", [2, 3, 4, 200])
def test_a_leading_axis_is_a_stack_of_planes(count):
    clean = np.array([blobs((32, 32), seed) for seed in range(count)])
    noisy = gaussian(clean)
    result, report = with_report(noisy)
    assert (report.axes, report.axes_assumed) == ("QYX", True)
    assert [finding.neighbours for finding in report.findings] == [None]
    assert gain(result, noisy, clean) > 4


@pytest.mark.parametrize(("axes", "given_axes"), [("CYX", "CYX"), ("QYX", None), ("YXS", None)])
def test_unrelated_channels_do_not_leak(axes, given_axes):
    clean = np.array([blobs(seed=1), blobs(seed=2), np.full((96, 96), 50.0)])
    to_axes = (lambda a: np.moveaxis(a, 0, -1)) if axes == "YXS" else (lambda a: a)
    result = texdip.denoise(to_axes(gaussian(clean)), axes=given_axes, **QUICK)
    empty = result[..., 2] if axes == "YXS" else result[2]
    assert empty.std() < 1.5
    assert abs(np.polyfit(clean[0].ravel(), empty.ravel(), 1)[0]) < 0.005


def test_planes_share_a_fit_only_if_their_noise_agrees():
    clean = np.array([blobs(seed=seed) for seed in range(4)])
    noisy = clean + gaussian(0 * clean, 1.0) * np.reshape([3, 20, 3, 20], (4, 1, 1))
    result, report = with_report(noisy)
    levels = sorted((float(each.noise[0].std(50)), each.planes) for each in report.findings)
    np.testing.assert_allclose(levels, [(3, 2), (20, 2)], rtol=0.15)
    assert all(gain(*planes) > 2 for planes in zip(result, noisy, clean, strict=True))


def test_a_colour_photograph_is_fitted_jointly_and_alpha_passes(rng):
    clean = blobs(sigma=1.5)[..., None] * [1.0, 0.8, 0.9]
    noisy = np.dstack([gaussian(clean), rng.uniform(0, 255, (96, 96)).astype(np.float32)])
    result, report = with_report(noisy)
    assert [finding.channels for finding in report.findings] == [(0, 1, 2)]
    np.testing.assert_array_equal(result[..., 3], noisy[..., 3])
    apart = texdip.denoise(noisy[..., :3], axes="YXC", **QUICK)
    assert rms(result[..., :3], clean) < 0.9 * rms(apart, clean)


def test_texture_that_the_colours_share_is_not_taken_for_their_noise(rng):
    grey = blobs((160, 160), sigma=6) + rng.normal(0, 3.5, (160, 160))
    noisy = gaussian(np.dstack([grey] * 3))
    assert [noise.std(50) for noise in texdip.estimate_noise(noisy)] == pytest.approx(
        [10] * 3, 0.03
    )
    assert texdip.estimate_noise(noisy[..., 0]).std(50) > 10.4


def test_grey_saved_as_rgb_is_denoised_and_stays_grey():
    clean = blobs()
    noisy = gaussian(clean)
    result = texdip.denoise(np.dstack([noisy] * 3), **QUICK)
    assert gain(result[..., 0], noisy, clean) > 5
    np.testing.assert_array_equal(result[..., 0], result[..., 2])


@pytest.mark.parametrize("axes", ["TYX", None])
def test_fading_and_empty_planes_keep_their_means(axes):
    noisy = photons(blobs((64, 64)) * 0.8 ** np.arange(10)[:, None, None])
    noisy[4] = 0
    result = texdip.denoise(noisy, axes=axes, **QUICK)
    np.testing.assert_allclose(result.mean(axis=(1, 2)), noisy.mean(axis=(1, 2)), rtol=0.003)
    assert not result[4].any()


@pytest.mark.parametrize("sigma", [1.0, 2.0, 6.0])
def test_a_brief_event_survives_and_does_not_smear(sigma):
    still = blobs((96, 96), sigma=4)
    event = bead(still.shape, 48, 48, 100, sigma)
    clean = np.array([still + event * (frame == 4) for frame in range(9)])
    noisy = gaussian(clean)
    result, report = with_report(noisy, axes="TYX", steps=100)
    assert report.findings[0].neighbours == "T"

    def share(frames):
        return ((frames - still) * event).sum(axis=(1, 2)) / (event**2).sum()

    np.testing.assert_allclose(share(result)[3:6], share(noisy)[3:6], atol=0.05)


def test_neighbours_help_in_a_volume_and_do_no_harm_elsewhere(monkeypatch):
    # As in a stack of real size, which gets no similar patches either way.
    monkeypatch.setitem(EFFORTS, "fast", replace(EFFORTS["fast"], rounds=0))

    def with_and_without(truth):
        volume = photons(truth)
        together = texdip.denoise(volume, axes="ZYX", effort="fast")
        model = texdip.fit(np.hstack(list(volume)), effort="fast")
        alone = np.array([model.apply(plane) for plane in volume])
        return gain(together, volume, truth), gain(alone, volume, truth)

    together, alone = with_and_without(blobs((12, 96, 96), sigma=(3, 2, 2), low=2, high=25))
    assert together > max(8.9, alone + 1.2)
    unrelated = np.array([blobs(seed=seed, sigma=2, low=2, high=25) for seed in range(12)])
    together, alone = with_and_without(unrelated)
    assert together > alone - 0.1


def test_planes_that_share_their_noise_are_not_used_as_neighbours():
    repeated = np.repeat(gaussian(blobs((64, 64)))[None], 8, axis=0)
    assert texdip.inspect(repeated, axes="TYX").findings[0].neighbours is None


TYPES = ["u1", "i1", "<u2", ">u2", "i2", "u4", ">i4", "i8", "u8", "f2", ">f4", "f8"]


@pytest.mark.parametrize("dtype", TYPES)
def test_every_type_gives_the_same_result(dtype):
    counts = photons(blobs((48, 48), high=80))
    image = np.repeat(counts, 2, axis=1).astype(dtype)[:, ::2]
    image.flags.writeable = False
    result = texdip.denoise(image, **QUICK)
    assert result.dtype == (np.float32 if np.can_cast(dtype, np.float32) else np.float64)
    np.testing.assert_allclose(result, texdip.denoise(counts, **QUICK), atol=0.05)
    np.testing.assert_array_equal(image, counts)


@seeded
@given(
    scale=st.sampled_from([1e-9, 1e-3, 1.0, 7.3, 1e9]),
    shift=st.sampled_from([0.0, -300.0, 60_000.0, 1e9]),
)
def test_scaling_and_shifting_carries_through(scale, shift):
    counts = photons(blobs((48, 48))).astype(float)
    result = texdip.denoise((counts + shift) * scale, **QUICK) / scale - shift
    np.testing.assert_allclose(result, texdip.denoise(counts, **QUICK), atol=0.1)


@seeded
@given(
    leading=st.lists(st.integers(1, 3), max_size=2),
    sides=st.tuples(st.integers(8, 45), st.integers(8, 45)),
    dtype=st.sampled_from(TYPES),
    level=st.sampled_from([0.01, 0.5, 40]),
)
def test_any_small_stack_keeps_shape_and_total(leading, sides, dtype, level):
    image = photons(np.full((*leading, *sides), level)).astype(dtype)
    result = texdip.denoise(image, steps=3, effort="fast")
    assert result.shape == image.shape
    assert np.isfinite(result).all()
    assert result.sum(dtype=float) == pytest.approx(image.sum(dtype=float), rel=0.02, abs=1)


def test_integer_output_is_rounded_and_clipped():
    noisy = gaussian(blobs(low=0, high=400), 15).clip(0, 255).astype(np.uint8)
    result = texdip.denoise(noisy, dtype="input", **QUICK)
    assert result.dtype == np.uint8
    np.testing.assert_array_equal(result, texdip.denoise(noisy, **QUICK).round().clip(0, 255))


@pytest.mark.parametrize("level", [0.03, 0.4])
def test_under_one_photon_a_pixel(level):
    clean = blobs((160, 160), sigma=10, low=level / 2, high=3 * level)
    noisy = photons(clean)
    result = texdip.denoise(noisy, effort="fast")
    assert result.sum(dtype=float) == pytest.approx(noisy.sum(), rel=0.005)
    assert gain(result, noisy, clean) > 13
    checker = (-1.0) ** np.indices(clean.shape).sum(axis=0)
    assert rms(ndimage.uniform_filter(result * checker, 4)) < 0.01 * noisy.std()


@pytest.mark.parametrize("fault", ["hot", "saturated", "border", "thin border", "nan"])
def test_faulty_pixels_come_back_and_spoil_nothing(fault):
    clean = blobs((128, 128), low=200, high=380)
    intact = gaussian(clean)
    bad = np.zeros(clean.shape, bool)
    place, value, kind = {
        "hot": (np.s_[10::37, 5::41], 60_000, "hot"),
        "saturated": (np.s_[40:60, 50:75], 4095, "flat"),
        "border": (np.s_[:, :21], 0, "flat"),
        "thin border": (np.s_[-1:], 0, "flat"),
        "nan": (np.s_[3::9, 2::7], np.nan, "not_finite"),
    }[fault]
    bad[place] = True
    faulty = np.where(bad, np.float32(value), intact)
    if fault == "nan":
        faulty[3, 2], faulty[12, 2] = np.inf, -np.inf
    result, report = with_report(faulty)
    np.testing.assert_array_equal(result[bad], faulty[bad])
    assert getattr(report.counts, kind) == bad.sum()
    assert getattr(texdip.fit(faulty, steps=1).report.counts, kind) == bad.sum()
    near = ndimage.binary_dilation(bad, iterations=3) & ~bad
    assert rms(result[~bad], clean[~bad]) < 1.12 * rms(texdip.denoise(intact, **QUICK), clean)
    assert rms(result[near], clean[near]) < 6


@pytest.mark.parametrize("kind", ["constant", "zeros", "all nan", "mask", "smooth", "drawing"])
def test_an_image_without_noise_is_returned(kind):
    image = {
        "constant": np.full((40, 40), 7.0),
        "zeros": np.zeros((40, 40), np.uint8),
        "all nan": np.full((40, 40), np.nan),
        "mask": 255 * (blobs() > 60).astype(np.uint8),
        "smooth": bead((64, 64), 30, 30, 100, 9),
        "drawing": (blobs(sigma=8) // 50).astype(np.uint8) + 3,
    }[kind]
    result, report = with_report(image)
    np.testing.assert_allclose(result, image, atol=0.02)
    assert "unchanged" in str(report)


def test_a_ramp_shows_no_banding():
    clean = np.tile(np.linspace(50, 90, 200), (200, 1))
    result = texdip.denoise(np.rint(gaussian(clean, 4)).astype(np.uint8), effort="fast")
    steps = np.diff(result.mean(axis=0))[5:-5]
    # It rises at every pixel, and nowhere by a twentieth of the noise more than it should.
    np.testing.assert_allclose(steps, 0.2, atol=0.19)


def test_scan_line_noise_goes_and_structure_along_an_axis_stays():
    grating = 12 * np.sin(np.arange(160) * 1.1)[:, None]
    clean = blobs((160, 160), sigma=5) + grating
    noisy = clean + 10 * correlated(clean.shape, (0, 1.0))
    result = texdip.denoise(noisy, effort="fast")
    assert gain(result, noisy, clean) > 5
    assert 1 + ((result - clean) * grating).mean() / (grating**2).mean() == pytest.approx(
        1, abs=0.12
    )


@pytest.mark.parametrize("direction", ["rows", "columns"])
def test_whole_line_offsets_go_only_on_request(direction, rng):
    clean = blobs((128, 160), sigma=8, high=60)
    axis = int(direction == "rows")
    offsets = np.expand_dims(rng.normal(0, 8, clean.shape[1 - axis]), axis)
    noisy = gaussian(clean + offsets, 5)
    assert rms(texdip.denoise(noisy, effort="fast"), clean + offsets) < 2.5
    assert rms(texdip.denoise(noisy, stripes=direction, effort="fast"), clean) < 4


@pytest.mark.parametrize(
    ("effort", "scale"), [("fast", 1), ("fast", 3), ("fast", 4), ("standard", 1)]
)
def test_tiles_leave_no_seams(effort, scale, monkeypatch):
    striations = 5 * np.sin(2.0 * np.arange(701)) * (np.arange(701) > 400)
    noisy = gaussian(blobs((61, 701)) + bead((61, 701), 30, 350, 150) + striations)
    noisy[20:24, 345:349] = np.nan
    model = texdip.fit(noisy, effort=effort, scale=scale, steps=30)
    whole = model.apply(noisy)
    monkeypatch.setattr(run, "TILE_SIDE", 150)
    np.testing.assert_allclose(model.apply(noisy), whole, atol=0.02)


class Watched:
    """An array that notes its largest read."""

    def __init__(self, array):
        self.array, self.shape, self.dtype, self.largest = array, array.shape, array.dtype, 0

    def __getitem__(self, key):
        self.largest = max(self.largest, self.array[key].size)
        return self.array[key]


def test_lazy_and_multiscale_input_is_read_in_pieces_at_full_resolution():
    noisy = gaussian(np.array([blobs((48, 48), seed) for seed in range(5)]))
    expected = texdip.denoise(noisy, **QUICK)
    lazy = dask.array.from_array(noisy, chunks=(1, 20, 20))
    watched, out = Watched(noisy), zarr.zeros(noisy.shape, dtype="f4")
    np.testing.assert_array_equal(texdip.denoise([lazy, lazy[:, ::2, ::2]], **QUICK), expected)
    np.testing.assert_array_equal(texdip.denoise(watched, out=out, **QUICK)[:], expected)
    assert watched.largest == 48 * 48


def test_running_out_of_memory_carries_on_with_smaller_tiles(monkeypatch):
    noisy = gaussian(blobs((40, 760)))
    model = texdip.fit(noisy, scale=1, **QUICK)
    expected, forward, failures = model.apply(noisy), Pipeline.forward, []

    def small_device(self, planes, *arguments):
        if planes.shape[-1] > 600:
            failures.append(planes.shape)
            raise torch.OutOfMemoryError("CUDA out of memory")
        return forward(self, planes, *arguments)

    monkeypatch.setattr(Pipeline, "forward", small_device)
    np.testing.assert_allclose(model.apply(noisy), expected, atol=0.02)
    assert failures


@pytest.mark.parametrize(
    ("image", "settings", "cause"),
    [
        (np.zeros((0, 20)), {}, "empty"),
        (np.zeros(100), {}, "1-D"),
        (np.zeros((1, 100)), {}, "1-D"),
        (np.zeros((20, 20), complex), {}, "complex"),
        (np.zeros((20, 20), bool), {}, "boolean"),
        (np.full((20, 20), "a"), {}, "text"),
        ("cells.tif", {}, "text"),
        (None, {}, "object"),
        ([[1, 2], [3]], {}, "array"),
        (np.broadcast_to(np.uint8(0), (2**21, 2**21)), {}, "limit"),
        (np.zeros((20, 20)), {"axes": "ZYX"}, "one letter an axis"),
        (np.zeros((20, 20)), {"axes": "AB"}, "must hold Y and X"),
        (np.zeros((20, 20)), {"method": "bm3d"}, "method"),
        (np.zeros((20, 20)), {"width": 0}, "width"),
        (np.zeros((20, 20)), {"efort": "fast"}, "no such setting"),
        (np.zeros((20, 20)), {"device": "cuda:99"}, "no device"),
        (np.zeros((20, 20)), {"noise": "-1"}, "negative"),
        (np.zeros((20, 20)), {"inpaint": np.ones((5, 5))}, "shape"),
        (np.zeros((20, 20)), {"inpaint": np.ones((20, 20))}, "Every pixel"),
        (np.zeros((20, 20)), {"out": np.zeros((5, 5))}, "shape"),
    ],
)
def test_refusals_name_the_cause(image, settings, cause):
    with pytest.raises(texdip.InputError, match=cause) as refusal:
        texdip.denoise(image, **settings)
    assert isinstance(refusal.value, ValueError)
    assert "\n" not in str(refusal.value)


def test_a_result_too_large_for_memory_is_refused(monkeypatch):
    monkeypatch.setattr(output, "MEMORY_SHARE", 0)
    with pytest.raises(texdip.InputError, match="does not fit in memory"):
        texdip.denoise(np.zeros((20, 20)))


def test_the_input_cannot_be_its_own_output():
    image = gaussian(blobs())
    with pytest.raises(texdip.InputError, match="image itself"):
        texdip.denoise(image, out=image[:])
