"""Lays a person's marks over a studied scene, so that only their surroundings change."""

from dataclasses import replace

import cv2
import numpy as np

from unshade import pipeline
from unshade.apply.gain import Gain
from unshade.apply.sparing import Sparing
from unshade.canvas import Canvas
from unshade.given_mask import GivenMask
from unshade.ops.arrays import Array
from unshade.ops.filters import grow, mean_channel, ramp, resize_like, scaled
from unshade.recipe import Recipe
from unshade.scene import Scene
from unshade.stages import Detection, Relighting
from unshade_orchestrator.review.marks import Marks

_WHOLE, _FADED = 12, 28
"""A new relight holds in full to the first distance from a mark, in working pixels, and ends at the second."""


def guided(studied: Scene, recipe: Recipe, marks: Marks) -> Scene:
    """A scene whose stages have all run. `studied` does not change."""
    scene = replace(studied, timings={})
    if (glare := scene.despeculation) and marks.leave.any():
        scene.despeculation = replace(glare, corrections=tuple(Sparing(c, marks.leave) for c in glare.corrections))
    if studied.detection is None:
        return scene
    scene.given_mask, scene.detection = None, _edited(studied.detection, studied, marks)
    if marks.shadow.any() and studied.relighting:
        scene.matte = scene.relighting = None
        pipeline.study(scene, recipe)
        assert scene.relighting is not None
        scene.relighting = _only_around(marks.shadow, studied.relighting, scene.relighting)
    elif scene.matte:
        scene.matte = replace(scene.matte, blocked=scene.matte.blocked * ~marks.leave)
    return scene


def _edited(found: Detection, scene: Scene, marks: Marks) -> Detection:
    """Unlike a mask file, a mark also vouches for a shadow that was detected, and spares what was not."""
    mask = scene.photo.where_valid((found.mask | marks.shadow) & ~marks.leave)
    edited = GivenMask.of(Canvas(scene.photo.image), mask).over(replace(found, erased=None), scene.photo)
    erased = marks.leave if edited.erased is None else marks.leave | edited.erased
    if found.erased is not None:
        erased = erased | (found.erased & ~grow(marks.shadow, _WHOLE))
    vouched = marks.shadow & mask
    return replace(
        edited,
        probability=np.maximum(edited.probability, vouched),
        # With no other shadow believed, the relight spends its time on the marked ones alone.
        prediction=edited.prediction and replace(edited.prediction, has_shadow=0.0),
        vouched=vouched if vouched.any() else None,
        erased=erased if erased.any() else None,
    )


def _only_around(marked: Array, old: Relighting, new: Relighting) -> Relighting:
    """The old gain, raised to the new one near the marks. Corrections other than gains cannot be mixed."""
    match old.corrections, new.corrections:
        case _, ():
            return replace(old, note=new.note or f"the marked shadow was not relit: {new.reason}")
        case (), (Gain() as after,):
            before = replace(after, field=np.ones_like(after.field))
        case (Gain() as before,), (Gain() as after,):
            pass
        case _:
            return new
    distance = cv2.distanceTransform((~marked).view(np.uint8), cv2.DIST_L2, 3)
    near = resize_like(1 - ramp(distance, _WHOLE, _FADED), before.field)
    rise = resize_like(after.field, before.field) - before.field
    field = before.field + scaled(rise, near * ramp(mean_channel(rise), 0, 0.05))
    return replace(new, corrections=(replace(before, field=field),))
