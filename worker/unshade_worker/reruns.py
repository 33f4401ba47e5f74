"""What to do about the file that is already in a target's place: keep, replace or adopt it, or report a conflict."""

import posixpath
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple, Protocol, TypeVar

from sqlalchemy import Connection

from unshade.errors import PhotoError
from unshade.mosaic.source import opener_of
from unshade.output import content_type, why_not_a_photo
from unshade_storage.ledger import outputs
from unshade_storage.ledger.outputs import Record
from unshade_storage.objects import MISSING, Entry, MissingError, Origin, open_store
from unshade_worker import contents, edits, originals
from unshade_worker.contents import Content, comparable, stored
from unshade_worker.freshness import is_same_choice, is_up_to_date
from unshade_worker.originals import Original
from unshade_worker.outcome import Write
from unshade_worker.spec import Place
from unshade_worker.stores import Stores
from unshade_worker.targets import COPY, Target, clash, copy_target, name_for, targets_of

_Result = TypeVar("_Result")


class Transact(Protocol):
    def __call__(self, work: Callable[[Connection], _Result]) -> _Result: ...


class Found(NamedTuple):
    """A target, the ledger's record of it, and the file that is there."""

    target: Target
    record: Record | None
    version: str = MISSING
    sha256: str | None = None

    @property
    def is_ours(self) -> bool:
        record = self.record
        if record is None or self.sha256 is None:
            return False
        return (record.owned and self.sha256 == record.sha256) or self.sha256 in record.announced

    @property
    def is_unknown(self) -> bool:
        """Nothing that this ledger wrote has been in its place."""
        return not (self.record and self.record.owned and self.record.sha256)


class Conflict(NamedTuple):
    """Why a file was kept."""

    cause: str
    other_photo: bool = False


