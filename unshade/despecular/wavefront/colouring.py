"""Colours highlights inwards from their matte surroundings, and never from a material boundary (§3.5)."""

import cv2
import numpy as np

from unshade.ops.arrays import Array, kernel


def clear_specks(highlights: Array, edges: Array, largest: int) -> Array:
    """`highlights` with the clusters of up to `largest` edge pixels that they enclose. All are h×w bool."""
    count, holes, stats, _ = cv2.connectedComponentsWithStats((~highlights).astype(np.uint8), connectivity=4)
    speck = (stats[:, cv2.CC_STAT_AREA] <= largest) & (np.bincount(holes[edges], minlength=count) > 0)
    return np.asarray(highlights | speck[np.asarray(holes, int)])


def on_the_plain(highlights: Array, edges: Array, least: float) -> Array:
    """Those `highlights` of whose surroundings at least the share `least` is matte, and no material boundary.

    The thesis colours from any matte pixel. But a front that is mostly walled in has found a bright material, such
    as teeth, and would paint it all with the colour that one gap in the wall lets through.
    """
    count, labels = cv2.connectedComponents(highlights.astype(np.uint8))
    beside = cv2.dilate(labels.astype(np.float32), np.ones((3, 3), np.uint8)).astype(np.int32)
    around, matte = (np.bincount(beside[where], minlength=count) for where in (~highlights, ~highlights & ~edges))
    return np.asarray(highlights & (matte >= least * around)[np.asarray(labels, int)])


def colour_inwards(values: Array, highlights: Array, edges: Array) -> tuple[Array, Array]:
    """`values` (h×w×channels float32) with the highlights coloured, and where they were.

    Ring by ring, each pixel takes the mean of those of its eight neighbours that are matte or already coloured.
    A highlight that borders on nothing but `edges` stays as it is.
    """
    coloured = np.pad(values, ((1, 1), (1, 1), (0, 0)))
    known = np.pad(~highlights & ~edges, 1)
    _peel(coloured, known, np.ascontiguousarray(np.argwhere(highlights) + 1))
    return coloured[1:-1, 1:-1], highlights & known[1:-1, 1:-1]


@kernel
def _peel(values: Array, known: Array, pending: Array) -> None:
    while len(pending):
        on_rim = np.zeros(len(pending), np.bool_)
        for index, (row, column) in enumerate(pending):
            on_rim[index] = _take_mean(values, known, row, column)
        if not on_rim.any():
            return
        for row, column in pending[on_rim]:
            known[row, column] = True
        pending = pending[~on_rim]


@kernel
def _take_mean(values: Array, known: Array, row: int, column: int) -> bool:
    # A diagonal neighbour alone may lie across a thin boundary.
    if not (known[row - 1, column] or known[row + 1, column] or known[row, column - 1] or known[row, column + 1]):
        return False
    for channel in range(values.shape[2]):
        total, count = 0.0, 0
        for y in range(row - 1, row + 2):
            for x in range(column - 1, column + 2):
                if known[y, x]:
                    total += values[y, x, channel]
                    count += 1
        values[row, column, channel] = total / count
    return True
