"""Processes one batch. `unshade run` and the Celery tasks both call `Processor.process`."""

import os
import secrets
import time
import traceback
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from functools import partial
from threading import Event
from typing import Any, TypeVar

from sqlalchemy import Connection

from unshade.errors import RecipeError
from unshade_storage.ledger import LeaseLostError, Ledger, LedgerUnreachableError, batches, jobs, outputs, windows
from unshade_storage.ledger.batches import Batch, Claim, PhotoRow
from unshade_storage.ledger.schema import JobState
from unshade_storage.objects import DiskFullError, StoreError
from unshade_worker import compiling, settings
from unshade_worker.compatibility import IncompatibleError, open_for_work
from unshade_worker.fetch import Inputs
from unshade_worker.log import event
from unshade_worker.outcome import Outcome, stalled
from unshade_worker.photo_task import PhotoTask
from unshade_worker.reruns import Reruns
from unshade_worker.stores import Stores
from unshade_worker.targets import patch_folder
from unshade_worker.window_task import work_on_window

LONGEST_BATCH = 10.0
"""Seconds after which the rest of a batch goes back, so that no misjudged batch holds up other jobs."""
RETRY_AFTER = 1.0
MOST_IN_FLIGHT, BYTES_IN_FLIGHT = 4, 16 << 20

_Result = TypeVar("_Result")


class Processor:
    """One process's access to the ledger. Setting `stop` ends its batch after the current photo."""

    def __init__(self, ledger: Ledger, worker: str) -> None:
        self._ledger, self._worker = ledger, worker
        self.stop = Event()

    def process(self, batch_id: int) -> int:
        """Work on the batch unless someone else has claimed it. Returns the number of photos recorded."""
        claim = Claim(batch_id, secrets.token_hex(8), settings.lease_seconds())
        batch = self.transact(lambda db: batches.claim(db, claim, self._worker, os.getpid()))
        if batch is None:
            return 0
        run, death = _Run(self, claim, batch), None
        try:
            run.work()
        except LeaseLostError:
            event("lease lost", job=batch.job_id, batch=batch_id)
        except (DiskFullError, RecipeError) as error:
            event("job paused", job=batch.job_id, reason=(reason := str(error)))
            self.transact(lambda db: jobs.pause(db, batch.job_id, reason))
        except (StoreError, IncompatibleError) as error:
            event("job waits", job=batch.job_id, reason=(reason := str(error)))
            self.transact(lambda db: jobs.hold_back(db, batch.job_id, reason, RETRY_AFTER))
        except LedgerUnreachableError:
            raise
        except Exception as error:  # a MemoryError that got to Celery would end the whole worker
            event("batch failed", job=batch.job_id, batch=batch_id, traceback=traceback.format_exc())
            death = f"it broke its batch ({type(error).__name__}: {error})"
        self.transact(lambda db: batches.close(db, batch_id, claim.token, death=death))
        return run.recorded

    def transact(self, work: Callable[[Connection], _Result]) -> _Result:
        """Run a transaction, waiting out an outage. `work` must bear repeating, as a commit's answer can be lost."""
        while True:
            try:
                with self._ledger.write() as db:
                    return work(db)
            except LedgerUnreachableError as error:
                event("ledger unreachable", error=str(error))
                if self.stop.wait(RETRY_AFTER):
                    raise


