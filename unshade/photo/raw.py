"""Camera RAW files, developed by LibRaw to 16 bits. They are only ever written as another format."""

import io
from contextlib import suppress
from typing import Any, NoReturn

import rawpy
from tifffile import TiffFile, TiffFileError

from unshade.errors import UnsupportedError
from unshade.output import OutputOptions
from unshade.photo import raw_tags
from unshade.photo.base import Photo, blaming_the_file, check_size
from unshade.photo.page import Page

_ORIENTATIONS = (1, 2, 4, 3, 5, 8, 6, 7)
"""EXIF's, by LibRaw's `flip`."""
_DEVELOPMENT: dict[str, Any] = {
    "use_camera_wb": True,
    "output_bps": 16,
    "gamma": (2.4, 12.92),  # sRGB's curve
    "user_flip": 0,
    # LibRaw's own brightening clips 1% of a photo, and differs from frame to frame. Cameras leave about this much
    # room above white, so it is taken back instead, through a shoulder that clips nothing.
    "no_auto_bright": True,
    "exp_shift": 2.0,
    "exp_preserve_highlights": 1.0,
}
_RW2_WIDTH, _RW2_BOTTOM, _RW2_BITS, _RW2_ENCODING, _RW2_OFFSET = 0x2, 0x6, 0xA, 0x2D, 0x118
_RW2_BYTES_A_PIXEL: dict[tuple[Any, Any], float] = {(4, 12): 16 / 14, (5, 12): 16 / 10, (5, 14): 16 / 9}
"""By encoding and bits. Both pack a fixed number of pixels into 16 bytes."""


class Raw(Photo):
    format = "raw"

    def __init__(self, data: bytes, options: OutputOptions) -> None:
        super().__init__(data, options)
        if _is_cut_off_dng(data) or _is_cut_off_rw2(data):
            raise EOFError("its pixels end early")
        with self._open() as file:
            self._size: tuple[int, int] = file.sizes.width, file.sizes.height
            check_size(self._size, options)
            preview = b""
            self._orientation = _ORIENTATIONS[file.sizes.flip & 7]
            with suppress(rawpy.LibRawError):
                thumbnail = file.extract_thumb()
                preview = thumbnail.data if isinstance(thumbnail.data, bytes) else b""
        self.metadata = raw_tags.read(data, preview, self._orientation)
        if not self.metadata.tag(raw_tags.EXIF) and not options.strip_metadata:
            self.notes.append("no EXIF could be read from the RAW file")

    def glimpse(self, longest: int) -> Page:
        with blaming_the_file(self.format):
            return self._decode(0, longest)

    def decoded_size(self, index: int) -> int:
        return self._size[0] * self._size[1] * 6

    def _decode(self, index: int, longest: int = 0) -> Page:
        with self._open() as file:
            half_size = 0 < 2 * longest <= max(file.sizes.width, file.sizes.height)
            try:
                return Page.of(file.postprocess(half_size=half_size, **_DEVELOPMENT), orientation=self._orientation)
            except rawpy.LibRawFileUnsupportedError as error:
                raise _unknown() from error

    def _encode(self, index: int, page: Page) -> NoReturn:
        raise UnsupportedError("a RAW file cannot be written: choose a format")

    def _open(self) -> rawpy.RawPy:
        try:
            return rawpy.imread(io.BytesIO(self.data))
        except rawpy.LibRawFileUnsupportedError as error:
            raise _unknown() from error


def is_known_by_size(data: bytes) -> bool:
    """Some cameras write no header, and LibRaw knows their files by their length."""
    with suppress(rawpy.LibRawError), rawpy.imread(io.BytesIO(data)):
        return True
    return False


def _is_cut_off_dng(data: bytes) -> bool:
    """LibRaw would fill what is missing of a compressed one with black. Other formats may misstate their lengths."""
    with suppress(TiffFileError), TiffFile(io.BytesIO(data)) as file:
        first = file.pages.first
        pages = [first, *(first.pages or ())] if "DNGVersion" in first.tags else []
        segments = (each for page in pages for each in zip(page.dataoffsets, page.databytecounts, strict=False))
        return any(start + length > len(data) for start, length in segments)
    return False


def _is_cut_off_rw2(data: bytes) -> bool:
    """LibRaw would repeat the last block that it read, and report nothing. The length that the file states is wrong."""
    tags = raw_tags.directories(data)[0] if data.startswith(b"IIU\0") else {}
    each = _RW2_BYTES_A_PIXEL.get((tags.get(_RW2_ENCODING), tags.get(_RW2_BITS)), 0)
    pixels: int = tags.get(_RW2_WIDTH, 0) * tags.get(_RW2_BOTTOM, 0)
    return bool(tags.get(_RW2_OFFSET, 0) + pixels * each > len(data))


def _unknown() -> UnsupportedError:
    return UnsupportedError("the RAW file is damaged, or its camera or compression is not known: export a TIFF of it")
