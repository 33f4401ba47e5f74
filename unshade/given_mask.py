"""A user's shadow mask, in place of a detection or as an edit of one."""

from dataclasses import dataclass, replace
from typing import Self

import cv2
import numpy as np

from unshade import layers
from unshade.canvas import Canvas
from unshade.errors import PhotoError
from unshade.ops.arrays import Array
from unshade.ops.filters import grow
from unshade.ops.scaling import shrink
from unshade.stages import Detection
from unshade.working_copy import WorkingCopy

_SLACK = 4
"""Two outlines of one shadow may lie this many working pixels apart."""
_PENUMBRA = 24
"""How far a shadow may reach beyond its mask, in working pixels."""


@dataclass(frozen=True)
class GivenMask:
    bits: Array
    """The mask as given, with each row packed eight pixels to a byte."""
    width: int
    orientation: int

    @classmethod
    def of(cls, canvas: Canvas, mask: Array) -> Self:
        """`mask` is bool, at the canvas's size and orientation."""
        (height, width), wanted = mask.shape, canvas.pixels.shape[:2]
        if mask.shape != wanted:
            raise PhotoError(f"the mask is {width}×{height}, but the photo is {wanted[1]}×{wanted[0]}")
        return cls(np.packbits(mask, axis=1), width, canvas.orientation)

    def layer(self) -> Array:
        """The mask as given, in uint8 black and white."""
        full = np.unpackbits(self.bits, axis=1, count=self.width)
        return np.multiply(full, 255, out=full)

    def alone(self, photo: WorkingCopy) -> Detection:
        """The mask in place of a detection."""
        given = Detection.of(photo, self._shrunk(self.layer(), photo).astype(np.float32) / 255)
        return replace(given, vouched=_if_any(given.mask))

    def over(self, found: Detection, photo: WorkingCopy) -> Detection:
        """`found`, overruled only where this mask differs from the one that would be saved for it."""
        canvas = Canvas(self.layer(), self.orientation)
        given, saved = (self._shrunk(each, photo) for each in (canvas.pixels, layers.hard(canvas, found.probability)))
        edited = photo.where_valid((given != saved) & ((given > 127) != found.mask))
        if not edited.any():
            return found
        mask, prediction = found.mask ^ edited, found.prediction
        if prediction:
            prediction = replace(prediction, log_gain=prediction.log_gain * ~edited)
        return Detection(
            np.where(edited, mask, found.probability),
            mask,
            prediction,
            vouched=_if_any(edited & mask),
            erased=_erased(edited & ~mask, mask),
        )

    def _shrunk(self, full: Array, photo: WorkingCopy) -> Array:
        return shrink(Canvas(full, self.orientation).upright(full), photo.shape[::-1])


def _erased(removed: Array, kept: Array) -> Array | None:
    """The shadows that were `removed`, with their penumbras, which would otherwise be relit as a halo.

    A sliver along a kept shadow is only its edge drawn differently. Sparing it would leave a dark outline.
    """
    removed = removed & grow(removed & ~grow(kept, _SLACK), _SLACK + 1)
    if not removed.any():
        return None
    from_removed, from_kept = (
        cv2.distanceTransform((~each).view(np.uint8), cv2.DIST_L2, 3) for each in (removed, kept)
    )
    return np.asarray(removed | (from_removed < np.minimum(from_kept, _PENUMBRA)))


def _if_any(mask: Array) -> Array | None:
    return mask if mask.any() else None
