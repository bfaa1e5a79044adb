"""Opens the widget from the Plugins menu of a real window, denoises, and saves a screenshot."""

import argparse
import time
from pathlib import Path

import napari
from qtpy.QtWidgets import QApplication


def wait_until(condition, seconds: float = 300) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError
        QApplication.processEvents()
        time.sleep(0.005)


def open_from_menu(viewer):
    menu = viewer.window.plugins_menu
    menu.aboutToShow.emit()
    actions = [
        each for top in menu.actions() for each in (top.menu().actions() if top.menu() else [top])
    ]
    next(action for action in actions if "Denoise" in action.text()).trigger()
    return next(widget for name, widget in viewer.window.dock_widgets.items() if "TexDIP" in name)


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("picture", type=Path, nargs="?", default=Path("docs/images/widget.png"))
    options.add_argument("--image", type=Path, help="instead of the generated sample")
    options.add_argument("--theme", default="dark")
    options.add_argument("--open", nargs="*", default=["why"], help="the sections to unfold")
    options.add_argument("--effort", default="standard")
    args = options.parse_args()

    viewer = napari.Viewer()
    viewer.theme = args.theme
    viewer.window.resize(1366, 768)
    viewer.open(args.image) if args.image else viewer.open_sample("napari-texdip", "cells")
    widget = open_from_menu(viewer)
    widget.settings.controls["effort"].value = args.effort
    wait_until(lambda: "About" in widget.overview.line.text())
    for name in args.open:
        widget.sections[name].header.click()
    widget.denoise_button.click()
    wait_until(widget.denoise_button.isEnabled)
    grid = viewer.canvas.grid
    grid.enabled, grid.shape = True, (1, 2)
    settled = time.monotonic() + 1
    wait_until(lambda: time.monotonic() > settled)
    viewer.reset_view()
    viewer.screenshot(args.picture, canvas_only=False, flash=False)
    print(widget.overview.line.text(), widget.activity.status.text(), sep="\n")
    viewer.close()


if __name__ == "__main__":
    main()
