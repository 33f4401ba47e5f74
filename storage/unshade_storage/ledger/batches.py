"""A batch: a few photos of one job and stage, or one window of a mosaic, in one process's hands at a time.

A batch is offered empty. The process that claims it with a fresh token fills it with work that nobody else has, records
results under that token, and closes it. Closing sends unfinished photos back and deletes the batch, so nothing can be
written under its token any more. Nothing here locks a row that other batches need.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

from sqlalchemy import Connection, Executable, Row, bindparam, delete, func, insert, select, update

from unshade_storage.ledger import bulk, outputs, tallies, windows
from unshade_storage.ledger import jobs as job_table
from unshade_storage.ledger.columns import Now
from unshade_storage.ledger.errors import LeaseLostError
from unshade_storage.ledger.schema import JobState, State, batches, jobs, photos
from unshade_storage.ledger.tallies import Tally

Batch = Row[*tuple[Any, ...]]
"""A row of `batches`, or the part of it that is needed."""
PhotoRow = Row[*tuple[Any, ...]]
"""What a worker needs of a row of `photos`."""
Results = Mapping[int, Mapping[str, Any]]
"""Changes to photos' rows, by their ids. A photo that gets a `state` is finished, and leaves its batch."""
NO_RESULTS: Results = {}

MOST_ATTEMPTS = 3
WINDOW = 0
"""The size of a batch that is for one window."""
LONGEST_BATCH = 12.0
"""Seconds after which a batch starts no more photos, so that no misjudged one holds up other jobs."""


class Claim(NamedTuple):
    """The right to write a batch's results."""

    batch_id: int
    token: str
    lease: float


def offer(db: Connection, wanted: Sequence[tuple[int, str, int]]) -> list[Batch]:
    """Make a batch for each job, stage and size."""
    if not wanted:
        return []
    # Claims start at the first waiting photo. Else each would walk the index entries of all that have been finished.
    starts = {span: db.scalar(_FIRST_WAITING, _of_span(*span)) or 0 for span in {each[:2] for each in wanted}}
    rows = [
        {"job_id": job, "stage": stage, "size": size, "first_id": starts[job, stage]} for job, stage, size in wanted
    ]
    made = sorted(db.execute(_OFFER, rows).all())
    for job_id, turn in sorted({batch.job_id: batch.id for batch in made}.items()):
        job_table.change(db, job_id, turn=turn, started_at=func.coalesce(jobs.c.started_at, Now()))
    return made


def claim(db: Connection, claim: Claim, worker: str, pid: int) -> tuple[Batch, list[PhotoRow]] | None:
    """Take and fill the batch, unless someone else has it or no work is left. Claiming again changes nothing."""
    batch = db.execute(_CLAIM, _of_claim(claim) | {"by_worker": worker, "by_pid": pid}).first()
    if batch is None:
        batch = db.execute(select(batches).where(*_HELD), _of_claim(claim)).first()
        return (batch, photos_of(db, batch.id)) if batch else None
    if batch.size == WINDOW:
        if windows.take(db, batch.job_id, batch.stage, batch.id):
            return batch, []
    else:
        terms = _of_span(batch.job_id, batch.stage) | {"batch": batch.id, "first": batch.first_id, "most": batch.size}
        if taken := sorted(db.execute(_TAKE, terms).all()):
            if len(taken) < batch.size:
                db.execute(update(batches).where(batches.c.id == batch.id).values(size=len(taken)))
            return batch, taken
    db.execute(delete(batches).where(batches.c.id == batch.id))
    return None


def photos_of(db: Connection, batch_id: int) -> list[PhotoRow]:
    return sorted(db.execute(select(*_FOR_WORK).where(photos.c.batch_id == batch_id)))


def step(
    db: Connection, claim: Claim, photo_id: int | None, results: Results = NO_RESULTS, *, alone: bool = True
) -> JobState:
    """Check the token, record `results`, and return the job's state. Doing so again changes nothing.

    This also names the photo about to be decoded. If it is `alone`, another step comes before the next photo, and so it
    bears the blame if the process dies.
    """
    batch = db.execute(_STEP, _of_claim(claim) | {"photo_id": photo_id, "alone": alone}).first()
    if batch is None:
        raise LeaseLostError(f"batch {claim.batch_id} is now in other hands")
    if results and (tally := _record(db, batch, results)).counts:
        db.execute(_COUNT_FINISHED, {"at_id": batch.id, "more": tally.counts.total()})
        tallies.add(db, batch.job_id, tally)
    return JobState(batch.state)


def close(
    db: Connection, batch_id: int, token: str | None, results: Results = NO_RESULTS, *, death: str | None = None
) -> bool:
    """Record `results` and close the batch, if it still has `token`, which is None until it is claimed.

    Returns whether it had. `death` says how its process died, and costs the photo that it was working on an attempt.
    """
    batch = db.execute(_CLOSE, {"at_id": batch_id, "at_token": token}).first()
    if batch is None or token is None:
        return batch is not None
    if death:
        outputs.set_needs_sweep(db, job_table.find(db, batch.job_id).places, True)
    if batch.size == WINDOW:
        windows.take_back(db, batch_id, death, MOST_ATTEMPTS)
        return True
    tally = _record(db, batch, _blame(db, batch, death) if death else results)
    if batch.finished + tally.counts.total() < batch.size:
        stages = db.scalars(_SEND_BACK, {"batch": batch_id}).all()
        tally.pending.update(stages)
        tally.pending[batch.stage] -= len(stages)
    if (handled := batch.finished - tally.pending[batch.stage]) > 0 and not death:
        tally.paces[batch.stage] = [max(batch.seconds, 0) / handled]
    tallies.add(db, batch.job_id, tally)
    return True


