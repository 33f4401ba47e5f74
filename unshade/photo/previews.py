"""Redraws the small pictures that metadata holds, since they would still show the shadow.

Each takes its old place and length, so that no offset in EXIF or in a maker note moves.
"""

import io
import re
from contextlib import suppress
from dataclasses import replace

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageOps, JpegImagePlugin

from unshade.ops.scaling import shrink
from unshade.photo.metadata import Metadata, orientation_only, reading_exif, without_thumbnails
from unshade.photo.page import Page

_LONGEST_SIDE = 2048
_JPEG_START = re.compile(rb"\xff\xd8\xff")


def for_output(metadata: Metadata, page: Page, *, strip: bool) -> Metadata:
    """What goes with the page into a new file: only its orientation, or everything, with fresh previews."""
    if strip:
        return Metadata(exif=orientation_only(page.orientation))
    exif = metadata.exif or orientation_only(page.orientation)
    if not page.changed:
        return replace(metadata, exif=exif)
    return replace(metadata, exif=renew_in_exif(exif, page), xmp=without_thumbnails(metadata.xmp))


def renew_in_exif(exif: bytes, page: Page) -> bytes:
    return _renew_uncompressed(renew_jpegs(exif, page), page)


def renew_jpegs(block: bytes, page: Page) -> bytes:
    """Redraw every whole JPEG inside `block`."""
    renewed, end = bytearray(block), 0
    while found := _JPEG_START.search(block, end):
        start, end = found.span()
        with suppress(SyntaxError, OSError, ValueError):  # Those three bytes were there by chance.
            stream = io.BytesIO(block[start:])
            size = JpegImagePlugin.JpegImageFile(stream).size
            if max(size) <= _LONGEST_SIDE:
                end = block.index(b"\xff\xd9", start + stream.tell()) + 2
                renewed[start:end] = _jpeg_of_length(_drawn(page, size), end - start)
    return bytes(renewed)


def _renew_uncompressed(exif: bytes, page: Page) -> bytes:
    tag = ExifTags.Base
    with reading_exif(exif) as tags:
        thumbnail = tags.get_ifd(ExifTags.IFD.IFD1)
        mode = {2: "RGB", 6: "YCbCr"}[thumbnail[tag.PhotometricInterpretation]]
        size, start = (thumbnail[tag.ImageWidth], thumbnail[tag.ImageLength]), int(np.min(thumbnail[tag.StripOffsets]))
        length = size[0] * size[1] * 3
        if length == np.sum(thumbnail[tag.StripByteCounts]) and start + length <= len(exif):
            return exif[:start] + _drawn(page, size).convert(mode).tobytes() + exif[start + length :]
    return exif


def _drawn(page: Page, size: tuple[int, int]) -> Image.Image:
    pixels = page.canvas.pixels
    scale = min(size[0] / pixels.shape[1], size[1] / pixels.shape[0])
    width, height = (max(1, round(side * scale)) for side in pixels.shape[1::-1])
    # Sixteen pixels for each are as good as all of them, and far quicker.
    fitted = shrink(cv2.resize(pixels, (2 * width, 2 * height)), (width, height)) >> (8 * pixels.itemsize - 8)
    return ImageOps.pad(Image.fromarray(fitted.astype(np.uint8)).convert("RGB"), size)


def _jpeg_of_length(picture: Image.Image, length: int) -> bytes:
    for quality in (85, 70, 50, 25, 5):
        stream = io.BytesIO()
        picture.save(stream, "JPEG", quality=quality, subsampling="4:2:2", optimize=quality < 70)
        if stream.tell() <= length:
            return stream.getvalue().ljust(length, b"\0")
    return bytes(length)
