"""Chooses the photos for the gallery."""

from typing import NamedTuple

from sqlalchemy import Connection, Select, select

from unshade_storage.ledger.batches import PhotoRow
from unshade_storage.ledger.jobs import Job
from unshade_storage.ledger.schema import State, jobs, photos

_PROCESSED = (State.DONE, State.UNCHANGED)
_MOST_EARLIER_JOBS = 20


class Choice(NamedTuple):
    doubtful: list[PhotoRow]
    sample: list[PhotoRow]


def choose(db: Connection, job: Job, counts: dict[str, int], room: int) -> Choice:
    """All the processed photos if they fit. Else the least confident get two thirds of the room."""
    processed = sum(counts[state] for state in _PROCESSED)
    doubtful = _least_confident(db, job.id, room if processed <= room else room - room // 3)
    taken = {photo.id for photo in doubtful}
    sample = []
    if processed > room and (left := room - len(doubtful)):
        # A quarter of the room at most goes to photos that were left alone, as long as others can fill it.
        unchanged = min(counts[State.UNCHANGED], max(left // 4, left - (counts[State.DONE] - len(taken))), left)
        sample = _spread(db, job.id, State.UNCHANGED, unchanged, taken)
        sample += _spread(db, job.id, State.DONE, left - len(sample), taken)
    return Choice(doubtful, sorted(sample, key=_doubt))


def from_earlier_jobs(db: Connection, job: Job, room: int) -> list[tuple[Job, list[PhotoRow]]]:
    """Candidates for the photos that `job` found up to date, the newest job first."""
    same = select(jobs).where(jobs.c.source == job.source, jobs.c.dest == job.dest, jobs.c.id < job.id)
    found = []
    for earlier in db.execute(same.where(jobs.c.worked > 0).order_by(jobs.c.id.desc()).limit(_MOST_EARLIER_JOBS)).all():
        if room > 0 and (chosen := _least_confident(db, earlier.id, room)):
            found.append((earlier, chosen))
            room -= len(chosen)
    return found


def _least_confident(db: Connection, job_id: int, count: int) -> list[PhotoRow]:
    """A photo made worse costs more than a shadow left in, so unchanged photos cannot crowd out the changed ones."""
    order = photos.c.confidence.asc().nulls_last(), photos.c.shadow_share.desc(), photos.c.id
    changed, unchanged = (
        _rows(db, _ids(job_id, state).order_by(*order).limit(count)) if count else [] for state in _PROCESSED
    )
    return sorted(changed + unchanged[: max(count // 4, count - len(changed))], key=_doubt)[:count]


def _spread(db: Connection, job_id: int, state: State, count: int, taken: set[int]) -> list[PhotoRow]:
    """Photos from all over the job. Scrambling the ids draws the same sample each time, from the index alone."""
    scrambled = (photos.c.id % 2**31) * 1_327_217_885 % 2**31
    return _rows(db, _ids(job_id, state).where(photos.c.id.not_in(taken)).order_by(scrambled).limit(count))


def _ids(job_id: int, state: State) -> Select[int]:
    return select(photos.c.id).where(photos.c.job_id == job_id, photos.c.state == state)


def _rows(db: Connection, ids: Select[int]) -> list[PhotoRow]:
    return sorted(db.execute(select(photos).where(photos.c.id.in_(db.scalars(ids).all()))), key=_doubt)


def _doubt(photo: PhotoRow) -> tuple[bool, float, float, int]:
    """Where a method gives no confidence, the photos with the most shadow have the most at stake."""
    return photo.confidence is None, photo.confidence or 0, -(photo.shadow_share or 0), photo.id