def _record(db: Connection, batch: Batch, results: Results) -> Tally:
    alike, tally = defaultdict(list), Tally()
    for photo_id, columns in results.items():
        alike[tuple(columns)].append(photo_id)
    for names, ids in alike.items():
        statement, given = _recording(db.dialect.name, names)
        rows = bulk.parameter(given, ((photo_id, *results[photo_id].values()) for photo_id in ids))
        if db.execute(statement, rows | {"batch": batch.id}).rowcount and "state" in names:
            tally.count(batch.stage, [results[photo_id] for photo_id in ids])
    return tally


@cache
def _recording(dialect: str, names: tuple[str, ...]) -> tuple[Executable, bulk.Columns]:
    columns = (photos.c.id, *(photos.c[name] for name in names))
    given = bulk.table(dialect, columns)
    leaving = {"batch_id": None, "finished_at": Now()} if "state" in names else {}
    # `+ 0` has the database look each photo up by its id.
    held = update(photos).where(photos.c.id == given.c.id, photos.c.batch_id + 0 == bindparam("batch"))
    return held.values({name: given.c[name] for name in names} | leaving), columns


def _blame(db: Connection, batch: Batch, death: str) -> Results:
    """Where no photo was being decoded, the first is blamed, so that even a fetch that kills cannot go on for ever.

    Where any of several may have been, all become suspects. Those are worked on alone, and the one that kills again
    pays for both deaths.
    """
    unfinished = [photo for photo in photos_of(db, batch.id) if photo.stage == batch.stage]
    if batch.photo_id and not batch.alone and len(unfinished) > 1:
        return {photo.id: {"suspect": True} for photo in unfinished if photo.id >= batch.photo_id}
    for photo in [photo for photo in unfinished if photo.id == batch.photo_id] or unfinished:
        # A worker gives a photo up after its last attempt, as it may have to copy it. This is for when that kills too.
        if photo.attempts >= MOST_ATTEMPTS:
            return {photo.id: {"error": death, "state": State.FAILED}}
        return {photo.id: {"error": death, "attempts": max(photo.attempts, bool(photo.suspect)) + 1}}
    return {}


def _of_claim(claim: Claim) -> dict[str, object]:
    return {"at_id": claim.batch_id, "at_token": claim.token, "lease": claim.lease}


def _of_span(job_id: int, stage: str) -> dict[str, object]:
    return {"job": job_id, "at_stage": stage}


# Building a statement takes longer than running it, so those that every batch needs are built once.
_FOR_WORK = (
    *photos.c["id", "job_id", "path", "size", "stage", "attempts", "suspect", "stalls", "carried", "error"],
    *photos.c["source_version", "source_sha256", "mask_version"],
)
# With `stage = ?`, PostgreSQL may walk the primary key instead, past every finished photo.
_WAITING = (
    select(photos.c.id)
    .where(photos.c.job_id == bindparam("job"), photos.c.state == State.PENDING)
    .where(photos.c.stage.between(bindparam("at_stage"), bindparam("at_stage")))
    .order_by(photos.c.stage, photos.c.id)
)
_FIRST_WAITING = _WAITING.limit(1)
_READY = (
    _WAITING.where(photos.c.id >= bindparam("first"), photos.c.id.not_in(windows.unfinished_mosaics(bindparam("job"))))
    .limit(bindparam("most"))
    .with_for_update(key_share=True, skip_locked=True)
    .cte("ready")
)
_TAKE = (
    update(photos)
    .where(photos.c.id.in_(select(_READY)))
    .values(state=State.ACTIVE, batch_id=bindparam("batch"))
    .returning(*_FOR_WORK)
)
_SEND_BACK = (
    update(photos)
    .where(photos.c.batch_id == bindparam("batch"))
    .values(state=State.PENDING, batch_id=None)
    .returning(photos.c.stage)
)
_OFFER = insert(batches).values(sent_at=Now()).returning(*batches.c["id", "job_id", "stage"])
_THIS = batches.c.id == bindparam("at_id")
_HELD = _THIS, batches.c.token == bindparam("at_token")
_CLAIM = (
    update(batches)
    .where(_THIS, batches.c.token.is_(None))
    .values(token=bindparam("at_token"), worker=bindparam("by_worker"), pid=bindparam("by_pid"))
    .values(claimed_at=Now(), lease_until=Now() + bindparam("lease"))
    .returning(*batches.c["id", "job_id", "stage", "size", "first_id"])
)
_JOB_STATE = select(jobs.c.state).where(jobs.c.id == batches.c.job_id).scalar_subquery().label("state")
_STEP = (
    update(batches)
    .where(*_HELD)
    .values(lease_until=Now() + bindparam("lease"), steps=batches.c.steps + 1)
    .returning(*batches.c["id", "job_id", "stage"], _JOB_STATE)
)
_COUNT_FINISHED = update(batches).where(_THIS).values(finished=batches.c.finished + bindparam("more"))
_CLOSE = (
    delete(batches)
    .where(_THIS, batches.c.token.is_not_distinct_from(bindparam("at_token")))
    .returning(*batches.c["id", "job_id", "stage", "size", "finished", "photo_id", "alone"])
    .returning((Now() - batches.c.claimed_at).label("seconds"))
)
