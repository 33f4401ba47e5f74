"""Frees what the ledger no longer needs. It only looks at photos and outputs."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from unshade_orchestrator.errors import WrongCallError
from unshade_orchestrator.jobs import control
from unshade_storage.ledger import Ledger, history, inventory, outputs, reviews, windows
from unshade_storage.ledger.columns import now
from unshade_storage.ledger.jobs import Job
from unshade_storage.ledger.outputs import Record
from unshade_storage.objects import (
    FolderStore,
    MissingError,
    RefusedError,
    Store,
    StoreError,
    UnmountedError,
    open_store,
)
from unshade_worker.spec import Place

_SAMPLE = 1000
_ABSENT = "it is not there, and may be unmounted or moved; --missing takes it for deleted"


@dataclass
class Pruned:
    jobs: list[int] = field(default_factory=list)
    records: int = 0
    orphans: list[str] = field(default_factory=list)
    """The outputs whose source is gone."""
    unchecked: dict[str, str] = field(default_factory=dict)
    """The destinations and sources that were left alone, each with why."""


class Pruner:
    def __init__(self, ledger: Ledger, *, dry_run: bool = False, missing: bool = False) -> None:
        """With `missing`, a folder that is not there counts as deleted."""
        self._ledger, self._dry_run, self._missing = ledger, dry_run, missing
        self._surveys: dict[str, str] = {}
        self._sources: dict[str, Store | None] = {}
        self._pruned = Pruned()

    def prune(self, older_than: float, dests: Sequence[str] = ()) -> Pruned:
        """Prune the named destinations, or all, and their jobs that ended more than `older_than` seconds ago."""
        with self._ledger.read() as db:
            known = {row.url: (row.id, Place(row.url, row.ignores_case)) for row in outputs.all_destinations(db)}
        urls = [open_store(dest).url for dest in dests] or list(known)
        if unknown := [url for url in urls if url not in known]:
            raise WrongCallError(f"{unknown[0]} was never a DEST of this ledger: `unshade jobs` lists them")
        busy = self._busy()
        with self._ledger.read() as db:
            earlier, before = history.latest(db)[::-1], now(db) - older_than
        self._surveys = {url: survey for job in earlier for url, survey in job.spec.get("surveys", {}).items()}
        for url in urls:
            if url in busy:
                self._pruned.unchecked[url] = f"job {busy[url]} is open on it"
            else:
                self._prune_place(*known[url])
        for job in earlier:
            if job.dest in urls and job.finished_at and job.finished_at < before:
                self._forget(job, is_busy=job.dest in busy)
        if not (self._dry_run or busy) and (self._pruned.jobs or self._pruned.records):
            self._ledger.compact()
        return self._pruned

    def _busy(self) -> dict[str, int]:
        """The places of open jobs, whose records come before their files."""
        with self._ledger.read() as db:
            opened = history.open_jobs(db)
        if not self._dry_run:
            opened = [control.settle(self._ledger, job.id) for job in opened]
        return {url: job.id for job in opened if not job.finished_at for url in job.places}

    def _forget(self, job: Job, *, is_busy: bool) -> None:
        with self._ledger.read() as db:
            if is_busy and (windows.mosaics(db, job.id) or not job.cleaned):
                return  # cleaning up after it would take the open job's temporary files
        if not self._dry_run:
            control.forget(self._ledger, job.id)
        self._pruned.jobs.append(job.id)

    def _prune_place(self, place_id: int, place: Place) -> None:
        names = ([place.name_of(record) for record in page] for page in self._pages(place_id))
        if not (any(self._pages(place_id)) and (store := self._open(place.url, names))):
            return
        try:
            for page in self._pages(place_id):
                self._prune_page(store, place_id, {place.name_of(record): record for record in page})
        except StoreError as error:
            self._pruned.unchecked[place.url] = str(error)

    def _prune_page(self, store: Store, place_id: int, records: dict[str, Record]) -> None:
        absent = _absent(store, list(records))
        with self._ledger.read() as db:
            reviewed = reviews.of_outputs(db, place_id, [records[name].path for name in absent])
        # What someone drew on a photo is kept for as long as the photo is.
        stale = {name for name in absent if records[name].path not in reviewed}
        sourceless = self._without_source({name: record for name, record in records.items() if name not in stale})
        self._pruned.orphans += [store.locate(name) for name in sorted(sourceless - absent) if records[name].owned]
        self._drop(place_id, [records[name] for name in stale | (sourceless & absent)])

    def _without_source(self, records: dict[str, Record]) -> set[str]:
        found: set[str] = set()
        for place_id, url in {(record.destination_id, record.source) for record in records.values()}:
            if url not in self._sources:
                with self._ledger.read() as db:
                    sample = [record.source_path for record in inventory.made_of(db, place_id, url, _SAMPLE)]
                self._sources[url] = self._open(url, [sample])
            if source := self._sources[url]:
                paths = {name: record.source_path for name, record in records.items() if record.source == url}
                absent = _absent(source, list(paths.values()))
                found.update(name for name, path in paths.items() if path in absent)
        return found

    def _drop(self, place_id: int, records: list[Record]) -> None:
        self._pruned.records += len(records)
        if records and not self._dry_run:
            with self._ledger.write() as db:
                inventory.drop(db, place_id, records)

    def _pages(self, place_id: int) -> Iterator[list[Record]]:
        after = ""
        while True:
            with self._ledger.read() as db:
                page = inventory.page(db, place_id, after)
            if not page:
                return
            after = page[-1].path
            yield page

    def _open(self, url: str, recorded: Iterable[list[str]]) -> Store | None:
        """The store, if a file that it lacks was surely deleted. A bare mount point lacks them all."""
        store = open_store(url, None if self._missing else self._surveys.get(url))
        try:
            if not isinstance(store, FolderStore):
                store.check(may_be_empty=True)
            elif not self._missing:
                store.check()
                if not (store.is_as_surveyed() or any(map(store.versions, recorded))):
                    raise MissingError(url)
        except StoreError as error:
            self._pruned.unchecked[url] = _ABSENT if isinstance(error, MissingError | UnmountedError) else str(error)
            return None
        return store


def _absent(store: Store, names: list[str]) -> set[str]:
    """A file that may not be looked at is not absent."""
    absent = set()
    for name in set(names) - store.versions(names).keys():
        with suppress(RefusedError):
            if store.stat(name) is None:
                absent.add(name)
    return absent
