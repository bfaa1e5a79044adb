"""The widget, in a real window."""

import gc
import shlex
import sys
import threading
import weakref

import numpy as np
import psutil
import pytest
import tifffile
import torch
from qtpy.QtCore import Qt, QThreadPool
from qtpy.QtGui import QOpenGLContext
from qtpy.QtWidgets import QApplication, QFileDialog, QLabel, QOpenGLWidget

import napari_texdip as texdip
from napari_texdip import cli, planning
from napari_texdip.fitting.recorrupted import FilterFit
from napari_texdip.io.formats import open_images
from napari_texdip.stacks import output

from .scenes import QUICK, blobs, gain, gaussian

CLEAN = blobs((64, 80))
NOISY = gaussian(CLEAN)
ENDLESS = {"steps": 1_000_000}


class Session:
    def __init__(self, viewer, qtbot, monkeypatch):
        self.viewer, self.qtbot, self.monkeypatch = viewer, qtbot, monkeypatch
        self.layer = viewer.add_image(NOISY, name="cells", scale=(0.5, 0.5), units="µm")
        self.dock, self.widget = viewer.window.add_plugin_dock_widget("napari-texdip", "Denoise")
        self.set(**QUICK)

    def set(self, **settings):
        self.widget.settings.show(texdip.Settings(**(QUICK | settings)))

    def wait(self, condition):
        self.qtbot.waitUntil(lambda: bool(condition()), timeout=60_000)

    def settle(self):
        self.widget.overview.flush()
        self.wait(lambda: not self.widget.activity.runner.jobs)

    def denoise(self):
        self.widget.denoise_button.click()
        self.settle()

    def start_endless(self):
        self.set(**ENDLESS)
        self.widget.denoise_button.click()
        self.wait(lambda: "cells preview" in self.names)

    def choose_file(self, path):
        for dialog in ("getSaveFileName", "getOpenFileName"):
            self.monkeypatch.setattr(QFileDialog, dialog, lambda *_: (str(path), ""))

    @property
    def names(self):
        return [layer.name for layer in self.viewer.layers]

    @property
    def status(self):
        return self.widget.activity.status.text()

    @property
    def found(self):
        return self.widget.overview.line.text()


@pytest.fixture
def session(plugins, make_napari_viewer, qtbot, monkeypatch):
    monkeypatch.setenv("NAPARI_ENSURE_PLUGIN_MAIN_THREAD", "1")
    session = Session(make_napari_viewer(show=True), qtbot, monkeypatch)
    runner, overview = session.widget.activity.runner, session.widget.overview
    yield session
    if overview.job is not None or runner.jobs:
        runner.cancel()
    session.wait(lambda: not runner.jobs)


def test_one_click_adds_the_result(session):
    session.wait(lambda: "About" in session.found)
    assert texdip.propose(NOISY).describe() in session.found
    session.denoise()
    assert session.names == ["cells", "cells denoised"]
    np.testing.assert_allclose(
        session.viewer.layers[1].data, texdip.denoise(NOISY, **QUICK), atol=0.01
    )
    assert "looks like the measured noise" in session.status
    assert session.widget.source.layer.name == "cells"
    assert session.widget.marks.layer is None


def test_the_widget_takes_a_viewer_proxy(make_napari_viewer_proxy, qtbot):
    from napari_texdip.plugin.widget import DenoiseWidget

    viewer = make_napari_viewer_proxy()
    qtbot.addWidget(widget := DenoiseWidget(viewer))
    assert not widget.denoise_button.isEnabled()
    viewer.add_image(NOISY)
    widget.denoise_button.click()
    qtbot.waitUntil(widget.denoise_button.isEnabled, timeout=120_000)
    assert gain(viewer.layers[1].data, NOISY, CLEAN) > 5


def test_analysis_is_off_the_gui_thread_and_never_stale(session, monkeypatch):
    threads, survey = [], planning.survey
    monkeypatch.setattr(
        planning,
        "survey",
        lambda *given: threads.append(threading.current_thread()) or survey(*given),
    )
    session.widget.sections["why"].header.click()
    session.wait(lambda: "Texture" in session.found)
    session.viewer.add_image(np.ones((40, 40)), name="flat")
    assert session.found == "Measuring…"
    assert session.widget.overview.panel.plan is None
    session.wait(lambda: "Texture" in session.found)
    assert "constant" in session.found
    assert session.widget.overview.panel.diagram.proposal == texdip.propose(
        np.ones((40, 40)), **QUICK
    )
    assert threads[0] is not threading.main_thread()


def test_stop_keeps_what_there_is(session):
    session.start_endless()
    preview = session.viewer.layers["cells preview"]
    top, left = np.rint(session.layer.world_to_data(preview.data_to_world((0, 0)))).astype(int)
    shown = np.s_[top : top + preview.data.shape[0], left : left + preview.data.shape[1]]
    assert gain(preview.data, NOISY[shown], CLEAN[shown]) > 3
    session.widget.activity.stop_button.click()
    session.settle()
    assert session.names == ["cells", "cells denoised"]
    assert gain(session.viewer.layers[1].data, NOISY, CLEAN) > 3
    assert "Stopped after" in session.status


