import cv2
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tests.photo.samples import seeded
from unshade.ops.scaling import shrink

SIDES = st.integers(1, 60).flatmap(lambda full: st.tuples(st.just(full), st.integers(1, full)))


@seeded
@given(SIDES, SIDES, st.sampled_from([(), (3,), (4,)]), st.sampled_from([np.uint8, np.uint16]))
def test_shrinking_averages_over_areas(heights, widths, channels, dtype):
    image = np.random.default_rng(0).integers(0, np.iinfo(dtype).max, (heights[0], widths[0], *channels), dtype)
    size = widths[1], heights[1]
    exact = cv2.resize(image.astype(np.float64), size, interpolation=cv2.INTER_AREA)
    assert np.abs(shrink(image, size) - exact).max() < 1.1
    assert (shrink(np.full_like(image, np.iinfo(dtype).max), size) == np.iinfo(dtype).max).all()