class Reruns:
    """Decides for the targets of some paths, from one reading of their records.

    `transact` reaches the ledger for the few files that those do not settle.
    """

    def __init__(self, db: Connection, transact: Transact, stores: Stores, job_id: int, paths: Sequence[str]) -> None:
        self._transact, self._stores, self._spec, self._job_id = transact, stores, stores.spec, job_id
        targets = [target for path in paths for target in targets_of(stores.spec, path)]
        targets += [copy_target(stores.spec, path) for path in paths if stores.spec.copy_others]
        self._ids = {place: outputs.destination(db, place.url) or 0 for place in stores.spec.places}
        self._records: dict[Place, dict[str, Record]] = {
            place: outputs.records(db, place_id, [target.key for target in targets if target.place == place])
            for place, place_id in self._ids.items()
        }

    def read_records(self, targets: Sequence[Target]) -> None:
        """Add the records of further targets, which are all in one place."""
        if targets:
            place, keys = targets[0].place, [target.key for target in targets]
            self._records[place].update(self._transact(lambda db: outputs.records(db, self._ids[place], keys)))

    def inspect(self, target: Target, original: Original) -> Found:
        return self.identify(target, self.look(target), original)

    def look(self, target: Target) -> Entry | None:
        return self._stores.store_for(target).stat(target.name)

    def identify(self, target: Target, entry: Entry | None, original: Original) -> Found:
        """What the `entry` in the target's place is. Raises `PhotoError` if the name belongs to another source file."""
        record = self._records[target.place].get(target.key)
        # A name that this job has announced is taken, even before its file appears.
        if record and (entry or record.job_id == self._job_id):
            self._check_owner(target, record, original)
        if entry is None:
            return Found(target, record)
        if record and entry.version == record.version:
            return Found(target, record, entry.version, record.sha256)
        sha256, version = self._stores.store_for(target).digest(target.name)
        return Found(target, record, version, sha256)

    def keep(self, found: Found, original: Original) -> Write | None:
        """If the file is up to date, a write that only renews its record, so that the next run need not read it."""
        record, target = found.record, found.target
        if record is None:
            return None
        if not is_up_to_date(self._spec, record.by_hashes, original.sha256, found.sha256, target.options, target.layer):
            return None
        renewed = record._replace(
            job_id=self._job_id,
            source=self._spec.source,
            source_path=original.path,
            source_version=original.version,
            options=target.options if is_same_choice(record.options, target.options) else record.options,
            announced="",
        )
        # While the source stays as it is, so does whatever the user has done to the output's permissions and date.
        follow = record.owned and record.source_version != original.version
        return Write(renewed, record, self._aligner(found, original) if follow else lambda: found.version)

    def put(self, found: Found, original: Original, data: Content | None) -> Write | Conflict:
        """The write that puts `data`, or else the original, in the target's place.

        Raises `PhotoError` where that place holds an original.
        """
        sha256 = original.sha256 if data is None else contents.sha256_of(data)
        record = self._new_record(found, original, sha256)
        if found.version == MISSING:
            return Write(record, found.record, self._writer(found, original, data))
        protected = not found.is_ours and self._is_an_original(found, original)
        if found.sha256 == sha256 and not protected:
            return Write(record, found.record, self._aligner(found, original))
        if not protected and (self._spec.overwrite or (found.is_ours and self._is_same_source(found, original, data))):
            return Write(record, found.record, self._writer(found, original, data), replaces=True)
        if found.sha256 == sha256 or (not found.is_ours and self._is_same_result(found, original, data)):
            # It serves as the output, but nothing proves that unshade wrote it, so it does not become replaceable.
            return Write(record._replace(sha256=found.sha256, owned=False), found.record, lambda: found.version)
        where = self._stores.store_for(found.target).locate(found.target.name)
        if protected:
            raise PhotoError(f"{where} is an original, which is never written over: use another DEST, or move it away")
        if found.is_ours:
            advice = "use another DEST, or rename one of the two; --overwrite replaces it"
            return Conflict(f"{where} was made from a different file, so it was kept: {advice}", other_photo=True)
        why = "was not written by unshade with this ledger" if found.is_unknown else "was edited since unshade wrote it"
        return Conflict(f"{where} {why}, so it was kept; --overwrite replaces it")

    def _origin(self, found: Found, original: Original) -> Origin:
        return Origin(self._stores.source, original.path, derived=found.target.layer is not None)

    def _aligner(self, found: Found, original: Original) -> Callable[[], str]:
        store = self._stores.store_for(found.target)
        return partial(store.align, found.target.name, self._origin(found, original), found.version)

    def _writer(self, found: Found, original: Original, data: Content | None) -> Callable[[], str]:
        store, name = self._stores.store_for(found.target), found.target.name
        if data is None:
            write = partial(store.copy, self._stores.source, original.path, name, version=original.version)
        else:
            write = partial(contents.write, store, name, data, origin=self._origin(found, original))
        return partial(write, content_type=content_type(name), expect=found.version)

    def _new_record(self, found: Found, original: Original, sha256: str) -> Record:
        target, copied = found.target, found.target.options == COPY
        before = found.record if found.record and found.record.sha256 else None
        fix = self._spec.fixing and not copied and before is not None
        return Record(
            destination_id=self._ids[target.place],
            path=target.key,
            job_id=self._job_id,
            source=self._spec.source,
            source_path=original.path,
            source_version=original.version,
            source_sha256=original.sha256,
            options=target.options,
            models=None if copied else self._spec.models,
            sha256=sha256,
            fix=fix,
            earlier_options=before.all_options if before and fix else None,
        )

    def _is_an_original(self, found: Found, original: Original) -> bool:
        """Whether a file that is not unshade's lies among originals, is a recorded one, or is the last copy of one."""
        store, name = self._stores.store_for(found.target), found.target.name
        if found.is_unknown and originals.lies_in(self._spec.original_folders, store, name):
            return True
        made_from_it = self._transact(lambda db: outputs.made_from(db, str(found.sha256)))
        if any(originals.is_source_of(record, store, name) for record in made_from_it):
            return True
        if not made_from_it or any(map(originals.is_in_its_place, made_from_it)):
            return False
        source_holds_outputs = self._transact(lambda db: outputs.destination(db, self._spec.source)) is not None
        return found.sha256 != original.sha256 or source_holds_outputs

    def _is_same_source(self, found: Found, original: Original, data: Content | None) -> bool:
        """Whether unshade's file was made from this source file, or from it before an edit. Layers follow the photo."""
        if found.target.layer or (found.record and found.record.source_sha256 == original.sha256):
            return True
        source, dest, options = self._stores.source, self._stores.store_for(found.target), self._spec.options
        verdicts = []
        # The sidecars of any two photos are much alike, so the photo beside one speaks for it.
        for record in self._companions(found.target) if why_not_a_photo(original.path) == "sidecar" else ():
            with suppress(MissingError):
                settled = source.digest(record.source_path)[0] == record.source_sha256
                verdicts.append(
                    settled or edits.is_edit(source, record.source_path, dest, record.path, options, unrelit=True)
                )
        return (
            all(verdicts) if verdicts else edits.is_edit(source, original.path, dest, found.target.name, options, data)
        )

    def _companions(self, sidecar: Target) -> list[Record]:
        stem, key = posixpath.splitext(sidecar.key)[0], sidecar.place.key
        return [
            record
            for record in self._transact(lambda db: outputs.with_stem(db, self._ids[sidecar.place], stem))
            if record.path in (key(record.source_path), key(name_for(self._spec, record.source_path, None)))
            and why_not_a_photo(record.source_path) != "sidecar"
        ]

    def _is_same_result(self, found: Found, original: Original, data: Content | None) -> bool:
        """Whether an unknown file is what another machine, whose processor rounds differently, makes of the source."""
        if not found.is_unknown or found.target.options == COPY:
            return False
        from unshade_worker import likeness

        options, there = self._spec.options, stored(self._stores.store_for(found.target), found.target.name)
        with suppress(PhotoError):
            source = None if found.target.layer else comparable(stored(self._stores.source, original.path), options)
            result = comparable(opener_of(data), options) if data else source or b""
            return likeness.is_same_result(comparable(there, options), result, source, options)
        return False

    def _check_owner(self, target: Target, record: Record, original: Original) -> None:
        if record.source == self._spec.source:
            if record.source_path != original.path and self._still_wants(record.source_path, target, original):
                raise PhotoError(clash(target.name, record.source_path))
        elif not self._spec.overwrite and record.source_sha256 != original.sha256 and originals.may_exist(record):
            rival = open_store(record.source).locate(record.source_path)
            raise PhotoError(f"{target.name} is already the output of {rival}: use another DEST, or --overwrite")

    def _still_wants(self, rival: str, target: Target, original: Original) -> bool:
        """Whether another file of this source exists and would get the target's name."""
        key = target.place.key
        names = name_for(self._spec, rival, target.layer), rival if self._spec.copy_others else ""
        if target.key not in map(key, names) or (entry := self._stores.source.stat(rival)) is None:
            return False
        # Where the source ignores case too, a file that was renamed to other capitals answers to both names.
        return (key(rival), entry.version) != (key(original.path), original.version)
