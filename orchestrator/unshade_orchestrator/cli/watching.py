"""`--watch`: a job for each lot of new photos, until the command is stopped."""

import signal
import sys
import time
from collections.abc import Callable
from contextlib import closing
from typing import NoReturn

import click

from unshade_orchestrator.cli import FAILED
from unshade_orchestrator.errors import BusyError, OutageError
from unshade_orchestrator.jobs.arrivals import Arrivals
from unshade_orchestrator.jobs.preflight import Order
from unshade_orchestrator.jobs.request import Request
from unshade_orchestrator.jobs.watch import Watch
from unshade_orchestrator.summary import printable
from unshade_storage.ledger import Ledger, LedgerUnreachableError
from unshade_storage.ledger.jobs import DestinationBusyError
from unshade_storage.ledger.progress import Progress
from unshade_storage.ledger.schema import JobState
from unshade_storage.objects import MissingError, UnreachableError

_PASSING = BusyError, DestinationBusyError, LedgerUnreachableError, MissingError, OutageError, UnreachableError


def keep_taking(ledger: Ledger, request: Request, every: float, carry_out: Callable[[Order], Progress]) -> NoReturn:
    """`carry_out` does one job. If that is cancelled or stops itself, someone has to act, and the watch ends."""
    with closing(Arrivals()) as arrivals:
        watch, trouble = Watch(ledger, request, arrivals), None
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        _tell(f"Watching {watch.order.spec.source}. Ctrl-C stops.")
        while True:
            working = time.process_time()
            try:
                if any(carry_out(order).state != JobState.DONE for order in watch.look()):
                    sys.exit(FAILED)
                _tell("Watching again." if trouble else None)
                trouble = None
            except _PASSING as error:
                _tell(None if str(error) == trouble else f"Will try again: {error}")
                trouble = str(error)
            for kind, count in watch.skipped.items():
                _tell(f"Skipped: {kind} ({count:,})")
            # Listing a large source takes a quarter of a core at most.
            time.sleep(max(every, 3 * (time.process_time() - working)))


def _tell(text: str | None) -> None:
    if text:
        click.echo(printable(text), err=True)
