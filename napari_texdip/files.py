"""From file to file."""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from .errors import InputError
from .io.atomic import refuse_existing
from .io.formats import create_images, open_images
from .io.image import Image
from .jobs import denoising
from .model import Model
from .planning import Plan
from .progress import Work, run, within
from .report import Report
from .settings import Settings
from .stacks.stack import Stack

if TYPE_CHECKING:
    from distributed import Client


def stack_of(image: Image, settings: Settings, inpaint: Any = None) -> Stack:
    stack = Stack.of(image.data, settings.axes or image.axes, inpaint)
    return replace(stack, assumed=not (settings.axes or image.labelled))


def recorded(image: Image, report: Report) -> Image:
    """`image` with the axes and the report of its result."""
    record = report.model_dump(mode="json") | {"channel_names": list(image.channel_names)}
    return replace(image, axes=report.axes, record=record)


def stored_type(target: Path, image: Image, stack: Stack, settings: Settings) -> np.dtype[Any]:
    if target.suffix.lower() == ".png":
        from .io.png import output_type

        return output_type(image, settings.dtype)
    return stack.output_type(settings.dtype)


def denoising_file(
    source: Path,
    target: Path,
    settings: Settings,
    model: Model | None = None,
    inpaint: Any = None,
    overwrite: bool = False,
    client: "Client | None" = None,
) -> Work[list[Report]]:
    if source.exists() and target.exists() and target.samefile(source):
        raise InputError(f"{target} is the input itself; give the result another name.")
    refuse_existing(target, overwrite)
    if model:
        settings = model.settings_for(settings)
    with open_images(source) as images:
        stacks = [stack_of(image, settings, inpaint) for image in images]
        dtypes = [stored_type(target, *pair, settings) for pair in zip(images, stacks, strict=True)]
        plans: Sequence[Plan] = [] if model else [Plan.make(stack, settings) for stack in stacks]
        # The header is written before the pixels, so it holds the plan and not the outcome.
        headers = [model.header(stack, settings) for stack in stacks if model]
        headers += [plan.report() for plan in plans]
        results = [recorded(*pair) for pair in zip(images, headers, strict=True)]
        reports = []
        with create_images(target, results, dtypes, overwrite) as sinks:
            for index, sink in enumerate(sinks):
                stretch = index / len(sinks), 1 / len(sinks)
                if model:
                    work = model.applying(stacks[index], settings, sink, client)
                    reports.append((yield from within(work, *stretch)))
                else:
                    fitted = yield from within(
                        denoising(plans[index], sink, client=client), *stretch
                    )
                    reports.append(fitted.report)
    return reports


def denoise_file(
    source: str | PathLike[str],
    target: str | PathLike[str],
    *,
    settings: Settings | None = None,
    model: Model | None = None,
    inpaint: Any = None,
    overwrite: bool = False,
    client: "Client | None" = None,
    progress: bool = False,
    **changes: Any,
) -> list[Report]:
    """Denoise every series of `source` into `target`, in bounded memory; return their reports."""
    settings = (settings or Settings()).updated(**changes)
    work = denoising_file(Path(source), Path(target), settings, model, inpaint, overwrite, client)
    return run(work, progress)
