"""Print is what is thin and darker than the paper beside it."""

import cv2
import numpy as np

from unshade.ops.arrays import Array
from unshade.ops.filters import grow, halve, mean_channel, resize_like, spread, square

_THICKEST = 11
"""In working pixels."""
_LEAST_WORDS = 200


def erased(image: Array, scale: float = 1) -> Array:
    """The picture without its print, however faint. Paper, pictures and tinted boxes stay."""
    return cv2.morphologyEx(cv2.GaussianBlur(image, (3, 3), 0.6), cv2.MORPH_CLOSE, square(round(_THICKEST * scale) | 1))


def ground(image: Array) -> Array:
    """The erased picture as float32. Erasing keeps the peaks of the noise, which a deep shadow's gain would show."""
    blank = erased(image)
    peaks = halve(blank).astype(np.float32) - halve(image)
    is_bare = np.abs(mean_channel(peaks)) < 4 + 0.02 * mean_channel(halve(blank).astype(np.float32))
    noise = resize_like(spread(peaks, is_bare.astype(np.float32), finest=3), blank)
    return np.asarray(np.maximum(blank - noise, 1))


def fills(image: Array) -> bool:
    """Whether the photo is mostly text: many small dark marks, with bare ground between them."""
    grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
    percent = cv2.divide(grey, erased(grey), scale=100)
    ink = percent < 75
    between = ~grow(ink, 2)
    if np.count_nonzero(between & (percent < 92)) >= 0.05 * np.count_nonzero(between):
        return False
    _, _, widths, heights, sizes = cv2.connectedComponentsWithStats(ink.view(np.uint8))[2][1:].T
    thickness = np.minimum(widths, heights)
    is_word = (sizes >= 8) & (thickness >= 3) & (thickness <= 20)
    return bool(is_word.sum() >= _LEAST_WORDS and sizes[is_word].sum() > 0.6 * sizes.sum())


def is_light_on_dark(image: Array) -> bool:
    grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
    marks = grey.astype(np.int16) - cv2.medianBlur(grey, 2 * _THICKEST + 1)
    return bool((marks > 30).mean() > 2 * (marks < -30).mean() + 0.001)
