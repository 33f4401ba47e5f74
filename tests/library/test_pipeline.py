import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps

import unshade
from tests.library.pictures import disc, error, shade, surface
from tests.support import demo
from unshade import PhotoError, Recipe, RecipeError, pipeline
from unshade.canvas import Canvas
from unshade.recipe import STAGES
from unshade.scene import Scene

SHADED = cv2.resize(demo.samples()["wall.jpg"][0], (400, 300), interpolation=cv2.INTER_AREA)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_canvas_turns_as_exif_says_and_back(orientation):
    stored = np.arange(18, dtype=np.uint8).reshape(2, 3, 3)
    image = Image.fromarray(stored)
    image.getexif()[0x0112] = orientation
    canvas = Canvas(stored, orientation)
    assert np.array_equal(canvas.upright(stored), ImageOps.exif_transpose(image))
    assert np.array_equal(canvas.stored(canvas.upright(stored)), stored)


def test_the_input_array_is_not_changed():
    image = SHADED.copy()
    assert error(unshade.process(image).image, image) > 5
    assert np.array_equal(image, SHADED)


def test_stages_that_hand_on_bytes_give_the_fused_result():
    canvas, recipe = Canvas(SHADED.copy()), Recipe()
    scene = pipeline.prepare(canvas, recipe)
    for stage in STAGES:
        pipeline.study(scene, recipe, [stage])
        scene = Scene.from_bytes(scene.to_bytes())
    assert pipeline.finish(canvas, scene, recipe)
    assert np.array_equal(canvas.pixels, unshade.process(SHADED).image)


def test_strength_goes_from_the_original_to_the_whole_correction():
    none, half, whole = (unshade.process(SHADED, Recipe(strength=each)).image for each in (0, 0.5, 1))
    assert np.array_equal(none, SHADED)
    assert none.mean() + 3 < half.mean() < whole.mean() - 3


def test_transparent_pixels_are_neither_read_nor_changed():
    valid = np.ones(SHADED.shape[:2], bool)
    valid[:, :170] = False
    results = []
    for hidden in (0, 200):
        canvas = Canvas(np.where(valid[..., None], SHADED, hidden).astype(np.uint8), valid=valid)
        scene = pipeline.prepare(canvas, Recipe())
        pipeline.study(scene, Recipe())
        assert pipeline.finish(canvas, scene, Recipe())
        assert (canvas.pixels[~valid] == hidden).all()
        results.append(canvas.pixels[valid])
    assert np.array_equal(*results)


@pytest.mark.parametrize("shape", [(1, 1), (2, 900), (16, 16), (17, 3000), (3000, 21), (50, 20000)])
@pytest.mark.parametrize("masked", [False, True])
def test_any_shape_comes_back(shape, masked):
    lit = surface(*shape)
    mask = np.indices(shape).sum(axis=0) < sum(shape) / 2
    result = unshade.process(shade(lit, mask), mask=mask if masked else None)
    assert result.image.shape == lit.shape
    assert result.mask.shape == result.matte.shape == result.highlights.shape == shape


@pytest.mark.parametrize("level", [0, 128, 255])
@pytest.mark.parametrize("mask", [None, disc((90, 120)), np.ones((90, 120), bool)])
def test_a_flat_picture_is_left_alone(level, mask):
    flat = np.full((90, 120, 3), level, np.uint8)
    assert np.array_equal(unshade.process(flat, mask=mask).image, flat)


@pytest.mark.parametrize("image", [np.zeros((9, 9, 4), np.uint8), np.zeros((9, 9, 3)), np.zeros((0, 9), np.uint8)])
def test_an_array_that_is_no_photo_is_refused(image):
    with pytest.raises(PhotoError):
        unshade.process(image)


def test_a_mask_of_another_size_is_refused_with_both_sizes():
    with pytest.raises(PhotoError, match=r"20×10.*400×300"):
        unshade.process(SHADED, mask=np.ones((10, 20)))


@pytest.mark.parametrize("content", [b"", b"not a model"])
def test_a_file_that_is_no_model_is_named(tmp_path, content):
    (path := tmp_path / "mine.onnx").write_bytes(content)
    with pytest.raises(RecipeError, match=r"mine\.onnx"):
        unshade.process(SHADED, Recipe().with_model(path))
