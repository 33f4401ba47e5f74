"""Lists jobs and cleans up after them, a page at a time, so that a large job never holds up a small one."""

import secrets
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from sqlalchemy import Connection

from unshade import workspace
from unshade_orchestrator.jobs import earlier_jobs, listing, reservation
from unshade_orchestrator.jobs.planner import Planner
from unshade_storage.ledger import LeaseLostError, Ledger, jobs, lifecycle, outputs, windows
from unshade_storage.ledger.jobs import Job
from unshade_storage.ledger.schema import JobState
from unshade_storage.objects import DiskFullError, RefusedError, StoreError, open_store
from unshade_worker import settings
from unshade_worker.compatibility import IncompatibleError, open_for_listing
from unshade_worker.log import event
from unshade_worker.stores import Stores
from unshade_worker.targets import patch_folder

RETRY_AFTER = 1.0


class Lifecycle:
    """The listings and clean-ups that this process has leased: of the `runner`'s job, or of the cluster's jobs."""

    def __init__(self, ledger: Ledger, runner: str | None) -> None:
        self._ledger, self._runner = ledger, runner
        self._token = secrets.token_hex(8)
        self._held: dict[int, Iterator[None]] = {}
        self._reserve_at = 0.0

    def step(self) -> bool:
        """Lease a job if one is due, and advance each by a page. Returns whether there was anything to do."""
        if time.monotonic() >= self._reserve_at:
            reservation.renew_all(self._ledger, self._runner)
            self._reserve_at = time.monotonic() + settings.lease_seconds() / 2
        with self._ledger.write() as db:
            job = lifecycle.take(db, self._token, settings.lease_seconds(), self._runner)
        if job:
            self._held[job.id] = self._list_or_finish(job)
        busy = bool(self._held)
        for job_id in list(self._held):
            try:
                next(self._held[job_id])
            except (StopIteration, LeaseLostError):
                del self._held[job_id]
            except Exception:
                del self._held[job_id]  # it starts again from what the ledger says, once its lease has run out
                raise
        return busy

    @property
    def holds_any(self) -> bool:
        return bool(self._held)

    def renew(self, db: Connection) -> None:
        """Keep the leases. Another thread may call this while a slow step runs."""
        lifecycle.renew(db, self._token, list(self._held), settings.lease_seconds())

    def release_all(self) -> None:
        with self._ledger.write() as db:
            for job_id in self._held:
                lifecycle.release(db, job_id, self._token)

    def _list_or_finish(self, job: Job) -> Iterator[None]:
        try:
            if job.listed or job.state == JobState.CANCELLED:
                self._finish(job)
            else:
                yield from self._list(job, open_for_listing(job))
        except (StoreError, IncompatibleError) as error:
            event("job waits", job=job.id, reason=str(error))
            with self._ledger.write() as db:
                if isinstance(error, RefusedError | DiskFullError):
                    jobs.pause(db, job.id, str(error))
                jobs.hold_back(db, job.id, str(error), 0)
                lifecycle.release(db, job.id, self._token, RETRY_AFTER)

    def _list(self, job: Job, stores: Stores) -> Iterator[None]:
        event("listing", job=job.id, resumed=bool(job.listing_token))
        planner, sieve = Planner(self._ledger, stores), earlier_jobs.without_outputs(self._ledger, stores.source)
        asked = partial(self._asked, job)
        for page in listing.pages(
            stores.source, stores.spec.selection, job.listing_token, asked, sieve, stores.spec.options
        ):
            plan = planner.sort(page.entries)
            with self._ledger.write() as db:
                state = lifecycle.add_page(db, job.id, self._token, *plan, page.token)
                if page.token is None or state != JobState.RUNNING:
                    lifecycle.release(db, job.id, self._token)
                    break
            yield
        event("listed" if page.token is None else "listing stopped", job=job.id)

    def _asked(self, job: Job, after: int) -> Iterator[tuple[int, list[str]]]:
        while True:
            with self._ledger.read() as db:
                page = next(lifecycle.path_pages(db, job.id, "asked", after), None)
            if page is None:
                return
            after = page[0]
            yield page

    def _finish(self, job: Job) -> None:
        discard_windows(self._ledger, job)
        clean_up(self._ledger, job)
        with self._ledger.write() as db:
            lifecycle.finish(db, job.id, self._token)
        event("job ended", job=job.id)


def discard_windows(ledger: Ledger, job: Job) -> None:
    """Remove what was studied of unfinished mosaics. An interrupted job leaves that for the next."""
    with ledger.read() as db:
        mosaics = windows.mosaics(db, job.id)
    for photo_id, path in mosaics.items():
        with suppress(RefusedError):
            open_store(job.dest).clear(patch_folder(job.source, path))
        with ledger.write() as db:
            windows.forget(db, photo_id)


def clean_up(ledger: Ledger, job: Job) -> None:
    """Remove a job's reservation and intermediates, and the temporary files of writers that died."""
    reservation.release(job)
    workspace.sweep()
    if scratch := job.spec.get("scratch"):
        with suppress(RefusedError):
            open_store(scratch).clear(job.spec["scratch_prefix"])
    with ledger.read() as db:
        urls = outputs.unswept(db, job.places)
    for url in urls:
        open_store(url, job.spec.get("surveys", {}).get(url)).sweep(0)
    if urls:
        with ledger.write() as db:
            outputs.set_needs_sweep(db, urls, False)
