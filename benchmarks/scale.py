"""Time and peak memory of the command as generated movies and planes grow."""

import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import tifffile

from napari_texdip import sample

from .datasets import Case
from .ledger import Ledger, parser
from .peers import score

SIDE = 512
FRAMES = 16


def recordings() -> tuple[np.ndarray, np.ndarray]:
    """The sample scene, and a few recordings of it to build large data from."""
    scene, rng = sample.cell_scene(SIDE), np.random.default_rng(0)
    photons = rng.poisson(scene, (FRAMES, SIDE, SIDE))
    noisy = rng.normal(sample.OFFSET + sample.GAIN * photons, sample.READ_NOISE)
    return sample.OFFSET + sample.GAIN * scene, noisy.round().astype(np.float32)


def write(path: Path, planes: int, side: int) -> None:
    frames = recordings()[1]
    if side == SIDE:
        pages = (frames[index % FRAMES] for index in range(planes))
        shape = (planes, side, side)
        tifffile.imwrite(
            path, pages, shape=shape, dtype="f4", bigtiff=True, metadata={"axes": "TYX"}
        )
    else:
        count = -(-side // SIDE)
        tiles = (frames[index % FRAMES].astype("u2") for index in range(count**2))
        tifffile.imwrite(
            path, tiles, shape=(side, side), dtype="u2", tile=(SIDE, SIDE), bigtiff=True
        )


def run_command(*arguments) -> dict:
    started = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", "napari_texdip", *map(str, arguments)])
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"texdip {arguments} failed")
    return {"seconds": round(time.perf_counter() - started, 1), "peak_mb": usage.ru_maxrss // 1024}


def measure(planes: int, side: int) -> dict:
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "in.tif")
        write(source, planes, side)
        size = {"input_mb": source.stat().st_size // 2**20}
        return size | run_command("denoise", source, Path(folder, "out.tif"), "--quiet")


def main() -> None:
    options = parser(__doc__, "scale.jsonl", data=False)
    options.add_argument("--planes", nargs="*", type=int, default=[1, 100, 400, 4000])
    options.add_argument("--sides", nargs="*", type=int, default=[5060, 16000])
    args = options.parse_args()
    ledger = Ledger(args.results)
    clean, frames = recordings()
    for index in range(2):
        key = {"what": "bm3d", "planes": 1, "side": SIDE, "frame": index}
        ledger.measure(key, partial(score, "bm3d", Case("", frames[index], clean, False)))
    for planes, side in [(n, SIDE) for n in args.planes] + [(1, side) for side in args.sides]:
        ledger.measure(
            {"what": "texdip", "planes": planes, "side": side}, partial(measure, planes, side)
        )
    print(ledger.frame().to_markdown(index=False))


if __name__ == "__main__":
    main()
