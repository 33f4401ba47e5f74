"""Turns Ctrl-C and SIGTERM into a flag, so that they never land in the middle of a transaction."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass


@dataclass
class Interruption:
    """Not an `Event`, whose lock the interrupted code might be holding."""

    requested: bool = False


@contextmanager
def interruptible() -> Iterator[Interruption]:
    interruption = Interruption()

    def request(number: int, frame: object) -> None:
        interruption.requested = True

    before = {number: signal.signal(number, request) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield interruption
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
