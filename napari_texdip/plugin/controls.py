"""Controls, made from the settings model, and the small pieces that the panels share."""

from collections.abc import Callable, Iterable
from typing import Any

from magicgui.widgets import ComboBox, Container, LineEdit
from qtpy.QtCore import Qt
from qtpy.QtWidgets import (
    QComboBox,
    QHBoxLayout,
    QLabel,
    QPushButton,
    QSizePolicy,
    QVBoxLayout,
    QWidget,
)

from ..settings import Settings, choices_of

AUTOMATIC = "auto"
LABELS = {"dtype": "output type", "noise": "known noise"}


def text_label() -> QLabel:
    """Wraps, can be copied, and never reads a layer's or a file's name as HTML."""
    label = QLabel()
    label.setTextFormat(Qt.TextFormat.PlainText)
    label.setWordWrap(True)
    label.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    label.setMinimumWidth(1)
    return label


def button(text: str, tooltip: str, action: Callable[[], object]) -> QPushButton:
    made = QPushButton(text)
    made.setToolTip(tooltip)
    made.clicked.connect(lambda: action())
    return made


def _boxed(layout_type: Any, widgets: Iterable[Any]) -> QWidget:
    box = QWidget()
    layout = layout_type(box)
    layout.setContentsMargins(0, 0, 0, 0)
    for widget in widgets:
        layout.addWidget(getattr(widget, "native", widget))
    return box


def row(*widgets: Any) -> QWidget:
    return _boxed(QHBoxLayout, widgets)


def column(*widgets: Any) -> QWidget:
    return _boxed(QVBoxLayout, widgets)


def form(*controls: Any) -> Container:
    container = Container(widgets=controls)
    container.margins = (0, 0, 0, 0)
    for box in container.native.findChildren(QComboBox):  # A long name must not widen the dock.
        box.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
    for label in container.native.findChildren(QLabel):
        label.setMinimumWidth(110 if len(controls) > 1 else 40)
    return container


class Section(QWidget):
    """Folds `content` away under a title."""

    def __init__(self, title: str, content: QWidget) -> None:
        super().__init__()
        self.title, self.content = title, content
        self.header = QPushButton(checkable=True)
        self.header.setStyleSheet("text-align: left; background: transparent")
        self.header.toggled.connect(self._unfold)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.header)
        layout.addWidget(content)
        self._unfold(False)

    def _unfold(self, unfolded: bool) -> None:
        self.header.setText(f"{'▾' if unfolded else '▸'} {self.title}")
        self.content.setVisible(unfolded)


class LayerChoice(ComboBox):
    """Chooses among the viewer's layers. It holds their ids, so a removed layer is freed."""

    value: Any
    choices: Any

    def __init__(
        self,
        viewer: Any,
        label: str,
        tooltip: str,
        accepts: Callable[[Any], bool],
        none: str | None = None,
    ) -> None:
        def listed(_: Any) -> list[tuple[str, Any]]:
            layers = [
                (layer.name, str(layer.unique_id)) for layer in viewer.layers if accepts(layer)
            ]
            return layers if none is None else [(none, ""), *layers]

        self.viewer, self._listed = viewer, listed
        super().__init__(choices=listed, label=label, tooltip=tooltip)

    def relist(self) -> None:
        """Follow the layer list, and signal only if another layer is chosen now."""
        chosen = self.value
        with self.changed.blocked():
            self.choices = ()  # Or magicgui would keep a renamed layer's old name.
            self.choices = self._listed
            if chosen in self.choices:
                self.value = chosen
        if self.value != chosen:
            self.changed.emit(self.value)

    @property
    def layer(self) -> Any:
        return next(
            (each for each in self.viewer.layers if str(each.unique_id) == self.value), None
        )


def _control(name: str, schema: dict[str, Any]) -> Any:
    field = Settings.model_fields[name]
    common = {"name": name, "label": LABELS.get(name, name), "tooltip": field.description}
    limits = schema.get("anyOf", [schema])[0]
    numbers = range(limits.get("minimum", 0), limits.get("maximum", 0) + 1)
    if choices := choices_of(name) or (numbers if 1 < len(numbers) < 10 else ()):
        offered = [AUTOMATIC] * (field.default is None) + list(choices)
        return ComboBox(choices=offered, value=field.default or AUTOMATIC, **common)
    text = LineEdit(**common)
    text.native.setPlaceholderText(AUTOMATIC if field.default is None else str(field.default))
    return text


class SettingsForm:
    """One control for each field of `Settings`."""

    def __init__(self) -> None:
        schemas = Settings.model_json_schema()["properties"]
        self.controls = {name: _control(name, schemas[name]) for name in Settings.model_fields}
        self._loaded_noise: Any = None

    def read(self) -> Settings:
        values = {name: control.value for name, control in self.controls.items()}
        given = {name: value for name, value in values.items() if value not in (AUTOMATIC, "")}
        return Settings.parse(**({"noise": self._loaded_noise} | given))

    def show(self, settings: Settings) -> None:
        # A whole noise table does not fit a line of text.
        self._loaded_noise = settings.noise
        self.controls["noise"].native.setPlaceholderText(
            "as loaded" if settings.noise else AUTOMATIC
        )
        for name, control in self.controls.items():
            value = None if name == "noise" else getattr(settings, name)
            control.value = value or (AUTOMATIC if isinstance(control, ComboBox) else "")
