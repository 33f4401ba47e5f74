"""Closed-form matting (Levin, Lischinski and Weiss, 2008) in the penumbra alone.

The predicted gain says how wide each penumbra is and roughly how it falls off. The solver then moves that outline onto
the photo's own edges. Without it, as with a user's masks, a band around the mask's edge is left to the solver.
"""

import cv2
import numpy as np

from unshade.matte.solver import solve
from unshade.ops.arrays import Array
from unshade.ops.filters import grow, halve, local_range, pieces, ramp, resize_like, spread, square
from unshade.settings.shadows import Guided
from unshade.stages import Detection, Matte
from unshade.working_copy import WorkingCopy

_UNLIKELY = 0.25
"""A photo that is less likely to have a cast shadow is not worth a matte."""
_SURE = 0.9
_LEAST_SURE_PIXELS = 12
_FAINTEST = 0.04
"""A share of the light that is too small to be part of a shadow."""
_STEEP = 0.06
"""The least rise of the matte over three pixels at an edge."""


def study(photo: WorkingCopy, detection: Detection, settings: Guided) -> Matte:
    mask, prediction = detection.mask, detection.prediction
    if prediction is None or detection.vouched is not None:
        band = grow(mask, settings.band) & grow(~mask, settings.band)
        return Matte(_snap(photo.image, mask.astype(np.float32), band, firmness=1e-4))
    if prediction.has_shadow < _UNLIKELY:
        return Matte(np.zeros(photo.shape, np.float32))
    outline = _predicted_outline(detection.probability, prediction.log_gain)
    if max(prediction.is_page, prediction.is_portrait) > 0.5:
        # Print and features have stronger edges than any shadow, and would be drawn into the matte.
        return Matte(outline)
    # A wide penumbra has no edge to move to.
    steep = local_range(outline, 3) > _STEEP
    return Matte(_snap(photo.image, outline, grow(steep, 2), firmness=0.05))


def _snap(image: Array, outline: Array, band: Array, firmness: float) -> Array:
    """Solve for the matte in `band`, where it is held to `outline` with that `firmness`."""
    if not band.any():
        return outline
    weights = np.where(band, np.float32(firmness), np.float32(np.inf))
    return solve(image, outline, weights, epsilon=1e-4, guess=outline, tolerance=0.008)


def _predicted_outline(probability: Array, log_gain: Array) -> Array:
    """The light that each pixel lacks, as a share of what the nearest umbra lacks."""
    lacking = 1 - np.exp(-np.maximum(log_gain, 0))
    small, sure = halve(lacking), halve(probability) > _SURE
    count, labels = pieces(small > _FAINTEST)
    kept = np.bincount(labels[sure], minlength=count) >= _LEAST_SURE_PIXELS
    kept[0] = False
    region = grow(kept[labels], 1)
    deepest = cv2.dilate(cv2.blur(small, (3, 3)), square(7))
    umbra = spread(small, (sure & region) * ramp(small / (deepest + 1e-3), 0.7, 0.95), finest=2, enough=0.05)
    return ramp(lacking * resize_like(region / (umbra + np.float32(1e-3)), lacking), 0.03, 0.9)
