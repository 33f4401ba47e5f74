"""Carries a repair of the working copy over to the full-size pixels.

Merely subtracting the enlarged repair would leave a sharp highlight's core and darken a ring around it. So each pixel
takes a multiple of the repair, by how far its own weakest channel stands above the restored surface's: glare finer than
the working copy goes, and the surface between its specks stays.
"""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from unshade.apply.engine import Corrector, Patch
from unshade.canvas import Canvas
from unshade.ops.arrays import Array, kernel
from unshade.ops.scaling import cell_spans, cells_around

Colour = tuple[Any, Any, Any]
"""Three float32 values. A tuple stays in registers."""
_NONE, _HALF, _ONE = np.array([0, 0.5, 1], np.float32)
_TEXTURE = np.float32(12 / 255)
"""Under glare weaker than this, fine detail is taken for the surface's own."""
_MOST = np.float32(8)
"""The largest multiple of the repair that a pixel takes."""


@dataclass(frozen=True)
class Repair:
    """The correction that changes a photo as its working copy `before` was changed into `after`."""

    before: Array
    after: Array

    def fit(self, canvas: Canvas, strength: float) -> Corrector | None:
        before, after = canvas.stored(self.before), canvas.stored(self.after)
        changed = cv2.transform(cv2.absdiff(before, after), np.ones((1, 3))) > 0
        if not changed.any():
            return None
        cells = np.flatnonzero(cells_around(changed.view(np.uint8)))
        before, after = (_in_canvas_values(canvas, each) for each in (before, after))
        return _FittedRepair(before, after, cells, canvas.pixels.shape, strength)


@dataclass(frozen=True)
class _FittedRepair:
    before: Array
    after: Array
    cells: Array
    full_shape: tuple[int, ...]
    strength: float
    margin = 0

    def correct(self, patch: Patch) -> None:
        rows, columns = map(cell_spans, self.full_shape, self.before.shape, (patch.rows, patch.columns))
        white, strength = np.float32(np.iinfo(patch.pixels.dtype).max), np.float32(self.strength)
        _repair(patch.pixels, patch.valid, self.before, self.after, self.cells, *rows, *columns, white, strength)


def _in_canvas_values(canvas: Canvas, picture: Array) -> Array:
    """As float32 from 0 to 1, with the canvas's channels and gamma."""
    values = (picture / np.float32(255)) ** np.float32(2.2 / canvas.gamma)
    return np.asarray(values.mean(axis=2, keepdims=True) if canvas.pixels.shape[2] == 1 else values)


@kernel
def _repair(
    pixels: Array,
    valid: Array | None,
    before: Array,
    after: Array,
    cells: Array,
    tops: Array,
    downs: Array,
    lefts: Array,
    rights: Array,
    white: Any,
    strength: Any,
) -> None:
    rows, columns, channels = before.shape
    # A grey photo's one channel stands in for all three.
    green, blue = channels // 2, channels - 1
    for cell in cells:
        row, column = divmod(cell, columns)
        below, beside = min(row + 1, rows - 1), min(column + 1, columns - 1)
        for y in range(tops[row], tops[row + 1]):
            down = downs[y]
            was = _between_rows(before, row, below, column, down), _between_rows(before, row, below, beside, down)
            now = _between_rows(after, row, below, column, down), _between_rows(after, row, below, beside, down)
            for x in range(np.uint64(lefts[column]), np.uint64(lefts[column + 1])):
                if valid is not None and not valid[y, x]:
                    continue
                pixel = pixels[y, x, 0] / white, pixels[y, x, green] / white, pixels[y, x, blue] / white
                restored = _restored(pixel, _mix(was[0], was[1], rights[x]), _mix(now[0], now[1], rights[x]))
                r, g, b = _mix(pixel, restored, strength)
                pixels[y, x, 0], pixels[y, x, green] = np.int32(r * white + _HALF), np.int32(g * white + _HALF)
                pixels[y, x, blue] = np.int32(b * white + _HALF)


@kernel
def _between_rows(field: Array, upper: int, lower: int, column: int, share: Any) -> Colour:
    green, blue = field.shape[2] // 2, field.shape[2] - 1
    start = field[upper, column, 0], field[upper, column, green], field[upper, column, blue]
    return _mix(start, (field[lower, column, 0], field[lower, column, green], field[lower, column, blue]), share)


@kernel
def _mix(a: Colour, b: Colour, share: Any) -> Colour:
    return a[0] + (b[0] - a[0]) * share, a[1] + (b[1] - a[1]) * share, a[2] + (b[2] - a[2]) * share


@kernel
def _restored(pixel: Colour, seen: Colour, surface: Colour) -> Colour:
    """`seen` and `surface` are the working copy's colour at this place, before the repair and after it."""
    weakest, glare, detail = surface[0], seen[0] - surface[0], pixel[0] - seen[0]
    if surface[1] < weakest:
        weakest, glare, detail = surface[1], seen[1] - surface[1], pixel[1] - seen[1]
    if surface[2] < weakest:
        glare, detail = seen[2] - surface[2], pixel[2] - seen[2]
    multiple = min(max(_ONE + detail * glare / (glare * glare + _TEXTURE * _TEXTURE), _NONE), _MOST)
    # The more glare a pixel held, the less its own colour is worth beside the restored surface's.
    burnt = min(max((multiple * glare - np.float32(0.2)) / np.float32(0.3), _NONE), _ONE)

    def channel(value: Any, seen: Any, surface: Any) -> Any:
        restored = max(value - multiple * (seen - surface), min(value, surface) - _TEXTURE, _NONE)
        return min(restored + burnt * (surface - restored), value)

    red, green = channel(pixel[0], seen[0], surface[0]), channel(pixel[1], seen[1], surface[1])
    return red, green, channel(pixel[2], seen[2], surface[2])
