"""What a job would do, found without reading a photo or writing anything."""

from collections.abc import Iterator
from typing import NamedTuple

from unshade.output import why_not_a_photo
from unshade_orchestrator.jobs import earlier_jobs, listing
from unshade_orchestrator.jobs.planner import Planner
from unshade_orchestrator.jobs.preflight import Order
from unshade_storage.ledger import Ledger
from unshade_storage.ledger.schema import State
from unshade_storage.objects import Entry, coarse
from unshade_worker.originals import lies_in
from unshade_worker.stores import Stores
from unshade_worker.targets import name_for

WORK = ("make", "replace", "copy", "compare")
ACTIONS = (*WORK, "current", "skip", "fail")
_UNKNOWN = "DEST has a file that is unknown or edited: adopted if equal, else a conflict"
_CHANGED = "its source may have changed: replaced if it is an edit of the same photo, else a conflict"
_ORIGINAL = "an original is in its place"


class Step(NamedTuple):
    path: str
    action: str
    why: str | None = None
    size: int = 0


def steps(ledger: Ledger, order: Order) -> Iterator[Step]:
    stores = Stores(order.spec)
    planner, sieve = Planner(ledger, stores, order.moves), earlier_jobs.without_outputs(ledger, stores.source)
    for page in listing.pages(
        stores.source, order.spec.selection, None, lambda after: [(1, order.paths)], sieve, order.spec.options
    ):
        files, current = planner.sort(page.entries)
        yield from (Step(path, "current") for path in current)
        yield from (Step(file.path, "skip", file.error) for file in files if file.state == State.SKIPPED)
        yield from (Step(file.path, "fail", file.error) for file in files if file.state == State.FAILED)
        pending = {file.path for file in files if file.state == State.PENDING}
        yield from _work(stores, planner, [entry for entry in page.entries if entry.key in pending])


def _work(stores: Stores, planner: Planner, entries: list[Entry]) -> Iterator[Step]:
    spec, dest = stores.spec, stores.places[stores.spec.dest.url]
    names = [
        entry.key if why_not_a_photo(entry.key, spec.options) else name_for(spec, entry.key, None) for entry in entries
    ]
    versions = dest.versions(names)
    for (path, size, version, *_), name, stamp in zip(entries, names, planner.stamps(spec.dest, names), strict=True):
        if name not in versions:
            yield Step(path, "copy" if why_not_a_photo(path, spec.options) else "make", size=size)
        elif stamp.output is None and lies_in(spec.original_folders, dest, name):
            yield Step(path, "fail", _ORIGINAL)
        elif spec.overwrite or (stamp.source, stamp.output) == (version, versions[name]):
            yield Step(path, "replace", size=size)
        else:
            as_written = coarse(stamp.output or "") == coarse(versions[name])
            yield Step(path, "compare", _CHANGED if as_written else _UNKNOWN, size)
