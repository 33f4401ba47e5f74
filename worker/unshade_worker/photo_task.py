"""One photo's way through one span of stages: fetch it, compute it, and say what each failure means for it."""

import math
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from concurrent.futures import Executor, Future
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, get_args

from unshade.errors import MaskError, NotAPhotoError, PhotoError, RecipeError
from unshade.mosaic.source import AUXILIARY, OVERVIEWS
from unshade.output import Layer, mask_names, why_not_a_photo
from unshade.recipe import STAGES
from unshade.workspace import Workspace, stays_on_disk
from unshade_storage.ledger import LedgerError
from unshade_storage.ledger.batches import MOST_ATTEMPTS, PhotoRow
from unshade_storage.ledger.schema import State
from unshade_storage.objects import (
    MISSING,
    ChangedError,
    DiskFullError,
    Entry,
    MissingError,
    Origin,
    RefusedError,
    UnreachableError,
)
from unshade_worker import contents
from unshade_worker.contents import Content
from unshade_worker.fetch import READ_UNSEEN, Inputs, missing_mask, read_inputs
from unshade_worker.mosaics import StoredMosaic, is_redrawn
from unshade_worker.originals import Original
from unshade_worker.outcome import OUTPUT_KEPT, RESTORED, Outcome, Write, ended, keys_in, stalled
from unshade_worker.reruns import Conflict, Found, Reruns
from unshade_worker.settings import FUSED
from unshade_worker.stores import Stores
from unshade_worker.targets import COPY, copy_target, name_for, page_target, sidecar_target, targets_of

if TYPE_CHECKING:
    from unshade.files import Rendered

MOST_WINDOWS_IN_ONE_TASK = 4
MEMORY_A_FILE_BYTE, MOST_MEMORY_UNSEEN = 6, 1 << 30


class _Files(NamedTuple):
    """What was made of one source file."""

    picture: Content | None
    layers: dict[Layer, dict[str, Content]]
    """Each by its page's label. The first page has none."""
    overviews: Content | None = None
    georeferencing: Mapping[Layer, Content] = {}


