"""A job's files as they stand now: each with its output's record, its edits and its decision."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import msgspec
from sqlalchemy import Connection

from unshade.output import why_not_a_photo
from unshade_orchestrator.review import browsing, edits
from unshade_orchestrator.review.browsing import File, Query
from unshade_orchestrator.review.edits import Edit, Edits, Strength
from unshade_storage.ledger import Ledger, outputs, reviews
from unshade_storage.ledger.jobs import Job
from unshade_storage.ledger.outputs import Record
from unshade_storage.ledger.reviews import Review
from unshade_storage.ledger.schema import State
from unshade_worker.spec import Spec
from unshade_worker.targets import COPY, name_for


class ReviewError(Exception):
    """This cannot be done to the file as it stands. The message says why."""


class NoSuchFileError(ReviewError):
    """The key names none of the job's files."""


@dataclass(frozen=True)
class Standing:
    file: File
    record: Record | None = None
    """None, like `review`, unless the file is a photo that has an output and is not waiting for a worker."""
    review: Review | None = None

    @property
    def edits(self) -> Edits:
        return _decoded(self.review.edits) if self.review else ()

    @property
    def is_edited(self) -> bool:
        """Whether the edits are others than the output was made with."""
        return self.review is not None and self.edits != _decoded(self.review.decided_edits)

    @property
    def stamp(self) -> str:
        """Changes whenever what there is to see does."""
        return f"{edits.digest(self.edits)}-{self.record and str(self.record.sha256)[:12]}"

    def with_output(self) -> tuple[Record, Review]:
        if self.record is None or self.review is None:
            raise ReviewError("it has no output of this job to correct")
        return self.record, self.review


class Desk:
    def __init__(self, ledger: Ledger, job: Job) -> None:
        self.ledger, self.job_id, self.spec = ledger, job.id, Spec.of(job.spec)
        with ledger.read() as db:
            self.destination_id = outputs.destination(db, job.dest) or 0

    def page(self, query: Query) -> list[Standing]:
        with self.ledger.read() as db:
            return self.standings(db, browsing.page(db, self.job_id, query))

    def find(self, key: str) -> Standing:
        with self.ledger.read() as db:
            if file := browsing.find(db, self.job_id, key):
                return self.standings(db, [file])[0]
        raise NoSuchFileError(f"job {self.job_id} has no such file")

    def add(self, key: str, edit: Edit) -> Standing:
        def appended(now: Standing) -> Edits:
            # Sliding on is one step to undo.
            slid = now.is_edited and now.edits and isinstance(edit, Strength) and isinstance(now.edits[-1], Strength)
            return (*(now.edits[:-1] if slid else now.edits), edit)

        return self._change(key, appended)

    def undo(self, key: str) -> Standing:
        return self._change(key, lambda now: now.edits[:-1])

    def locked(self, db: Connection, seen: Standing) -> Standing:
        """The file as it stands now, and until the commit."""
        reviews.lock(db, seen.with_output()[0])
        return self.standings(db, [seen.file])[0]

    def standings(self, db: Connection, files: Sequence[File]) -> list[Standing]:
        keys = [self.spec.dest.key(name_for(self.spec, file.path, None)) for file in files]
        records, stored = (
            outputs.records(db, self.destination_id, keys),
            reviews.of_outputs(db, self.destination_id, keys),
        )
        return [self._standing(file, records.get(key), stored.get(key)) for file, key in zip(files, keys, strict=True)]

    def _change(self, key: str, change: Callable[[Standing], Edits]) -> Standing:
        seen = self.find(key)
        with self.ledger.write() as db:
            now = self.locked(db, seen)
            review = now.with_output()[1]._replace(edits=msgspec.to_builtins(change(now)))
            reviews.save(db, review)
        return Standing(now.file, now.record, review)

    def _standing(self, file: File, record: Record | None, review: Review | None) -> Standing:
        """Edits lapse with their original, and a decision with its output."""
        waits = file.state in (State.PENDING, State.ACTIVE)
        if waits or why_not_a_photo(file.path, self.spec.options) or record is None or record.source_sha256 is None:
            return Standing(file)
        if record.options == COPY or (record.source, record.source_path) != (self.spec.source, file.path):
            return Standing(file)
        if review is None or review.source_sha256 != record.source_sha256:
            review = Review(record.destination_id, record.path, file.path, record.source_sha256)
        elif review.decided_sha256 != record.sha256 or not record.fix:
            review = review._replace(decision=None, decided_edits=(), decided_sha256=None)
        return Standing(file, record, review._replace(source_path=file.path))


def _decoded(stored: object) -> Edits:
    return msgspec.convert(stored, Edits)
