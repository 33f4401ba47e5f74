"""The leased work around a job's photos: listing them first, and cleaning up last."""

import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from sqlalchemy import Connection, and_, delete, exists, insert, or_, select, update

from unshade_storage.ledger import bulk
from unshade_storage.ledger import jobs as job_table
from unshade_storage.ledger.columns import Now, now
from unshade_storage.ledger.errors import LeaseLostError
from unshade_storage.ledger.jobs import Job
from unshade_storage.ledger.schema import OPEN, JobState, State, batches, jobs, path_lists, photos, spans

ListKind = Literal["asked", "current"]
"""The paths that a job was asked for, and those that it found up to date and therefore keeps no row for."""

_BUSY = exists().where(spans.c.job_id == jobs.c.id, spans.c.pending > 0)


class Listed(NamedTuple):
    """A file that needs a row: pending, or with the result that its name alone decides."""

    path: str
    size: int
    state: State = State.PENDING
    error: str | None = None


_LISTED = tuple(photos.c[name] for name in ("job_id", "stage", *Listed._fields))


def take(db: Connection, token: str, lease: float, runner: str | None) -> Job | None:
    """Lease a job that is to be listed or cleaned up: the `runner`'s own, or one of the cluster's."""
    in_batches = exists().where(batches.c.job_id == jobs.c.id)
    due = or_(
        and_(jobs.c.state == JobState.RUNNING, or_(~jobs.c.listed, ~_BUSY)),
        and_(jobs.c.state == JobState.CANCELLED, ~in_batches),
    )
    free = select(jobs).where(~jobs.c.cleaned, jobs.c.runner == runner, jobs.c.lease_until < Now(), due)
    job = db.execute(
        free.order_by(jobs.c.lease_until).limit(1).with_for_update(key_share=True, skip_locked=True)
    ).first()
    if job is not None:
        job_table.change(db, job.id, lease_token=token, lease_until=Now() + lease)
    return job


def unfinished(db: Connection, runner: str | None) -> Sequence[Job]:
    """The `runner`'s job, or the cluster's jobs, if open and with files yet to write."""
    mine = select(jobs).where(~jobs.c.cleaned, jobs.c.runner == runner, jobs.c.state.in_(OPEN))
    return db.execute(mine.where(or_(~jobs.c.listed, _BUSY))).all()


def renew(db: Connection, token: str, job_ids: Sequence[int], lease: float) -> None:
    if job_ids:
        held = select(jobs.c.id).where(jobs.c.id.in_(job_ids), jobs.c.lease_token == token)
        free = held.with_for_update(key_share=True, skip_locked=True)
        db.execute(update(jobs).where(jobs.c.id.in_(free)).values(lease_until=Now() + lease))


def release(db: Connection, job_id: int, token: str, delay: float = 0) -> None:
    held = update(jobs).where(jobs.c.id == job_id, jobs.c.lease_token == token)
    db.execute(held.values(lease_token=None, lease_until=Now() + delay if delay else 0))


def add_page(
    db: Connection, job_id: int, token: str, files: Sequence[Listed], current: Sequence[str], position: str | None
) -> JobState:
    """Record a page together with the listing's `position`, so that it is recorded once. Returns the job's state."""
    job = _held(db, job_id, token)
    results = Counter[str](file.state for file in files)
    pending = {}
    if files:
        first = db.execute(select(spans.c.stage).where(spans.c.job_id == job_id, spans.c.position == 0)).scalar_one()
        rows = bulk.parameter(_LISTED, ((job_id, first, *file) for file in files))
        db.execute(insert(photos).from_select(_LISTED, select(bulk.table(db.dialect.name, _LISTED))), rows)
        pending[first] = results.pop(State.PENDING, 0)
    if current:
        add_paths(db, job_id, "current", current)
        results[State.CURRENT] += len(current)
    job_table.tally(db, job, results, pending)
    job_table.change(db, job_id, listing_token=position, listed=position is None)
    if job.reason and job.state == JobState.RUNNING and job.not_before < now(db):
        job_table.change(db, job_id, reason=None)
    return JobState(job.state)


def finish(db: Connection, job_id: int, token: str) -> None:
    """End a job that has been cleaned up, unless it was paused or given more to do meanwhile."""
    job = _held(db, job_id, token)
    busy = db.scalar(select(exists().where(spans.c.job_id == job_id, spans.c.pending > 0)))
    if job.state == JobState.CANCELLED:
        job_table.change(db, job_id, cleaned=True)
    elif job.state == JobState.RUNNING and not busy:
        db.execute(delete(batches).where(batches.c.job_id == job_id))  # they hold nothing
        job_table.change(db, job_id, cleaned=True)
        job_table.end(db, job_id, JobState.DONE)
    release(db, job_id, token)


def add_paths(db: Connection, job_id: int, kind: ListKind, paths: Sequence[str]) -> None:
    packed = zlib.compress("\0".join(paths).encode(errors="surrogatepass"), 1)
    db.execute(insert(path_lists), {"job_id": job_id, "kind": kind, "paths": packed})


def path_pages(db: Connection, job_id: int, kind: ListKind, after: int = 0) -> Iterator[tuple[int, list[str]]]:
    """The lists of paths that follow the list `after`, each with its id."""
    lists = select(path_lists.c.id, path_lists.c.paths).where(path_lists.c.job_id == job_id, path_lists.c.kind == kind)
    while row := db.execute(lists.where(path_lists.c.id > after).order_by(path_lists.c.id).limit(1)).first():
        after = row.id
        yield row.id, zlib.decompress(row.paths).decode(errors="surrogatepass").split("\0")


def _held(db: Connection, job_id: int, token: str) -> Job:
    held = select(jobs).where(jobs.c.id == job_id, jobs.c.lease_token == token)
    job = db.execute(held.with_for_update(key_share=True)).first()
    if job is None:
        raise LeaseLostError(f"job {job_id} is now in other hands")
    return job
