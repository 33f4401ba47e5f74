import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps

import unshade
from tests.library.pictures import disc, error, shade, surface
from tests.support import demo
from tests.support.glossy import balls
from unshade import PhotoError, Reason, Recipe, RecipeError, pipeline
from unshade.canvas import Canvas
from unshade.files import carried_scenes, carrying, render
from unshade.output import OutputOptions
from unshade.recipe import STAGES
from unshade.settings.glare import Glare
from unshade.settings.shadows import Hard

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
        [scene] = carried_scenes(carrying([scene]))
    assert pipeline.finish(canvas, scene, recipe)
    assert np.array_equal(canvas.pixels, unshade.process(SHADED).image)


def test_strength_goes_from_the_original_to_the_whole_correction():
    none, half, whole = (unshade.process(SHADED, Recipe(strength=each)).image for each in (0, 0.5, 1))
    assert np.array_equal(none, SHADED)
    assert none.mean() + 3 < half.mean() < whole.mean() - 3


def test_a_strength_of_zero_runs_no_stage_until_a_layer_is_asked_for():
    result = unshade.process(SHADED, Recipe(strength=0))
    assert result.timings.keys().isdisjoint(STAGES)
    assert result.reason is Reason.NOT_ASKED
    assert np.array_equal(result.mask, unshade.process(SHADED).mask)
    assert np.array_equal(result.image, SHADED)


@pytest.mark.parametrize("layers", [(), ("mask",)])
def test_a_file_is_studied_at_a_strength_of_zero_only_for_its_layers(layers):
    rendered = render(
        cv2.imencode(".png", SHADED[..., ::-1])[1].tobytes(), Recipe(strength=0), OutputOptions(layers=layers)
    )
    assert rendered.data is None
    assert ("detect" in rendered.timings) == (rendered.shadow_share > 0.05) == bool(layers)


def test_glare_and_shadows_have_strengths_of_their_own():
    glossy = balls(400)
    both = np.hstack([SHADED, glossy])
    mask = np.pad(unshade.process(SHADED).mask, ((0, 0), (0, 400)))

    def changed(**strengths):
        recipe = Recipe(**strengths).only(["despecular", "matte", "relight"])
        image = unshade.process(both, recipe, mask=mask).image
        return error(image[:, :400], SHADED) > 5, error(image[:, 430:], glossy[:, 30:]) > 0

    assert changed() == (True, True)
    assert changed(glare_strength=0) == (True, False)
    assert changed(strength=0, glare_strength=1) == (False, True)


@pytest.mark.parametrize(
    ("image", "recipe", "reason"),
    [
        (SHADED, Recipe(), Reason.SHADOW_REMOVED),
        (surface(), Recipe(), Reason.NO_SHADOW),
        (surface(), Recipe().only(["despecular"]), Reason.NO_GLARE),
        (balls(320), Recipe().only(["despecular"]), Reason.GLARE_REMOVED),
        (SHADED, Recipe().only(["detect"]), Reason.NOT_ASKED),
        (SHADED[:12], Recipe(), Reason.UNSUITABLE),
    ],
)
def test_a_result_says_why(image, recipe, reason):
    assert unshade.process(image, recipe).reason is reason


@pytest.mark.parametrize(("masked", "reason"), [(False, Reason.GLARE_REMOVED), (True, Reason.UNSURE)])
def test_removed_glare_does_not_hide_a_shadow_that_was_left(masked, reason):
    recipe = Recipe.preset("guo").replace(despecular=Glare(), matte=Hard())
    assert unshade.process(balls(320), recipe, mask=np.full((240, 320), masked)).reason is reason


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


@pytest.mark.parametrize("image", [np.zeros((9, 9, 5), np.uint8), np.zeros((9, 9, 3)), np.zeros((0, 9), np.uint8)])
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
