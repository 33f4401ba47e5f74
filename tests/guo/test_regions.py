import numpy as np
import pytest

from unshade.ops.regions import Regions


@pytest.fixture(scope="module")
def stripes():
    """Three noisy stripes, 31, 40 and 29 pixels wide, and a speck in the middle one."""
    image = np.repeat([[200, 60, 60], [60, 160, 60], [40, 40, 60]], [31, 40, 29], axis=0)[None].repeat(60, axis=0)
    image[20:26, 50:56] = 255
    return np.clip(image + np.random.default_rng(0).normal(0, 4, image.shape), 0, 255).astype(np.uint8)


def test_regions_follow_edges_to_the_pixel_and_absorb_specks(stripes):
    regions = Regions.of(stripes)
    assert regions.count == 3
    assert regions.areas[regions.labels[0, [0, 50, 99]]].tolist() == [31 * 60, 40 * 60, 29 * 60]


def test_a_speck_stays_when_small_regions_are_allowed(stripes):
    assert Regions.of(stripes, smallest=20).count == 4


def test_only_touching_regions_share_a_border(stripes):
    regions = Regions.of(stripes)
    left, middle, right = regions.labels[0, [0, 50, 99]]
    assert regions.borders[[left, middle, left], [middle, left, right]].tolist() == [60, 60, 0]


def test_means_and_histograms_are_per_region():
    regions = Regions(np.array([[0, 0, 1], [0, 0, 1]], np.int32))
    values = np.array([[0, 1, 2], [1, 2, 2]])
    assert regions.means(values).tolist() == [1, 2]
    assert regions.histograms(values, 3).tolist() == [[0.25, 0.5, 0.25], [0, 0, 1]]


def test_a_penumbra_does_not_join_light_and_shade():
    ramp = np.interp(np.arange(160), [50, 110], [60, 190]).astype(np.uint8)
    labels = Regions.of(np.broadcast_to(ramp[None, :, None], (40, 160, 3))).labels
    assert labels[20, 0] != labels[20, -1]


@pytest.mark.parametrize("shape", [(1, 1), (3, 17), (33, 16)])
def test_a_flat_photo_is_one_region(shape):
    regions = Regions.of(np.zeros((*shape, 3), np.uint8))
    assert (regions.count, regions.labels.shape) == (1, shape)
