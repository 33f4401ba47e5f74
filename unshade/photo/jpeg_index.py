"""Where a JPEG file says that its further pictures lie: the MP index of CIPA DC-007, and maker notes."""

import struct
from contextlib import suppress
from typing import NamedTuple

from PIL import ExifTags

from unshade.photo.metadata import Metadata

_COUNT, _ENTRIES, _UNIQUE_IDS = 0xB001, 0xB002, 0xB003
_PREVIEW, _VIEW = 1, 2
_DEPENDENCE = 0xC0000000
_LONG, _UNDEFINED = 4, 7
_SONY_HEADER = 32


class Entry(NamedTuple):
    attributes: int
    length: int
    offset: int
    """From the index's own start. The first picture's is 0."""
    dependents: bytes

    @property
    def is_preview(self) -> bool:
        return self.attributes >> 16 & 0xFF == _PREVIEW

    @property
    def is_view(self) -> bool:
        """Of a stereo, multi-angle or panoramic set."""
        return self.attributes >> 16 & 0xFF == _VIEW


def read(index: bytes) -> list[Entry]:
    """Nothing, if the index is faulty."""
    with suppress(struct.error, KeyError):
        order, places = _directory(index)
        length, start = struct.unpack_from(f"{order}2L", index, places[_ENTRIES] + 4)
        return [Entry(*each) for each in struct.iter_unpack(f"{order}3L4s", index[start : start + length])]
    return []


def write(index: bytes, entries: list[Entry]) -> bytes:
    """The index at its old length, with these entries, which may be fewer."""
    new, (order, places) = bytearray(index), _directory(index)
    length, start = struct.unpack_from(f"{order}2L", index, places[_ENTRIES] + 4)
    if 16 * len(entries) < length:
        entries = [Entry(each.attributes & ~_DEPENDENCE, each.length, each.offset, bytes(4)) for each in entries]
        for tag, field, value in ((_COUNT, 8, len(entries)), (_ENTRIES, 4, 16 * len(entries)), (_UNIQUE_IDS, 4, 0)):
            if tag in places:
                struct.pack_into(f"{order}L", new, places[tag] + field, value)
    packed = b"".join(struct.pack(f"{order}3L4s", *each) for each in entries)
    new[start : start + length] = packed.ljust(len(new[start : start + length]), b"\0")
    return bytes(new)


def repointed(exif: bytes, exif_at: tuple[int, int], picture_at: tuple[int, int]) -> bytes:
    """EXIF whose tags for a preview after the photo follow it. Each pair is an old and a new offset in the file.

    Makers count from the file's start, from EXIF's or from their note's, so a tag is known by its value.
    """
    note = Metadata(exif).tag(ExifTags.Base.MakerNote, ExifTags.IFD.Exif)
    note_at = max(0, exif.find(note[:64])) if isinstance(note, bytes) else 0
    old, new = picture_at[0] - exif_at[0], picture_at[1] - exif_at[1]
    counts = [picture_at, (old, new), (old - note_at, new - note_at), (old - _SONY_HEADER, new - _SONY_HEADER)]
    edited = bytearray(exif)
    for order in "<>":
        kinds = struct.pack(f"{order}HL", _LONG, 1), struct.pack(f"{order}H", _UNDEFINED)
        for stated, wanted in counts:
            at = 5
            while (at := exif.find(struct.pack(f"{order}l", stated), at + 1)) > 0:
                if exif.startswith(kinds, at - 6):
                    struct.pack_into(f"{order}l", edited, at, wanted)
    return bytes(edited)


def _directory(index: bytes) -> tuple[str, dict[int, int]]:
    """The byte order, and where each tag of the first directory lies."""
    order = "<" if index.startswith(b"II") else ">"
    [start] = struct.unpack_from(f"{order}L", index, 4)
    [count] = struct.unpack_from(f"{order}H", index, start)
    places = range(start + 2, start + 2 + 12 * count, 12)
    return order, {struct.unpack_from(f"{order}H", index, place)[0]: place for place in places}
