"""The processes of `unshade run`. Unlike a `ProcessPoolExecutor`, the pool outlives the death of one."""

import multiprocessing
import signal
import time
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import NamedTuple

from unshade_orchestrator.runners.capacity import default_workers, spare_memory
from unshade_worker.child import keep_heaps_compact, serve_pipe


class _Child(NamedTuple):
    process: BaseProcess
    pipe: "Connection[int, int]"


class Pool:
    """Starts a process when there is a batch for it, so a run with nothing to do loads no image library."""

    def __init__(self, worker: str, size: int | None = None) -> None:
        self.worker, self.size = worker, size or default_workers()
        self.spare_memory = spare_memory(self.size)
        self._idle: list[_Child] = []
        self._busy: dict[_Child, int] = {}
        keep_heaps_compact()

    @property
    def free(self) -> int:
        return self.size - len(self._busy)

    def start_early(self) -> None:
        """Let one process load its libraries while this one loads its own."""
        self._idle.append(self._start())

    def give(self, batch: int) -> None:
        while self._idle and not self._idle[-1].process.is_alive():
            _end(self._idle.pop())
        child = self._idle.pop() if self._idle else self._start()
        self._busy[child] = batch
        with suppress(OSError):  # `collect` reports a child that has just died
            child.pipe.send(batch)

    def collect(self, timeout: float) -> list[int]:
        """Wait for a batch to end, and return the batches whose processes died."""
        if not self._busy:
            time.sleep(timeout)
            return []
        ready, lost = wait([child.pipe for child in self._busy], timeout), []
        for child in [child for child in self._busy if child.pipe in ready]:
            batch = self._busy.pop(child)
            try:
                child.pipe.recv()
                self._idle.append(child)
            except (EOFError, OSError):
                _end(child)
                lost.append(batch)
        return lost

    def close(self) -> None:
        """End every process at once. Files appear whole or not at all, so this loses only unfinished work."""
        for child in (*self._idle, *self._busy):
            _end(child)
        self._idle, self._busy = [], {}

    def _start(self) -> _Child:
        context = multiprocessing.get_context("spawn")
        ours, theirs = context.Pipe()
        process = context.Process(target=serve_pipe, args=(theirs, self.worker), daemon=True)
        # The child inherits this, so Ctrl-C cannot catch it before it has started up.
        handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
        try:
            process.start()
        finally:
            signal.signal(signal.SIGINT, handler)
        theirs.close()
        return _Child(process, ours)


def _end(child: _Child) -> None:
    child.process.kill()
    child.process.join()
    child.pipe.close()
