"""Recognises a destination that was moved or copied, by its files, and lets the ledger's records follow it."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace
from sqlalchemy import Connection

from unshade_storage.ledger import Ledger, history, inventory, jobs, outputs
from unshade_storage.ledger.outputs import Record
from unshade_storage.objects import (
    ChangedError,
    Entry,
    FolderStore,
    MissingError,
    RefusedError,
    Store,
    coarse,
    open_store,
)
from unshade_worker import originals
from unshade_worker.spec import Place, Spec

_PAGE, _MOST_PAGES = 500, 20
_SAMPLE = 5
"""The files whose bytes are compared with their records."""


class Move(NamedTuple):
    old: Place
    new: Place
    sources: dict[str, str]
    """Where the originals of its files are now, by where they were."""
    is_gone: bool
    """It was moved, and not copied."""


class _Match(NamedTuple):
    """A file in the new place, and the record of a file of that name in another."""

    entry: Entry
    record: Record


def find(ledger: Ledger, spec: Spec) -> list[Move]:
    """The job's places that hold what the ledger knows only under another address."""
    with ledger.read() as db:
        known = {row.id: Place(row.url, row.ignores_case) for row in outputs.all_destinations(db)}
    moves: list[Move] = []
    for place in {place.url: place for place in spec.places}.values():
        with suppress(ChangedError, MissingError, RefusedError):  # as for a new place, or one that may not be read
            moves += islice(_moves_to(ledger, spec, place, known), 1)
    return moves


def follow(db: Connection, spec: Spec, moves: Sequence[Move]) -> None:
    """A copy gets records of its own. What was moved takes its records and its earlier jobs along."""
    for move in moves:
        _carry_records(db, move)
    gone = [move for move in moves if move.is_gone]
    places = {move.old.url: move.new for move in gone}
    for move in gone:
        for job in history.on(db, move.old.url):
            now = _moved(Spec.of(job.spec), move, places, spec)
            where = {"source": now.source, "dest": now.dest.url, "places": [place.url for place in now.places]}
            jobs.change(db, job.id, spec=now.to_dict(), **where)


def _moves_to(ledger: Ledger, spec: Spec, place: Place, known: dict[int, Place]) -> Iterator[Move]:
    """The likeliest first."""
    store, own = open_store(place.url), next((key for key, each in known.items() if each.url == place.url), 0)
    if not known.keys() - {own} or _is_as_recorded(ledger, store, place, own):
        return
    for entries in islice(_files(store, spec, place), _MOST_PAGES):
        matches = _matches(ledger, entries, known)
        if any(coarse(entry.version) == coarse(record.version or "") for entry, record in matches.pop(own, [])):
            return
        gone = {key: _is_gone(ledger, known[key], store, found[0].record) for key, found in matches.items()}
        for key in sorted(matches, key=lambda key: _likelihood(matches[key], gone[key]), reverse=True):
            if _holds_an_output(store, spec, matches[key]):
                yield Move(known[key], place, _sources_now(ledger, spec, key, known[key], place), gone[key])


def _is_as_recorded(ledger: Ledger, store: Store, place: Place, place_id: int) -> bool:
    """Spares an ordinary rerun the listing."""
    with ledger.read() as db:
        records = {place.name_of(record): record for record in inventory.page(db, place_id, size=4)}
    return any(version == records[name].version for name, version in store.versions(list(records)).items())


def _files(store: Store, spec: Spec, place: Place) -> Iterator[list[Entry]]:
    if spec.renamed and place == spec.dest:
        yield [entry for name in spec.renamed.values() if (entry := store.stat(name))]
        return
    if isinstance(store, FolderStore):
        store.check()
    inside = store.prefix_of(open_store(spec.source))
    yield from (page.entries for page in store.pages(leave_out=[inside] if inside else [], size=_PAGE))


