"""Watches the batches that this machine's own processes hold.

The processes send no heartbeat themselves, since a decoder that holds the interpreter would silence it.
"""

import os
import time
from collections.abc import Sequence
from contextlib import suppress

import psutil

from unshade_storage.ledger import Ledger, LedgerError, batches, schedule
from unshade_storage.ledger.batches import Batch
from unshade_worker import settings
from unshade_worker.log import event

DIED = "it killed its process (a crash, or too little memory)"
LONGEST_TRANSFER = 3600.0
"""Seconds that a batch may spend reading or writing one file, which can be a large video."""


class Watchdog:
    def __init__(self, ledger: Ledger, worker: str) -> None:
        self._ledger, self._worker = ledger, worker
        self._idle: dict[tuple[int, int], float] = {}
        """Seconds for which each batch has been seen at its present step."""
        self._last_look = time.monotonic()
        self._leases: dict[Batch, float] = {}
        """When the lease runs out on each batch that was last seen."""
        self._strays: dict[int, float] = {}
        """When to end each process whose lease has run out, unless it takes another batch."""

    def tend(self) -> None:
        """Renew the leases of live processes, end those that hang, and give back the work of the dead."""
        asked_at = time.monotonic()
        try:
            with self._ledger.read() as db:
                held = schedule.batches_of_worker(db, self._worker)
        except LedgerError:
            self._idle = {}  # the processes wait for the ledger too, and that is no photo's fault
            raise
        self._count_idle_time(held)
        self._end_strays(held)
        self._leases = {batch: asked_at + batch.lease_left for batch in held}
        lease = settings.lease_seconds()
        if due := [batch.id for batch in held if self._is_working(batch) and batch.lease_left < lease * 3 / 4]:
            with self._ledger.write() as db:
                schedule.renew(db, due, lease)

    def _count_idle_time(self, held: Sequence[Batch]) -> None:
        now = time.monotonic()
        # A long gap means that this process was suspended, and its children with it.
        passed, self._last_look = min(now - self._last_look, 2.0), now
        self._idle = {key: self._idle.get(key, -passed) + passed for key in ((b.id, b.steps) for b in held)}

    def _end_strays(self, held: Sequence[Batch]) -> None:
        """A process may hang on a batch that was taken from it while this machine was frozen or cut off.

        The ledger no longer shows that. One that is merely idle looks the same, and is replaced at little cost.
        """
        now = time.monotonic()
        for batch, runs_out in self._leases.items():
            if runs_out < now:
                self._strays[batch.pid] = now + batch.time_limit + batches.LONGEST_BATCH
        for batch in held:
            self._strays.pop(batch.pid, None)
        for pid in [pid for pid, deadline in self._strays.items() if deadline < now]:
            del self._strays[pid]
            if process := _descendant(pid):
                with suppress(psutil.NoSuchProcess):
                    process.kill()
                event("process ended", process=pid, cause="it lost its lease, and took no other batch")

    def _is_working(self, batch: Batch) -> bool:
        process = _descendant(batch.pid)
        limit = batch.time_limit if batch.photo_id else LONGEST_TRANSFER
        with suppress(psutil.NoSuchProcess):
            if process and process.status() != psutil.STATUS_ZOMBIE:
                if self._idle[batch.id, batch.steps] <= limit + (0 if batch.alone else batches.LONGEST_BATCH):
                    return process.status() != psutil.STATUS_STOPPED
                process.kill()
                self._give_back(batch, f"it ran past the time limit of {limit:g} s (see --time-limit)")
                return False
        self._give_back(batch, DIED)
        return False

    def _give_back(self, batch: Batch, death: str) -> None:
        with self._ledger.write() as db:
            closed = batches.close(db, batch.id, batch.token, death=death)
        if closed:
            event("process ended", job=batch.job_id, batch=batch.id, cause=death)


def _descendant(pid: int) -> psutil.Process | None:
    """The process, if it is still one of ours: its id may have passed to a stranger."""
    with suppress(psutil.Error):
        process = psutil.Process(pid)
        if any(parent.pid == os.getpid() for parent in process.parents()):
            return process
    return None
