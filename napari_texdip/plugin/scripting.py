"""Denoising a layer from a script."""

from concurrent.futures import Future
from pathlib import Path
from threading import Event
from typing import Any

from ..progress import run
from ..settings import Settings
from .layers import Source, add_outputs
from .regions import marked_pixels
from .request import Request, work


def _request(
    layer: Any,
    settings: Settings | None = None,
    inpaint: Any = None,
    store: Any = None,
    **keywords: Any,
) -> Request:
    own = ("model", "overwrite", "out", "client", "removed", "uncertainty")
    extras = {name: keywords.pop(name) for name in own if name in keywords}
    settings = (settings or Settings()).updated(**keywords)
    source = Source.of(layer)
    return Request(
        source, settings, marked_pixels(inpaint, layer), store=store and Path(store), **extras
    )


def denoise_layer(
    viewer: Any, layer: Any, *, progress: bool = False, on_report: Any = None, **keywords: Any
) -> Any:
    """Denoise `layer`, add the result to `viewer` and return it.

    Takes the keywords of `denoise`, where `inpaint` may be a Labels or Shapes layer, and also
    a `model` to apply, a Zarr `store` for the result, and `removed` and `uncertainty`.
    """
    request = _request(layer, **keywords)
    steps = work().running(request, Event())
    result = run(steps, progress)
    if on_report:
        on_report(result.report)
    return add_outputs(viewer, request.source, layer.name, result)


def denoise_layer_async(viewer: Any, layer: Any, **keywords: Any) -> Future[Any]:
    """Like `denoise_layer`, in a worker thread. The future holds the layer; cancelling it stops."""
    from .worker import SCRIPTS, Job

    request = _request(layer, **keywords)
    future: Future[Any] = Future()
    job = Job(
        lambda stop: work().running(request, stop),
        lambda result: future.set_result(add_outputs(viewer, request.source, layer.name, result)),
        future.set_exception,
    )
    future.add_done_callback(lambda _: job.cancelled.set())
    SCRIPTS.submit(job)
    return future
