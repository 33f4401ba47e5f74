"""One JPEG picture's pixels. simplejpeg decodes, as it reports damage. Pillow encodes, as it takes given tables."""

import io
import re
import struct
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache, cached_property
from typing import Any

import cv2
import numpy as np
import simplejpeg
from PIL import Image
from PIL.JpegImagePlugin import JpegImageFile

from unshade.errors import UnsupportedError
from unshade.ops.arrays import Array
from unshade.photo import jpeg_damage
from unshade.photo.jpeg_segments import (
    APP14,
    END,
    ICC,
    PHOTOSHOP,
    RESTART_INTERVAL,
    SCAN,
    START,
    XMP,
    Segment,
    content_after,
    joined,
    split,
)
from unshade.photo.metadata import EXIF_HEADER, Metadata

IPTC_RESOURCE = 0x0404
Part = bytes | memoryview
"""Of a stream. The parts are joined once, since a large photo's take time and memory to copy."""
_SPACES = {"L": "GRAY", "RGB": "RGB", "CMYK": "CMYK"}
_PILLOW_SAMPLINGS = {(1, 1): "4:4:4", (2, 1): "4:2:2", (2, 2): "4:2:0"}
_OTHER_SAMPLINGS = {(1, 2): "440", (4, 1): "411"}
_SEQUENTIAL, _HUFFMAN_CODED, _ARITHMETIC_CODED = (0xC0, 0xC1, 0xC9), (0xC0, 0xC1, 0xC2), (0xC9, 0xCA)
_TABLES = (0xC4, 0xCC, 0xDB, RESTART_INTERVAL)
_UNSUPPORTED = {0xC3: "lossless JPEG", 0xCB: "lossless JPEG", 0xDE: "hierarchical JPEG", 0xF7: "JPEG-LS"}
_END = re.compile(END)  # Found three times as fast as by `bytes.find`.
_INNER_START = re.compile(rb"\xd8\xff(?<=[\xff\0]\xd8\xff)[\xc0-\xfe]")  # Some cameras zero a preview's first byte.
_LATE_HEIGHT = re.compile(rb"\xff\xdc\0\x04(..)", re.DOTALL)
_IPTC = re.compile(rb"8BIM\x04\x04(.)", re.DOTALL)
_PADDED_END = bytes(32) + END
_STRIP_PIXELS = 1 << 19
_SIZE = struct.Struct(">HBHH")
"""How the frame segment starts: its length, the depth, the height and the width."""
_STANDARD_HUFFMAN_TABLE = bytes([0, 2, 1, 3, 3, 2, 4, 3, 5, 5, 4, 4, 0, 0, 1, 125])


