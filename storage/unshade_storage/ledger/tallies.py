"""A job's counts, without a row that workers queue for: each appends a tally, and the dispatcher folds them in."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

from sqlalchemy import Connection, delete, func, insert, select, update

from unshade_storage.ledger import jobs as job_table
from unshade_storage.ledger import results
from unshade_storage.ledger.columns import now
from unshade_storage.ledger.jobs import Job
from unshade_storage.ledger.schema import JobState, State, jobs, spans, tallies

TRIAL_PHOTOS = 100
"""A cluster job pauses itself when this many photos have failed and none has gone well."""
SUCCESSES = (State.DONE, State.UNCHANGED, State.CURRENT, State.CONFLICT)
MARK_SECONDS, MARKS = 5, 12

_ADD = insert(tallies).inline()


@dataclass
class Tally:
    """A change to a job's totals."""

    counts: Counter[str] = field(default_factory=Counter)
    """Of results."""
    pending: Counter[str] = field(default_factory=Counter)
    """By stage."""
    seconds: dict[str, tuple[float, int]] = field(default_factory=dict)
    """For each step, its time and the number of photos that took it."""
    paces: dict[str, list[float]] = field(default_factory=dict)
    """By stage: the seconds a photo of each batch that closed."""

    def count(self, stage: str, finished: Sequence[Mapping[str, Any]]) -> None:
        """Add photos that left `stage` with these results."""
        self.counts.update(columns["state"] for columns in finished)
        self.pending[stage] -= len(finished)
        times = defaultdict(list)
        for columns in finished:
            for step, took in (columns.get("timings") or {}).items():
                times[step].append(took)
        self.add_seconds({step: (sum(each), len(each)) for step, each in times.items()})

    def add_seconds(self, seconds: Mapping[str, Sequence[Any]]) -> None:
        for step, (took, photos) in seconds.items():
            total, count = self.seconds.get(step, (0.0, 0))
            self.seconds[step] = total + took, count + photos


def add(db: Connection, job_id: int, tally: Tally) -> None:
    if tally.paces or any(tally.pending.values()):
        db.execute(_ADD, {"job_id": job_id, "change": vars(tally)})


def unfolded(db: Connection, job_id: int) -> Tally:
    """What the job's row and its spans do not show yet."""
    return _sum(db.scalars(select(tallies.c.change).where(tallies.c.job_id == job_id)))


def fold(db: Connection, runner: str | None) -> None:
    """Bring the rows of the `runner`'s job, or of the cluster's jobs, up to date."""
    behind = select(jobs).where(jobs.c.id.in_(select(tallies.c.job_id)), jobs.c.runner == runner)
    for job in db.execute(behind.order_by(jobs.c.id).with_for_update(key_share=True)).all():
        tally = _sum(db.scalars(delete(tallies).where(tallies.c.job_id == job.id).returning(tallies.c.change)))
        counts = job_table.tally(db, job, tally.counts, tally.pending)
        _note_speed(db, job, tally)
        if job.on_trial and any(counts[state] for state in SUCCESSES):
            job_table.change(db, job.id, on_trial=False)
        elif job.on_trial and runner is None and tally.counts[State.FAILED] and counts[State.FAILED] >= TRIAL_PHOTOS:
            _end_trial(db, job)


def _sum(changes: Iterable[Any]) -> Tally:
    total = Tally()
    for change in changes:
        total.counts.update(change["counts"])
        total.pending.update(change["pending"])
        total.add_seconds(change["seconds"])
        for stage, paces in change["paces"].items():
            total.paces.setdefault(stage, []).extend(paces)
    return total


def _note_speed(db: Connection, job: Job, tally: Tally) -> None:
    for stage, paces in tally.paces.items():
        span, pace = update(spans).where(spans.c.job_id == job.id, spans.c.stage == stage), fmean(paces)
        db.execute(span.values(pace=(func.coalesce(spans.c.pace, pace) + pace) / 2))
    time, worked, marks = now(db), job.worked + tally.counts.total(), job.marks
    if not marks or time - marks[-1][0] >= MARK_SECONDS:
        marks = [*marks[-MARKS:], (time, worked)]
    tally.add_seconds(job.seconds)
    serving_again = {"reason": None} if job.state == JobState.RUNNING and job.not_before < time else {}
    job_table.change(db, job.id, seconds=tally.seconds, worked=worked, marks=marks, **serving_again)


def _end_trial(db: Connection, job: Job) -> None:
    if not job.listed or db.scalar(select(func.sum(spans.c.pending)).where(spans.c.job_id == job.id)):
        for path, error in list(results.causes(db, job.id, State.FAILED, 1)):
            job_table.pause(db, job.id, f"its first {TRIAL_PHOTOS} photos all failed, such as {path}: {error}")
