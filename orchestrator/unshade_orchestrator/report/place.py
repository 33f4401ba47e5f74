"""Where a job's page goes."""

import os

from platformdirs import user_state_path

from unshade_orchestrator.errors import WrongCallError
from unshade_storage.ledger.jobs import Job
from unshade_storage.objects import Store, open_store
from unshade_worker.spec import Spec


def place_for(job: Job, output: str | None) -> tuple[Store, str]:
    """A store that is ready to write, and the page's name in it."""
    store, name = _default(job) if output is None else _chosen(job, output)
    store.check_writable()
    return store, name


def _default(job: Job) -> tuple[Store, str]:
    """The current folder, unless it belongs to the job: DEST holds nothing but outputs."""
    here = open_store(".")
    if _among_originals(job, here) or _inside(job.dest, here):
        here = open_store(str(user_state_path("unshade", False)))
    return here, f"unshade-job-{job.id}.html"


def _chosen(job: Job, output: str) -> tuple[Store, str]:
    folder, name = os.path.split(output)
    if not name.lower().endswith((".html", ".htm")):
        raise WrongCallError(f"--output must name a file that ends in .html, not {output}")
    store = open_store(folder or ".")
    if _among_originals(job, store):
        raise WrongCallError(f"{output} is inside SOURCE or --masks, which are never written to: name a place outside")
    return store, name


def _among_originals(job: Job, store: Store) -> bool:
    spec = Spec.of(job.spec)
    in_nested_dest = _inside(job.dest, store) and _inside(job.source, open_store(job.dest))
    return _inside(spec.masks, store) or (_inside(job.source, store) and not (spec.names_its_sources or in_nested_dest))


def _inside(url: str | None, store: Store) -> bool:
    return url is not None and open_store(url).prefix_of(store) is not None
