"""Redraws the small pictures that metadata holds, since they would still show the shadow.

Each takes its old place and length, so that no offset in EXIF or in a maker note moves.
"""

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageOps

from unshade.ops.arrays import Array
from unshade.photo.change import as_8_bits, resized
from unshade.photo.jpeg_codec import find_frames, of_length
from unshade.photo.metadata import reading_exif

_LONGEST_SIDE = 2048
_JFIF_THUMBNAIL = 14


def renew_in_exif(exif: bytes, pixels: Array) -> bytes:
    return _renew_uncompressed(renew_jpegs(exif, pixels), pixels)


def renew_jpegs(block: bytes, pixels: Array) -> bytes:
    """Redraw every whole JPEG inside `block`."""
    renewed = bytearray(block)
    for frame in find_frames(block):
        if max(frame.size) <= _LONGEST_SIDE:
            length = frame.end - frame.start
            renewed[frame.start : frame.end] = of_length(drawn(pixels, frame.size), length) or bytes(length)
    return bytes(renewed)


def renew_in_jfif(content: bytes, pixels: Array) -> bytes:
    """The segment may end in a width, a height and that many RGB pixels."""
    head = content[:_JFIF_THUMBNAIL]
    width, height = head[-2:]
    return (
        head + drawn(pixels, (width, height)).tobytes()
        if len(content) - len(head) == 3 * width * height > 0
        else content
    )


def drawn(pixels: Array, size: tuple[int, int]) -> Array:
    """As uint8 RGB of that width and height, between black bars if its shape is another."""
    scale = min(size[0] / pixels.shape[1], size[1] / pixels.shape[0])
    width, height = (max(1, round(side * scale)) for side in pixels.shape[1::-1])
    # Sixteen pixels for each are as good as all of them, and far quicker.
    if scale < 0.5:
        pixels = np.atleast_3d(cv2.resize(pixels, (2 * width, 2 * height)))
    fitted = as_8_bits(resized(pixels, (height, width)), 3)
    return fitted if (width, height) == size else np.asarray(ImageOps.pad(Image.fromarray(fitted), size))


def _renew_uncompressed(exif: bytes, pixels: Array) -> bytes:
    tag = ExifTags.Base
    with reading_exif(exif) as tags:
        thumbnail = tags.get_ifd(ExifTags.IFD.IFD1)
        mode = {2: "RGB", 6: "YCbCr"}[thumbnail[tag.PhotometricInterpretation]]
        size, start = (thumbnail[tag.ImageWidth], thumbnail[tag.ImageLength]), int(np.min(thumbnail[tag.StripOffsets]))
        length = size[0] * size[1] * 3
        if length == np.sum(thumbnail[tag.StripByteCounts]) and start + length <= len(exif):
            return exif[:start] + Image.fromarray(drawn(pixels, size)).convert(mode).tobytes() + exif[start + length :]
    return exif
