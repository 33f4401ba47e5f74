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
    edges: Array
    """How much of an edge runs through each cell."""
    sides: list[Array]
    """How much each cell counts as shadow, and as lit."""

    @classmethod
    def of(cls, image: Array, probability: Array, shape: tuple[int, ...]) -> "Steps":
        image, shadow = (resized(each, (shape[1], shape[0])) for each in (image, probability))
        sides = [0.9 * cv2.erode(each, square(3)) + 0.1 * each + 1e-3 for each in (shadow, 1 - shadow)]
        return cls(_across(np.log(image + np.float32(255 * BLACK_OFFSET)), sides), local_range(shadow, 3), sides)

    def after(self, log_gain: Array) -> Array:
        """The step that a log gain of any size leaves."""
        return np.asarray(self.before + self.across(resized(log_gain, self.edges.shape[::-1])))

    def across(self, field: Array) -> Array:
        """Three planes on the lit side, less the same in the shadow."""
        return _across(field, self.sides)


def _across(field: Array, sides: list[Array]) -> Array:
    inner, outer = (scaled(cv2.blur(scaled(field, side), _ACROSS), 1 / cv2.blur(side, _ACROSS)) for side in sides)
    return np.asarray(outer - inner)
