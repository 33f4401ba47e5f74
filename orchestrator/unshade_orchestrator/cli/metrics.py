"""`unshade metrics`."""

import signal
import sys

import click


@click.command(short_help="Serve the ledger's state to Prometheus.")
@click.option("--address", default="127.0.0.1", metavar="HOST", help="Where to listen [127.0.0.1].")
@click.option("--port", type=click.IntRange(0, 65535), default=9464, metavar="N", help="0 takes a free one [9464].")
@click.option("--once", is_flag=True, help="Print the metrics, and serve nothing.")
def metrics(address: str, port: int, once: bool) -> None:
    """Serve Prometheus metrics of the jobs and workers in the ledger, until SIGTERM or Ctrl-C.

    One server covers the whole cluster. It asks for no login, and the metrics name no file or folder.

    \b
    Examples:
      unshade metrics
      unshade metrics --address 0.0.0.0
      unshade metrics --once
    """
    from prometheus_client import CollectorRegistry, generate_latest, start_http_server

    from unshade_orchestrator.cli import following
    from unshade_orchestrator.errors import WrongCallError
    from unshade_orchestrator.metrics import LedgerCollector

    with following.open_ledger() as ledger:
        registry = CollectorRegistry()
        registry.register(LedgerCollector(ledger))
        if once:
            ledger.migrate()
            click.echo(generate_latest(registry), nl=False)
            return
        try:
            server, thread = start_http_server(port, address, registry)
        except (OSError, UnicodeError) as error:
            raise WrongCallError(f"cannot listen on {address} port {port}: {error}") from error
        signal.signal(signal.SIGTERM, lambda *_: sys.exit())
        click.echo(
            f"Metrics are at http://{f'[{address}]' if ':' in address else address}:{server.server_port}/metrics"
        )
        while thread.is_alive():
            thread.join(1)  # on Windows, Ctrl-C does not end a wait
