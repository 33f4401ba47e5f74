"""The pixels of one TIFF page: what they are, reading them, and writing others in the same layout."""

import io
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
from PIL.JpegImagePlugin import JpegImageFile
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, TIFF, TiffFile, TiffPage, TiffWriter

from unshade.errors import UnsupportedError
from unshade.ops.arrays import Array
from unshade.photo import tiff_directory, tiff_old_jpeg
from unshade.photo.base import LOSSY_QUALITY
from unshade.photo.jpeg_codec import nearest_quality
from unshade.photo.metadata import valid_orientation
from unshade.photo.page import Model, Page

_MODELS: dict[int, tuple[Model, int]] = {
    PHOTOMETRIC.MINISWHITE: ("inverted grey", 1),
    PHOTOMETRIC.MINISBLACK: ("grey", 1),
    PHOTOMETRIC.RGB: ("rgb", 3),
    PHOTOMETRIC.PALETTE: ("palette", 1),
    PHOTOMETRIC.SEPARATED: ("cmyk", 4),
    PHOTOMETRIC.YCBCR: ("rgb", 3),  # Only under JPEG, whose decoder converts it.
}
_BAND_ORDERS: dict[tuple[str, ...], Model] = {("Red", "Green", "Blue"): "rgb", ("Blue", "Green", "Red"): "bgr"}
_JPEG_SPACES: dict[int, dict[str, str]] = {
    PHOTOMETRIC.RGB: {"outcolorspace": "RGB"},
    PHOTOMETRIC.SEPARATED: {"colorspace": "CMYK", "outcolorspace": "CMYK"},
}
_SPACE_NAMES = {6: "uncompressed YCbCr", 8: "Lab", 9: "Lab", 10: "Lab"}
_EDITORS = re.compile("Photoshop|GIMP|Affinity|Krita|Pixelmator", re.IGNORECASE)
_PHOTOSHOP_RESOURCES = 34377
_LERC_PARAMETERS, _AROUND_LERC = 50674, {1: "deflate", 2: "zstd"}
_STRIP_PIXELS = 1 << 17
GEO_TAGS = (33550, 33922, 34264, 34735)
_DEFLATES = (COMPRESSION.ADOBE_DEFLATE, COMPRESSION.DEFLATE)


def why_not_a_photo(page: TiffPage) -> str | None:
    if page.dtype not in (np.bool_, np.uint8, np.uint16):
        return "signed or 32-bit measurements, such as elevation"
    if page.photometric not in _MODELS:
        return None
    channels, georeferenced = _model(page)[1], is_georeferenced(page)
    several = page.samplesperpixel > channels + 1 or (has_spare_channel(page) and channels == 1)
    if (several and (georeferenced or not _is_from_an_editor(page))) or (has_spare_channel(page) and georeferenced):
        return "multispectral image"
    return "single-band map, such as elevation" if georeferenced and channels == 1 else None


def is_plain_colour(page: TiffPage) -> bool:
    """Whether it is a photo in red, green and blue, with at most an alpha channel besides."""
    if page.photometric not in _MODELS or why_not_a_photo(page) or has_spare_channel(page):
        return False
    decodable = page.photometric != PHOTOMETRIC.YCBCR or _is_jpeg(page)
    return decodable and _model(page)[0] in ("rgb", "bgr") and page.samplesperpixel in (3, 4)


def is_georeferenced(page: TiffPage) -> bool:
    return any(code in page.tags for code in GEO_TAGS)


def has_spare_channel(page: TiffPage) -> bool:
    """Whether a channel follows the colours that is not alpha, such as a saved selection or a spot colour."""
    return page.samplesperpixel > _model(page)[1] and page.extrasamples[-1:] == (EXTRASAMPLE.UNSPECIFIED,)


