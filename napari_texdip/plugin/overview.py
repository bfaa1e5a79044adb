"""The line on what was found in the chosen layer, kept up to date off the GUI thread."""

from collections.abc import Callable
from typing import Any

from qtpy.QtCore import QTimer

from ..errors import explain
from ..progress import describe_duration
from ..settings import Settings
from .controls import Section, column, text_label
from .layers import Source
from .request import work
from .worker import Job, Runner


class Overview:
    def __init__(
        self, runner: Runner, layer: Callable[[], Any], settings: Callable[[], Settings]
    ) -> None:
        self.runner, self.layer, self.settings = runner, layer, settings
        self.line = text_label()
        self.plan: Any = None
        self.job: Job | None = None
        self.panel: Any = None
        self._holder = column()
        self.why = Section("Why this network", self._holder)
        self.why.header.toggled.connect(self._open_panel)
        # Waits out a burst of changes, such as a held arrow key.
        self._timer = QTimer(self.line, singleShot=True, interval=80, timeout=self._analyse)

    def refresh(self) -> None:
        """Drop the answer at once, so that it is never shown beside another layer."""
        self.cancel()
        self._show(None)
        if self.layer() is None:
            self.line.setText("Open an image, or try File > Open Sample > TexDIP.")
        else:
            self.line.setText("Measuring…")
            self._timer.start()

    def cancel(self) -> None:
        self._timer.stop()
        if self.job:
            self.job.cancelled.set()
        self.job = None

    def flush(self) -> None:
        """Queue a waiting analysis now, ahead of a run."""
        if self._timer.isActive():
            self._timer.stop()
            self._analyse()

    def _analyse(self) -> None:
        try:
            source, settings = Source.of(self.layer()), self.settings()
        except ValueError as error:
            self._fail(error)
            return
        self.job = Job(
            lambda _: work().analysing(source, settings), self._add_time, self._fail, self._show
        )
        self.runner.submit(self.job)

    def _fail(self, error: Exception) -> None:
        self.line.setText(explain(error))

    def _show(self, plan: Any) -> None:
        self.plan = plan
        if self.panel:
            self.panel.show_plan(plan)
        if plan is None:
            return
        report = plan.report()
        first, others = report.findings[0], len(report.findings) - 1
        text = f"{first.describe()} {first.note}".strip()
        if others:
            text = f"{others + 1} separate fits. The first: {text}"
        if len(report.axes) > 2:
            text = f"Axes {report.axes}{' (assumed)' * report.axes_assumed}. {text}"
        self.line.setText(text)

    def _add_time(self, expected: tuple[float, str]) -> None:
        seconds, device = expected
        self.line.setText(f"{self.line.text()} About {describe_duration(seconds)} on {device}.")

    def _open_panel(self) -> None:
        if self.panel is None:
            from .why import WhyPanel  # The plotting library is slow to import.

            self.panel = WhyPanel()
            self._holder.layout().addWidget(self.panel)
            self.panel.show_plan(self.plan)
