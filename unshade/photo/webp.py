"""WebP files. A lossless one stays lossless, and chunks that hold no pixels pass into the new file."""

import io
import re
import struct

import imagecodecs
from PIL import Image
from PIL.WebPImagePlugin import WebPImageFile

from unshade.errors import NotAPhotoError, TooLargeError
from unshade.output import OutputOptions
from unshade.photo import c2pa
from unshade.photo.base import LOSSY_QUALITY, Photo, check_size
from unshade.photo.metadata import EXIF_HEADER, Metadata
from unshade.photo.page import Page

Chunks = list[tuple[bytes, bytes]]

_LONGEST_SIDE = 16383
_PIXELS = (b"ALPH", b"VP8 ", b"VP8L")
_FLAGS = {b"ICCP": 0x20, b"EXIF": 0x08, b"XMP ": 0x04}
_ALPHA_FLAG = 0x10


class Webp(Photo):
    format = "webp"

    def __init__(self, data: bytes, options: OutputOptions) -> None:
        super().__init__(data, options)
        self._chunks, self._end = _split(data)
        named = dict(reversed(self._chunks))
        frames = [content for name, content in self._chunks if name == b"ANMF"]
        if len(frames) > 1:
            raise NotAPhotoError("animation")
        # The decoder gives up on a file over a fault in any chunk, so it sees only those that the pixels need.
        self._picture = _join([each for each in self._chunks if each[0] in (b"VP8X", b"ANIM", b"ANMF", *_PIXELS)])
        header = WebPImageFile(io.BytesIO(self._picture))
        self._size = header.size
        check_size(self._size, options)
        self._has_alpha, self._profile = header.mode == "RGBA", named.get(b"ICCP")
        self._is_lossless = b"VP8L" in (dict(_split(frames[0], 16)[0]) if frames else named)
        self.metadata = Metadata(named.get(b"EXIF", b"").removeprefix(EXIF_HEADER), named.get(b"XMP ", b""))
        self.signed = c2pa.WEBP_CHUNK in named

    def decoded_size(self, index: int) -> int:
        return self._size[0] * self._size[1] * (3 + self._has_alpha)

    def _decode(self, index: int) -> Page:
        samples = imagecodecs.webp_decode(self._picture, hasalpha=self._has_alpha)
        return Page.of(samples, orientation=self.metadata.orientation, profile=self._profile)

    def _encode(self, index: int, page: Page) -> bytes:
        pixels = [each for each in self._chunks if each[0] in _PIXELS]
        if page.changed or not pixels:
            pixels = _encoded(page, self.options.quality or (100 if self._is_lossless else None))
        known = (b"VP8X", b"ANIM", b"ANMF", c2pa.WEBP_CHUNK, *_PIXELS, *_FLAGS)
        others = [each for each in self._chunks if each[0] not in known and not self.options.strip_metadata]
        trailer = self.kept_trailer(self.data[self._end :], self.change(index, page))
        return _file(page, pixels, self.metadata_for(index, page), others) + trailer


def write_new(page: Page, metadata: Metadata, quality: int | None, notes: list[str]) -> bytes:
    """An 8-bit RGB page from another format."""
    if max(page.samples.shape) > _LONGEST_SIDE:
        raise TooLargeError(f"WebP holds at most {_LONGEST_SIDE} pixels a side: choose another format")
    if metadata.iptc:
        notes.append("IPTC was dropped: WebP has no place for it")
    return _file(page, _encoded(page, quality), metadata, [])


def _encoded(page: Page, quality: int | None) -> Chunks:
    """Quality 100 is lossless."""
    # Of a lossless file, `quality` is the effort.
    lossless, lossy = {"lossless": True, "quality": 25, "method": 1}, {"quality": quality or LOSSY_QUALITY, "method": 2}
    stream = io.BytesIO()
    Image.fromarray(page.samples).save(stream, "WEBP", exact=True, **(lossless if quality == 100 else lossy))
    return [each for each in _split(stream.getvalue())[0] if each[0] in _PIXELS]


def _file(page: Page, pixels: Chunks, metadata: Metadata, others: Chunks) -> bytes:
    listed = [(b"ICCP", page.profile), *pixels, (b"EXIF", metadata.exif), (b"XMP ", metadata.xmp)]
    chunks = [(name, content) for name, content in listed if content] + others
    if len(chunks) == 1:
        return _join(chunks)
    name, content = pixels[0]
    has_alpha = name == b"ALPH" or (name == b"VP8L" and bool(content[4] & _ALPHA_FLAG))
    flags = sum(_FLAGS.get(name, 0) for name, _ in chunks) + _ALPHA_FLAG * has_alpha
    sides = b"".join((side - 1).to_bytes(3, "little") for side in page.samples.shape[1::-1])
    return _join([(b"VP8X", flags.to_bytes(4, "little") + sides), *chunks])


def _split(data: bytes, start: int = 12) -> tuple[Chunks, int]:
    """The whole chunks, and where they end. The length in the file's header is not trusted."""
    chunks = Chunks()
    while re.fullmatch(rb"[ -~]{4}", name := data[start : start + 4]):
        end = start + 8 + int.from_bytes(data[start + 4 : start + 8], "little")
        if end > len(data):
            return chunks, len(data) if name in (*_FLAGS, c2pa.WEBP_CHUNK) else start
        chunks.append((name, data[start + 8 : end]))
        start = end + (end % 2 if data[end : end + 1] == b"\0" else 0)
    return chunks, start


def _join(chunks: Chunks) -> bytes:
    body = b"".join(
        name + struct.pack("<L", len(content)) + content + bytes(len(content) % 2) for name, content in chunks
    )
    return b"RIFF" + struct.pack("<L", 4 + len(body)) + b"WEBP" + body