def read(page: TiffPage, data: bytes) -> Page:
    if page.photometric not in _MODELS or (page.photometric == PHOTOMETRIC.YCBCR and not _is_jpeg(page)):
        space = _SPACE_NAMES.get(page.photometric, "this kind of")
        raise UnsupportedError(f"TIFF in {space} colour is not supported: save it as RGB")
    if page.compression not in TIFF.DECOMPRESSORS:
        name = getattr(page.compression, "name", "an unknown")
        raise UnsupportedError(f"TIFF with {name} compression is not supported: save it with LZW or none")
    if page.compression == COMPRESSION.OJPEG:
        planes = tiff_old_jpeg.decode(page, data)[None]
    else:
        planes = page.asarray(squeeze=False, maxworkers=1)[:, 0]
    return page_of(page, planes[0] if len(planes) == 1 else np.moveaxis(planes[..., 0], 0, 2))


def page_of(page: TiffPage, samples: Array) -> Page:
    """What the H×W×C `samples` of all or part of the page mean."""
    model, channels = _model(page)
    after_colours = page.extrasamples[channels - page.samplesperpixel :][:1] if page.samplesperpixel > channels else ()
    return Page(
        samples.view(np.uint8) if samples.dtype == bool else samples,
        model,
        top=2**page.bitspersample - 1,
        orientation=valid_orientation(page.tags.valueof("Orientation")),
        profile=page.iccprofile,
        premultiplied=after_colours == (EXTRASAMPLE.ASSOCALPHA,),
        spare_channel=after_colours == (EXTRASAMPLE.UNSPECIFIED,),
        palette=_palette(page.colormap) if model == "palette" else None,
        nodata=_nodata(page, channels),
    )


def write_like(writer: TiffWriter, like: TiffPage, samples: Array, quality: int | None, tags: dict[str, Any]) -> None:
    """Write `samples` with the strips or tiles, planes and compression of the page `like`."""
    if like.shaped[0] > 1:
        samples = np.moveaxis(samples, 2, 0)
    elif like.samplesperpixel == 1:
        samples = samples[..., 0]
    layout: dict[str, Any] = {
        "photometric": PHOTOMETRIC.RGB if like.photometric == PHOTOMETRIC.YCBCR else like.photometric,
        "planarconfig": like.planarconfig if like.samplesperpixel > 1 else None,
        "extrasamples": like.extrasamples or None,
        "colormap": like.colormap if like.photometric == PHOTOMETRIC.PALETTE else None,
        "bitspersample": like.bitspersample,
        "tile": (like.tilelength, like.tilewidth) if like.is_tiled else None,
        "rowsperstrip": None if like.is_tiled else rows_per_strip(like),
    }
    samples = samples.view(bool) if like.bitspersample == 1 else samples
    writer.write(samples, **layout, **_compression(like, quality), **tags, metadata=None, software=False, maxworkers=1)


def replace_segments(file: io.BytesIO, page: TiffPage, samples: Array, quality: int | None) -> None:
    """Put new strips or tiles where the page's old ones lay, and at the file's end what does not fit there."""
    scratch = io.BytesIO()
    with TiffWriter(scratch, byteorder=page.parent.byteorder, bigtiff=True) as writer:
        write_like(writer, page, samples, quality, {})
    scratch.seek(0)
    new = TiffFile(scratch).pages.first
    old = tiff_directory.segments(file, page)
    for start, length in old:
        tiff_directory.erase(file, start, length)  # Or what the new ones leave of them would still show the shadow.
    offsets = []
    for start, length, place in zip(new.dataoffsets, new.databytecounts, _places(file, old, new), strict=True):
        scratch.seek(start)
        file.seek(place)
        file.write(scratch.read(length))
        offsets.append(place)
    kind, integer = "Tile" if page.is_tiled else "Strip", "Q" if page.parent.is_bigtiff else "I"
    page.tags[f"{kind}Offsets"].overwrite(offsets, dtype=integer)
    page.tags[f"{kind}ByteCounts"].overwrite(list(new.databytecounts), dtype=integer)
    for name in ("Compression", "Predictor", "FillOrder", "RowsPerStrip"):
        if name in page.tags and getattr(page, name.lower()) != (value := getattr(new, name.lower())):
            page.tags[name].overwrite(int(value))


