"""Smooth fields on the working copy: averaging with weights, and filling in from where something is known."""

import cv2
import numpy as np

from unshade.ops.arrays import Array


def mean_channel(field: Array) -> Array:
    """h×w from h×w×c. NumPy's own mean is ten times slower over a short last axis."""
    return cv2.transform(field, np.full((1, field.shape[2]), 1 / field.shape[2]))


def scaled(field: Array, weight: Array) -> Array:
    """h×w×3 times h×w."""
    return cv2.multiply(field, cv2.merge([weight] * 3))


def ramp(field: Array, low: float, high: float) -> Array:
    """0 up to `low`, 1 from `high` on, and straight between."""
    return np.asarray(np.clip((field - np.float32(low)) * np.float32(1 / (high - low)), 0, 1))


def square(side: int) -> Array:
    return np.ones((side, side), np.uint8)


def local_range(field: Array, side: int) -> Array:
    """The greatest value less the least, in a square around each pixel."""
    return cv2.morphologyEx(field, cv2.MORPH_GRADIENT, square(side))


def intricacy(shadow: Array) -> float:
    """0 for a few large shapes, as in most photos, rising to 1 for many small ones, as seen from the air.

    Small shadows are those that a coarse view is unsure of, so a probability of a few percent counts.
    """
    suspected = shadow / (shadow + np.float32(0.03) * (1 - shadow))
    return float(ramp(local_range(suspected, 3).sum() / 2 / shadow.size**0.5, 8, 11))


def grow(mask: Array, radius: int) -> Array:
    return cv2.dilate(mask.view(np.uint8), square(2 * radius + 1)).view(bool)


def box_around(mask: Array, margin: int) -> tuple[slice, slice]:
    """The rows and columns that hold the mask and a margin around it."""
    x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
    return np.s_[max(y - margin, 0) : y + height + margin, max(x - margin, 0) : x + width + margin]


def pieces(mask: Array, connectivity: int = 8) -> tuple[int, Array]:
    """How many labels there are, and each pixel's: 0 outside the mask, and one for each connected piece of it."""
    return cv2.connectedComponents(mask.view(np.uint8), connectivity=connectivity)


def spread(values: Array, weight: Array, *, finest: int = 1, enough: float = 0.1) -> Array:
    """The weighted mean of `values` (h×w or h×w×3) near each pixel, reaching as far as it takes to find weight.

    It averages over at least about 2^`finest` pixels. A mean weight of `enough` counts as much as all beyond.
    """
    planes = cv2.split(values)
    levels = [cv2.merge([*(plane * weight for plane in planes), weight])]
    while max(levels[-1].shape[:2]) > 1:
        levels.append(cv2.pyrDown(levels[-1]))
    mean = levels[-1][..., :-1] / (levels[-1][..., -1:] + np.float32(1e-20))
    for level in levels[-2 : finest - 1 : -1]:
        wider = cv2.pyrUp(mean, dstsize=level.shape[1::-1]).reshape(*level.shape[:2], -1)
        mean = (level[..., :-1] + np.float32(enough) * wider) / (level[..., -1:] + np.float32(enough))
    for level in levels[min(finest, len(levels) - 1) - 1 :: -1]:
        mean = cv2.pyrUp(mean, dstsize=level.shape[1::-1])
    return np.asarray(mean.reshape(values.shape))


def halve(field: Array) -> Array:
    return cv2.resize(field, (field.shape[1] // 2, field.shape[0] // 2), interpolation=cv2.INTER_LINEAR)


def resize_like(field: Array, other: Array) -> Array:
    return cv2.resize(field, other.shape[1::-1])
