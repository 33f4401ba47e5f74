"""Writes a page in another format than it came in, and names what that format cannot hold."""

from dataclasses import replace
from importlib import import_module

import cv2
import numpy as np

from unshade.canvas import Canvas
from unshade.ops.arrays import Array
from unshade.photo import colour, xmp
from unshade.photo.base import Photo, blaming_the_encoder
from unshade.photo.change import as_8_bits
from unshade.photo.page import Page


def encode(photo: Photo, index: int, page: Page) -> bytes | None:
    """Hand a page back. If it is converted, this gives the new file; otherwise `photo.finish` does."""
    if photo.converting:
        return _convert(photo, page)
    if page.changed or photo.options.strip_metadata:
        photo.write(index, page)
    return None


def _convert(photo: Photo, page: Page) -> bytes:
    options, notes = photo.options, photo.notes
    target = options.format
    metadata = photo.metadata_for(0, page)
    metadata = replace(metadata, xmp=xmp.without_attachments(metadata.xmp))
    notes += photo.signature_notes()
    if not options.strip_metadata:
        notes += [f"{what} was dropped in the conversion to {target}" for what in photo.not_converted()]
    if page.model == "cmyk":
        notes.append("CMYK was converted to sRGB")
    samples = _fitted(page.canvas.pixels, page.alpha, target, notes)
    if metadata.orientation != page.orientation:  # AVIF's container overrules its EXIF, which now has the only say.
        samples = Canvas(samples, metadata.orientation).stored(page.canvas.upright(samples))
    profile = page.canvas_profile
    if profile and not colour.describes(profile, 3 if samples.shape[2] >= 3 else 1):
        notes.append(f"the ICC profile was dropped: it does not fit the channels of {target}")
        profile = None
    with blaming_the_encoder(target):
        plain = Page.of(samples, orientation=metadata.orientation, profile=profile)
        data: bytes = import_module(f"unshade.photo.{target}").write_new(plain, metadata, options.quality, notes)
    return data


def _fitted(pixels: Array, alpha: Array | None, target: str, notes: list[str]) -> Array:
    """Colour and alpha in the depth and channels that the target has."""
    if target in ("jpeg", "webp") and pixels.dtype == np.uint16:
        notes.append(f"depth was reduced to 8 bits: {target} holds no more")
        pixels, alpha = as_8_bits(pixels, pixels.shape[2]), None if alpha is None else as_8_bits(alpha, 1)[..., 0]
    if target == "webp" and pixels.shape[2] == 1:
        pixels = pixels.repeat(3, axis=2)
    if alpha is None:
        return pixels
    if target != "jpeg":
        return np.dstack([pixels, alpha])
    notes.append("transparency was flattened onto white: jpeg has no alpha")
    return 255 - np.atleast_3d(cv2.multiply(~pixels, np.dstack([alpha] * pixels.shape[2]), scale=1 / 255))
