"""Notices when Numba compiles, which a new installation does on its first photos."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from numba.core import event


class _Listener(event.Listener):
    def __init__(self, tell: Callable[[bool], object]) -> None:
        self._tell, self._thread, self._depth = tell, threading.current_thread(), 0

    def on_start(self, _: object) -> None:
        self._count(1)

    def on_end(self, _: object) -> None:
        self._count(-1)

    def _count(self, step: int) -> None:
        if threading.current_thread() is self._thread:
            before, self._depth = self._depth, self._depth + step
            if not (before and self._depth):  # a kernel compiles those that it calls
                self._tell(bool(self._depth))


@contextmanager
def watched(tell: Callable[[bool], object]) -> Iterator[None]:
    """Call `tell(True)` when this thread starts to compile, and `tell(False)` when it has ended."""
    with event.install_listener("numba:compile", _Listener(tell)):
        yield
