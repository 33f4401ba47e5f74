import cv2
import numpy as np
import pytest
from skimage import data

import unshade
from unshade.canvas import Canvas
from unshade.detect.paired_regions.model import Model
from unshade.models import locate
from unshade.ops import svm
from unshade.pipeline import prepare, study
from unshade.settings.guo import ClosedForm
from unshade.stages import Matte

GUO = unshade.Recipe.preset("guo")
RATIO = np.array([1.4, 1.2, 0.9])
OUTSIDE = np.hypot(*(np.indices((240, 320)) - [[[130]], [[120]]])) - 60
"""Each pixel's distance from a round shadow."""
MASK = OUTSIDE < 0


@pytest.fixture(scope="module")
def lit():
    return (data.gravel()[:240, :320, None] * 0.2 + [160, 145, 125]).astype(np.uint8)


@pytest.fixture(scope="module")
def shaded(lit):
    return cast(lit, np.interp(OUTSIDE, [-4, 4], [0, 1]))


def cast(lit, light, ratio=RATIO):
    return (lit * (light[..., None] * ratio + 1) / (ratio + 1)).round().astype(np.uint8)


def error(image, lit):
    return np.abs(image.astype(float) - lit).mean()


def test_a_shadow_is_found_and_removed(shaded, lit):
    result = unshade.process(shaded, GUO)
    assert (result.mask != MASK).mean() < 0.0044
    assert error(result.image, lit) < 0.032 * error(shaded, lit)
    np.testing.assert_allclose(result.ratio, RATIO, atol=0.032)
    assert result.confidence > 0.95


def test_pixels_beyond_reach_keep_their_values(shaded):
    result = unshade.process(shaded, GUO, mask=MASK)
    assert result.matte[OUTSIDE > 26].any()
    np.testing.assert_array_equal(result.image[OUTSIDE > 26], shaded[OUTSIDE > 26])


@pytest.mark.parametrize(
    ("constraints", "left"), [("thinned", 0.15), ("band", 0.095), ("uniform", 0.124), ("distance", 0.111)]
)
def test_matting_mends_the_penumbra_that_a_hard_mask_leaves(shaded, lit, constraints, left):
    soft, hard = (
        unshade.process(shaded, GUO.replace(matte=matte), mask=MASK).image
        for matte in (ClosedForm(constraints=constraints), {"method": "hard"})
    )
    rim = abs(OUTSIDE) < 5
    assert error(soft[rim], lit[rim]) < left * error(hard[rim], lit[rim])


def test_the_vote_ignores_an_edge_along_another_material(lit):
    striped = lit.copy()
    striped[:, 150:][~MASK[:, 150:]] = 250, 160, 130
    result = unshade.process(cast(striped, ~MASK), GUO.replace(matte={"method": "hard"}), mask=MASK)
    np.testing.assert_allclose(result.ratio, RATIO, atol=0.041)


def test_a_matte_that_falls_short_at_the_edge_does_not_blow_out_the_middle(lit):
    scene = prepare(Canvas(cast(lit, ~MASK)), GUO, MASK)
    scene.matte = Matte(np.select([OUTSIDE < -40, MASK], [1, 0.63]).astype(np.float32))
    study(scene, GUO, ["relight"])
    assert (scene.relighting.corrections[0].field[130, 120] < 1.5 * (RATIO + 1)).all()


@pytest.mark.parametrize("mask", [MASK, np.ones_like(MASK)], ids=["brighter inside", "no edge"])
def test_a_mask_that_shows_no_ratio_leaves_the_photo_alone(lit, mask):
    photo = cast(lit, MASK)
    result = unshade.process(photo, GUO, mask=mask)
    assert result.ratio is None
    np.testing.assert_array_equal(result.image, photo)


def test_a_grey_photo_is_relit(shaded, lit):
    assert error(unshade.process(shaded[..., 1], GUO).image, lit[..., 1]) < 0.11 * error(shaded[..., 1], lit[..., 1])


@pytest.mark.parametrize("level", [0, 40, 255])
@pytest.mark.parametrize("shape", [(16, 16), (17, 301, 3)])
def test_a_flat_photo_stays_as_it_is(level, shape):
    photo = np.full(shape, level, np.uint8)
    np.testing.assert_array_equal(unshade.process(photo, GUO).image, photo)


def test_a_larger_working_copy_finds_the_same_shadow(shaded):
    recipe = GUO.replace(working_pixels=1_000_000).only(["detect"])
    assert (unshade.process(cv2.resize(shaded, (960, 720)), recipe).mask[1::3, 1::3] != MASK).mean() < 0.0073


def test_two_runs_give_the_same_pixels(shaded):
    np.testing.assert_array_equal(*(unshade.process(shaded, GUO).image for _ in range(2)))


@pytest.mark.parametrize("fault", ["text", "other arrays", "other textons"])
def test_a_wrong_model_is_refused_by_name(shaded, tmp_path, fault):
    path, model = tmp_path / "wrong.npz", Model.load(locate(GUO.detect))
    path.write_text("weights")
    if fault == "other arrays":
        svm.save(path, {"boundary": model.pair})
    if fault == "other textons":
        Model(model.codebooks[:, :64], model.single, model.pair).save(path)
    with pytest.raises(unshade.RecipeError, match=r"wrong\.npz"):
        unshade.process(shaded, GUO.with_model(path))
