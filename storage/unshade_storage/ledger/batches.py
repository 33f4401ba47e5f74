"""A batch: a few photos of one job and stage, or one window of a mosaic, in one process's hands at a time.

A batch is formed, claimed with a fresh token, worked on under that token, and closed. Closing adds its results to the
job's counts, sends unfinished photos back and deletes the batch, so nothing can be written under its token any more.
Locks are taken in the order batch, photos, windows, job, spans.
"""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, bindparam, delete, func, insert, or_, select, update

from unshade_storage.ledger import jobs as job_table
from unshade_storage.ledger import outputs, windows
from unshade_storage.ledger.columns import Now, now
from unshade_storage.ledger.errors import LeaseLostError
from unshade_storage.ledger.jobs import Job
from unshade_storage.ledger.schema import JobState, State, batches, jobs, photos, spans

Batch = Row[*tuple[Any, ...]]
"""A row of `batches`."""
PhotoRow = Row[*tuple[Any, ...]]
"""A row of `photos`."""

MOST_ATTEMPTS = 3
TRIAL_PHOTOS = 100
"""A cluster job pauses itself when this many photos have failed and none has gone well."""
SUCCESSES = (State.DONE, State.UNCHANGED, State.CURRENT, State.CONFLICT)
MARK_SECONDS, MARKS = 5, 12


class Claim(NamedTuple):
    """The right to write a batch's results."""

    batch_id: int
    token: str
    lease: float


def form(db: Connection, job_id: int, stage: str, size: int) -> int | None:
    """Put a mosaic's window, or else up to `size` waiting photos, in a new batch, and return its id.

    One process at a time does so for a job.
    """
    window = windows.next_waiting(db, job_id, stage)
    # With `stage = ?`, PostgreSQL may walk the primary key instead, past every finished photo.
    waiting = select(photos.c.id).where(
        photos.c.job_id == job_id, photos.c.state == State.PENDING, photos.c.stage.between(stage, stage)
    )
    ready = waiting.where(photos.c.id.not_in(windows.unfinished_mosaics(job_id)))
    ids = [] if window else db.scalars(ready.order_by(photos.c.stage, photos.c.id).limit(size)).all()
    if not (window or ids):
        return None
    new = insert(batches).values(job_id=job_id, stage=stage, sent_at=Now()).returning(batches.c.id)
    batch_id: int = db.execute(new).scalar_one()
    if window:
        windows.hand_out(db, window, batch_id)
    else:
        db.execute(update(photos).where(photos.c.id.in_(ids)).values(state=State.ACTIVE, batch_id=batch_id))
    job_table.change(db, job_id, turn=batch_id, started_at=func.coalesce(jobs.c.started_at, Now()))
    return batch_id


def claim(db: Connection, claim: Claim, worker: str, pid: int) -> Batch | None:
    """Take the batch, unless someone else has. Claiming again with the same token changes nothing."""
    free = update(batches).where(
        batches.c.id == claim.batch_id, or_(batches.c.token.is_(None), batches.c.token == claim.token)
    )
    mine = free.values(token=claim.token, worker=worker, pid=pid, claimed_at=Now(), lease_until=Now() + claim.lease)
    return db.execute(mine.returning(batches)).first()


def photos_of(db: Connection, batch_id: int) -> list[PhotoRow]:
    return sorted(db.execute(select(photos).where(photos.c.batch_id == batch_id)), key=lambda photo: photo.id)


def step(db: Connection, claim: Claim, photo_id: int | None) -> JobState:
    """Check the token, which every write of results must do first, and return the job's state.

    This also counts the attempt at the photo about to be decoded: if the process dies, that photo bears the blame.
    """
    values = {"at_id": claim.batch_id, "at_token": claim.token, "lease": claim.lease, "photo_id": photo_id}
    job_id = db.scalar(_STEP, values)
    if job_id is None:
        raise LeaseLostError(f"batch {claim.batch_id} is now in other hands")
    return JobState(db.execute(_JOB_STATE, {"id": job_id}).scalar_one())


def record(db: Connection, photo_id: int, columns: dict[str, Any]) -> None:
    """Write a photo's result or progress, after `step`."""
    db.execute(_FINISH if "state" in columns else _ADVANCE, columns | {"at_id": photo_id})


