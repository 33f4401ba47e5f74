"""Carries a repair of the working copy over to the full-size pixels.

Merely subtracting the enlarged repair would leave a sharp highlight's core and darken a ring around it. So each pixel
takes a multiple of the repair, by how far its own weakest channel stands above the restored surface's: glare finer than
the working copy goes, and the surface between its specks stays.
"""

import cv2
import numpy as np

from unshade.arrays import Array, kernel
from unshade.canvas import Canvas
from unshade.scaling import cell_spans, cells_around, shrink

_TEXTURE = 12 / 255
"""Under glare weaker than this, fine detail is taken for the surface's own."""
_MOST = 8.0
"""The largest multiple of the repair that a pixel takes."""


def lift_repair(canvas: Canvas, before: Array, after: Array, strength: float) -> bool:
    """Change the canvas as uint8 sRGB `before` was changed into `after`, and say whether there was any change."""
    changed = cv2.transform(cv2.absdiff(before, after), np.ones((1, 3))) > 0
    if not changed.any():
        return False
    cells = np.argwhere(cells_around(changed.view(np.uint8)))
    rows, columns = map(cell_spans, canvas.pixels.shape, changed.shape)
    fields = np.dstack(_in_canvas_values(canvas, before, after))
    top = float(np.iinfo(canvas.pixels.dtype).max)
    _repair(canvas.pixels, canvas.valid, fields, cells, *rows, *columns, top, float(strength))
    return True


def _in_canvas_values(canvas: Canvas, before: Array, after: Array) -> tuple[Array, Array]:
    """Both pictures as float32 from 0 to 1, with the canvas's channels, primaries and gamma."""
    before, after = before / np.float32(255), after / np.float32(255)
    if canvas.to_srgb is not None:
        return _in_other_space(canvas, before**2.2, after**2.2)
    if canvas.pixels.shape[2] == 1:
        return before.mean(axis=2), after.mean(axis=2)
    return before, after


def _in_other_space(canvas: Canvas, before: Array, after: Array) -> tuple[Array, Array]:
    """In linear light one RGB space is a matrix away from another, and the pixels around the repair show which."""
    height, width = before.shape[:2]
    small = shrink(canvas.pixels, (width, height)).reshape(height, width, -1)
    own = small / np.float32(np.iinfo(small.dtype).max)
    near = cv2.dilate((before != after).any(axis=2).astype(np.uint8), np.ones((9, 9), np.uint8)) > 0
    if canvas.valid is not None:
        near &= shrink(canvas.valid.astype(np.uint8) * 255, (width, height)) == 255
    matrix = np.linalg.lstsq(before[near], own[near] ** canvas.gamma, rcond=1e-3)[0]
    kept = ((after @ matrix).clip(0) + 1e-4) / ((before @ matrix).clip(0) + 1e-4)
    return own, (own * np.minimum(kept, 1) ** (1 / canvas.gamma)).astype(np.float32)


@kernel
def _repair(
    pixels: Array,
    valid: Array | None,
    fields: Array,
    cells: Array,
    tops: Array,
    downs: Array,
    lefts: Array,
    rights: Array,
    white: float,
    strength: float,
) -> None:
    here = np.empty(fields.shape[2], np.float32)
    for cell in range(len(cells)):
        row, column = cells[cell, 0], cells[cell, 1]
        below, beside = min(row + 1, fields.shape[0] - 1), min(column + 1, fields.shape[1] - 1)
        for y in range(tops[row], tops[row + 1]):
            for x in range(lefts[column], lefts[column + 1]):
                if valid is not None and not valid[y, x]:
                    continue
                for i in range(len(here)):
                    upper = fields[row, column, i] + rights[x] * (fields[row, beside, i] - fields[row, column, i])
                    lower = fields[below, column, i] + rights[x] * (fields[below, beside, i] - fields[below, column, i])
                    here[i] = upper + downs[y] * (lower - upper)
                _repair_pixel(pixels, y, x, here, white, strength)


@kernel
def _repair_pixel(pixels: Array, y: int, x: int, here: Array, white: float, strength: float) -> None:
    """`here` is the working copy's colour at this place, before the repair and then after it."""
    channels = pixels.shape[2]
    weak = 0
    for channel in range(1, channels):
        if here[channels + channel] < here[channels + weak]:
            weak = channel
    glare = here[weak] - here[channels + weak]
    detail = pixels[y, x, weak] / white - here[weak]
    multiple = min(max(1 + detail * glare / (glare**2 + _TEXTURE**2), 0.0), _MOST)
    # The more glare a pixel held, the less its own colour is worth beside the restored surface's.
    burnt = min(max((multiple * glare - 0.2) / 0.3, 0.0), 1.0)
    for channel in range(channels):
        value, surface = pixels[y, x, channel] / white, here[channels + channel]
        restored = max(value - multiple * (here[channel] - surface), min(value, surface) - _TEXTURE, 0.0)
        restored = min(restored + burnt * (surface - restored), value)
        pixels[y, x, channel] = (value + strength * (restored - value)) * white + 0.5
