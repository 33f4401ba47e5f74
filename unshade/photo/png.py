"""PNG files. Only the pixel chunks are replaced: all others pass into the new file as they are."""

import io
import logging
import struct
from dataclasses import replace

import imagecodecs
import numpy as np
from PIL import PngImagePlugin

from unshade.errors import NotAPhotoError
from unshade.ops.arrays import Array
from unshade.output import OutputOptions
from unshade.photo import colour, previews
from unshade.photo.base import Photo
from unshade.photo.metadata import EXIF_HEADER, Metadata, without_thumbnails
from unshade.photo.page import Page

Chunks = list[tuple[bytes, bytes | memoryview]]

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_GREY, _PALETTE = 0, 3
_FOR_DISPLAY = {b"IHDR", b"PLTE", b"tRNS", b"iCCP", b"sRGB", b"gAMA", b"cHRM", b"cICP", b"sBIT", b"pHYs", b"IDAT"}
_ABOUT_OLD_PIXELS = {b"iDOT", b"hIST", b"dSIG"}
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
        self.check_header(io.BytesIO(data), options)
        self._chunks = _split(data)
        self._named = {name: bytes(content) for name, content in self._chunks if name != b"IDAT"}
        # Pillow would decode the pixels to reach the chunks after them.
        header = PngImagePlugin.PngImageFile(io.BytesIO(_join([*self._without_pixels(), (b"IDAT", b"")])))
        if header.n_frames > 1:
            raise NotAPhotoError("animation")
        self._info = info = header.info
        self._bits, self._kind = self._named[b"IHDR"][8:10]
        info.setdefault("exif", _raw_profile(info, "exif") or _raw_profile(info, "APP1"))
        self.metadata = Metadata.from_info(info, iptc=_raw_profile(info, "iptc"), dpi=info.get("dpi"))

    def not_converted(self) -> list[str]:
        texts = (content for name, content in self._chunks if name in (b"tEXt", b"zTXt", b"iTXt"))
        return ["PNG text"] * any(not bytes(text[:20]).startswith((_XMP_KEY, b"Raw profile")) for text in texts)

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
        metadata = previews.for_output(self.metadata, page, strip=self.options.strip_metadata)
        first = next(place for place, chunk in enumerate(self._chunks) if chunk[0] == b"IDAT")
        before, after = self._chunks[1:first], [chunk for chunk in self._chunks[first:] if chunk[0] != b"IDAT"]
        header, pixels = self._header(), [chunk for chunk in self._chunks if chunk[0] == b"IDAT"]
        if page.changed:
            header, pixels = header[:-1] + b"\0", _encoded(_packed(page.samples, self._bits))[1:]
        if self.options.strip_metadata:
            before = [chunk for chunk in before if chunk[0] in _FOR_DISPLAY] + _metadata_chunks(metadata)
            return _join([(b"IHDR", header), *before, *pixels])
        chunks = [(name, _renewed(name, content, metadata)) for name, content in [*before, *pixels, *after]]
        return _join([(b"IHDR", header), *(chunk for chunk in chunks if chunk[0] not in _ABOUT_OLD_PIXELS)])

    def _header(self, kind: int | None = None) -> bytes:
        header = self._named[b"IHDR"]
        return header[:9] + bytes([self._kind if kind is None else kind]) + header[10:]

    def _without_pixels(self) -> Chunks:
        return [chunk for chunk in self._chunks if chunk[0] not in (b"IDAT", b"fdAT", b"fcTL")]

    def _implied_profile(self, channels: int) -> bytes | None:
        if codes := self._named.get(b"cICP"):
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


def _renewed(name: bytes, content: bytes | memoryview, metadata: Metadata) -> bytes | memoryview:
    if name == b"iTXt":
        return without_thumbnails(bytes(content))
    return metadata.exif if name == b"eXIf" else content


def _metadata_chunks(metadata: Metadata) -> Chunks:
    # PNG has no chunk for IPTC. This text is ImageMagick's way, which ExifTool reads too.
    iptc = f"Raw profile type iptc\0\nIPTC profile\n{len(metadata.iptc):8}\n{metadata.iptc.hex()}\n".encode()
    chunks = {
        b"pHYs": metadata.dpi and struct.pack(">2LB", *(round(each / 0.0254) for each in metadata.dpi), 1),
        b"eXIf": metadata.exif,
        b"iTXt": metadata.xmp and _XMP_KEY + bytes(4) + metadata.xmp,
        b"tEXt": metadata.iptc and iptc,
    }
    return [(name, content) for name, content in chunks.items() if content]


def _raw_profile(info: dict[str | tuple[int, int], str], kind: str) -> bytes:
    lines = info.get(f"Raw profile type {kind}", "").split("\n")
    return bytes.fromhex("".join(lines[3:])).removeprefix(EXIF_HEADER)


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
    return _split(bytes(data))


def _split(data: bytes) -> Chunks:
    """Every chunk before the end marker, its checksum verified."""
    stream = io.BytesIO(data)
    stream.seek(len(_SIGNATURE))
    reader, chunks = PngImagePlugin.ChunkStream(stream), Chunks()
    while (found := reader.read())[0] != b"IEND":
        name, start, length = found
        chunks.append((name, memoryview(data)[start : start + length]))
        reader.crc(name, stream.read(length))
    return chunks


def _join(chunks: Chunks) -> bytes:
    stream = io.BytesIO()
    stream.write(_SIGNATURE)
    for name, content in [*chunks, (b"IEND", b"")]:
        PngImagePlugin.putchunk(stream, name, bytes(content))
    return stream.getvalue()
