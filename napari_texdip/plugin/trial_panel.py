"""Trying settings on a region before a long run."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from magicgui.widgets import ComboBox
from qtpy.QtWidgets import QHeaderView, QTableWidget, QTableWidgetItem

from ..analysis.proposal import FILTER_WIDTHS
from ..settings import DEFAULT_METHOD, METHODS, Settings
from .activity import Activity
from .controls import LayerChoice, button, column, form
from .layers import finest, kind_of
from .regions import visible_corners
from .request import Request, work

NOTHING, WIDTHS = "nothing", "other widths"


def variants(settings: Settings, comparison: str) -> list[Settings]:
    if comparison == NOTHING:
        return [settings]
    if comparison == WIDTHS:
        widths = FILTER_WIDTHS.values() if settings.method == DEFAULT_METHOD else FILTER_WIDTHS
        return [settings.updated(width=width) for width in widths]
    shared = settings.model_dump(include={"effort", "axes", "device", "seed", "steps"})
    return [settings, Settings.parse(method=comparison, **shared)]


class TrialPanel:
    def __init__(
        self,
        viewer: Any,
        activity: Activity,
        layer: Callable[[], Any],
        request: Callable[[Any], Request],
    ) -> None:
        self.viewer, self.activity, self.layer, self.request = viewer, activity, layer, request
        self.region = LayerChoice(
            viewer,
            "region",
            "What is on screen, or the last rectangle drawn on a Shapes layer.",
            lambda each: kind_of(each) == "shapes",
            none="what is visible",
        )
        self.comparison = ComboBox(
            choices=[NOTHING, WIDTHS, *METHODS], label="compare with", tooltip="Shown side by side."
        )
        self.reference = LayerChoice(
            viewer,
            "reference",
            "A clean image of the same shape, to score the trials against.",
            lambda each: kind_of(each) == "image",
            none="none",
        )
        self.button = button(
            "Try", "Fit the region alone, with the whole image's noise and network.", self.start
        )
        self.table = QTableWidget(0, 4, visible=False)
        self.table.setHorizontalHeaderLabels(["trial", "s", "PSNR", "SSIM"])
        self.table.setEditTriggers(QTableWidget.EditTrigger.NoEditTriggers)
        self.table.verticalHeader().hide()
        self.table.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        self.table.setFixedHeight(130)
        self._form = form(self.region, self.comparison, self.reference)
        self.native = column(self._form, self.button, self.table)

    def start(self) -> None:
        with self.activity.reporting():
            layer, clean = self.layer(), self.reference.layer
            corners = visible_corners(self.viewer, layer, self.region.layer)
            request = replace(self.request(layer), corners=corners)
            settings = variants(request.settings, self.comparison.value)
            reference = None if clean is None else finest(clean)
            self.activity.start(
                lambda stop: work().trials(request, settings, reference, stop),
                lambda trials: self._show(request, trials),
                layer,
            )

    def _show(self, request: Request, trials: list[Any]) -> None:
        source = request.source
        across = len(source.to_world) - 1
        self.table.setRowCount(len(trials))
        for index, trial in enumerate(trials):
            corner = list(trial.patch.corner)
            corner[across] += index * (trial.patch.values.shape[across] + 4)
            self.activity.add_patch(
                source, f"trial: {trial.label}", replace(trial.patch, corner=corner)
            )
            scores = (
                [f"{trial.scores[0]:.2f}", f"{trial.scores[1]:.3f}"] if trial.scores else ["", ""]
            )
            for at, text in enumerate([trial.label, f"{trial.seconds:.1f}", *scores]):
                self.table.setItem(index, at, QTableWidgetItem(text))
        self.table.show()
        others = " The others lie to its right, in the table's order." * (len(trials) > 1)
        self.activity.say(f"The trial lies on its region.{others}")
