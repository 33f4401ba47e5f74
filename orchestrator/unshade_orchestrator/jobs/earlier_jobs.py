"""What the ledger knows of a new job's folders: where originals are, and where outputs are."""

import posixpath
from collections.abc import Callable, Sequence

from sqlalchemy import Connection

from unshade_orchestrator.errors import WrongCallError
from unshade_storage.ledger import Ledger, jobs, outputs
from unshade_storage.ledger.outputs import Record
from unshade_storage.objects import Entry, Store, coarse
from unshade_worker.spec import Place, Spec

_MOST_LOOKS = 100


def refuse_reversal(db: Connection, source: Store, dest: Store) -> None:
    """Refuse to run outputs back into the folder that still holds their originals."""
    made = outputs.changed_from(db, source.url, dest.url, _MOST_LOOKS)
    records = [record for record in made if _stem(record.path) == _stem(record.source_path)]
    there = dest.versions([record.source_path for record in records]) if records else {}
    if any(coarse(there.get(record.source_path, "")) == coarse(str(record.source_version)) for record in records):
        raise WrongCallError(
            f"DEST holds the originals that {source.url} was made from, and is never written to: "
            "SOURCE comes first, then DEST"
        )


def original_folders(db: Connection, source: Store, places: Sequence[Store]) -> tuple[str, ...]:
    """The earlier jobs' sources that overlap `places`, apart from those in which a place is a nested destination."""
    folders = set()
    for folder in set(jobs.sources(db)) - {source.url}:
        for place in places:
            if _holds(place.url, folder) or _holds(folder, place.url):
                earlier = [Spec.of(job.spec) for job in jobs.of_source(db, folder)]
                nested = any(_holds(folder, p.url) and _holds(p.url, place.url) for e in earlier for p in e.places)
                only_around = all(e.selection.named for e in earlier) and any(e.names_its_sources for e in earlier)
                if not (nested or only_around):
                    folders.add(folder)
    return tuple(sorted(folders))


def without_outputs(ledger: Ledger, source: Store) -> Callable[[list[Entry]], list[Entry]]:
    """A filter for the source's listing, which drops what earlier jobs made from this source and wrote inside it."""
    with ledger.read() as db:
        nested = [row for row in outputs.all_destinations(db) if _holds(source.url, row.url) and row.url != source.url]

    def keep_originals(entries: list[Entry]) -> list[Entry]:
        for row in nested:
            prefix, key = row.url[len(source.url) :].replace("\\", "/").strip("/") + "/", Place(*row[1:]).key
            if inside := {e.key: key(e.key[len(prefix) :]) for e in entries if e.key.startswith(prefix)}:
                with ledger.read() as db:
                    records = outputs.records(db, row.id, list(inside.values()))
                made = {path for path, record in records.items() if _is_made_from(source, record)}
                entries = [entry for entry in entries if inside.get(entry.key) not in made]
        return entries

    return keep_originals


def check_mounts(db: Connection, dest: Store, stores: Sequence[Store]) -> None:
    """Refuse a mount point that the last job on `dest` knew with its disk."""
    last = jobs.latest_on(db, dest.url)
    for store in stores if last else ():
        store.check_mounted(last.spec.get("surveys", {}).get(store.url) if last else None)


def _is_made_from(source: Store, record: Record) -> bool:
    return record.owned and _holds(source.url, f"{record.source.rstrip('/')}/{record.source_path}")


def _stem(path: str) -> str:
    return Place("", ignores_case=True).key(posixpath.splitext(path)[0])


def _holds(outer: str, inner: str) -> bool:
    """By their URLs alone, since an old job's disk or server may be long gone."""
    return f"{inner}/".replace("\\", "/").startswith(outer.replace("\\", "/").rstrip("/") + "/")
