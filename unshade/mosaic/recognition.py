"""Which TIFFs are mosaics. The others are photos, and are decoded whole."""

import struct
import warnings
from collections.abc import Set
from contextlib import suppress
from typing import BinaryIO

from tifffile import COMPRESSION, TiffFile, TiffPage

from unshade.mosaic.source import HOLES, OVERVIEWS
from unshade.output import OutputOptions
from unshade.photo import tiff_pages

_ONLY_IN_MAPS = COMPRESSION.LERC, COMPRESSION.WEBP
_WRITTEN_BY_GDAL = (
    *(COMPRESSION.NONE, COMPRESSION.LZW, COMPRESSION.PACKBITS, COMPRESSION.ADOBE_DEFLATE, COMPRESSION.DEFLATE),
    *(COMPRESSION.JPEG, COMPRESSION.LZMA, COMPRESSION.ZSTD, *_ONLY_IN_MAPS),
)
NOT_WRITTEN_BY_GDAL = {
    330: "a picture in a SubIFD",
    33723: "IPTC",
    34377: "Photoshop's resource data",
    34665: "EXIF",
    34853: "EXIF",
    37724: "Photoshop's layer data",
}
_FAULTS_OF_A_HEADER = ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RuntimeError, struct.error
"""Not every exception: a store that fails for a moment must not turn a mosaic into a photo."""


def is_map(file: BinaryIO, sidecars: Set[str], options: OutputOptions) -> bool:
    with warnings.catch_warnings(action="ignore"):
        page = _only_picture(file)
        if page is None:
            return False
        jpeg_with_alpha = page.compression == COMPRESSION.JPEG and page.samplesperpixel > 3
        if page.compression in _ONLY_IN_MAPS or jpeg_with_alpha or sidecars & {HOLES, OVERVIEWS}:
            return True
        if beyond_gdal(page) and page.imagewidth * page.imagelength <= options.max_megapixels * 1e6:
            return False  # As a photo it loses nothing.
        return tiff_pages.is_georeferenced(page) or bool(sidecars) or bool(page.parent.gdal_structural_metadata)


def beyond_gdal(page: TiffPage) -> list[str]:
    """What the page holds that GDAL would not write into a new file."""
    found = [name for code, name in NOT_WRITTEN_BY_GDAL.items() if code in page.tags]
    return list(dict.fromkeys(found)) + ["the orientation tag"] * (page.tags.valueof("Orientation", 1) != 1)


def _only_picture(file: BinaryIO) -> TiffPage | None:
    """The file's one page, if it is in colour and stored as GDAL can store it."""
    with suppress(*_FAULTS_OF_A_HEADER):
        first, *others = (page.aspage() for page in TiffFile(file).pages)
        alone = all(page.is_reduced or page.is_mask for page in others)
        if alone and first.compression in _WRITTEN_BY_GDAL and tiff_pages.is_plain_colour(first):
            return first
    return None
