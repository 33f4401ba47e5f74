"""Each worker and run tries the buckets of its jobs now and then, and tells the ledger what is wrong.

So `status` and `doctor` see S3 as the workers do, with their network and their credentials.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from functools import partial
from threading import Event, Thread

from unshade_orchestrator.jobs import reservation
from unshade_storage.ledger import Ledger, LedgerError, lifecycle, schedule, troubles, workers
from unshade_storage.ledger.columns import now
from unshade_storage.ledger.jobs import Job
from unshade_storage.objects import RefusedError, StoreError, has_own_s3, open_store
from unshade_storage.objects.probe import Probe
from unshade_worker import settings
from unshade_worker.log import event

_SERVICE = "s3://"
_Questions = dict[str, Callable[[], object]]


@contextmanager
def watched(ledger: Ledger, worker: str, *, is_run: bool = False) -> Iterator[None]:
    """In a thread, since the others may be waiting on that very server."""
    ended, health, pause = Event(), Health(ledger, worker, is_run=is_run), settings.lease_seconds() / 4

    def keep_checking() -> None:
        wait = pause if is_run else 0  # a run has only just tried them
        while not ended.wait(wait):
            wait = pause
            with suppress(LedgerError):
                wait = 2 * pause if health.check() else 0.5

    Thread(target=keep_checking, daemon=True).start()
    try:
        yield
    finally:
        ended.set()


class Health:
    def __init__(self, ledger: Ledger, worker: str, *, is_run: bool = False) -> None:
        self._ledger, self._worker, self._is_run = ledger, worker, is_run
        self._probes: dict[str, Probe[object]] = {}
        self._told: dict[str, str] = {}

    def check(self) -> bool:
        """Returns whether the ledger knows the outcome. It has no row for a worker that is only starting."""
        found = self._ask(questions) if (questions := self._questions()) else {}
        if found != self._told:
            with self._ledger.write() as db:
                if not workers.note(db, self._worker, troubles=found or None):
                    return False
            event("storage trouble" if found else "storage works again", troubles=list(found.values()))
            self._told = found
        return True

    def _questions(self) -> _Questions:
        with self._ledger.read() as db:
            jobs, time = lifecycle.unfinished(db, self._worker if self._is_run else None), now(db)
            held = schedule.batches_of_worker(db, self._worker)
        stuck = {batch.job_id for batch in held if batch.claimed_at < time - settings.lease_seconds()}
        questions: _Questions = {}
        for job in sorted(jobs, key=lambda job: job.id in stuck):
            questions |= {url: partial(_try, job, url, job.id in stuck) for url in troubles.buckets_of(job)}
        if not (questions or self._is_run) and has_own_s3():
            from unshade_storage.objects.s3_client import takes_credentials

            questions[_SERVICE] = takes_credentials
        return questions

    def _ask(self, questions: _Questions) -> dict[str, str]:
        from unshade_storage.objects.s3_client import server

        try:
            whom, patience = f"S3 at {server()}", max(settings.lease_seconds() / 4, 2)
        except StoreError as error:
            return dict.fromkeys(questions, str(error))
        waiting = {url: probe for url, probe in self._probes.items() if not probe.has_ended}
        self._probes = {url: waiting.get(url) or Probe(ask, whom, patience) for url, ask in questions.items()}
        found = {}
        for url, probe in self._probes.items():
            try:
                probe.answer()
            except StoreError as error:
                found[url] = str(error)
        return found


def _try(job: Job, url: str, is_stuck: bool) -> None:
    """Asks for no right that the job itself does without, and writes only when a batch is overdue."""
    store = open_store(url, job.spec.get("surveys", {}).get(url))
    may_be_refused = url == job.spec.get("scratch") or (url == job.source and job.spec["selection"]["named"])
    with suppress(RefusedError) if may_be_refused else nullcontext():
        if url in (job.source, job.spec.get("masks")):
            store.check(may_be_empty=True)
        elif is_stuck:
            store.check_writable()
        else:
            store.stat(reservation.NAME)
