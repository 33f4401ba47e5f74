"""Starting jobs, and what a user can do to one."""

from contextlib import suppress

from msgspec.structs import replace
from sqlalchemy import Connection

from unshade import models
from unshade_orchestrator.errors import BusyError, WrongCallError
from unshade_orchestrator.jobs import moves, reservation
from unshade_orchestrator.jobs.lifecycle import clean_up, discard_windows
from unshade_orchestrator.jobs.listing import NAMED_PAGE
from unshade_orchestrator.jobs.preflight import Order
from unshade_orchestrator.jobs.request import has_own_model
from unshade_storage.ledger import (
    Ledger,
    LedgerUnreachableError,
    batches,
    jobs,
    lifecycle,
    outputs,
    schedule,
    tallies,
    workers,
)
from unshade_storage.ledger.jobs import Job
from unshade_storage.ledger.schema import OPEN, JobState, State
from unshade_storage.objects import StoreError
from unshade_worker import compatibility, settings
from unshade_worker.child import new_worker_id
from unshade_worker.spec import Spec


def start(ledger: Ledger, order: Order, runner: str | None = None) -> Job:
    """Create the job, for `runner` or for the cluster."""
    spec = order.spec
    for dest in (spec.dest.url, *(move.old.url for move in order.moves if move.is_gone)):
        _free(ledger, dest)
    with ledger.write() as db:
        for place in spec.places:
            outputs.add_destination(db, place.url, place.ignores_case)
        moves.follow(db, spec, order.moves)
        _register(db, runner)
        where = {"source": spec.source, "dest": spec.dest.url, "places": [place.url for place in spec.places]}
        terms = {"version": compatibility.version(), "priority": order.priority, "runner": runner}
        job = jobs.create(db, spec.stages, spec=spec.to_dict(), **where, **terms)
        for first in range(0, len(order.paths), NAMED_PAGE):
            lifecycle.add_paths(db, job.id, "asked", order.paths[first : first + NAMED_PAGE])
    try:
        reservation.hold(ledger, job)
    except (BusyError, StoreError):
        with ledger.write() as db:
            jobs.forget(db, job.id)
        raise
    return job


def identical_job(ledger: Ledger, order: Order) -> Job | None:
    """The cluster's running job that already does just what `order` asks."""
    with ledger.read() as db:
        job = jobs.holding(db, order.spec.dest.url)
        if job is None or job.runner or job.state != JobState.RUNNING or job.priority != order.priority:
            return None
        asked = [path for _, paths in lifecycle.path_pages(db, job.id, "asked") for path in paths]
    incidental: dict[str, object] = {"scratch_prefix": "", "surveys": {}, "original_folders": (), "recipe_file": None}
    same = replace(Spec.of(job.spec), **incidental) == replace(order.spec, **incidental) and asked == order.paths
    return job if same else None


def settle(ledger: Ledger, job_id: int | None) -> Job:
    """The job, marked as interrupted if it was a run whose process has died."""
    with ledger.read() as db:
        job = jobs.find_to_change(db, job_id)
        if not job.runner or job.cleaned or workers.runner(db, job.runner):
            return job
    interrupt(ledger, job, job.reason)
    with ledger.read() as db:
        return jobs.find(db, job.id)


def interrupt(ledger: Ledger, job: Job, reason: str | None) -> None:
    """End a run that has no processes any more. Their photos lose no attempt."""
    with ledger.write() as db:
        unfinished = schedule.batches_of_job(db, job.id)
        for batch in unfinished:
            batches.close(db, batch.id, batch.token)
        tallies.fold(db, job.runner)
        if unfinished:
            outputs.set_needs_sweep(db, job.places, True)
        jobs.end(db, job.id, JobState.INTERRUPTED, reason)
        jobs.change(db, job.id, cleaned=True)


def leave(ledger: Ledger, job_id: int, runner: str, reason: str | None) -> None:
    """Sign a run off once its processes have ended. If its job is unfinished, that is interrupted for `reason`."""
    with suppress(LedgerUnreachableError, StoreError):  # the next run takes the job over anyway
        with ledger.write() as db:
            job = jobs.find(db, job_id)
            workers.leave(db, runner)
        if not job.cleaned and job.runner == runner:
            interrupt(ledger, job, reason)
            clean_up(ledger, job)


def pause(ledger: Ledger, job_id: int | None) -> Job:
    job = _open_job(ledger, job_id, "paused")
    with ledger.write() as db:
        jobs.pause(db, job.id)
    return job


def cancel(ledger: Ledger, job_id: int | None) -> Job:
    job = _open_job(ledger, job_id, "cancelled", JobState.CANCELLED)
    with ledger.write() as db:
        jobs.end(db, job.id, JobState.CANCELLED)
    return job


def reopen(ledger: Ledger, job: Job, *, retry: bool) -> tuple[int, str | None]:
    """Set the job running again, with its failed photos if `retry`.

    Returns their number and, for a run whose process has ended, the runner that the caller must now be.
    """
    runner = new_worker_id() if job.runner and job.state not in OPEN else None
    if job.state not in OPEN:
        _free(ledger, job.dest)
        reservation.hold(ledger, job)
    with ledger.write() as db:
        job = jobs.find(db, job.id, lock=True)
        if job.state not in OPEN:
            _adopt(db, job)
        retried = jobs.restart(db, job, State.FAILED) if retry else 0
        _register(db, runner)
        jobs.reopen(db, job, runner or job.runner)
    return retried, runner


def forget(ledger: Ledger, job_id: int | None) -> Job:
    job = settle(ledger, job_id)
    if job.state in OPEN:
        raise WrongCallError(f"job {job.id} is {job.state}: first `unshade cancel {job.id}`")
    if not job.cleaned:
        with suppress(StoreError):
            clean_up(ledger, job)
    with suppress(StoreError):
        discard_windows(ledger, job)
    with ledger.write() as db:
        jobs.forget(db, job.id)
    return job


def _open_job(ledger: Ledger, job_id: int | None, wish: str, *also: JobState) -> Job:
    job = settle(ledger, job_id)
    if job.state not in (*OPEN, *also):
        raise WrongCallError(f"job {job.id} is {job.state}, so it cannot be {wish}")
    return job


def _adopt(db: Connection, job: Job) -> None:
    """A job that had ended goes on with this version, and with the weights that it ships."""
    spec = Spec.of(job.spec)
    own = {stage: digest for stage, digest in spec.models.items() if has_own_model(spec.recipe, stage)}
    shipped = spec.recipe.only(spec.recipe.methods.keys() - own.keys())
    renewed = replace(spec, models=own | models.versions(shipped)).to_dict()
    jobs.change(db, job.id, version=compatibility.version(), spec=renewed)


def _free(ledger: Ledger, dest: str) -> None:
    """Refuse a destination that another job holds, unless that job's process has died."""
    with ledger.read() as db:
        holder = jobs.holding(db, dest)
    if holder and settle(ledger, holder.id).state in OPEN:
        advice = f"`unshade resume {holder.id}`" if holder.state == JobState.PAUSED else "wait for it"
        raise BusyError(f"job {holder.id} is {holder.state} on {dest}: {advice}, or `unshade cancel {holder.id}`")


def _register(db: Connection, runner: str | None) -> None:
    """A run must be known to live from the moment that it has a job."""
    if runner:
        workers.report(db, runner, 0, (), settings.lease_seconds())
