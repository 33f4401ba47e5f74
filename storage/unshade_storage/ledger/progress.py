"""How far a job is. The cost does not grow with its size."""

from collections import Counter
from dataclasses import dataclass

from sqlalchemy import Connection, select

from unshade_storage.ledger import schedule, tallies, troubles, windows, workers
from unshade_storage.ledger.columns import now
from unshade_storage.ledger.jobs import Job
from unshade_storage.ledger.schema import OPEN, RESULTS, JobState, State, spans


@dataclass(frozen=True)
class Progress:
    job: int
    state: JobState
    reason: str | None
    """Why the job waits, paused itself or stopped."""
    source: str
    dest: str
    listed: bool
    """Whether `total` is final."""
    total: int
    pending: int
    counts: dict[str, int]
    elapsed: float
    rate: float | None
    """Photos a second: of late while the job runs, and overall after it."""
    seconds_left: float | None
    workers: int
    slots: int
    stage_seconds: dict[str, float]
    """The mean time that a photo took in each step."""
    queues: dict[str, int]
    """The photos that have yet to pass each queue's next task."""
    windows: int = 0
    """Of the mosaics that are being worked on."""
    windows_done: int = 0
    troubles: tuple[str, ...] = ()
    """What its workers have found wrong with its buckets."""


def of(db: Connection, job: Job) -> Progress:
    time, fresh = now(db), tallies.unfolded(db, job.id)
    counts = Counter[str](job.counts)
    counts.update(fresh.counts)
    fresh.add_seconds(job.seconds)
    stages = select(spans.c.stage, spans.c.pending).where(spans.c.job_id == job.id).order_by(spans.c.position)
    queues = {span.stage: span.pending + fresh.pending[span.stage] for span in db.execute(stages)}
    pending = sum(queues.values())
    serving = _workers_on(db, job, queues)
    state = JobState.INTERRUPTED if job.runner and job.state in OPEN and not serving else JobState(job.state)
    rate = _rate(job, state, job.worked + fresh.counts.total(), time)
    by_state = windows.counts(db, job.id)
    return Progress(
        job=job.id,
        state=state,
        reason=_reason(job, state, serving, queues, at_work=bool(job.reason) and schedule.is_at_work(db, job.id)),
        source=job.source,
        dest=job.dest,
        listed=job.listed,
        total=counts.total() + pending,
        pending=pending,
        counts={result: counts[result] for result in RESULTS},
        elapsed=(job.finished_at or time) - job.created_at,
        rate=rate,
        seconds_left=pending / rate if rate and job.listed and state == JobState.RUNNING else None,
        workers=len(serving),
        slots=sum(worker.slots for worker in serving),
        stage_seconds={step: total / count for step, (total, count) in fresh.seconds.items()},
        queues=queues,
        windows=by_state.total(),
        windows_done=by_state[State.DONE],
        troubles=tuple(troubles.of(serving, troubles.buckets_of(job))),
    )


def _workers_on(db: Connection, job: Job, queues: dict[str, int]) -> list[workers.Worker]:
    if job.state not in OPEN:
        return []
    if job.runner:
        runner = workers.runner(db, job.runner)
        return [runner] if runner else []
    return [worker for worker in workers.alive(db) if queues.keys() & worker.queues]


def _rate(job: Job, state: JobState, worked: int, time: float) -> float | None:
    if state == JobState.RUNNING and len(job.marks) > 1:
        since, before = job.marks[0]
    elif state == JobState.RUNNING or job.finished_at:
        since, before, time = job.started_at, 0, job.finished_at or time
    else:
        return None
    return float((worked - before) / (time - since)) if since and worked and time > since else None


def _reason(
    job: Job, state: JobState, serving: list[workers.Worker], queues: dict[str, int], *, at_work: bool
) -> str | None:
    if state == JobState.RUNNING and not job.runner:
        if not serving:
            return f"no worker is listening on {', '.join(queues)}: start one with `unshade worker`"
        served = {queue for worker in serving for queue in worker.queues}
        if unserved := [queue for queue, pending in queues.items() if pending and queue not in served]:
            return f"no worker is listening on {unserved[0]}: start one with `unshade worker --queues {unserved[0]}`"
    reason: str | None = job.reason
    return None if state == JobState.RUNNING and at_work else reason
