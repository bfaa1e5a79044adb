"""The Denoise dock widget."""

from dataclasses import replace
from typing import Any

from magicgui.widgets import CheckBox
from qtpy.QtCore import QEvent, Qt
from qtpy.QtWidgets import QFrame, QMainWindow, QOpenGLWidget, QScrollArea, QVBoxLayout, QWidget

from ..io.image import RECORD_KEY
from ..stacks.output import fits_in_memory
from ..stacks.stack import Stack
from .activity import Activity
from .controls import LayerChoice, Section, SettingsForm, button, column, form, row
from .layers import DERIVED, Source, add_outputs, is_pixels, kind_of
from .overview import Overview
from .regions import marked_pixels, visible_corners
from .request import Request, work
from .reuse_panel import ReusePanel, ask_to_save
from .trial_panel import TrialPanel


def _is_original(layer: Any) -> bool:
    """Whether selecting the layer says "denoise this": not for a result, nor for a painted mask."""
    ours = RECORD_KEY in layer.metadata or DERIVED in layer.metadata
    # napari opens files of 32- and 64-bit integers as labels.
    return not ours and (
        kind_of(layer) == "image" or (is_pixels(layer) and bool(layer.source.path))
    )


class DenoiseWidget(QWidget):
    def __init__(self, napari_viewer: Any) -> None:
        super().__init__()
        viewer = self.viewer = napari_viewer
        self.settings = SettingsForm()
        self.source = LayerChoice(
            viewer,
            "layer",
            "The image to denoise. It follows the selection; select several to denoise them all.",
            lambda layer: is_pixels(layer) and DERIVED not in layer.metadata,
        )
        self.marks = LayerChoice(
            viewer,
            "pixels to replace",
            "A Labels or Shapes layer. What it covers is thrown away and filled in from around it.",
            lambda layer: kind_of(layer) in ("labels", "shapes"),
            none="none",
        )
        self.removed = CheckBox(text="Add a layer of what was removed")
        self.uncertainty = CheckBox(text="Add a map of uncertainty")
        self.denoise_button = button(
            "Denoise", "Fit a network to the layer and add the result.", self.denoise
        )
        self.activity = Activity(viewer, self._enable)
        self.overview = Overview(
            self.activity.runner, lambda: self.source.layer, self.settings.read
        )
        self.trial = TrialPanel(viewer, self.activity, lambda: self.source.layer, self._request)
        self.reuse = ReusePanel(
            viewer, self.activity, self.settings, self.source, self.marks, self.denoise
        )
        self._lay_out()

        self.source.changed.connect(self.overview.refresh)
        for control in self.settings.controls.values():
            control.changed.connect(self.overview.refresh)
        self._listening = False
        self._listen(True)
        self.destroyed.connect(self.activity.runner.close)

    def _lay_out(self) -> None:
        others = dict(self.settings.controls)
        self._forms = (
            form(self.source),
            form(others.pop("effort")),
            form(*others.values(), self.marks),
        )
        self._forms[0].native.setMinimumWidth(240)
        self.denoise_button.setStyleSheet("font-weight: bold")
        buttons = row(self.denoise_button, self.activity.stop_button, self.activity.cancel_button)
        buttons.layout().setStretch(0, 2)
        self.sections = {
            "why": self.overview.why,
            "settings": Section("Settings", self._forms[2].native),
            "trial": Section("Try on a region", self.trial.native),
            "evidence": Section("Evidence", column(self.removed, self.uncertainty)),
            "reuse": Section("Save and reuse", self.reuse.native),
        }
        more = column(*self.sections.values())
        more.layout().addStretch()
        scroll = QScrollArea(widgetResizable=True)
        scroll.setFrameShape(QFrame.Shape.NoFrame)
        scroll.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        scroll.setWidget(more)
        top = (
            self._forms[0],
            self.overview.line,
            self._forms[1],
            buttons,
            self.activity.bar,
            self.activity.status,
        )
        layout = QVBoxLayout(self)
        layout.addWidget(column(*top))
        layout.addWidget(scroll, stretch=1)
        self.setMinimumWidth(320)

    def _listen(self, listening: bool) -> None:
        if listening == self._listening:
            return
        self._listening = listening
        layers = self.viewer.layers
        for emitter, slot in (
            (layers.events.inserted, self._list_layers),
            (layers.events.removing, self._enter_canvas_context),
            (layers.events.removed, self._on_removed),
            (layers.events.renamed, self._list_layers),
            (layers.events, self._on_layer_event),
            (layers.selection.events.changed, self._follow),
        ):
            (emitter.connect if listening else emitter.disconnect)(slot)
        if listening:
            self._list_layers()
            self._follow()
            self.overview.refresh()
        else:
            self.overview.cancel()
            self.activity.close()

    def event(self, event: QEvent) -> bool:
        # Closing a dock only takes the widget out of it, and stops no worker.
        if event.type() in (QEvent.Type.ParentChange, QEvent.Type.Show):
            self._listen(self.parent() is not None or self.isVisible())
        elif event.type() == QEvent.Type.Close:
            self._listen(False)
        return bool(super().event(event))

    def _list_layers(self) -> None:
        for choice in (self.source, self.marks, self.trial.region, self.trial.reference):
            choice.relist()
        self.activity.refresh()

    def _follow(self) -> None:
        selected = [
            str(layer.unique_id) for layer in self.viewer.layers.selection if _is_original(layer)
        ]
        if selected and self.source.value not in selected and selected[0] in self.source.choices:
            self.source.value = selected[0]

    def _enter_canvas_context(self) -> None:
        """napari frees a layer's shaders in whichever OpenGL context is current.

        If that is not the canvas's, Mesa crashes after two removals: a layer, then its preview.
        """
        window = self.window().parentWidget() or self.window()  # A floating dock is a window too.
        centre = window.centralWidget() if isinstance(window, QMainWindow) else None
        if centre and (canvas := centre.findChild(QOpenGLWidget)):
            canvas.makeCurrent()

    def _on_removed(self, event: Any) -> None:
        self.activity.cancel(event.value, "Cancelled, because the layer was removed.")
        self._list_layers()

    def _on_layer_event(self, event: Any) -> None:
        if event.type != "data":
            return
        layer = self.viewer.layers[event.index]
        self.activity.cancel(
            layer, "Cancelled, because the layer's data changed; denoise it again."
        )
        if str(layer.unique_id) == self.source.value:
            self.overview.refresh()

    def _enable(self, busy: bool) -> None:
        ready = not busy and self.source.layer is not None
        self.denoise_button.setEnabled(ready)
        self.trial.button.setEnabled(ready)
        self.reuse.native.setEnabled(not busy)

    def _request(self, layer: Any) -> Request:
        self.overview.flush()
        marks = self.marks.layer
        return Request(
            Source.of(layer),
            self.settings.read(),
            None if marks is None else marked_pixels(marks, layer),
        )

    def denoise(self, model: Any = None) -> None:
        """Denoise the chosen layer, or every selected one if it is among them."""
        if self.activity.jobs or self.source.layer is None:
            return
        selected = [
            each
            for each in self.viewer.layers
            if each in self.viewer.layers.selection and _is_original(each)
        ]
        with self.activity.reporting():
            for layer in selected if self.source.layer in selected else [self.source.layer]:
                self._start(layer, model)

    def _start(self, layer: Any, model: Any) -> None:
        request = replace(
            self._request(layer),
            model=model,
            corners=visible_corners(self.viewer, layer),
            removed=self.removed.value,
            uncertainty=self.uncertainty.value,
        )
        if not fits_in_memory(Stack(request.source.data, ""), request.settings):
            store = ask_to_save(
                self, "The result is too large for memory: choose a store", "OME-Zarr (*.ome.zarr)"
            )
            if store is None:
                return
            request = replace(request, store=store, overwrite=True)

        def add(result: Any) -> None:
            preview = self.activity.take_preview()
            add_outputs(self.viewer, request.source, layer.name, result, preview)
            self.reuse.keep(result.model)
            report = result.report
            notes = dict.fromkeys(finding.note for finding in report.findings if finding.note)
            lines = [
                f"Done in {report.seconds:.1f} s.",
                *notes,
                report.verdict,
                *report.counts.describe(),
            ]
            self.activity.say(" ".join(lines))

        self.activity.start(lambda stop: work().running(request, stop), add, layer, request.source)
