"""Adds and removes a TIFF page's tags without moving any value, which tifffile cannot."""

import io
import struct
from bisect import bisect
from collections.abc import Collection
from typing import BinaryIO, NamedTuple

from tifffile import TiffFile, TiffPage, TiffTag

_TYPES = {"H": 3, "L": 4}


class Value(NamedTuple):
    """A tag's value, in its file's byte order."""

    type: int
    length: int
    data: bytes

    @classmethod
    def of_numbers(cls, page: TiffPage, kind: str, numbers: list[int]) -> "Value":
        """`kind` is their `struct` code."""
        return cls(_TYPES[kind], len(numbers), struct.pack(f"{page.parent.byteorder}{len(numbers)}{kind}", *numbers))

    @classmethod
    def of_tag(cls, tag: TiffTag) -> "Value":
        tag.parent.filehandle.seek(tag.valueoffset)
        return cls(tag.dtype, tag.count, tag.parent.filehandle.read(tag.valuebytecount))


def edit(file: BinaryIO, page: TiffPage, removed: Collection[int], added: dict[int, Value]) -> None:
    """Removed values are erased. An added one that does not fit into its entry goes to the file's end."""
    layout, order = page.parent.tiff, page.parent.byteorder
    end = _link_place(file, page)
    file.seek(page.offset + layout.tagnosize)
    listed = [file.read(layout.tagsize) for _ in range(file.tell(), end, layout.tagsize)]
    next_page = file.read(layout.offsetsize)
    entries = {code: entry for entry in listed if (code := struct.unpack_from(f"{order}H", entry)[0]) not in removed}
    for code, (kind, length, value) in added.items():
        if len(value) > layout.offsetsize:
            file.seek(place := file.seek(0, io.SEEK_END) + 1 & ~1)
            file.write(value)
            value = struct.pack(layout.offsetformat, place)
        entries[code] = struct.pack(layout.tagformat1, code, kind) + struct.pack(layout.tagformat2, length, value)
    for tag in page.tags.values():
        if tag.code in removed:
            erase(file, tag.valueoffset, tag.valuebytecount)
    place = page.offset
    if len(entries) > len(listed):
        place = file.seek(0, io.SEEK_END) + 1 & ~1
        _relink(file, page, struct.pack(layout.offsetformat, place))
    elif "ImageWidth" not in page.tags:  # It was there only for what is removed.
        _relink(file, page, next_page)
    erase(file, page.offset, end - page.offset)
    file.seek(place)
    file.write(struct.pack(layout.tagnoformat, len(entries)))
    file.writelines([*(entries[code] for code in sorted(entries)), next_page])


def remove_everywhere(file: BinaryIO, code: int) -> None:
    for page in reversed(_pages(file)):
        if code in page.tags:
            edit(file, page, [code], {})


def segments(file: BinaryIO, page: TiffPage) -> list[tuple[int, int]]:
    """The start and length of each strip or tile, in order. Scanners overstate lengths, so none may reach a tag."""
    file.seek(_link_place(file, page))
    [next_page] = struct.unpack(page.parent.tiff.offsetformat, file.read(page.parent.tiff.offsetsize))
    taken = sorted(
        {page.offset, next_page, *(tag.valueoffset for tag in page.tags.values()), file.seek(0, io.SEEK_END)}
    )
    stated = sorted(set(zip(page.dataoffsets, page.databytecounts, strict=True)))
    return [(start, min(length, taken[bisect(taken, start)] - start)) for start, length in stated if start < taken[-1]]


def erase(file: BinaryIO, start: int, length: int) -> None:
    file.seek(start)
    file.write(bytes(length))


def _relink(file: BinaryIO, page: TiffPage, link: bytes) -> None:
    """Let whatever names the page name another place. The header does so for the first, after as many bytes."""
    file.seek(_link_place(file, _pages(file)[page.index - 1]) if page.index else len(link))
    file.write(link)


def _pages(file: BinaryIO) -> list[TiffPage]:
    file.seek(0)
    return [page.aspage() for page in TiffFile(file).pages]


def _link_place(file: BinaryIO, page: TiffPage) -> int:
    """Where the page's directory names the next."""
    layout = page.parent.tiff
    file.seek(page.offset)
    [count] = struct.unpack(layout.tagnoformat, file.read(layout.tagnosize))
    return int(page.offset + layout.tagnosize + count * layout.tagsize)
