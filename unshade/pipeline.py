"""The stages in their order: study a working copy, then apply once at full size."""

import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from PIL.Image import Image

from unshade import layers, methods
from unshade.apply import engine
from unshade.apply.sparing import Sparing
from unshade.canvas import Canvas
from unshade.errors import PhotoError
from unshade.given_mask import GivenMask
from unshade.ops.arrays import Array
from unshade.photo.in_memory import page_of
from unshade.reason import Reason
from unshade.recipe import STAGES, Recipe
from unshade.scene import Scene
from unshade.settings.base import Off
from unshade.settings.shadows import Hard
from unshade.stages import Finding
from unshade.working_copy import WorkingCopy

SMALLEST_SIDE = 16
"""A working copy that is narrower shows too little to judge, and its photo is left alone."""

Layer = Literal["mask", "matte", "highlights"]


def prepare(canvas: Canvas, recipe: Recipe, mask: Array | None = None) -> Scene:
    """Make the working copy. A `mask` (bool, at the stored size and orientation) overrules the detector."""
    recipe.check(masks_given=mask is not None)
    shrunken = WorkingCopy.with_closer if recipe.looks_closer else WorkingCopy.of
    photo = shrunken(canvas.as_studied(), recipe.working_pixels)
    scene = Scene(photo, left_alone=Finding() if min(photo.shape) < SMALLEST_SIDE else None)
    if mask is not None:
        scene.given_mask = GivenMask.of(canvas, mask)
        if not recipe.detects_under_masks:
            scene.detection = scene.given_mask.alone(photo)
    return scene


def study(scene: Scene, recipe: Recipe, stages: Collection[str] = STAGES) -> None:
    """Run those of the recipe's stages that are in `stages` and have not run yet."""
    if scene.left_alone:
        return
    if "despecular" in stages and not scene.despeculation and not isinstance(recipe.despecular, Off):
        with timed(scene.timings, "despecular"):
            scene.despeculation = methods.despecular(scene.original, recipe.despecular)
    if "detect" in stages and not scene.detection and not isinstance(recipe.detect, Off):
        with timed(scene.timings, "detect"):
            found = methods.detect(scene.photo, recipe.detect)
            scene.detection = scene.given_mask.over(found, scene.photo) if scene.given_mask else found
    if not scene.detection:
        return
    if "matte" in stages and not scene.matte and not isinstance(recipe.matte, Off):
        with timed(scene.timings, "matte"):
            scene.matte = methods.matte(scene.photo, scene.detection, recipe.matte)
    if "relight" in stages and not scene.relighting and not isinstance(recipe.relight, Off):
        scene.matte = scene.matte or methods.matte(scene.photo, scene.detection, Hard())
        with timed(scene.timings, "relight"):
            scene.relighting = methods.relight(scene.photo, scene.detection, scene.matte, recipe.relight)


def steps(scene: Scene, recipe: Recipe) -> list[engine.Step]:
    """The corrections that the study ended in, in order, each with its strength."""
    glare = scene.despeculation.corrections if scene.despeculation and recipe.despecular_strength else ()
    shadows = scene.relighting.corrections if scene.relighting and recipe.strength else ()
    if scene.detection and scene.detection.erased is not None:
        shadows = tuple(Sparing(each, scene.detection.erased) for each in shadows)
    return [(each, recipe.despecular_strength) for each in glare] + [(each, recipe.strength) for each in shadows]


def finish(canvas: Canvas, scene: Scene, recipe: Recipe) -> bool:
    """Apply what the stages found to the canvas, and say whether any pixel may have changed."""
    with timed(scene.timings, "apply"):
        return engine.apply(canvas, steps(scene, recipe))


def reason(scene: Scene, recipe: Recipe) -> Reason:
    """What became of the photo's shadows, or where that says nothing, of its glare."""
    if scene.left_alone:
        return Reason.UNSUITABLE
    glare = scene.despeculation if recipe.despecular_strength else None
    shadows = scene.relighting if recipe.strength else None
    if shadows and not (shadows.reason is Reason.NO_SHADOW and glare and glare.corrections):
        return shadows.reason
    return glare.reason if glare else Reason.NOT_ASKED


