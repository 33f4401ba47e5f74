"""Closed-form matting (Levin, Lischinski and Weiss, 2008) in the penumbra alone.

The predicted gain says how wide each penumbra is and roughly how it falls off. The solver then moves that outline onto
the photo's own edges. Without it, as where a user drew the mask, a band around the mask's edge is left to the solver.
"""

import cv2
import numpy as np

from unshade.matte.solver import solve
from unshade.ops.arrays import Array
from unshade.ops.filters import grow, halve, local_range, ramp, resize_like, spread, square
from unshade.settings.shadows import Guided
from unshade.stages import Detection, Matte
from unshade.working_copy import WorkingCopy

_STEEP = 0.06
"""The least rise of the matte over three pixels at an edge."""
_UNLIKELY = 0.4


def study(photo: WorkingCopy, detection: Detection, settings: Guided) -> Matte:
    mask, prediction = detection.mask, detection.prediction
    if prediction is None:
        return Matte(_within_band(photo.image, mask, settings.band))
    if detection.probability.max() <= _UNLIKELY:
        return Matte(np.zeros(photo.shape, np.float32))
    blocked = _predicted_outline(detection.probability, prediction.log_gain)
    # Print and features have stronger edges than any shadow, and would be drawn into the matte.
    if max(prediction.is_page, prediction.is_portrait) < 0.5:
        # A wide penumbra has no edge to move to.
        blocked = _snap(photo.image, blocked, grow(local_range(blocked, 3) > _STEEP, 2), firmness=0.05)
    if detection.vouched is not None:
        drawn = grow(detection.vouched, settings.band)
        blocked = np.where(drawn, _within_band(photo.image, mask, settings.band), blocked)
    return Matte(blocked)


def _within_band(image: Array, mask: Array, band: int) -> Array:
    return _snap(image, mask.astype(np.float32), grow(mask, band) & grow(~mask, band), firmness=1e-4)


def _snap(image: Array, outline: Array, band: Array, firmness: float) -> Array:
    """Solve for the matte in `band`, where it is held to `outline` with that `firmness`."""
    if not band.any():
        return outline
    weights = np.where(band, np.float32(firmness), np.float32(np.inf))
    return solve(image, outline, weights, epsilon=1e-4, guess=outline, tolerance=0.008)


def _predicted_outline(probability: Array, log_gain: Array) -> Array:
    """The light that each pixel lacks, as a share of what the nearest umbra lacks."""
    lacking = 1 - np.exp(-np.maximum(log_gain, 0))
    small, sure = halve(lacking), ramp(halve(probability), _UNLIKELY, 0.9)
    region = np.minimum(3 * cv2.blur(cv2.dilate(sure, square(9)), (13, 13)), 1)
    deepest = cv2.dilate(cv2.blur(small, (3, 3)), square(7))
    umbra = spread(small, sure * ramp(small / (deepest + 1e-3), 0.7, 0.95), finest=2, enough=0.05)
    return ramp(lacking * resize_like(region / (umbra + np.float32(0.01)), lacking), 0.03, 0.9)
