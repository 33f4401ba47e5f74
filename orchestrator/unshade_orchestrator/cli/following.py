"""What the commands share: opening the ledger, following a job, and ending with its summary and exit code."""

import json
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from typing import TYPE_CHECKING, NoReturn

import click

from unshade_orchestrator import summary
from unshade_orchestrator.cli import FAILED, INTERRUPTED
from unshade_orchestrator.cli.progress import progress_display
from unshade_orchestrator.errors import WrongCallError
from unshade_storage.ledger import Ledger, LedgerUnreachableError, jobs, progress, workers
from unshade_storage.ledger.jobs import Job
from unshade_storage.ledger.progress import Progress
from unshade_storage.ledger.schema import JobState, State
from unshade_worker import broker, settings

if TYPE_CHECKING:
    from unshade_orchestrator.jobs.preflight import Order
    from unshade_orchestrator.runners.pool import Pool

LOOK_EVERY = 0.5


def open_ledger() -> closing[Ledger]:
    return closing(Ledger(settings.database_url()))


def open_cluster() -> closing[Ledger]:
    """The cluster's ledger, once it and the broker have answered."""
    if settings.database_url().startswith("sqlite"):
        raise WrongCallError(
            "a cluster needs PostgreSQL, not SQLite: set UNSHADE_DATABASE_URL to "
            "postgresql://USER:PASSWORD@HOST/DATABASE, or use `unshade run` on this machine"
        )
    url, ledger = settings.broker_url(), Ledger(settings.database_url())
    ledger.migrate()
    broker.check(url)
    return closing(ledger)


def look(ledger: Ledger, job_id: int | None) -> Progress:
    with ledger.read() as db:
        return progress.of(db, jobs.find(db, job_id))


def watch(ledger: Ledger, job_id: int | None) -> Iterator[Progress]:
    """The job's progress until it ends or pauses itself, through any outage of the ledger."""
    now = look(ledger, job_id)
    yield now
    while now.state == JobState.RUNNING or (now.state == JobState.PAUSED and not now.reason):
        time.sleep(LOOK_EVERY)
        try:
            now = look(ledger, now.job)
        except LedgerUnreachableError as error:
            now = replace(now, reason=str(error)) if now.state == JobState.RUNNING else now
        yield now


def start(ledger: Ledger, order: "Order", runner: str | None = None) -> Job:
    from unshade_orchestrator.jobs import control

    job = control.start(ledger, order, runner)
    for move in order.moves:
        was = "was moved from" if move.is_gone else "is a copy of"
        click.echo(summary.printable(f"{move.new.url} {was} {move.old.url}, so its outputs are known."), err=True)
    return job


def run_here(ledger: Ledger, job_id: int, pool: "Pool", as_json: bool) -> Progress:
    from unshade_orchestrator.jobs import webhook
    from unshade_orchestrator.runners.local import LocalRun

    try:
        with progress_display() as show:
            interrupted = LocalRun(ledger, job_id, pool).finish(show)
        now = _summarise(ledger, job_id, as_json)
    finally:
        if failure := webhook.after_run(ledger, job_id):
            click.echo(failure, err=True)
    if interrupted:
        sys.exit(INTERRUPTED)
    return now


def announce(ledger: Ledger, job_id: int, as_json: bool, *, quiet: bool) -> None:
    """Standard output gets the id alone, or one JSON object."""
    from unshade_orchestrator.jobs import webhook

    with ledger.read() as db:
        now, crew = progress.of(db, jobs.find(db, job_id)), workers.alive(db)
    if webhook.address() and crew and not any(worker.has_webhook for worker in crew):
        click.echo(f"The workers send the notice of a job's end, and none has {webhook.VARIABLE} set.", err=True)
    if not quiet:
        click.echo(json.dumps(summary.as_json(now)) if as_json else job_id)
    if now.reason:
        click.echo(summary.printable(f"Job {job_id} waits: {now.reason}"), err=True)


def wait_for(ledger: Ledger, job_id: int, as_json: bool) -> Progress:
    with progress_display() as show:
        for now in watch(ledger, job_id):
            show(now)
    return _summarise(ledger, job_id, as_json, to_stderr=not as_json)


def exit_as(now: Progress) -> NoReturn:
    sys.exit(0 if now.state == JobState.DONE and not now.counts[State.FAILED] else FAILED)


def print_dry_run(ledger: Ledger, order: "Order", processes: int, as_json: bool) -> None:
    from unshade_orchestrator.jobs import dry_run
    from unshade_orchestrator.runners.estimate import Workload

    counts: Counter[str] = Counter()
    workload = Workload(order.spec)
    for step in dry_run.steps(ledger, order):
        counts[step.action] += 1
        if step.action in dry_run.WORK:
            workload.add(step.path, step.size)
        if not as_json and step.action != "current":
            click.echo(summary.printable(f"{step.action:<8} {step.path}{f': {step.why}' if step.why else ''}"))
    if as_json:
        totals = {action: counts[action] for action in dry_run.ACTIONS}
        estimate = workload.estimate(processes)
        facts = {"dry_run": True, "total": counts.total(), **totals, "estimate": estimate and estimate._asdict()}
        click.echo(json.dumps(facts))
        return
    parts = [f"{action} {counts[action]:,}" for action in dry_run.ACTIONS if counts[action]]
    click.echo(f"Dry run, so nothing was written: {', '.join(parts) or 'no files'}.")
    if estimate := workload.estimate(processes):
        pool = "one process" if estimate.processes == 1 else f"{estimate.processes} processes"
        cost = f"{summary.duration(estimate.seconds)} with {pool}, and write about {summary.size(estimate.bytes)}"
        click.echo(f"By a sample of {estimate.sample}, it would take about {cost}.")


def _summarise(ledger: Ledger, job_id: int, as_json: bool, *, to_stderr: bool = False) -> Progress:
    with ledger.read() as db:
        now, details = progress.of(db, jobs.find(db, job_id)), summary.Details.of(db, job_id)
    click.echo(json.dumps(summary.as_json(now, details)) if as_json else summary.summary(now, details), err=to_stderr)
    return now
