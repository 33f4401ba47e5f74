"""What unshade has written where. These records outlive their jobs, and decide what a later run does."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cache
from importlib import import_module
from typing import Any, NamedTuple

from sqlalchemy import (
    ColumnElement,
    Connection,
    Executable,
    Row,
    Subquery,
    and_,
    bindparam,
    false,
    or_,
    select,
    true,
    update,
)

from unshade_storage.ledger import bulk
from unshade_storage.ledger.columns import among, needs_escapes, unescape
from unshade_storage.ledger.schema import destinations, outputs

_MOST_RELATIVES = 100
_DESTINATION = select(destinations.c.id).where(destinations.c.url == bindparam("url"))


class Stamp(NamedTuple):
    """Enough of a record to see that its file is up to date. `source` and `output` are versions, or both hashes."""

    source_path: str = ""
    source: str | None = None
    output: str | None = None
    options: str | None = None
    fix: bool = False
    earlier_options: str | None = None


NO_STAMP = Stamp()


class Record(NamedTuple):
    """One file in a destination. Until it has first been written, only its owner and `announced` are known."""

    destination_id: int
    path: str
    job_id: int
    source: str
    source_path: str
    source_version: str | None = None
    source_sha256: str | None = None
    options: str | None = None
    models: dict[str, str] | None = None
    version: str | None = None
    sha256: str | None = None
    announced: str = ""
    """The hashes of what workers said they would write, and may have written without living to tell."""
    fix: bool = False
    earlier_options: str | None = None
    """Of a fix: the options that it has turned away from, one to a line."""
    owned: bool = True
    """False for a file that was found to match its output, and may still be someone's own."""

    @property
    def by_hashes(self) -> Stamp:
        return Stamp(self.source_path, self.source_sha256, self.sha256, self.options, self.fix, self.earlier_options)

    @property
    def all_options(self) -> str:
        """What `earlier_options` becomes when a fix replaces this file."""
        return "\n".join(dict.fromkeys([*(self.earlier_options or "").splitlines(), str(self.options)]))


def destination(db: Connection, url: str) -> int | None:
    return db.execute(_DESTINATION, {"url": url}).scalar_one_or_none()


def all_destinations(db: Connection) -> Sequence[Row[int, str, bool]]:
    return db.execute(select(destinations.c.id, destinations.c.url, destinations.c.ignores_case)).all()


def ignores_case(db: Connection, url: str) -> bool | None:
    """Whether the place's disk ignores case, or None if the place is new."""
    return db.execute(select(destinations.c.ignores_case).where(destinations.c.url == url)).scalar_one_or_none()


def add_destination(db: Connection, url: str, ignores_case: bool) -> None:
    """Make the place known. Nobody knows what interrupted writes left in a new one, so it gets a sweep."""
    if destination(db, url) is None:
        new = _insert(db.dialect.name)(destinations).values(url=url, ignores_case=ignores_case, needs_sweep=True)
        db.execute(new.on_conflict_do_nothing())


def unswept(db: Connection, urls: Sequence[str]) -> Sequence[str]:
    return db.scalars(select(destinations.c.url).where(destinations.c.url.in_(urls), destinations.c.needs_sweep)).all()


def set_needs_sweep(db: Connection, urls: Sequence[str], needed: bool) -> None:
    db.execute(update(destinations).where(destinations.c.url.in_(urls)).values(needs_sweep=needed))


def records(db: Connection, destination_id: int, paths: Sequence[str]) -> dict[str, Record]:
    wanted = bulk.parameter(_RECORDED[:2], ((destination_id, path) for path in paths))
    return {row.path: Record(*row) for row in db.execute(_lookup(db.dialect.name), wanted).all()}


def made_from(db: Connection, sha256: str) -> list[Record]:
    """The outputs of originals with these bytes, in any destination."""
    return _records(db, select(outputs).where(outputs.c.source_sha256 == sha256).limit(_MOST_RELATIVES))


def changed_from(db: Connection, url: str, source: str, limit: int) -> list[Record]:
    """Some files at `url` that were made from `source`, and are no copies."""
    mine = select(outputs).where(outputs.c.destination_id == destination(db, url), outputs.c.source == source)
    return _records(db, mine.where(outputs.c.sha256 != outputs.c.source_sha256).limit(limit))


