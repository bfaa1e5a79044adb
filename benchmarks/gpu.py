"""Runs the CUDA tests, then times the GPU path on generated data. Needs pytest, and no napari."""

import subprocess
import sys
import time
from functools import partial

import numpy as np
import torch

import napari_texdip as texdip
from napari_texdip import sample
from napari_texdip.networks.hourglass import Hourglass

STEPS = 1000


def timed(label: str, action) -> None:
    started = time.perf_counter()
    action()
    torch.cuda.synchronize()
    print(f"{label}: {time.perf_counter() - started:.2f} s", flush=True)


def plain_eager_loop(image: np.ndarray) -> None:
    """The paper's recipe as it is usually written, to measure the tuned path against."""
    network, code = Hourglass(1, 64, 2).cuda(), torch.rand(1, 64, *image.shape, device="cuda") / 10
    target = torch.tensor(image / image.max(), dtype=torch.float32, device="cuda")[None, None]
    optimiser, average = torch.optim.Adam(network.parameters(), 0.01), target.clone()
    for _ in range(STEPS):
        optimiser.zero_grad()
        output = network(code + torch.randn_like(code) / 30)
        torch.nn.functional.mse_loss(output, target).backward()
        optimiser.step()
        average.lerp_(output.detach(), 0.01)


def main() -> int:
    if not torch.cuda.is_available():
        sys.exit("There is no CUDA device.")
    status = subprocess.call([sys.executable, "-m", "pytest", "-q", "tests/test_devices.py"])
    print(torch.cuda.get_device_name(), "with torch", torch.__version__)
    image = sample.cells(512)
    timed("512², standard, cold", partial(texdip.denoise, image))
    for effort in ("fast", "standard", "best"):
        timed(f"512², {effort}, warm", partial(texdip.denoise, image, effort=effort))
    movie = np.random.default_rng(0).poisson(sample.cell_scene(512), (500, 512, 512)).astype("u2")
    timed("500 planes of 512²", partial(texdip.denoise, movie, axes="TYX"))
    tuned = partial(texdip.denoise, image, method="texture-dip", width=64, steps=STEPS)
    for run in ("cold", "warm"):
        timed(f"texture-dip, {STEPS} steps, {run}", tuned)
        timed(f"the same in a plain eager loop, {run}", partial(plain_eager_loop, image))
    return status


if __name__ == "__main__":
    sys.exit(main())
