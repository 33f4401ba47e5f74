"""Whether this process can serve a job, with the very results that any other worker would give."""

from functools import cache, lru_cache
from importlib import metadata

import msgspec

from unshade import models
from unshade.errors import RecipeError
from unshade.optional import check_installed
from unshade.recipe import Recipe
from unshade_storage.ledger.jobs import Job
from unshade_storage.objects import StoreError
from unshade_worker.spec import Spec
from unshade_worker.stores import Stores

_loaded: dict[str, str] = {}
"""The version of each file of weights that this process may hold in memory."""


class IncompatibleError(Exception):
    """This worker must leave the job to another."""


@cache
def version() -> str:
    return metadata.version("unshade")


def open_for_listing(job: Job) -> Stores:
    """Enough to list the job."""
    if job.version != version():
        raise IncompatibleError(f"it needs a worker with unshade {job.version}; one with {version()} left it")
    try:
        stores = Stores(Spec.of(job.spec))
        stores.check_mounts()
    except (msgspec.ValidationError, RecipeError, StoreError) as error:
        raise IncompatibleError(f"a worker left it: {error}") from error
    return stores


def open_for_work(job: Job) -> Stores:
    """Enough to work on its photos."""
    stores = open_for_listing(job)
    try:
        _check_models(job.id, stores.spec.recipe, tuple(stores.spec.models.items()))
    except RecipeError as error:
        raise IncompatibleError(f"a worker left it: {error}") from error
    return stores


@lru_cache(64)
def _check_models(job_id: int, recipe: Recipe, wanted: tuple[tuple[str, str], ...]) -> None:
    """Hashes the weights once for each job."""
    check_installed(recipe.detect)
    here = models.versions(recipe)
    for stage, needed in wanted:
        path = str(models.locate(recipe.methods[stage]))
        if here.get(stage) != needed:
            raise IncompatibleError(
                f"it needs a worker whose {stage} model is {needed}; {path} is {here.get(stage)} on one"
            )
        if _loaded.setdefault(path, needed) != needed:
            raise IncompatibleError(f"the model {path} has changed since a worker loaded it: restart that worker")