class PhotoTask:
    """`fetch` may run in any thread. Nothing here writes: the outcomes say what to write."""

    def __init__(self, stores: Stores, reruns: Reruns, token: str, split: Collection[int]) -> None:
        """`split` holds the ids of the mosaics whose windows have been through the ledger."""
        self._split = split
        self._stores, self._spec, self._reruns, self._token = stores, stores.spec, reruns, token

    def fetch(self, photo: PhotoRow, askers: Executor) -> Inputs | Outcome:
        """The inputs, or the outcome if nothing has to be decoded.

        The `askers` make requests on the side, since a batch waits for its first photo's fetch and its last's write.
        """
        if photo.attempts >= MOST_ATTEMPTS:
            return self._with_copy(ended(photo, State.FAILED, f"{photo.error}, {MOST_ATTEMPTS} times", tried=False))
        if kind := why_not_a_photo(photo.path, self._spec.options):
            if is_redrawn(self._stores, photo.path):
                return ended(photo, State.SKIPPED, "overviews, which would show the shadows", tried=False)
            return self._copy(ended(photo, State.COPIED, kind))
        start = time.perf_counter()
        is_last = photo.stage == self._spec.stages[-1]
        looks = [askers.submit(self._reruns.look, each) for each in targets_of(self._spec, photo.path) if is_last]
        inputs = read_inputs(self._stores, photo)
        if is_last:
            self._inspect_targets(inputs, looks)
            if not inputs.due:
                return self._up_to_date(photo, inputs)
            dest = self._stores.places[self._spec.dest.url]
            askers.submit(dest.prepare_for, Origin(self._stores.source, photo.path))
        if self._stores.masks and not inputs.mask_version:
            raise missing_mask(self._stores.masks, photo.path)
        inputs.seconds = time.perf_counter() - start
        return inputs

    def memory_for(self, inputs: Inputs) -> int:
        """The bytes that `compute` will add to this process. A mosaic is never in memory whole."""
        from unshade import files

        return files.predict_memory(inputs.data, self._spec.options) if inputs.data else 0

    def memory_unseen(self, photo: PhotoRow) -> int:
        """A guess from the size alone, so that a very large file is not even read before there is room."""
        is_read = photo.stage in (self._spec.stages[0], self._spec.stages[-1])
        is_read &= not stays_on_disk(photo.path)
        if photo.size <= READ_UNSEEN or not is_read or why_not_a_photo(photo.path, self._spec.options):
            return 0
        return min(MEMORY_A_FILE_BYTE * photo.size, MOST_MEMORY_UNSEEN)

    def compute(self, photo: PhotoRow, inputs: Inputs, exempt: Callable[[bool], object]) -> Outcome:
        """`exempt` stops the photo's clock, or starts it afresh."""
        if inputs.mosaic:
            return self._compute_mosaic(photo, inputs, inputs.mosaic, exempt)
        from unshade import files  # only a process that works on photos loads the image libraries

        spec, stages = self._spec, STAGES if photo.stage == FUSED else (photo.stage,)
        given: dict[str, Any] = {"mask": inputs.mask, "later_masks": inputs.later_masks, "carried": inputs.carried}
        if photo.stage != spec.stages[-1]:
            return self._hand_on(photo, inputs, files.advance(inputs.data, spec.recipe, spec.options, stages, **given))
        assert inputs.data is not None
        given |= {"between_pages": partial(exempt, False), "large_output": inputs.large_output}
        rendered = files.render(inputs.data, spec.recipe, spec.options, stages, **given)
        outcome = self._finish(photo, inputs, rendered, _files_of(rendered))
        outcome.workspace = inputs.workspace
        return outcome

    def after(self, photo: PhotoRow, error: Exception, *, may_copy: bool = True) -> Outcome:
        """The outcome of a photo that met `error`. Raises it again if no photo is to blame."""
        if isinstance(error, DiskFullError | RecipeError | LedgerError):
            raise error
        if isinstance(error, UnreachableError) and not self._stores.is_healthy():
            raise error
        if isinstance(error, UnreachableError | ChangedError):
            return stalled(photo, str(error), self._spec.stages[0])
        if isinstance(error, MissingError):
            return self._if_gone(photo, error)
        if isinstance(error, MemoryError):
            return Outcome(photo, {"attempts": photo.attempts + 1, "error": "it used up its process's memory"})
        state = State.SKIPPED if isinstance(error, NotAPhotoError) else State.FAILED
        outcome = ended(photo, state, self._cause(photo, error))
        try:
            return self._with_copy(outcome) if may_copy else outcome
        except Exception as second:
            return self.after(photo, second, may_copy=False)

    def _compute_mosaic(
        self, photo: PhotoRow, inputs: Inputs, mosaic: StoredMosaic, exempt: Callable[[bool], object]
    ) -> Outcome:
        """A mosaic comes round twice: to be split, and to be put together. A window passes all stages at once."""
        if photo.stage != self._spec.stages[-1]:
            return Outcome(photo, {"stage": self._spec.stages[-1]} | _identity(inputs.original))
        if photo.id not in self._split and (count := mosaic.count_windows()) > MOST_WINDOWS_IN_ONE_TASK:
            return Outcome(photo, _identity(inputs.original), windows=count)
        workspace = Workspace()
        made = mosaic.assemble(inputs.original.version, workspace.folder, photo.id in self._split, exempt)
        layers: dict[Layer, dict[str, Content]] = {layer: {"": path} for layer, path in made.layers.items()}
        beside = {layer: path for layer in layers if (path := made.georeferencing(layer))}
        outcome = self._finish(photo, inputs, made.rendered, _Files(made.picture, layers, made.overviews, beside))
        outcome.workspace = workspace
        return outcome

    def _inspect_targets(self, inputs: Inputs, looks: list[Future[Entry | None]]) -> None:
        for target, look in zip(targets_of(self._spec, inputs.original.path, inputs.mask_version), looks, strict=True):
            found = self._reruns.identify(target, look.result(), inputs.original)
            if write := self._reruns.keep(found, inputs.original):
                inputs.kept.append(write)
            else:
                inputs.due.append(found)

    def _up_to_date(self, photo: PhotoRow, inputs: Inputs) -> Outcome:
        outcome = ended(photo, State.CURRENT, tried=False)
        outcome.columns |= _identity(inputs.original) | {"output": name_for(self._spec, photo.path, None)}
        outcome.writes = inputs.kept
        return outcome

    def _hand_on(self, photo: PhotoRow, inputs: Inputs, piece: bytes) -> Outcome:
        # The token in the name keeps a worker that lost its lease from replacing its successor's fields.
        key, stages = f"{self._spec.scratch_prefix}/{photo.id}-{self._token}", self._spec.stages
        scratch, earlier = self._stores.scratch, keys_in(photo.carried)
        columns: dict[str, Any] = {"stage": stages[stages.index(photo.stage) + 1], "carried": " ".join([*earlier, key])}
        columns |= {"mask_version": inputs.mask_version} | _identity(inputs.original)
        # The first piece is as closed as the source, and has just been read.
        origin = Origin(scratch, earlier[0]) if earlier else Origin(self._stores.source, photo.path)
        store = partial(scratch.write, key, piece, origin=origin._replace(derived=True))
        return Outcome(photo, columns, hand_on=store, weight=len(piece))

    def _finish(self, photo: PhotoRow, inputs: Inputs, rendered: "Rendered", files: _Files) -> Outcome:
        outcome = ended(photo, State.UNCHANGED if files.picture is None else State.DONE)
        outcome.columns |= _identity(inputs.original) | _measures(rendered, inputs.seconds)
        outcome.columns["output"] = name = name_for(self._spec, photo.path, None)
        outcome.writes = list(inputs.kept)
        for found, data in self._due_files(inputs, files):
            layer = found.target.layer
            write = self._reruns.put(found, inputs.original, data)
            if not isinstance(write, Conflict):
                outcome.writes.append(write)
                outcome.weight += contents.size_of(data) if data else photo.size
                outcome.columns |= {} if layer else self._replacement(write)
                continue
            outcome.columns |= {"state": State.CONFLICT, "error": write.cause, "reason": None}
            if layer is None:
                outcome.columns |= {"output_version": found.version, "output_sha256": found.sha256}
            if write.other_photo:  # whose masks stay with it
                outcome.writes = []
        if outcome.columns["state"] != State.CONFLICT and not all(found.target.layer for found in inputs.due):
            self._add_sidecars(outcome, inputs, files)
        outcome.writes.sort(key=lambda write: write.record.path == self._spec.dest.key(name))
        if outcome.columns["state"] != State.CONFLICT and all(found.target.layer for found in inputs.due):
            kept = outcome.writes[-1].record
            state = State.UNCHANGED if kept.sha256 == kept.source_sha256 else State.DONE
            outcome.columns |= {"state": state, "reason": OUTPUT_KEPT}
        return outcome

    def _due_files(self, inputs: Inputs, files: _Files) -> Iterator[tuple[Found, Content | None]]:
        """Only now is it known which pages there are. Their layers are due whenever the first page's is."""
        for found in inputs.due:
            if (layer := found.target.layer) is None:
                yield found, files.picture
                continue
            further = {page_target(found.target, label): data for label, data in files.layers[layer].items() if label}
            if layer in files.georeferencing:
                further[found.target._replace(name=found.target.name + AUXILIARY)] = files.georeferencing[layer]
            self._reruns.read_records(list(further))
            yield from ((self._reruns.inspect(target, inputs.original), data) for target, data in further.items())
            yield found, files.layers[layer][""]

    def _add_sidecars(self, outcome: Outcome, inputs: Inputs, files: _Files) -> None:
        for ending, entry in inputs.sidecars.items():
            stale = ending == OVERVIEWS and files.picture is not None
            if stale and files.overviews is None:
                continue
            sha256, version = self._stores.source.digest(entry.key)
            original = Original(entry.key, version, sha256)
            target = sidecar_target(self._spec, outcome.photo.path, ending, entry.key)
            self._reruns.read_records([target])
            write = self._reruns.put(
                self._reruns.inspect(target, original), original, files.overviews if stale else None
            )
            if isinstance(write, Conflict):
                outcome.columns |= {"state": State.CONFLICT, "error": write.cause, "reason": None}
            else:
                outcome.writes.append(write)

    def _replacement(self, write: Write) -> dict[str, Any]:
        restored = write.replaces and self._spec.restores
        return {"replaced": write.replaces} | ({"reason": RESTORED} if restored else {})

    def _with_copy(self, outcome: Outcome) -> Outcome:
        """Copy a file that could not be processed, if that was asked for and can be done."""
        if self._spec.copy_others:
            with suppress(PhotoError, RefusedError):
                return self._copy(outcome)
        return outcome

    def _copy(self, outcome: Outcome) -> Outcome:
        path, failed = outcome.photo.path, outcome.columns["state"] == State.FAILED
        sha256, version = self._stores.source.digest(path)
        original = Original(path, version, sha256)
        if not self._spec.copy_others:
            self._reruns.read_records([copy_target(self._spec, path)])
        found = self._reruns.inspect(copy_target(self._spec, path), original)
        if failed and found.version != MISSING and found.record and found.record.options not in (COPY, None):
            return outcome  # an earlier result is worth more than the original
        if not isinstance(write := self._reruns.put(found, original, None), Conflict):
            outcome.writes, outcome.weight = [write], outcome.photo.size
            outcome.columns |= _identity(original) | {"output": path, "replaced": write.replaces}
            outcome.columns |= {"notes": ["failed, so it was copied as it is"]} if failed else {"state": State.COPIED}
        elif write.other_photo and why_not_a_photo(path) == "sidecar" and not outcome.photo.stalls:
            # The photo that speaks for it may be in this very batch, and not written yet.
            return stalled(outcome.photo, write.cause, self._spec.stages[0])
        elif not failed:
            outcome.columns |= {"state": State.CONFLICT, "error": write.cause}
        return outcome

    def _if_gone(self, photo: PhotoRow, error: MissingError) -> Outcome:
        """An output that vanishes while it is read raises the same error as a source that has."""
        with suppress(RefusedError):
            if self._stores.source.stat(photo.path) is None:
                return ended(photo, State.GONE, "it was deleted from the source after it was listed", tried=False)
        return stalled(photo, str(error), self._spec.stages[0])

    def _cause(self, photo: PhotoRow, error: Exception) -> str:
        if not isinstance(error, PhotoError | RefusedError):
            return f"{type(error).__name__}: {error}".strip()
        masks = self._stores.masks
        if masks and isinstance(error, MaskError):
            with suppress(RefusedError):
                for name in filter(masks.stat, mask_names(photo.path)):
                    return f"{error} ({masks.locate(name)})"
        return str(error)


def _files_of(rendered: "Rendered") -> _Files:
    pages = {page.label: page.layers for page in rendered.pages[1:]} | {"": rendered.layers}
    asked = [layer for layer in get_args(Layer) if layer in rendered.layers]
    return _Files(rendered.content, {layer: {label: page[layer] for label, page in pages.items()} for layer in asked})


def _identity(original: Original) -> dict[str, Any]:
    return {"source_version": original.version, "source_sha256": original.sha256}


def _measures(rendered: "Rendered", fetch_seconds: float) -> dict[str, Any]:
    return {
        "width": rendered.width,
        "height": rendered.height,
        "shadow_share": _number(rendered.shadow_share),
        "highlight_share": _number(rendered.highlight_share),
        "ratio": rendered.ratio and [_number(value) for value in rendered.ratio],
        "confidence": _number(rendered.confidence),
        "timings": {step: _number(took) for step, took in ({"fetch": fetch_seconds} | rendered.timings).items()},
        "notes": rendered.notes or None,
        "reason": rendered.reason,
    }


def _number(value: float | None) -> float | None:
    """A plain float that JSON and both databases can hold."""
    return round(float(value), 5) if value is not None and math.isfinite(value) else None
