"""Denoise a microscopy image from that image alone."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .errors import InputError

if TYPE_CHECKING:
    from .analysis.noise_model import NoiseModel
    from .analysis.proposal import Proposal
    from .api import denoise, estimate_noise, fit, inspect, propose
    from .batch import denoise_folder
    from .files import denoise_file
    from .model import Model, load
    from .plugin.scripting import denoise_layer, denoise_layer_async
    from .report import Report
    from .settings import Settings

__version__ = "0.3.0"

# Imported on first use, so that napari can list the plugin without loading torch.
_HOMES = {
    "Model": "model",
    "NoiseModel": "analysis.noise_model",
    "Proposal": "analysis.proposal",
    "Report": "report",
    "Settings": "settings",
    "denoise": "api",
    "denoise_file": "files",
    "denoise_folder": "batch",
    "denoise_layer": "plugin.scripting",
    "denoise_layer_async": "plugin.scripting",
    "estimate_noise": "api",
    "fit": "api",
    "inspect": "api",
    "load": "model",
    "propose": "api",
}

__all__ = [
    "InputError",
    "Model",
    "NoiseModel",
    "Proposal",
    "Report",
    "Settings",
    "denoise",
    "denoise_file",
    "denoise_folder",
    "denoise_layer",
    "denoise_layer_async",
    "estimate_noise",
    "fit",
    "inspect",
    "load",
    "propose",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)


def __dir__() -> list[str]:
    return __all__
