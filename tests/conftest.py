import os

import numpy as np
import pytest
import torch

if "PYTEST_XDIST_WORKER" in os.environ:
    torch.set_num_threads(1)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def plugins(npe2pm):
    """This plugin and napari's own readers, and nothing else that is installed."""
    from npe2 import PluginManifest

    for name in ("napari", "napari-texdip"):
        npe2pm.register(PluginManifest.from_distribution(name))
