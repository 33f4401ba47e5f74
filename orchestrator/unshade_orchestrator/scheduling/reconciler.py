"""Brings the queues in line with the ledger. Every launcher tries; a lock picks one for each tick."""

import time
from collections.abc import Callable

from unshade_orchestrator.scheduling.dispatch import Message, Window, dispatch
from unshade_storage.ledger import Ledger, batches, jobs, schedule, workers
from unshade_storage.ledger.batches import Batch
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
            window = Window((worker.queues, worker.slots) for worker in workers.alive(db))
            schedule.withdraw_offers(db)
            unanswered = schedule.send_again(db, window.queues, self._lease / 2)  # their messages may have been lost
            messages = [Message(batch.job_id, batch.id, batch.stage) for batch in unanswered]
            messages += dispatch(db, window, None)
            expired = schedule.expired(db)
        self._note_contact()
        # After an outage of the ledger every lease has run out. Their holders get time to renew them.
        if time.monotonic() - self._in_touch_since > self._lease:
            for batch in expired:
                self._close(batch)
        self._publish(messages)

    def _note_contact(self) -> None:
        now = time.monotonic()
        if now - self._last_contact > self._lease / 2:
            self._in_touch_since = now
        self._last_contact = now

    def _close(self, batch: Batch) -> None:
        with self._ledger.write() as db:
            closed = batches.close(db, batch.id, batch.token, death=VANISHED)
        if closed:
            event("lease expired", job=batch.job_id, batch=batch.id, worker=batch.worker)

    def _publish(self, messages: list[Message]) -> None:
        for index, message in enumerate(messages):
            try:
                self._send(*message)
            except Exception:
                with self._ledger.write() as db:
                    schedule.mark_unsent(db, [unsent.batch for unsent in messages[index:]])
                    jobs.hold_back(db, message.job, "a worker cannot reach the broker", 0)
                raise
