"""`unshade report`."""

import click


@click.command(short_help="Write a page that shows what a job did.")
@click.argument("job", type=int, required=False)
@click.option("--output", "-o", metavar="FILE.html", help="Where to write the page [unshade-job-JOB.html].")
@click.option("--photos", type=click.IntRange(0, 500), default=96, metavar="N", help="Most photos to show [96].")
def report(job: int | None, output: str | None, photos: int) -> None:
    """Write one page, which works offline, about JOB or your latest job, and print its path.

    It has the totals, the failures by cause, plots, and before/after pictures with the least confident first. Tick
    photos on it and save them as a list, to redo just those with --only.

    \b
    Examples:
      unshade report
      unshade report 12 --output review.html --photos 300
    """
    from unshade_orchestrator.report import build, place_for
    from unshade_orchestrator.summary import printable
    from unshade_storage.ledger import Ledger, jobs
    from unshade_worker import settings

    ledger = Ledger(settings.database_url())
    with ledger.read() as db:
        found = jobs.find(db, job)
    store, name = place_for(found, output)
    page = build(ledger, found, photos)
    store.write(name, page.html, content_type="text/html; charset=utf-8")
    for outage in page.outages:
        click.echo(printable(f"Pictures are missing from the page: {outage}"), err=True)
    click.echo(printable(store.locate(name)))
