"""Decides which photos are worked on next, and how many at a time."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import repeat
from typing import NamedTuple

from sqlalchemy import Connection

from unshade_storage.ledger import batches, schedule, tallies, windows
from unshade_storage.ledger.schedule import Load, Span

BATCH_SECONDS, SHORTEST_BATCH_SECONDS = 5.0, 0.5
MANY_SLOTS = 500
"""From this many slots on, batches last twice as long, which spares the ledger half of its transactions."""
FIRST_BATCH, TRIAL_BATCH, LARGEST_BATCH = 4, 10, 500
MOST_CARRIED_PER_SLOT = 1000
"""A staged job's first stage runs no further ahead of its last, so that the scratch space stays small."""


class Message(NamedTuple):
    job: int
    batch: int
    queue: str


class Window:
    """Room for one queued batch for each slot, counted once even where a slot serves several queues."""

    def __init__(self, workers: Iterable[tuple[Sequence[str], int]]) -> None:
        self._slots: Counter[frozenset[str]] = Counter()
        for queues, slots in workers:
            self._slots[frozenset(queues)] += slots
        self._room = self._slots.copy()

    def slots(self, queue: str) -> int:
        return sum(slots for queues, slots in self._slots.items() if queue in queues)

    def has_room(self, queue: str) -> bool:
        return bool(self._pools(queue))

    @property
    def queues(self) -> set[str]:
        return set().union(*self._slots)

    def fill(self, queue: str, count: int = 1) -> None:
        for pool in sorted(self._pools(queue), key=len):
            taken = min(count, self._room[pool])
            self._room[pool] -= taken
            count -= taken

    def _pools(self, queue: str) -> list[frozenset[str]]:
        return [queues for queues, room in self._room.items() if room > 0 and queue in queues]


def dispatch(db: Connection, window: Window, runner: str | None, slots: int | None = None) -> list[Message]:
    """Fill the window: higher priority first, ties in rotation, and within a job the later stages first."""
    loads = schedule.loads(db, runner)  # before the fold, so that a batch that closes in between frees no photo twice
    tallies.fold(db, runner)
    if runner is None:  # a run's window has only its free processes
        for load in loads.values():
            window.fill(load.stage, load.queued)
    spans = _not_too_far_ahead(schedule.waiting_spans(db, runner), window)
    mosaics = windows.unfinished(db, {span.job_id for span in spans})
    sizes = {
        span: _sizes(span, loads.get(span[:2]), *mosaics.get(span[:2], (0, 0)), slots or window.slots(span.stage))
        for span in spans
    }
    turns, wanted = {span.job_id: span.turn for span in spans}, []
    while spans := [span for span in spans if window.has_room(span.stage)]:
        span = min(spans, key=lambda span: (-span.priority, turns[span.job_id], span.job_id, -span.position))
        if (size := next(sizes[span], None)) is None:
            spans.remove(span)
            continue
        window.fill(span.stage)
        turns[span.job_id] = max(turns.values()) + 1
        wanted.append((span.job_id, span.stage, size))
    return [Message(batch.job_id, batch.id, batch.stage) for batch in batches.offer(db, wanted)]


def _sizes(span: Span, load: Load | None, mosaics: int, waiting_windows: int, slots: int) -> Iterator[int]:
    """Of the batches that the span has work for. Windows come first."""
    yield from repeat(batches.WINDOW, waiting_windows - (load.windows if load else 0))
    size = batch_size(span, slots)
    for left in range(span.pending - mosaics - (load.photos if load else 0), 0, -size):
        yield min(size, left)


def batch_seconds(slots: int) -> float:
    return BATCH_SECONDS * (2 if slots >= MANY_SLOTS else 1)


def batch_size(span: Span, slots: int) -> int:
    """A few seconds of work, and less towards the end so that all slots finish together."""
    share = math.ceil(span.pending / (2 * slots - 1))
    if span.pace is None:
        return min(FIRST_BATCH, share)
    pace = max(span.pace, 1e-6)
    size = min(batch_seconds(slots) / pace, max(share, SHORTEST_BATCH_SECONDS / pace))
    return max(1, min(round(size), TRIAL_BATCH if span.on_trial else LARGEST_BATCH))


def _not_too_far_ahead(spans: Sequence[Span], window: Window) -> list[Span]:
    carried: Counter[int] = Counter()
    for span in spans:
        carried[span.job_id] += span.pending if span.position else 0
    return [
        span
        for span in spans
        if span.position or carried[span.job_id] < MOST_CARRIED_PER_SLOT * window.slots(span.stage)
    ]
