"""Whether this process can serve a job, with the very results that any other worker would give."""

from functools import cache, lru_cache
from importlib import metadata

import msgspec

from unshade import models
from unshade.errors import RecipeError
from unshade.recipe import Recipe
from unshade_storage.ledger.jobs import Job
from unshade_storage.objects import StoreError
from unshade_worker.spec import Spec
from unshade_worker.stores import Site

_loaded: dict[str, str] = {}
"""The version of each file of weights that this process may hold in memory."""


class UnfitError(Exception):
    """This worker must leave the job to another."""


@cache
def version() -> str:
    return metadata.version("unshade")


def open_stores(job: Job) -> Site:
    """Enough to list the job."""
    if job.version != version():
        raise UnfitError(f"it needs a worker with unshade {job.version}; one with {version()} left it")
    try:
        site = Site(Spec.of(job.spec))
        site.check_mounts()
    except (msgspec.ValidationError, StoreError) as error:
        raise UnfitError(f"a worker left it: {error}") from error
    return site


def open_site(job: Job) -> Site:
    """Enough to work on its photos."""
    site = open_stores(job)
    try:
        _check_models(job.id, site.spec.recipe, tuple(site.spec.models.items()))
    except RecipeError as error:
        raise UnfitError(f"a worker left it: {error}") from error
    return site


@lru_cache(64)
def _check_models(job_id: int, recipe: Recipe, wanted: tuple[tuple[str, str], ...]) -> None:
    """Hashes the weights once for each job."""
    here = models.versions(recipe)
    for stage, needed in wanted:
        path = str(models.locate(recipe.methods[stage]))
        if here.get(stage) != needed:
            raise UnfitError(f"it needs a worker whose {stage} model is {needed}; {path} is {here.get(stage)} on one")
        if _loaded.setdefault(path, needed) != needed:
            raise UnfitError(f"the model {path} has changed since a worker loaded it: restart that worker")