def close(db: Connection, batch_id: int, token: str | None, *, death: str | None = None) -> bool:
    """Close the batch if it still has `token`, which is None until it is claimed. Returns whether it had.

    `death` says how its process died, and costs the photo that it was working on an attempt.
    """
    batch = db.execute(
        delete(batches).where(batches.c.id == batch_id, batches.c.token == token).returning(batches)
    ).first()
    if batch is None:
        return False
    if death:
        _blame(db, batch, death)
    windows.take_back(db, batch_id)
    members = photos_of(db, batch_id)
    mine = update(photos).where(photos.c.batch_id == batch_id)
    db.execute(mine.where(photos.c.state == State.ACTIVE).values(state=State.PENDING, batch_id=None))
    db.execute(mine.values(batch_id=None))
    _add_to_job(db, job_table.find(db, batch.job_id, lock=True), batch, members, died=bool(death))
    return True


_STEP = (
    update(batches)
    .where(batches.c.id == bindparam("at_id"), batches.c.token == bindparam("at_token"))
    .values(lease_until=Now() + bindparam("lease"), steps=batches.c.steps + 1)
    .returning(batches.c.job_id)
)
_JOB_STATE = select(jobs.c.state).where(jobs.c.id == bindparam("id"))
_ADVANCE = update(photos).where(photos.c.id == bindparam("at_id"))
_FINISH = _ADVANCE.values(finished_at=Now())


def _blame(db: Connection, batch: Batch, death: str) -> None:
    """Where no photo was being decoded, the first is blamed, so that even a fetch that kills cannot go on for ever."""
    window = windows.in_batch(db, batch.id)
    if window and window.attempts + 1 >= MOST_ATTEMPTS:
        record(db, window.photo_id, {"error": death, "attempts": MOST_ATTEMPTS})
        windows.give_up(db, window)
    elif window:
        windows.count_attempt(db, window)
    unfinished = [p for p in photos_of(db, batch.id) if p.state == State.ACTIVE and p.stage == batch.stage]
    for photo in ([p for p in unfinished if p.id == batch.photo_id] or unfinished)[:1]:
        # A worker gives a photo up after its last attempt, as it may have to copy it. This is for when that kills too.
        hopeless = photo.attempts >= MOST_ATTEMPTS
        record(
            db, photo.id, {"error": death} | ({"state": State.FAILED} if hopeless else {"attempts": photo.attempts + 1})
        )


def _add_to_job(db: Connection, job: Job, batch: Batch, members: Sequence[PhotoRow], *, died: bool) -> None:
    finished = [photo for photo in members if photo.state != State.ACTIVE]
    pending = Counter[str](photo.stage for photo in members if photo.state == State.ACTIVE)
    pending[batch.stage] -= len(members)
    counts = job_table.tally(db, job, Counter(photo.state for photo in finished), pending)
    if died:
        outputs.set_needs_sweep(db, job.places, True)
    elif handled := -pending[batch.stage]:
        _note_speed(db, job, batch, handled, finished)
    if job.on_trial and any(counts[state] for state in SUCCESSES):
        job_table.change(db, job.id, on_trial=False)
    elif job.on_trial and job.runner is None and counts[State.FAILED] >= TRIAL_PHOTOS:
        _end_trial(db, job, finished)


def _note_speed(db: Connection, job: Job, batch: Batch, handled: int, finished: Sequence[PhotoRow]) -> None:
    time = now(db)
    pace = max(time - batch.claimed_at, 0) / handled
    span = update(spans).where(spans.c.job_id == job.id, spans.c.stage == batch.stage)
    db.execute(span.values(pace=(func.coalesce(spans.c.pace, pace) + pace) / 2))
    seconds = dict(job.seconds)
    for photo in finished:
        for name, took in (photo.timings or {}).items():
            total, count = seconds.get(name, (0.0, 0))
            seconds[name] = total + took, count + 1
    worked, marks = job.worked + len(finished), job.marks
    if not marks or time - marks[-1][0] >= MARK_SECONDS:
        marks = [*marks[-MARKS:], (time, worked)]
    serving_again = {"reason": None} if job.state == JobState.RUNNING and job.not_before < time else {}
    job_table.change(db, job.id, seconds=seconds, worked=worked, marks=marks, **serving_again)


def _end_trial(db: Connection, job: Job, finished: Sequence[PhotoRow]) -> None:
    failures = [photo for photo in finished if photo.state == State.FAILED]
    more_to_come = not job.listed or db.scalar(select(func.sum(spans.c.pending)).where(spans.c.job_id == job.id))
    if failures and more_to_come:
        example = f"{failures[-1].path}: {failures[-1].error}"
        job_table.pause(db, job.id, f"its first {TRIAL_PHOTOS} photos all failed, such as {example}")
