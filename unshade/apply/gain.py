"""Lifts a small field of gains to full size, and applies it to the original pixels, row by row."""

from typing import Any

import cv2
import numpy as np

from unshade.apply.edges import Edges
from unshade.canvas import Canvas
from unshade.ops.arrays import Array, kernel
from unshade.ops.filters import mean_channel
from unshade.ops.scaling import cell_spans, cells_around
from unshade.scene import Scene

_KNEE = 0.95
"""Above this share of white, relit values roll off instead of clipping."""


def apply_gain(canvas: Canvas, scene: Scene, strength: float) -> bool:
    """Multiply the canvas by `scene.gain`, and say whether there was any.

    With a `black_offset` among the scene's facts, a value v becomes (v + black_offset) × gain − black_offset.
    """
    if scene.gain is None or (scene.gain == 1).all():
        return False
    pixels, gain = canvas.pixels, scene.gain
    height, width, channels = pixels.shape
    if channels == 1:
        gain = mean_channel(gain)[..., None]
    if (exponent := strength * 2.2 / canvas.gamma) != 1:
        gain = gain ** np.float32(exponent)
    black_offset = (scene.facts.get("black_offset", 0) / 255) ** (2.2 / canvas.gamma)
    white = np.float32(np.iinfo(pixels.dtype).max)
    mean = mean_channel(gain)
    active = cells_around((np.abs(mean - 1) > 1e-5).view(np.uint8))
    edges = Edges(canvas, scene, mean, active, black_offset) if height > 1.2 * len(gain) else None
    if edges:
        active |= edges.cells
    (tops, downs), (lefts, across) = cell_spans(height, len(gain)), cell_spans(width, gain.shape[1])
    room = np.ones((int(np.diff(tops).max()), width * channels), np.float32)
    firsts, lasts = active.argmax(axis=1), active.shape[1] - 1 - cv2.flip(active, 1).argmax(axis=1)
    for row in np.flatnonzero(active.any(axis=1)).tolist():
        first, last = firsts[row], lasts[row]
        rows, left, right = slice(tops[row], tops[row + 1]), lefts[first] * channels, lefts[last + 1] * channels
        factors = room[: rows.stop - rows.start]
        _enlarge(gain[row], gain[min(row + 1, len(gain) - 1)], lefts, across, downs[rows], first, last, factors)
        if edges:
            edges.sharpen(factors, row, rows.start, lefts, across, downs[rows])
        if canvas.valid is not None:
            factors.reshape(-1, width, channels)[~canvas.valid[rows]] = 1
        _multiply(pixels[rows].reshape(factors.shape), factors, left, right, white, np.float32(black_offset * white))
    return True


@kernel
def _enlarge(
    upper: Array, lower: Array, lefts: Array, across: Array, downs: Array, first: int, last: int, factors: Array
) -> None:
    """Fill `factors` in the cells `first` to `last`, between two rows of gains."""
    columns, channels = upper.shape
    top, fall = np.empty(factors.shape[1], np.float32), np.empty(factors.shape[1], np.float32)
    for column in range(first, last + 1):
        following = min(column + 1, columns - 1)
        for channel in range(channels):
            start, drop = upper[column, channel], lower[column, channel] - upper[column, channel]
            rise = upper[following, channel] - start
            twist = lower[following, channel] - upper[following, channel] - drop
            for x in range(np.uint64(lefts[column]), np.uint64(lefts[column + 1])):
                at = x * np.uint64(channels) + np.uint64(channel)
                top[at], fall[at] = start + rise * across[x], drop + twist * across[x]
    for y in range(len(downs)):
        for i in range(np.uint64(lefts[first] * channels), np.uint64(lefts[last + 1] * channels)):
            factors[y, i] = top[i] + fall[i] * downs[y]


@kernel
def _multiply(values: Array, factors: Array, left: int, right: int, white: Any, black_offset: Any) -> None:
    for y in range(len(values)):
        for at in range(np.uint64(left), np.uint64(right)):
            value = np.float32(values[y, at])
            relit = max((value + black_offset) * factors[y, at] - black_offset, np.float32(0))
            knee = max(value, white * np.float32(_KNEE))
            over, room = max(relit - knee, np.float32(0)), white - knee
            rolled = min(relit, knee) + over * room / (over + room + np.float32(1e-3))
            values[y, at] = np.int32(rolled + np.float32(0.5))
