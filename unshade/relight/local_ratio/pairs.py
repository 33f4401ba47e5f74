"""Pairs of patches on either side of the shadows' edges, each just clear of the penumbra."""

from dataclasses import dataclass

import cv2
import numpy as np

from unshade.ops.arrays import Array, kernel
from unshade.ops.filters import square

_PATCH = 7
_LONGEST_WALK = 40
_MOST_PAIRS = 2000
_CLEARANCE = 4
"""Steps beyond where the matte levels off: the light near a shadow is still a little dim."""


@dataclass
class Pairs:
    """One row per pair."""

    places: Array
    """n×2: the row and column on the edge."""
    inner: Array
    """n×2: the row and column of the patch inside."""
    shaded: Array
    """n×3: the mean colour inside."""
    lit: Array
    cover: Array
    """n×2: the mean matte inside and outside."""

    @classmethod
    def find(cls, image: Array, matte: Array) -> "Pairs":
        inside = (matte > 0.5).view(np.uint8)
        found = np.flatnonzero(inside > cv2.erode(inside, square(3)))
        spacing = len(found) // _MOST_PAIRS + 1
        places = np.column_stack(np.divmod(found[::spacing], matte.shape[1]))
        cover, colour = cv2.blur(matte, (_PATCH, _PATCH)), cv2.boxFilter(image, cv2.CV_32F, (_PATCH, _PATCH))
        inner, outer = (tuple(_walk(cover, places, sign).T) for sign in (1, -1))
        return cls(
            places, np.column_stack(inner), colour[inner], colour[outer], np.column_stack([cover[inner], cover[outer]])
        )

    @property
    def contrast(self) -> Array:
        """How much more of the light is blocked inside than outside."""
        return np.asarray(np.maximum(self.cover[:, 0] - self.cover[:, 1], 0))

    def votes(self, black_offset: float) -> Array:
        """n×3: the log gain of the umbra, by equation 15 of Guo, Dai and Hoiem (2012), on offset colours."""
        shaded, lit = self.shaded + black_offset + 1, self.lit + black_offset + 1
        lacking = (lit - shaded) / np.maximum(lit * self.cover[:, :1] - shaded * self.cover[:, 1:], 1e-2)
        return np.asarray(-np.log(1 - np.clip(lacking, -1, 0.98)))


@kernel
def _walk(cover: Array, places: Array, sign: int) -> Array:
    """From each place, go up (`sign` 1) or down the matte's slope to where it levels off."""
    height, width = cover.shape
    ends = places.copy()
    for index, (y, x) in enumerate(places):
        dy = cover[min(y + 2, height - 1), x] - cover[max(y - 2, 0), x]
        dx = cover[y, min(x + 2, width - 1)] - cover[y, max(x - 2, 0)]
        scale = sign / (np.hypot(dx, dy) + 1e-9)
        best, best_step = -1.0, 0
        for step in range(1, _LONGEST_WALK):
            row = min(max(round(y + step * scale * dy), 0), height - 1)
            column = min(max(round(x + step * scale * dx), 0), width - 1)
            level = cover[row, column] if sign > 0 else 1 - cover[row, column]
            if level < best - 0.03:
                break
            if level > best + 0.004:
                best, best_step = level, step
                ends[index] = row, column
            elif best > 0.9 and step >= best_step + _CLEARANCE:
                ends[index] = row, column
                break
    return ends
