"""Layers in and out, with no window."""

import dask.array
import numpy as np
import pytest
import tifffile
from napari.components import ViewerModel
from npe2 import PluginManifest

import napari_texdip as texdip
from napari_texdip import sample

from .scenes import QUICK, blobs, gain, gaussian, photons, rms

CLEAN = blobs((48, 64))
NOISY = gaussian(CLEAN)


@pytest.fixture
def viewer():
    return ViewerModel()


def test_the_manifest_and_the_sample(viewer):
    manifest = PluginManifest.from_distribution("napari-texdip")
    manifest.validate_imports()
    assert "napari/layers/filter" in manifest.contributions.menus
    ((data, keywords, _),) = sample.sample_data()
    result = texdip.denoise_layer(viewer, viewer.add_image(data, **keywords), effort="fast")
    assert gain(result.data, data, sample.OFFSET + sample.GAIN * sample.cell_scene()) > 9


@pytest.mark.parametrize("rgb", [False, True])
def test_the_result_lies_on_its_source_and_looks_like_it(viewer, rgb):
    data = np.dstack([photons(CLEAN / 2).astype(np.uint8)] * 3) if rgb else NOISY.copy()
    geometry = {
        "scale": (0.2, 0.3),
        "translate": (5, -7),
        "rotate": 30,
        "shear": [0.1],
        "units": "µm",
    }
    look = {"contrast_limits": [10, 150], "gamma": 0.7, "blending": "additive"}
    source = viewer.add_image(
        data.copy(),
        affine=[[1, 0, 3], [0, 2, 0], [0, 0, 1]],
        axis_labels=("y", "x"),
        **geometry,
        **look,
    )
    source.colormap = "gray" if rgb else "magma"
    result = texdip.denoise_layer(viewer, source, **QUICK)

    np.testing.assert_array_equal(source.data, data)
    np.testing.assert_array_equal(result.data, texdip.denoise(data, **QUICK))
    np.testing.assert_allclose(result.data_to_world((7, 9)), source.data_to_world((7, 9)))
    for name in (*look, "rgb", "units", "axis_labels", "colormap"):
        assert getattr(result, name) == getattr(source, name)
    assert texdip.Report.of_record(result.metadata["texdip"]).settings == texdip.Settings(**QUICK)


def test_axes_come_from_labels_or_from_the_file(plugins, viewer, tmp_path):
    data = photons(blobs((2, 32, 32)))
    tifffile.imwrite(tmp_path / "a.tif", data, imagej=True, metadata={"axes": "CYX"})
    (opened,) = viewer.open(tmp_path / "a.tif", plugin="napari")
    layers = (
        opened,
        viewer.add_image(data, axis_labels=("time", "y", "x")),
        viewer.add_image(data),
    )
    records = [texdip.denoise_layer(viewer, layer, steps=1).metadata["texdip"] for layer in layers]
    assert [(each["axes"], each["axes_assumed"]) for each in records] == [
        ("CYX", False),
        ("TYX", False),
        ("QYX", True),
    ]


def test_multiscale_and_labels_layers_are_denoised_at_full_size(viewer):
    lazy, counts = dask.array.from_array(NOISY), photons(CLEAN).astype(np.int32)
    for layer, data in (
        (viewer.add_image([lazy, lazy[::2, ::2]]), NOISY),
        (viewer.add_labels(counts), counts),
    ):
        np.testing.assert_array_equal(
            texdip.denoise_layer(viewer, layer, **QUICK).data, texdip.denoise(data, **QUICK)
        )
    with pytest.raises(texdip.InputError, match="points layer"):
        texdip.denoise_layer(viewer, viewer.add_points())


@pytest.mark.parametrize("kind", ["labels", "shapes"])
def test_drawn_pixels_are_replaced(viewer, kind):
    spoiled, mask = NOISY.copy(), np.zeros(NOISY.shape, np.uint8)
    spoiled[20:23, 30:33] = 5000
    mask[19:24, 29:34] = 3
    layer = viewer.add_image(spoiled, scale=(2, 2), translate=(100, 0))
    if kind == "labels":
        marks = viewer.add_labels(mask, scale=(2, 2), translate=(100, 0))
    else:
        marks = viewer.add_shapes([[[137, 57], [147, 67]]], shape_type="rectangle")
    result = texdip.denoise_layer(viewer, layer, inpaint=marks, **QUICK)
    assert rms(result.data, CLEAN) < 6
    assert texdip.Report.of_record(result.metadata["texdip"]).replaced.unpack()[20:23, 30:33].all()


def test_evidence_layers_show_what_was_removed_and_where_to_doubt(viewer):
    clean = blobs((128, 128), low=2, high=150)
    noisy = photons(clean)
    source = viewer.add_image(noisy, name="a")
    result = texdip.denoise_layer(
        viewer, source, removed=True, uncertainty=True, effort="fast"
    ).data
    np.testing.assert_allclose(viewer.layers["a removed"].data, noisy - result)
    doubt = viewer.layers["a uncertainty"].data
    for part in (doubt < np.median(doubt), doubt > np.quantile(doubt, 0.8)):
        assert 0.5 < rms(result[part], clean[part]) / rms(doubt[part]) < 2


def test_a_result_in_a_store_comes_back_lazily(viewer, tmp_path):
    result = texdip.denoise_layer(
        viewer, viewer.add_image(NOISY), store=tmp_path / "a.ome.zarr", removed=True, **QUICK
    )
    assert isinstance(result.data, dask.array.Array)
    np.testing.assert_array_equal(result.data, texdip.denoise(NOISY, **QUICK))
