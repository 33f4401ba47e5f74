"""A destination's records taken as a whole: to follow it to a new place, and to drop those of files that are gone."""

from collections.abc import Callable, Mapping, Sequence

from sqlalchemy import Connection, Table, bindparam, delete, insert, select

from unshade_storage.ledger import reviews as review_table
from unshade_storage.ledger.columns import among
from unshade_storage.ledger.outputs import Record
from unshade_storage.ledger.schema import destinations, outputs, reviews

PAGE = 1000


def page(db: Connection, destination_id: int, after: str = "", size: int = PAGE) -> list[Record]:
    """The records whose paths follow `after`."""
    later = select(outputs).where(outputs.c.destination_id == destination_id, outputs.c.path > after)
    return [Record(*row) for row in db.execute(later.order_by(outputs.c.path).limit(size))]


def anywhere(db: Connection, paths: Sequence[str]) -> list[Record]:
    """The records of these paths in every destination."""
    # Naming the destinations lets the database use the primary key.
    everywhere = outputs.c.destination_id.in_(select(destinations.c.id))
    return [Record(*row) for row in db.execute(select(outputs).where(everywhere, among(db, outputs.c.path, paths)))]


def sources(db: Connection, destination_id: int) -> Sequence[str]:
    return db.scalars(select(outputs.c.source).where(outputs.c.destination_id == destination_id).distinct()).all()


def made_of(db: Connection, destination_id: int, source: str, count: int) -> list[Record]:
    query = select(outputs).where(outputs.c.destination_id == destination_id, outputs.c.source == source)
    return [Record(*row) for row in db.execute(query.limit(count))]


def copy(db: Connection, old_id: int, new_id: int, path_of: Callable[[Record], str], moved: Mapping[str, str]) -> None:
    """Give `new_id` the records and reviews of `old_id`, under new paths and with their sources as `moved`."""
    after = ""
    while records := page(db, old_id, after):
        after, by_path = records[-1].path, {path_of(record): record for record in records}
        reviewed = review_table.of_outputs(db, old_id, [record.path for record in records])
        rows: dict[Table, list[dict[str, object]]] = {outputs: [], reviews: []}
        for path, record in by_path.items():
            here = {"destination_id": new_id, "path": path}
            rows[outputs].append(record._asdict() | here | {"source": moved.get(record.source, record.source)})
            rows[reviews] += [reviewed[record.path]._asdict() | here] if record.path in reviewed else []
        for table, new in rows.items():
            db.execute(delete(table).where(table.c.destination_id == new_id, among(db, table.c.path, list(by_path))))
            if new:
                db.execute(insert(table), new)


def clear(db: Connection, destination_id: int) -> None:
    for table in (reviews, outputs):
        db.execute(delete(table).where(table.c.destination_id == destination_id))


def drop(db: Connection, destination_id: int, records: Sequence[Record]) -> None:
    """Delete the records and their reviews, but for those that a job has taken up since they were read."""
    same = (outputs.c[name] == bindparam(f"seen_{name}") for name in ("path", "job_id", "announced"))
    seen = [{"seen_path": each.path, "seen_job_id": each.job_id, "seen_announced": each.announced} for each in records]
    db.execute(delete(outputs).where(outputs.c.destination_id == destination_id, *same), seen)
    paths = [record.path for record in records]
    left = select(outputs.c.path).where(outputs.c.destination_id == destination_id, among(db, outputs.c.path, paths))
    theirs = delete(reviews).where(reviews.c.destination_id == destination_id, among(db, reviews.c.path, paths))
    db.execute(theirs.where(reviews.c.path.not_in(left)))
