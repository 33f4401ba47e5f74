"""The default matte and relight, from given masks."""

import cv2
import numpy as np
import pytest

import unshade
from tests.library.pictures import SKY, disc, error, shade, surface
from unshade import Reason, Recipe
from unshade.relight.learned import relief
from unshade.relight.learned.belief import Belief
from unshade.relight.learned.steps import Steps
from unshade.stages import Detection

RECIPE = Recipe().only(["matte", "relight"])
LIT = surface()
MASK = disc(LIT.shape)
EDGE = disc(LIT.shape, 0.33) & ~disc(LIT.shape, 0.27)


def relight(image, mask=MASK):
    return unshade.process(image, RECIPE, mask=mask)


@pytest.mark.parametrize(("blur", "inside", "outline"), [(0.6, 2.8, 3.3), (3, 3.1, 2.6)])
def test_a_shadow_goes_without_an_outline_and_the_rest_stays(blur, inside, outline):
    shaded = shade(LIT, MASK, blur)
    result = relight(shaded)
    assert error(result.image, LIT, MASK) < inside
    assert error(result.image, LIT, EDGE) < outline
    assert np.array_equal(result.image[~disc(LIT.shape, 0.38)], shaded[~disc(LIT.shape, 0.38)])
    assert result.ratio == pytest.approx(1 / SKY - 1, abs=0.145)


def test_two_shadows_get_their_own_ratios():
    left, right = np.roll(disc(LIT.shape, 0.2), -100, 1), np.roll(disc(LIT.shape, 0.2), 100, 1)
    result = relight(shade(shade(LIT, left), right, left=np.float32(0.75)), left | right)
    assert max(error(result.image, LIT, left), error(result.image, LIT, right)) < 3.2


def test_a_shadow_over_two_materials_keeps_them_apart():
    lit = np.hstack([LIT[:, :200], surface(colour=(70, 130, 60))[:, 200:]])
    assert error(relight(shade(lit, MASK)).image, lit, MASK) < 3.85


def test_each_shadow_is_believed_as_far_as_its_own_step_closes():
    left, right = np.roll(disc(LIT.shape, 0.2), -100, 1), np.roll(disc(LIT.shape, 0.2), 100, 1)
    image, probability = shade(LIT, left | right), (left | right).astype(np.float32)
    belief = Belief.of(image, Detection(probability, left | right), certainty=0.5)
    estimate = -np.log(SKY) * (left + 0.2 * right).astype(np.float32)[..., None]
    steps = Steps.of(image, probability, belief.relit.shape)
    assert belief.borne_out(steps, estimate, vouched=None).relit[37, [25, 75]].tolist() == [1, 0]
    assert belief.borne_out(steps, estimate, vouched=right).relit[37, [25, 75]].tolist() == [1, 1]


def test_an_unlit_side_that_is_left_does_not_count_against_the_shadow_that_it_touches():
    image, probability = shade(LIT, MASK), MASK.astype(np.float32)
    belief = Belief.of(image, Detection(probability, MASK), certainty=0.5)
    estimate = -np.log(SKY) * (MASK & (np.arange(400) < 170)).astype(np.float32)[..., None]
    assert belief.borne_out(Steps.of(image, probability, (75, 100)), estimate, vouched=None).relit[37, 35] == 1


def test_the_gain_fades_out_across_a_wide_penumbra_without_a_dark_band():
    probability = np.tile(np.linspace(2.5, -1.5, 400, dtype=np.float32).clip(0, 1), (300, 1))
    reach = Belief.of(LIT, Detection(probability, probability > 0.5), certainty=0.5).reach()[37]
    assert (np.diff(reach) < 1e-6).all()
    assert reach[probability[0, ::4] > 0.7].min() > 0.9


@pytest.mark.parametrize(("kept", "least", "most"), [(0.5, 0.7, 1.1), (1, 0.99, 1.1), (1.5, 1.49, 1.51)])
def test_texture_that_the_shade_flattened_is_strengthened_and_no_other(kept, least, most):
    grain = cv2.GaussianBlur(np.random.default_rng(0).normal(0, 0.3, MASK.shape), (0, 0), 1.5)
    image = np.repeat(np.uint8(150 * np.exp(grain * np.where(MASK, kept, 1) - 0.7 * MASK))[..., None], 3, axis=2)
    steps = Steps.of(image, MASK.astype(np.float32), (75, 100))
    added, core = relief.added_log_gain(image, np.float32(0.65 * MASK), steps), disc(LIT.shape, 0.25)
    assert least < (kept * grain + added)[core].std() / grain[core].std() < most
    assert not added[~disc(LIT.shape, 0.35)].any()


def test_a_mask_over_something_brighter_changes_nothing():
    image = shade(LIT, ~MASK)
    assert np.array_equal(relight(image).image, image)


def test_a_black_shadow_is_not_filled_with_invented_colour():
    image = shade(LIT, MASK, left=np.float32(0.01))
    result = relight(image)
    assert np.array_equal(result.image, image)
    assert result.reason is Reason.TOO_DARK


def test_noise_in_a_deep_shadow_is_not_multiplied_without_limit():
    noise = np.random.default_rng(0).integers(-2, 3, LIT.shape)
    image = (shade(surface(grain=0), MASK, left=np.float32(0.08)) + noise).astype(np.uint8)
    core = relight(image).image[disc(LIT.shape, 0.2)]
    assert core.mean(axis=0) == pytest.approx([170, 150, 130], abs=12)
    assert core.std(axis=0).max() < 6 * noise.std()


def test_flecks_of_sun_inside_a_mask_get_little_of_the_shadows_gain():
    lit = surface(colour=(200, 195, 205), grain=1)
    leaves = cv2.GaussianBlur(np.random.default_rng(2).normal(size=MASK.shape), (0, 0), 2) > -0.06
    result = relight(shade(lit, MASK & leaves, 0.8, np.float32([0.35, 0.42, 0.6])))
    assert np.percentile((result.image.astype(int) - lit)[MASK & ~leaves], 90) < 10
    assert error(result.image, lit, MASK) < 3.5


def test_a_black_thing_beside_dark_dappled_shade_is_not_erased():
    lit = surface(colour=(200, 185, 165), grain=1)
    thing = np.roll(disc(LIT.shape, 0.02), 100, 1)
    lit[thing] = 25, 28, 35
    leaves = cv2.GaussianBlur(np.random.default_rng(2).normal(size=MASK.shape), (0, 0), 2) > -0.06
    result = relight(shade(lit, MASK & leaves, 0.8, np.float32([0.12, 0.15, 0.21])))
    assert error(result.image, lit, thing) < 2
