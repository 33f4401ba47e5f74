"""The step in colour across the shadows' edges, which relighting should close. All is at the size of a belief."""

from typing import NamedTuple

import cv2
import numpy as np

from unshade.ops.arrays import Array
from unshade.ops.filters import local_range, scaled, square
from unshade.ops.scaling import resized
from unshade.relight.learned.passes import BLACK_OFFSET

_ACROSS = (7, 7)


class Steps(NamedTuple):
    before: Array
    """The log colour on the lit side less that in the shadow, for red, green and blue."""
    after: Array
    edges: Array
    """How much of an edge runs through each cell."""

    @classmethod
    def of(cls, image: Array, probability: Array, log_gain: Array, shape: tuple[int, ...]) -> "Steps":
        image, shadow, log_gain = (resized(each, (shape[1], shape[0])) for each in (image, probability, log_gain))
        sides = [0.9 * cv2.erode(each, square(3)) + 0.1 * each + 1e-3 for each in (shadow, 1 - shadow)]

        def across(field: Array) -> Array:
            inner, outer = (
                scaled(cv2.blur(scaled(field, side), _ACROSS), 1 / cv2.blur(side, _ACROSS)) for side in sides
            )
            return np.asarray(outer - inner)

        before = across(np.log(image + np.float32(255 * BLACK_OFFSET)))
        return cls(before, before + across(log_gain), local_range(shadow, 3))
