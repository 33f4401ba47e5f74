"""Covers a mask with boxes, for work that is costly and needed only there."""

import math
from collections.abc import Iterable, Iterator

import numpy as np

from unshade.ops.arrays import Array
from unshade.ops.filters import box_around

Box = tuple[slice, ...]


def covering(mask: Array, margin: int, largest: int) -> Iterator[tuple[Box, Box, Box]]:
    """Boxes that do not overlap, hold all of the bool `mask` and little else, and have at most the area `largest`.

    Each comes as itself, as itself with a `margin`, and as its place within that.
    """
    for kept in _cut(mask, 0, 0, margin, largest) if mask.any() else ():
        seen = tuple(slice(max(each.start - margin, 0), each.stop + margin) for each in kept)
        yield kept, seen, tuple(slice(a.start - b.start, a.stop - b.start) for a, b in zip(kept, seen, strict=True))


def times(box: Iterable[slice], factor: int) -> Box:
    return tuple(slice(each.start * factor, each.stop * factor) for each in box)


def _cut(mask: Array, top: int, left: int, margin: int, largest: int) -> Iterator[Box]:
    """Cut in two where that saves most, for as long as it saves anything."""
    rows, columns = box_around(mask, 0)
    mask, top, left = mask[rows, columns], top + rows.start, left + columns.start
    height, width = mask.shape
    (by_rows, row), (by_columns, column) = _best_cut(mask, margin), _best_cut(mask.T, margin)
    if min(by_rows, by_columns) >= (height + 2 * margin) * (width + 2 * margin):
        if (parts := math.ceil(mask.size / largest)) == 1:
            yield slice(top, top + height), slice(left, left + width)
            return
        by_rows, by_columns = width, height
        row, column = (max(length * (parts // 2) // parts, 1) for length in mask.shape)
    if by_rows <= by_columns:
        yield from _cut(mask[:row], top, left, margin, largest)
        yield from _cut(mask[row:], top + row, left, margin, largest)
    else:
        yield from _cut(mask[:, :column], top, left, margin, largest)
        yield from _cut(mask[:, column:], top, left + column, margin, largest)


def _best_cut(mask: Array, margin: int) -> tuple[float, int]:
    """The least area, with margins, of the boxes above and below a cut between rows; and the first row below it."""
    if len(mask) < 2:
        return math.inf, 0
    areas = _areas(mask, margin)[:-1] + _areas(mask[::-1], margin)[-2::-1]
    return float(areas.min()), int(areas.argmin()) + 1


def _areas(mask: Array, margin: int) -> Array:
    """Of the boxes around the first row, which holds something, around the first two, and so on."""
    held, width = mask.any(axis=1), mask.shape[1]
    left, right = (np.minimum.accumulate(np.where(held, each.argmax(axis=1), width)) for each in (mask, mask[:, ::-1]))
    heights = np.maximum.accumulate(held * np.arange(1, len(mask) + 1))
    return np.asarray((heights + 2 * margin) * (width - left - right + 2 * margin))
