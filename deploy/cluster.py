"""Run a whole cluster on this machine's loopback, without Docker, until Ctrl-C.

It has Redis, PostgreSQL, SeaweedFS with the buckets `photos` and `scratch`, Flower and workers. Jobs and objects are
kept from one start to the next; delete the folder to start afresh.
"""

import argparse
import shlex
import signal
import sys
import sysconfig
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from deploy.install import SERVERS, install
from deploy.programs import DeployError
from deploy.servers import Stack
from deploy.service import HOST, Service, is_free, write_private

UNSHADE = Path(sysconfig.get_path("scripts"), "unshade")


class Unshade(Service):
    """An unshade command, which has started once it logs `ready_words`."""

    def __init__(
        self, name: str, folder: Path, words: Sequence[object], env: Mapping[str, str], ready_words: str
    ) -> None:
        super().__init__(name, folder, [UNSHADE, *words], env)
        self._ready_words = ready_words

    def _prepare(self) -> None:
        self.log.write_bytes(b"")

    def _answers(self) -> bool:
        return self._ready_words.encode() in self.log.read_bytes()


def worker(name: str, folder: Path, env: Mapping[str, str], *options: object) -> Service:
    return Unshade(name, folder, ["worker", *options], env, '"ready"')


def dashboard(folder: Path, env: Mapping[str, str], port: int) -> Service:
    return Unshade("dashboard", folder, ["dashboard", "--port", port], env, "Flower is at")


def run(folder: Path, workers: int, concurrency: int | None, port: int) -> None:
    if not is_free(port):
        raise DeployError(f"port {port} is taken: stop the cluster that runs already, or pass --port")
    install(SERVERS)
    print("Starting the servers, which can take half a minute.", file=sys.stderr)
    with Stack(folder) as stack, ExitStack() as started:
        stack.s3.new_bucket("photos")
        env, options = stack.environment(), ["--concurrency", concurrency] if concurrency else []
        services = [dashboard(folder, env, port)]
        services += [worker(f"worker-{number}", folder, env, *options) for number in range(1, workers + 1)]
        for service in services:
            started.callback(service.stop)
            service.launch()
        for service in services:
            service.wait_until_ready()
        _announce(folder, env, port)
        _watch([*stack.servers, *services])


def _announce(folder: Path, env: Mapping[str, str], port: int) -> None:
    exports = "".join(f"export {name}={shlex.quote(value)}\n" for name, value in env.items())
    write_private(folder / "env", exports)
    print(exports, end="", flush=True)
    print(
        f"\nThe cluster is up, with Flower at http://{HOST}:{port} and its logs in {folder}. Ctrl-C stops it.\n"
        f"In another terminal:\n\n  source {shlex.quote(str(folder / 'env'))}\n"
        f"  {shlex.quote(str(UNSHADE))} submit YOUR-PHOTOS s3://photos/clean --wait\n",
        file=sys.stderr,
    )


def _watch(services: list[Service]) -> None:
    """A service that ends is started again, so that one can kill any of them to see the cluster recover."""
    while True:
        time.sleep(1)
        for service in services:
            if not service.running:
                print(f"{service.name} ended; starting it again.", file=sys.stderr)
                service.start()


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m deploy.cluster", description=__doc__)
    parser.add_argument("--folder", type=Path, default=Path(".cluster"), help="for data and logs (default: .cluster)")
    parser.add_argument("--workers", type=int, default=1, metavar="N", help="how many workers to start (default: 1)")
    parser.add_argument("--concurrency", type=int, metavar="N", help="processes in each (default: as CPUs allow)")
    parser.add_argument("--port", type=int, default=5555, help="Flower's port (default: 5555)")
    arguments = parser.parse_args()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, _stop_once)
    try:
        with suppress(KeyboardInterrupt):
            run(arguments.folder, arguments.workers, arguments.concurrency, arguments.port)
    except DeployError as error:
        sys.exit(str(error))


def _stop_once(*_signal: object) -> None:
    """`make` passes a signal on that this process has had already, and that must not cut the shutdown short."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    raise KeyboardInterrupt


if __name__ == "__main__":
    main()
