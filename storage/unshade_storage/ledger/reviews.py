"""What people drew on an output's photo, and what they decided. Like `outputs`, these rows outlive their jobs."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Table, delete, insert, select, update

from unshade_storage.ledger.columns import among
from unshade_storage.ledger.outputs import Record
from unshade_storage.ledger.schema import outputs, reviews


class Review(NamedTuple):
    destination_id: int
    path: str
    """The output's, as in `outputs`."""
    source_path: str
    source_sha256: str
    """The original that the edits were drawn on."""
    edits: Sequence[dict[str, Any]] = ()
    decision: str | None = None
    decided_edits: Sequence[dict[str, Any]] = ()
    decided_sha256: str | None = None
    """The output that the decision left."""
    mask: bytes | None = None
    """The corrected shadow mask that was accepted, as an upright PNG of the working size."""


def of_outputs(db: Connection, destination_id: int, paths: Sequence[str]) -> dict[str, Review]:
    query = select(reviews).where(reviews.c.destination_id == destination_id, among(db, reviews.c.path, paths))
    return {row.path: Review(*row) for row in db.execute(query)}


def with_masks(db: Connection, destination_id: int) -> list[Review]:
    query = select(reviews).where(reviews.c.destination_id == destination_id, reviews.c.mask.is_not(None))
    return [Review(*row) for row in db.execute(query.order_by(reviews.c.path))]


def lock(db: Connection, record: Record) -> None:
    """Keep others from changing the output's record or its review until the commit."""
    db.execute(select(outputs.c.path).where(*_at(outputs, record)).with_for_update())


def save(db: Connection, review: Review) -> None:
    """After `lock`."""
    db.execute(delete(reviews).where(*_at(reviews, review)))
    db.execute(insert(reviews), review._asdict())


def keep_as_fix(db: Connection, record: Record) -> bool:
    """Make the output a fix as it is. False if another has taken its place since `record` was read."""
    same = update(outputs).where(*_at(outputs, record), outputs.c.sha256 == record.sha256)
    return db.execute(same.values(fix=True, earlier_options=record.all_options)).rowcount == 1


def _at(table: Table, row: Record | Review) -> tuple[ColumnElement[bool], ...]:
    return table.c.destination_id == row.destination_id, table.c.path == row.path
