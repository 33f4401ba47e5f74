"""An array or a Pillow image as a page."""

import numpy as np
from PIL import Image, ImageOps

from unshade.errors import PhotoError
from unshade.ops.arrays import Array
from unshade.photo.page import Page

_CHANNELS = ((), (1,), (2,), (3,), (4,))


def page_of(image: Array | Image.Image) -> tuple[Page, tuple[int, ...]]:
    """An upright copy in grey or RGB with any alpha, and the shape that it has as an array."""
    samples, profile = _upright(image) if isinstance(image, Image.Image) else (np.array(image, order="C"), None)
    if samples.dtype not in (np.uint8, np.uint16) or samples.ndim < 2 or samples.shape[2:] not in _CHANNELS:
        raise PhotoError(
            f"expected an H×W×3, H×W×4 or H×W array of uint8 or uint16, not {samples.shape} {samples.dtype}"
        )
    if not samples.size:
        raise PhotoError("the photo has no pixels")
    return Page.of(samples, profile=profile), samples.shape


def _upright(image: Image.Image) -> tuple[Array, bytes | None]:
    """Its samples and their profile."""
    if image.mode in ("I", "F"):
        raise PhotoError(f"a Pillow image in mode {image.mode} has no fixed range: convert it to L, I;16 or RGB")
    try:
        image = ImageOps.exif_transpose(image)
    except OSError as error:
        raise PhotoError("the Pillow image's file is damaged, cut off or closed") from error
    profile = image.info.get("icc_profile") or None
    if image.mode == "CMYK":
        return Page(np.array(image), "cmyk", profile=profile).canvas.pixels, None
    if image.mode.startswith("I;16"):
        return np.array(image, np.uint16), profile
    colours = "L" if image.mode in ("1", "L", "LA", "La") else "RGB"
    return np.array(image.convert(colours + "A" * image.has_transparency_data)), profile
