"""Keeps the jobs of two ledgers from writing to one DEST at once, by a file that lies there while a job runs."""

import os
import socket
import time
from contextlib import suppress

import msgspec
import psutil

from unshade_orchestrator.errors import BusyError
from unshade_storage.ledger import Ledger, jobs, lifecycle, workers
from unshade_storage.ledger.jobs import Job
from unshade_storage.objects import (
    MISSING,
    ChangedError,
    FolderStore,
    MissingError,
    Origin,
    RefusedError,
    Store,
    StoreError,
    open_store,
)
from unshade_storage.objects.staging import STAGING_PREFIX
from unshade_worker import settings

NAME = f"{STAGING_PREFIX}claim"
_LEASES = 3
"""How long a reservation lasts. It is renewed after one lease, which leaves room for clocks that differ."""


class _Holder(msgspec.Struct):
    until: float
    job: int = 0
    """0 where the file cannot be read."""
    created_at: float = 0
    host: str = "another account"
    process: tuple[int, float] | None = None
    """The id and start of an `unshade run`, whose death shows at once on its own machine."""

    def is_alive(self) -> bool:
        if self.process and self.host == socket.gethostname():
            return self.until > time.time() and workers.is_running(*self.process)
        return self.until > time.time()

    def is_for(self, job: Job) -> bool:
        return (self.job, self.created_at) == (job.id, job.created_at)


def hold(ledger: Ledger, job: Job, *, renewing: bool = False) -> None:
    """Make or renew the job's reservation. Raises `BusyError` if another ledger's job has one."""
    store, lease = _dest(job), settings.lease_seconds()
    process = (os.getpid(), psutil.Process().create_time()) if job.runner else None
    as_open_as_dest = Origin(store, "", derived=True) if isinstance(store, FolderStore) else None
    # Of two that write at once, the loser finds the winner's file on its second look.
    for _ in range(2):
        holder, version = _read(store)
        if holder.is_for(job) and holder.process == process and holder.until > time.time() + (_LEASES - 1) * lease:
            return
        if renewing and holder.is_alive() and not holder.job:
            return  # the job's submitter may have another account than this worker
        if holder.is_alive() and not _is_of(ledger, holder):
            raise BusyError(
                f"a job of another ledger, on {holder.host}, is writing to {job.dest}: wait for it, or stop it there"
            )
        mine = _Holder(time.time() + _LEASES * lease, job.id, job.created_at, socket.gethostname(), process)
        with suppress(ChangedError, RefusedError):  # a bucket that takes each name once cannot be reserved
            store.write(NAME, msgspec.json.encode(mine), expect=version, origin=as_open_as_dest)
            return


def release(job: Job) -> None:
    with suppress(StoreError):  # one that stays runs out
        store = _dest(job)
        holder, version = _read(store)
        # A short job can end before it has renewed over another's reservation that ran out.
        if holder.is_for(job) or (holder.job and not holder.is_alive()):
            try:
                store.delete(NAME)
            except RefusedError:
                store.write(NAME, msgspec.json.encode(_Holder(0)), expect=version)


def renew_all(ledger: Ledger, runner: str | None) -> None:
    """For the `runner`'s job, or the cluster's jobs. One that has lost its destination meanwhile is paused."""
    for job in _unfinished(ledger, runner).values():
        try:
            with suppress(StoreError):  # an outage is for the job's own work to report
                hold(ledger, job, renewing=True)
        except BusyError as error:
            with ledger.write() as db:
                jobs.pause(db, job.id, str(error))
        if job.id not in _unfinished(ledger, runner):  # another process ended it just now
            release(job)


def _unfinished(ledger: Ledger, runner: str | None) -> dict[int, Job]:
    with ledger.read() as db:
        return {job.id: job for job in lifecycle.unfinished(db, runner)}


def _dest(job: Job) -> Store:
    return open_store(job.dest, job.spec.get("surveys", {}).get(job.dest))


def _read(store: Store) -> tuple[_Holder, str]:
    try:
        data, version = store.read(NAME)
        return msgspec.json.decode(data, type=_Holder), version
    except MissingError:
        return _Holder(0), MISSING
    except (RefusedError, ChangedError, msgspec.DecodeError):  # of another user's file, only the date can be read
        with suppress(RefusedError, MissingError):
            if entry := store.stat(NAME):
                return _Holder(store.date(NAME) / 1e9 + _LEASES * settings.lease_seconds()), entry.version
        return _Holder(0), MISSING


def _is_of(ledger: Ledger, holder: _Holder) -> bool:
    """Between its own jobs, a ledger decides."""
    with ledger.read() as db:
        return jobs.exists(db, holder.job, holder.created_at)
