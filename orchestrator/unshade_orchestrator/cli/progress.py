"""Shows progress on standard error: a bar on a terminal, and plain lines elsewhere."""

import shutil
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from unshade_orchestrator.summary import one_line
from unshade_storage.ledger.progress import Progress

SECONDS_BETWEEN_LINES = 5


@contextmanager
def progress_display() -> Iterator[Callable[[Progress], None]]:
    if not sys.stderr.isatty():
        yield _Lines().show
        return
    from tqdm import tqdm

    # Left to itself, tqdm draws nothing on a terminal that reports no size, as in a container.
    columns, lines = shutil.get_terminal_size()
    with tqdm(
        total=1, bar_format="{percentage:3.0f}%|{bar:12}| {desc}", leave=False, ncols=columns - 1, nrows=lines
    ) as bar:

        def show(now: Progress) -> None:
            bar.total, bar.n = max(now.total, 1), now.total - now.pending + now.windows_done / (now.windows + 1)
            bar.set_description_str(one_line(now))

        yield show


class _Lines:
    def __init__(self) -> None:
        self._due = 0.0

    def show(self, now: Progress) -> None:
        if time.monotonic() >= self._due:
            print(one_line(now), file=sys.stderr, flush=True)
            self._due = time.monotonic() + SECONDS_BETWEEN_LINES
