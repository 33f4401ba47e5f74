"""What the reconciler asks of the ledger: which work waits, and which has expired."""

from collections.abc import Collection, Sequence
from typing import Any

from sqlalchemy import Connection, Row, Select, delete, func, select, update

from unshade_storage.ledger.batches import WINDOW, Batch
from unshade_storage.ledger.columns import Now
from unshade_storage.ledger.schema import JobState, batches, jobs, reconciler, spans

Span = Row[*tuple[Any, ...]]
"""A row of `spans`, with its job's priority, turn, listed and on_trial."""
Load = Row[*tuple[Any, ...]]
"""A span's open batches: the `photos` that they hold or will take, how many are `queued`, and how many `windows`."""

_QUEUED = batches.c.token.is_(None)


def take_tick(db: Connection, seconds: float) -> bool:
    """Become the only reconciler until the transaction ends, unless there was one in the last `seconds`."""
    due = select(reconciler.c.id).where(~reconciler.c.ticked_at.between(Now() - seconds, Now() + seconds))
    if db.scalar(due.with_for_update(skip_locked=True)) is None:
        return False
    db.execute(update(reconciler).values(ticked_at=Now()))
    return True


def waiting_spans(db: Connection, runner: str | None) -> Sequence[Span]:
    """The spans with photos to do, of the `runner`'s job or of the cluster's jobs."""
    query = select(spans, *jobs.c["priority", "turn", "listed", "on_trial"]).join_from(jobs, spans)
    running = ~jobs.c.cleaned, jobs.c.runner == runner, jobs.c.state == JobState.RUNNING
    return db.execute(query.where(*running, jobs.c.not_before <= Now(), spans.c.pending > 0)).all()


def loads(db: Connection, runner: str | None) -> dict[tuple[int, str], Load]:
    """By job and stage."""
    sums = (
        func.sum(batches.c.size - batches.c.finished).label("photos"),
        func.count().filter(_QUEUED).label("queued"),
        func.count().filter(_QUEUED, batches.c.size == WINDOW).label("windows"),
    )
    span = batches.c["job_id", "stage"]
    query = select(*span, *sums).where(batches.c.job_id.in_(_jobs_of(runner))).group_by(*span)
    return {(load.job_id, load.stage): load for load in db.execute(query)}


def withdraw_offers(db: Connection) -> None:
    """Delete the cluster's queued batches whose jobs do not run any more."""
    stopped = _jobs_of(None).where(jobs.c.state != JobState.RUNNING)
    db.execute(delete(batches).where(batches.c.id.in_(_free(_QUEUED, batches.c.job_id.in_(stopped)))))


def send_again(db: Connection, stages: Collection[str], seconds: float) -> Sequence[Batch]:
    """The cluster's batches of these stages that have been queued for `seconds`, which now count as just sent."""
    overdue = _QUEUED, batches.c.sent_at < Now() - seconds, batches.c.stage.in_(stages)
    again = update(batches).where(batches.c.id.in_(_free(*overdue, batches.c.job_id.in_(_jobs_of(None)))))
    return db.execute(again.values(sent_at=Now()).returning(batches)).all()


def expired(db: Connection) -> Sequence[Batch]:
    """The cluster's batches whose leases have run out."""
    return db.execute(select(batches).where(batches.c.lease_until < Now(), batches.c.job_id.in_(_jobs_of(None)))).all()


def batches_of_job(db: Connection, job_id: int) -> Sequence[Batch]:
    return db.execute(select(batches).where(batches.c.job_id == job_id)).all()


def is_at_work(db: Connection, job_id: int) -> bool:
    return bool(db.scalar(select(batches.c.id).where(batches.c.job_id == job_id, batches.c.steps > 0).limit(1)))


def batches_of_worker(db: Connection, worker: str) -> Sequence[Batch]:
    """The batches that the worker's processes hold, each with its job's `time_limit` and its `lease_left`."""
    more = jobs.c.spec["time_limit"].as_float().label("time_limit"), (batches.c.lease_until - Now()).label("lease_left")
    return db.execute(select(batches, *more).join_from(batches, jobs).where(batches.c.worker == worker)).all()


def renew(db: Connection, batch_ids: Collection[int], lease: float) -> None:
    _set_where_free(db, batch_ids, lease_until=Now() + lease)


def mark_unsent(db: Connection, batch_ids: Collection[int]) -> None:
    _set_where_free(db, batch_ids, sent_at=0)


def _jobs_of(runner: str | None) -> Select[Any]:
    return select(jobs.c.id).where(jobs.c.runner == runner)


def _free(*conditions: Any) -> Select[Any]:
    """A locked batch is being claimed, worked on or closed, any of which makes a change here needless."""
    return select(batches.c.id).where(*conditions).with_for_update(skip_locked=True)


def _set_where_free(db: Connection, batch_ids: Collection[int], **columns: Any) -> None:
    if batch_ids:
        db.execute(update(batches).where(batches.c.id.in_(_free(batches.c.id.in_(batch_ids)))).values(**columns))
