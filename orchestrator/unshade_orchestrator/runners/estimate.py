"""How long a job would take and how much it would write, from a few of its photos."""

import multiprocessing
import random
from contextlib import closing, suppress
from statistics import fmean
from typing import NamedTuple

from unshade.output import why_not_a_photo
from unshade_storage.objects import Entry
from unshade_worker import trial
from unshade_worker.spec import Spec

SAMPLE = 5


class Estimate(NamedTuple):
    seconds: float
    processes: int
    bytes: int
    sample: int
    """The photos that were tried, and went well."""


class Workload:
    """Counts the files to be written, and draws a sample from the photos among them in flat memory."""

    def __init__(self, spec: Spec) -> None:
        self._spec = spec
        self._photos = self._photo_bytes = self._other_bytes = 0
        self._sample: list[Entry] = []
        self._random = random.Random(0)

    def add(self, path: str, size: int) -> None:
        if why_not_a_photo(path, self._spec.options):
            self._other_bytes += size
            return
        self._photos += 1
        self._photo_bytes += size
        if len(self._sample) < SAMPLE:
            self._sample.append(Entry(path, size, ""))
        elif (place := self._random.randrange(self._photos)) < SAMPLE:
            self._sample[place] = Entry(path, size, "")

    def estimate(self, processes: int) -> Estimate | None:
        """None if there is no photo to make, or none of the sample could be made."""
        if not (costs := _tried(self._spec, self._sample) if self._sample else []):
            return None
        processes = min(processes, self._photos)
        seconds = fmean(cost.seconds for cost in costs) * self._photos / processes
        growth = sum(cost.bytes_written for cost in costs) / sum(cost.bytes_read for cost in costs)
        return Estimate(round(seconds, 2), processes, round(self._photo_bytes * growth) + self._other_bytes, len(costs))


def _tried(spec: Spec, photos: list[Entry]) -> list[trial.Cost]:
    """In another process, so that a photo which hangs or crashes costs only the rest of the sample."""
    context, costs = multiprocessing.get_context("spawn"), []
    ours, theirs = context.Pipe(duplex=False)
    process = context.Process(target=trial.serve, args=(theirs, spec, photos), daemon=True)
    process.start()
    theirs.close()
    try:
        with closing(ours), suppress(EOFError):
            while ours.poll(spec.time_limit):
                costs.append(ours.recv())
    finally:
        process.kill()
        process.join()
    return [cost for cost in costs if cost]
