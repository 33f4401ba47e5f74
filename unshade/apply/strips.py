"""Repaints a photo at full size from a small field, a strip at a time, so that memory stays near the photo's own."""

from collections.abc import Callable

import cv2
import numpy as np

from unshade.canvas import Canvas
from unshade.ops.arrays import Array
from unshade.ops.scaling import shrink

STRIP_PIXELS = 1 << 17


def repaint(canvas: Canvas, field: Array, change: Callable[[Array, Array], Array], strength: float) -> None:
    """Move the valid pixels by `strength` of the way to `change(values, field)`.

    `field` is h×w×n float32. `change` gets a strip of it at full size, and float32 values from 0 to 1.
    """
    height, width = canvas.pixels.shape[:2]
    full = np.iinfo(canvas.pixels.dtype).max
    step = max(1, STRIP_PIXELS // width)
    for top in range(0, height, step):
        rows = slice(top, min(top + step, height))
        values = canvas.pixels[rows] * np.float32(1 / full)
        changed = change(values, _enlarge(field, rows, height, width))
        if strength < 1:
            changed = values + np.float32(strength) * (changed - values)
        where = True if canvas.valid is None else canvas.valid[rows, :, None]
        np.copyto(canvas.pixels[rows], changed * full + 0.5, casting="unsafe", where=where)


def paint(canvas: Canvas, colours: Array, cover: Array, strength: float) -> bool:
    """Lay small `colours` (as from `miniature`) over the canvas as far as `cover` (h×w, 0 to 1) says, if anywhere."""
    if not cover.any():
        return False
    opacity = cover.astype(np.float32)[..., None]
    field = np.concatenate([colours * opacity, opacity], axis=2)
    repaint(canvas, field, lambda values, layer: values * (1 - layer[..., -1:]) + layer[..., :-1], strength)
    return True


def miniature(canvas: Canvas, shape: tuple[int, ...]) -> Array:
    """The canvas as it is now, in its own colour space, at the working size: h×w×channels float32 from 0 to 1."""
    small = shrink(canvas.pixels, (shape[1], shape[0])).reshape(shape[0], shape[1], -1)
    return np.asarray(small * np.float32(1 / np.iinfo(small.dtype).max))


def _enlarge(field: Array, rows: slice, height: int, width: int) -> Array:
    """Those rows of `field` enlarged bilinearly to height×width."""
    if field.shape[:2] == (height, width):
        return field[rows]
    at = np.clip((np.arange(rows.start, rows.stop) + 0.5) * len(field) / height - 0.5, 0, len(field) - 1)
    above = at.astype(int)
    upper, lower = field[above], field[np.minimum(above + 1, len(field) - 1)]
    tall = upper + (at - above).astype(np.float32)[:, None, None] * (lower - upper)
    return np.atleast_3d(np.asarray(cv2.resize(tall, (width, len(at)))))