def rows_per_strip(like: TiffPage) -> int:
    """A huge strip is cut up: grown a little, it would fit nowhere in its old place, and double the file."""
    rows = 16 * max(1, _STRIP_PIXELS // (16 * like.imagewidth))
    return int(min(like.rowsperstrip, rows) if "RowsPerStrip" in like.tags else like.rowsperstrip)


def _places(file: io.BytesIO, old: list[tuple[int, int]], new: TiffPage) -> Iterator[int]:
    """An offset for each new segment, to be written before the next is asked for."""
    free: list[list[int]] = []
    for start, length in old:
        if free and start - free[-1][1] <= 8:  # Padding, or GDAL's leaders and trailers. No directory is so short.
            free[-1][1] = start + length
        elif length:
            free.append([start, start + length])
    free.reverse()
    for length in new.databytecounts:
        while free and free[-1][1] - free[-1][0] < length:
            free.pop()
        if free:
            free[-1][0] += length
        yield free[-1][0] - length if free else file.seek(0, io.SEEK_END)


def _compression(like: TiffPage, quality: int | None) -> dict[str, Any]:
    if _is_jpeg(like):
        spaces = _JPEG_SPACES.get(like.photometric, {})
        return {
            "compression": COMPRESSION.JPEG,
            "compressionargs": {"level": quality or jpeg_quality(like), **spaces},
            "subsampling": (like.subsampling or (2, 2)) if like.photometric == PHOTOMETRIC.YCBCR else None,
        }
    if like.compression == COMPRESSION.LERC:
        outer = _AROUND_LERC.get(like.tags.valueof(_LERC_PARAMETERS, (0, 0))[1])
        return {"compression": COMPRESSION.LERC, "compressionargs": {"compression": outer}}
    compression = like.compression if like.compression in TIFF.COMPRESSORS else COMPRESSION.ADOBE_DEFLATE
    return {
        "compression": compression,
        "compressionargs": {"level": 1} if compression in _DEFLATES else None,
        "predictor": like.predictor if like.predictor > 1 and compression != COMPRESSION.NONE else None,
    }


def jpeg_quality(page: TiffPage) -> int:
    page.parent.filehandle.seek(page.dataoffsets[0])
    first = page.parent.filehandle.read(page.databytecounts[0])
    with suppress(SyntaxError, KeyError):
        stream = page.jpegtables[:-2] + first[2:] if page.jpegtables else first
        return nearest_quality(JpegImageFile(io.BytesIO(stream)).quantization[0])
    return LOSSY_QUALITY


def _is_jpeg(page: TiffPage) -> bool:
    return page.compression in (COMPRESSION.JPEG, COMPRESSION.OJPEG)


def _is_from_an_editor(page: TiffPage) -> bool:
    return _PHOTOSHOP_RESOURCES in page.tags or _EDITORS.search(str(page.tags.valueof("Software"))) is not None


def _model(page: TiffPage) -> tuple[Model, int]:
    # GDAL writes 16-bit RGB as grey with further bands, and names their colours in its own tag.
    bands = re.findall(r'role="colorinterp">(\w+)', str(page.tags.valueof("GDAL_METADATA")))
    named = _BAND_ORDERS.get(tuple(bands[:3]))
    return (named, 3) if named and page.samplesperpixel >= 3 else _MODELS[page.photometric]


def _palette(colormap: Any) -> Array:
    rgb = (colormap.T >> (8 if colormap.max() > 255 else 0)).astype(np.uint8)
    return np.column_stack([rgb, np.full(len(rgb), 255, np.uint8)])


def _nodata(page: TiffPage, channels: int) -> tuple[int, ...] | None:
    with suppress(ValueError):
        if 0 <= (value := float(page.tags.valueof("GDAL_NODATA") or "nan")) < 2**page.bitspersample:
            return (int(value),) * channels
    return None
