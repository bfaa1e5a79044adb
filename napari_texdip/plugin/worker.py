"""Jobs on napari's worker threads, one after another."""

import logging
from collections import deque
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import dataclass, field
from importlib import import_module
from threading import Event
from typing import Any

from napari.qt.threading import create_worker

from ..errors import InputError, explain

log = logging.getLogger("napari_texdip")


def _ignore(_: Any) -> None:
    return None


@dataclass(eq=False)
class Job:
    work: Callable[[Event], Generator[Any, None, Any]]
    """Runs in the worker. Its event asks it to stop and keep what there is."""
    on_result: Callable[[Any], object]
    on_error: Callable[[Exception], object]
    on_step: Callable[[Any], object] = _ignore
    layer_id: object = None
    stop: Event = field(default_factory=Event)
    cancelled: Event = field(default_factory=Event)
    """Once set, the work ends and none of the callbacks is called."""


def _load_torch() -> None:
    try:
        import_module("torch")
    except (ImportError, OSError) as error:
        raise InputError(
            f"PyTorch could not be loaded ({str(error).splitlines()[0]}); reinstall it or, "
            "on Windows, start napari from a script that imports torch first."
        ) from error


def _guarded(job: Job) -> Generator[Any, None, tuple[Callable[[Any], object], Any]]:
    """Errors come back as results: napari's worker swallows the RuntimeErrors that torch raises."""
    try:
        _load_torch()
        with closing(job.work(job.stop)) as work:
            while not job.cancelled.is_set():
                if (step := next(work)) is not None:
                    yield step
    except StopIteration as end:
        return job.on_result, end.value
    except Exception as error:
        log.debug("A job failed: %s", explain(error), exc_info=True)
        error.__context__ = error.__cause__ = None  # Their frames would keep the tensors alive.
        return job.on_error, error.with_traceback(None)
    return _ignore, None


class Runner:
    """Workers swap the process's warning handler while they run, so two must not overlap."""

    def __init__(self, on_change: Callable[[], object] = lambda: None) -> None:
        self.jobs: deque[Job] = deque()
        self.on_change = on_change

    def submit(self, job: Job) -> None:
        self.jobs.append(job)
        if len(self.jobs) == 1:
            self._start()
        self.on_change()

    def cancel(self) -> None:
        for job in self.jobs:
            job.cancelled.set()

    def close(self) -> None:
        self.on_change = lambda: None
        self.cancel()

    def _start(self) -> None:
        # napari keeps every worker that it made, so the slots must not hold on to the job.
        worker = create_worker(_guarded, self.jobs[0], _ignore_errors=True, _start_thread=False)
        worker.yielded.connect(lambda step: self._deliver(self.jobs[0].on_step, step))
        worker.returned.connect(lambda outcome: self._deliver(*outcome))
        worker.finished.connect(self._next)
        worker.start()

    def _deliver(self, callback: Callable[[Any], object], value: Any) -> None:
        job = self.jobs[0]
        if not job.cancelled.is_set():
            try:
                callback(value)
            except Exception as error:
                job.cancelled.set()
                job.on_error(error)

    def _next(self) -> None:
        self.jobs.popleft()
        while self.jobs and self.jobs[0].cancelled.is_set():
            self.jobs.popleft()
        if self.jobs:
            self._start()
        self.on_change()


SCRIPTS = Runner()
"""For jobs that belong to no widget."""
