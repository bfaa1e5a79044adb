"""Denoises the sample, writes a before-and-after picture, and opens napari if it can."""

import argparse
import os
import sys
from pathlib import Path

import numpy as np
from PIL import Image

from . import denoise
from .sample import sample_data


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("picture", type=Path, nargs="?", default=Path("texdip-demo.png"))
    options.add_argument("--no-window", action="store_true")
    args = options.parse_args()
    ((noisy, look, _),) = sample_data()
    clean = denoise(noisy, progress=True, on_report=print)
    pair = np.interp(np.hstack([noisy, clean]), look["contrast_limits"], (0, 255))
    Image.fromarray(pair.round().astype(np.uint8)).save(args.picture)
    print(f"Before and after: {args.picture.resolve()}")

    display = (
        sys.platform != "linux" or os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
    )
    if display and not args.no_window:
        import napari

        viewer = napari.Viewer()
        viewer.add_image(noisy, **look)
        viewer.window.add_plugin_dock_widget("napari-texdip", "Denoise")
        viewer.add_image(clean, **(look | {"name": "cells denoised"}))
        viewer.layers.selection.active = viewer.layers[0]
        napari.run()


if __name__ == "__main__":
    main()
