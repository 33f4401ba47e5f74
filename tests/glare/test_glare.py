"""The default despecular method with its shipped network, on pictures that its training's renderer did not make."""

import cv2
import numpy as np
import pytest
from skimage import data

import unshade
from tests.support import surveys
from tests.support.glossy import balls
from unshade import Recipe, RecipeError, pipeline
from unshade.canvas import Canvas
from unshade.files import carried_scenes, carrying
from unshade.reason import Reason
from unshade.settings.glare import Glare

RECIPE = Recipe().replace(despecular=Glare()).only(["despecular"])
GLOSSY, MATT = balls(320), balls(320, gloss=0)


def run(canvas, recipe=RECIPE):
    scene = pipeline.prepare(canvas, recipe)
    pipeline.study(scene, recipe)
    pipeline.finish(canvas, scene, recipe)
    return canvas.pixels


def gain(result, glossy=GLOSSY, matt=MATT):
    return cv2.PSNR(result, matt) - cv2.PSNR(glossy, matt)


def lettering():
    sign = np.full((240, 320, 3), (170, 30, 35), np.uint8)
    for line, size in enumerate((0.4, 0.6, 0.9, 1.3), start=1):
        cv2.putText(sign, "No parking, 8 to 18.", (8, 50 * line), cv2.FONT_HERSHEY_SIMPLEX, size, (255, 255, 255), 2)
    return sign


def road():
    ground = (data.gravel()[:240, :320, None] * [0.3, 0.3, 0.32] + 50).astype(np.uint8)
    for left in range(10, 320, 60):
        ground[118:123, left : left + 30] = 240
    return ground


def survey_markers():
    field = (data.grass()[:240, :320, None] * [0.5, 0.7, 0.25] + 20).astype(np.uint8)
    for left, half in ((50, 3), (140, 6), (240, 12)):
        field[100 : 100 + 2 * half, left : left + 2 * half] = np.kron([[250, 20], [20, 250]], np.ones((half, half)))[
            ..., None
        ]
    return field


def white_balls():
    return np.repeat(MATT.max(axis=2, keepdims=True), 3, axis=2) + 40


def stars():
    return data.hubble_deep_field()[:300, :400]


def moon():
    rows, columns = np.indices((240, 320))
    reach = np.hypot(rows - 90, columns - 200)[..., None]
    sky = np.array([15, 30, 80]) + 120 / (1 + (reach / 16) ** 2) + np.random.default_rng(0).normal(0, 1.5, reach.shape)
    return np.where(reach < 11, data.moon()[:240, :320, None] * 0.4 + 190, sky).astype(np.uint8)


def daisies():
    lawn = (data.grass()[:240, :320, None] * [0.4, 0.7, 0.2] + 20).astype(np.uint8)
    for centre in np.random.default_rng(0).integers(240, size=(30, 2)).tolist():
        cv2.circle(lawn, centre, 2, (240, 240, 230), -1, cv2.LINE_AA)
    return lawn


def floodlights():
    return data.rocket()


@pytest.mark.parametrize(
    ("gloss", "roughness", "least", "blotch"),
    [(0.4, 0.15, 18.2, 5), (0.6, 0.05, 13.1, 9.1), (4, 0.06, 20.4, 11.5)],
    ids=["broad", "sharp", "clipped"],
)
def test_highlights_go_and_leave_no_dark_blotch(gloss, roughness, least, blotch):
    glossy = balls(320, gloss, roughness)
    result = unshade.process(glossy, RECIPE).image
    assert gain(result, glossy) > least
    assert (MATT.astype(int) - result).mean(axis=2).max() <= blotch


def test_the_mask_covers_the_highlights_and_little_else():
    found = unshade.process(GLOSSY, RECIPE).highlights
    rise = (GLOSSY.astype(int) - MATT).max(axis=2)
    assert found[rise > 100].all()
    assert not found[rise < 10].any()


def test_pixels_far_from_a_highlight_keep_their_values_and_none_grows_brighter():
    result = unshade.process(GLOSSY, RECIPE)
    far = cv2.distanceTransform((~result.highlights).astype(np.uint8), cv2.DIST_C, 3) > 24
    assert np.array_equal(result.image[far], GLOSSY[far])
    assert (result.image <= GLOSSY).all()


@pytest.mark.parametrize(
    "picture",
    [MATT.copy, lettering, road, survey_markers, white_balls, stars, moon, daisies, floodlights]
    + [crop.read for crop in surveys.SHADED + surveys.UNSHADED],
)
def test_a_photo_without_glare_is_not_touched(picture):
    canvas = Canvas(picture().copy())
    scene = pipeline.prepare(canvas, RECIPE)
    pipeline.study(scene, RECIPE)
    assert not pipeline.finish(canvas, scene, RECIPE)
    assert scene.highlights is None
    assert np.array_equal(scene.photo.image, picture())
    assert np.array_equal(canvas.pixels, picture())