def test_a_preview_of_one_plane_gives_way_to_the_whole_result(session):
    movie = session.layer = session.viewer.add_image(
        gaussian(np.array([blobs((600, 560))] * 3)), name="movie", scale=(1, 0.5, 0.5), rotate=20
    )
    session.viewer.dims.set_point(0, 1)
    session.widget.removed.value = True
    session.set(**ENDLESS)
    session.widget.denoise_button.click()
    session.wait(lambda: "movie preview" in session.names)
    session.viewer.layers["movie preview"].visible = False
    session.widget.activity.stop_button.click()
    session.settle()
    assert session.names == ["cells", "movie", "movie removed", "movie denoised"]
    result = session.viewer.layers.selection.active
    assert (result.name, result.visible) == ("movie denoised", True)
    np.testing.assert_allclose(result.extent.world, movie.extent.world)
    np.testing.assert_allclose(result.data + session.viewer.layers[2].data, movie.data, atol=0.01)
    assert (
        result.get_value(movie.data_to_world((1, 590, 550)), world=True) == result.data[1, 590, 550]
    )
    assert str(result.unique_id) in session.widget.source.choices


@pytest.mark.parametrize(
    "how", ["cancel", "delete", "replace", "close the dock", "close the viewer"]
)
def test_an_interrupted_run_leaves_nothing_behind(session, how):
    viewer, runner = session.viewer, session.widget.activity.runner
    session.start_endless()
    {
        "cancel": session.widget.activity.cancel_button.click,
        "delete": lambda: viewer.layers.remove(session.layer),
        "replace": lambda: setattr(session.layer, "data", NOISY[:40]),
        "close the dock": session.dock.destroyOnClose,
        "close the viewer": viewer.window.close,
    }[how]()
    session.wait(lambda: not runner.jobs and not QThreadPool.globalInstance().activeThreadCount())
    assert set(session.names) <= {"cells", "cells preview" if how == "close the viewer" else ""}


@pytest.mark.parametrize("floating", [False, True])
def test_the_window_still_draws_after_the_layer_is_deleted_mid_run(session, floating):
    viewer, canvas = session.viewer, session.dock.parent().findChild(QOpenGLWidget)
    session.dock.setFloating(floating)
    viewer.add_image(CLEAN, name="other")
    viewer.layers.selection.active = session.layer
    session.start_endless()
    viewer.screenshot(flash=False)
    session.qtbot.wait(100)
    contexts = []
    viewer.layers.events.removed.connect(lambda: contexts.append(QOpenGLContext.currentContext()))
    canvas.setUpdatesEnabled(False)  # As on a busy machine: no draw between the two removals.
    session.layer = None
    viewer.layers.remove("cells")
    session.wait(lambda: session.names == ["other"])
    canvas.setUpdatesEnabled(True)
    session.wait(lambda: "About" in session.found)
    assert viewer.screenshot(flash=False).any()
    assert contexts == [canvas.context()] * 2


def test_a_renamed_layer_and_a_double_click(session):
    name = "<b>bold</b> <img src=x>"
    session.widget.denoise_button.click()
    session.widget.denoise_button.click()
    session.widget.denoise()
    session.layer.name = name
    session.settle()
    assert session.names == [name, f"{name} denoised"]
    assert session.widget.source.current_choice == name
    session.widget.reuse.copy_python()
    (label,) = [each for each in session.widget.findChildren(QLabel) if name in each.text()]
    assert label.textFormat() == Qt.TextFormat.PlainText


@pytest.mark.parametrize("fault", ["memory", "torch", "axes", "device"])
def test_an_error_is_one_sentence_and_the_widget_carries_on(session, fault):
    def exhausted(*_):
        raise torch.OutOfMemoryError("CUDA out of memory.\nTried to allocate 2 GiB")

    with pytest.MonkeyPatch.context() as patch:
        if fault == "memory":
            patch.setattr(FilterFit, "loss", exhausted)
        elif fault == "torch":
            patch.setitem(sys.modules, "torch", None)
        else:
            session.widget.settings.controls[fault].value = "nonsense"
        session.denoise()
    assert fault in session.status.lower()
    assert "\n" not in session.status
    session.set()
    session.denoise()
    assert session.names == ["cells", "cells denoised"]


def test_twenty_runs_leave_no_threads_and_no_growth(session):
    def run(count):
        for _ in range(count):
            session.denoise()
            session.viewer.layers.remove("cells denoised")
        gc.collect()
        return psutil.Process().memory_info().rss, psutil.Process().num_threads()

    session.set(steps=2)
    (memory, threads), (memory_after, threads_after) = run(3), run(20)
    assert memory_after - memory < 60e6
    assert threads_after <= threads + torch.get_num_threads()
    assert QThreadPool.globalInstance().activeThreadCount() == 0


