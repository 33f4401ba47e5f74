"""The ledger's state as Prometheus metrics. Each scrape reads it afresh, so one server speaks for a whole cluster."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from sqlalchemy import Connection

from unshade_storage.ledger import Ledger, LedgerError, history, progress, workers
from unshade_storage.ledger.progress import Progress
from unshade_storage.ledger.schema import JobState, State
from unshade_worker.settings import QUEUES

KEPT_FOR = 3600
"""Seconds for which a job that has ended keeps its series. Prometheus itself uses the label `job`."""


class LedgerCollector(Collector):
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger

    def collect(self) -> list[Metric]:
        try:
            with self._ledger.read() as db:
                metrics = list(_read(db))
        except LedgerError:
            metrics = []
        return [_gauge("ledger_up", "Whether the ledger answered.", {(): bool(metrics)}), *metrics]


def _read(db: Connection) -> Iterator[Metric]:
    recent = [(job, progress.of(db, job)) for job in history.recent(db, KEPT_FOR)]
    yield from _of_jobs([now for _, now in recent])
    running = [now for job, now in recent if now.state == JobState.RUNNING and not job.runner]
    backlog = {(queue,): sum(now.queues.get(queue, 0) for now in running) for queue in QUEUES}
    yield _gauge("backlog_photos", "Photos that the cluster's running jobs have left.", backlog, "queue")
    yield from _of_workers(workers.alive(db))


def _of_jobs(recent: Sequence[Progress]) -> Iterator[Metric]:
    jobs, states = {str(now.job): now for now in recent}, Counter(now.state for now in recent)
    running = {job: now for job, now in jobs.items() if now.state == JobState.RUNNING}
    yield _gauge(
        "jobs", "Open jobs, and those that ended in the last hour.", {(s,): states[s] for s in JobState}, "state"
    )
    in_state = {(job, now.state): 1 for job, now in jobs.items()}
    yield _gauge("job_state", "1 for the state that the job is in.", in_state, "job_id", "state")
    held_up = {(job,): bool(now.reason) for job, now in jobs.items()}
    yield _gauge("job_held_up", "Whether `unshade status` gives a reason why it waits or stopped.", held_up, "job_id")
    counts = {job: {State.PENDING: now.pending, **now.counts} for job, now in jobs.items()}
    photos = {(job, state): count for job, by_state in counts.items() for state, count in by_state.items()}
    yield _gauge("photos", "A job's files by their state.", photos, "job_id", "state")
    windows = {(job,): now.windows - now.windows_done for job, now in running.items()}
    yield _gauge("pending_windows", "Windows that the mosaics in hand have left.", windows, "job_id")
    rates = {(job,): now.rate or 0 for job, now in running.items()}
    yield _gauge("photos_per_second", "A running job's rate over the last minute or so.", rates, "job_id")
    times = {(job, stage): took for job, now in jobs.items() for stage, took in now.stage_seconds.items()}
    yield _gauge("stage_seconds", "The mean time that a photo took in each step.", times, "job_id", "stage")


def _of_workers(crew: Sequence[workers.Worker]) -> Iterator[Metric]:
    yield _gauge("workers", "The cluster's workers that take work.", {(): len(crew)})
    troubled = {(worker.id,): bool(worker.troubles) for worker in crew if worker.troubles}
    yield _gauge("worker_troubled", "1 for each worker that S3 refuses or does not answer.", troubled, "worker")
    slots = {(queue,): sum(worker.slots for worker in crew if queue in worker.queues) for queue in QUEUES}
    yield _gauge("slots", "The processes that serve each queue.", slots, "queue")


def _gauge(name: str, meaning: str, values: Mapping[Any, float], *labels: str) -> Metric:
    """`values` are by the tuples of their labels."""
    gauge = GaugeMetricFamily(f"unshade_{name}", meaning, labels=labels)
    for key, value in values.items():
        gauge.add_metric(key, float(value))
    return gauge
