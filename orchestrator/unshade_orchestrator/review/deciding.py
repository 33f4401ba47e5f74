"""Accepts a photo or restores its original. Either way its output becomes a fix, which later runs keep."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace
from typing import Literal, TypeVar, cast

import msgspec
import numpy as np
from msgspec.structs import replace
from sqlalchemy import Connection

from unshade import models
from unshade.photo import masks
from unshade.reason import Reason
from unshade_orchestrator.review.desk import Desk, ReviewError, Standing
from unshade_orchestrator.review.draft import Draft, mask_of
from unshade_orchestrator.review.edits import Edits, Strength, digest, recipe_after, strokes_of
from unshade_orchestrator.review.studio import Studio
from unshade_storage.ledger import outputs, reviews
from unshade_storage.ledger.batches import PhotoRow
from unshade_storage.ledger.schema import State
from unshade_worker.fetch import Inputs
from unshade_worker.outcome import Outcome
from unshade_worker.photo_task import PhotoTask
from unshade_worker.reruns import Reruns
from unshade_worker.settings import FUSED
from unshade_worker.spec import Spec
from unshade_worker.stores import Stores
from unshade_worker.targets import name_for

_Result = TypeVar("_Result")
_CHANGED = "it was changed elsewhere meanwhile: look at it again"


class Decision(msgspec.Struct, frozen=True):
    decision: Literal["accepted", "restored"]
    stamp: str
    """Of the file as the person saw it."""


def decide(desk: Desk, studio: Studio, key: str, wish: Decision) -> Standing:
    seen = desk.find(key)
    seen.with_output()
    if wish.stamp != seen.stamp:
        raise ReviewError(_CHANGED)
    studio.stores.check_mounts()
    if wish.decision == "accepted" and not seen.is_edited:
        _keep(desk, studio.stores, seen)
    else:
        with studio.open(seen) as draft:
            _rewrite(desk, draft, seen, wish.decision)
    return desk.find(key)


def _keep(desk: Desk, stores: Stores, seen: Standing) -> None:
    """The output is what the person saw, so it is not made again."""
    record, dest = seen.with_output()[0], stores.places[desk.spec.dest.url]
    name = name_for(desk.spec, seen.file.path, None)
    entry = dest.stat(name)
    if entry is None:
        raise ReviewError(f"{dest.locate(name)} is missing: run the job again first")
    if entry.version != record.version and dest.digest(name)[0] != record.sha256:
        raise ReviewError(f"{dest.locate(name)} was edited since unshade wrote it, and later runs keep it anyway")
    with desk.ledger.write() as db:
        review = desk.locked(db, seen).with_output()[1]
        if not reviews.keep_as_fix(db, record):
            raise ReviewError(_CHANGED)
        reviews.save(db, review._replace(decision=review.decision or "accepted", decided_sha256=record.sha256))


def _rewrite(desk: Desk, draft: Draft, seen: Standing, decision: str) -> None:
    """Announce, write and confirm, as a worker does."""
    edits, restoring = seen.edits, decision == "restored"
    if restoring and edits[-1:] != (Strength(0.0),):
        edits = (*edits, Strength(0.0))  # which Undo takes back
    carried, mask = [], None
    if strokes_of(edits) and not restoring:
        carried, mask = draft.carried(edits), masks.write(mask_of(draft.scene(edits)[0]) * np.uint8(255), "plain")
    outcome = _outcome(desk, _fixing(desk.spec, edits, restoring), seen, carried)
    with desk.ledger.write() as db:
        unchanged = desk.locked(db, seen).stamp == seen.stamp
        if not (unchanged and all(outputs.announce(db, [(write.record, write.seen) for write in outcome.writes]))):
            raise ReviewError(_CHANGED)
    written, stored = outcome.deliver().written, msgspec.to_builtins(edits)
    with desk.ledger.write() as db:
        now = desk.locked(db, seen)
        outputs.confirm(db, written)
        review = now.with_output()[1]._replace(decision=decision, decided_edits=stored, mask=mask)
        review = review._replace(edits=stored) if now.edits == seen.edits else review  # or another tab drew on
        reviews.save(db, review._replace(decided_sha256=written[-1].sha256))


def _fixing(spec: Spec, edits: Edits, restoring: bool) -> Spec:
    """The job's terms for one fix. Its `--overwrite` was for the files that it met, not for any edited since."""
    recipe = recipe_after(edits, spec.recipe)
    spec = replace(spec, recipe=recipe, signature=f"review-{digest(edits)}", stages=(FUSED,), scratch=None)
    spec = replace(spec, fixing=True, redo=True, overwrite=False, copy_others=False)
    if restoring:
        unguided = recipe.only(())
        return replace(spec, recipe=unguided, masks=None, layers={}, options=replace(spec.options, layers=()))
    return replace(spec, models=models.versions(recipe))


def _outcome(desk: Desk, spec: Spec, seen: Standing, carried: list[bytes]) -> Outcome:
    def transact(work: Callable[[Connection], _Result]) -> _Result:
        with desk.ledger.read() as db:
            return work(db)

    stores, path = Stores(spec), seen.file.path
    # A file that was found up to date has no row, and no row is changed.
    blank = dict.fromkeys(("carried", "source_version", "source_sha256"))
    photo = cast(PhotoRow, SimpleNamespace(id=0, path=path, size=0, stage=FUSED, attempts=0, **blank))
    reruns = transact(lambda db: Reruns(db, transact, stores, desk.job_id, [path]))
    task = PhotoTask(stores, reruns, "", split={photo.id})  # so a mosaic's windows are all made here
    with ThreadPoolExecutor() as askers:
        inputs = task.fetch(photo, askers)
    if not isinstance(inputs, Inputs) or inputs.original.sha256 != seen.with_output()[0].source_sha256:
        raise ReviewError(_CHANGED)
    inputs.carried = carried
    outcome = task.compute(photo, inputs, lambda exempt: None)
    if outcome.columns["state"] == State.CONFLICT:
        raise ReviewError(outcome.columns["error"])
    if outcome.columns["reason"] == Reason.WOULD_LOSE:
        raise ReviewError("; ".join(outcome.columns["notes"]))
    return outcome
