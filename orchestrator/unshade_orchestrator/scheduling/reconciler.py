"""Brings the queues in line with the ledger. Every launcher tries; a lock picks one for each tick."""

import time
from collections.abc import Callable, Sequence

from unshade_orchestrator.scheduling.dispatch import Message, Window, dispatch
from unshade_storage.ledger import Ledger, batches, jobs, schedule, workers
from unshade_storage.ledger.batches import Batch
from unshade_storage.ledger.schema import JobState
from unshade_worker import settings
from unshade_worker.log import event

TICK = 0.2
VANISHED = "its worker died or stopped answering"


class Reconciler:
    def __init__(self, ledger: Ledger, send: Callable[[int, int, str], None]) -> None:
        self._ledger, self._send, self._lease = ledger, send, settings.lease_seconds()
        self._in_touch_since = self._last_contact = time.monotonic()

    def tick(self) -> None:
        with self._ledger.write() as db:
            chosen = schedule.take_tick(db, TICK * 0.9)
            self._note_contact()
            if not chosen:
                return
            known = schedule.cluster_batches(db)
            window = Window((worker.queues, worker.slots) for worker in workers.alive(db))
            messages = self._unanswered(known, window)
            schedule.mark_sent(db, [message.batch for message in messages])
            messages += dispatch(db, window, None)
        self._note_contact()
        self._close_stale(known)
        self._publish(messages)

    def _note_contact(self) -> None:
        now = time.monotonic()
        if now - self._last_contact > self._lease / 2:
            self._in_touch_since = now
        self._last_contact = now

    def _unanswered(self, known: Sequence[Batch], window: Window) -> list[Message]:
        """Count the queued batches into the window, and return those whose message may have been lost."""
        queued = [batch for batch in known if batch.token is None and batch.state == JobState.RUNNING]
        for batch in queued:
            window.fill(batch.stage)
        overdue = (batch for batch in queued if batch.now - batch.sent_at > self._lease / 2)
        return [Message(batch.job_id, batch.id, batch.stage) for batch in overdue if window.slots(batch.stage)]

    def _close_stale(self, known: Sequence[Batch]) -> None:
        # After an outage of the ledger every lease has run out. Their holders get time to renew them.
        may_expire = time.monotonic() - self._in_touch_since > self._lease
        for batch in known:
            if batch.token is None and batch.state != JobState.RUNNING:
                self._close(batch, None)
            elif batch.token and batch.lease_until < batch.now and may_expire:
                self._close(batch, VANISHED)

    def _close(self, batch: Batch, death: str | None) -> None:
        with self._ledger.write() as db:
            closed = batches.close(db, batch.id, batch.token, death=death)
        if closed and death:
            event("lease expired", job=batch.job_id, batch=batch.id, worker=batch.worker)

    def _publish(self, messages: list[Message]) -> None:
        for index, message in enumerate(messages):
            try:
                self._send(*message)
            except Exception:
                with self._ledger.write() as db:
                    schedule.mark_sent(db, [unsent.batch for unsent in messages[index:]], sent=False)
                    jobs.hold_back(db, message.job, "a worker cannot reach the broker", 0)
                raise
