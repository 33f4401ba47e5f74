"""Asks a store something without waiting for it, since a frozen server keeps a request for minutes."""

import time
from collections.abc import Callable
from concurrent.futures import Future
from threading import Thread
from typing import Generic, TypeVar

from unshade_storage.objects.errors import UnreachableError

_Answer = TypeVar("_Answer")


class Probe(Generic[_Answer]):
    """Starts `ask` in a thread that does not keep the process alive. `whom` is named if no answer comes."""

    def __init__(self, ask: Callable[[], _Answer], whom: str, patience: float) -> None:
        self._whom, self._patience, self._deadline = whom, patience, time.monotonic() + patience
        self._future = Future[_Answer]()
        Thread(target=self._ask, args=(ask,), daemon=True).start()

    @property
    def has_ended(self) -> bool:
        return self._future.done()

    def answer(self) -> _Answer:
        """Wait for what `ask` returns or raises, until the patience is spent."""
        try:
            return self._future.result(max(self._deadline - time.monotonic(), 0))
        except TimeoutError:
            raise UnreachableError(
                f"{self._whom} gives no answer within {self._patience:g} s: it is frozen, overloaded or cut off"
            ) from None

    def _ask(self, ask: Callable[[], _Answer]) -> None:
        try:
            self._future.set_result(ask())
        except Exception as error:
            self._future.set_exception(error)
