"""The life of a process that works on photos."""

import gc
import multiprocessing
import os
import secrets
import signal
import socket
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from multiprocessing.connection import Connection
from threading import Thread
from typing import TYPE_CHECKING

from unshade_worker import settings

if TYPE_CHECKING:
    from unshade_worker.batch import Processor

ONE_THREAD = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "VECLIB_MAXIMUM_THREADS": "1",
    "NUMBA_NUM_THREADS": "1",
}
_HEAP = "tcache_count=0", "mxfast=0", "arena_max=1", "mmap_threshold=6000000", "trim_threshold=48000000"


def keep_heaps_compact() -> None:
    """For the processes that this one starts. glibc's caches of small blocks would leave 40 MB of holes in each."""
    os.environ.setdefault("GLIBC_TUNABLES", ":".join(f"glibc.malloc.{setting}" for setting in _HEAP))


def new_worker_id() -> str:
    return f"{secrets.token_hex(4)}@{socket.gethostname()}"


def load_image_library() -> None:
    """With one thread, since photos are what runs in parallel. Call this after any fork."""
    os.environ.update(ONE_THREAD)
    import_module("unshade.files")
    import_module("cv2").setNumThreads(1)


def new_processor(worker: str, *, stretches: bool = False) -> "Processor":
    load_image_library()
    from unshade_storage.ledger import Ledger
    from unshade_worker.batch import Processor

    return Processor(Ledger(settings.database_url()), worker, stretches=stretches)


def exit_after(wait: Callable[[], object]) -> None:
    """End this process as soon as `wait` returns, so that it does not outlive a parent that was killed."""

    def watch() -> None:
        wait()
        os._exit(1)

    Thread(target=watch, daemon=True).start()


def serve_parent() -> None:
    """Leave signals to the parent, and end with it."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    parent = multiprocessing.parent_process()
    assert parent is not None
    exit_after(parent.join)


def serve_pipe(pipe: "Connection[int, int]", worker: str) -> None:
    """A child of `unshade run`: process each batch whose id arrives."""
    serve_parent()
    gc.disable()  # the imports make many objects, and all of them stay
    processor = new_processor(worker)
    gc.freeze()
    gc.enable()
    with suppress(EOFError, ConnectionError):
        while True:
            pipe.send(processor.process(pipe.recv()))
