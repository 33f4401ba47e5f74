import cv2
import numpy as np
import pytest
from skimage import morphology

from unshade.matte.constraints import choose, thin
from unshade.settings.guo import ClosedForm


@pytest.fixture(scope="module")
def half():
    return np.indices((120, 200))[1] < 100


@pytest.mark.parametrize("iterations", [1, 4, 50])
def test_thinning_is_scikit_images(iterations):
    blobs = cv2.GaussianBlur(np.random.default_rng(0).normal(size=(70, 90)), (0, 0), 5) > 0
    np.testing.assert_array_equal(thin(blobs, iterations), morphology.thin(blobs, iterations))


def test_thinned_constraints_are_few_and_keep_off_the_edge(half):
    held = choose(half, ClosedForm())
    assert 0 < held.sum() < 200
    assert not held[:, 96:].any()


def test_the_band_frees_only_the_pixels_near_the_edge(half):
    held = choose(half, ClosedForm(constraints="band", band=7))
    np.testing.assert_array_equal(held, np.indices(half.shape)[1] < 93)


@pytest.mark.parametrize(("kind", "far_share"), [("uniform", 0.5), ("distance", 0.75)])
def test_random_constraints_take_a_tenth_and_repeat(half, kind, far_share):
    held = choose(half, ClosedForm(constraints=kind))
    assert held.sum() == held[half].sum() == pytest.approx(0.1 * half.sum(), rel=0.1)
    assert held[:, :50].sum() / held.sum() == pytest.approx(far_share, abs=0.05)
    np.testing.assert_array_equal(held, choose(half, ClosedForm(constraints=kind)))
