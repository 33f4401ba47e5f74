"""Carrying a repair of the working copy over to the full-size pixels."""

import numpy as np
import pytest

from tests.support.glossy import balls
from unshade.apply.engine import apply
from unshade.apply.repair import Repair
from unshade.canvas import Canvas
from unshade.ops.scaling import shrink

RED = (180, 30, 30)


def repair(canvas, before, after):
    return apply(canvas, [(Repair(before, after), 1)])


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
def test_a_photo_with_another_gamma_gets_the_same_surface(gamma):
    glossy, matt = balls(320), balls(320, gloss=0)
    canvas = Canvas(((glossy / 255) ** (2.2 / gamma) * 65535).round().astype(np.uint16), gamma=gamma)
    repair(canvas, glossy, matt)
    assert np.abs((canvas.pixels / 65535) ** (gamma / 2.2) * 255 - matt).max() <= 1


def test_no_repair_is_no_change():
    photo = balls(64)
    assert not repair(Canvas(photo), photo, photo.copy())
