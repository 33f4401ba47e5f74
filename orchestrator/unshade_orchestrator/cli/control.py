"""`unshade retry`, `pause`, `resume`, `cancel` and `forget`."""

import click

_job = click.argument("job", type=int, required=False)


@click.command()
@_job
def retry(job: int | None) -> None:
    """Try a job's failed photos again.

    A job of `unshade run` goes on here, and the cluster's goes back to the cluster. JOB defaults to your latest.

    \b
    Example:
      unshade retry 12
    """
    _reopen(job, retry=True)


@click.command()
@_job
def pause(job: int | None) -> None:
    """Stop a job after the photos in hand, until it is resumed.

    \b
    Example:
      unshade pause 12
    """
    from unshade_orchestrator.cli import following
    from unshade_orchestrator.jobs import control

    with following.open_ledger() as ledger:
        click.echo(f"Job {control.pause(ledger, job).id} is paused.")


@click.command()
@_job
def resume(job: int | None) -> None:
    """Go on with a paused or interrupted job.

    \b
    Example:
      unshade resume 12
    """
    _reopen(job, retry=False)


@click.command()
@_job
def cancel(job: int | None) -> None:
    """End a job. What it has written stays.

    \b
    Example:
      unshade cancel 12
    """
    from unshade_orchestrator.cli import following
    from unshade_orchestrator.jobs import control

    with following.open_ledger() as ledger:
        click.echo(f"Job {control.cancel(ledger, job).id} is cancelled.")


@click.command()
@_job
def forget(job: int | None) -> None:
    """Delete an ended job's results from the ledger.

    Its files stay, and later runs still know them as unshade's.

    \b
    Example:
      unshade forget 12
    """
    from unshade_orchestrator.cli import following
    from unshade_orchestrator.jobs import control

    with following.open_ledger() as ledger:
        click.echo(f"Job {control.forget(ledger, job).id} is forgotten.")


def _reopen(job_id: int | None, *, retry: bool) -> None:
    from unshade_orchestrator.cli import following
    from unshade_orchestrator.errors import WrongCallError
    from unshade_orchestrator.jobs import control, webhook
    from unshade_orchestrator.runners.pool import Pool
    from unshade_storage.ledger import jobs, progress
    from unshade_storage.ledger.schema import JobState, State

    webhook.address()
    with following.open_ledger() as ledger:
        job = control.settle(ledger, job_id)
        if not retry and job.state == JobState.CANCELLED:
            raise WrongCallError(f"job {job.id} is cancelled: give its command again to do what is missing")
        with ledger.read() as db:
            failed = progress.of(db, jobs.find(db, job.id)).counts[State.FAILED]
        if not failed if retry else job.state == JobState.DONE:
            click.echo(f"Job {job.id} has no failed photos." if retry else f"Job {job.id} is done.")
            return
        retried, runner = control.reopen(ledger, job, retry=retry)
        click.echo(f"Job {job.id} is running again{f', with its {retried:,} failed' if retry else ''}.")
        if runner:
            following.exit_as(following.run_here(ledger, job.id, Pool(runner), as_json=False))
