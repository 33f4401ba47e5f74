"""`unshade doctor`."""

import click


@click.command(short_help="Check each service, and name the fix.")
@click.argument("source", required=False)
@click.argument("dest", required=False)
@click.option("--worker", is_flag=True, help="Check only that a worker is alive on this host, as a health check.")
def doctor(source: str | None, dest: str | None, worker: bool) -> None:
    """Check the models, the ledger, the broker, the workers and the storage, and say how to mend what is wrong.

    With SOURCE and DEST it also checks that a job could read the one and write the other. It exits with 0 if nothing
    failed, 2 if a setting is wrong, and 3 if a service is out of reach.

    \b
    Examples:
      unshade doctor
      unshade doctor s3://photos/raw s3://photos/clean
    """
    from unshade_orchestrator import doctor as checks
    from unshade_orchestrator.cli.exits import exit_code
    from unshade_orchestrator.summary import printable

    worst = 0
    for name, check, fix in checks.of_this_worker() if worker else checks.of_everything(source, dest):
        try:
            finding = check()
        except Exception as error:
            if (code := exit_code(error)) is None:
                raise
            finding, worst = checks.Finding("FAIL", str(error), fix), max(worst, code)
        colour = {"ok": "green", "warn": "yellow", "FAIL": "red"}.get(finding.verdict)
        click.echo(f"{click.style(f'{finding.verdict:<4}', fg=colour)}  {name:<8} {printable(finding.text)}")
        if finding.fix:
            click.echo(f"{'':<14} fix: {printable(finding.fix)}")
    click.get_current_context().exit(worst)
