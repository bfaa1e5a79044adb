"""The functions for scripts."""

import logging
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from .analysis.noise_model import NoiseModel
from .analysis.proposal import Proposal
from .errors import InputError
from .jobs import denoising, fitting
from .model import Model
from .planning import Plan
from .progress import run
from .report import Report
from .settings import Settings
from .stacks.output import prepare_output
from .stacks.stack import Stack
from .stacks.survey import survey

if TYPE_CHECKING:
    from distributed import Client

log = logging.getLogger("napari_texdip")


def _inputs(
    image: Any, inpaint: Any, settings: Settings | None, changes: dict[str, Any]
) -> tuple[Stack, Settings]:
    settings = (settings or Settings()).updated(**changes)
    return Stack.of(image, settings.axes, inpaint), settings


def denoise(
    image: Any,
    *,
    settings: Settings | None = None,
    inpaint: Any = None,
    out: Any = None,
    client: "Client | None" = None,
    progress: bool = False,
    on_report: Callable[[Report], object] | None = None,
    **changes: Any,
) -> Any:
    """Return `image` denoised, in its shape and units.

    Any field of `Settings` can be a keyword: `denoise(image, effort="fast", axes="ZCYX")`.
    `inpaint` marks pixels to replace, `out` is an array to fill, such as a Zarr array, and
    `client` spreads the tiles over a dask cluster.
    """
    stack, settings = _inputs(image, inpaint, settings, changes)
    out = prepare_output(stack, settings, out)
    report = run(denoising(Plan.make(stack, settings), out, client=client), progress).report
    log.info("%s", report)
    if on_report:
        on_report(report)
    return out


def fit(
    image: Any,
    *,
    settings: Settings | None = None,
    inpaint: Any = None,
    progress: bool = False,
    **changes: Any,
) -> Model:
    """Fit a model to `image`, to apply to it and to data like it."""
    return run(fitting(Plan.make(*_inputs(image, inpaint, settings, changes))), progress)


def inspect(image: Any, *, settings: Settings | None = None, **changes: Any) -> Report:
    """What `denoise` would find and fit, for every channel, without fitting."""
    return Plan.make(*_inputs(image, None, settings, changes)).report()


def propose(image: Any, method: str | None = None, *, channel: int = 0, **changes: Any) -> Proposal:
    """The network that `denoise` would fit to one channel."""
    if method:
        changes["method"] = method
    for finding in inspect(image, **changes).findings:
        if channel in finding.channels:
            return finding.proposal
    raise InputError(f"The image has no channel {channel} to denoise; `inspect` lists them.")


def estimate_noise(image: Any, *, axes: str | None = None) -> NoiseModel | tuple[NoiseModel, ...]:
    """The image's noise model; for several channels, one for each."""
    groups = survey(*_inputs(image, None, None, {"axes": axes}))
    noises = tuple(channel.measured for group in groups for channel in group.channels)
    return noises[0] if len(noises) == 1 else noises
