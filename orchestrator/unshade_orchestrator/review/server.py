"""Listens on loopback, under a new token."""

import logging
import os
import secrets
import socket
from collections.abc import Callable

from waitress.server import create_server

from unshade_orchestrator.errors import WrongCallError
from unshade_orchestrator.review.app import create_app
from unshade_storage.ledger import Ledger
from unshade_storage.ledger.jobs import Job

_HOST = "127.0.0.1"
_LONGEST_BODY = 1 << 20


def serve(ledger: Ledger, job: Job, port: int, on_ready: Callable[[str], object]) -> None:
    token = secrets.token_urlsafe(24)
    app = create_app(ledger, job, token)
    try:
        listener = socket.create_server((_HOST, port))
    except OSError as error:
        cause = os.strerror(error.errno or 0)
        raise WrongCallError(f"cannot listen on port {port}: {cause}. Choose another --port") from error
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # requests that wait their turn are no news
    server = create_server(app, sockets=[listener], threads=8, max_request_body_size=_LONGEST_BODY)
    on_ready(f"http://{_HOST}:{listener.getsockname()[1]}/{token}/")
    server.run()
