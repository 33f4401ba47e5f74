"""The boxes of ISO base media files: HEIC, AVIF and MP4."""

import io
import re
from collections.abc import Iterator
from typing import NamedTuple

_KIND = re.compile(rb"[ -~\xa9]{4}")


class Box(NamedTuple):
    kind: bytes
    start: int
    body: int
    end: int


class Fields(io.BytesIO):
    """Reads a box's big-endian numbers in turn."""

    def number(self, length: int) -> int:
        if len(found := self.read(length)) < length:
            raise EOFError("a box ends early")
        return int.from_bytes(found)

    def version_and_flags(self) -> tuple[int, int]:
        return self.number(1), self.number(3)


def walk(data: bytes, start: int = 0) -> Iterator[Box]:
    """Up to the end, or to the first bytes that are no whole box."""
    while _KIND.fullmatch(kind := data[start + 4 : start + 8]):
        length, body = int.from_bytes(data[start : start + 4]) or len(data) - start, start + 8
        if length == 1:
            length, body = int.from_bytes(data[body : body + 8]), body + 8
        if not body <= start + length <= len(data):
            return
        yield Box(kind, start, body, start + length)
        start += length


def children(data: bytes, start: int = 0) -> list[tuple[bytes, bytes]]:
    """Each box's kind and body."""
    return [(each.kind, data[each.body : each.end]) for each in walk(data, start)]


def box(kind: bytes, *parts: bytes) -> bytes:
    return b"".join([(8 + sum(map(len, parts))).to_bytes(4), kind, *parts])


def full_box(kind: bytes, version: int, *parts: bytes, flags: int = 0) -> bytes:
    return box(kind, bytes([version]), flags.to_bytes(3), *parts)


def find_video(data: bytes, start: int, stop: int) -> range | None:
    """Where the first MP4 file lies that starts between these."""
    while (start := data.find(b"ftyp", start + 4, stop)) >= 0:
        if data[start - 4 : start - 1] == bytes(3) and data[start - 1] >= 8:
            ends = [each.end for each in walk(data, start - 4) if each.kind != b"sefd"]
            return range(start - 4, ends[-1]) if ends else None
    return None
