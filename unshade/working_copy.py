"""The small copy of a photo that the stages study."""

from dataclasses import dataclass, replace
from typing import Self

import cv2
import numpy as np

from unshade.canvas import Canvas
from unshade.ops.arrays import Array
from unshade.ops.scaling import shrink


@dataclass(frozen=True)
class WorkingCopy:
    """Its size, h×w, is the working size. It is upright, like every array that a stage hands on."""

    image: Array
    """h×w×3 uint8 sRGB. The stages get it in the photo's own primaries: see `Canvas.as_studied`."""
    valid: Array | None = None
    """h×w bool: false where the photo is transparent or holds no data."""
    has_retinex: bool = False
    """Whether the despecular stage has put the image under a Retinex."""
    was_grey: bool = False
    """Whether it was found to be grey before that, as a Retinex amplifies the little colour that codecs leave."""
    closer: Array | None = None
    """The photo at up to twice the size, for methods that look closer. It shows no stage's corrections."""

    @classmethod
    def of(cls, canvas: Canvas, working_pixels: int) -> Self:
        height, width = canvas.pixels.shape[:2]
        scale = min(1.0, (working_pixels / (height * width)) ** 0.5)
        size = max(1, round(width * scale)), max(1, round(height * scale))
        small = shrink(canvas.pixels, size).reshape(size[1], size[0], -1)
        if canvas.to_srgb:
            small = canvas.to_srgb(small)
        elif small.dtype == np.uint16:
            small = (small / 257).round().astype(np.uint8)
        image = canvas.upright(np.broadcast_to(small, (size[1], size[0], 3))).copy()
        if canvas.valid is None:
            return cls(image)
        valid = canvas.upright(shrink(canvas.valid.astype(np.uint8) * 255, size) == 255)
        return cls(_fill_from_nearest(image, valid), valid)

    @classmethod
    def with_closer(cls, canvas: Canvas, working_pixels: int) -> Self:
        if canvas.pixels.shape[0] * canvas.pixels.shape[1] <= working_pixels:
            return cls.of(canvas, working_pixels)
        closer = cls.of(canvas, 4 * working_pixels)
        return replace(cls.of(Canvas(closer.image, valid=closer.valid), working_pixels), closer=closer.image)

    @property
    def closest(self) -> Array:
        return self.image if self.closer is None else self.closer

    @property
    def shape(self) -> tuple[int, int]:
        return self.image.shape[0], self.image.shape[1]

    def where_valid(self, mask: Array) -> Array:
        """An h×w bool `mask` without the pixels that hold no data."""
        return mask if self.valid is None else np.asarray(mask & self.valid)


def _fill_from_nearest(image: Array, valid: Array) -> Array:
    """Hide what lies under transparent pixels, so that it cannot sway a stage."""
    if not valid.any():
        return np.zeros_like(image)
    _, nearest = cv2.distanceTransformWithLabels(
        (~valid).astype(np.uint8), cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL
    )
    return np.asarray(image[valid][nearest.astype(np.intp) - 1])