class _Run:
    """Threads fetch the next photos and store the last ones while this one computes.

    Only this thread uses the ledger, with one transaction a photo. It confirms what has been written, announces what
    is about to be, and counts the attempt at the next photo.
    """

    _task: PhotoTask
    _stores: Stores
    _split: set[int]

    def __init__(self, processor: Processor, claim: Claim, batch: Batch) -> None:
        self._processor, self._claim, self._batch = processor, claim, batch
        self._threads = ThreadPoolExecutor(2 * MOST_IN_FLIGHT)
        self._computed: list[Outcome] = []
        self._storing: deque[tuple[PhotoRow, Future[Outcome]]] = deque()
        self._trouble: Exception | None = None
        self._unrecorded: set[str] = set()
        """Intermediates that the ledger does not know of. Their job may have been cleaned up already."""
        self._put_together: list[PhotoRow] = []
        self._depth = 1
        self.recorded = 0

    def work(self) -> None:
        job = self._processor.transact(lambda db: jobs.find(db, self._batch.job_id))
        if job.state != JobState.RUNNING:
            return
        self._stores = open_for_work(job)
        if window := self._processor.transact(lambda db: windows.in_batch(db, self._batch.id)):
            work_on_window(self._processor.transact, self._stores, self._claim, window)
            return
        photos = self._processor.transact(self._load)
        try:
            self._compute(photos)
            self._checkpoint(None)
            while self._storing:
                wait([future for _, future in self._storing])
                self._checkpoint(None)
        finally:
            self._threads.shutdown()
            for carried in self._unrecorded:
                self._discard(carried)
        for photo in self._put_together:
            self._discard_windows(photo)
        if self._trouble:
            raise self._trouble

    def _load(self, db: Connection) -> list[PhotoRow]:
        photos = batches.photos_of(db, self._batch.id)
        reruns = Reruns(
            db, self._processor.transact, self._stores, self._batch.job_id, [photo.path for photo in photos]
        )
        self._split = windows.split_among(db, self._batch.id)
        self._task = PhotoTask(self._stores, reruns, self._claim.token, self._split)
        largest = max((photo.size for photo in photos), default=0)
        self._depth = max(1, min(MOST_IN_FLIGHT, BYTES_IN_FLIGHT // (largest + 1)))
        return photos

    def _compute(self, photos: list[PhotoRow]) -> None:
        deadline = time.monotonic() + LONGEST_BATCH
        for photo, fetching in self._fetched(photos):
            self._wait_for(fetching)
            if self._checkpoint(photo) != JobState.RUNNING or self._trouble:
                return
            with compiling.watched(partial(self._exempt, photo)):
                self._computed = self._outcome(photo, fetching)
            if self._trouble or self._processor.stop.is_set() or time.monotonic() > deadline:
                return

    def _exempt(self, photo: PhotoRow, exempt: bool) -> None:
        """Stop or start the photo's clock."""
        self._processor.transact(lambda db: batches.step(db, self._claim, None if exempt else photo.id))

    def _fetched(self, photos: list[PhotoRow]) -> Iterator[tuple[PhotoRow, Future[Inputs | Outcome]]]:
        ahead: deque[tuple[PhotoRow, Future[Inputs | Outcome]]] = deque()
        for photo in photos:
            ahead.append((photo, self._threads.submit(self._task.fetch, photo)))
            if len(ahead) > self._depth:
                yield ahead.popleft()
        while ahead:
            yield ahead.popleft()

    def _wait_for(self, fetching: Future[Inputs | Outcome]) -> None:
        """Wait for the next photo and for room to store another. Such waiting is no photo's time."""
        needed: list[Future[Any]] = [fetching, *(future for _, future in list(self._storing)[: -self._depth])]
        if wait(needed, timeout=0.2).not_done:
            self._checkpoint(None)
            wait(needed)

    def _outcome(
        self, photo: PhotoRow, future: Future[Inputs | Outcome] | Future[Outcome], *, stored: bool = False
    ) -> list[Outcome]:
        """The photo's outcome, or none if the trouble is not the photo's."""
        try:
            try:
                result = future.result()
                exempt = partial(self._exempt, photo)
                return [self._task.compute(photo, result, exempt) if isinstance(result, Inputs) else result]
            except Exception as error:
                # Finding out who is to blame may wait on a store, which must not count against the photo.
                self._exempt(photo, True)
                return [self._task.after(photo, error, may_copy=not stored)]
        except (StoreError, RecipeError) as trouble:
            self._trouble = self._trouble or trouble
            return []

    def _checkpoint(self, upcoming: PhotoRow | None) -> JobState:
        stored: list[Outcome] = []
        while self._storing and self._storing[0][1].done():
            photo, future = self._storing.popleft()
            stored += [] if self._trouble and future.exception() else self._outcome(photo, future, stored=True)
        stored += [outcome for outcome in self._computed if not (outcome.writes or outcome.hand_on)]
        due = [outcome for outcome in self._computed if outcome.writes or outcome.hand_on]
        state, cleared = self._processor.transact(lambda db: self._record(db, stored, due, upcoming))
        self._computed = []
        self._unrecorded |= {outcome.columns["carried"] for outcome in cleared if outcome.hand_on}
        self._storing += [(outcome.photo, self._threads.submit(outcome.deliver)) for outcome in cleared]
        for outcome in stored:
            self._after_commit(outcome)
        return state

    def _record(
        self, db: Connection, stored: list[Outcome], due: list[Outcome], upcoming: PhotoRow | None
    ) -> tuple[JobState, list[Outcome]]:
        state = batches.step(db, self._claim, upcoming.id if upcoming else None)
        for outcome in stored:
            outputs.confirm(db, outcome.written)
            batches.record(db, outcome.photo.id, outcome.columns)
            if outcome.windows:
                windows.split(db, outcome.photo, outcome.windows)
        return state, [self._announce(db, outcome) for outcome in due]

    def _announce(self, db: Connection, outcome: Outcome) -> Outcome:
        if all(outputs.announce(db, write.record, write.seen) for write in outcome.writes):
            return outcome
        return stalled(outcome.photo, "another photo has its output's name", self._stores.spec.stages[0])

    def _after_commit(self, outcome: Outcome) -> None:
        photo, columns = outcome.photo, outcome.columns
        self.recorded += 1
        self._unrecorded.discard(columns.get("carried", ""))
        if photo.carried and "carried" in columns:
            self._threads.submit(self._discard, photo.carried)
        if photo.id in self._split and "state" in columns:
            self._put_together.append(photo)
        told = {name: columns[name] for name in ("state", "error") if columns.get(name)}
        event("photo", job=photo.job_id, batch=self._batch.id, stage=photo.stage, path=photo.path, **told)

    def _discard_windows(self, photo: PhotoRow) -> None:
        spec = self._stores.spec
        with suppress(StoreError):  # the job's end tries again, as long as the ledger has the windows
            self._stores.places[spec.dest.url].clear(patch_folder(spec.source, photo.path))
            self._processor.transact(lambda db: windows.forget(db, photo.id))

    def _discard(self, carried: str) -> None:
        with suppress(StoreError):  # the job's end clears whatever is left
            self._stores.scratch.delete(carried)