def test_a_removed_layer_s_pixels_are_freed(session):
    pixels = gaussian(CLEAN, 5)
    alive = weakref.ref(pixels)
    session.viewer.add_image(pixels, name="other")
    session.denoise()
    del pixels
    for name in ("other denoised", "other"):
        session.viewer.layers.remove(name)
        session.settle()
    session.wait(lambda: "About" in session.found)
    session.settle()
    session.wait(lambda: gc.collect() is not None and alive() is None)


def test_several_selected_layers(session):
    other = session.viewer.add_image(gaussian(CLEAN, 5), name="other")
    session.viewer.layers.selection.update([session.layer, other])
    session.denoise()
    assert session.names == ["cells", "other", "cells denoised", "other denoised"]


def test_a_trial_compares_widths_on_a_rectangle(session):
    movie = session.viewer.add_image(
        gaussian(np.array([CLEAN] * 7)), name="movie", translate=(0, 10, 0), units=("s", "µm", "µm")
    )
    clean = session.viewer.add_image(np.array([CLEAN] * 7), units=("s", "µm", "µm"))
    box = session.viewer.add_shapes([[[20, 30], [59, 69]]], shape_type="rectangle", units="µm")
    session.viewer.layers.selection.active = movie
    session.viewer.dims.set_point(0, 5)
    trial = session.widget.trial
    trial.region.value, trial.reference.value = str(box.unique_id), str(clean.unique_id)
    trial.comparison.value = "other widths"
    trial.button.click()
    session.settle()
    first = session.viewer.layers[-3]
    assert first.data.shape == (1, 40, 40)
    np.testing.assert_allclose(first.data_to_world((0, 0, 0)), movie.data_to_world((5, 10, 30)))
    assert gain(first.data[0], movie.data[5, 10:50, 30:70], CLEAN[10:50, 30:70]) > 5
    assert [float(trial.table.item(row, 2).text()) > 30 for row in range(3)] == [True] * 3


def test_settings_models_and_results_are_saved_and_reused(session, tmp_path):
    reuse = session.widget.reuse
    session.set(width=16, noise=texdip.NoiseModel.gaussian(10))
    settings = session.widget.settings.read()
    session.denoise()
    for name, save in (
        ("s.json", reuse.save_settings),
        ("m.texdip", reuse.save_model),
        ("r.tif", reuse.save_result),
    ):
        session.choose_file(tmp_path / name)
        save()
        session.settle()
    with open_images(tmp_path / "r.tif") as (image,):
        assert image.spacing["X"] == (0.5, "µm")
        np.testing.assert_array_equal(image.data, session.viewer.layers[1].data)

    session.set()
    reuse.keep(None)
    for name, load in (("s.json", reuse.load_settings), ("m.texdip", reuse.load_model)):
        session.choose_file(tmp_path / name)
        load()
        session.settle()
    assert session.widget.settings.read() == settings
    other = session.viewer.add_image(gaussian(CLEAN, seed=7), name="other")
    reuse.needing_model[1].click()
    session.settle()
    expected = texdip.load(tmp_path / "m.texdip").apply(other.data)
    np.testing.assert_allclose(session.viewer.layers["other denoised"].data, expected, atol=0.01)


def test_what_is_copied_repeats_the_run(session, tmp_path):
    tifffile.imwrite(tmp_path / "it's here.tif", NOISY)
    session.viewer.open(tmp_path / "it's here.tif", plugin="napari")
    session.widget.settings.controls["noise"].value = "9.5"
    session.denoise()
    result = session.viewer.layers[-1].data
    session.widget.reuse.copy_python()
    exec(QApplication.clipboard().text(), {"viewer": session.viewer})
    np.testing.assert_allclose(session.viewer.layers[-1].data, result, atol=0.01)
    session.widget.reuse.copy_command()
    assert cli.main(shlex.split(QApplication.clipboard().text())[1:]) == 0
    np.testing.assert_allclose(
        tifffile.imread(tmp_path / "it's here-denoised.tif"), result, atol=0.01
    )


def test_a_result_too_large_for_memory_goes_to_a_store(session, tmp_path, monkeypatch):
    monkeypatch.setattr(output, "MEMORY_SHARE", 0)
    session.choose_file(tmp_path / "big.ome.zarr")
    session.denoise()
    assert not isinstance(session.viewer.layers[1].data, np.ndarray)
    assert gain(np.asarray(session.viewer.layers[1].data), NOISY, CLEAN) > 5


def test_the_twin_for_scripts_does_not_block(session):
    session.settle()
    endless = texdip.denoise_layer_async(session.viewer, session.layer, **ENDLESS)
    failing = texdip.denoise_layer_async(session.viewer, session.layer, axes="ZYX")
    future = texdip.denoise_layer_async(session.viewer, session.layer, **QUICK)
    assert endless.cancel()
    session.wait(future.done)
    assert isinstance(failing.exception(), texdip.InputError)
    assert [future.result()] == session.viewer.layers[1:]
