"""Repaints a photo at full size from a small field, a strip at a time, so that memory stays near the photo's own."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from unshade.apply.engine import Patch
from unshade.canvas import Canvas
from unshade.ops.arrays import Array
from unshade.ops.scaling import shrink

STRIP_PIXELS = 1 << 17


@dataclass(frozen=True)
class Repaint:
    """The corrector that moves pixels by `strength` of the way to `change(values, field)`."""

    field: Array
    """h×w×n float32, lying as the canvas does."""
    change: Callable[[Array, Array], Array]
    """Gets float32 values from 0 to 1, and the field under them at full size."""
    full_shape: tuple[int, ...]
    strength: float
    margin = 0

    def correct(self, patch: Patch) -> None:
        full = np.iinfo(patch.pixels.dtype).max
        for rows, field in enlarged_strips(self.field, self.full_shape, patch):
            values = patch.pixels[rows] * np.float32(1 / full)
            changed = self.change(values, field)
            if self.strength < 1:
                changed = values + np.float32(self.strength) * (changed - values)
            where = True if patch.valid is None else patch.valid[rows, :, None]
            np.copyto(patch.pixels[rows], changed * full + 0.5, casting="unsafe", where=where)


def paint(canvas: Canvas, colours: Array, cover: Array, strength: float) -> Repaint | None:
    """Lays small `colours` (as from `miniature`) over the canvas as far as `cover` (h×w, 0 to 1) says, if anywhere."""
    if not cover.any():
        return None
    opacity = cover.astype(np.float32)[..., None]
    return Repaint(np.concatenate([colours * opacity, opacity], axis=2), _laid_over, canvas.pixels.shape, strength)


def miniature(canvas: Canvas, shape: tuple[int, ...]) -> Array:
    """The canvas as it is now, in its own colour space, at the working size: h×w×channels float32 from 0 to 1."""
    small = shrink(canvas.pixels, (shape[1], shape[0])).reshape(shape[0], shape[1], -1)
    return np.asarray(small * np.float32(1 / np.iinfo(small.dtype).max))


def enlarged_strips(field: Array, full_shape: tuple[int, ...], patch: Patch) -> Iterator[tuple[slice, Array]]:
    """Strips of the patch: their rows in it, and the h×w×n float32 `field` under them at full size."""
    (height, width), first, last = full_shape[:2], patch.rows.start, patch.rows.stop
    step = max(1, STRIP_PIXELS // width)
    for top in range(first, last, step):
        bottom = min(top + step, last)
        yield slice(top - first, bottom - first), _enlarge(field, slice(top, bottom), height, width)[:, patch.columns]


def _laid_over(values: Array, layer: Array) -> Array:
    return np.asarray(values * (1 - layer[..., -1:]) + layer[..., :-1])


def _enlarge(field: Array, rows: slice, height: int, width: int) -> Array:
    """Those rows of `field` enlarged bilinearly to height×width."""
    if field.shape[:2] == (height, width):
        return field[rows]
    at = np.clip((np.arange(rows.start, rows.stop) + 0.5) * len(field) / height - 0.5, 0, len(field) - 1)
    above = at.astype(int)
    upper, lower = field[above], field[np.minimum(above + 1, len(field) - 1)]
    tall = upper + (at - above).astype(np.float32)[:, None, None] * (lower - upper)
    return np.atleast_3d(np.asarray(cv2.resize(tall, (width, len(at)))))
