"""PNG files. Only the pixel chunks are replaced: all others pass into the new file as they are."""

import io
import logging
import re
import struct
import zlib
from contextlib import suppress
from dataclasses import replace
from typing import Any

import imagecodecs
import numpy as np
from PIL import PngImagePlugin

from unshade.errors import NotAPhotoError, PhotoError
from unshade.ops.arrays import Array
from unshade.output import OutputOptions
from unshade.photo import c2pa, colour, embedded, previews, xmp
from unshade.photo.base import Photo, blaming_the_file, check_size
from unshade.photo.change import Change
from unshade.photo.metadata import Metadata
from unshade.photo.page import Page

Chunk = tuple[bytes, bytes | memoryview]
Chunks = list[Chunk]

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_GREY, _PALETTE = 0, 3
_GAIN_MAP = b"gdAT"
_FOR_DISPLAY = {b"PLTE", b"tRNS", b"iCCP", b"sRGB", b"gAMA", b"cHRM", b"cICP", b"sBIT", b"pHYs", b"gmAP", _GAIN_MAP}
_ABOUT_OLD_PIXELS = {b"iDOT", b"hIST", b"dSIG", c2pa.PNG_CHUNK}
_TEXTS = (b"tEXt", b"zTXt", b"iTXt")
_NAME = re.compile(rb"[A-Za-z]{4}")
_XMP_KEY = b"XML:com.adobe.xmp\0"

# Pillow's default of 1 MB refuses Photoshop's longer XMP packets and printers' profiles.
PngImagePlugin.MAX_TEXT_CHUNK = PngImagePlugin.MAX_TEXT_MEMORY
# libpng warns of every interlaced file, which it reads correctly.
logging.getLogger("imagecodecs").addFilter(lambda record: "Interlace handling" not in record.getMessage())


