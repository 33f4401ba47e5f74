"""`unshade worker`."""

import click


@click.command(short_help="Work on the cluster's jobs.")
@click.option("--concurrency", type=click.IntRange(1), metavar="N", help="Processes [as CPUs and memory allow].")
@click.option("--queues", metavar="LIST", help="Serve only these of fused,despecular,detect,matte,relight.")
def worker(concurrency: int | None, queues: str | None) -> None:
    """Work on the cluster's jobs until SIGTERM or Ctrl-C, then finish what is in hand.

    Start any number, on any machines that reach UNSHADE_DATABASE_URL, UNSHADE_BROKER_URL and the photos. The queue
    `fused` has the ordinary jobs, and the others the stages of `submit --staged`. The log is JSON, on standard error.

    \b
    Examples:
      unshade worker
      unshade worker --concurrency 8 --queues detect,matte
    """
    from unshade_orchestrator.cli import following
    from unshade_orchestrator.runners.capacity import default_workers
    from unshade_worker.settings import QUEUES

    served = QUEUES if queues is None else tuple(dict.fromkeys(queue.strip() for queue in queues.split(",")))
    if unknown := [queue for queue in served if queue not in QUEUES]:
        raise click.UsageError(f"there is no queue {unknown[0]!r}: choose from {', '.join(QUEUES)}")
    with following.open_cluster() as ledger:
        # Celery's app reads the settings that were just checked.
        from unshade_orchestrator.runners.cluster import Launcher

        Launcher(ledger, concurrency or default_workers(), served).serve()
