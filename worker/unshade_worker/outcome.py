"""What became of one photo: the files to write, and then the result to record."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from unshade.workspace import Workspace
from unshade_storage.ledger.batches import PhotoRow
from unshade_storage.ledger.outputs import Record
from unshade_storage.ledger.schema import State

MOST_STALLS = 5
RESTORED, OUTPUT_KEPT = "restored", "output kept"
"""Reasons beside the library's: the original was put back; only masks were made."""


@dataclass
class Write:
    """A file to announce in the ledger, write, and confirm."""

    record: Record
    seen: Record | None
    perform: Callable[[], str]
    """Writes the file, unless it is already there, and returns its version."""
    replaces: bool = False


@dataclass
class Outcome:
    photo: PhotoRow
    columns: dict[str, Any]
    """Changes to the photo's row. Without a `state`, the photo comes round again."""
    writes: list[Write] = field(default_factory=list)
    hand_on: Callable[[], object] | None = None
    """Stores what the next stage needs."""
    weight: int = 0
    """The bytes that it has to write."""
    windows: int = 0
    """The number of tasks into which a mosaic is to be split."""
    workspace: Workspace | None = None
    """Holds the files that are too large for memory until they are written."""
    written: list[Record] = field(default_factory=list)

    def deliver(self) -> "Outcome":
        """Write the files. The photo's own comes last."""
        start = time.perf_counter()
        if self.hand_on:
            self.hand_on()
        self.written = [write.record._replace(version=write.perform()) for write in self.writes]
        self.writes, self.hand_on = [], None
        if self.workspace:
            self.workspace.close()
        if self.written and "output" in self.columns and "output_version" not in self.columns:
            self.columns |= {"output_version": self.written[-1].version, "output_sha256": self.written[-1].sha256}
        if "timings" in self.columns:
            self.columns["timings"]["store"] = round(time.perf_counter() - start, 5)
        return self


def keys_in(carried: str | None) -> list[str]:
    """Of a photo's intermediates in the scratch space, one for each stage that it has passed."""
    return (carried or "").split()


def ended(photo: PhotoRow, state: State, cause: str | None = None, *, tried: bool = True) -> Outcome:
    return Outcome(photo, {"state": state, "error": cause, "attempts": photo.attempts + tried, "carried": None})


def stalled(photo: PhotoRow, cause: str, first_stage: str) -> Outcome:
    """Start the photo again at no cost in attempts. One that keeps stalling fails, so that its job can end."""
    if photo.stalls + 1 >= MOST_STALLS:
        return ended(photo, State.FAILED, cause)
    return Outcome(photo, {"stalls": photo.stalls + 1, "stage": first_stage, "carried": None})
