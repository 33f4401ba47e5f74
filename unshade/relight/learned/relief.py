"""Strengthens a relit shadow's own texture until it matches that of the lit ground beside it.

Shade flattens gravel, grass and snow, which then look like fog. The network's last passes see too little of the lit
side to tell by how much. Shor and Lischinski (2008) likewise match the contrast across a shadow's edge.
"""

import cv2
import numpy as np

from unshade.ops.arrays import Array
from unshade.ops.filters import mean_channel, ramp, resize_like, spread
from unshade.ops.scaling import resized
from unshade.relight.learned.passes import LOGARITHMS
from unshade.relight.learned.steps import Steps

_FINEST, _COARSEST = 0.6, (19, 19)
"""The blurs between which texture lies. Anything finer is mostly noise."""
_MOST = 2.5
_ALIKE = 0.15
"""The two sides of an edge are one material if so little of a step in log brightness is left."""
_OUTLINE = 3
"""Contrast of this many times the texture around it is a thing's outline, which would get a halo."""


def added_log_gain(image: Array, log_gain: Array, steps: Steps) -> Array:
    """`log_gain` is in brightness alone, and has the size of the uint8 `image`."""
    relit, size = mean_channel(cv2.LUT(image, LOGARITHMS)) + log_gain, steps.edges.shape[::-1]
    band = cv2.GaussianBlur(relit, (0, 0), _FINEST) - cv2.stackBlur(relit, _COARSEST)
    texture, level, depth = (resized(each, size) for each in (np.abs(band), relit, log_gain))
    texture = np.log(texture + np.float32(0.004))
    lacking, left, _ = cv2.split(steps.across(cv2.merge([texture, level, level])))
    factor = np.exp(spread(lacking, steps.edges * np.exp(-np.square(left / _ALIKE)), finest=3, enough=0.04))
    amount = (np.clip(factor, 1, _MOST) - 1) * cv2.blur(steps.sides[0], (3, 3)) * ramp(depth, 0.05, 0.25)
    limit = resize_like(_OUTLINE * np.exp(cv2.blur(texture, (7, 7))), band)
    return np.asarray(resize_like(amount, band) * np.clip(band, -limit, limit))