def with_stem(db: Connection, destination_id: int, stem: str) -> list[Record]:
    """The files named `stem`, or that and an extension."""
    # The range is for the index. It holds these names whether or not the database's order heeds punctuation.
    near = select(outputs).where(outputs.c.destination_id == destination_id, outputs.c.path.between(stem, f"{stem}zzz"))
    named = or_(outputs.c.path == stem, outputs.c.path.startswith(f"{stem}.", autoescape=True))
    return [
        record for record in _records(db, near.where(named)) if stem in (record.path, record.path.rpartition(".")[0])
    ]


def stamps(db: Connection, destination_id: int, paths: Sequence[str]) -> dict[str, Stamp]:
    """By versions."""
    columns = outputs.c["path", "source_path", "source_version", "version", "options", "fix", "earlier_options"]
    query = select(*columns).where(outputs.c.destination_id == destination_id, among(db, outputs.c.path, paths))
    # The driver's own rows: SQLAlchemy's take longer than the query, which a rerun makes for every file.
    with db.execute(query) as result:
        rows: Sequence[Any] = result.cursor.fetchall()
    if needs_escapes(paths):
        rows = [(unescape(row[0]), unescape(row[1]), *row[2:]) for row in rows]
    return {row[0]: Stamp._make(row[1:]) for row in rows}


def announce(db: Connection, intents: Sequence[tuple[Record, Record | None]]) -> list[bool]:
    """Note that each record's file is about to be written, and say for each whether it may be.

    It may not if another source has taken its name since the second record was seen there.
    """
    allowed, repeats = [False] * len(intents), Counter[tuple[int, str]]()
    rounds: dict[tuple[int, tuple[str, str] | None], dict[tuple[int, str], int]] = defaultdict(dict)
    for index, (record, seen) in enumerate(intents):
        # One statement changes a row once, and takes names from one former owner.
        key, owner = record[:2], (seen.source, seen.source_path) if seen else None
        rounds[repeats[key], None if owner == (record.source, record.source_path) else owner][key] = index
        repeats[key] += 1
    for (_, owner), indices in sorted(rounds.items(), key=lambda each: each[0][0]):
        records = (intents[indices[key]][0] for key in sorted(indices))  # all writers lock in one order
        rows = bulk.parameter(_ANNOUNCED, ((*each[:5], f" {each.sha256}" if each.owned else "") for each in records))
        seen_source, seen_path = owner or (None, None)
        terms = rows | {"seen_source": seen_source, "seen_path": seen_path}
        for destination_id, path in db.execute(_announcement(db.dialect.name), terms).all():
            allowed[indices[destination_id, path]] = True
    return allowed


def confirm(db: Connection, written: Sequence[Record]) -> None:
    """Record files that have been announced and written."""
    if written:
        db.execute(_confirmation(db.dialect.name), bulk.parameter(_RECORDED, written))


def _records(db: Connection, query: Executable) -> list[Record]:
    return [Record(*row) for row in db.execute(query)]


_RECORDED = tuple(outputs.c[name] for name in Record._fields)
_ANNOUNCED = (*_RECORDED[:5], outputs.c.announced)


@cache
def _lookup(dialect: str) -> Executable:
    given = bulk.table(dialect, _RECORDED[:2])
    return select(outputs).join_from(given, outputs, _same_file(given))


@cache
def _announcement(dialect: str) -> Executable:
    # Without a WHERE, SQLite reads ON CONFLICT as part of a join.
    given = select(bulk.table(dialect, _ANNOUNCED), false()).where(true())
    statement = _insert(dialect)(outputs).from_select([*_ANNOUNCED, outputs.c.fix], given)
    old, new = outputs.c, statement.excluded
    upsert: Executable = statement.on_conflict_do_update(
        index_elements=[old.destination_id, old.path],
        set_={name: new[name] for name in ("job_id", "source", "source_path")}
        | {"announced": old.announced + new.announced},
        where=or_(
            and_(old.source == new.source, old.source_path == new.source_path),
            and_(old.source == bindparam("seen_source"), old.source_path == bindparam("seen_path")),
        ),
    ).returning(old.destination_id, old.path)
    return upsert


@cache
def _confirmation(dialect: str) -> Executable:
    given = bulk.table(dialect, _RECORDED)
    return update(outputs).where(_same_file(given)).values({name: given.c[name] for name in Record._fields[2:]})


def _same_file(given: Subquery) -> ColumnElement[bool]:
    return and_(outputs.c.destination_id == given.c.destination_id, outputs.c.path == given.c.path)


def _insert(dialect: str) -> Any:
    return import_module(f"sqlalchemy.dialects.{dialect}").insert
