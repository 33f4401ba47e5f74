"""`unshade run` and `unshade submit`."""

import os
from contextlib import closing
from typing import TYPE_CHECKING, Any

import click

from unshade_orchestrator.cli.options import check_watch, job_options, with_dest

if TYPE_CHECKING:
    from unshade_orchestrator.jobs.preflight import Order
    from unshade_orchestrator.runners.pool import Pool
    from unshade_storage.ledger.progress import Progress


@click.command(short_help="Clean a folder or bucket on this machine.")
@job_options
@click.option("--workers", type=click.IntRange(1), metavar="N", help="Processes [as CPUs and memory allow].")
def run(dry_run: bool, as_json: bool, workers: int | None, watch_every: float, **options: Any) -> None:
    """Clean the photos in SOURCE into DEST, on this machine.

    SOURCE is a photo, a folder or s3://bucket/prefix, or several of them. DEST is a folder or s3://bucket/prefix, and
    gets the same tree and names. For one photo it may be a file. Running the command again does only what is missing.

    \b
    Examples:
      unshade run photos/ clean/
      unshade run wall.jpg wall-clean.jpg
      unshade run photos/*.jpg clean/
      unshade run photos/ clean/ --only fixes.txt --strength 0.5
      unshade run inbox/ clean/ --watch
    """
    from unshade_orchestrator.runners.pool import Pool
    from unshade_worker.child import new_worker_id

    options = with_dest(options)
    check_watch(options, dry_run)
    with closing(Pool(new_worker_id(), workers)) as pool:
        # A run into a folder that exists may have nothing to do, and should then cost next to nothing.
        rerun = all(map(os.path.isdir, (*options["sources"], options["dest"]))) and not options["redo"]
        if not (rerun or dry_run or options["watch"]):
            pool.start_early()
        _run(pool, options, dry_run, as_json, watch_every)


def _run(pool: "Pool", options: dict[str, Any], dry_run: bool, as_json: bool, watch_every: float) -> None:
    from unshade_orchestrator.cli import following, watching
    from unshade_orchestrator.jobs import preflight
    from unshade_orchestrator.jobs.request import Request

    def carry_out(order: "Order") -> "Progress":
        return following.run_here(ledger, following.start(ledger, order, pool.worker).id, pool, as_json)

    with following.open_ledger() as ledger:
        request = Request(**options)
        if request.watch:
            watching.keep_taking(ledger, request, watch_every, carry_out)
        elif dry_run:
            following.print_dry_run(ledger, preflight.prepare(request, ledger, dry_run=True), pool.size, as_json)
        else:
            following.exit_as(carry_out(preflight.prepare(request, ledger)))


@click.command(short_help="Hand a folder or bucket to the cluster.")
@job_options
@click.option("--staged", is_flag=True, help="Run each stage as a task on its own queue.")
@click.option("--priority", type=click.IntRange(-1000, 1000), default=0, metavar="N", help="Higher goes first [0].")
@click.option("--wait", is_flag=True, help="Follow the job to its end. Leaving does not stop it.")
def submit(dry_run: bool, as_json: bool, wait: bool, watch_every: float, **options: Any) -> None:
    """Hand the photos in SOURCE to the cluster, and print the job's id.

    SOURCE and DEST are s3://bucket/prefix, or folders that every worker has at the same path. The cluster is named by
    UNSHADE_DATABASE_URL and UNSHADE_BROKER_URL. Submitting the same thing again does only what is missing.

    \b
    Examples:
      unshade submit s3://photos/raw s3://photos/clean --wait
      unshade submit s3://photos/raw s3://photos/clean --only today.txt --priority 5
      unshade submit s3://photos/raw s3://photos/clean --watch
    """
    from unshade_orchestrator.cli import following, watching
    from unshade_orchestrator.jobs import control, preflight
    from unshade_orchestrator.jobs.request import Request

    options = with_dest(options)
    check_watch(options, dry_run)
    request = Request(**options, for_cluster=True)

    def hand_over(order: "Order") -> int:
        if job := control.identical_job(ledger, order):
            click.echo(f"Job {job.id} is already doing just this.", err=True)
        job = job or following.start(ledger, order)
        following.announce(ledger, job.id, as_json, quiet=as_json and (wait or request.watch))
        return int(job.id)

    def carry_out(order: "Order") -> "Progress":
        return following.wait_for(ledger, hand_over(order), as_json)

    with following.open_cluster() as ledger:
        if request.watch:
            watching.keep_taking(ledger, request, watch_every, carry_out)
        elif dry_run:
            following.print_dry_run(ledger, preflight.prepare(request, ledger, dry_run=True), 1, as_json)
        elif wait:
            following.exit_as(carry_out(preflight.prepare(request, ledger)))
        else:
            hand_over(preflight.prepare(request, ledger))
