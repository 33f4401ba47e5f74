"""Turns what arrives in a source into one job after another."""

from collections import Counter
from collections.abc import Iterator

from unshade_orchestrator.jobs import earlier_jobs, listing, preflight
from unshade_orchestrator.jobs.arrivals import Arrivals
from unshade_orchestrator.jobs.planner import Planner
from unshade_orchestrator.jobs.preflight import Order
from unshade_orchestrator.jobs.request import Request
from unshade_storage.ledger import Ledger
from unshade_storage.ledger.schema import State
from unshade_storage.objects import StoreError
from unshade_worker.stores import Stores

LARGEST_JOB = 100_000


class Watch:
    def __init__(self, ledger: Ledger, request: Request, arrivals: Arrivals) -> None:
        """Raises what `run` would for a wrong request."""
        self._ledger, self._request, self._arrivals = ledger, request, arrivals
        self.order = preflight.prepare(request, ledger)
        """A job of the whole source."""
        self.skipped = Counter[str]()
        """The files of the last look that are no photos, by their kind."""
        self._is_stale = False

    def look(self) -> Iterator[Order]:
        """List the source once, and yield a job for what is ready. Asking for the next marks its files as taken."""
        self.skipped.clear()
        try:
            if self._is_stale:
                self._renew()
            stores = Stores(self.order.spec)
            sieve, whole = earlier_jobs.without_outputs(self._ledger, stores.source), stores.spec.selection
            pages = listing.pages(stores.source, whole, None, lambda after: [], sieve)
            self._arrivals.look(stores, (page.entries for page in pages))
            for paths in self._due(stores):
                self._renew()
                yield self.order.of_arrivals(paths)
                self._arrivals.take(paths)
        except StoreError:
            self._is_stale = True  # a folder may come back as another
            raise

    def _renew(self) -> None:
        """Each job passes the checks of a new command."""
        self.order, self._is_stale = preflight.prepare(self._request, self._ledger), False

    def _due(self, stores: Stores) -> Iterator[list[str]]:
        planner, paths = Planner(self._ledger, stores, self.order.moves), []
        after: str | None = ""
        while after is not None:
            entries, after = self._arrivals.ready(stores, after, listing.PAGE)
            files, current = planner.sort(entries)
            skipped = [file for file in files if file.state == State.SKIPPED]
            self.skipped.update(str(file.error) for file in skipped)
            self._arrivals.take([*current, *(file.path for file in skipped)])
            paths += [file.path for file in files if file.state != State.SKIPPED]
            if paths and (after is None or len(paths) >= LARGEST_JOB):
                yield paths
                planner, paths = Planner(self._ledger, stores), []  # that job has brought the records along