def test_white_print_and_pith_beside_real_highlights_stay():
    ink = np.zeros(GLOSSY.shape[:2], np.uint8)
    cv2.putText(ink, "No. 8", (55, 105), cv2.FONT_HERSHEY_SIMPLEX, 0.6, 255, 2)
    cv2.polylines(ink, [np.array([(185, 100), (220, 85), (240, 95), (265, 70)])], False, 255, 4)
    photo, matt = (np.where(ink[..., None] > 127, np.uint8([235, 225, 205]), each) for each in (GLOSSY, MATT))
    result = unshade.process(photo, RECIPE).image
    assert gain(result, photo, matt) > 19.2
    assert cv2.absdiff(result, photo)[ink > 127].max() <= 10


def test_blue_glare_on_red_goes_with_most_of_its_tint():
    glare = balls(320, 0.6, 0.12).astype(float) - MATT
    photo = (MATT + glare * [0.7, 0.9, 1.25]).clip(0, 255).astype(np.uint8)
    red = (MATT.argmax(axis=2) == 0) & (glare[..., 1] > 40)
    before, after, wanted = (each[red] @ [0, -1, 1] for each in (photo, unshade.process(photo, RECIPE).image, MATT))
    assert (after - wanted).max() < 0.37 * (before - wanted).max()


def test_noise_of_one_level_hardly_changes_a_repair_that_is_in_doubt():
    noisy = (GLOSSY + np.random.default_rng(0).integers(-1, 2, GLOSSY.shape)).clip(0, 255).astype(np.uint8)
    for certainty in (0.9, 0.95, 0.97, 0.98, 0.99):
        recipe = RECIPE.replace(despecular=Glare(certainty=certainty))
        first, second = (each.astype(int) - unshade.process(each, recipe).image for each in (GLOSSY, noisy))
        assert np.abs(first - second).max() < 20


def test_the_confidence_is_lower_where_more_was_taken_off():
    small, large = (unshade.process(balls(320, 1.5, roughness), RECIPE) for roughness in (0.04, 0.15))
    assert small.reason is large.reason is Reason.GLARE_REMOVED
    assert 0 < large.confidence < small.confidence < 1
    assert unshade.process(MATT, RECIPE).confidence is None


@pytest.mark.parametrize("zoom", [1, 2.5])
def test_eyes_keep_their_catchlights(zoom):
    face = cv2.resize(data.astronaut()[30:200, 140:310], None, fx=zoom, fy=zoom, interpolation=cv2.INTER_CUBIC)
    eyes = np.s_[round(60 * zoom) : round(85 * zoom)]
    assert np.array_equal(unshade.process(face, RECIPE).image[eyes], face[eyes])


def test_a_photo_larger_than_the_working_copy_is_repaired_as_well():
    glossy, matt = balls(1284), balls(1284, gloss=0)
    assert gain(unshade.process(glossy, RECIPE.replace(working_pixels=320 * 240)).image, glossy, matt) > 19


def test_sixteen_bits_get_the_same_repair():
    deep = unshade.process(GLOSSY.astype(np.uint16) * 257, RECIPE).image
    assert np.abs(deep / 257 - unshade.process(GLOSSY, RECIPE).image).max() <= 1


@pytest.mark.parametrize("orientation", range(2, 9))
def test_a_turned_photo_gets_the_same_repair(orientation):
    upright = np.ascontiguousarray(GLOSSY[:237, :315])
    canvas = Canvas(Canvas(upright, orientation).stored(upright).copy(), orientation)
    assert np.array_equal(canvas.upright(run(canvas)), unshade.process(upright, RECIPE).image)


def test_transparent_pixels_are_left_alone():
    valid = np.ones(GLOSSY.shape[:2], bool)
    valid[:, :70] = False
    result = run(Canvas(GLOSSY.copy(), valid=valid))
    assert np.array_equal(result[~valid], GLOSSY[~valid])
    assert gain(result) > 5.5


def test_half_strength_goes_half_way():
    whole, half = (unshade.process(GLOSSY, RECIPE.replace(strength=strength)).image for strength in (1, 0.5))
    assert np.abs(half - (GLOSSY / 2 + whole / 2)).max() <= 1


def test_the_repair_survives_the_journey_between_machines():
    canvas = Canvas(GLOSSY.copy())
    scene = pipeline.prepare(canvas, RECIPE)
    pipeline.study(scene, RECIPE)
    assert pipeline.finish(canvas, carried_scenes(carrying([scene]))[0], RECIPE)
    assert np.array_equal(canvas.pixels, unshade.process(GLOSSY, RECIPE).image)


def test_full_certainty_is_never_reached():
    assert np.array_equal(unshade.process(GLOSSY, RECIPE.replace(despecular=Glare(certainty=1))).image, GLOSSY)


def test_a_file_that_is_no_model_is_refused_by_name(tmp_path):
    (tmp_path / "notes.onnx").write_text("not a model")
    with pytest.raises(RecipeError, match=r"notes\.onnx"):
        unshade.process(GLOSSY, RECIPE.replace(despecular=Glare(model=str(tmp_path / "notes.onnx"))))