def layer(canvas: Canvas, scene: Scene, name: Layer) -> Array:
    """The mask, matte or highlights as uint8 at the canvas's size and orientation. Only the matte has greys."""
    if name == "mask" and scene.given_mask:
        full = scene.given_mask.layer()
    elif name == "mask" and scene.detection:
        full = layers.hard(canvas, scene.detection.probability)
    elif name == "matte" and scene.matte:
        full = layers.soft(canvas, scene.matte.blocked)
    elif name == "highlights" and scene.highlights is not None:
        full = layers.hard(canvas, scene.highlights)
    else:
        full = np.zeros(canvas.pixels.shape[:2], np.uint8)
    if canvas.valid is not None:
        full *= canvas.valid
    return full


@dataclass
class Result:
    """A processed photo. The layers are enlarged on first use."""

    _canvas: Canvas
    _scene: Scene
    _recipe: Recipe
    image: Array
    """The same shape and dtype as the input, with its alpha."""

    def __repr__(self) -> str:
        return f"<Result: {'×'.join(map(str, self.image.shape))} {self.image.dtype}, {self.reason}>"

    @cached_property
    def mask(self) -> Array:
        """H×W bool: where shadow was detected, whether or not it was relit."""
        return layer(self._canvas, self._studied, "mask") > 0

    @cached_property
    def matte(self) -> Array:
        """H×W float32: the share of direct light that is blocked."""
        return layer(self._canvas, self._studied, "matte").astype(np.float32) / 255

    @cached_property
    def highlights(self) -> Array:
        """H×W bool: where glare was detected."""
        return layer(self._canvas, self._studied, "highlights") > 0

    @property
    def ratio(self) -> list[float] | None:
        """Direct over ambient light for red, green and blue, where a shadow was relit."""
        return self._studied.ratio

    @property
    def confidence(self) -> float | None:
        """0 to 1: the lower, the likelier that the result is bad."""
        return self._studied.confidence

    @property
    def reason(self) -> Reason:
        """Why the photo was changed, or was not."""
        return reason(self._scene, self._recipe)

    @property
    def timings(self) -> dict[str, float]:
        """Seconds per step."""
        return self._scene.timings

    @property
    def _studied(self) -> Scene:
        """At a strength of 0, the stages run only once their findings are asked for."""
        study(self._scene, self._recipe)
        return self._scene


def process(image: Array | Image, recipe: Recipe | str = "default", *, mask: Array | Image | None = None) -> Result:
    """Process an upright sRGB array (grey or RGB, with or without alpha, uint8 or uint16) or a Pillow image.

    `image` itself is not changed. A Pillow image is turned upright first, as its EXIF says. `recipe` may be a preset's
    name. `mask` is H×W over the upright photo, true or white in shadow, and overrules the detector.
    """
    recipe = recipe if isinstance(recipe, Recipe) else Recipe.preset(recipe)
    page, shape = page_of(image)
    if mask is not None:
        mask = np.asarray(mask)
        if mask.ndim != 2:
            raise PhotoError(f"expected an H×W mask, not {mask.shape}")
        mask = mask > (127 if mask.max(initial=0) > 1 else 0.5)
    scene = prepare(page.canvas, recipe, mask)
    study(scene, recipe, recipe.correcting_stages)
    page.changed = finish(page.canvas, scene, recipe)
    page.commit()
    return Result(page.canvas, scene, recipe, page.samples.reshape(shape))


@contextmanager
def timed(timings: dict[str, float], step: str) -> Iterator[None]:
    """Add the seconds that the block takes to `timings[step]`."""
    start = time.perf_counter()
    yield
    timings[step] = timings.get(step, 0.0) + time.perf_counter() - start
