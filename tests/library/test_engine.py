from itertools import pairwise, product

import cv2
import numpy as np
import pytest

from tests.library.pictures import disc, shade, surface
from tests.support.glossy import balls
from unshade import Recipe, pipeline
from unshade.apply.engine import Windows, apply
from unshade.apply.gain import Gain
from unshade.apply.repair import Repair
from unshade.canvas import Canvas
from unshade.working_copy import WorkingCopy

SHADOW = disc((450, 600))
PHOTO = np.hstack([shade(surface(450, 600), SHADOW, blur=0.8), balls(600)])
MASK = np.pad(SHADOW, ((0, 0), (0, 600)))
WORKING_PIXELS = 50_000


def repair_then_gain(canvas, mask):
    """The repair runs across the gain's edge, so that the gain must read repaired pixels beyond a window."""
    image = WorkingCopy.of(canvas, WORKING_PIXELS).image
    repaired = image.copy()
    repaired[40:90] //= 2
    field = cv2.resize(canvas.upright(mask).astype(np.float32), image.shape[1::-1], interpolation=cv2.INTER_AREA)
    return [(Repair(image, repaired), 1), (Gain(1 + field[..., None] * np.float32([1, 0.9, 0.7]), 5), 0.9)]


def retinex_then_paint(canvas, mask):
    recipe = Recipe.preset("bhattacharyya").replace(working_pixels=WORKING_PIXELS, strength=0.9)
    scene = pipeline.prepare(canvas, recipe, mask)
    pipeline.study(scene, recipe)
    steps = pipeline.steps(scene, recipe)
    assert len(steps) == 3
    return steps


def plain():
    return Canvas(PHOTO.copy()), MASK


def deep_turned_and_holed():
    pixels, mask = (np.ascontiguousarray(np.rot90(each)) for each in (PHOTO, MASK))
    return Canvas(pixels.astype(np.uint16) * 257, orientation=6, valid=~disc(mask.shape, 0.05)), mask


@pytest.mark.parametrize("photo", [plain, deep_turned_and_holed])
@pytest.mark.parametrize("corrections", [repair_then_gain, retinex_then_paint])
def test_windows_put_together_equal_the_whole(corrections, photo):
    canvas, mask = photo()
    before, steps = canvas.pixels.copy(), corrections(canvas, mask)
    windows, together = Windows(canvas, steps), np.empty_like(before)
    cuts = ([0, 1, *range(38, length, 101), length] for length in before.shape[:2])
    for rows, columns in product(*map(pairwise, cuts)):
        together[slice(*rows), slice(*columns)] = windows[slice(*rows), slice(*columns)]
    assert np.array_equal(canvas.pixels, before)
    assert apply(canvas, steps)
    assert cv2.absdiff(together, canvas.pixels).max() == 0


@pytest.mark.parametrize("rows", [np.s_[::2], np.s_[9:9], np.s_[500:600]])
def test_a_window_with_gaps_or_no_pixels_is_refused(rows):
    with pytest.raises(ValueError, match="adjacent rows"):
        Windows(Canvas(PHOTO), [])[rows, :]
