"""A job's files with their results, read in flat memory."""

from collections.abc import Iterator, Sequence
from typing import Any

from sqlalchemy import Connection, func, select

from unshade_storage.ledger import lifecycle
from unshade_storage.ledger.schema import State, photos

COLUMNS = (
    "path",
    "state",
    "error",
    "notes",
    "attempts",
    "output",
    "width",
    "height",
    "shadow_share",
    "highlight_share",
    "ratio",
    "confidence",
    "timings",
    "source_version",
    "source_sha256",
    "output_version",
    "output_sha256",
    "finished_at",
    "reason",
    "replaced",
)

_STREAMED = {"yield_per": 1000}


def rows(db: Connection, job_id: int, states: Sequence[str] = ()) -> Iterator[dict[str, Any]]:
    """One row for each file in one of `states`, or in any."""
    query = select(*photos.c[COLUMNS]).where(photos.c.job_id == job_id).order_by(photos.c.id)
    for row in db.execute(query.where(photos.c.state.in_(states)) if states else query, execution_options=_STREAMED):
        yield row._asdict()
    if not states or State.CURRENT in states:
        for _, page in current_pages(db, job_id):
            yield from page


def current_pages(db: Connection, job_id: int, after: int = 0) -> Iterator[tuple[int, list[dict[str, Any]]]]:
    """Numbered pages of rows for the files that the listing found up to date."""
    blank = dict.fromkeys(COLUMNS) | {"state": State.CURRENT.value, "attempts": 0}
    for number, paths in lifecycle.path_pages(db, job_id, "current", after):
        yield number, [blank | {"path": path} for path in paths]


def after(db: Connection, job_id: int, last: int, count: int = 200) -> list[tuple[int, dict[str, Any]]]:
    """The rows that follow the one numbered `last`, each after its number."""
    # `+ 0` has the database walk the ids, and not sort all the job's rows for each page.
    query = select(photos.c.id, *photos.c[COLUMNS]).where(photos.c.job_id + 0 == job_id, photos.c.id > last)
    return [(row.id, row._asdict()) for row in db.execute(query.order_by(photos.c.id).limit(count))]


def causes(db: Connection, job_id: int, state: State, limit: int | None = None) -> Iterator[tuple[str, str]]:
    """The paths in `state`, each with its cause."""
    query = select(photos.c.path, photos.c.error).where(photos.c.job_id == job_id, photos.c.state == state)
    for row in db.execute(query.order_by(photos.c.stage, photos.c.id).limit(limit), execution_options=_STREAMED):
        yield row.path, row.error


def reasons(db: Connection, job_id: int) -> dict[str, int]:
    """How many photos have each reason, the commonest first."""
    query = select(photos.c.reason, func.count()).where(photos.c.job_id == job_id, photos.c.reason.is_not(None))
    commonest = query.group_by(photos.c.reason).order_by(func.count().desc(), photos.c.reason)
    return dict(db.execute(commonest).all())


def replacements(db: Connection, job_id: int) -> int:
    return db.execute(select(func.count()).where(photos.c.job_id == job_id, photos.c.replaced)).scalar_one()


def notes(db: Connection, job_id: int) -> Iterator[tuple[str, str]]:
    """Each note on a photo, after the photo's path."""
    query = select(photos.c.path, photos.c.notes).where(photos.c.job_id == job_id, photos.c.notes.is_not(None))
    for row in db.execute(query, execution_options=_STREAMED):
        yield from ((row.path, note) for note in row.notes)
