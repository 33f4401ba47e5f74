"""Checks a request against the world, and turns it into a job's spec."""

import secrets
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

from msgspec import structs

from unshade import models
from unshade.optional import check_installed
from unshade.recipe import Recipe
from unshade_orchestrator.errors import WrongCallError
from unshade_orchestrator.jobs import earlier_jobs, moves, only_list, operands, webhook
from unshade_orchestrator.jobs.moves import Move
from unshade_orchestrator.jobs.operands import Operands
from unshade_orchestrator.jobs.request import Request, has_own_model
from unshade_storage.ledger import Ledger, outputs
from unshade_storage.objects import Store, open_store
from unshade_worker import settings
from unshade_worker.spec import Place, Selection, Spec


class Order(NamedTuple):
    """A job that is ready to be created. `paths` are its files, if it names them."""

    spec: Spec
    paths: list[str]
    priority: int
    moves: Sequence[Move] = ()

    def of_arrivals(self, paths: list[str]) -> "Order":
        """The job for those files of a watched source."""
        selection = structs.replace(self.spec.selection, named=True, watched=True)
        return self._replace(spec=structs.replace(self.spec, selection=selection), paths=paths)


def prepare(request: Request, ledger: Ledger, *, dry_run: bool = False) -> Order:
    """Nothing is written until every check that needs no writing has passed, and nothing at all in a dry run."""
    webhook.address()
    recipe, found = request.resolve_recipe(), operands.resolve(request, ledger)
    if not request.for_cluster:
        check_installed(recipe.detect)
    source, dest, renamed = found.root, found.dest, {found.photo: found.name} if found.photo and found.name else {}
    for photo, name in renamed.items():
        converted = operands.with_format_of(name, photo, request.output_options())
        request = replace(request, format=converted.format, copy_others=False)
    masks = None if request.masks is None else open_store(request.masks)
    layers = {layer: open_store(folder) for layer, folder in request.layer_folders.items()}
    scratch = open_store(settings.scratch_url()) if request.staged else None
    _check_apart(found, masks, list(layers.values()), scratch)
    own = [store for store in (dest, masks, *layers.values()) if store]
    paths = _named_paths(request, ledger, found, own)
    versions = _check_models(recipe)
    if masks:
        masks.check()
    places, inputs = [dest, *layers.values()], [store for store in (source, masks, scratch) if store]
    with ledger.read() as db:
        earlier_jobs.check_mounts(db, dest, [*inputs, *places])
        if not renamed:
            earlier_jobs.refuse_reversal(db, source, dest)
        original_folders = earlier_jobs.original_folders(db, source, places)
    if scratch and not dry_run:
        scratch.check_writable()
    nested = [prefix for store in own if (prefix := source.prefix_of(store))]
    spec = Spec(
        source=source.url,
        dest=_place(dest, source, ledger, dry_run),
        renamed=renamed,
        layers={layer: _place(store, source, ledger, dry_run) for layer, store in layers.items()},
        masks=masks.url if masks else None,
        scratch=scratch.url if scratch else None,
        scratch_prefix=f"unshade-{secrets.token_hex(8)}" if scratch else "",
        recipe=recipe,
        recipe_file=str(Path(request.recipe).resolve()) if isinstance(request.recipe, str) else None,
        options=request.output_options(),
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
    return Order(spec, paths or [], request.priority, moves.find(ledger, spec))


def _named_paths(request: Request, ledger: Ledger, found: Operands, own: list[Store]) -> list[str] | None:
    source, photo = found.root, found.photo
    if request.watch:
        if not found.is_one_folder:
            raise WrongCallError("--watch takes one folder or s3://bucket/prefix: narrow it with --include")
        source.check(may_be_empty=True)
        return None
    if found.is_one_folder:
        source.check()
        return None if request.only is None else only_list.read(request.only, source)
    if photo is None:
        if request.only is not None:
            raise WrongCallError(f"--only takes one SOURCE: give {source.url}, and paths that are relative to it")
        return operands.paths_of(found, ledger, own)
    if request.only is not None and photo not in only_list.read(request.only, source):
        raise WrongCallError(f"SOURCE is the one photo {photo}, which --only does not name: give its folder instead")
    return [photo]


def _check_apart(found: Operands, masks: Store | None, layers: list[Store], scratch: Store | None) -> None:
    """Refuse every arrangement in which originals could be written to."""
    dest = found.dest
    if found.root.prefix_of(dest) == "" and not found.name:
        raise WrongCallError(f"DEST is the folder of the originals, {found.root.url}: use another")
    for source in found.folders:
        if masks and source.prefix_of(masks) == "":
            raise WrongCallError("--masks is SOURCE itself, where a mask would pass for a photo: keep the masks apart")
        for store in filter(None, (*layers, scratch)):
            if _holds(source, store) and not (_holds(source, dest) and _holds(dest, store)):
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
