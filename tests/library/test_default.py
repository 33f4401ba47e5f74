"""The whole default pipeline, with its shipped weights, on pictures that it was not trained on."""

import cv2
import numpy as np
import pytest
from skimage import data

import unshade
from tests.library.pictures import error, shade
from tests.support import demo, surveys

SAMPLES = demo.samples()


@pytest.mark.parametrize(("name", "most_left"), [("wall.jpg", 0.118), ("path.jpg", 0.155), ("page.jpg", 0.033)])
def test_most_of_a_shadow_goes(name, most_left):
    shaded, lit = SAMPLES[name]
    result = unshade.process(shaded)
    assert error(result.image, lit) < most_left * error(shaded, lit)
    assert result.confidence > 0.5


def test_the_mask_is_where_the_shadow_is():
    shaded, lit = SAMPLES["wall.jpg"]
    truth, found = shaded.sum(axis=2) < 0.8 * lit.sum(axis=2), unshade.process(shaded).mask
    assert (truth & found).sum() > 0.969 * (truth | found).sum()


@pytest.mark.parametrize(("dtype", "scale"), [(np.uint8, 1), (np.uint16, 257)])
def test_a_grey_photo_is_relit_at_its_own_depth(dtype, scale):
    shaded, lit = (cv2.cvtColor(each, cv2.COLOR_RGB2GRAY).astype(dtype) * scale for each in SAMPLES["wall.jpg"])
    result = unshade.process(shaded).image
    assert (result.dtype, result.shape) == (dtype, lit.shape)
    assert error(result, lit) < 0.215 * error(shaded, lit)


@pytest.mark.parametrize("name", ["chelsea", "checkerboard", "hubble_deep_field", "rocket"])
def test_a_picture_without_a_cast_shadow_keeps_every_pixel(name):
    image = getattr(data, name)()
    assert np.array_equal(unshade.process(image).image, image)


@pytest.mark.parametrize(
    ("crop", "most_left"),
    [(surveys.TREE_ON_ROAD, 0.12), (surveys.TREES_ON_LAWN, 0.031), (surveys.BARN, 0.31), (surveys.DARK_ROOF, 0.41)],
)
def test_a_real_shadow_takes_the_colour_of_the_lit_ground(crop, most_left):
    photo, ((shadow, lit),) = crop.read(), crop.pairs

    def gap(image):
        return np.abs(image[shadow].mean(axis=(0, 1)) - photo[lit].mean(axis=(0, 1))).sum()

    assert gap(unshade.process(photo).image) < most_left * gap(photo)


@pytest.mark.parametrize("crop", [surveys.DARK_ROOF, *surveys.UNSHADED])
def test_a_dark_roof_water_and_fields_stay(crop):
    photo = crop.read()
    assert error(unshade.process(photo).image, photo, *crop.keep) < 0.5


def test_noise_of_one_level_hardly_changes_a_result():
    photo = surveys.BARN.read()
    noisy = (photo + np.random.default_rng(0).integers(-1, 2, photo.shape)).clip(0, 255).astype(np.uint8)
    assert error(unshade.process(noisy).image, unshade.process(photo).image) < 1.04


def test_a_frame_full_of_small_shadows_gets_a_closer_look():
    crops = [each.read() for each in surveys.SHADED[:4]]
    frame = np.vstack([np.hstack(crops[row:] + crops[:row]) for row in range(4)])
    closely, once = (
        unshade.process(each).mask for each in (frame, cv2.resize(frame, (640, 480), interpolation=cv2.INTER_AREA))
    )
    alone = np.hstack([unshade.process(each).mask for each in crops])
    once = cv2.resize(once.astype(np.uint8), frame.shape[1::-1]) > 0
    assert np.mean(closely[:360] != alone) < 0.78 * np.mean(once[:360] != alone)


def test_a_shadow_across_a_face_is_lifted():
    face = cv2.resize(data.astronaut()[20:220, 125:325], None, fx=2, fy=2, interpolation=cv2.INTER_CUBIC)
    band = np.zeros(face.shape[:2], bool)
    band[205:275, 125:275] = True
    shaded = shade(face, band, blur=4, left=np.float32([0.6, 0.52, 0.52]))
    assert error(unshade.process(shaded).image, face, band) < 0.31 * error(shaded, face, band)
