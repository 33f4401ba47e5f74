"""Pages through a job's files. Each page goes on from the last file of the one before, so none costs more."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import Literal, NamedTuple
from unicodedata import normalize

import msgspec
from sqlalchemy import ColumnElement, Connection, or_, select, tuple_

from unshade_storage.ledger import lifecycle
from unshade_storage.ledger.columns import among
from unshade_storage.ledger.schema import State, photos

PAGE = 120
_KEY = re.compile(r"([0-9]{1,18})(?:-([0-9]{1,9}))?")
_FILES = select(*photos.c["id", "path", "state", "reason", "error", "notes", "confidence"])


class File(NamedTuple):
    key: str
    """Its row's id; or, for an up-to-date file that has no row, its list's id and its place there. Never a path."""
    path: str
    state: str = State.CURRENT
    reason: str | None = None
    error: str | None = None
    notes: list[str] | None = None
    confidence: float | None = None


class Query(msgspec.Struct, frozen=True):
    search: str = ""
    state: State | None = None
    reason: str | None = None
    order: Literal["least confident", "most confident", "listed"] = "least confident"
    after: str = "0"
    after_confidence: float | None = None
    """With `after`, the key and the confidence of the last file that was shown."""

    def __post_init__(self) -> None:
        if not _KEY.fullmatch(self.after) or "\0" in f"{self.search}{self.reason}":
            raise ValueError("`after` must be a file's key, and no text may hold NUL")

    @property
    def spellings(self) -> set[str]:
        """A Mac writes accents apart from their letters."""
        return {normalize("NFC", self.search), normalize("NFD", self.search)}


def page(db: Connection, job_id: int, query: Query) -> list[File]:
    """The files with a confidence, then the other rows, then the files that the listing found up to date."""
    number, place = _parsed(query.after)
    if place is not None:
        parts = [_current(db, job_id, query, number, place)]
    elif query.order != "listed" and (not number or query.after_confidence is not None):
        parts = [_scored(db, job_id, query, number), _rest(db, job_id, query, 0), _current(db, job_id, query)]
    else:
        parts = [_rest(db, job_id, query, number), _current(db, job_id, query)]
    return list(islice(chain(*parts), PAGE))


def find(db: Connection, job_id: int, key: str) -> File | None:
    if not _KEY.fullmatch(key):
        return None
    number, place = _parsed(key)
    if place is None:
        row = db.execute(_FILES.where(photos.c.id == number, photos.c.job_id == job_id)).first()
        return File(str(row.id), *row[1:]) if row else None
    found, paths = next(lifecycle.path_pages(db, job_id, "current", number - 1), (0, []))
    return File(f"{number}-{place}", paths[place]) if found == number and place < len(paths) else None


def in_job(db: Connection, job_id: int, paths: Sequence[str]) -> set[str]:
    found = set(db.scalars(select(photos.c.path).where(photos.c.job_id == job_id, among(db, photos.c.path, paths))))
    wanted = set(paths)
    return found.union(*(wanted.intersection(listed) for _, listed in lifecycle.path_pages(db, job_id, "current")))


def _parsed(key: str) -> tuple[int, int | None]:
    number, _, place = key.partition("-")
    return int(number), int(place) if place else None


def _scored(db: Connection, job_id: int, query: Query, after: int) -> Iterator[File]:
    # To look at every name, reading the rows in their own order is far faster than following the index.
    confidence = photos.c.confidence + 0 if query.search else photos.c.confidence
    position, last = tuple_(confidence, photos.c.id), (query.after_confidence, after)
    rising = query.order == "least confident"
    terms = [photos.c.job_id == job_id, confidence.is_not(None), *_filters(db, query)]
    terms += [position > last if rising else position < last] if after else []
    yield from _rows(db, terms, *(each.asc() if rising else each.desc() for each in (confidence, photos.c.id)))


def _rest(db: Connection, job_id: int, query: Query, after: int) -> Iterator[File]:
    terms = [photos.c.job_id == job_id, photos.c.id > after, *_filters(db, query)]
    yield from _rows(db, terms if query.order == "listed" else [*terms, photos.c.confidence.is_(None)], photos.c.id)


def _rows(db: Connection, terms: list[ColumnElement[bool]], *order: ColumnElement[object]) -> list[File]:
    """The ids come first, since an index alone can often give them."""
    ids = db.scalars(select(photos.c.id).where(*terms).order_by(*order).limit(PAGE)).all()
    rows = {row.id: row for row in db.execute(_FILES.where(photos.c.id.in_(ids)))}
    return [File(str(number), *rows[number][1:]) for number in ids]


def _filters(db: Connection, query: Query) -> Iterator[ColumnElement[bool]]:
    if query.state:
        yield photos.c.state.in_((State.PENDING, State.ACTIVE) if query.state == State.PENDING else (query.state,))
    if query.reason:
        yield photos.c.reason == query.reason
    if query.search:
        # SQLite's LIKE ignores case by itself.
        holds = photos.c.path.contains if db.dialect.name == "sqlite" else photos.c.path.icontains
        yield or_(*(holds(spelling, autoescape=True) for spelling in query.spellings))


def _current(db: Connection, job_id: int, query: Query, first_list: int = 0, after: int = -1) -> Iterator[File]:
    if query.reason or query.state not in (None, State.CURRENT):
        return
    wanted = re.compile("|".join(re.escape(spelling.lower()) for spelling in query.spellings))
    for number, paths in lifecycle.path_pages(db, job_id, "current", first_list - 1):
        if wanted.search("\0".join(paths).lower()):
            for place in range(after + 1 if number == first_list else 0, len(paths)):
                if wanted.search(paths[place].lower()):
                    yield File(f"{number}-{place}", paths[place])
