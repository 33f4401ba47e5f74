"""Mask files, in and out."""

import cv2
import numpy as np

from unshade.canvas import Canvas
from unshade.errors import MaskError, PhotoError
from unshade.ops.arrays import Array
from unshade.output import MaskStyle, OutputOptions
from unshade.photo import open_photo
from unshade.photo.page import Page


def read(data: bytes, canvas: Canvas) -> Array:
    """The mask for a canvas: H×W bool, at its stored size and orientation."""
    height, width = canvas.pixels.shape[:2]
    try:
        options = OutputOptions(max_megapixels=max(OutputOptions().max_megapixels, (height * width + 1) / 1e6))
        mask = white_parts(open_photo(data, options).read(0))
    except PhotoError as error:
        raise MaskError(f"its mask cannot be read: {error}") from error
    if mask.shape != (height, width):
        turned = mask.shape == (width, height) and canvas.orientation > 4
        hint = " before its orientation tag turns it: save the mask unturned" if turned else ""
        raise MaskError(f"the mask is {mask.shape[1]}×{mask.shape[0]}, but the photo is {width}×{height}{hint}")
    return mask


def white_parts(page: Page) -> Array:
    """Where a mask is true: the brighter half of its range, or its ones if it holds only zeros and ones."""
    pixels, alpha = page.canvas.pixels, page.alpha
    half = np.iinfo(pixels.dtype).max // 2
    level = (
        pixels[..., 0]
        if pixels.shape[2] == 1
        else np.maximum(np.maximum(pixels[..., 0], pixels[..., 1]), pixels[..., 2])
    )
    mask = level > (0 if level.max() == 1 else half)
    if alpha is None or alpha.min() > half:
        return np.asarray(mask)
    painted = alpha > half
    if painted.any() and not (mask & painted).any():
        raise MaskError("it is dark on transparent, which could mean either: paint shadows white")
    return np.asarray(mask & painted)


def write(layer: Array, style: MaskStyle) -> bytes:
    """An H×W uint8 layer as a PNG file. COLMAP and OpenDroneMap ignore what is black, so theirs are inverted."""
    return cv2.imencode(".png", layer if style == "plain" else ~layer)[1].tobytes()
