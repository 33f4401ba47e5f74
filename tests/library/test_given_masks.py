import cv2
import numpy as np
import pytest

import unshade
from tests.library.pictures import disc, shade, surface
from tests.support import demo
from unshade import Reason, Recipe, pipeline
from unshade.apply.gain import Gain
from unshade.canvas import Canvas
from unshade.files import carried_scenes, carrying
from unshade.given_mask import GivenMask
from unshade.ops.filters import grow
from unshade.recipe import STAGES
from unshade.stages import Detection, Prediction, Relighting
from unshade.working_copy import WorkingCopy

LIT = surface(300, 600)
LEFT, RIGHT = (np.roll(disc(LIT.shape), shift, 1) for shift in (-150, 150))
TWO_SHADOWS = shade(LIT, LEFT | RIGHT, blur=3)


def run(canvas, recipe, mask=None):
    scene = pipeline.prepare(canvas, recipe, mask)
    for stage in STAGES:
        pipeline.study(scene, recipe, [stage])
        [scene] = carried_scenes(carrying([scene]))
    assert pipeline.finish(canvas, scene, recipe)
    return canvas.pixels, pipeline.layer(canvas, scene, "mask") > 0


@pytest.mark.parametrize(
    ("name", "zoom", "orientation"), [("wall.jpg", 0.6, 1), ("path.jpg", 1.7, 6), ("page.jpg", 1, 3)]
)
def test_giving_back_a_saved_mask_changes_no_byte(name, zoom, orientation):
    upright = cv2.resize(demo.samples()[name][0], None, fx=zoom, fy=zoom)
    stored = Canvas(upright, orientation).stored(upright)
    valid = np.ones(stored.shape[:2], bool)
    valid[: len(valid) // 2, :21] = False
    detected, saved = run(Canvas(stored.copy(), orientation, valid), Recipe())
    given, saved_again = run(Canvas(stored.copy(), orientation, valid), Recipe(), saved)
    assert saved.any()
    assert np.array_equal(given, detected)
    assert np.array_equal(saved_again, saved)


@pytest.mark.parametrize(("erased_up_to", "kept_from"), [(300, 300), (151, 157)], ids=["whole", "half"])
def test_no_relight_reaches_an_erased_shadow_or_its_penumbra(monkeypatch, erased_up_to, kept_from):
    def detect_both(photo, settings):
        return Detection.of(photo, cv2.resize((LEFT | RIGHT).astype(np.float32), photo.shape[::-1]))

    def brighten_all(photo, detection, matte, settings):
        return Relighting(Reason.SHADOW_REMOVED, (Gain(np.full(photo.image.shape, 1.2, np.float32)),))

    monkeypatch.setattr("unshade.methods.detect", detect_both)
    monkeypatch.setattr("unshade.methods.relight", brighten_all)
    recipe = Recipe(working_pixels=60_000).only(["detect", "relight"])
    mask = unshade.process(TWO_SHADOWS, recipe).mask
    mask[:, :erased_up_to] = False
    changed = (unshade.process(TWO_SHADOWS, recipe, mask=mask).image != TWO_SHADOWS).any(axis=2)
    assert not (changed & grow(LEFT, 9))[:, : erased_up_to - 9].any()
    assert not (changed & LEFT)[:, :erased_up_to].any()
    assert changed[:, kept_from:][mask[:, kept_from:]].all()


@pytest.mark.parametrize("preset", ["default", "guo", "bhattacharyya"])
def test_the_saved_mask_is_the_given_one(preset):
    mask = LEFT ^ (np.random.default_rng(0).random(LEFT.shape) < 0.01)
    recipe = Recipe.preset(preset).only(["detect"]).replace(working_pixels=20_000)
    assert np.array_equal(unshade.process(TWO_SHADOWS, recipe, mask=mask).mask, mask)


def edited(detected, given):
    photo = WorkingCopy(LIT)
    found = Detection(
        np.where(detected, np.float32(0.8), np.float32(0.1)),
        detected,
        Prediction(np.full(photo.shape, 0.5, np.float32), np.full((4, 4, 3), 0.5, np.float32), 1, 0, 0),
    )
    return GivenMask.of(Canvas(LIT), given).over(found, photo)


def test_a_mask_overrules_the_detector_only_where_they_differ():
    detection = edited(LEFT, RIGHT)
    assert np.array_equal(detection.mask, RIGHT)
    assert np.array_equal(detection.vouched, RIGHT)
    assert np.array_equal(detection.probability, np.select([LEFT, RIGHT], [0, 1], 0.1).astype(np.float32))
    assert np.array_equal(detection.prediction.log_gain, np.where(LEFT | RIGHT, 0, 0.5))
    assert detection.erased[LEFT].all()
    assert not detection.erased[:, 300:].any()


def test_an_edge_drawn_a_little_further_in_erases_no_shadow():
    detection = edited(disc(LIT.shape, 0.3), disc(LIT.shape, 0.29))
    assert detection.erased is None
    assert detection.vouched is None
