"""The segments that precede a JPEG picture's coded data."""

import re
from collections.abc import Iterable
from typing import NamedTuple

START, END = b"\xff\xd8", b"\xff\xd9"
APP0, APP1, APP2, APP11, APP13, APP14 = 0xE0, 0xE1, 0xE2, 0xEB, 0xED, 0xEE
SCAN, RESTART_INTERVAL = 0xDA, 0xDD
ICC, MPF, XMP = b"ICC_PROFILE\0", b"MPF\0", b"http://ns.adobe.com/xap/1.0/\0"
PHOTOSHOP, ISO_GAIN_MAP = b"Photoshop 3.0\0", b"urn:iso:std:iso:ts:21496:-1\0"
LONGEST_CONTENT = 65533

_COMMENT = 0xFE
_MARKER = re.compile(rb"\xff[\xc0-\xcf\xd8\xda-\xfe]")


class Segment(NamedTuple):
    marker: int
    content: bytes

    @property
    def is_metadata(self) -> bool:
        return APP0 <= self.marker <= APP0 + 15 or self.marker == _COMMENT


def joined(segments: Iterable[Segment]) -> bytes:
    return b"".join(bytes([0xFF, marker]) + (len(content) + 2).to_bytes(2) + content for marker, content in segments)


def content_after(name: bytes, segments: Iterable[Segment]) -> list[bytes]:
    """What follows `name` in each segment that starts with it."""
    return [content[len(name) :] for _, content in segments if content.startswith(name)]


def split(data: bytes, start: int, *, strict: bool = False) -> tuple[list[Segment], int]:
    """The segments up to the first scan's, and where its coded data starts. Unless `strict`, stray bytes are passed."""
    segments: list[Segment] = []
    expected = position = start + len(START)
    while found := _MARKER.search(data, position):
        marker, position = found[0][1], found.end()
        astray = bool(data[expected : found.start()].strip(b"\xff"))
        if astray and strict:
            break
        end = position + int.from_bytes(data[position : position + 2])
        if found[0] == START:
            if astray:  # The thumbnail of a segment that is longer than it says.
                position = data.index(END, position)
        elif marker == SCAN and end - position == 6 + 2 * data[position + 2]:
            return [*segments, Segment(marker, data[position + 2 : end])], end
        elif marker != SCAN and position + 2 <= end <= len(data) and (not astray or _leads_on(data, end)):
            segments.append(Segment(marker, data[position + 2 : end]))
            expected = position = end
    raise EOFError("no scan follows the header")


def _leads_on(data: bytes, end: int) -> bool:
    """Tells a segment from stray bytes that look like one."""
    return _MARKER.search(data, end, end + 32) is not None or not data[end : end + 32].strip(b"\0\xff")
