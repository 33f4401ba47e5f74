"""Sorts a page of the listing into work to do, files that are up to date, and files to leave.

It reads no file. Whatever sizes, times and records do not settle is left to a worker, which looks at the bytes.
"""

from collections.abc import Sequence
from typing import NamedTuple

from unshade.mosaic.source import find_sidecars, is_sidecar, keeps_georeferencing, may_place_a_photo
from unshade.output import Layer, mask_names, why_not_a_photo
from unshade_orchestrator.jobs.moves import Move
from unshade_storage.ledger import Ledger, outputs
from unshade_storage.ledger.lifecycle import Listed
from unshade_storage.ledger.outputs import NO_STAMP, Stamp
from unshade_storage.ledger.schema import State
from unshade_storage.objects import Entry
from unshade_worker.freshness import is_up_to_date
from unshade_worker.mosaics import looks_for_sidecars
from unshade_worker.spec import Place
from unshade_worker.stores import Stores
from unshade_worker.targets import COPY, clash, name_for, options_for


class Plan(NamedTuple):
    files: list[Listed]
    current: list[str]


class Planner:
    def __init__(self, ledger: Ledger, stores: Stores, moves: Sequence[Move] = ()) -> None:
        """The records of `moves` are still under their old places."""
        self._ledger, self._stores, self._spec = ledger, stores, stores.spec
        self._recorded_as = {move.new: move.old for move in moves}

    def sort(self, entries: Sequence[Entry]) -> Plan:
        photos, others, files = self._by_kind(entries)
        if self._spec.options.format != "same" or self._spec.dest.ignores_case:
            photos = self._without_clashes(photos, files)
        fresh = photos
        for layer, place in ((None, self._spec.dest), *self._spec.layers.items()):
            fresh = self._up_to_date(place, fresh, [name_for(self._spec, entry.key, layer) for entry in fresh], layer)
        fresh += self._up_to_date(self._spec.dest, others, [entry.key for entry in others], None, copies=True)
        current = [entry.key for entry in fresh]
        if len(current) < len(photos) + len(others):
            done = set(current)
            files += [Listed(entry.key, entry.size) for entry in photos + others if entry.key not in done]
        return Plan(files, current)

    def stamps(self, place: Place, names: list[str]) -> list[Stamp]:
        place = self._recorded_as.get(place, place)
        keys = [place.key(name) for name in names] if place.ignores_case else names
        with self._ledger.read() as db:
            place_id = outputs.destination(db, place.url)
            found = outputs.stamps(db, place_id, keys) if place_id else {}
        return [found.get(key, NO_STAMP) for key in keys]

    def _by_kind(self, entries: Sequence[Entry]) -> tuple[list[Entry], list[Entry], list[Listed]]:
        """The photos, the other files to copy, and the files whose result is already plain."""
        photos, others, unreadable, skipped, followers = [], [], [], [], self._followers(entries)
        for entry in entries:
            kind = why_not_a_photo(entry.key, self._spec.options)
            if entry.problem:
                unreadable.append(self._unreadable(entry, kind))
            elif kind is None:
                photos.append(entry)
            elif self._spec.copy_others or entry.key in followers:
                others.append(entry)
            else:
                skipped.append(Listed(entry.key, entry.size, State.SKIPPED, kind))
        return photos, others, unreadable + self._naming_sidecars(photos, skipped)

    def _naming_sidecars(self, photos: list[Entry], skipped: list[Listed]) -> list[Listed]:
        """Those that a picture takes along have no task, but should not read as left behind."""
        sidecars = {file.path: file for file in skipped if is_sidecar(file.path)}
        looking = [entry.key for entry in (photos if sidecars else ()) if looks_for_sidecars(self._stores, entry.key)]
        found = (find_sidecars(path, sidecars.get, self._spec.options) for path in looking)
        taken = {file for each in found for file in each.values()}
        return [
            file._replace(error="sidecar that goes with its picture") if file in taken else file for file in skipped
        ]

    def _followers(self, entries: Sequence[Entry]) -> set[str]:
        """The sidecars that were copied before, which are kept up to date, and those that no picture looks for."""
        names = [entry.key for entry in entries if is_sidecar(entry.key)]
        stamps = self.stamps(self._spec.dest, names) if names and keeps_georeferencing(self._spec.options) else []
        copied = {stamp.source_path for stamp in stamps if stamp.options == COPY}.intersection(names)
        if not stamps or looks_for_sidecars(self._stores):
            return copied
        return copied.union(filter(may_place_a_photo, names))

    def _unreadable(self, entry: Entry, kind: str | None) -> Listed:
        """A stray link or pipe is no failure, unless it passes for a photo or was asked for. A locked folder is one."""
        stray = kind and not self._spec.selection.named and not entry.locked
        return Listed(entry.key, entry.size, State.SKIPPED if stray else State.FAILED, entry.problem)

    def _without_clashes(self, photos: list[Entry], files: list[Listed]) -> list[Entry]:
        """Of the photos that would get one name, keep the one that has it already, or else the first."""
        dest, names = self._spec.dest, [name_for(self._spec, entry.key, None) for entry in photos]
        keys = [dest.key(name) for name in names]
        if len(set(keys)) == len(keys):
            return photos
        owners: dict[str, str] = {}
        for entry, key, stamp in zip(photos, keys, self.stamps(dest, names), strict=True):
            if key not in owners or stamp.source_path == entry.key:
                owners[key] = entry.key
        for entry, key, name in zip(photos, keys, names, strict=True):
            if owners[key] != entry.key:
                files.append(Listed(entry.key, entry.size, State.FAILED, clash(name, owners[key])))
        return [entry for entry, key in zip(photos, keys, strict=True) if owners[key] == entry.key]

    def _up_to_date(
        self, place: Place, entries: list[Entry], names: list[str], layer: Layer | None, *, copies: bool = False
    ) -> list[Entry]:
        if self._spec.redo or not entries or (stamps := self.stamps(place, names)).count(NO_STAMP) == len(stamps):
            return []
        spec, versions = self._spec, self._stores.places[place.url].versions(names)
        wanted = [COPY] * len(entries) if copies else self._options(layer, entries)
        rows = zip(entries, names, wanted, stamps, strict=True)
        return [
            entry
            for entry, name, options, stamp in rows
            if stamp.source_path == entry.key
            and is_up_to_date(spec, stamp, entry.version, versions.get(name), options, layer)
        ]

    def _options(self, layer: Layer | None, photos: list[Entry]) -> list[str]:
        """What each photo's target should have been made with."""
        if self._stores.masks is None:
            return [options_for(self._spec, layer, None)] * len(photos)
        names = [mask_names(entry.key) for entry in photos]
        found = self._stores.masks.versions([name for pair in names for name in pair])
        return [options_for(self._spec, layer, found.get(best) or found.get(other)) for best, other in names]
