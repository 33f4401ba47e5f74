"""`unshade dashboard`."""

import click


@click.command(short_help="Watch the workers and their tasks in Flower.")
@click.option("--address", default="127.0.0.1", metavar="HOST", help="Where to listen [127.0.0.1].")
@click.option("--port", type=click.IntRange(0, 65535), default=5555, metavar="N", help="0 takes a free one [5555].")
def dashboard(address: str, port: int) -> None:
    """Serve Flower, read-only, for the cluster at UNSHADE_BROKER_URL.

    It shows the workers, and the tasks that run after it starts. For a job's progress, use `unshade status`. To listen
    beyond this machine it needs a login: set FLOWER_BASIC_AUTH to USER:PASSWORD.

    \b
    Examples:
      unshade dashboard
      FLOWER_BASIC_AUTH=me:$PASSWORD unshade dashboard --address 0.0.0.0
    """
    from unshade_orchestrator.dashboard import serve

    serve(address, port, on_ready=lambda url: click.echo(f"Flower is at {url}"))
