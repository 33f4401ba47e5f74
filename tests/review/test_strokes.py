"""What strokes do to a real photo with the default recipe, and how its parts are shown."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from tests.support.surveys import BARN
from unshade import pipeline
from unshade.apply.engine import Windows
from unshade.canvas import Canvas
from unshade.reason import Reason
from unshade.recipe import Recipe
from unshade.stages import Relighting
from unshade_orchestrator.review import guiding, marks, views
from unshade_orchestrator.review.edits import Stroke

RECIPE, PHOTO = Recipe(), BARN.read()
SHADOW = BARN.pairs[0][0]
BRUSHED = ((158 / 480, 183 / 360), (168 / 480, 183 / 360)), 12 / 480
FAR = np.s_[:, 215:]


@pytest.fixture(scope="module")
def studied():
    scene = pipeline.prepare(Canvas(PHOTO), RECIPE)
    pipeline.study(scene, RECIPE)
    return scene


def result(scene, *strokes):
    if strokes:
        scene = guiding.guided(scene, RECIPE, marks.marked(strokes, scene.photo.image, scene.mask))
    return Windows(Canvas(PHOTO), pipeline.steps(scene, RECIPE))[:, :]


def test_leaving_a_part_alone_gives_its_original_pixels_and_moves_nothing_else(studied):
    before, after = result(studied), result(studied, Stroke("leave", *BRUSHED))
    assert before[SHADOW].mean() > 1.1 * PHOTO[SHADOW].mean()
    assert (after[SHADOW] == PHOTO[SHADOW]).all()
    assert (after[FAR] == before[FAR]).all()


@pytest.mark.parametrize(
    "stroke", [Stroke("shadow", *BRUSHED), Stroke("shadow", BRUSHED[0][:1])], ids=["brush", "click"]
)
def test_a_shadow_that_was_detected_but_left_can_be_forced(studied, stroke):
    after = result(replace(studied, relighting=Relighting(Reason.UNSURE)), stroke)
    assert after[SHADOW].mean() > 1.1 * PHOTO[SHADOW].mean()


def test_marking_a_shadow_overrules_an_earlier_stroke_and_moves_nothing_far_away(studied):
    before, after = result(studied), result(studied, Stroke("leave", *BRUSHED), Stroke("shadow", *BRUSHED))
    assert after[SHADOW].mean() > 1.1 * PHOTO[SHADOW].mean()
    assert (before[FAR] != PHOTO[FAR]).any()
    assert (after[FAR] == before[FAR]).all()


def test_a_click_outside_the_detection_takes_one_patch_of_colour():
    image = np.full((60, 80, 3), 200, np.uint8)
    image[10:30, 10:30] = image[35:55, 50:70] = 90
    found = marks.marked([Stroke("shadow", ((0.25, 0.3),))], image, np.zeros((60, 80), bool)).shadow
    assert found[12:28, 12:28].all()
    assert found.sum() == found[10:30, 10:30].sum()


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_view_holds_the_real_pixels_of_the_upright_photo(orientation):
    canvas = Canvas(PHOTO, orientation)
    data, _ = views.picture(views.View("before", left=10, top=50, right=130, bottom=90), canvas)
    assert (
        cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR_RGB) == canvas.upright(PHOTO)[50:90, 10:130]
    ).all()
