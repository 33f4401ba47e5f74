"""Small copies of a photo before and after, and the overlay that shows where its shadows were."""

import base64
from dataclasses import replace

import cv2
import numpy as np

from unshade.canvas import Canvas
from unshade.ops.arrays import Array
from unshade.output import OutputOptions
from unshade.photo import masks, open_photo, shown
from unshade.working_copy import WorkingCopy

_SHADOW = (255, 45, 149)
_GLARE = (0, 209, 255)
_CROP = 300, 400
_FILL, _OUTLINE = 64, 255
_NOTICEABLE = 7
"""In levels of 255. Saving a JPEG again moves a shrunken copy's pixels by less."""


def small(data: bytes, options: OutputOptions, longest: int) -> tuple[Array, Canvas]:
    """A file's picture as upright uint8 sRGB, and a canvas that knows its orientation."""
    page = open_photo(data, options).glimpse(longest)
    image = shown(page, longest)
    return image, Canvas(image, page.canvas.orientation)


def mask_for(canvas: Canvas, data: bytes, options: OutputOptions) -> Array:
    """A mask file, which lies as the photo is stored, as H×W bool over the upright small picture in `canvas`."""
    page = open_photo(data, options).read(0)
    height, width = canvas.stored(canvas.pixels).shape[:2]
    return canvas.upright(cv2.resize(masks.white_parts(page).view(np.uint8), (width, height))).astype(bool)


def like(image: Array, model: Array) -> Array:
    """`image` at the size of `model`. Two formats may shrink one photo to sizes that differ by a pixel."""
    return image if image.shape == model.shape else cv2.resize(image, model.shape[1::-1], interpolation=cv2.INTER_AREA)


def difference(before: Array, after: Array) -> Array:
    """H×W bool: where two pictures of one size differ visibly."""
    moved = cv2.absdiff(cv2.GaussianBlur(before, (0, 0), 1.5), cv2.GaussianBlur(after, (0, 0), 1.5))
    return np.asarray(np.maximum(np.maximum(moved[..., 0], moved[..., 1]), moved[..., 2]) >= _NOTICEABLE)


def strongest_edge(before: Array, after: Array) -> tuple[float, float]:
    """Where the correction changes most steeply, as shares of the height and the width."""
    first, second = (np.log(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) + np.float32(10)) for image in (before, after))
    gain = cv2.GaussianBlur(second - first, (0, 0), 2)
    slope = cv2.magnitude(cv2.Sobel(gain, -1, 1, 0), cv2.Sobel(gain, -1, 0, 1))
    column, row = cv2.minMaxLoc(cv2.GaussianBlur(slope, (0, 0), 4))[3]
    return (row + 0.5) / gain.shape[0], (column + 0.5) / gain.shape[1]


def crop(data: bytes, options: OutputOptions, centre: tuple[float, float]) -> Array:
    """A file's own pixels around `centre`, as upright uint8 sRGB."""
    canvas = open_photo(data, options).read(0).canvas
    part = _window(canvas.upright(canvas.pixels), centre, _CROP).copy()
    return WorkingCopy.of(replace(canvas, pixels=part, orientation=1, valid=None), part.size).image


def as_jpeg(images: list[Array], budget: int, *, keep_scale: bool = False) -> list[str]:
    """Data URLs within `budget` bytes together. All get one quality and size, so that they compare fairly."""
    while True:
        for quality in (85, 70, 55):
            files = [_encode(".jpg", image[..., ::-1], cv2.IMWRITE_JPEG_QUALITY, quality) for image in images]
            if sum(map(len, files)) <= budget or max(images[0].shape[:2]) <= 16:
                return [_data_url("jpeg", file) for file in files]
        images = [_trimmed(image) if keep_scale else _shrunk(image) for image in images]


def as_overlay(shadows: Array, glare: Array | None, budget: int) -> str:
    """The data URL of a transparent picture that tints and outlines the H×W bool masks."""
    overlay = np.zeros((*shadows.shape, 4), np.uint8)
    for mask, colour in ((shadows, _SHADOW), (glare, _GLARE)):
        if mask is not None:
            overlay[mask] = (*colour[::-1], _OUTLINE)
            overlay[cv2.erode(mask.view(np.uint8), np.ones((5, 5), np.uint8)) > 0, 3] = _FILL
    # A quality over 100 asks for lossless WebP.
    while len(file := _encode(".webp", overlay, cv2.IMWRITE_WEBP_QUALITY, 101)) > budget and overlay.size > 1024:
        overlay = _shrunk(overlay, cv2.INTER_NEAREST)
    return _data_url("webp", file)


def _window(image: Array, centre: tuple[float, float], size: tuple[int, ...]) -> Array:
    """The part of `image` of that height and width which is nearest to `centre`."""
    top, left = (
        max(0, min(round(share * whole - part / 2), whole - part))
        for share, whole, part in zip(centre, image.shape[:2], size, strict=True)
    )
    return image[top : top + size[0], left : left + size[1]]


def _trimmed(image: Array) -> Array:
    return _window(image, (0.5, 0.5), tuple(max(1, side * 3 // 4) for side in image.shape[:2]))


def _shrunk(image: Array, interpolation: int = cv2.INTER_AREA) -> Array:
    size = [max(1, side * 3 // 4) for side in image.shape[1::-1]]
    return cv2.resize(image, size, interpolation=interpolation)


def _encode(extension: str, image: Array, *settings: int) -> bytes:
    return cv2.imencode(extension, image, settings)[1].tobytes()


def _data_url(kind: str, file: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(file).decode()}"
