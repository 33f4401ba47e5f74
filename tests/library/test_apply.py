import cv2
import numpy as np

from tests.library.pictures import disc, error, shade, surface
from unshade.apply.gain import apply_gain
from unshade.canvas import Canvas
from unshade.scene import Scene


def relit(pixels, gain, gamma=2.2, **facts):
    canvas = Canvas(pixels.copy(), gamma=gamma)
    apply_gain(canvas, Scene(pixels, gain=np.full((4, 4, 3), gain, np.float32), facts=facts), 1)
    return canvas.pixels


def test_a_hard_edge_leaves_far_less_outline_than_enlarging_would():
    lit = surface(1200, 1600)
    mask = disc(lit.shape)
    canvas = Canvas(shade(lit, mask, blur=1))
    shaded, scene = canvas.pixels.copy(), Scene.of(canvas, 200 * 150)
    scene.gain = (Scene.of(Canvas(lit), 200 * 150).image / scene.image).astype(np.float32)
    enlarged = shaded * cv2.resize(scene.gain, (1600, 1200))
    apply_gain(canvas, scene, 1)
    edge = disc(lit.shape, 0.305) & ~disc(lit.shape, 0.295)
    assert error(canvas.pixels, lit, edge) < 0.5 * error(enlarged, lit, edge)
    assert np.array_equal(canvas.pixels[~disc(lit.shape, 0.33)], shaded[~disc(lit.shape, 0.33)])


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
    scene = Scene.of(Canvas(shaded), 130 * 100)
    scene.gain = (Scene.of(Canvas(lit), 130 * 100).image / scene.image).astype(np.float32)
    results = []
    for rows in (1, len(lit)):
        monkeypatch.setattr("unshade.apply.edges._STRIP_ROWS", rows)
        apply_gain(canvas := Canvas(shaded.copy()), scene, 1)
        results.append(canvas.pixels)
    assert np.array_equal(*results)
    assert error(results[0], lit, disc(lit.shape, 1)) < 2
