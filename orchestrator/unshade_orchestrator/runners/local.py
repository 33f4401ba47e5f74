"""Carries a job out on this machine, with no server."""

import time
from collections.abc import Callable

from unshade_orchestrator.errors import OutageError
from unshade_orchestrator.jobs import control, health
from unshade_orchestrator.jobs.lifecycle import Lifecycle
from unshade_orchestrator.runners.pool import Pool
from unshade_orchestrator.runners.signals import Interruption, interruptible
from unshade_orchestrator.scheduling.dispatch import Window, dispatch
from unshade_orchestrator.scheduling.watchdog import Watchdog
from unshade_storage.ledger import Ledger, LedgerUnreachableError, batches, jobs, progress, workers
from unshade_storage.ledger.errors import LedgerFullError
from unshade_storage.ledger.progress import Progress
from unshade_storage.ledger.schema import OPEN, JobState
from unshade_worker import settings
from unshade_worker.settings import FUSED

LOOK_EVERY = 0.5
MOST_FALSE_STARTS = 3


class LocalRun:
    """Drives the job that the pool's worker has created or taken over."""

    def __init__(self, ledger: Ledger, job_id: int, pool: Pool) -> None:
        self._ledger, self._job_id, self._pool, self._runner = ledger, job_id, pool, pool.worker
        self._lifecycle, self._watchdog = Lifecycle(ledger, pool.worker), Watchdog(ledger, pool.worker)
        self._false_starts = 0
        self._ledger_outage, self._store_outage = _Outage(), _Outage()
        self._last_look, self._last_counts = 0.0, (0, 0, 0)

    def finish(self, show: Callable[[Progress], None]) -> bool:
        """Work until the job ends or stops. Returns whether a signal interrupted it."""
        reason = None
        with interruptible() as interruption, health.watched(self._ledger, self._runner, is_run=True):
            try:
                reason = self._work(show, interruption)
            except Exception as error:
                reason = str(error)
                raise
            finally:
                self._pool.close()
                control.leave(self._ledger, self._job_id, self._runner, reason)
        return interruption.requested

    def _work(self, show: Callable[[Progress], None], interruption: Interruption) -> str | None:
        """Returns why the job stopped early, if it did. A job that the user paused keeps its process."""
        while not interruption.requested:
            now = self._patient_turn(interruption)
            if now is None:
                continue
            show(now)
            if now.state not in OPEN or (now.state == JobState.PAUSED and now.reason):
                return now.reason
            if (counts := (now.total, now.pending, now.windows_done)) != self._last_counts:
                self._last_counts = counts
                self._store_outage.end()
            elif now.reason:
                self._store_outage.bear(now.reason)
        return None

    def _patient_turn(self, interruption: Interruption) -> Progress | None:
        try:
            now = self._turn(interruption)
        except LedgerFullError:
            raise
        except LedgerUnreachableError as error:
            self._ledger_outage.bear(str(error))
            time.sleep(LOOK_EVERY)
            return None
        self._ledger_outage.end()
        return now

    def _turn(self, interruption: Interruption) -> Progress | None:
        """Do what is due. Now and then, and whenever the job may have ended, look at its progress."""
        self._feed()
        advanced = self._lifecycle.step()
        lost = self._pool.collect(0 if advanced else LOOK_EVERY / 2)
        if lost and not interruption.requested:
            self._take_back(lost)
        step_ended = advanced and not self._lifecycle.holds_any
        return self._look() if step_ended or time.monotonic() - self._last_look > LOOK_EVERY else None

    def _feed(self) -> None:
        if self._pool.free:
            with self._ledger.write() as db:
                messages = dispatch(db, Window([([FUSED], self._pool.free)]), self._runner, self._pool.size)
            for message in messages:
                self._pool.give(message.batch)

    def _look(self) -> Progress:
        self._last_look = time.monotonic()
        self._watchdog.tend()
        with self._ledger.write() as db:
            workers.report(db, self._runner, self._pool.size, (), settings.lease_seconds(), self._pool.spare_memory)
            self._lifecycle.renew(db)
            job = jobs.find(db, self._job_id)
            if job.runner != self._runner:
                raise OutageError(f"job {job.id} was taken over by another process")
            return progress.of(db, job)

    def _take_back(self, lost: list[int]) -> None:
        self._watchdog.tend()
        with self._ledger.write() as db:
            unclaimed = sum(batches.close(db, batch, None) for batch in lost)
        self._false_starts = self._false_starts + unclaimed if unclaimed else 0
        if self._false_starts >= MOST_FALSE_STARTS * self._pool.size:
            raise OutageError("the processes die before they reach a photo: see the error above, or `unshade doctor`")


class _Outage:
    """A run waits for a service for three leases, a minute by default."""

    def __init__(self) -> None:
        self._since: float | None = None

    def bear(self, cause: str) -> None:
        self._since = self._since or time.monotonic()
        if time.monotonic() - self._since > 3 * settings.lease_seconds():
            raise OutageError(f"{cause}; the same command goes on from here")

    def end(self) -> None:
        self._since = None
