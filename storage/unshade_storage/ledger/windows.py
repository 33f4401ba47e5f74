"""A mosaic's windows, each the task of one batch. The mosaic's own row stays pending until all of them are done."""

from collections import Counter
from typing import Any

from sqlalchemy import Connection, Row, Select, Update, delete, exists, func, insert, select, update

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


def split_among(db: Connection, batch_id: int) -> set[int]:
    """The ids of the batch's photos that have windows."""
    has_windows = exists().where(windows.c.photo_id == photos.c.id)
    return set(db.scalars(select(photos.c.id).where(photos.c.batch_id == batch_id, has_windows)))


def unfinished_mosaics(job_id: int) -> Select[Any]:
    return select(windows.c.photo_id).where(windows.c.job_id == job_id, windows.c.state.in_(_UNFINISHED))


def next_waiting(db: Connection, job_id: int, stage: str) -> Window | None:
    waiting = _WINDOWS.where(windows.c.job_id == job_id, windows.c.state == State.PENDING, photos.c.stage == stage)
    return db.execute(waiting.order_by(windows.c.photo_id, windows.c.number).limit(1)).first()


def hand_out(db: Connection, window: Window, batch_id: int) -> None:
    db.execute(_change(window).values(state=State.ACTIVE, batch_id=batch_id))


def in_batch(db: Connection, batch_id: int) -> Window | None:
    return db.execute(_WINDOWS.where(windows.c.batch_id == batch_id)).first()


def finish(db: Connection, window: Window) -> None:
    """After `batches.step`, like every result."""
    db.execute(_change(window).values(state=State.DONE, batch_id=None))


def count_attempt(db: Connection, window: Window) -> None:
    db.execute(_change(window).values(attempts=window.attempts + 1))


def give_up(db: Connection, window: Window) -> None:
    """End this window and those that wait, so that their mosaic comes round again."""
    waiting = update(windows).where(windows.c.photo_id == window.photo_id, windows.c.state == State.PENDING)
    db.execute(waiting.values(state=State.DONE))
    finish(db, window)


def take_back(db: Connection, batch_id: int) -> None:
    db.execute(update(windows).where(windows.c.batch_id == batch_id).values(state=State.PENDING, batch_id=None))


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
