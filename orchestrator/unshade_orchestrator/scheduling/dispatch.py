"""Decides which photos are worked on next, and how many at a time."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from sqlalchemy import Connection

from unshade_storage.ledger import batches, schedule
from unshade_storage.ledger.schedule import Span

BATCH_SECONDS, SHORTEST_BATCH_SECONDS = 5.0, 0.5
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

    def fill(self, queue: str) -> None:
        if pools := self._pools(queue):
            self._room[min(pools, key=len)] -= 1

    def _pools(self, queue: str) -> list[frozenset[str]]:
        return [queues for queues, room in self._room.items() if room > 0 and queue in queues]


def dispatch(db: Connection, window: Window, runner: str | None, slots: int | None = None) -> list[Message]:
    """Fill the window: higher priority first, ties in rotation, and within a job the later stages first."""
    spans = _not_too_far_ahead(schedule.waiting_spans(db, runner), window)
    turns = {span.job_id: span.turn for span in spans}
    messages = []
    while spans := [span for span in spans if window.has_room(span.stage)]:
        span = min(spans, key=lambda span: (-span.priority, turns[span.job_id], span.job_id, -span.position))
        size = batch_size(span, slots or window.slots(span.stage))
        batch = batches.form(db, span.job_id, span.stage, size)
        if batch is None:
            spans.remove(span)
            continue
        window.fill(span.stage)
        turns[span.job_id] = batch
        messages.append(Message(span.job_id, batch, span.stage))
    return messages


def batch_size(span: Span, slots: int) -> int:
    """A few seconds of work, and less towards the end so that all slots finish together."""
    share = math.ceil(span.pending / (2 * slots))
    if span.pace is None:
        return min(FIRST_BATCH, share)
    pace = max(span.pace, 1e-6)
    size = min(BATCH_SECONDS / pace, max(share, SHORTEST_BATCH_SECONDS / pace))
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
