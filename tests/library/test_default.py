"""The whole default pipeline, with its shipped weights, on pictures that it was not trained on."""

import cv2
import numpy as np
import pytest
from skimage import data

import unshade
from tests.library.pictures import error
from tests.support import demo

SAMPLES = demo.samples()


@pytest.mark.parametrize(("name", "most_left"), [("wall.jpg", 0.3), ("path.jpg", 0.35), ("page.jpg", 0.3)])
def test_most_of_a_shadow_goes(name, most_left):
    shaded, lit = SAMPLES[name]
    result = unshade.process(shaded)
    assert error(result.image, lit) < most_left * error(shaded, lit)
    assert result.confidence > 0.5


def test_the_mask_is_where_the_shadow_is():
    shaded, lit = SAMPLES["wall.jpg"]
    truth, found = shaded.sum(axis=2) < 0.8 * lit.sum(axis=2), unshade.process(shaded).mask
    assert (truth & found).sum() > 0.8 * (truth | found).sum()


@pytest.mark.parametrize(("dtype", "scale"), [(np.uint8, 1), (np.uint16, 257)])
def test_a_grey_photo_is_relit_at_its_own_depth(dtype, scale):
    shaded, lit = (cv2.cvtColor(each, cv2.COLOR_RGB2GRAY).astype(dtype) * scale for each in SAMPLES["wall.jpg"])
    result = unshade.process(shaded).image
    assert (result.dtype, result.shape) == (dtype, lit.shape)
    assert error(result, lit) < 0.35 * error(shaded, lit)


@pytest.mark.parametrize("name", ["chelsea", "checkerboard", "hubble_deep_field", "rocket"])
def test_a_picture_without_a_cast_shadow_keeps_every_pixel(name):
    image = getattr(data, name)()
    assert np.array_equal(unshade.process(image).image, image)
