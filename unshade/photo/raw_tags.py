"""A RAW file's EXIF and XMP, as they are true of the photo that is developed from it."""

import re
from contextlib import suppress
from typing import Any

from PIL import ExifTags

from unshade.photo import boxes
from unshade.photo.jpeg_codec import find_frames
from unshade.photo.metadata import EXIF_HEADER, Metadata, reading_exif
from unshade.photo.tiff_tags import DESCRIPTIVE

EXIF, _GPS, _Tag = ExifTags.IFD.Exif, ExifTags.IFD.GPSInfo, ExifTags.Base
_Directories = tuple[dict[int, Any], dict[int, Any], dict[int, Any]]
"""The first, EXIF's and GPS's."""

_OF_THE_SENSOR_DATA = (_Tag.MakerNote, _Tag.CFAPattern, _Tag.ExifImageWidth, _Tag.ExifImageHeight, ExifTags.IFD.Interop)
"""A maker note's offsets point all over the RAW file."""
_MAGIC = {b"II": b"II*\0", b"MM": b"MM\0*"}
"""Olympus and Panasonic have their own after the byte order."""
_SRGB = 1
_XMP = re.compile(rb"<x:xmpmeta\b.*?</x:xmpmeta>", re.DOTALL)
_XMP_REACH = 1 << 20


def read(data: bytes, preview: bytes, orientation: int) -> Metadata:
    """Formats that are not built like TIFF keep the tags in their JPEG `preview`."""
    first, exif, gps = _canon(data) if data[4:8] == b"ftyp" else directories(data)
    if not exif and (frame := next(find_frames(preview), None)):
        in_preview = directories(frame.metadata.exif)
        first, exif, gps = in_preview[0] | first, in_preview[1], gps or in_preview[2]
    packet = first.get(_Tag.XMLPacket)
    found = _XMP.search(packet if isinstance(packet, bytes) else data[:_XMP_REACH])
    tags: dict[int, Any] = {code: first[code] for code in DESCRIPTIVE.intersection(first) - {EXIF, _GPS}}
    exif = {code: value for code, value in exif.items() if code not in _OF_THE_SENSOR_DATA}
    tags[_Tag.Orientation] = orientation
    nested = {EXIF: exif and exif | {_Tag.ColorSpace: _SRGB}, _GPS: gps}
    tags |= {code: _writable(each, code) for code, each in nested.items() if each}
    return Metadata(_block(_writable(tags)), found[0] if found else b"")


def directories(tiff: bytes) -> _Directories:
    found: _Directories = {}, {}, {}
    if tiff[:2] in _MAGIC:
        with reading_exif(_MAGIC[tiff[:2]] + tiff[4:]) as tags:
            found[0].update(tags)
            found[1].update(tags.get_ifd(EXIF))
            found[2].update(tags.get_ifd(_GPS))
    return found


def _canon(data: bytes) -> _Directories:
    """CR3 has each directory as a TIFF file of its own, in a box inside Canon's `uuid` box."""
    inside: dict[bytes, bytes] = {}
    for movie in (each for each in boxes.walk(data) if each.kind == b"moov"):
        for kind, body in boxes.children(data[movie.body : movie.end]):
            inside |= dict(boxes.children(body, 16)) if kind == b"uuid" else {}
    first, exif, gps = (directories(inside.get(name, b""))[0] for name in (b"CMT1", b"CMT2", b"CMT4"))
    return first, exif, gps


def _writable(tags: dict[int, Any], directory: int | None = None) -> dict[int, Any]:
    """Pillow refuses a whole block over one value of an unexpected type."""
    return {
        code: value
        for code, value in tags.items()
        if _block({directory: {code: value}} if directory else {code: value})
    }


def _block(tags: dict[int, Any]) -> bytes:
    with suppress(AttributeError), reading_exif(b"") as exif:
        exif.update(tags)
        return exif.tobytes().removeprefix(EXIF_HEADER)
    return b""
