"""Flower, set up for unshade's tasks and safe by default."""

import ipaddress
import logging
import os
import signal
import sys
from collections.abc import Callable

from flower.app import Flower
from flower.options import options
from flower.urls import settings as tornado_settings

from unshade_orchestrator.errors import WrongCallError
from unshade_worker import broker, settings

LOGIN = "FLOWER_BASIC_AUTH"


def serve(address: str, port: int, on_ready: Callable[[str], None]) -> None:
    """Serve until SIGTERM or Ctrl-C. Flower's own command is not used, since it runs any flowerconfig.py it finds."""
    options.address, options.port, options.basic_auth = address, port, _logins(address)
    options.tasks_columns = "name,kwargs,state,result,received,runtime,worker"
    options.purge_offline_workers = 600
    options.inspect_timeout = 10_000.0  # a busy worker needs longer than the default second
    options.read_only = True  # the ledger would undo whatever Flower did to a task
    logging.getLogger("tornado.access").disabled = True
    logging.getLogger("flower.inspector").setLevel(logging.ERROR)  # it warns whenever there is no worker yet
    broker.check(settings.broker_url())
    from unshade_worker.app import app  # it reads the setting that was just checked

    flower = Flower(capp=app, options=options, **tornado_settings)
    try:
        port = flower.start_http_server()
    except OSError as error:
        raise WrongCallError(f"cannot listen on {address} port {port}: {error.strerror}; see --port") from error
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    on_ready(f"http://{f'[{address}]' if ':' in address else address}:{port}")
    try:
        flower.start()
    finally:
        flower.stop()


def _logins(address: str) -> list[str]:
    logins = [login for login in os.environ.get(LOGIN, "").split(",") if login]
    if not all(all(login.partition(":")) for login in logins):
        raise WrongCallError(f"{LOGIN} must read USER:PASSWORD, with commas only between logins")
    if not logins and not _is_loopback(address):
        raise WrongCallError(f"other machines could reach a dashboard on {address!r}: set {LOGIN} to USER:PASSWORD")
    return logins


def _is_loopback(address: str) -> bool:
    try:
        return ipaddress.ip_address(address).is_loopback
    except ValueError:
        return address == "localhost"
