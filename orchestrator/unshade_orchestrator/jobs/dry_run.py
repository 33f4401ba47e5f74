"""What a job would do, found without reading a photo or writing anything."""

from collections.abc import Iterator
from typing import NamedTuple

from unshade.output import why_not_a_photo
from unshade_orchestrator.jobs import listing
from unshade_orchestrator.jobs.planner import Planner
from unshade_orchestrator.jobs.preflight import Order
from unshade_storage.ledger import Ledger
from unshade_storage.ledger.schema import State
from unshade_worker.stores import Stores
from unshade_worker.targets import name_for

ACTIONS = ("make", "replace", "copy", "compare", "current", "skip", "fail")
_UNKNOWN = "DEST has a file that is unknown or edited: adopted if equal, else a conflict"


class Step(NamedTuple):
    path: str
    action: str
    why: str | None = None


def steps(ledger: Ledger, order: Order) -> Iterator[Step]:
    stores = Stores(order.spec)
    planner = Planner(ledger, stores)
    for page in listing.pages(stores.source, order.spec.selection, None, lambda after: [(1, order.paths)]):
        files, current = planner.sort(page.entries)
        yield from (Step(path, "current") for path in current)
        yield from (Step(file.path, "skip", file.error) for file in files if file.state == State.SKIPPED)
        yield from (Step(file.path, "fail", file.error) for file in files if file.state == State.FAILED)
        yield from _work(stores, planner, [file.path for file in files if file.state == State.PENDING])


def _work(stores: Stores, planner: Planner, paths: list[str]) -> Iterator[Step]:
    spec = stores.spec
    names = [path if why_not_a_photo(path) else name_for(spec, path, None) for path in paths]
    versions = stores.places[spec.dest.url].versions(names)
    for path, name, (*_, recorded, _) in zip(paths, names, planner.stamps(spec.dest, names), strict=True):
        if name not in versions:
            yield Step(path, "copy" if why_not_a_photo(path) else "make")
        elif spec.overwrite or recorded == versions[name]:
            yield Step(path, "replace")
        else:
            yield Step(path, "compare", _UNKNOWN)
