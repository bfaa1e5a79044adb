"""The "Why this network" panel: what was measured, and the subnetwork that follows."""

from typing import Any

import numpy as np
import pyqtgraph as pg
from magicgui.widgets import ComboBox
from qtpy.QtCore import QPointF, QRectF
from qtpy.QtGui import QColor, QPainter, QPen
from qtpy.QtWidgets import QVBoxLayout, QWidget

from ..analysis.proposal import BLOCKS, FILTER_WIDTHS, Proposal
from ..analysis.texture import WIDTHS, calibration
from ..settings import DEFAULT_METHOD
from .controls import form, text_label

# Each has enough contrast on the dark and on the light theme.
INK, SIGNAL, NOISE, MARK = "#858b96", "#2f8fe0", "#d9742b", "#2fa46a"


def _plot(height: int) -> pg.PlotWidget:
    plot = pg.PlotWidget(background=None, enableMenu=False)
    plot.setFixedHeight(height)
    plot.setMouseEnabled(False, False)
    plot.hideButtons()
    for side in ("left", "bottom"):
        plot.getAxis(side).setPen(INK)
        plot.getAxis(side).setTextPen(INK)
        plot.getAxis(side).setStyle(maxTickLevel=0)
    plot.getAxis("left").setWidth(40)
    return plot


def _mark(plot: pg.PlotWidget, at: float, text: str, colour: str, height: float = 0.85) -> None:
    label = {"color": colour, "position": height}
    plot.addItem(pg.InfiniteLine(at, pen=pg.mkPen(colour, width=2), label=text, labelOpts=label))


class Diagram(QWidget):
    """One bar for each level: its height is the level's size, its thickness the network's width."""

    def __init__(self) -> None:
        super().__init__()
        self.proposal: Proposal | None = None
        self.setFixedHeight(70)

    def paintEvent(self, _: Any) -> None:
        if not (proposal := self.proposal):
            return
        levels = list(range(proposal.depth, -1, -1))
        if "decoder" not in proposal.method and proposal.method != "lipschitz-dip":
            levels = levels[:0:-1] + levels
        painter = QPainter(self)
        step, middle = self.width() / (len(levels) + 1), self.height() / 2
        painter.setPen(QPen(QColor(INK)))
        painter.drawLine(QPointF(step / 2, middle), QPointF(self.width() - step / 2, middle))
        thickness = min(0.7 * step, 4 + proposal.width / 4)
        for index, level in enumerate(levels, 1):
            height = (self.height() - 6) * 0.6**level
            bar = QRectF(index * step - thickness / 2, middle - height / 2, thickness, height)
            painter.fillRect(bar, QColor(SIGNAL))
        painter.end()


class WhyPanel(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.plan: Any = None
        self.fit = ComboBox(label="fit", tooltip="Each channel has its own noise and network.")
        self.fit.changed.connect(self._draw)
        self.chooser = form(self.fit)
        self.spectrum, self.score, self.variance = _plot(120), _plot(62), _plot(100)
        self.score.hideAxis("left")
        self.diagram = Diagram()
        self.captions = [text_label() for _ in range(4)]
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.chooser.native)
        pictures = (self.spectrum, self.score, self.variance, self.diagram)
        for caption, picture in zip(self.captions, pictures, strict=True):
            layout.addWidget(caption)
            layout.addWidget(picture)

    def show_plan(self, plan: Any) -> None:
        self.plan = plan
        groups = [planned.group for planned in plan.groups] if plan else []
        with self.fit.changed.blocked():
            self.fit.choices = [
                (f"{at + 1}: channel {', '.join(map(str, group.indices))}", at)
                for at, group in enumerate(groups)
            ]
        self.chooser.native.setVisible(len(groups) > 1)
        self._draw()

    def _draw(self) -> None:
        for each in (self.spectrum, self.score, self.variance, *self.captions):
            each.clear()
        planned = self.plan.groups[self.fit.value or 0] if self.plan else None
        self.diagram.proposal = planned and planned.proposal
        self.diagram.update()
        if planned is None:
            return
        spectrum, proposal = planned.spectrum, planned.proposal
        is_filter = proposal.method == DEFAULT_METHOD
        for power, colour in ((spectrum.power, SIGNAL), (spectrum.noise, NOISE)):
            self.spectrum.plot(
                spectrum.frequencies, 10 * np.log10(power + 1e-6), pen=pg.mkPen(colour, width=2)
            )
        self.spectrum.setXRange(0, 0.5)
        _mark(self.spectrum, spectrum.bandwidth, "bandwidth", MARK)

        edges = [0, *calibration().cuts, 2]
        for width, low, high in zip(WIDTHS, edges, edges[1:], strict=False):
            name = pg.TextItem(
                str(FILTER_WIDTHS[width] if is_filter else width), INK, anchor=(0.5, 0.5)
            )
            name.setPos((low + high) / 2, 0.25)
            self.score.addItem(name)
        for cut in calibration().cuts:
            self.score.addItem(pg.InfiniteLine(cut, pen=INK))
        self.score.setRange(xRange=(0, 2), yRange=(0, 1))
        _mark(self.score, proposal.score, "score", MARK, 0.75)

        for channel in planned.group.channels:
            levels = np.linspace(channel.levels.low, channel.levels.high, 100)
            self.variance.plot(levels, channel.noise.variance(levels), pen=pg.mkPen(NOISE, width=2))
        self.variance.setLimits(yMin=0)

        blocks = f" on blocks of {BLOCKS[proposal.scale][0]} pixels" * is_filter
        captions = (
            "Power of the image (blue) and its noise (orange) in dB, by cycles a pixel. "
            + "The bandwidth sets the scale and depth." * is_filter,
            "The texture score picks the width.",
            "Noise variance against intensity.",
            f"The network{blocks}: {proposal.describe()}.",
        )
        for label, caption in zip(self.captions, captions, strict=True):
            label.setText(caption)
