"""`unshade run` for Python programs."""

import logging
import os
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, fields
from typing import Any

from unshade.recipe import Recipe
from unshade_orchestrator.errors import OutageError, WrongCallError
from unshade_orchestrator.jobs import control, preflight, webhook
from unshade_orchestrator.jobs.request import Request
from unshade_orchestrator.runners import background
from unshade_storage.ledger import Ledger, jobs, results
from unshade_storage.ledger.schema import JobState, State
from unshade_worker import settings
from unshade_worker.child import new_worker_id

__all__ = ["FileResult", "OutageError", "WrongCallError", "process_folder"]

_Where = str | os.PathLike[str]
_LOOK_EVERY = 0.2


@dataclass(frozen=True)
class FileResult:
    """What became of one file, as in `unshade results`. `path` and `output` are relative to the source and `dest`."""

    path: str
    state: str
    reason: str | None
    error: str | None
    notes: list[str] | None
    output: str | None
    shadow_share: float | None
    highlight_share: float | None
    confidence: float | None


def process_folder(
    source: _Where | Sequence[_Where],
    dest: _Where,
    recipe: Recipe | str = "default",
    *,
    workers: int | None = None,
    **options: Any,
) -> Generator[FileResult, None, None]:
    """Do what `unshade run` does, and yield each file's result while the job goes on.

    `recipe` may be a preset's name. `options` are the command's, such as `save_masks="masks"`. The job starts when the
    first result is asked for, and closing the generator stops it. Raises `OutageError` if it stops short by itself.
    """
    if workers is not None and workers < 1:
        raise WrongCallError(f"workers must be 1 or more, not {workers}")
    sources = tuple(os.fspath(each) for each in ([source] if isinstance(source, str | os.PathLike) else source))
    options = {name: _plain(name, value) for name, value in options.items()}
    chosen: dict[str, Any] = {"recipe" if isinstance(recipe, Recipe) else "preset": recipe}
    chosen = {} if recipe == "default" else chosen  # as on the command line, the default is no choice
    request = Request(sources=sources, dest=os.fspath(dest), dest_is_sure=True, **chosen, **options)
    with closing(Ledger(settings.database_url())) as ledger:
        job = control.start(ledger, preflight.prepare(request, ledger), new_worker_id())
        try:
            with background.running(ledger, job, workers) as process:
                yield from _followed(ledger, job.id, lambda: process.poll() is None)
        finally:
            if failure := webhook.after_run(ledger, job.id):
                logging.getLogger("unshade").warning(failure)
        with ledger.read() as db:
            job = jobs.find(db, job.id)
    if job.state != JobState.DONE:
        raise OutageError(f"job {job.id} is {job.state}{f': {job.reason}' if job.reason else ''}")


def _plain(name: str, value: object) -> object:
    if name in ("staged", "priority"):
        raise TypeError(f"{name} is an option of `unshade submit` alone")
    if name in ("watch", "for_cluster"):
        raise TypeError(f"{name} is no option of process_folder")
    if name in ("include", "exclude") and isinstance(value, str):
        return (value,)
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _followed(ledger: Ledger, job_id: int, is_running: Callable[[], bool]) -> Iterator[FileResult]:
    """The files in the order of the listing, and then those that it found up to date."""
    last = 0
    while True:
        running, before = is_running(), last
        with ledger.read() as db:
            page = results.after(db, job_id, last)
        for number, row in page:
            if row["state"] not in (State.PENDING, State.ACTIVE):
                yield _result(row)
            elif running:
                break
            last = number
        if last == before:
            if not running:
                break
            time.sleep(_LOOK_EVERY)
    last = 0
    while current := _current_page(ledger, job_id, last):
        last, rows = current
        yield from map(_result, rows)


def _current_page(ledger: Ledger, job_id: int, after: int) -> tuple[int, list[dict[str, Any]]] | None:
    """No transaction stays open while the caller has a result."""
    with ledger.read() as db:
        return next(results.current_pages(db, job_id, after), None)


def _result(row: dict[str, Any]) -> FileResult:
    return FileResult(**{field.name: row[field.name] for field in fields(FileResult)})
