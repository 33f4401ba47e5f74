"""`unshade prune`."""

import json
from dataclasses import asdict

import click


@click.command(short_help="Free old jobs and stale records. No photo is deleted.")
@click.argument("dests", nargs=-1, metavar="[DEST]...")
@click.option(
    "--older-than", type=click.IntRange(0, 36500), default=30, metavar="DAYS", help="Keep jobs that ended since [30]."
)
@click.option("--missing", is_flag=True, help="Take a folder that is not there for deleted, not unmounted or moved.")
@click.option("--dry-run", is_flag=True, help="Say what would be freed, and change nothing.")
@click.option("--json", "as_json", is_flag=True, help="Print the outcome as JSON.")
def prune(dests: tuple[str, ...], older_than: int, missing: bool, dry_run: bool, as_json: bool) -> None:
    """Delete old jobs, and the records of outputs that no longer exist, from the ledger. No photo is deleted.

    It prints the outputs whose source is gone, one to a line, and a summary on standard error. Without DEST it covers
    every destination, whoever's jobs they were.

    \b
    Examples:
      unshade prune --dry-run
      unshade prune clean/ --older-than 7 > orphans.txt
    """
    from unshade_orchestrator.cli import following
    from unshade_orchestrator.jobs.prune import Pruner
    from unshade_orchestrator.summary import printable

    with following.open_ledger() as ledger:
        pruned = Pruner(ledger, dry_run=dry_run, missing=missing).prune(older_than * 24 * 3600, dests)
    if as_json:
        click.echo(json.dumps({"dry_run": dry_run} | asdict(pruned)))
        return
    for orphan in pruned.orphans:
        click.echo(printable(orphan))
    for url, why in pruned.unchecked.items():
        click.echo(printable(f"Not checked: {url}: {why}"), err=True)
    freed = f"old jobs {len(pruned.jobs):,}, records of deleted outputs {pruned.records:,}"
    click.echo(f"{'Would free' if dry_run else 'Freed'}: {freed}.", err=True)
    if pruned.orphans:
        click.echo(f"Outputs whose source is gone, listed and kept: {len(pruned.orphans):,}.", err=True)