class Png(Photo):
    format = "png"
    header = PngImagePlugin.PngImageFile

    def __init__(self, data: bytes, options: OutputOptions) -> None:
        super().__init__(data, options)
        self._chunks, self._end = _split(data)
        self._named = {name: bytes(content) for name, content in self._chunks if name != b"IDAT"}
        self.signed = c2pa.PNG_CHUNK in self._named
        check_size(struct.unpack_from(">LL", self._named[b"IHDR"]), options)
        if int.from_bytes(self._named.get(b"acTL", b"")[:4]) + self._has_still_before_frames() > 1:
            raise NotAPhotoError("animation")
        self._info = info = _described(self._chunks)
        self._bits, self._kind = self._named[b"IHDR"][8:10]
        info.setdefault("exif", _raw_profile(info, "exif") or _raw_profile(info, "APP1"))
        info.setdefault("xmp", _raw_profile(info, "xmp"))
        self.metadata = Metadata.from_info(info, iptc=_raw_profile(info, "iptc"), dpi=info.get("dpi"))

    def not_converted(self) -> list[str]:
        texts = (content for name, content in self._chunks if name in _TEXTS)
        own = any(not bytes(text[:20]).startswith((_XMP_KEY, b"Raw profile")) for text in texts)
        gain_map = ["an HDR gain map"] * (_GAIN_MAP in self._named)
        return ["PNG text"] * own + gain_map + embedded.Trailer(self.data, self._end).contents()

    def decoded_size(self, index: int) -> int:
        width, height = struct.unpack_from(">LL", self._named[b"IHDR"])
        return int(width * height * (4 if self._kind & 4 else 3) * max(self._bits // 8, 1))

    def _decode(self, index: int) -> Page:
        # Told that indices are greys, and nothing of transparency, libpng hands over the samples as stored.
        header = self._header(kind=_GREY if self._kind == _PALETTE else self._kind)
        pixels = [chunk for chunk in self._chunks if chunk[0] == b"IDAT"]
        samples = imagecodecs.png_decode(_join([(b"IHDR", header), *pixels]))
        if self._bits < 8:
            samples >>= 8 - self._bits
        page = Page.of(samples, top=2**self._bits - 1, orientation=self.metadata.orientation)
        transparency = self._named.get(b"tRNS", b"")
        if self._kind == _PALETTE:
            page = replace(page, model="palette", palette=_palette(self._named[b"PLTE"], transparency))
        elif len(transparency) == 2 * page.samples.shape[2]:
            page.nodata = tuple(np.frombuffer(transparency, ">u2").tolist())
        page.profile = self._info.get("icc_profile")
        page.implied_profile = self._implied_profile(1 if page.model == "grey" else 3)
        return page

    def _encode(self, index: int, page: Page) -> bytes:
        metadata, change = self.metadata_for(index, page), self.change(index, page)
        first = next(place for place, chunk in enumerate(self._chunks) if chunk[0] == b"IDAT")
        before, after = self._chunks[1:first], [chunk for chunk in self._chunks[first:] if chunk[0] != b"IDAT"]
        header, pixels = self._header(), [chunk for chunk in self._chunks if chunk[0] == b"IDAT"]
        if page.changed:
            header, pixels = header[:-1] + b"\0", _encoded(_packed(page.samples, self._bits))[1:]
        trailer = self.kept_trailer(self.data[self._end :], change)
        if self.options.strip_metadata:
            before = [chunk for chunk in before if chunk[0] in _FOR_DISPLAY] + _metadata_chunks(metadata)
            after = [chunk for chunk in after if chunk[0] in _FOR_DISPLAY]
        kept = (chunk for chunk in [*before, *pixels, *after] if chunk[0] not in _ABOUT_OLD_PIXELS)
        return _join([(b"IHDR", header), *(_renewed(*chunk, metadata, change) for chunk in kept)]) + trailer

    def _has_still_before_frames(self) -> bool:
        names = [name for name, _ in self._chunks]
        return b"fcTL" in names and names.index(b"fcTL") > names.index(b"IDAT")

    def _header(self, kind: int | None = None) -> bytes:
        header = self._named[b"IHDR"]
        return header[:9] + bytes([self._kind if kind is None else kind]) + header[10:]

    def _implied_profile(self, channels: int) -> bytes | None:
        if len(codes := self._named.get(b"cICP", b"")) >= 2:
            return colour.coded_profile(codes[0], codes[1], channels)
        gamma = self._info.get("gamma")
        if not gamma or "srgb" in self._info or abs(1 / gamma - 2.2) < 0.1:
            return None
        return colour.power_profile(1 / gamma, channels)


def write_new(page: Page, metadata: Metadata, quality: int | None, notes: list[str]) -> bytes:
    """A grey or RGB page from another format."""
    header, *pixels = _encoded(page.samples)
    profile: Chunks = [(b"iCCP", b"ICC profile\0\0" + imagecodecs.zlib_encode(page.profile))] if page.profile else []
    return _join([header, *profile, *_metadata_chunks(metadata), *pixels])


def compressed(samples: Array) -> bytes:
    """Filtered and deflated rows, which a PDF takes as they are."""
    return b"".join(content for name, content in _encoded(samples) if name == b"IDAT")


def _renewed(name: bytes, content: bytes | memoryview, metadata: Metadata, change: Change) -> Chunk:
    if name == b"eXIf":
        return name, metadata.exif
    if name == _GAIN_MAP and change.page.changed:
        return name, _adjusted_gain_map(bytes(content), change)
    if name not in _TEXTS:
        return name, content
    key, info = bytes(content).partition(b"\0")[0], _described([(name, content)])
    if key + b"\0" == _XMP_KEY and info.get("xmp", metadata.xmp) != metadata.xmp:
        return b"iTXt", _XMP_KEY + bytes(4) + metadata.xmp
    # ImageMagick keeps blocks of metadata as text.
    kind = key.decode("latin-1").removeprefix("Raw profile type ")
    old = _raw_profile(info, kind)
    if kind == "xmp":
        new = xmp.renewed(old, change)
    else:
        new = previews.renew_jpegs(old, change.after) if change.page.changed else old
    return (name, content) if new == old else (b"tEXt", _raw_profile_text(kind, new))


def _adjusted_gain_map(data: bytes, change: Change) -> bytes:
    """It is a PNG of its own."""
    from unshade.photo import gain_maps

    try:
        with blaming_the_file("png"):
            file = Png(data, OutputOptions())
            page = file.read(0)
    except PhotoError:
        change.notes.append(embedded.PICTURE_NOTE)
        return data
    if (gains := gain_maps.adjusted(page.canvas.pixels, change)) is not None:
        page.canvas.pixels[:], page.changed = gains, True
        file.write(0, page)
    return file.finish() or data


def _described(chunks: Chunks) -> dict[Any, Any]:
    """What Pillow makes of the chunks. It would give up on a file over a fault in one, so it gets each alone."""
    info: dict[Any, Any] = {}
    for name, content in chunks:
        if name in (*_TEXTS, b"eXIf", b"iCCP", b"gAMA", b"sRGB", b"pHYs"):
            reader = PngImagePlugin.PngStream(io.BytesIO(content))
            with suppress(SyntaxError, ValueError, IndexError, OSError, struct.error):
                reader.call(name, 0, len(content))
            info |= reader.im_info
    return info


def _metadata_chunks(metadata: Metadata) -> Chunks:
    chunks = {
        b"pHYs": metadata.dpi and struct.pack(">2LB", *(round(each / 0.0254) for each in metadata.dpi), 1),
        b"eXIf": metadata.exif,
        b"iTXt": metadata.xmp and _XMP_KEY + bytes(4) + metadata.xmp,
        b"tEXt": metadata.iptc and _raw_profile_text("iptc", metadata.iptc),  # PNG has no chunk for IPTC.
    }
    return [(name, content) for name, content in chunks.items() if content]


def _raw_profile(info: dict[Any, Any], kind: str) -> bytes:
    lines = info.get(f"Raw profile type {kind}", "").split("\n")
    with suppress(ValueError):
        return bytes.fromhex("".join(lines[3:]))
    return b""


def _raw_profile_text(kind: str, block: bytes) -> bytes:
    name = "IPTC profile" if kind == "iptc" else kind
    return f"Raw profile type {kind}\0\n{name}\n{len(block):8}\n{block.hex()}\n".encode("latin-1")


def _palette(colours: bytes, opacities: bytes) -> Array:
    rgb = np.frombuffer(colours, np.uint8).reshape(-1, 3)
    return np.column_stack([rgb, np.frombuffer(opacities.ljust(len(rgb), b"\xff"), np.uint8, len(rgb))])


def _packed(samples: Array, bits: int) -> Array:
    """Rows of samples under 8 bits as whole bytes, which PNG compresses like 8-bit grey."""
    if bits >= 8:
        return samples
    return np.packbits(np.unpackbits(samples, axis=2)[..., -bits:].reshape(len(samples), -1), axis=1)


def _encoded(samples: Array) -> Chunks:
    """The header and pixel chunks. On photos, runs and Huffman codes pack as well as a search for matches."""
    settings, rows = imagecodecs.PNG, samples[..., 0] if samples.shape[2:] == (1,) else samples
    data = imagecodecs.png_encode(rows, 1, strategy=settings.STRATEGY.RLE, filter=settings.FILTER.PAETH)
    return _split(bytes(data))[0]


def _split(data: bytes) -> tuple[Chunks, int]:
    """Every chunk before the end marker, and where the last one ends. Only those that the pixels need must be sound."""
    chunks, start, doubtful = Chunks(), len(_SIGNATURE), set()
    while _NAME.fullmatch(name := data[start + 4 : start + 8]):
        end = start + 12 + int.from_bytes(data[start : start + 4])
        if end > len(data):
            if name == b"IDAT":
                raise EOFError("its pixels end early")
            start = len(data)
            break
        content, start = memoryview(data)[start + 8 : end - 4], end
        if name == b"IEND":
            break
        chunks.append((name, content))
        if zlib.crc32(content, zlib.crc32(name)) != int.from_bytes(data[end - 4 : end]):
            doubtful.add(name)
    if doubtful & {b"IHDR", b"PLTE"}:
        raise ValueError("its header is garbled")
    if b"IDAT" in doubtful:  # The pixels have a checksum of their own, which libpng does not insist on.
        pixels = zlib.decompressobj()
        rest = b"".join(content for name, content in chunks if name == b"IDAT")
        while not pixels.eof:
            if not pixels.decompress(rest, 1 << 24) and not pixels.eof:
                raise EOFError("its pixels end early")
            rest = pixels.unconsumed_tail
    return chunks, start


def _join(chunks: Chunks) -> bytes:
    stream = io.BytesIO()
    stream.write(_SIGNATURE)
    for name, content in [*chunks, (b"IEND", b"")]:
        PngImagePlugin.putchunk(stream, name, bytes(content))
    return stream.getvalue()
