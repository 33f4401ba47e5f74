"""A job's life: created, paused, resumed, retried, ended and forgotten."""

import getpass
import os
import socket
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import Connection, Row, bindparam, delete, exc, func, insert, or_, select, update

from unshade_storage.ledger.columns import Now
from unshade_storage.ledger.errors import LedgerError
from unshade_storage.ledger.schema import (
    OPEN,
    JobState,
    State,
    batches,
    jobs,
    path_lists,
    photos,
    spans,
    tallies,
    windows,
)

Job = Row[*tuple[Any, ...]]
"""A row of `jobs`."""

_TERMS = select(*jobs.c["id", "state", "version", "spec"]).where(jobs.c.id == bindparam("id"))


class DestinationBusyError(LedgerError):
    """Another job holds the destination."""


def create(db: Connection, stages: Sequence[str], **columns: Any) -> Job:
    """A running job whose photos pass through the queues `stages`."""
    new = insert(jobs).values(state=JobState.RUNNING, created_at=Now(), owner=user(), **columns)
    try:
        job = db.execute(new.returning(jobs)).one()
    except exc.IntegrityError:
        raise DestinationBusyError(f"another job has just started on {columns['dest']}") from None
    rows = [{"job_id": job.id, "stage": stage, "position": i, "pending": 0} for i, stage in enumerate(stages)]
    db.execute(insert(spans), rows)
    return job


def find(db: Connection, job_id: int | None, *, lock: bool = False) -> Job:
    """The job of that id; or this user's latest, or else anyone's. With `lock`, it stays so until the commit."""
    if job_id is None:
        job_id = _latest_own(db) or db.scalar(select(func.max(jobs.c.id)))
    if job_id is None:
        raise LedgerError("there are no jobs yet")
    query = select(jobs).where(jobs.c.id == min(max(job_id, 0), 2**62))
    job = db.execute(query.with_for_update(key_share=True) if lock else query).first()
    if job is None:
        raise LedgerError(f"there is no job {job_id}")
    return job


def terms(db: Connection, job_id: int) -> Job:
    """What a worker needs of the job, for each batch."""
    return db.execute(_TERMS, {"id": job_id}).one()


def find_to_change(db: Connection, job_id: int | None) -> Job:
    """Like `find`, but someone else's job has to be named."""
    job = find(db, job_id)
    if job_id is None and job.id != _latest_own(db):
        whose = f"is {job.owner}'s" if job.owner else "has no recorded owner"
        raise LedgerError(f"{user()} has started no job: give a job's number. The latest, {job.id}, {whose}")
    return job


def user() -> str:
    """With the host, since many people are `root` or `ubuntu`."""
    try:
        name = getpass.getuser()
    except (KeyError, OSError):  # a container may run under an id that has no name
        name = str(os.getuid())
    return f"{name}@{socket.gethostname()}"


def exists(db: Connection, job_id: int, created_at: float) -> bool:
    return bool(db.scalar(select(jobs.c.created_at).where(jobs.c.id == job_id)) == created_at)


def sources(db: Connection) -> Sequence[str]:
    return db.scalars(select(jobs.c.source).distinct()).all()


def of_source(db: Connection, source: str) -> Sequence[Job]:
    return db.execute(select(jobs).where(jobs.c.source == source)).all()


def latest_on(db: Connection, dest: str) -> Job | None:
    return db.execute(select(jobs).where(jobs.c.dest == dest).order_by(jobs.c.id.desc()).limit(1)).first()


def holding(db: Connection, dest: str) -> Job | None:
    """The running or paused job on `dest`."""
    return db.execute(select(jobs).where(jobs.c.dest == dest, jobs.c.state.in_(OPEN))).first()


def change(db: Connection, job_id: int, **columns: Any) -> None:
    db.execute(update(jobs).where(jobs.c.id == job_id).values(**columns))


def tally(db: Connection, job: Job, results: Mapping[str, int], pending: Mapping[str, int]) -> Counter[str]:
    """Add to a locked job's counts of results and of photos pending per stage. Returns the new counts of results."""
    counts: Counter[str] = Counter(job.counts)
    counts.update(results)
    # A count is below zero for a moment when a result is retried before its tally is folded in.
    change(db, job.id, counts={state: count for state, count in counts.items() if count})
    for stage, more in pending.items():
        if more:
            span = update(spans).where(spans.c.job_id == job.id, spans.c.stage == stage)
            db.execute(span.values(pending=spans.c.pending + more))
    return counts


def hold_back(db: Connection, job_id: int, reason: str, seconds: float) -> None:
    """Hand out none of a running job's work for a moment, and note why."""
    running = update(jobs).where(jobs.c.id == job_id, jobs.c.state == JobState.RUNNING)
    db.execute(running.values(reason=reason, not_before=Now() + seconds))


def serve_again(db: Connection, job_id: int) -> None:
    """Forget why a running job was held back, once that is over."""
    held = jobs.c.state == JobState.RUNNING, jobs.c.reason.is_not(None), jobs.c.not_before < Now()
    db.execute(update(jobs).where(jobs.c.id == job_id, *held).values(reason=None))


def pause(db: Connection, job_id: int, reason: str | None = None) -> None:
    """Pause the job if it is running. A `reason` says why it paused itself."""
    running = update(jobs).where(jobs.c.id == job_id, jobs.c.state == JobState.RUNNING)
    db.execute(running.values(state=JobState.PAUSED, reason=reason, marks=[], notice_due=Now() if reason else None))


def reopen(db: Connection, job: Job, runner: str | None) -> None:
    """Set a job running again, whatever its state."""
    fresh = {"reason": None, "finished_at": None, "cleaned": False, "lease_token": None, "lease_until": 0}
    try:
        change(db, job.id, state=JobState.RUNNING, runner=runner, on_trial=False, not_before=0, marks=[], **fresh)
    except exc.IntegrityError:
        raise DestinationBusyError(f"another job has just started on {job.dest}") from None


def end(db: Connection, job_id: int, state: JobState, reason: str | None = None) -> None:
    """Give an open job its last state, which frees its destination."""
    still_open = update(jobs).where(jobs.c.id == job_id, jobs.c.state.in_(OPEN))
    db.execute(still_open.values(state=state, reason=reason, finished_at=Now(), notice_due=Now()))


def restart(db: Connection, job: Job, state: State) -> int:
    """Send a locked job's photos in `state` back to the first stage, with all their attempts. Returns their number."""
    first = db.execute(select(spans.c.stage).where(spans.c.job_id == job.id, spans.c.position == 0)).scalar_one()
    chosen = update(photos).where(photos.c.job_id == job.id, photos.c.state == state)
    blank = {"attempts": 0, "suspect": None, "stalls": 0, "carried": None, "error": None, "finished_at": None}
    count = db.execute(chosen.values(state=State.PENDING, stage=first, **blank)).rowcount
    tally(db, job, {state: -count}, {first: count})
    return count


def forget(db: Connection, job_id: int) -> None:
    """Delete a job and its results. What `outputs` knows of the files that it wrote stays."""
    for table in (batches, windows, photos, path_lists, spans, tallies):
        db.execute(delete(table).where(table.c.job_id == job_id))
    db.execute(delete(jobs).where(jobs.c.id == job_id))


def _latest_own(db: Connection) -> int | None:
    """Jobs from before owners were recorded count as one's own in SQLite, which is one user's file."""
    mine = jobs.c.owner == user()
    mine = or_(mine, jobs.c.owner.is_(None)) if db.dialect.name == "sqlite" else mine
    latest: int | None = db.scalar(select(func.max(jobs.c.id)).where(mine))
    return latest