def _matches(ledger: Ledger, entries: list[Entry], known: dict[int, Place]) -> dict[int, list[_Match]]:
    """By destination."""
    names = {Place("", True).key(entry.key): entry for entry in entries} | {entry.key: entry for entry in entries}
    with ledger.read() as db:
        records = inventory.anywhere(db, list(names))
    matches = defaultdict(list)
    for record in records:
        if record.sha256 and record.destination_id in known and not names[record.path].problem:
            matches[record.destination_id].append(_Match(names[record.path], record))
    return matches


def _likelihood(matches: list[_Match], is_gone: bool) -> tuple[int, int, bool, int]:
    """Two destinations of one source may hold the same bytes, and still differ in their fixes and reviews."""
    exact = sum(entry.version == record.version for entry, record in matches)
    alike = sum(coarse(entry.version) == coarse(record.version or "") for entry, record in matches)
    return exact, alike, is_gone, max(record.job_id for _, record in matches)


def _holds_an_output(store: Store, spec: Spec, matches: list[_Match]) -> bool:
    """A copy of an unchanged photo proves nothing, since a folder of originals holds that too."""
    owned = [match for match in matches if match.record.owned]
    if not owned or originals.lies_in(spec.original_folders, store, owned[0].entry.key):
        return False
    if isinstance(store, FolderStore) and any(entry.version == record.version for entry, record in owned):
        return True  # only the very file keeps the time of its last change
    changed = [match for match in owned if match.record.sha256 != match.record.source_sha256]
    sample = changed[:: len(changed) // _SAMPLE + 1]
    return any(store.digest(entry.key)[0] == record.sha256 for entry, record in sample)


def _is_gone(ledger: Ledger, old: Place, new: Store, record: Record) -> bool:
    """In a shared ledger, a folder that is missing here may be on someone else's machine."""
    if old.url.startswith("s3://"):
        return not isinstance(new, FolderStore) and _lacks(old, record)
    with ledger.read() as db:
        last = jobs.latest_on(db, old.url)
    return (ledger.is_sqlite or last is None or last.owner == jobs.user()) and _lacks(old, record)


def _lacks(place: Place, record: Record) -> bool:
    return not originals.may_exist(record._replace(source=place.url, source_path=place.name_of(record)))


def _sources_now(ledger: Ledger, spec: Spec, old_id: int, old: Place, new: Place) -> dict[str, str]:
    with ledger.read() as db:
        samples = {url: inventory.made_of(db, old_id, url, _SAMPLE) for url in inventory.sources(db, old_id)}
    now = {}
    for url, records in samples.items():
        beside = _beside(url, old, new)
        if spec.source in (url, beside):
            now[url] = spec.source
            continue
        for candidate in (spec.source,) if beside == url else (spec.source, beside):
            if any(originals.is_in_its_place(record._replace(source=candidate)) for record in records):
                now.setdefault(url, candidate)
    return now


def _beside(url: str, old: Place, new: Place) -> str:
    """Where the folder `url` is, if it moved together with `old`."""
    if not any(each.startswith("s3://") for each in (url, old.url, new.url)):
        with suppress(ValueError):  # on Windows, another drive
            return open_store(f"{new.url}/{os.path.relpath(url, old.url)}").url
    return url


def _carry_records(db: Connection, move: Move) -> None:
    old_id, new_id = (outputs.destination(db, place.url) or 0 for place in (move.old, move.new))
    inventory.copy(db, old_id, new_id, lambda record: move.new.key(move.old.name_of(record)), move.sources)
    if move.is_gone:
        inventory.clear(db, old_id)


def _moved(earlier: Spec, move: Move, places: dict[str, Place], new: Spec) -> Spec:
    def place_now(place: Place) -> Place:
        return places.get(place.url) or replace(place, url=folder_now(place.url))

    def folder_now(url: str) -> str:
        beside = _beside(url, move.old, move.new)
        return beside if Path(beside).is_dir() and not Path(url).is_dir() else url

    return replace(
        earlier,
        source=move.sources.get(earlier.source, earlier.source),
        dest=move.new,
        layers={layer: place_now(place) for layer, place in earlier.layers.items()},
        masks=earlier.masks and folder_now(earlier.masks),
        surveys=new.surveys,
    )
