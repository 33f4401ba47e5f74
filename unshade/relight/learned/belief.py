"""How far each detected shadow is believed. Every step is continuous, so that noise cannot tip a decision."""

from typing import NamedTuple

import cv2
import numpy as np

from unshade.ops.arrays import Array
from unshade.ops.filters import grow, mean_channel, pieces, ramp, square
from unshade.ops.scaling import resized
from unshade.relight.learned.steps import Steps
from unshade.stages import Detection

_CELL = 4
"""Shadows are judged in cells of this many working pixels."""
_DOUBTED, _BELIEVED = 0.88, 0.97
"""The probabilities, at a shadow's surest spot, between which it goes from being left to being relit in full."""
_THING, _SHADE = 0.65, 0.85
"""The same for each part of a shadow. Below them, it is as often a dark thing that touches the shadow."""
_MOST_DOUBT = 3
"""With this many times the doubt about the photo that `certainty` allows, nothing is relit."""
_BLACK, _LEGIBLE = 4, 9
"""The levels between which a shadow begins to hold something that could be brought back."""
_OPEN, _CLOSED = 0.4, 0.6
"""The shares of a shadow's step in brightness which, once closed, mean that it is left, and that it is relit."""
_THIN = 3
"""The first estimate is too coarse to close a shadow that is only so many cells wide."""
_FAINTEST = 0.015
"""A smaller step in log brightness is no shadow."""
_PENUMBRA = 11
"""How wide a square of cells around a shadow's pixel may change."""


class Belief(NamedTuple):
    """Each is 0 to 1, for each cell."""

    detected: Array
    black: Array
    """Believed, but holding nothing that could be brought back."""
    relit: Array
    """A shadow is believed all over as far as it is at its surest spot."""

    @classmethod
    def of(cls, image: Array, detection: Detection, certainty: float) -> "Belief":
        height, width = detection.mask.shape
        size = -(-width // _CELL), -(-height // _CELL)

        def greatest(field: Array) -> Array:
            return cv2.resize(cv2.dilate(field, square(_CELL)), size, interpolation=cv2.INTER_NEAREST_EXACT)

        seeds = ramp(greatest(cv2.blur(detection.probability, (3, 3))), _DOUBTED, _BELIEVED)
        if detection.prediction:
            doubt = (1 - detection.prediction.has_shadow) / (1 - certainty + 1e-6)
            seeds *= np.float32(np.clip((_MOST_DOUBT - doubt) / (_MOST_DOUBT - 1), 0, 1))
        if detection.vouched is not None:
            seeds = np.maximum(seeds, greatest(detection.vouched.astype(np.float32)))
        probability = greatest(detection.probability)
        brightness = resized(image, size).max(axis=2)
        legible = ramp(cv2.erode(brightness, square(5)), _BLACK, _LEGIBLE)
        relit = _flooded(seeds * legible, ramp(probability, _THING, _SHADE))
        return cls(ramp(probability, 0.2, 0.5), np.maximum(seeds - relit, 0), relit)

    def borne_out(self, steps: Steps, log_gain: Array, vouched: Array | None) -> "Belief":
        """Without the shadows whose step the network's first estimate, `log_gain`, leaves open.

        Those are mostly openings and unlit sides, beside which nothing of their kind is lit. To lift them makes fog.
        """
        _, shadows = pieces(grow(self.relit > 0, 1))

        def along_edge(field: Array) -> Array:
            return np.bincount(shadows.ravel(), (field * steps.edges).ravel())

        step = mean_channel(steps.before)
        lifted = step - mean_channel(steps.after(log_gain))
        # An unlit side that the network leaves alone must not count against the shadow that it touches.
        weight, before = np.maximum(lifted, 0), along_edge(step)
        closed = ramp(along_edge(weight * lifted) / np.maximum(along_edge(weight * step), 1e-6), _OPEN, _CLOSED)
        length = along_edge(np.ones_like(self.relit)) + 1
        width = 4 * np.bincount(shadows.ravel(), self.detected.ravel()) / length
        closed = np.maximum(closed, 1 - ramp(width, _THIN, 2 * _THIN))
        if vouched is not None:
            closed[shadows[resized(vouched.astype(np.float32), shadows.shape[::-1]) > 0.5]] = 1
        darker = ramp(before / length, _FAINTEST, 2 * _FAINTEST)
        return self._replace(relit=self.relit * (closed * darker).astype(np.float32)[shadows])

    def reach(self) -> Array:
        """The share of the gain that applies in each cell: all of it in believed shadows and their penumbras."""
        return cv2.blur(cv2.dilate(self.relit, square(_PENUMBRA)), (5, 5))


def _flooded(seeds: Array, ceiling: Array) -> Array:
    """Morphological reconstruction: `seeds` spread as far, and as high, as `ceiling` lets them."""
    while not np.array_equal(grown := np.minimum(cv2.dilate(seeds, square(3)), ceiling), seeds):
        seeds = grown
    return seeds
