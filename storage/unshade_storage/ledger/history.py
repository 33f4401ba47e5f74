"""The ledger's jobs, taken together."""

from collections.abc import Sequence

from sqlalchemy import Connection, or_, select

from unshade_storage.ledger.columns import Now
from unshade_storage.ledger.jobs import Job
from unshade_storage.ledger.schema import OPEN, jobs


def latest(db: Connection, count: int | None = None) -> Sequence[Job]:
    """The last `count` jobs and every open one, the newest first."""
    newest = select(jobs.c.id).order_by(jobs.c.id.desc()).limit(count)
    chosen = select(jobs).where(or_(jobs.c.id.in_(newest), jobs.c.state.in_(OPEN)))
    return db.execute(chosen.order_by(jobs.c.id.desc())).all()


def recent(db: Connection, seconds: float) -> Sequence[Job]:
    """The open jobs, and those that ended in the last `seconds`."""
    chosen = select(jobs).where(or_(jobs.c.state.in_(OPEN), jobs.c.finished_at > Now() - seconds))
    return db.execute(chosen.order_by(jobs.c.id)).all()


def open_jobs(db: Connection) -> Sequence[Job]:
    return db.execute(select(jobs).where(~jobs.c.cleaned, jobs.c.state.in_(OPEN))).all()


def on(db: Connection, dest: str) -> Sequence[Job]:
    return db.execute(select(jobs).where(jobs.c.dest == dest)).all()
