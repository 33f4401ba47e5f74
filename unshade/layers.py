"""A stage's small field as a picture of the photo's own size."""

import cv2
import numpy as np

from unshade.canvas import Canvas
from unshade.ops.arrays import Array


def soft(canvas: Canvas, field: Array) -> Array:
    """An upright `field` from 0 to 1 as uint8, at the canvas's size and orientation."""
    levels = canvas.stored(field * np.float32(255)).round().astype(np.uint8)
    return cv2.resize(levels, canvas.pixels.shape[1::-1])


def hard(canvas: Canvas, field: Array) -> Array:
    """Like `soft`, but white where the field is over a half and black elsewhere."""
    full = soft(canvas, field)
    return cv2.threshold(full, 127, 255, cv2.THRESH_BINARY, dst=full)[1]
