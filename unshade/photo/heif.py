"""HEIC files, at their own depth and chroma subsampling."""

import io
from typing import Any

import numpy as np
import pillow_heif

from unshade.canvas import Canvas
from unshade.errors import NotAPhotoError
from unshade.ops.arrays import Array
from unshade.output import OutputOptions
from unshade.photo import colour, previews
from unshade.photo.base import Photo, check_size
from unshade.photo.metadata import EXIF_HEADER, Metadata
from unshade.photo.page import Page

_LOSSLESS = -1
# Slower presets gain about a decibel for three times the time. Photos are what runs in parallel.
_ENCODER = {"preset": "ultrafast", "x265:pools": "none", "x265:frame-threads": "1"}
pillow_heif.options.DECODE_THREADS = 1


class Heif(Photo):
    """Each top-level picture is a page, the primary one first."""

    format = "heic"

    def __init__(self, data: bytes, options: OutputOptions) -> None:
        super().__init__(data, options)
        file = pillow_heif.open_heif(io.BytesIO(data), convert_hdr_to_8bit=False)
        if "sequence" in file.mimetype:
            raise NotAPhotoError("animation")
        self._images: list[Any] = sorted(file, key=lambda image: not image.info["primary"])
        for image in self._images:
            check_size(image.size, options)
        self.pages = len(self._images)
        self.metadata = Metadata.from_info(self._images[0].info)
        self.notes += dropped_images(self._images[0].info, data)
        self._pages: dict[int, Page] = {}

    def finish(self) -> bytes | None:
        if not self._pages:
            return None
        file = pillow_heif.HeifFile()  # type: ignore[no-untyped-call]
        for index, image in enumerate(self._images):
            page = self._pages.get(index) or self.read(index)
            info = self._info_for(image.info, page)
            samples = _as_the_encoder_expects(page, info)
            file.add_frombytes(image.mode, samples.shape[1::-1], samples.tobytes()).info = info
        stream, first = io.BytesIO(), self._images[0].info
        # The encoder has one quality for colour and alpha, and alpha must not change.
        exact = is_lossless(first) or self._images[0].has_alpha
        quality = self.options.quality or (_LOSSLESS if exact else quality_like(self.data, self._images[0].size, 62))
        codes = {name: value for name, value in first.get("nclx_profile", {}).items() if isinstance(value, int)}
        file.save(stream, quality=quality, chroma=first.get("chroma"), enc_params=dict(_ENCODER), **codes)
        return stream.getvalue()

    def _decode(self, index: int) -> Page:
        image = self._images[index]
        orientation = Metadata.from_info(image.info).orientation
        upright = np.asarray(image)
        # libheif turns the picture. Turned back by the EXIF tag, which the encoder follows, it shows as it did.
        page = Page.of(Canvas(upright, orientation).stored(upright), orientation=orientation)
        page.premultiplied = image.premultiplied_alpha
        page.profile, page.implied_profile = image.info.get("icc_profile"), coded_profile(image.info, page)
        return page

    def _encode(self, index: int, page: Page) -> None:
        if not page.changed:
            self.notes.append("the picture was encoded again to strip its metadata")
        self._pages[index] = page

    def _info_for(self, info: dict[str, Any], page: Page) -> dict[str, Any]:
        metadata = previews.for_output(Metadata.from_info(info), page, strip=self.options.strip_metadata)
        others = [] if self.options.strip_metadata else info["metadata"]
        exif = EXIF_HEADER + metadata.exif if metadata.exif else None
        return info | {"exif": exif, "xmp": metadata.xmp or None, "metadata": others}


def _as_the_encoder_expects(page: Page, info: dict[str, Any]) -> Array:
    """The encoder takes XMP's orientation where EXIF has none, which no viewer does."""
    orientation = pillow_heif.set_orientation(dict(info)) or 1
    if orientation == page.orientation:
        return page.samples
    return Canvas(page.samples, orientation).stored(page.canvas.upright(page.samples))


def dropped_images(info: dict[str, Any], data: bytes) -> list[str]:
    """Notes on the further images of a HEIC or AVIF file, which the encoders cannot write."""
    kinds = [kind.lower() for kind in info.get("aux", {})]
    found = {
        "an HDR gain map": any("gainmap" in kind for kind in kinds) or b"tmap" in data[:64],
        "a depth image": bool(info.get("depth_images")),
        "a portrait matte or other auxiliary image": any("gainmap" not in kind for kind in kinds),
    }
    return [f"{name} was dropped" for name, present in found.items() if present]


def coded_profile(info: dict[str, Any], page: Page) -> bytes | None:
    if not (codes := info.get("nclx_profile")):
        return None
    channels = 1 if page.model == "grey" else 3
    return colour.coded_profile(codes["color_primaries"], codes["transfer_characteristics"], channels)


def quality_like(data: bytes, size: tuple[int, int], least: int) -> int:
    """These files do not state their quality, but one that spends more bits on a pixel has a higher one."""
    return round(np.interp(8 * len(data) / (size[0] * size[1]), [1.5, 5], [least, 95]))


def is_lossless(info: dict[str, Any]) -> bool:
    """Lossless files are known by storing RGB itself, not luma and chroma."""
    return bool(info.get("nclx_profile", {}).get("matrix_coefficients") == 0)
