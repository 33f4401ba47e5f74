import cv2
import numpy as np
import pytest

from unshade.ops.boxes import covering


@pytest.mark.parametrize("shape", [(1, 1), (1, 300), (300, 1), (61, 83)])
@pytest.mark.parametrize("share", [0, 0.1, 0.6, 1])
def test_small_boxes_hold_each_pixel_of_a_mask_once(shape, share):
    noise = cv2.blur(np.random.default_rng(0).random(shape), (7, 7))
    mask = (noise <= np.quantile(noise, share)) & (share > 0)
    covered, places = np.zeros(shape, int), np.arange(mask.size).reshape(shape)
    for kept, seen, within in covering(mask, 2, 100):
        covered[kept] += 1
        assert covered[kept].size <= 100
        assert np.array_equal(places[seen][within], places[kept])
    assert covered.max() == (share > 0)
    assert covered[mask].all()


def test_spots_share_a_box_only_where_their_margins_would_cost_more():
    mask = np.zeros((50, 50), bool)
    mask[10, 10] = mask[10, 12] = mask[40, 30] = True
    assert [box[:2] for box in covering(mask, 2, 2500)] == [
        (np.s_[10:11, 10:13], np.s_[8:13, 8:15]),
        (np.s_[40:41, 30:31], np.s_[38:43, 28:33]),
    ]
