"""`unshade status` and `unshade results`."""

import io
import json
import sys

import click

_STATES = ("pending", "active", "done", "unchanged", "current", "skipped", "copied", "conflict", "gone", "failed")


@click.command()
@click.option("--limit", type=click.IntRange(0, 10**9), default=20, metavar="N", help="The latest to list [20].")
@click.option("--all", "every", is_flag=True, help="List every job.")
@click.option("--json", "as_json", is_flag=True, help="Print a JSON array.")
def jobs(limit: int, every: bool, as_json: bool) -> None:
    """List the latest jobs and all that are open, the newest first.

    \b
    Examples:
      unshade jobs
      unshade jobs --all --json
    """
    from unshade_orchestrator import summary
    from unshade_orchestrator.cli import following
    from unshade_storage.ledger import history, progress

    with following.open_ledger() as ledger, ledger.read() as db:
        listed = [(job, progress.of(db, job)) for job in history.latest(db, None if every else limit)]
    if as_json:
        click.echo(json.dumps([summary.as_json(now) | summary.origin(job) for job, now in listed]))
    else:
        click.echo(summary.table(listed) if listed else "There are no jobs yet.")


@click.command()
@click.argument("job", type=int, required=False)
@click.option("--watch", is_flag=True, help="Keep showing it until the job ends.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON: one line for each look.")
def status(job: int | None, watch: bool, as_json: bool) -> None:
    """Show how far a job is. JOB defaults to your latest.

    \b
    Example:
      unshade status --watch
    """
    from unshade_orchestrator import summary
    from unshade_orchestrator.cli import following

    with following.open_ledger() as ledger:
        shown = None
        for now in following.watch(ledger, job) if watch else [following.look(ledger, job)]:
            news = now.state, now.reason, now.pending, now.total, now.workers, now.troubles
            if watch and not as_json and sys.stdout.isatty():
                click.clear()
            elif news == shown:
                continue
            click.echo(json.dumps(summary.as_json(now)) if as_json else summary.status(now) + "\n" * watch)
            shown = news


@click.command()
@click.argument("job", type=int, required=False)
@click.option("--failed", is_flag=True, help="Only the files that failed.")
@click.option("--state", "states", type=click.Choice(_STATES), multiple=True, help="Only this state. Repeatable.")
@click.option("--as", "form", type=click.Choice(["csv", "jsonl"]), default="csv", help="The format [csv].")
def results(job: int | None, failed: bool, states: tuple[str, ...], form: str) -> None:
    """Print one row for each file of a job. JOB defaults to your latest.

    \b
    Examples:
      unshade results --as jsonl
      unshade results --failed | unshade run photos/ clean/ --only -
    """
    from unshade_orchestrator import tables
    from unshade_orchestrator.cli import following
    from unshade_storage.ledger import jobs
    from unshade_storage.ledger.results import COLUMNS, rows

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace", newline="")
    with following.open_ledger() as ledger, ledger.read() as db:
        found = rows(db, jobs.find(db, job).id, [*states, *["failed"] * failed])
        if form == "csv":
            tables.write_csv(found, COLUMNS, sys.stdout)
        else:
            tables.write_json_lines(found, sys.stdout)
        sys.stdout.flush()
