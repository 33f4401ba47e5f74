import cv2
import numpy as np
import pytest

from tests.library.pictures import disc, error, shade, surface
from unshade.apply.engine import apply
from unshade.apply.gain import Gain
from unshade.canvas import Canvas
from unshade.working_copy import WorkingCopy


def relit(pixels, gain, gamma=2.2, black_offset=0):
    canvas = Canvas(pixels.copy(), gamma=gamma)
    apply(canvas, [(Gain(np.full((4, 4, 3), gain, np.float32), black_offset), 1)])
    return canvas.pixels


def true_gain(shaded, lit, pixels):
    dark, bright = (WorkingCopy.of(Canvas(each), pixels).image for each in (shaded, lit))
    return Gain((bright / dark).astype(np.float32))


def test_a_hard_edge_leaves_far_less_outline_than_enlarging_would():
    lit = surface(1200, 1600)
    shaded = shade(lit, disc(lit.shape), blur=1)
    gain = true_gain(shaded, lit, 200 * 150)
    enlarged = shaded * cv2.resize(gain.field, (1600, 1200))
    apply(canvas := Canvas(shaded.copy()), [(gain, 1)])
    edge = disc(lit.shape, 0.305) & ~disc(lit.shape, 0.295)
    assert error(canvas.pixels, lit, edge) < 0.5 * error(enlarged, lit, edge)
    assert np.array_equal(canvas.pixels[~disc(lit.shape, 0.33)], shaded[~disc(lit.shape, 0.33)])


def test_flecks_of_sun_leave_far_less_pattern_than_enlarging_would():
    lit = surface(600, 800, grain=1)
    leaves = cv2.GaussianBlur(np.random.default_rng(0).normal(size=lit.shape[:2]), (0, 0), 4) > 0
    shaded = shade(lit, leaves, blur=2.5)
    gain = true_gain(shaded, lit, 200 * 150)
    enlarged = shaded * cv2.resize(gain.field, (800, 600))
    apply(canvas := Canvas(shaded.copy()), [(gain, 1)])
    everywhere = np.ones_like(leaves)
    assert error(canvas.pixels, lit, everywhere) < 0.3 * error(enlarged, lit, everywhere)


def test_bright_values_roll_off_instead_of_clipping():
    row = relit(np.tile(np.arange(100, 200, 10, dtype=np.uint8)[None, :, None], (4, 1, 3)), 2)[0, :, 0]
    assert list(row[:3]) == [200, 220, 240]
    assert row[2] < row[3] < row[4] < 255


def test_sixteen_bits_keep_their_precision():
    assert (relit(np.full((8, 8, 1), 10001, np.uint16), 2) == 20002).all()


def test_a_linear_photo_gets_the_same_light():
    assert (relit(np.full((8, 8, 3), 1000, np.uint16), 2, gamma=1) == round(1000 * 2**2.2)).all()


def test_a_black_offset_adds_light_without_multiplying_it():
    assert (relit(np.full((8, 8, 3), 10, np.uint8), 2, black_offset=30) == 50).all()


def test_an_edge_is_read_from_pixels_that_are_not_yet_relit(monkeypatch):
    lit = surface(600, 800)
    shaded = shade(lit, disc(lit.shape, 0.55), blur=1)
    gain = true_gain(shaded, lit, 130 * 100)
    results = []
    for rows in (1, len(lit)):
        monkeypatch.setattr("unshade.apply.edges._STRIP_ROWS", rows)
        apply(canvas := Canvas(shaded.copy()), [(gain, 1)])
        results.append(canvas.pixels)
    assert np.array_equal(*results)
    assert error(results[0], lit, disc(lit.shape, 1)) < 2


@pytest.mark.parametrize("pixels", [100 * 75, 301 * 226, 400 * 300])
def test_a_field_of_any_size_fits_a_photo_on_its_side(pixels):
    lit = surface()
    shaded = shade(lit, np.roll(disc(lit.shape), 70, 1))
    canvas = Canvas(np.ascontiguousarray(np.rot90(shaded)), orientation=6)
    apply(canvas, [(true_gain(shaded, lit, pixels), 1)])
    assert error(canvas.upright(canvas.pixels), lit) < 0.02 * error(shaded, lit)
