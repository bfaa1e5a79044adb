import json
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

import napari_texdip as texdip

from .scenes import QUICK, blobs, correlated, gain, gaussian, rms

STORED = Path(__file__).parent / "stored"
NOISY = gaussian(blobs())


@pytest.fixture(scope="module")
def model():
    return texdip.fit(NOISY, **QUICK)


def test_fit_and_apply_are_denoise(model):
    np.testing.assert_array_equal(model.apply(NOISY), texdip.denoise(NOISY, **QUICK))


def test_a_model_serves_other_data_with_the_same_noise(model):
    clean = blobs((3, 70, 81), seed=4, sigma=(0, 3, 3))
    noisy = gaussian(clean, seed=5)
    assert gain(model.apply(noisy), noisy, clean) > 6


def test_a_movie_s_model_serves_one_frame():
    clean = blobs((64, 64))
    movie = gaussian(np.array([clean] * 8))
    model = texdip.fit(movie, axes="TYX", effort="fast")
    assert model.report.findings[0].neighbours == "T"
    assert gain(model.apply(movie[0]), movie[0], clean) > 6


@pytest.mark.parametrize(
    "other",
    [gaussian(blobs(), 20), gaussian(blobs(), 4), blobs() + 10 * correlated((96, 96), (0, 1))],
)
def test_other_noise_is_refused(model, other):
    with pytest.raises(texdip.InputError, match="differs from the model's"):
        model.apply(other)


def test_other_channels_are_refused(model):
    with pytest.raises(texdip.InputError, match="channel"):
        model.apply(np.array([NOISY] * 2), axes="CYX")


@pytest.mark.parametrize("settings", [QUICK, {"method": "texture-dip", "width": 8, "steps": 3}])
def test_a_saved_model_gives_the_same_result(settings, tmp_path):
    image = np.array([NOISY, np.zeros_like(NOISY)])
    model = texdip.fit(image, axes="CYX", **settings)
    model.save(tmp_path / "m.texdip")
    loaded = texdip.load(tmp_path / "m.texdip")
    np.testing.assert_array_equal(loaded.apply(image), model.apply(image))
    assert loaded.report == model.report
    with np.load(tmp_path / "m.texdip", allow_pickle=False) as archive:
        assert all(archive[name].dtype.kind in "fS" for name in archive)
    with pytest.raises(texdip.InputError, match="already exists"):
        model.save(tmp_path / "m.texdip")


def test_a_prior_stands_for_one_image():
    model = texdip.fit(NOISY, method="texture-dip", width=8, steps=2)
    with pytest.raises(texdip.InputError, match="one image"):
        model.apply(NOISY + 1)


@pytest.mark.parametrize("fault", ["missing", "text", "cut", "other zip", "newer"])
def test_a_bad_model_file_is_refused(model, fault, tmp_path):
    path = tmp_path / "m.npz"
    if fault == "text":
        path.write_text("hello")
    elif fault == "cut":
        model.save(path)
        path.write_bytes(path.read_bytes()[:5000])
    elif fault == "other zip":
        zipfile.ZipFile(path, "w").close()
    elif fault == "newer":
        np.savez(path, header=np.bytes_(json.dumps({"version": 99})))
    with pytest.raises(
        texdip.InputError, match={"missing": "Cannot read", "newer": "newer"}.get(fault, "damaged")
    ):
        texdip.load(path)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_settings_survive_json(encoding, tmp_path):
    settings = texdip.Settings(effort="fast", width=16, noise=texdip.estimate_noise(NOISY))
    path = tmp_path / "s.json"
    settings.save(path)
    path.write_text(path.read_text(), encoding=encoding, newline="\r\n")
    assert texdip.Settings.load(path) == settings


def test_stored_settings_still_open():
    """These files stand for what users have stored. Add newer ones; never rewrite them."""
    assert texdip.Settings.load(STORED / "settings-1.json") == texdip.Settings(
        effort="fast", width=4, scale=1
    )


@pytest.mark.parametrize("name", ["1", "1-standard", "2", "2-colour-movie", "3", "4"])
def test_stored_models_still_give_their_results(name, tmp_path):
    texdip.load(STORED / f"model-{name}.texdip").save(tmp_path / "again.texdip")
    with np.load(STORED / f"example-{name}.npz") as example:
        for path in (STORED / f"model-{name}.texdip", tmp_path / "again.texdip"):
            result = texdip.load(path).apply(example["noisy"], device="cpu")
            assert rms(result, example["result"]) < 0.01


def test_a_stored_model_keeps_the_name_that_its_results_know_it_by():
    assert texdip.load(STORED / "model-1.texdip").identity == "d6397db8a72d6743"


def test_importing_loads_nothing_heavy():
    code = (
        "import sys, napari_texdip; print(*{'torch', 'napari', 'qtpy', 'numpy'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == []


def test_the_core_needs_neither_napari_nor_file_libraries():
    absent = ("napari", "qtpy", "magicgui", "zarr", "dask", "imagecodecs")
    code = (
        f"import sys; sys.modules.update(dict.fromkeys({absent}))\n"
        "import napari_texdip as t, napari_texdip.sample as s\n"
        "print(t.denoise(s.cells(32), steps=2).shape)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "(32, 32)"
