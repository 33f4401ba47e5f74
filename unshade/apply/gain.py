"""Multiplies the full-size pixels by a smaller field of gains, row by row."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from unshade.apply.edges import Edges
from unshade.apply.engine import Corrector, Patch
from unshade.canvas import Canvas
from unshade.ops.arrays import Array, kernel
from unshade.ops.filters import mean_channel
from unshade.ops.scaling import cell_spans, cells_around

_KNEE = 0.95
"""Above this share of white, relit values roll off instead of clipping."""


@dataclass(frozen=True)
class Gain:
    """The correction by which a value v becomes (v + black_offset) × gain − black_offset."""

    field: Array
    """Upright, of any size, ×3 float32: the factor on sRGB values, exactly 1 where a pixel stays."""
    black_offset: float = 0.0
    """In 8-bit levels."""
    guide: Array | None = None
    """The uint8 picture that the field was made for, if at hand. It saves shrinking the canvas again."""

    def fit(self, canvas: Canvas, strength: float) -> Corrector | None:
        return None if (self.field == 1).all() else _FittedGain(self, canvas, strength)


class _FittedGain:
    def __init__(self, correction: Gain, canvas: Canvas, strength: float) -> None:
        gain = canvas.stored(correction.field)
        self._height, self._width, channels = canvas.pixels.shape
        if channels == 1:
            gain = mean_channel(gain)[..., None]
        if (exponent := strength * 2.2 / canvas.gamma) != 1:
            gain = gain ** np.float32(exponent)
        self._gain, self._black_offset = gain, (correction.black_offset / 255) ** (2.2 / canvas.gamma)
        mean = mean_channel(gain)
        self._active = cells_around((np.abs(mean - 1) > 1e-5).view(np.uint8))
        self._edges, self.margin = None, 0
        if self._height > 1.2 * len(gain):
            self._edges = Edges(canvas, mean, self._active, self._black_offset, correction.guide)
            self._active |= self._edges.cells
            self.margin = self._edges.margin

    def correct(self, patch: Patch) -> None:
        pixels, gain, active = patch.pixels, self._gain, self._active
        _, width, channels = pixels.shape
        white = np.float32(np.iinfo(pixels.dtype).max)
        black_offset = np.float32(self._black_offset * white)
        tops, downs = cell_spans(self._height, len(gain), patch.rows)
        lefts, across = cell_spans(self._width, gain.shape[1], patch.columns)
        heights = np.diff(tops)
        room = np.ones((int(heights.max()) + 2, width * channels), np.float32)
        sharpener = self._edges.sharpener(pixels) if self._edges else None
        firsts, lasts = active.argmax(axis=1), active.shape[1] - 1 - cv2.flip(active, 1).argmax(axis=1)
        for row in np.flatnonzero(active.any(axis=1) & (heights > 0)).tolist():
            first, last = firsts[row], lasts[row]
            rows, left, right = slice(tops[row], tops[row + 1]), lefts[first] * channels, lefts[last + 1] * channels
            factors = room[: rows.stop - rows.start]
            _enlarge(gain[row], gain[min(row + 1, len(gain) - 1)], lefts, across, downs[rows], first, last, room)
            if sharpener:
                sharpener.sharpen(factors, row, rows.start, lefts, across, downs[rows])
            if patch.valid is not None:
                factors.reshape(-1, width, channels)[~patch.valid[rows]] = 1
            _multiply(pixels[rows].reshape(factors.shape), factors, left, right, white, black_offset)


@kernel
def _enlarge(
    upper: Array, lower: Array, lefts: Array, across: Array, downs: Array, first: int, last: int, room: Array
) -> None:
    """Fill a row of `room` for each of `downs`, in the cells `first` to `last`, between two rows of gains.

    Its last two rows are spare.
    """
    columns, channels = upper.shape
    top, fall = room[-2], room[-1]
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
            room[y, i] = top[i] + fall[i] * downs[y]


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
