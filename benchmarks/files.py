"""Runs real files through the command, checks what must survive, and draws each result."""

import time
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from napari_texdip import Settings, cli
from napari_texdip.files import stack_of
from napari_texdip.io.formats import open_images
from napari_texdip.stacks.stack import WHOLE

from .ledger import Ledger, parser

SHOWN = 220


def channels(image) -> np.ndarray:
    stack = stack_of(image, Settings())
    return np.array(
        [
            [stack.read(at, channel, WHOLE) for at in stack.positions]
            for channel in range(stack.channel_count)
        ],
        dtype=float,
    )


def check(source: Path, target: Path) -> dict:
    started = time.perf_counter()
    status = cli.main(["denoise", str(source), str(target), "--overwrite"])
    row = {"status": status, "seconds": round(time.perf_counter() - started, 1)}
    with open_images(source) as befores, open_images(target) as afters:
        kept, drift = [], []
        for before, after in zip(befores, afters, strict=True):
            kept += [before.axes == after.axes, before.data.shape == after.data.shape]
            kept += [before.describe() == after.describe()]
            for raw, clean in zip(channels(before), channels(after), strict=True):
                background = np.quantile(raw, 0.05)
                drift.append(abs((clean.mean() - background) / (raw.mean() - background) - 1))
    return row | {"kept": all(kept), "drift": round(float(max(drift)), 5)}


def draw(panels, source: Path, target: Path) -> None:
    with open_images(source) as befores, open_images(target) as afters:
        raw, clean = (
            each[-1, each.shape[1] // 2] for each in (channels(befores[0]), channels(afters[0]))
        )
    top, left = (max(0, side - SHOWN) // 2 for side in raw.shape)
    raw, clean = (each[top : top + SHOWN, left : left + SHOWN] for each in (raw, clean))
    limits, reach = np.quantile(raw, [0.002, 0.998]), 4 * np.std(raw - clean) or 1
    for axes, image, (low, high) in zip(
        panels, (raw, clean, raw - clean), (limits, limits, (-reach, reach)), strict=True
    ):
        axes.imshow(image, cmap="gray", vmin=low, vmax=high, interpolation="nearest")
    panels[0].set_title(source.name, fontsize=8, loc="left")


def main() -> None:
    options = parser(__doc__, "files.jsonl")
    options.add_argument("--out", type=Path, required=True, help="folder for results and pictures")
    args = options.parse_args()
    args.out.mkdir(exist_ok=True)
    ledger, sources = Ledger(args.results), sorted((args.data / "files").iterdir())
    for page in range(0, len(sources), 10):
        figure = Figure(figsize=(18, 15), layout="constrained")
        grid = figure.subplots(5, 6).reshape(10, 3)
        for axes in grid.flat:
            axes.set_axis_off()
        for source, panels in zip(sources[page:], grid, strict=False):
            target = args.out / f"{source.stem}.tif"
            ledger.measure({"file": source.name}, lambda pair=(source, target): check(*pair))
            draw(panels, source, target)
        figure.savefig(args.out / f"page-{page // 10 + 1}.png", dpi=90)
    print(ledger.frame().to_markdown(index=False))


if __name__ == "__main__":
    main()
