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
from itertools import accumulate, islice
from threading import Event
from typing import Any, TypeVar

from sqlalchemy import Connection

from unshade.errors import RecipeError
from unshade_storage.ledger import (
    LeaseLostError,
    Ledger,
    LedgerUnreachableError,
    admission,
    batches,
    jobs,
    outputs,
    windows,
)
from unshade_storage.ledger.batches import Batch, Claim, PhotoRow, Results
from unshade_storage.ledger.jobs import Job
from unshade_storage.ledger.schema import JobState
from unshade_storage.objects import DiskFullError, StoreError
from unshade_worker import compiling, settings
from unshade_worker.compatibility import IncompatibleError, open_for_work
from unshade_worker.fetch import Inputs
from unshade_worker.log import event
from unshade_worker.outcome import Outcome, keys_in, stalled
from unshade_worker.photo_task import PhotoTask
from unshade_worker.reruns import Reruns
from unshade_worker.stores import Stores
from unshade_worker.targets import patch_folder
from unshade_worker.window_task import work_on_window

RETRY_AFTER, SHORT_WAIT = 1.0, 0.4
MOST_AHEAD, MOST_STORING, BYTES_IN_FLIGHT = 4, 16, 16 << 20
MOST_BYTES_HELD = 4 << 20
"""Of outputs that wait to be announced."""
MEMORY_UNASKED, ASK_AGAIN_AFTER = 50 << 20, 0.1
"""A photo that needs more queues for its machine's spare memory."""

_Result = TypeVar("_Result")


