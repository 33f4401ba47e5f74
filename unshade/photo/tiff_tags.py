"""Metadata into and out of TIFF, whose tags are at once its EXIF block and the picture's layout."""

import io
import re
import struct
from typing import Any

import imagecodecs
import numpy as np
from PIL import ExifTags, TiffImagePlugin, TiffTags
from tifffile import TiffPage

from unshade.photo.metadata import EXIF_HEADER, Metadata, reading_exif
from unshade.photo.page import Page

_Tag = ExifTags.Base
DESCRIPTIVE = {
    *(_Tag.ImageDescription, _Tag.Make, _Tag.Model, _Tag.Orientation, _Tag.Software, _Tag.DateTime, _Tag.Artist),
    *(_Tag.XResolution, _Tag.YResolution, _Tag.ResolutionUnit, _Tag.Copyright, _Tag.Rating, _Tag.HostComputer),
    *(_Tag.XPTitle, _Tag.XPComment, _Tag.XPAuthor, _Tag.XPKeywords, _Tag.XPSubject, _Tag.DocumentName),
    *(_Tag.ExifOffset, _Tag.GPSInfo),
}
XMP, _IPTC, _ICC, _GDAL_METADATA, _GDAL_NODATA = 700, 33723, 34675, 42112, 42113
_DOTS_PER_INCH = {2: 1.0, 3: 2.54}
_STRIP_BYTES = 1 << 18


def read_metadata(page: TiffPage, data: bytes) -> Metadata:
    def block(code: int) -> bytes:
        tag = page.tags.get(code)
        return b"" if tag is None else data[tag.valueoffset : tag.valueoffset + tag.valuebytecount]

    per_inch, (across, down) = _DOTS_PER_INCH.get(page.resolutionunit), page.resolution
    dpi = (across * per_inch, down * per_inch) if per_inch and "XResolution" in page.tags else None
    return Metadata(_exif_block(page, data), block(XMP).rstrip(b"\0"), block(_IPTC), dpi)


def for_display(page: TiffPage) -> dict[str, Any]:
    """tifffile's arguments for the tags that stay when metadata is stripped."""
    tags: list[Any] = [tag.astuple() for tag in page.tags.values() if tag.code in (_Tag.Orientation, _GDAL_NODATA)]
    if bands := re.findall(r'<Item [^>]*"colorinterp">\w+</Item>', str(page.tags.valueof(_GDAL_METADATA))):
        tags.append((_GDAL_METADATA, "s", 0, f"<GDALMetadata>{''.join(bands)}</GDALMetadata>", True))
    resolution = {"resolution": page.resolution, "resolutionunit": page.resolutionunit}
    return {"extratags": tags, "iccprofile": page.iccprofile} | (resolution if "XResolution" in page.tags else {})


def write_new(page: Page, metadata: Metadata, quality: int | None, notes: list[str]) -> bytes:
    """A grey or RGB page from another format.

    An EXIF block is a TIFF file without pixels. It starts the new file as it is, so its offsets stay right, and a new
    first directory follows it.
    """
    start = metadata.exif if metadata.exif[:4] in (b"II*\0", b"MM\0*") else b"II*\0\0\0\0\0"
    start, order = start + bytes(len(start) % 2), "<" if start.startswith(b"II") else ">"
    rows = max(1, _STRIP_BYTES // page.samples[0].nbytes)
    strips = [_compressed(page.samples[top : top + rows], order) for top in range(0, len(page.samples), rows)]
    directory = TiffImagePlugin.ImageFileDirectory_v2(start[:8])
    directory.tagtype[_IPTC] = TiffTags.UNDEFINED
    directory.update(_described(page, metadata) | _layout(page, rows, [len(strip) for strip in strips]))
    return b"".join(
        [start[:4], struct.pack(f"{order}L", len(start)), start[8:], directory.tobytes(len(start)), *strips]
    )


def _compressed(rows: Any, order: str) -> bytes:
    differences = imagecodecs.delta_encode(rows, axis=1).astype(rows.dtype.newbyteorder(order), copy=False)
    return bytes(imagecodecs.deflate_encode(differences.tobytes(), 1))


def _described(page: Page, metadata: Metadata) -> dict[int, Any]:
    tags: dict[int, Any] = {}
    if metadata.dpi:
        tags = {_Tag.XResolution: metadata.dpi[0], _Tag.YResolution: metadata.dpi[1], _Tag.ResolutionUnit: 2}
    with reading_exif(metadata.exif) as exif:
        tags |= {code: exif[code] for code in DESCRIPTIVE.intersection(exif)}
    blocks = {XMP: metadata.xmp, _IPTC: metadata.iptc, _ICC: page.profile}
    return tags | {code: block for code, block in blocks.items() if block}


def _layout(page: Page, rows: int, lengths: list[int]) -> dict[int, Any]:
    height, width, channels = page.samples.shape
    tags: dict[int, Any] = {
        _Tag.ImageWidth: width,
        _Tag.ImageLength: height,
        _Tag.BitsPerSample: (8 * page.samples.itemsize,) * channels,
        _Tag.SamplesPerPixel: channels,
        _Tag.PhotometricInterpretation: 2 if page.model == "rgb" else 1,
        _Tag.Compression: 8,  # Deflate
        _Tag.Predictor: 2,  # Differences along the row
        _Tag.RowsPerStrip: rows,
        _Tag.StripOffsets: tuple(np.cumsum([0, *lengths[:-1]]).tolist()),  # Pillow counts from the directory's end.
        _Tag.StripByteCounts: tuple(lengths),
    }
    if channels in (2, 4):
        tags[_Tag.ExtraSamples] = 2  # Alpha that is not premultiplied
    return tags


def _exif_block(page: TiffPage, data: bytes) -> bytes:
    with reading_exif(b"") as exif:
        exif.bigtiff, exif.endian = page.parent.is_bigtiff, page.parent.byteorder
        exif.load_from_fp(io.BytesIO(data), page.offset)
        for code in set(exif) - DESCRIPTIVE:
            del exif[code]
        for directory in {_Tag.ExifOffset, _Tag.GPSInfo}.intersection(exif):
            exif.get_ifd(directory)
        exif.bigtiff = False
        return exif.tobytes().removeprefix(EXIF_HEADER) if len(exif) else b""
    return b""