class Frame:
    """The JPEG stream at `start` in `data`, and the means to decode it and to encode another like it."""

    def __init__(self, data: bytes, start: int = 0, *, strict: bool = False) -> None:
        self.data, self.start = data, start
        segments, self.scan = split(data, start, strict=strict)
        self.segments = [each for each in segments if each.is_metadata]
        self._process, self._coding_segments = self._repaired(segments)
        # Pillow gives up on a file over a fault in any segment, so it sees only those that the pixels need.
        self._header = JpegImageFile(io.BytesIO(START + joined(self._coding_segments)))
        self.size, self.mode = self._header.size, self._header.mode
        self._room: Array | None = None

    @cached_property
    def end(self) -> int:
        """After the end marker, which coded data cannot hold. Without one, the stream takes all that is left."""
        found = _END.search(self.data, self.scan)
        return found.end() if found else len(self.data)

    @property
    def has_end_marker(self) -> bool:
        return self.data.endswith(END, self.scan, self.end)

    @cached_property
    def metadata(self) -> Metadata:
        jfif = next((each for each in content_after(b"JFIF\0", self.segments) if len(each) >= 7), bytes(7))
        unit, across, down = struct.unpack_from(">BHH", jfif, 2)
        per_inch = {1: 1, 2: 2.54}.get(unit)
        return Metadata(
            b"".join(content_after(EXIF_HEADER, self.segments)),
            next(iter(content_after(XMP, self.segments)), b""),
            _iptc_in(b"".join(content_after(PHOTOSHOP, self.segments))),
            (across * per_inch, down * per_inch) if per_inch else None,
        )

    @property
    def profile(self) -> bytes | None:
        """Each part starts with its number and the count of parts."""
        parts = sorted(set(content_after(ICC, self.segments)))
        return b"".join(part[2:] for part in parts) if parts and parts[0][1:2] == bytes([len(parts) % 256]) else None

    @property
    def luma_table(self) -> list[int]:
        return self._header.quantization[self._header.layer[0][3]]

    def bare(self) -> list[Part]:
        """The stream after its start marker, without metadata."""
        coded = memoryview(self.data)[self.scan : self.end]
        return [joined(self._coding_segments), coded, b"" if self.has_end_marker else END]

    def decode(self, longest: int = 0) -> Array:
        """H×W×C uint8, with inks as amounts of ink. With `longest`, at a fraction of the size that covers it."""
        width, height = self.size
        settings: dict[str, Any] = {"colorspace": _SPACES[self.mode]}
        if longest:
            settings["min_width" if width > height else "min_height"] = longest
        elif self.mode == "RGB":
            settings["buffer"] = self._room = np.empty(height * width * 4, np.uint8)
        as_it_is = memoryview(self.data)[self.start :]
        if not self.data.endswith(_PADDED_END, self.scan):
            with suppress(ValueError):
                return self._decode_strictly(as_it_is, settings)
        stream = self._tidied()
        try:
            return self._decode_strictly(stream, settings)
        except ValueError as complaint:
            with suppress(ValueError):  # In a picture that ends flat, the zeros are all coded data.
                return self._decode_strictly(as_it_is, settings)
            self._room = None
            return jpeg_damage.decode_if_whole(stream, str(complaint))

    def encode(self, samples: Array, quality: int | None, notes: list[str]) -> bytes:
        """A stream with this one's tables, subsampling and colour space. It uses `samples` up."""
        header = self._header
        tables = [header.quantization[component[3]] for component in header.layer]
        first, *others = (component[1:3] for component in header.layer)
        sampling = (first[0] // others[0][0], first[1] // others[0][1]) if len(others) == 2 else (1, 1)
        if sampling in _OTHER_SAMPLINGS:
            if quality is None and tables[:2] != standard_tables(nearest_quality(tables[0])):
                notes.append("a JPEG with rare subsampling got the nearest standard quantisation")
            chosen = quality or nearest_quality(tables[0])
            return bytes(simplejpeg.encode_jpeg(samples, chosen, colorsubsampling=_OTHER_SAMPLINGS[sampling]))
        if sampling not in _PILLOW_SAMPLINGS or (len(others) == 3 and set(others) != {first}):
            notes.append("a JPEG with rare subsampling was written without any")
        while len(tables) > 1 and header.layer[len(tables) - 1][3] == header.layer[len(tables) - 2][3]:
            tables.pop()  # Pillow gives the last table to all further components.
        settings = self._coding() | ({"quality": quality} if quality else {"qtables": tables})
        settings["subsampling"] = _PILLOW_SAMPLINGS.get(sampling, "4:4:4")
        in_one_pass = not settings["optimize"] and not settings["progressive"]
        if header.mode == "RGB" and in_one_pass and samples.size > 6 * _STRIP_PIXELS:
            self._room = None
            return _saved_in_strips(samples, settings)
        return _saved(self._picture(samples), **settings)

    def _repaired(self, segments: list[Segment]) -> tuple[int, list[Segment]]:
        """The frame's marker, and the segments that the pixels need, without the slips that cameras make in them."""
        if name := next((_UNSUPPORTED[marker] for marker, _ in segments if marker in _UNSUPPORTED), None):
            raise UnsupportedError(f"{name} is not supported: convert it to TIFF or PNG")
        [(process, frame), *_] = (each for each in segments if each.marker in _HUFFMAN_CODED + _ARITHMETIC_CODED)
        if frame[0] == 12:
            raise UnsupportedError("12-bit JPEG is not supported: convert it to 16-bit TIFF or PNG")
        # A scanner may state the height only when the sheet has passed.
        if frame[1:3] == bytes(2) and (late := _LATE_HEIGHT.search(self.data, self.scan)):
            frame = frame[:1] + late[1] + frame[3:]
        scan = segments[-1].content
        new = {process: frame, SCAN: scan[:-3] + b"\0\x3f\0" if process in _SEQUENTIAL else scan}
        needed = (each for each in segments if each.marker in (*_TABLES, *new))
        return process, [Segment(marker, new.get(marker, content)) for marker, content in needed]

    @property
    def _adobe_transform(self) -> int | None:
        return next((each[6] for each in content_after(b"Adobe", self.segments) if len(each) > 6), None)

    @property
    def _is_stored_as_rgb(self) -> bool:
        named = bytes(each[0] for each in self._header.layer) == b"RGB"
        return (
            self.mode == "RGB" and (self._adobe_transform == 0 or named) and not content_after(b"JFIF", self.segments)
        )

    def _tidied(self) -> bytes:
        """The stream without stray bytes in its header, and without the zeros with which cameras fill a buffer."""
        head, coded = joined(self._coding_segments), self.data[self.scan : self.end].removesuffix(END)
        if not self.has_end_marker and self._process in _ARITHMETIC_CODED:
            raise ValueError("arithmetic coding does not show where it was cut off")
        if len(unpadded := coded.rstrip(b"\0")) > 32:  # A few of the zeros may be coded data.
            coded = coded[: len(unpadded) + 32]
        plain = self._is_stored_as_rgb or (self.mode == "CMYK" and not self._adobe_transform)
        transform = 0 if plain else 2 if self.mode == "CMYK" else 1
        return START + joined([Segment(APP14, b"Adobe\0\x64\0\0\0\0" + bytes([transform]))]) + head + coded + END

    def _decode_strictly(self, stream: Part, settings: dict[str, Any]) -> Array:
        samples = simplejpeg.decode_jpeg(stream, **settings)
        return np.invert(samples, out=samples) if self.mode == "CMYK" else np.asarray(samples)

    def _coding(self) -> dict[str, Any]:
        """Fitted Huffman tables cost a second pass, and save much only in a file with few bits a pixel."""
        width, height = self.size
        density = 8 * (self.end - self.scan) / (width * height)
        fitted = _STANDARD_HUFFMAN_TABLE not in self.data[max(self.start, self.scan - 1024) : self.scan]
        return {
            "optimize": fitted and (width * height < 1_000_000 or density < 1.5),
            "progressive": "progressive" in self._header.info,
            "keep_rgb": self._is_stored_as_rgb,
        }

    def _picture(self, samples: Array) -> Image.Image:
        size = samples.shape[1], samples.shape[0]
        if self.mode == "CMYK":
            if self._adobe_transform == 2:
                # Pillow writes no YCCK, but the kept Adobe segment says that these planes are. It inverts inks.
                samples[..., :3] = 255 - cv2.cvtColor(samples, cv2.COLOR_RGB2YCrCb)[..., [0, 2, 1]]
            return Image.frombuffer("CMYK", size, samples, "raw", "CMYK", 0, 1)
        if self._room is None:
            return Image.fromarray(samples[..., 0] if samples.shape[2] == 1 else samples)
        # Pillow wants four bytes a pixel. Spreading them from the last row up, where they lie, saves a copy.
        spread = self._room.reshape(size[1], size[0], 4)
        for top in reversed(range(0, size[1], 16)):
            rows, room = samples[top : top + 16], spread[top : top + 16]
            cv2.cvtColor(rows.copy() if np.may_share_memory(rows, room) else rows, cv2.COLOR_RGB2RGBA, room)
        self._room = None
        return Image.frombuffer("RGBX", size, spread, "raw", "RGBX", 0, 1)


def find_frames(block: bytes, start: int = 0) -> Iterator[Frame]:
    """The whole JPEG streams in `block`."""
    while found := _INNER_START.search(block, start + 1):
        start = found.start()
        # Those bytes may be there by chance.
        with suppress(SyntaxError, OSError, ValueError, EOFError, IndexError, struct.error):
            if (frame := Frame(block, start - 1, strict=True)).has_end_marker:
                start = frame.end
                yield frame


def of_length(pixels: Array, length: int, segments: Iterable[Segment] = (), best: int = 85) -> bytes | None:
    """A stream of just `length` bytes with these segments, at the best quality that fits, if any does."""
    picture, head = Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels), START + joined(segments)
    for quality in (best, best - 3, best - 8, best - 15, best - 30, best // 3, 5):
        subsampling = "4:4:4" if quality >= 95 else "4:2:0"
        coded = Frame(_saved(picture, quality=max(1, quality), subsampling=subsampling, optimize=quality < best)).bare()
        if len(head) + sum(map(len, coded)) <= length:
            return b"".join([head, *coded]).ljust(length, b"\0")
    return None


def _iptc_in(resources: bytes) -> bytes:
    """A Photoshop resource has a name that is padded to an even length, then its content's length."""
    if not (found := _IPTC.search(resources)):
        return b""
    start = found.end() + (found[1][0] | 1) + 4
    return resources[start : start + int.from_bytes(resources[start - 4 : start])]


def _saved(picture: Image.Image, **settings: Any) -> bytes:
    stream = io.BytesIO()
    try:
        picture.save(stream, "JPEG", **settings)
    except OSError:
        if not settings["optimize"] and not settings["progressive"]:
            raise
        # Pillow's buffer for two passes is too small for a picture of sheer noise.
        return _saved(picture, **settings | {"optimize": False, "progressive": False})
    return stream.getvalue()


def _saved_in_strips(samples: Array, settings: dict[str, Any]) -> bytes:
    """Pillow wants four bytes a pixel, but no more than a strip need have them: restart markers join the strips."""
    height, width = samples.shape[:2]
    rows = 16 * (_STRIP_PIXELS // (16 * width) + 1)
    settings["restart_marker_rows"] = rows // (16 if settings["subsampling"] == "4:2:0" else 8)
    stream, scan = io.BytesIO(), 0
    for index, top in enumerate(range(0, height, rows)):
        spread = cv2.cvtColor(samples[top : top + rows], cv2.COLOR_RGB2RGBA)
        strip = _saved(Image.frombuffer("RGBX", spread.shape[1::-1], spread, "raw", "RGBX", 0, 1), **settings)
        if not scan:
            scan = Frame(strip).scan
            before, _, after = strip[:scan].rpartition(_SIZE.pack(17, 8, rows, width))
            stream.write(before + _SIZE.pack(17, 8, height, width) + after)
        stream.write(strip[scan:-1] + bytes([0xD0 + index % 8 if top + rows < height else 0xD9]))
    return stream.getvalue()


@cache
def standard_tables(quality: int) -> list[list[int]]:
    """libjpeg's luma and chroma tables."""
    sample = simplejpeg.encode_jpeg(np.zeros((1, 1, 3), np.uint8), quality)
    return list(JpegImageFile(io.BytesIO(sample)).quantization.values())


def nearest_quality(luma_table: list[int]) -> int:
    return min(range(1, 101), key=lambda quality: np.abs(np.subtract(standard_tables(quality)[0], luma_table)).sum())
