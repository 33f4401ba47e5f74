"""`unshade worker`: runs Celery as a child, and beside it this machine's share of the cluster's own work."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from threading import Event, Thread

from unshade_orchestrator.jobs import health, webhook
from unshade_orchestrator.jobs.lifecycle import Lifecycle
from unshade_orchestrator.runners.capacity import spare_memory
from unshade_orchestrator.runners.signals import interruptible
from unshade_orchestrator.scheduling.reconciler import TICK, Reconciler
from unshade_orchestrator.scheduling.watchdog import Watchdog
from unshade_storage.ledger import Ledger, LedgerError, tallies, workers
from unshade_worker import app, compatibility, settings
from unshade_worker.child import keep_heaps_compact, new_worker_id
from unshade_worker.log import event, log_to_stderr

PAUSE_AFTER_ERROR = 1.0
TRIES_A_TICK = 5
"""Of all launchers together. With more launchers, each looks less often for the cluster's own work."""


class Launcher:
    def __init__(self, ledger: Ledger, slots: int, queues: Sequence[str]) -> None:
        self._ledger, self._slots, self._queues = ledger, slots, queues
        self._id, self._lease = new_worker_id(), settings.lease_seconds()
        self._lifecycle, self._watchdog = Lifecycle(ledger, None), Watchdog(ledger, self._id)
        self._draining, self._ended = Event(), Event()
        self._pause, self._spare_memory = TICK, spare_memory(slots)
        self._webhook = webhook.address()

    def serve(self) -> None:
        log_to_stderr()
        keep_heaps_compact()
        event("starting", worker=self._id, version=compatibility.version(), slots=self._slots, queues=self._queues)
        with interruptible() as interruption, health.watched(self._ledger, self._id):
            heart = _repeat(self._beat, lambda: min(0.5, self._lease / 4), self._ended)
            _repeat(Reconciler(self._ledger, app.send).tick, lambda: self._pause, self._draining)
            lister = _repeat(self._lifecycle.step, lambda: self._pause, self._draining)
            if self._webhook:
                courier = webhook.Courier(self._ledger, self._id, self._webhook)
                _repeat(courier.deliver, lambda: max(self._pause, 1), self._draining)
            celery = self._start_celery()
            while not interruption.requested:
                time.sleep(0.1)
                if celery.poll() is not None and not interruption.requested:
                    event("restarting Celery", code=celery.returncode)
                    time.sleep(PAUSE_AFTER_ERROR)
                    celery = self._start_celery()
            self._drain(celery)
            self._leave(heart, lister)

    def _start_celery(self) -> subprocess.Popen[bytes]:
        options = [f"--concurrency={self._slots}", f"--queues={','.join(self._queues)}", f"--hostname={self._id}"]
        command = [sys.executable, "-P", "-m", "unshade_worker", *options]
        # Celery's standard output holds only prose that repeats the log.
        return subprocess.Popen(command, env=os.environ | {app.WORKER_ID: self._id}, stdout=subprocess.DEVNULL)

    def _beat(self) -> None:
        self._watchdog.tend()
        with self._ledger.write() as db:
            queues = () if self._draining.is_set() else self._queues
            workers.report(db, self._id, self._slots, queues, self._lease, self._spare_memory)
            self._lifecycle.renew(db)
            self._pause = min(TICK * max(workers.count(db) / TRIES_A_TICK, 1), self._lease / 4)

    def _drain(self, celery: subprocess.Popen[bytes]) -> None:
        """Only Celery's main process is signalled. It takes no more tasks, and waits for those that run."""
        event("draining", worker=self._id)
        self._draining.set()
        celery.terminate()
        celery.wait()

    def _leave(self, *threads: Thread) -> None:
        self._ended.set()
        for thread in threads:
            thread.join(5)
        with suppress(LedgerError):
            self._watchdog.tend()
            self._lifecycle.release_all()
            with self._ledger.write() as db:
                workers.leave(db, self._id)
                tallies.fold(db, None)  # it may be the last to leave
        event("stopped", worker=self._id)


def _repeat(step: Callable[[], bool | None], pause: Callable[[], float], until: Event) -> Thread:
    """Call `step` in a thread, with a pause unless it says that there is more to do. No error ends the thread."""

    def loop() -> None:
        wait = 0.0
        while not until.wait(wait):
            try:
                wait = 0 if step() else pause()
            except Exception as error:
                event("will retry", step=step.__name__.strip("_"), error=f"{type(error).__name__}: {error}")
                wait = PAUSE_AFTER_ERROR

    thread = Thread(target=loop, daemon=True)
    thread.start()
    return thread
