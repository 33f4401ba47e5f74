"""Between a photo's full size and a small copy of it."""

import cv2
import numpy as np

from unshade.ops.arrays import Array, kernel

_BAND = 48
"""Rows of the small copy that are made at a time, so that their way stays in the cache."""


def shrink(image: Array, size: tuple[int, int]) -> Array:
    """Average `image` (uint8 or uint16, up to 4 channels) down to `size`: width, height. OpenCV takes far longer."""
    if image.shape[1::-1] == size:
        return image
    rows, (width, height) = np.ascontiguousarray(image), size
    bands = (_averaged(rows, height, top, min(top + _BAND, height)) for top in range(0, height, _BAND))
    return np.concatenate([cv2.transpose(_averaged(cv2.transpose(band), width, 0, width)) for band in bands])


def resized(field: Array, size: tuple[int, int]) -> Array:
    """Averaged down, or interpolated up, to `size`: width, height."""
    return cv2.resize(field, size, interpolation=cv2.INTER_AREA if size[0] < field.shape[1] else cv2.INTER_LINEAR)


def cell_spans(full: int, small: int, part: slice) -> tuple[Array, Array]:
    """Along one axis: the first full-size pixel of each cell, and each full-size pixel's way across its cell.

    A cell lies between pixels of the small copy, and is named by the first of them. Only `part` of the axis is
    described, and pixels are counted from its start, so the cells outside it are empty.
    """
    places = ((np.arange(part.start, part.stop) + 0.5) * small / full - 0.5).clip(0, small - 1)
    cell = places.astype(np.int64)
    return np.searchsorted(cell, np.arange(small + 1)), (places - cell).astype(np.float32)


def cells_around(small_pixels: Array) -> Array:
    """Each cell takes the greatest of the four pixels at its corners."""
    return cv2.dilate(small_pixels, np.ones((2, 2), np.uint8), anchor=(0, 0))


def _averaged(image: Array, height: int, top: int, bottom: int) -> Array:
    """The rows `top` to `bottom` of `image` as it is when averaged down to `height`."""
    rows = image.reshape(len(image), -1)
    means = np.empty((bottom - top, rows.shape[1]), image.dtype)
    _average_rows(rows, height, top, means, np.zeros(rows.shape[1], np.float32))
    return means.reshape(-1, *image.shape[1:])


@kernel
def _average_rows(rows: Array, few: int, top: int, means: Array, totals: Array) -> None:
    # Counted in parts that divide both heights, a row is `few` long and a mean `many`.
    many = len(rows)
    for mean in range(len(means)):
        start, end = (top + mean) * many, (top + mean + 1) * many
        last = (end - 1) // few
        # Memory delivers several rows at once faster than one after another.
        for row in range(start // few, last + 1, 4):
            second, third, fourth = min(row + 1, last), min(row + 2, last), min(row + 3, last)
            a, b = _overlap(row, few, start, end), _overlap(row + 1, few, start, end)
            c, d = _overlap(row + 2, few, start, end), _overlap(row + 3, few, start, end)
            for i in range(len(totals)):
                upper = a * np.float32(rows[row, i]) + b * np.float32(rows[second, i])
                totals[i] += upper + c * np.float32(rows[third, i]) + d * np.float32(rows[fourth, i])
        for i in range(len(totals)):
            means[mean, i], totals[i] = np.int32(totals[i] + np.float32(0.5)), 0


@kernel
def _overlap(row: int, length: int, start: int, end: int) -> np.float32:
    """The share of the span from `start` to `end` that the row covers."""
    return np.float32(max(min((row + 1) * length, end) - max(row * length, start), 0) / (end - start))
