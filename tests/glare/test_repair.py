"""The steps around the network, given known highlights."""

import cv2
import numpy as np
import pytest

from tests.support.glossy import balls
from unshade.apply.engine import apply
from unshade.apply.repair import Repair
from unshade.canvas import Canvas
from unshade.despecular.glare.fill import fill_burnt
from unshade.despecular.glare.find import highlights
from unshade.despecular.glare.sheen import is_vivid_on_black, with_sheen
from unshade.ops.scaling import shrink

RED, BLUE = (180, 30, 30), (30, 40, 170)


def repair(canvas, before, after):
    return apply(canvas, [(Repair(before, after), 1)])


def test_unclipped_glare_is_subtracted_and_the_texture_under_it_stays():
    surface = np.random.default_rng(0).integers(40, 160, (32, 32, 3), np.uint8)
    result = fill_burnt(surface + 30, np.full(surface.shape, 30, np.float32), np.ones((32, 32), bool))
    assert np.array_equal(result, surface)


def test_a_burnt_spot_is_filled_from_its_own_material_and_not_its_neighbour():
    surface = np.full((48, 48, 3), RED, np.uint8)
    surface[:, 30:] = BLUE
    found = np.zeros((48, 48), bool)
    found[18:30, 18:30] = True
    photo = np.where(found[..., None], np.uint8(255), surface)
    too_little = (photo - surface.astype(np.float32)) * 0.8
    assert np.abs(fill_burnt(photo, too_little, found)[18:30, 18:28] - np.array(RED)).max() <= 5


def test_a_photo_that_is_burnt_all_over_has_nothing_to_fill_from():
    white = np.full((20, 20, 3), 255, np.uint8)
    assert (fill_burnt(white, np.full(white.shape, 100, np.float32), np.ones((20, 20), bool)) == 155).all()


def test_specks_finer_than_the_working_copy_go_without_a_dark_ring():
    surface = np.full((240, 240, 3), RED, np.uint8)
    photo = surface.copy()
    for top, left in np.random.default_rng(0).integers(60, 180, (25, 2)):
        photo[top : top + 4, left : left + 4] = 250
    canvas = Canvas(photo.copy())
    assert repair(canvas, shrink(photo, (40, 40)), shrink(surface, (40, 40)))
    error = canvas.pixels.astype(int) - surface
    assert error.min() >= -7
    assert (error**2).sum() < 0.0058 * ((photo.astype(int) - surface) ** 2).sum()


def test_fine_texture_under_a_faint_sheen_stays():
    surface = np.array(RED, np.uint8) + np.random.default_rng(0).integers(0, 20, (120, 120, 1), np.uint8)
    canvas = Canvas(surface + 4)
    repair(canvas, shrink(surface + 4, (20, 20)), shrink(surface, (20, 20)))
    assert canvas.pixels[..., 1].std() > 0.87 * surface[..., 1].std()
    assert canvas.pixels.mean() == pytest.approx(surface.mean(), abs=0.033)


def test_a_grey_photo_is_repaired():
    glossy, matt = balls(320)[..., [1, 1, 1]], balls(320, gloss=0)[..., [1, 1, 1]]
    canvas = Canvas(np.ascontiguousarray(glossy[..., :1]))
    repair(canvas, glossy, matt)
    assert np.abs(canvas.pixels.astype(int) - matt).max() <= 1


@pytest.mark.parametrize("gamma", [1, 1.8])
def test_a_photo_in_a_wider_colour_space_gets_the_same_surface(gamma):
    to_wide = np.array([[0.63, 0.33, 0.04], [0.07, 0.92, 0.01], [0.02, 0.09, 0.89]]).T

    def stored(srgb):
        return (((srgb / 255) ** 2.2 @ to_wide) ** (1 / gamma) * 65535).round().astype(np.uint16)

    def to_srgb(wide):
        return (
            (((wide / 65535) ** gamma @ np.linalg.inv(to_wide)).clip(0, 1) ** (1 / 2.2) * 255).round().astype(np.uint8)
        )

    glossy, matt = balls(320), balls(320, gloss=0)
    canvas = Canvas(stored(glossy), gamma=gamma, to_srgb=to_srgb)
    repair(canvas, glossy, matt)
    assert cv2.absdiff(to_srgb(canvas.pixels), matt).max() <= 1


def test_no_repair_is_no_change():
    photo = balls(64)
    assert not repair(Canvas(photo), photo, photo.copy())


def two_spots(first, second, side):
    chance = np.zeros((80, 80), np.float32)
    chance[10 : 10 + side, 10 : 10 + side], chance[60:64, 60:64] = first, second
    return np.random.default_rng(0).integers(100, 110, (80, 80, 3), np.uint8), chance


def test_a_doubtful_highlight_counts_only_in_a_photo_with_plenty_of_sure_glare():
    assert not highlights(*two_spots(0.99, 0.6, side=4), 0.9)[62, 62]
    assert highlights(*two_spots(0.99, 0.6, side=4), 0.9)[12, 12]
    assert highlights(*two_spots(0.99, 0.6, side=40), 0.9)[62, 62]


def test_a_lone_hard_edged_patch_is_paint_but_a_host_of_them_is_glitter():
    photo, _ = two_spots(0, 0, side=0)
    chance = np.zeros((80, 80), np.float32)
    photo[4:8, 4:8], chance[4:8, 4:8] = 255, 0.99
    assert not highlights(photo, chance, 0.9).any()
    assert highlights(np.tile(photo, (4, 4, 1)), np.tile(chance, (4, 4)), 0.9)[5, 5]


def test_nothing_on_a_perfectly_even_colour_is_a_highlight():
    _, chance = two_spots(0.99, 0.99, side=4)
    assert not highlights(np.full((80, 80, 3), RED, np.uint8), chance, 0.9).any()


def test_sheen_is_measured_against_the_same_material_and_white_print_is_spared():
    photo = np.full((100, 100, 3), (120, 10, 10), np.uint8)
    photo[20:32, 20:32] += 40
    photo[60:72, 60:72] = 200
    sheen = with_sheen(photo, np.zeros(photo.shape, np.float32))
    assert sheen[23:29, 23:29] == pytest.approx(40, abs=3)
    assert not sheen[62:70, 62:70].any()


def test_only_vivid_things_on_black_are_judged_by_colour_alone():
    studio = cv2.subtract(balls(320), (25, 25, 25))
    assert is_vivid_on_black(studio)
    assert not is_vivid_on_black(studio[..., [1, 1, 1]])
    assert not is_vivid_on_black(np.zeros_like(studio))
    studio[:60, :100] = 200
    assert not is_vivid_on_black(studio)
