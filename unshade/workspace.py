"""A local folder for what is too large for memory: a mosaic or a PDF. Nothing here imports an image library."""

import os
import shutil
import socket
import tempfile
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Event, Thread

import psutil

from unshade.output import format_by_name

_LOOK_EVERY = 10.0


def stays_on_disk(name: str) -> bool:
    """Whether such a file and its result are kept in a workspace. A mosaic is known only by its header."""
    return format_by_name(name) == "pdf"


class Workspace:
    """The folder goes when it is closed, or with the last reference to this object."""

    def __init__(self) -> None:
        sweep()
        self.folder = Path(tempfile.mkdtemp(prefix=f"{_prefix()}{os.getpid()}."))
        self.result = self.folder / "result"
        self.close = weakref.finalize(self, shutil.rmtree, self.folder, ignore_errors=True)


def sweep() -> None:
    """Remove the folders of processes that were killed. Each may hold gigabytes."""
    for folder in Path(tempfile.gettempdir()).glob(f"{_prefix()}*"):
        pid = folder.name.removeprefix(_prefix()).partition(".")[0]
        if pid.isdecimal() and not psutil.pid_exists(int(pid)):
            shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def watching(folder: Path, alive: Callable[[], object]) -> Iterator[None]:
    """Call `alive` while the files in `folder` grow, since GDAL's long calls tell nothing of their progress."""
    ended = Event()

    def watch() -> None:
        known = 0
        while not ended.wait(_LOOK_EVERY):
            with suppress(Exception):  # The caller meets the same trouble when the block has ended.
                if known != (known := sum(path.stat().st_size for path in folder.iterdir())):
                    alive()

    alive()
    thread = Thread(target=watch, daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()


def _prefix() -> str:
    """With the host, as containers may share the folder but not their process ids."""
    return f"unshade-work@{socket.gethostname()}@"
