"""One photo in memory: its original, its output, and what its edits would make of it."""

from functools import cached_property
from typing import Any

import numpy as np

from unshade import files, pipeline
from unshade.apply.engine import Windows
from unshade.canvas import Canvas
from unshade.ops.arrays import Array
from unshade.photo import Photo, open_photo
from unshade.recipe import STAGES
from unshade.scene import Scene
from unshade_orchestrator.review import guiding, marks
from unshade_orchestrator.review.desk import ReviewError
from unshade_orchestrator.review.edits import Edits, Stroke, recipe_after, strokes_of
from unshade_orchestrator.review.marks import Marks
from unshade_worker.fetch import Inputs, missing_mask, read_source
from unshade_worker.stores import Stores
from unshade_worker.targets import name_for


class Draft:
    """Each step runs when it is first needed, and the latest result of each is kept. For one thread at a time."""

    def __init__(self, stores: Stores, path: str) -> None:
        self._stores, self._spec, self._path = stores, stores.spec, path
        self._recipe = stores.spec.recipe.replace(strength=1, glare_strength=None)
        self._guided: tuple[tuple[Stroke, ...], Scene, Marks] | None = None
        self._windows: tuple[Edits, Windows] | None = None
        self._output: tuple[str, Canvas] | None = None
        entry = stores.source.stat(path)
        self.inputs: Inputs = read_source(stores, path, entry.size if entry else 0)

    @cached_property
    def photo(self) -> Photo:
        """A mosaic is shown as long as it would fit in memory as a photo."""
        data, source = self.inputs.data, self._stores.source
        if data is None:
            with source.seekable(self._path) as file:
                files.check_header(file, self._spec.options)
            data = source.read(self._path, version=self.inputs.original.version)[0]
        return open_photo(data, self._spec.options)

    @cached_property
    def original(self) -> Canvas:
        if not self.photo.pages:
            raise ReviewError("it holds no scanned page")
        return self.photo.read(0).canvas

    def output(self) -> Canvas:
        dest, name = self._stores.places[self._spec.dest.url], name_for(self._spec, self._path, None)
        entry = dest.stat(name)
        if self._output is None or entry is None or entry.version != self._output[0]:
            data, version = dest.read(name)
            self._output = version, open_photo(data, self._spec.options).read(0).canvas
        return self._output[1]

    def preview(self, edits: Edits) -> Windows:
        if self._windows is None or self._windows[0] != edits:
            steps = pipeline.steps(self.scene(edits)[0], recipe_after(edits, self._spec.recipe))
            self._windows = edits, Windows(self.original, steps)
        return self._windows[1]

    def scene(self, edits: Edits) -> tuple[Scene, Marks]:
        strokes, studied = strokes_of(edits), self._studied
        if self._guided is None or self._guided[0] != strokes:
            found = marks.marked(strokes, studied.photo.image, mask_of(studied))
            self._guided = strokes, guiding.guided(studied, self._recipe, found) if strokes else studied, found
        return self._guided[1:]

    def carried(self, edits: Edits) -> list[bytes]:
        """What the stages would hand to the last step, with the first page as it was previewed."""
        return files.carrying([self.scene(edits)[0], *self._scenes[1:]])

    @cached_property
    def _scenes(self) -> tuple[Scene, ...]:
        inputs, masks = self.inputs, self._stores.masks
        if masks and inputs.mask is None:
            raise missing_mask(masks, self._path)
        given: dict[str, Any] = {"mask": inputs.mask, "later_masks": inputs.later_masks}
        return files.carried_scenes([files.advance(inputs.data, self._recipe, self._spec.options, STAGES, **given)])

    @cached_property
    def _studied(self) -> Scene:
        if self.inputs.mosaic or not self._scenes:
            kind = "an orthomosaic" if self.inputs.mosaic else "so long a document"
            raise ReviewError(f"{kind} has no mask or preview here, and takes no strokes: undo any that you made")
        return self._scenes[0]


def mask_of(scene: Scene) -> Array:
    return np.zeros(scene.photo.shape, bool) if scene.mask is None else scene.mask
