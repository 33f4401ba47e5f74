"""What the reconciler asks of the ledger: which work waits, and which has expired."""

from collections.abc import Collection, Sequence
from typing import Any

from sqlalchemy import Connection, Row, select, update

from unshade_storage.ledger.batches import Batch
from unshade_storage.ledger.columns import Now
from unshade_storage.ledger.schema import JobState, batches, jobs, reconciler, spans

Span = Row[*tuple[Any, ...]]
"""A row of `spans`, with its job's priority, turn, listed and on_trial."""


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


def cluster_batches(db: Connection) -> Sequence[Batch]:
    """Every batch of the cluster, with its job's `state` and the time `now`."""
    query = select(batches, jobs.c.state, Now().label("now")).join_from(batches, jobs)
    return db.execute(query.where(jobs.c.runner.is_(None)).order_by(batches.c.id)).all()


def batches_of_job(db: Connection, job_id: int) -> Sequence[Batch]:
    return db.execute(select(batches).where(batches.c.job_id == job_id)).all()


def batches_of_worker(db: Connection, worker: str) -> Sequence[Batch]:
    """The batches that the worker's processes hold, each with its job's `spec`."""
    return db.execute(select(batches, jobs.c.spec).join_from(batches, jobs).where(batches.c.worker == worker)).all()


def renew(db: Connection, batch_ids: Collection[int], lease: float) -> None:
    _set_where_free(db, batch_ids, lease_until=Now() + lease)


def mark_sent(db: Connection, batch_ids: Collection[int], *, sent: bool = True) -> None:
    _set_where_free(db, batch_ids, sent_at=Now() if sent else 0)


def _set_where_free(db: Connection, batch_ids: Collection[int], **columns: Any) -> None:
    """A locked batch is being claimed, worked on or closed, any of which makes the change needless."""
    if batch_ids:
        free = select(batches.c.id).where(batches.c.id.in_(batch_ids)).with_for_update(skip_locked=True)
        db.execute(update(batches).where(batches.c.id.in_(free)).values(**columns))
