import numpy as np
import pytest

import unshade
from tests.bhattacharyya.pictures import as_photo, glossy, hill, surface
from unshade import Recipe, RecipeError, models, retinex
from unshade.despecular.wavefront import colouring, growth, seeds
from unshade.settings.bhattacharyya import Wavefront

SHAPE = (200, 200)
RADIUS = np.hypot(*(np.indices(SHAPE) - 100))
PEAK = np.array([100 * 200 + 100])
OPEN = np.zeros(SHAPE, bool)
CONE = 0.5 + 0.5 * np.maximum(1 - RADIUS / 14, 0)


def alone(**settings):
    return Recipe.preset("bhattacharyya").replace(despecular=Wavefront(**settings)).only(["despecular"])


def test_seeds_are_bright_and_pale():
    colours = np.array([[(255, 255, 255), (245, 215, 205), (255, 0, 0), (120, 120, 120), (90, 60, 50)]], np.uint8)
    found = seeds.candidates(colours, seeds.load_mask(models.locate(Wavefront())))
    assert found.tolist() == [[True, True, False, False, False]]


def test_each_patch_of_seeds_has_one_peak_and_the_highest_comes_first():
    height = np.array([[1, 3, 2, 9, 5, 7]], np.uint8)
    assert seeds.peaks(np.array([[1, 1, 1, 0, 1, 1]], bool), height).tolist() == [5, 1]


def test_the_wavefront_stops_where_the_mountain_meets_the_plain():
    found = growth.grow(CONE, OPEN, PEAK, Wavefront())
    assert found[RADIUS < 13].all()
    assert not found[RADIUS > 14].any()


def test_the_wavefront_is_cut_short_unless_it_skips_the_noise_line():
    spiked = np.where(RADIUS < 1.1, 1, CONE * 0.9)
    assert growth.grow(spiked, OPEN, PEAK, Wavefront(noise=0)).sum() <= 16
    assert growth.grow(spiked, OPEN, PEAK, Wavefront())[RADIUS < 13].all()


def test_the_wavefront_does_not_cross_a_material_boundary():
    wall = OPEN.copy()
    wall[:, 105] = True
    found = growth.grow(CONE, wall, PEAK, Wavefront())
    assert found[100, 89:105].all()
    assert not found[:, 105:].any()


def test_a_wavefront_that_is_walled_in_or_too_large_is_no_highlight():
    assert not growth.grow(CONE, RADIUS > 8, PEAK, Wavefront()).any()
    assert not growth.grow(CONE, OPEN, PEAK, Wavefront(largest=0.005)).any()


def test_edge_specks_of_up_to_four_pixels_inside_a_highlight_are_cleared():
    edges = OPEN.copy()
    edges[95:97, 95:97] = edges[104, 100:105] = edges[5, 5] = True
    cleared = colouring.clear_specks((RADIUS < 14) & ~edges, edges, 4)
    assert np.argwhere(cleared & edges).tolist() == [[95, 95], [95, 96], [96, 95], [96, 96]]


def test_a_highlight_whose_rim_is_mostly_edge_is_dropped():
    disc, ring = RADIUS < 14, (RADIUS >= 14) & (RADIUS < 17)
    columns = np.arange(200)
    assert not colouring.on_the_plain(disc, ring & (columns < 112), 0.4).any()
    assert np.array_equal(colouring.on_the_plain(disc, ring & (columns < 95), 0.4), disc)


def test_colour_comes_from_the_matte_side_and_never_from_across_an_edge():
    values, highlight, edges = np.full((20, 30, 1), 0.4, np.float32), *np.zeros((2, 20, 30), bool)
    highlight[5:15, 10:20] = edges[:, 20] = True
    values[highlight], values[:, 20:] = 1, 0
    coloured, where = colouring.colour_inwards(values, highlight, edges)
    assert np.allclose(coloured[:, :20], 0.4)
    assert not coloured[:, 20:].any()
    assert np.array_equal(where, highlight)


def test_a_highlight_with_no_matte_neighbour_is_not_coloured():
    coloured, where = colouring.colour_inwards(CONE[..., None].astype(np.float32), RADIUS < 9, RADIUS >= 9)
    assert np.allclose(coloured[..., 0], CONE)
    assert not where.any()


def test_without_the_retinex_only_the_highlight_changes():
    photo = glossy()
    result = unshade.process(photo, alone(retinex=False))
    assert result.highlights[112:128, 152:168].all()
    assert result.image[..., 1].max() < 82 < 200 < photo[..., 1].max()
    assert np.array_equal(result.image[~result.highlights], photo[~result.highlights])


def test_with_the_retinex_everything_else_is_the_luminance_retinex():
    photo = glossy()
    result, expected = unshade.process(photo, alone()), retinex.luminance(photo)
    assert np.array_equal(result.image[~result.highlights], expected[~result.highlights])
    assert result.image[120, 160, 1] < expected[120, 160, 1] - 176


def test_a_white_label_is_not_glare():
    values = surface((150, 70, 60)) + 5 * hill((240, 320), (120, 160), 9)[..., None]
    values[105:135, 145:175] += (95, 175, 185)
    photo = as_photo(values)
    assert np.array_equal(unshade.process(photo, alone(retinex=False)).image, photo)


def test_a_model_that_is_no_seed_mask_is_named(tmp_path):
    np.savez(tmp_path / "small.npz", mask=np.ones((4, 4)))
    with pytest.raises(RecipeError, match=r"small\.npz"):
        unshade.process(glossy(), alone(model=str(tmp_path / "small.npz")))