class Processor:
    """One process's access to the ledger. Setting `stop` ends its batch after the current photo.

    With `stretches`, it commits several photos at once. Without, each has a transaction of its own.
    """

    def __init__(self, ledger: Ledger, worker: str, *, stretches: bool = False) -> None:
        self._ledger, self.worker, self.stretches = ledger, worker, stretches
        self.stop = Event()

    def process(self, batch_id: int) -> int:
        """Work on the batch unless someone else has claimed it. Returns the number of photos recorded."""
        claim = Claim(batch_id, secrets.token_hex(8), settings.lease_seconds())

        def take(db: Connection) -> _Run | None:
            claimed = batches.claim(db, claim, self.worker, os.getpid())
            return claimed and _Run(self, claim, *claimed, jobs.terms(db, claimed[0].job_id))

        if (run := self.transact(take)) is None:
            return 0
        batch, death = run.batch, None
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
        if not run.closed:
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

    Only this thread uses the ledger. At a checkpoint it confirms what has been written, announces what is about to be,
    and names the next photo.
    """

    _task: PhotoTask
    _stores: Stores
    _split: set[int]

    def __init__(self, processor: Processor, claim: Claim, batch: Batch, photos: list[PhotoRow], job: Job) -> None:
        self._processor, self._claim, self.batch, self._photos, self._job = processor, claim, batch, photos, job
        self._fetchers, self._storers = ThreadPoolExecutor(MOST_AHEAD + 1), ThreadPoolExecutor(MOST_STORING)
        self._askers = ThreadPoolExecutor(2 * MOST_AHEAD)
        self._computed: list[Outcome] = []
        self._storing: deque[tuple[Outcome, Future[Outcome]]] = deque()
        self._trouble: Exception | None = None
        self._unrecorded: set[str] = set()
        """Intermediates that the ledger does not know of. Their job may have been cleaned up already."""
        self._put_together: list[PhotoRow] = []
        self._named: PhotoRow | None = None
        self._may_follow = False
        """Whether another photo may follow the named one without a checkpoint."""
        self._memory = MEMORY_UNASKED
        self.recorded, self.closed = 0, False

    def work(self) -> None:
        if self._job.state != JobState.RUNNING:
            return
        transact, self._stores = self._processor.transact, open_for_work(self._job)
        if self.batch.size == batches.WINDOW:
            if window := transact(lambda db: windows.in_batch(db, self.batch.id)):
                work_on_window(transact, self._stores, self._claim, window)
            return
        transact(self._load)
        try:
            self._compute()
            self._wind_up()
        finally:
            self._fetchers.shutdown(cancel_futures=True)
            self._askers.shutdown(cancel_futures=True)
            self._storers.shutdown()
            for key in self._unrecorded:
                self._discard(key)
        for photo in self._put_together:
            self._discard_windows(photo)
        if self._trouble:
            raise self._trouble

    def _load(self, db: Connection) -> None:
        paths = [photo.path for photo in self._photos]
        reruns = Reruns(db, self._processor.transact, self._stores, self.batch.job_id, paths)
        # A photo that has been split has its hash.
        self._split = windows.split_among(db, [photo.id for photo in self._photos if photo.source_sha256])
        self._task = PhotoTask(self._stores, reruns, self._claim.token, self._split)
        self._step(db, self._photos[0])

    def _compute(self) -> None:
        self._admit(max(map(self._task.memory_unseen, self._photos)))
        deadline = time.monotonic() + batches.LONGEST_BATCH
        for photo, fetching in self._fetched():
            if self._trouble or self._processor.stop.is_set():
                return
            self._wait_for([fetching, *self._in_the_way()])
            if not self._start(photo):
                return
            # The header is read on the photo's clock, as that may crash or hang too.
            if not fetching.exception() and isinstance(inputs := fetching.result(), Inputs):
                self._admit(self._task.memory_for(inputs))
            if not self._start(photo):
                return
            with compiling.watched(partial(self._exempt, photo)):
                for outcome in self._outcome(photo, fetching):
                    if outcome.hand_on:  # it replaces no file, so it needs no announcement
                        self._unrecorded.add(keys_in(outcome.columns["carried"])[-1])
                        self._store(outcome)
                    else:
                        self._computed.append(outcome)
            if time.monotonic() > deadline:
                return

    def _wind_up(self) -> None:
        if any(outcome.writes for outcome in self._computed):
            self._checkpoint(None, may_record=False)  # the results follow at once, in one statement
        while not self.closed:
            self._wait_for([future for _, future in self._storing])
            self._checkpoint(None, may_close=True)
            if self._trouble and not (self._storing or self._computed):
                return  # the job is held back before its photos are free again

    def _start(self, photo: PhotoRow) -> bool:
        """Put the photo on the clock, by a checkpoint if one is due. Returns whether work may go on."""
        held = sum(outcome.weight for outcome in self._computed)
        due = self._goes_alone(photo) or not self._may_follow or held >= MOST_BYTES_HELD
        # Most files are then written while the last few photos are computed.
        due |= bool(held) and photo is self._photos[-1 - len(self._photos) // 8]
        if due and photo is not self._named and self._checkpoint(photo) != JobState.RUNNING:
            return False
        return not (self._trouble or self._processor.stop.is_set())

    def _admit(self, memory: int) -> None:
        """Wait, off the clock, until the machine has that much to spare. The batch keeps it to its end."""
        if memory <= self._memory:
            return
        self._memory, processor = memory, self._processor
        if processor.transact(lambda db: admission.ask(db, self.batch.id, processor.worker, memory)):
            return
        self._checkpoint(None)
        while not processor.transact(lambda db: admission.is_granted(db, self.batch.id, processor.worker)):
            if processor.stop.wait(ASK_AGAIN_AFTER):
                return

    def _goes_alone(self, photo: PhotoRow) -> bool:
        return bool(photo.suspect or photo.attempts or not self._processor.stretches)

    def _step(
        self, db: Connection, photo: PhotoRow | None, results: Results = batches.NO_RESULTS, *, alone: bool = False
    ) -> JobState:
        alone = alone or photo is None or self._goes_alone(photo)
        self._named, self._may_follow = photo, not alone
        return batches.step(db, self._claim, photo.id if photo else None, results, alone=alone)

    def _exempt(self, photo: PhotoRow, exempt: bool) -> None:
        """Stop or start the photo's clock."""
        self._processor.transact(lambda db: self._step(db, None if exempt else photo, alone=True))

    def _fetched(self) -> Iterator[tuple[PhotoRow, Future[Inputs | Outcome]]]:
        depth = max(1, min(MOST_AHEAD, BYTES_IN_FLIGHT // (max(photo.size for photo in self._photos) + 1)))
        ahead: deque[tuple[PhotoRow, Future[Inputs | Outcome]]] = deque()
        for photo in self._photos:
            ahead.append((photo, self._fetchers.submit(self._task.fetch, photo, self._askers)))
            if len(ahead) > depth:
                yield ahead.popleft()
        while ahead:
            yield ahead.popleft()

    def _in_the_way(self) -> list[Future[Outcome]]:
        """The earlier stores that must end to leave room for another."""
        unfinished = [(outcome, future) for outcome, future in reversed(self._storing) if not future.done()]
        fitting = sum(total <= BYTES_IN_FLIGHT for total in accumulate(outcome.weight for outcome, _ in unfinished))
        return [future for _, future in unfinished[max(fitting, 1) :]]

    def _wait_for(self, needed: list[Future[Any]]) -> None:
        """A long wait is no photo's time."""
        if wait(needed, timeout=SHORT_WAIT).not_done:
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

    def _checkpoint(self, upcoming: PhotoRow | None, *, may_record: bool = True, may_close: bool = False) -> JobState:
        stored: list[Outcome] = []
        while self._storing and self._storing[0][1].done() and may_record:
            outcome, future = self._storing.popleft()
            stored += [] if self._trouble and future.exception() else self._outcome(outcome.photo, future, stored=True)
        stored += [outcome for outcome in self._computed if not outcome.writes]
        due = [outcome for outcome in self._computed if outcome.writes]
        closing = may_close and not (due or self._storing or self._trouble)
        state, cleared = self._processor.transact(lambda db: self._record(db, stored, due, upcoming, closing))
        self._computed, self.closed = [], closing
        for outcome in cleared:
            self._store(outcome)
        for outcome in stored:
            self._after_commit(outcome)
        return state

    def _store(self, outcome: Outcome) -> None:
        self._storing.append((outcome, self._storers.submit(outcome.deliver)))

    def _record(
        self, db: Connection, stored: list[Outcome], due: list[Outcome], upcoming: PhotoRow | None, closing: bool
    ) -> tuple[JobState, list[Outcome]]:
        results, state = {outcome.photo.id: outcome.columns for outcome in stored}, JobState.RUNNING
        if not closing:
            state = self._step(db, upcoming, results)
        elif not batches.close(db, self.batch.id, self._claim.token, results):
            raise LeaseLostError(f"batch {self.batch.id} is now in other hands")
        outputs.confirm(db, [record for outcome in stored for record in outcome.written])
        for outcome in stored:
            if outcome.windows:
                windows.split(db, outcome.photo, outcome.windows)
        allowed = iter(outputs.announce(db, [(write.record, write.seen) for each in due for write in each.writes]))
        clash = partial(stalled, cause="another photo has its output's name", first_stage=self._stores.spec.stages[0])
        return state, [each if all([*islice(allowed, len(each.writes))]) else clash(each.photo) for each in due]

    def _after_commit(self, outcome: Outcome) -> None:
        photo, columns = outcome.photo, outcome.columns
        self.recorded += 1
        needed = keys_in(columns.get("carried", photo.carried))
        self._unrecorded.difference_update(needed)
        for key in set(keys_in(photo.carried)).difference(needed):
            self._storers.submit(self._discard, key)
        if photo.id in self._split and "state" in columns:
            self._put_together.append(photo)
        told = {name: columns[name] for name in ("state", "error") if columns.get(name)}
        event("photo", job=photo.job_id, batch=self.batch.id, stage=photo.stage, path=photo.path, **told)

    def _discard_windows(self, photo: PhotoRow) -> None:
        spec = self._stores.spec
        with suppress(StoreError):  # the job's end tries again, as long as the ledger has the windows
            self._stores.places[spec.dest.url].clear(patch_folder(spec.source, photo.path))
            self._processor.transact(lambda db: windows.forget(db, photo.id))

    def _discard(self, key: str) -> None:
        with suppress(StoreError):  # the job's end clears whatever is left
            self._stores.scratch.delete(key)
