"""The cluster's jobs whose end has yet to be sent to the webhook."""

from sqlalchemy import Connection, or_, select, update

from unshade_storage.ledger.columns import Now
from unshade_storage.ledger.jobs import Job
from unshade_storage.ledger.schema import JobState, jobs

_OWED = jobs.c.notice_due.is_not(None), jobs.c.runner.is_(None)


def take(db: Connection, retry_after: float, give_up_after: float) -> Job | None:
    """A job whose notice is due. Unless it is `settled`, that is due again in `retry_after` seconds."""
    free = select(jobs.c.id).where(*_OWED, jobs.c.notice_due <= Now()).with_for_update(key_share=True, skip_locked=True)
    stale = free.where(jobs.c.finished_at < Now() - give_up_after)
    db.execute(update(jobs).where(jobs.c.id.in_(stale)).values(notice_due=None))
    # A cancelled job's counts are final only once it is cleaned up.
    job_id = db.scalar(free.where(or_(jobs.c.cleaned, jobs.c.state == JobState.PAUSED)).order_by(jobs.c.id).limit(1))
    if job_id is None:
        return None
    later = update(jobs).where(jobs.c.id == job_id).values(notice_due=Now() + retry_after)
    return db.execute(later.returning(jobs)).one()


def settle(db: Connection, job: Job) -> None:
    """The notice that `take` gave has arrived. A job that has ended again meanwhile is still owed one."""
    db.execute(update(jobs).where(jobs.c.id == job.id, jobs.c.notice_due == job.notice_due).values(notice_due=None))
