"""Tells UNSHADE_WEBHOOK_URL when a job has ended. The URL may hold a secret, so it is never stored or shown."""

import json
import os
import re
import time
from base64 import b64encode
from typing import Any
from urllib.parse import SplitResult, unquote_to_bytes, urlsplit

from unshade_orchestrator import summary
from unshade_storage.ledger import Ledger, LedgerError, jobs, notices, progress, workers
from unshade_storage.ledger.jobs import Job
from unshade_storage.ledger.schema import JobState
from unshade_worker.log import event
from unshade_worker.settings import SettingsError

VARIABLE = "UNSHADE_WEBHOOK_URL"
TIMEOUT = 10.0
RUN_PAUSES = (0, 1, 2)
"""The seconds before each of a run's attempts."""
RETRY_AFTER, GIVE_UP_AFTER = 30.0, 3600.0


class WebhookError(Exception):
    """The notice did not arrive."""


def address() -> SplitResult | None:
    if not (url := os.environ.get(VARIABLE, "").strip()):
        return None
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and re.fullmatch("[!-~]+", url):
            return parts
    except ValueError:
        pass
    raise SettingsError(f"{VARIABLE} must read https://HOST/PATH or http://HOST/PATH, with odd signs percent-encoded")


def after_run(ledger: Ledger, job_id: int) -> str | None:
    """Send the notice of a job that this machine carried out. Returns why it did not arrive, if so."""
    if (target := address()) is None:
        return None
    for pause in RUN_PAUSES:
        time.sleep(pause)
        try:
            _post(target, _notice(ledger, job_id))
            return None
        except (WebhookError, LedgerError) as error:
            failure = f"The webhook was not told of job {job_id}: {error}"
    return failure


class Courier:
    """A worker's share of sending the cluster's notices. Each is sent until it has arrived, for an hour at most."""

    def __init__(self, ledger: Ledger, worker: str, target: SplitResult) -> None:
        self._ledger, self._worker, self._target = ledger, worker, target
        self._is_announced = False

    def deliver(self) -> bool:
        """Returns whether there was a notice to send."""
        with self._ledger.write() as db:
            self._is_announced = self._is_announced or workers.note(db, self._worker, has_webhook=True)
            job = notices.take(db, RETRY_AFTER, GIVE_UP_AFTER)
        if job:
            self._send(job)
        return job is not None

    def _send(self, job: Job) -> None:
        try:
            _post(self._target, _notice(self._ledger, job.id))
        except WebhookError as error:
            event("webhook failed", job=job.id, error=str(error))
            return
        event("webhook sent", job=job.id)
        with self._ledger.write() as db:
            notices.settle(db, job)


def _notice(ledger: Ledger, job_id: int) -> dict[str, Any]:
    """Chat services show `text`, so that holds no file's name, which they might read as markup."""
    with ledger.read() as db:
        now = progress.of(db, job := jobs.find(db, job_id))
    state = "paused itself" if now.state == JobState.PAUSED else f"is {now.state}"
    return {"text": f"unshade job {job_id} {state}: {summary.tally(now)}."} | summary.as_json(now) | summary.origin(job)


def _post(target: SplitResult, notice: dict[str, Any]) -> None:
    from http.client import HTTPException
    from urllib import request

    login, _, host = target.netloc.rpartition("@")
    headers = {"Content-Type": "application/json", "User-Agent": "unshade"}
    headers |= {"Authorization": f"Basic {b64encode(unquote_to_bytes(login)).decode()}"} if login else {}
    # With no handler for redirects, the login and the notice go to this address alone.
    opener = request.OpenerDirector()
    for handler in (request.ProxyHandler(), request.HTTPHandler(), request.HTTPSHandler()):
        opener.add_handler(handler)
    post = request.Request(target._replace(netloc=host).geturl(), json.dumps(notice).encode(), headers)
    try:
        with opener.open(post, timeout=TIMEOUT) as answer:
            status = answer.status
    except (OSError, HTTPException, ValueError) as error:
        cause = getattr(error, "reason", error)  # the text of other errors may quote the URL
        raise WebhookError(f"no answer ({getattr(cause, 'strerror', None) or type(cause).__name__})") from None
    if not 200 <= status < 300:
        raise WebhookError(f"it answered with status {status}")
