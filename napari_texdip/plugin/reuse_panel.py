"""Saving and reusing settings, models and results."""

from collections.abc import Callable, Generator
from pathlib import Path
from typing import Any

from qtpy.QtWidgets import QApplication, QFileDialog, QWidget

from ..errors import InputError
from ..io.image import RECORD_KEY
from ..settings import Settings
from . import reproduce
from .activity import Activity
from .controls import LayerChoice, SettingsForm, button, column, row
from .layers import Source, stored_result
from .request import work

SETTINGS, MODEL = "Settings (*.json)", "TexDIP model (*.texdip)"
RESULT = "TIFF (*.tif);;OME-TIFF (*.ome.tif);;OME-Zarr (*.ome.zarr)"


def ask_to_open(parent: QWidget, title: str, kinds: str) -> Path | None:
    name = QFileDialog.getOpenFileName(parent, title, "", kinds)[0]
    return Path(name) if name else None


def ask_to_save(parent: QWidget, title: str, kinds: str) -> Path | None:
    """A path that is free, or that the user has agreed to replace."""
    name, kind = QFileDialog.getSaveFileName(parent, title, "", kinds)
    ending = (kind or kinds).partition("*")[2].partition(")")[0]
    if not name or Path(name).suffix:
        return Path(name) if name else None
    if (completed := Path(name + ending)).exists():
        raise InputError(f"{completed} already exists; choose it by its full name to replace it.")
    return completed


class ReusePanel:
    def __init__(
        self,
        viewer: Any,
        activity: Activity,
        form: SettingsForm,
        source: LayerChoice,
        marks: LayerChoice,
        apply: Callable[[Any], None],
    ) -> None:
        self.viewer, self.activity, self.form = viewer, activity, form
        self.source, self.marks = source, marks
        self.model: Any = None

        def action(text: str, tooltip: str, act: Callable[[], None]) -> Any:
            return button(text, tooltip, activity.reporting()(act))

        self.needing_model = [
            action("Save model…", "Save the last fitted model.", self.save_model),
            action(
                "Apply model",
                "Denoise the chosen layer with it, without fitting.",
                lambda: apply(self.model),
            ),
        ]
        self.native = column(
            action(
                "Save result…",
                "Save the selected or latest result, with its calibration.",
                self.save_result,
            ),
            row(
                action("Save settings…", "Save the settings as JSON.", self.save_settings),
                action("Load settings…", "Load settings from JSON.", self.load_settings),
            ),
            row(
                self.needing_model[0], action("Load model…", "Load a saved model.", self.load_model)
            ),
            self.needing_model[1],
            row(
                action(
                    "Copy as Python", "Copy the call that runs these settings.", self.copy_python
                ),
                action(
                    "Copy as command",
                    "Copy the command that runs them on the layer's file.",
                    self.copy_command,
                ),
            ),
        )
        self.keep(None)

    def keep(self, model: Any) -> None:
        self.model = model
        for each in self.needing_model:
            each.setEnabled(model is not None)

    def save_settings(self) -> None:
        settings = self.form.read()
        if path := ask_to_save(self.native, "Save settings", SETTINGS):
            settings.save(path, overwrite=True)
            self.activity.say(f"Saved {path}.")

    def load_settings(self) -> None:
        if path := ask_to_open(self.native, "Load settings", SETTINGS):
            self.form.show(Settings.load(path))
            self.activity.say(f"Loaded {path}.")

    def save_model(self) -> None:
        if path := ask_to_save(self.native, "Save model", MODEL):
            self.model.save(path, overwrite=True)
            self.activity.say(f"Saved {path}.")

    def load_model(self) -> None:
        def loading(path: Path) -> Generator[None, None, Any]:
            from ..model import load

            yield
            return load(path)

        def loaded(model: Any) -> None:
            self.keep(model)
            self.activity.say(f"Loaded {chosen}. Choose a layer and apply it.")

        if chosen := ask_to_open(self.native, "Load model", MODEL):
            self.activity.start(lambda _: loading(chosen), loaded)

    def save_result(self) -> None:
        layers = [*self.viewer.layers.selection, *reversed(list(self.viewer.layers))]
        layer = next((each for each in layers if RECORD_KEY in each.metadata), None)
        if layer is None:
            raise InputError("There is no result to save; denoise a layer first.")
        image = stored_result(layer)
        if path := ask_to_save(self.native, "Save result", RESULT):
            self.activity.start(
                lambda _: work().saving(image, path), lambda _: self.activity.say(f"Saved {path}.")
            )

    def copy_python(self) -> None:
        self._copy(reproduce.as_python(self._layer().name, self.form.read(), self._marks_name()))

    def copy_command(self) -> None:
        source, settings = Source.of(self._layer()), self.form.read()
        settings = settings.updated(axes=source.stack(settings).axes)
        noise = self.form.controls["noise"].value
        self._copy(reproduce.as_command(source.path, settings, noise, self._marks_name()))

    def _layer(self) -> Any:
        if self.source.layer is None:
            raise InputError("There is no image; open one first.")
        return self.source.layer

    def _marks_name(self) -> str | None:
        return None if self.marks.layer is None else str(self.marks.layer.name)

    def _copy(self, text: str) -> None:
        QApplication.clipboard().setText(text)
        self.activity.say(f"Copied: {text.splitlines()[-1]}")
