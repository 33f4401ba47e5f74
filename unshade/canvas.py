"""A photo's pixels at full size, as its file stores them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from unshade.ops.arrays import Array

# EXIF orientation: (transpose, then flip rows, then flip columns) brings stored pixels upright.
_TURNS = {
    1: (False, False, False),
    2: (False, False, True),
    3: (False, True, True),
    4: (False, True, False),
    5: (True, False, False),
    6: (True, False, True),
    7: (True, True, True),
    8: (True, True, False),
}


def orientation_of(transpose: bool, flip_rows: bool, flip_columns: bool) -> int:
    return next(orientation for orientation, turn in _TURNS.items() if turn == (transpose, flip_rows, flip_columns))


@dataclass
class Canvas:
    """The colour planes that the last step changes in place. Alpha and metadata stay with the file's codec."""

    pixels: Array
    """H×W×1 or H×W×3 (RGB), uint8 or uint16 at full range, contiguous."""
    orientation: int = 1
    valid: Array | None = None
    """H×W bool: false where a pixel is transparent or holds no data."""
    gamma: float = 2.2
    """The exponent that turns values into linear light."""
    to_srgb: Callable[[Array], Array] | None = None
    """Turns a shrunken copy of `pixels` into uint8 sRGB, where they are in another space."""

    def as_studied(self) -> Self:
        """With sRGB's tones, but its own primaries, since a factor for each channel holds in no others."""
        return replace(self, to_srgb=self._in_usual_tones) if self.to_srgb else self

    def _in_usual_tones(self, pixels: Array) -> Array:
        values = pixels / np.float32(np.iinfo(pixels.dtype).max)
        return np.asarray(values ** np.float32(self.gamma / 2.2) * 255 + 0.5, np.uint8)

    def upright(self, stored: Array) -> Array:
        transpose, flip_rows, flip_columns = _TURNS[self.orientation]
        turned = stored.swapaxes(0, 1) if transpose else stored
        return np.ascontiguousarray(turned[:: -1 if flip_rows else 1, :: -1 if flip_columns else 1])

    def stored(self, upright: Array) -> Array:
        transpose, flip_rows, flip_columns = _TURNS[self.orientation]
        flipped = upright[:: -1 if flip_rows else 1, :: -1 if flip_columns else 1]
        return np.ascontiguousarray(flipped.swapaxes(0, 1) if transpose else flipped)
