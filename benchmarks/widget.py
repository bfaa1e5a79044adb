"""How quickly the widget answers, in a real window. Run it with a display, or under xvfb-run."""

import time
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import patch

import napari
import numpy as np
from qtpy.QtCore import QEventLoop, QTimer

import napari_texdip as texdip
from napari_texdip import sample


def wait(condition) -> tuple[float, float]:
    """The seconds until `condition` holds, and the longest that the window stalled meanwhile."""
    loop, timer, ticks = QEventLoop(), QTimer(interval=10), [time.perf_counter()]

    def tick() -> None:
        ticks.append(time.perf_counter())
        if condition():
            loop.quit()

    timer.timeout.connect(tick)
    timer.start()
    loop.exec()
    timer.stop()
    return ticks[-1] - ticks[0], float(np.diff(ticks).max())


def main() -> None:
    viewer = napari.Viewer()
    viewer.window.resize(1366, 768)
    started = time.perf_counter()
    _, widget = viewer.window.add_plugin_dock_widget("napari-texdip", "Denoise")
    seconds = {"open the widget": time.perf_counter() - started}
    small = sample.cells(512)
    # Loads torch, off the window's thread as a click does.
    with ThreadPoolExecutor(1) as pool:
        pool.submit(lambda: texdip.denoise(small[:64, :64], steps=1)).result()

    def found() -> str:
        return widget.overview.line.text()

    viewer.add_image(
        np.random.default_rng(0).poisson(np.tile(sample.cell_scene(512), (4, 4))).astype("u2")
    )
    seconds["proposal for 2048²"] = wait(lambda: "Texture" in found())[0]
    wait(lambda: "About" in found())
    print(found())
    widget.denoise_button.click()
    seconds["first preview"], seconds["longest stall until then"] = wait(
        lambda: len(viewer.layers) > 1
    )
    seconds["longest stall from then to the result"] = wait(widget.denoise_button.isEnabled)[1]
    print(widget.activity.status.text())

    widget.denoise_button.click()
    wait(lambda: len(viewer.layers) > 2)
    widget.activity.stop_button.click()
    seconds["Stop to the end of the fit"] = wait(
        lambda: "Fitting" not in widget.activity.status.text()
    )[0]
    seconds["and on to its 2048² layer"] = wait(widget.denoise_button.isEnabled)[0]

    viewer.layers.clear()
    viewer.add_image(small)
    wait(lambda: "About" in found())
    print(found())

    def run() -> float:
        widget.denoise_button.click()
        taken = wait(widget.denoise_button.isEnabled)[0]
        viewer.layers.pop()
        return taken

    runs = []
    for _ in range(5):  # In turns, because a machine's speed drifts.
        previewed = run()
        with patch("napari_texdip.plugin.widget.visible_corners", return_value=None):
            runs.append((previewed, run()))
    seconds["512² with previews"], seconds["512² without"] = np.median(runs, axis=0)
    for name, value in seconds.items():
        print(f"{name}: {value:.2f} s")
    viewer.close()


if __name__ == "__main__":
    main()
