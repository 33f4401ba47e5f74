"""Keeps the photos that were last looked at in memory."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from unshade_orchestrator.review.desk import ReviewError, Standing
from unshade_orchestrator.review.draft import Draft
from unshade_worker.spec import Spec
from unshade_worker.stores import Stores

_KEPT = 2


class Studio:
    def __init__(self, spec: Spec) -> None:
        self.stores = Stores(spec)
        self._drafts: dict[str, Draft] = {}
        self._turn = threading.Lock()

    @contextmanager
    def open(self, standing: Standing) -> Iterator[Draft]:
        """One photo is worked on at a time, which bounds the memory."""
        path, record = standing.file.path, standing.record
        with self._turn:
            draft, entry = self._drafts.pop(path, None), self.stores.source.stat(path)
            if draft is None or entry is None or entry.version != draft.inputs.original.version:
                while len(self._drafts) >= _KEPT:
                    del self._drafts[next(iter(self._drafts))]
                draft = Draft(self.stores, path)
            self._drafts[path] = draft
            if record and record.source_sha256 != draft.inputs.original.sha256:
                raise ReviewError("the original has changed since its output was made: run the job again first")
            yield draft
