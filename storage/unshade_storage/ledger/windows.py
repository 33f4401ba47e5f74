"""A mosaic's windows, each the task of one batch. The mosaic's own row stays pending until all of them are done."""

from collections import Counter
from collections.abc import Collection
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, Select, Update, delete, exists, func, insert, or_, select, update

from unshade_storage.ledger.schema import State, photos, windows

Window = Row[*tuple[Any, ...]]
"""A row of `windows`, with its mosaic's `path`."""

_UNFINISHED = State.PENDING, State.ACTIVE
_WINDOWS = select(windows, photos.c.path).join_from(windows, photos)


def split(db: Connection, photo: Row[*tuple[Any, ...]], count: int) -> None:
    """Doing so again changes nothing."""
    if not db.scalar(select(exists().where(windows.c.photo_id == photo.id))):
        common = {"photo_id": photo.id, "job_id": photo.job_id, "state": State.PENDING}
        db.execute(insert(windows), [common | {"number": number} for number in range(count)])


def split_among(db: Connection, photo_ids: Collection[int]) -> set[int]:
    """Those of the photos that have windows."""
    first = select(windows.c.photo_id).where(windows.c.photo_id.in_(photo_ids), windows.c.number == 0)
    return set(db.scalars(first)) if photo_ids else set()


def unfinished_mosaics(job_id: ColumnElement[int]) -> Select[Any]:
    return select(windows.c.photo_id).where(
        windows.c.job_id == job_id, or_(*(windows.c.state == s for s in _UNFINISHED))
    )


def unfinished(db: Connection, job_ids: Collection[int]) -> dict[tuple[int, str], tuple[int, int]]:
    """By job and stage: how many mosaics have unfinished windows, and how many windows wait."""
    span = windows.c.job_id, photos.c.stage
    sums = func.count(windows.c.photo_id.distinct()), func.count().filter(windows.c.state == State.PENDING)
    query = select(*span, *sums).join_from(windows, photos).group_by(*span)
    rows = db.execute(query.where(windows.c.job_id.in_(job_ids), windows.c.state.in_(_UNFINISHED)))
    return {(job_id, stage): (mosaics, waiting) for job_id, stage, mosaics, waiting in rows}


def take(db: Connection, job_id: int, stage: str, batch_id: int) -> bool:
    """Put the next waiting window in the batch, if there is one."""
    waiting = _WINDOWS.where(windows.c.job_id == job_id, windows.c.state == State.PENDING, photos.c.stage == stage)
    first = waiting.order_by(windows.c.photo_id, windows.c.number).limit(1)
    if window := db.execute(first.with_for_update(of=windows, skip_locked=True)).first():
        db.execute(_change(window).values(state=State.ACTIVE, batch_id=batch_id))
    return window is not None


def in_batch(db: Connection, batch_id: int) -> Window | None:
    return db.execute(_WINDOWS.where(windows.c.batch_id == batch_id)).first()


def finish(db: Connection, window: Window) -> None:
    """After `batches.step`, like every result."""
    db.execute(_change(window).values(state=State.DONE, batch_id=None))


def take_back(db: Connection, batch_id: int, death: str | None, most_attempts: int) -> None:
    """A `death` costs the batch's window an attempt. Its last ends the mosaic's windows, and fails the mosaic."""
    if (window := in_batch(db, batch_id)) is None:
        return
    attempts = window.attempts + bool(death)
    db.execute(_change(window).values(state=State.PENDING, batch_id=None, attempts=attempts))
    if attempts >= most_attempts:
        db.execute(update(photos).where(photos.c.id == window.photo_id).values(error=death, attempts=attempts))
        waiting = update(windows).where(windows.c.photo_id == window.photo_id, windows.c.state == State.PENDING)
        db.execute(waiting.values(state=State.DONE))


def counts(db: Connection, job_id: int) -> Counter[str]:
    by_state = select(windows.c.state, func.count()).where(windows.c.job_id == job_id).group_by(windows.c.state)
    return Counter(dict(db.execute(by_state).all()))


def mosaics(db: Connection, job_id: int) -> dict[int, str]:
    """The paths of the job's photos that have windows, by their ids."""
    return {
        row.photo_id: row.path for row in db.execute(_WINDOWS.where(windows.c.job_id == job_id, windows.c.number == 0))
    }


def forget(db: Connection, photo_id: int) -> None:
    db.execute(delete(windows).where(windows.c.photo_id == photo_id))


def _change(window: Window) -> Update:
    return update(windows).where(windows.c.photo_id == window.photo_id, windows.c.number == window.number)
