"""What to do about the file that is already in a target's place: keep, replace or adopt it, or report a conflict."""

import hashlib
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from sqlalchemy import Connection

from unshade.errors import PhotoError
from unshade.output import content_type
from unshade_storage.ledger import outputs
from unshade_storage.ledger.outputs import Record
from unshade_storage.objects import MISSING, RefusedError, open_store
from unshade_worker.outcome import Write
from unshade_worker.spec import Place
from unshade_worker.stores import Stores
from unshade_worker.targets import COPY, Target, clash, copy_target, may_stay, name_for, targets_of


class Original(NamedTuple):
    """A source file as it was read."""

    path: str
    version: str
    sha256: str


class Found(NamedTuple):
    """A target, the ledger's record of it, and the file that is there."""

    target: Target
    record: Record | None
    version: str = MISSING
    sha256: str | None = None

    @property
    def is_as_recorded(self) -> bool:
        return bool(self.record and self.sha256 and self.sha256 == self.record.sha256)

    @property
    def is_ours(self) -> bool:
        return self.is_as_recorded or bool(self.record and self.sha256 and self.sha256 in self.record.announced)


class Reruns:
    """Decides for the targets of some paths, from one reading of their records."""

    def __init__(self, db: Connection, stores: Stores, job_id: int, paths: Sequence[str]) -> None:
        self._stores, self._spec, self._job_id = stores, stores.spec, job_id
        targets = [target for path in paths for target in targets_of(stores.spec, path)]
        targets += [copy_target(stores.spec, path) for path in paths if stores.spec.copy_others]
        self._ids = {place: outputs.destination(db, place.url) or 0 for place in stores.spec.places}
        self._records: dict[Place, dict[str, Record]] = {
            place: outputs.records(db, place_id, [target.key for target in targets if target.place == place])
            for place, place_id in self._ids.items()
        }

    def inspect(self, target: Target, original: Original) -> Found:
        """Look at what is there. Raises `PhotoError` if the name belongs to another source file."""
        store, record = self._stores.store_for(target), self._records[target.place].get(target.key)
        entry = store.stat(target.name)
        # A name that this job has announced is taken, even before its file appears.
        if record and (entry or record.job_id == self._job_id):
            self._check_owner(target, record, original)
        if entry is None:
            return Found(target, record)
        if record and entry.version == record.version:
            return Found(target, record, entry.version, record.sha256)
        sha256, version = store.digest(target.name)
        return Found(target, record, version, sha256)

    def keep(self, found: Found, original: Original) -> Write | None:
        """If the file is up to date, a write that only renews its record, so that the next run need not read it."""
        record = found.record
        if not (record and found.is_as_recorded and record.source_sha256 == original.sha256):
            return None
        if not may_stay(self._spec, record.options, record.fix, found.target.options):
            return None
        renewed = record._replace(source=self._spec.source, source_path=original.path, source_version=original.version)
        return Write(renewed._replace(job_id=self._job_id, announced=""), record, lambda: found.version)

    def put(self, found: Found, original: Original, data: bytes | None) -> Write | None:
        """The write that puts `data`, or else the original, in the target's place. None is a conflict."""
        sha256 = original.sha256 if data is None else hashlib.sha256(data).hexdigest()
        record = self._new_record(found, original, sha256)
        if found.sha256 == sha256:
            return Write(record, found.record, lambda: found.version)
        if found.version == MISSING or found.is_ours or self._spec.overwrite:
            return Write(record, found.record, self._writer(found, original, data))
        return None

    def conflict(self, found: Found) -> str:
        why = "was edited since unshade wrote it" if found.record else "was not written by unshade"
        where = self._stores.store_for(found.target).locate(found.target.name)
        return f"{where} {why}, so it was kept; --overwrite replaces it"

    def _writer(self, found: Found, original: Original, data: bytes | None) -> Callable[[], str]:
        store, name = self._stores.store_for(found.target), found.target.name
        terms = {"content_type": content_type(name), "expect": found.version}
        if data is None:
            return partial(store.copy, self._stores.source, original.path, name, version=original.version, **terms)
        return partial(store.write, name, data, **terms)

    def _new_record(self, found: Found, original: Original, sha256: str) -> Record:
        target, copied = found.target, found.target.options == COPY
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
            fix=self._spec.fixing and not copied and bool(found.record and found.record.sha256),
        )

    def _check_owner(self, target: Target, record: Record, original: Original) -> None:
        if record.source == self._spec.source:
            if record.source_path != original.path and self._still_wants(record.source_path, target, original):
                raise PhotoError(clash(target.name, record.source_path))
        elif not self._spec.overwrite and record.source_sha256 != original.sha256 and _still_exists(record):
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


def _still_exists(record: Record) -> bool:
    try:
        return open_store(record.source).stat(record.source_path) is not None
    except RefusedError:
        return True
