import cv2
import numpy as np
import pytest
from skimage import data

import unshade
from tests.bhattacharyya.pictures import glossy, shaded
from unshade import Recipe, pipeline, retinex
from unshade.apply import repaint
from unshade.canvas import Canvas
from unshade.files import carried_scenes, carrying

PRESET = Recipe.preset("bhattacharyya").replace(working_pixels=200 * 150)
PHOTO = np.ascontiguousarray(data.coffee()[:, :500])


def run(canvas, recipe=PRESET):
    scene = pipeline.prepare(canvas, recipe)
    pipeline.study(scene, recipe)
    pipeline.finish(canvas, scene, recipe)
    return scene


def test_a_shadow_is_gone_at_full_size():
    photo = cv2.resize(shaded()[0], None, fx=3, fy=3)
    result = unshade.process(photo, PRESET).image
    assert result[360, 480] == pytest.approx(result[360, 270], abs=1)


def test_a_grey_photo_gets_the_retinex_alone_and_a_note():
    grey = shaded()[0][..., 1:2]
    canvas = Canvas(grey.copy())
    scene = run(canvas, Recipe.preset("bhattacharyya"))
    assert np.abs(canvas.pixels.astype(int) - retinex.luminance(grey)).max() <= 1
    assert "Retinex alone" in scene.note
    assert "Retinex alone" in run(Canvas(grey.repeat(3, axis=2))).note
    assert run(Canvas(PHOTO.copy())).note is None


def test_strength_moves_the_photo_part_of_the_way():
    none, half, full = (unshade.process(PHOTO, PRESET.replace(strength=each)).image for each in (0, 0.5, 1))
    assert np.array_equal(none, PHOTO)
    assert np.median(np.abs(half - (PHOTO / 2 + full / 2))) <= 0.5
    assert 0.485 < np.abs(half.astype(int) - PHOTO).mean() / np.abs(full.astype(int) - PHOTO).mean() < 0.515


def test_stages_run_apart_give_the_same_bytes_as_one_run():
    photo = np.vstack([glossy(), shaded()[0]])
    canvas = Canvas(photo.copy())
    scene = pipeline.prepare(canvas, PRESET)
    for stage in PRESET.methods:
        pipeline.study(scene, PRESET, [stage])
        [scene] = carried_scenes(carrying([scene]))
    pipeline.finish(canvas, scene, PRESET)
    assert scene.relighting.corrections
    assert np.array_equal(canvas.pixels, unshade.process(photo, PRESET).image)


def test_the_height_of_the_strips_does_not_show(monkeypatch):
    whole = unshade.process(PHOTO, PRESET).image
    monkeypatch.setattr(repaint, "STRIP_PIXELS", 7 * 500)
    assert np.abs(unshade.process(PHOTO, PRESET).image.astype(int) - whole).max() <= 1


def test_a_photo_stored_on_its_side_comes_out_the_same():
    turned = Canvas(np.ascontiguousarray(np.rot90(PHOTO)), orientation=6)
    upright = Canvas(PHOTO.copy())
    for canvas in (turned, upright):
        run(canvas, Recipe.preset("bhattacharyya"))
    assert np.abs(turned.upright(turned.pixels).astype(int) - upright.pixels).max() <= 1


def test_sixteen_bits_are_kept():
    photo = shaded()[0]
    deep = unshade.process(photo.astype(np.uint16) * 257, "bhattacharyya").image
    assert np.abs(deep / 257 - unshade.process(photo, "bhattacharyya").image).max() <= 0.75
    assert (deep % 257).any()


def test_linear_pixels_get_the_same_retinex_as_encoded_ones():
    def encode(linear):
        return ((linear / 65535) ** (1 / 2.2) * 255).round().astype(np.uint8)

    photo, recipe = shaded()[0], Recipe.preset("bhattacharyya")
    canvas = Canvas(((photo / 255) ** 2.2 * 65535).round().astype(np.uint16), gamma=1, to_srgb=encode)
    run(canvas, recipe)
    assert np.abs(encode(canvas.pixels).astype(int) - unshade.process(photo, recipe).image).mean() < 0.001


def test_pixels_without_data_neither_change_nor_sway_the_rest():
    valid = np.ones((240, 320), bool)
    valid[:, 200:] = False
    results = []
    for hidden in (0, 255):
        canvas = Canvas(shaded()[0], valid=valid)
        canvas.pixels[~valid] = hidden
        assert run(canvas).relighting.corrections
        assert (canvas.pixels[~valid] == hidden).all()
        results.append(canvas.pixels[valid])
    assert np.array_equal(*results)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("colour", [(0, 0, 0), (255, 255, 255), (255, 0, 0), (250, 240, 230)])
@pytest.mark.parametrize("shape", [(16, 16), (17, 900)])
def test_a_blank_photo_stays_blank(colour, shape):
    result = unshade.process(np.full((*shape, 3), colour, np.uint8), PRESET).image
    assert np.ptp(result, axis=(0, 1)).max() <= 1
