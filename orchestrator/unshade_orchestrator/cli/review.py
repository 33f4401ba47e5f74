"""`unshade review`."""

import click


@click.command(short_help="Compare and correct a job's photos in the browser.")
@click.argument("job", type=int, required=False)
@click.option("--port", type=click.IntRange(0, 65535), default=0, metavar="N", help="Where to listen [a free port].")
def review(job: int | None, port: int) -> None:
    """Serve an app for JOB or your latest job, print its link, and go on until Ctrl-C.

    Find photos, compare before and after, paint corrections, and accept them or restore the originals. It listens on
    this machine alone, and the link holds its key.

    \b
    Examples:
      unshade review
      unshade review 12 --port 8700
    """
    from unshade_orchestrator.review import serve
    from unshade_storage.ledger import Ledger, jobs
    from unshade_worker import settings

    ledger = Ledger(settings.database_url())
    with ledger.read() as db:
        found = jobs.find_to_change(db, job)
    serve(ledger, found, port, on_ready=lambda url: click.echo(f"Review job {found.id} at {url}"))
