import cv2
import numpy as np
import pytest
from scipy.ndimage import gaussian_filter
from skimage import data

import unshade
from tests.bhattacharyya.pictures import as_photo, hill, surface
from unshade import PhotoError, Recipe, RecipeError, retinex

FUNCTIONS = {
    "single-scale": retinex.single_scale,
    "multi-scale": retinex.multi_scale,
    "colour-restoration": retinex.colour_restoration,
    "luminance": retinex.luminance,
    "uniformity": retinex.uniformity,
    "edges": retinex.edges,
}
PHOTO = data.coffee()[::2, ::2]


def alone(**settings):
    return Recipe.from_dict({"despecular": {"method": "retinex", **settings}}).only(["despecular"])


def chromaticity(image):
    return image / image.sum(axis=2, keepdims=True).clip(min=1)


@pytest.mark.parametrize("scale", [2, 15, 80, 250])
def test_the_surround_is_the_exact_gaussian_within_one_and_a_half_percent(scale):
    values = PHOTO * np.float32(1 / 255)
    exact = gaussian_filter(values, (scale / 2**0.5, scale / 2**0.5, 0), mode="reflect")
    error = retinex.log_surround(values, "single-scale", [scale]) - np.log(exact + retinex.BLACK)
    assert np.percentile(np.abs(error), 99) < 0.0144


def test_several_scales_weigh_the_same():
    values = PHOTO * np.float32(1 / 255)
    each = [retinex.log_surround(values, "single-scale", [scale]) for scale in (15, 80, 250)]
    assert np.allclose(retinex.log_surround(values, "multi-scale"), np.mean(each, axis=0), atol=1e-5)


@pytest.mark.parametrize("function", [retinex.single_scale, retinex.multi_scale])
def test_the_colour_of_the_light_is_discounted(function):
    bright = PHOTO * 0.7 + 70
    white, orange = as_photo(bright), as_photo(bright * (1, 0.8, 0.55))
    assert np.abs(function(white).astype(int) - function(orange)).mean() < 0.9


def test_colour_restoration_gives_colour_back_to_what_the_retinex_greyed():
    red = as_photo(surface((200, 60, 50)))
    assert np.ptp(retinex.multi_scale(red).mean(axis=(0, 1))) < 0.36
    assert np.subtract(*retinex.colour_restoration(red).mean(axis=(0, 1))[:2]) > 32


def test_the_luminance_retinex_evens_out_light_and_keeps_chromaticity():
    board = np.where((np.indices((240, 320)) // 8).sum(axis=0)[..., None] % 2, (220, 180, 140), (70, 90, 110))
    photo = as_photo(board * np.linspace(0.25, 1, 320)[:, None])
    result = retinex.luminance(photo)
    assert photo[:, -80:].mean() / photo[:, :80].mean() > 2.5
    assert result[:, -80:].mean() / result[:, :80].mean() < 1.6
    assert np.abs(chromaticity(result) - chromaticity(photo))[result.min(axis=2) > 40].max() < 0.0038


def test_the_noise_of_a_blank_wall_is_not_stretched():
    assert retinex.luminance(as_photo(surface((180, 180, 170)))).std(axis=(0, 1)).max() < 1.9


def test_the_small_surround_keeps_a_change_of_material_and_loses_a_soft_shadow():
    values = surface((200, 180, 160), noise=0.5) * (1 - 0.6 * hill((240, 320), (120, 80), 30))[..., None]
    values[:, 240:] *= 0.5
    photo = as_photo(values)
    assert np.ptp(retinex.uniformity(photo)[:, :230]) < 9 < 105 < np.ptp(retinex.uniformity(photo)[:, 235:245])
    edges = retinex.edges(photo)[..., 0] == 0
    assert edges[:, 239:241].all()
    assert not edges[:, :235].any()
    assert not edges[:, 245:].any()


@pytest.mark.parametrize("variant", FUNCTIONS)
@pytest.mark.parametrize("photo", [PHOTO, PHOTO[..., 1], PHOTO.astype(np.uint16) * 257], ids=["rgb", "grey", "deep"])
def test_a_recipe_gives_what_the_function_gives(variant, photo):
    expected, result = FUNCTIONS[variant](photo), unshade.process(photo, alone(variant=variant)).image
    assert (expected.shape, expected.dtype) == (photo.shape, photo.dtype)
    assert np.mean(np.abs(result.astype(int) - expected) > 1) < 0.001


def test_a_large_photo_gets_the_retinex_of_its_own_grainy_pixels():
    large = as_photo(cv2.resize(PHOTO, None, fx=3, fy=3) * np.random.default_rng(0).uniform(0.5, 1, (600, 900, 1)))
    result = unshade.process(large, alone().replace(working_pixels=PHOTO[..., 0].size)).image
    assert np.abs(result.astype(int) - retinex.luminance(large, scales=(45, 240, 750))).mean() < 0.98


def test_a_recipe_sets_the_scales():
    result = unshade.process(PHOTO, alone(variant="single-scale", scales=[15])).image
    assert np.array_equal(result, retinex.single_scale(PHOTO, scale=15))


@pytest.mark.parametrize("settings", [{"scales": []}, {"scales": [0]}, {"variant": "single-scale", "scales": [2, 4]}])
def test_impossible_scales_are_refused(settings):
    with pytest.raises(RecipeError, match="scale"):
        alone(**settings)


def test_floats_are_refused_by_name():
    with pytest.raises(PhotoError, match="float64"):
        retinex.luminance(PHOTO / 255)
