"""The stages in their order: study a working copy, then apply once at full size.

A method is the module `unshade.<stage>.<name>`. Its `study(scene, settings)` fills in the scene. Despecular and relight
methods also have `apply(canvas, scene, settings, strength)`, which changes the full-size pixels and says if it did.
"""

import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from types import ModuleType
from typing import Literal

import cv2
import numpy as np

from unshade.canvas import Canvas
from unshade.errors import PhotoError
from unshade.ops.arrays import Array
from unshade.ops.scaling import shrink
from unshade.recipe import STAGES, Recipe
from unshade.scene import Scene
from unshade.settings.base import Method

SMALLEST_SIDE = 16
"""A working copy that is narrower shows too little to judge, and its photo is left alone."""

Layer = Literal["mask", "matte", "highlights"]


def prepare(canvas: Canvas, recipe: Recipe, mask: Array | None = None) -> Scene:
    """Make the working copy. A `mask` (bool, at the stored size and orientation) takes the detector's place."""
    recipe.check(masks_given=mask is not None)
    scene = Scene.of(canvas, recipe.working_pixels)
    if mask is not None:
        (height, width), wanted = mask.shape, canvas.pixels.shape[:2]
        if mask.shape != wanted:
            raise PhotoError(f"the mask is {width}×{height}, but the photo is {wanted[1]}×{wanted[0]}")
        size = scene.image.shape[1], scene.image.shape[0]
        scene.shadow = shrink(canvas.upright(mask).astype(np.uint8) * 255, size).astype(np.float32) / 255
        scene.facts["mask_given"] = True
    return scene


def study(scene: Scene, recipe: Recipe, stages: Collection[str] = STAGES) -> None:
    """Run those of the recipe's stages that are in `stages`."""
    if min(scene.image.shape[:2]) < SMALLEST_SIDE:
        return
    for stage, method in recipe.methods.items():
        if stage not in stages or (stage == "detect" and scene.facts.get("mask_given")):
            continue
        if stage == "relight" and scene.matte is None:
            scene.matte = scene.mask.astype(np.float32)
        with timed(scene.timings, stage):
            _module(stage, method).study(scene, method)


def finish(canvas: Canvas, scene: Scene, recipe: Recipe) -> bool:
    """Apply what the stages found to the canvas, and say whether any pixel may have changed."""
    if recipe.strength == 0 or min(scene.image.shape[:2]) < SMALLEST_SIDE:
        return False
    with timed(scene.timings, "apply"):
        stored = scene.as_stored(canvas)
        changes = [
            _module(stage, method).apply(canvas, stored, method, recipe.strength)
            for stage, method in recipe.methods.items()
            if stage in ("despecular", "relight")
        ]
    return any(changes)


def layer(canvas: Canvas, scene: Scene, name: Layer) -> Array:
    """The mask, matte or highlights as uint8 at the canvas's size and orientation. Only the matte has greys."""
    height, width = canvas.pixels.shape[:2]
    small = {"mask": scene.shadow, "matte": scene.matte, "highlights": scene.highlights}[name]
    if small is None:
        return np.zeros((height, width), np.uint8)
    full = cv2.resize(canvas.stored(small * 255).round().astype(np.uint8), (width, height))
    if name != "matte":
        cv2.threshold(full, 127, 255, cv2.THRESH_BINARY, dst=full)
    if canvas.valid is not None:
        full *= canvas.valid
    return full


@dataclass
class Result:
    """A processed photo. The layers are enlarged on first use."""

    _canvas: Canvas
    _scene: Scene
    image: Array
    """The same shape and dtype as the input."""

    @cached_property
    def mask(self) -> Array:
        """H×W bool: where shadow was detected, whether or not it was relit."""
        return layer(self._canvas, self._scene, "mask") > 0

    @cached_property
    def matte(self) -> Array:
        """H×W float32: the share of direct light that is blocked."""
        return layer(self._canvas, self._scene, "matte").astype(np.float32) / 255

    @cached_property
    def highlights(self) -> Array:
        """H×W bool: where glare was detected."""
        return layer(self._canvas, self._scene, "highlights") > 0

    @property
    def ratio(self) -> list[float] | None:
        """Direct over ambient light for red, green and blue, where a shadow was relit."""
        return self._scene.facts.get("ratio")

    @property
    def confidence(self) -> float | None:
        """0 to 1: the lower, the likelier that the result is bad."""
        return self._scene.facts.get("confidence")

    @property
    def timings(self) -> dict[str, float]:
        """Seconds per step."""
        return self._scene.timings


def process(image: Array, recipe: Recipe | str = "default", *, mask: Array | None = None) -> Result:
    """Process an upright sRGB photo: H×W×3 or grey H×W, uint8 or uint16. `image` itself is not changed.

    `recipe` may be a preset's name. `mask` is H×W, true or white in shadow, and takes the detector's place.
    """
    recipe = recipe if isinstance(recipe, Recipe) else Recipe.preset(recipe)
    image = np.asarray(image)
    if image.dtype not in (np.uint8, np.uint16) or image.ndim < 2 or image.shape[2:] not in ((), (1,), (3,)):
        raise PhotoError(f"expected an H×W×3 or H×W array of uint8 or uint16, not {image.shape} {image.dtype}")
    if not image.size:
        raise PhotoError("the photo has no pixels")
    if mask is not None:
        mask = np.asarray(mask)
        if mask.ndim != 2:
            raise PhotoError(f"expected an H×W mask, not {mask.shape}")
        mask = mask > (127 if mask.max(initial=0) > 1 else 0.5)
    canvas = Canvas(np.array(np.atleast_3d(image), order="C"))
    scene = prepare(canvas, recipe, mask)
    study(scene, recipe)
    finish(canvas, scene, recipe)
    return Result(canvas, scene, canvas.pixels.reshape(image.shape))


@contextmanager
def timed(timings: dict[str, float], step: str) -> Iterator[None]:
    """Add the seconds that the block takes to `timings[step]`."""
    start = time.perf_counter()
    yield
    timings[step] = timings.get(step, 0.0) + time.perf_counter() - start


def _module(stage: str, method: Method) -> ModuleType:
    return import_module(f"unshade.{stage}.{method.name.replace('-', '_')}")
