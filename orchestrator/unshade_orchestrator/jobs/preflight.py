"""Checks a request against the world, and turns it into a job's spec."""

import secrets
from itertools import combinations
from typing import NamedTuple

from unshade import models
from unshade.recipe import Recipe
from unshade_orchestrator.errors import WrongCallError
from unshade_orchestrator.jobs import earlier_jobs, only_list
from unshade_orchestrator.jobs.request import Request, has_own_model
from unshade_storage.ledger import Ledger, outputs
from unshade_storage.objects import Store, open_source, open_store
from unshade_worker import settings
from unshade_worker.spec import Place, Selection, Spec


class Order(NamedTuple):
    """A job that is ready to be created. `paths` are its files, if it names them."""

    spec: Spec
    paths: list[str]
    priority: int


def prepare(request: Request, ledger: Ledger, *, dry_run: bool = False) -> Order:
    """Nothing is written until every check that needs no writing has passed, and nothing at all in a dry run."""
    recipe, options = request.resolve_recipe(), request.output_options()
    source, photo = open_source(request.source)
    masks = None if request.masks is None else open_store(request.masks)
    dest = open_store(request.dest)
    layers = {layer: open_store(folder) for layer, folder in request.layer_folders.items()}
    scratch = open_store(settings.scratch_url()) if request.staged else None
    _check_apart(source, photo, masks, dest, list(layers.values()), scratch)
    paths = _named_paths(request, source, photo)
    versions = _check_models(recipe)
    if masks:
        masks.check()
    places, inputs = [dest, *layers.values()], [store for store in (source, masks, scratch) if store]
    with ledger.read() as db:
        earlier_jobs.check_mounts(db, dest, [*inputs, *places])
        earlier_jobs.refuse_reversal(db, source, dest)
        original_folders = earlier_jobs.original_folders(db, source, places)
    if scratch and not dry_run:
        scratch.check_writable()
    nested = [prefix for store in (dest, masks, *layers.values()) if store and (prefix := source.prefix_of(store))]
    spec = Spec(
        source=source.url,
        dest=_place(dest, source, ledger, dry_run),
        layers={layer: _place(store, source, ledger, dry_run) for layer, store in layers.items()},
        masks=masks.url if masks else None,
        scratch=scratch.url if scratch else None,
        scratch_prefix=f"unshade-{secrets.token_hex(8)}" if scratch else "",
        recipe=recipe,
        options=options,
        signature=request.signature(recipe),
        models=versions,
        selection=Selection(
            named=paths is not None,
            include=request.include,
            exclude=request.exclude,
            leave_out=tuple(nested),
            sample=request.sample,
        ),
        stages=request.queues(recipe),
        fixing=request.only is not None,
        has_choices=request.has_choices,
        original_folders=original_folders,
        surveys={} if dry_run else {store.url: store.survey() for store in (*inputs, *places)},  # now that all exist
        redo=request.redo,
        overwrite=request.overwrite,
        copy_others=request.copy_others,
        time_limit=request.time_limit,
    )
    return Order(spec, paths or [], request.priority)


def _named_paths(request: Request, source: Store, photo: str | None) -> list[str] | None:
    if photo is None:
        source.check()
        return None if request.only is None else only_list.read(request.only, source)
    if request.only is not None and photo not in only_list.read(request.only, source):
        raise WrongCallError(f"SOURCE is the one photo {photo}, which --only does not name: give its folder instead")
    return [photo]


def _check_apart(
    source: Store, photo: str | None, masks: Store | None, dest: Store, layers: list[Store], scratch: Store | None
) -> None:
    """Refuse every arrangement in which originals could be written to."""
    if source.prefix_of(dest) == "":
        raise WrongCallError(f"DEST is the folder of the originals, {source.url}: use another")
    if masks and not photo and source.prefix_of(masks) == "":
        raise WrongCallError("--masks is SOURCE itself, where a mask would pass for a photo: keep the masks apart")
    nested_dest = _holds(source, dest)
    for store in filter(None, (*layers, scratch)):
        if not photo and _holds(source, store) and not (nested_dest and _holds(dest, store)):
            raise WrongCallError(f"{store.url} is inside SOURCE, which is never written to: use a place outside it")
    for store in filter(None, (dest, *layers, scratch)):
        if masks and _holds(masks, store):
            raise WrongCallError(f"{store.url} is inside --masks, which is never written to: use a place outside it")
    if any(one.prefix_of(other) == "" for one, other in combinations(layers, 2)):
        raise WrongCallError("masks, mattes and highlights get the same names: save each kind in a folder of its own")


def _holds(outer: Store, inner: Store) -> bool:
    return outer.prefix_of(inner) is not None


def _check_models(recipe: Recipe) -> dict[str, str]:
    """Hash the weights, and try the user's own on a small picture."""
    versions = models.versions(recipe)
    if own := [stage for stage in versions if has_own_model(recipe, stage)]:
        import numpy as np

        from unshade.pipeline import process

        picture = np.random.default_rng(0).integers(0, 256, (96, 96, 3), np.uint8)
        process(
            picture,
            recipe.only(own).replace(strength=1, glare_strength=None),
            mask=None if "detect" in own else picture[..., 0] > 127,
        )
    return versions


def _place(store: Store, source: Store, ledger: Ledger, dry_run: bool) -> Place:
    with ledger.read() as db:
        ignores_case = outputs.ignores_case(db, store.url)
    if not dry_run:
        store.check_writable(source)
        ignores_case = store.ignores_case() if ignores_case is None else ignores_case
    return Place(store.url, bool(ignores_case))
