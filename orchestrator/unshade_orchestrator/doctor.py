"""The checks of `unshade doctor`. Each returns a finding, or raises the error that a real job would meet."""

import os
import socket
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple
from urllib.parse import urlsplit

from sqlalchemy import text

from unshade_orchestrator.errors import OutageError
from unshade_orchestrator.jobs import webhook
from unshade_storage.ledger import Ledger, LedgerError, sqlite_file, troubles, workers
from unshade_storage.objects import FolderStore, RefusedError, Store, has_own_s3, open_source, open_store
from unshade_storage.objects.probe import Probe
from unshade_worker import broker, settings

_S3_FIX = "check AWS_ENDPOINT_URL, AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and that the server runs"
_LEDGER_FIX = "check UNSHADE_DATABASE_URL, and that its server runs and has that database"
_FILE_FIX = "mend that, or name another ledger in UNSHADE_DATABASE_URL"
_WORKER_FIX = "check that S3 runs, and the AWS_* settings and the network of those workers"
_START_A_WORKER = "start one with `unshade worker`"
_CONNECTIONS = text(
    "SELECT count(*), current_setting('max_connections')::int, current_setting('server_version') "
    "FROM pg_stat_activity WHERE datname IS NOT NULL"
)


class Finding(NamedTuple):
    verdict: Literal["ok", "--", "warn", "FAIL"]
    text: str
    fix: str | None = None


class Check(NamedTuple):
    name: str
    run: Callable[[], Finding]
    fix: str
    """What to do if it raises."""


def of_everything(source: str | None, dest: str | None) -> Iterator[Check]:
    yield Check("models", _models, "install unshade again")
    yield Check("ledger", _ledger, _FILE_FIX if settings.database_url().startswith("sqlite") else _LEDGER_FIX)
    yield Check("broker", _broker, "check UNSHADE_BROKER_URL and its password, and that Redis runs")
    if _is_cluster():
        yield Check("workers", _workers, _WORKER_FIX)
    if has_own_s3():
        yield Check("s3", _in_time("s3://", _s3), _S3_FIX)
    if scratch := os.environ.get("UNSHADE_SCRATCH_URL"):
        fix = f"check UNSHADE_SCRATCH_URL; {_fix_for(scratch)}"
        yield Check("scratch", _in_time(scratch, partial(_writable, scratch)), fix)
    elif _is_cluster():
        yield Check("scratch", lambda: Finding("--", "UNSHADE_SCRATCH_URL is not set; only --staged needs it"), "")
    if source is not None:
        yield Check("source", _in_time(source, partial(_readable, source)), _fix_for(source))
    if dest is not None:
        yield Check("dest", _in_time(dest, partial(_writable, dest, source)), _fix_for(dest))
    if _is_cluster() or os.environ.get(webhook.VARIABLE):
        yield Check("webhook", _webhook, f"mend {webhook.VARIABLE}, or unset it")


def of_this_worker() -> Iterator[Check]:
    yield Check("worker", _this_worker, f"{_START_A_WORKER}, or read its log")


def _is_cluster() -> bool:
    return bool(os.environ.get("UNSHADE_BROKER_URL"))


def _fix_for(url: str) -> str:
    if url.startswith("s3://"):
        return "check the name, that the server runs, that the bucket exists, and that the AWS_* settings may use it"
    return "check the path, its permissions, and that its disk is mounted and has room"


def _models() -> Finding:
    from unshade import models
    from unshade.optional import is_installed
    from unshade.recipe import PRESETS

    for recipe in PRESETS.values():
        models.versions(recipe)
    found = f"the weights of {', '.join(PRESETS)} are installed"
    if is_installed(PRESETS["guo"].detect):
        return Finding("ok", found)
    return Finding("warn", f"{found}, but guo lacks PyMaxflow", "with a C++ compiler, `pip install pymaxflow`")


def _ledger() -> Finding:
    with (
        closing(Ledger(settings.database_url())) as ledger,
        (ledger.read if ledger.is_sqlite else ledger.write)() as db,
    ):
        if ledger.is_sqlite:
            if _is_cluster():
                raise LedgerError(f"a cluster needs PostgreSQL, but the ledger is {ledger}")
            if (verdict := db.scalar(text("PRAGMA integrity_check(1)"))) != "ok":
                raise sqlite_file.damaged(str(ledger.engine.url.database), verdict.splitlines()[-1])
            return Finding("ok", f"{ledger}, which serves `unshade run`")
        used, most, version = db.execute(_CONNECTIONS).one()
    found = f"{ledger} (PostgreSQL {version.split()[0]}, {used} of {most} connections in use)"
    return Finding("ok", found) if used < 0.8 * most else Finding("warn", found, "raise its max_connections")


