"""The tuned path. The CUDA tests skip without a GPU and need only torch and the core."""

from functools import partial

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

import napari_texdip as texdip
from napari_texdip.fitting import devices, loop
from napari_texdip.fitting.crops import Crops
from napari_texdip.fitting.methods import RECIPES
from napari_texdip.fitting.optimiser import Optimiser
from napari_texdip.fitting.prior import PriorFit
from napari_texdip.fitting.recorrupted import FilterFit
from napari_texdip.networks.gains import GainFilter
from napari_texdip.settings import METHODS

from .scenes import blobs, correlated, gain, gaussian, photons, rms

cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
CPU = torch.device("cpu")
CLEAN = blobs((128, 128))
NOISY = gaussian(CLEAN)


class HostTraffic(TorchDispatchMode):
    """Notes the operations that a CUDA graph cannot hold."""

    WAITING = ("_local_scalar_dense", "nonzero", "masked_select", "lift_fresh", "unique")

    def __init__(self):
        super().__init__()
        self.found = set()

    def __torch_dispatch__(self, function, types, arguments=(), keywords=None):
        self.found |= {name for name in self.WAITING if name in str(function)}
        return function(*arguments, **(keywords or {}))


@pytest.mark.parametrize("method", METHODS)
def test_a_step_never_waits_on_the_host(method):
    if method in RECIPES:
        target = torch.rand(1, 1, 64, 64)
        build = partial(RECIPES[method].network, 1, 8, 2)
        fit = PriorFit(build, RECIPES[method], target, torch.ones_like(target), 0)
    else:
        noises = [texdip.NoiseModel(variances=[1], correlation=[[1, 0.4]])]
        network, planes = GainFilter(noises, 2, 8, 1, True), np.ones((1, 3, 64, 64), np.float32)
        fit = FilterFit(network, Crops.measured(network, noises, planes, planes[:, :1] > 0, CPU), 0)
        fit.add_examples(2, 4)
    optimiser = Optimiser(fit.network.parameters(), 0.01, None if method in RECIPES else 0.01)
    optimiser._adam = lambda: None  # On a CPU, torch's own fused step reads its rate.
    with HostTraffic() as traffic:
        optimiser.step(fit.loss() if method in RECIPES else fit.loss(hold_out=True))
    assert not traffic.found


def test_bfloat16_keeps_the_noise_on_a_bright_signal(monkeypatch):
    settings = {"method": "texture-dip", "width": 8, "steps": 20, "device": "cpu"}
    noisy, results = NOISY[:48, :48] + 60_000, []
    for available in (False, True):
        monkeypatch.setattr(devices, "has_bfloat16", lambda _, answer=available: answer)
        results.append(texdip.denoise(noisy, **settings) - 60_000)
    assert rms(*results) > 0
    assert rms(results[1], CLEAN[:48, :48]) < 1.1 * rms(results[0], CLEAN[:48, :48])


@pytest.mark.parametrize("method", RECIPES)
def test_bfloat16_does_not_round_a_prior_s_grey_levels(method, monkeypatch):
    monkeypatch.setattr(devices, "has_bfloat16", lambda _: True)
    target = torch.rand(1, 1, 32, 32, generator=torch.Generator().manual_seed(0))
    build = partial(RECIPES[method].network, 1, 8, 2)
    output = PriorFit(build, RECIPES[method], target, torch.ones_like(target), 0).output()
    assert len(output.unique()) > 500


@cuda
@pytest.mark.parametrize("kind", ["white", "correlated", "colour", "movie"])
def test_cuda_is_as_good_as_the_cpu(kind):
    clean = {"colour": np.dstack([CLEAN] * 3), "movie": np.array([CLEAN] * 8)}.get(kind, CLEAN)
    noisy = clean + 10 * correlated(clean.shape, (0, 1)) if kind == "correlated" else photons(clean)
    on_cpu, on_gpu = (
        gain(texdip.denoise(noisy, device=device), noisy, clean) for device in ("cpu", "cuda")
    )
    assert on_gpu == pytest.approx(on_cpu, abs=0.3)


@cuda
@pytest.mark.parametrize("method", METHODS)
def test_a_graph_does_what_eager_steps_do(method, monkeypatch):
    settings = {"method": method, "width": 16, "steps": 60, "device": "cuda"}
    graphed = texdip.denoise(NOISY, **settings)
    monkeypatch.setattr(loop, "EAGER_STEPS", 10**9)
    assert rms(graphed, CLEAN) == pytest.approx(
        rms(texdip.denoise(NOISY, **settings), CLEAN), rel=0.25
    )


@cuda
def test_cuda_memory_is_released():
    texdip.denoise(NOISY, device="cuda", steps=10)
    before = torch.cuda.memory_allocated()
    for _ in range(5):
        texdip.denoise(NOISY, device="cuda", steps=10)
    assert torch.cuda.memory_allocated() <= before + 2**20


@cuda
def test_a_model_fitted_on_cuda_runs_on_the_cpu(tmp_path):
    model = texdip.fit(NOISY, device="cuda", effort="fast")
    model.save(tmp_path / "m.texdip")
    assert (
        rms(texdip.load(tmp_path / "m.texdip").apply(NOISY, device="cpu"), model.apply(NOISY))
        < 0.05
    )