def _broker() -> Finding:
    if not _is_cluster():
        return Finding("--", "UNSHADE_BROKER_URL is not set; only submit, worker and dashboard need it")
    broker.check(settings.broker_url())
    return Finding("ok", f"Redis at {_host(settings.broker_url())}")


def _workers() -> Finding:
    try:
        crew = _crew()
    except LedgerError:
        return Finding("--", "unknown without the ledger")
    if not crew:
        return Finding("warn", "no worker is listening", _START_A_WORKER)
    if found_wrong := troubles.of(crew):
        raise OutageError("; ".join(found_wrong))
    found = f"{len(crew)} listening, with {sum(worker.slots for worker in crew)} slots in all"
    if unserved := [queue for queue in settings.QUEUES if not any(queue in worker.queues for worker in crew)]:
        queues = ",".join(unserved)
        return Finding("warn", f"{found}, but none on {queues}", f"if jobs need it: `unshade worker --queues {queues}`")
    return Finding("ok", found)


def _this_worker() -> Finding:
    host = socket.gethostname()
    if not (here := [worker for worker in _crew() if worker.host == host]):
        raise OutageError(f"no worker on {host} has reported to the ledger of late")
    if found_wrong := troubles.of(here):  # no failure, since a restart would not shorten an outage
        return Finding("warn", "; ".join(found_wrong), _WORKER_FIX)
    return Finding("ok", f"alive on {host}")


def _crew() -> list[workers.Worker]:
    with closing(Ledger(settings.database_url())) as ledger, ledger.read() as db:
        return workers.alive(db)


def _s3() -> Finding:
    from unshade_storage.objects.s3_client import server, takes_credentials

    if takes_credentials():
        return Finding("ok", f"{server()} takes the credentials")
    return Finding("ok", f"{server()} answers, but will not list its buckets; name SOURCE and DEST to try those")


def _in_time(url: str, check: Callable[[], Finding]) -> Callable[[], Finding]:
    """The check of a store, which gives up on one that is frozen."""

    def run() -> Finding:
        whom = f"the disk of {url}"
        if url.startswith("s3://"):
            from unshade_storage.objects.s3_client import server

            whom = f"S3 at {server()}"
        return Probe(check, whom, max(settings.lease_seconds() / 2, 2)).answer()

    return run


def _webhook() -> Finding:
    found = f"{webhook.VARIABLE} is set here, and well formed" if webhook.address() else ""
    with suppress(LedgerError):
        if crew := _crew() if _is_cluster() else []:
            if senders := sum(bool(worker.has_webhook) for worker in crew):
                return Finding("ok", f"{senders} of {len(crew)} workers send the notices of the cluster's jobs")
            if found:
                return Finding(
                    "warn", f"{found}, but on no worker", "set it for the workers too, which send the notices"
                )
    return Finding("ok", found) if found else Finding("--", f"{webhook.VARIABLE} is not set")


def _readable(url: str) -> Finding:
    store, key = open_source(url)
    if key is None:
        store.check()
        key = next((entry.key for entry in next(store.pages(size=20)).entries if not entry.problem), None)
    if key is None:
        return Finding("warn", f"found no file to read in {store.url}", "check the name")
    with store.open(key):
        return Finding("ok", f"can read {store.locate(key)}")


def _writable(url: str, source: str | None = None) -> Finding:
    store = open_store(url)
    if not isinstance(store, FolderStore):
        store.check_writable(open_source(source)[0] if source else None)
        return _guard(store)
    # A check should create no folder.
    nearest = next(path for path in (Path(store.url), *Path(store.url).parents) if os.path.lexists(path))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise RefusedError(f"cannot write to {store.url}: {nearest} is not a writable folder")
    return Finding("ok", f"can write to {store.url}")


def _guard(bucket: Store) -> Finding:
    from unshade_storage.objects.s3_writing import Guard

    found = f"can write to {bucket.url}"
    if bucket.survey() == Guard.CONDITIONS:
        return Finding("ok", f"{found}, which heeds conditional writes")
    found += ", which has no conditional writes"
    if bucket.survey() == Guard.EVICTION:
        return Finding("ok", f"{found}; multipart uploads guard its files instead")
    fix = "allow s3:ListBucketMultipartUploads and s3:AbortMultipartUpload, or use `unshade run` and no cluster"
    return Finding("warn", f"{found}, so a worker that freezes in mid-write could replace a newer file", fix)


def _host(url: str) -> str:
    return urlsplit(url).netloc.rpartition("@")[2]
