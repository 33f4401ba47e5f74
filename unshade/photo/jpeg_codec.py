"""One JPEG picture's pixels. simplejpeg decodes, as it reports damage. Pillow encodes, as it takes given tables."""

import io
import re
import struct
from functools import cache, cached_property
from typing import Any

import cv2
import numpy as np
import simplejpeg
from PIL import Image
from PIL.JpegImagePlugin import JpegImageFile

from unshade.ops.arrays import Array

Part = bytes | memoryview
"""Of a stream. The parts are joined once, since a large photo's take time and memory to copy."""
_SPACES = {"L": "GRAY", "RGB": "RGB", "CMYK": "CMYK"}
_PILLOW_SAMPLINGS = {(1, 1): "4:4:4", (2, 1): "4:2:2", (2, 2): "4:2:0"}
_OTHER_SAMPLINGS = {(1, 2): "440", (4, 1): "411"}
# libjpeg's warnings about files that are whole. Damage in mid-scan leaves many bytes over at its end, not a few.
_HARMLESS = re.compile(
    r"\b\d\d? extraneous|extraneous bytes before marker 0x(?!d\d)|Invalid SOS param|unknown JFIF|Unknown Adobe color"
)
_END = re.compile(rb"\xff\xd9")  # Found three times as fast as by `bytes.find`.
_STRIP_PIXELS = 1 << 19
_SIZE = struct.Struct(">HBHH")
"""How the frame segment starts: its length, the depth, the height and the width."""
_STANDARD_HUFFMAN_TABLE = bytes([0, 2, 1, 3, 3, 2, 4, 3, 5, 5, 4, 4, 0, 0, 1, 125])


class Frame:
    """A JPEG stream's header, and the means to decode it and to encode another like it."""

    def __init__(self, data: bytes, start: int = 0) -> None:
        self.data = data[start:]
        stream = io.BytesIO(self.data)
        self.header = JpegImageFile(stream)
        self.scan = stream.tell()
        self._room: Array | None = None

    @cached_property
    def length(self) -> int:
        """Up to and with the end marker, which coded data cannot hold."""
        if end := _END.search(self.data, self.scan):
            return end.end()
        raise EOFError("its pixels end early")

    @property
    def segments(self) -> list[tuple[int, bytes]]:
        """The marker and content of each APPn and comment segment."""
        return [(0xFE if name == "COM" else 0xE0 + int(name[3:]), content) for name, content in self.header.applist]

    def bare(self) -> list[Part]:
        """The stream after its start marker, without those segments."""
        head = self.data[2 : self.scan]
        for marker, content in self.segments:
            head = head.replace(segment(marker, content), b"", 1)
        return [head, memoryview(self.data)[self.scan : self.length]]

    def decode(self, longest: int = 0) -> Array:
        """H×W×C uint8, with inks as amounts of ink. With `longest`, at a fraction of the size that covers it."""
        width, height = self.header.size
        settings: dict[str, Any] = {"colorspace": _SPACES[self.header.mode]}
        if longest:
            settings["min_width" if width > height else "min_height"] = longest
        elif self.header.mode == "RGB":
            settings["buffer"] = self._room = np.empty(height * width * 4, np.uint8)
        try:
            samples = simplejpeg.decode_jpeg(self._without_padding(), **settings)
        except ValueError as error:
            if not _HARMLESS.search(str(error)) and "subsampling" not in str(error):
                raise
            return self._decode_leniently()
        return np.invert(samples, out=samples) if self.header.mode == "CMYK" else np.asarray(samples)

    def encode(self, samples: Array, quality: int | None, notes: list[str]) -> bytes:
        """A stream with this one's tables, subsampling and colour space. It uses `samples` up."""
        header = self.header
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

    def _without_padding(self) -> bytes:
        """Some cameras fill a buffer with zeros before the end marker. A few of those may be coded data."""
        if not self.data.endswith(bytes(32) + b"\xff\xd9"):
            return self.data
        unpadded = self.data[:-2].rstrip(b"\0")
        return unpadded + bytes(32) + b"\xff\xd9" if len(unpadded) > self.scan + 32 else self.data

    def _decode_leniently(self) -> Array:
        """libjpeg reports its first warning only, so look for the grey with which it fills what is missing."""
        self._room = None
        samples = np.array(JpegImageFile(io.BytesIO(self.data[: self.length])))
        if np.all(samples[-4:, -4:] == 128):
            raise ValueError("its pixels end early")
        return samples

    def _coding(self) -> dict[str, Any]:
        """Fitted Huffman tables cost a second pass, and save much only in a file with few bits a pixel."""
        width, height = self.header.size
        density = 8 * (len(self.data) - self.scan) / (width * height)
        fitted = _STANDARD_HUFFMAN_TABLE not in self.data[max(0, self.scan - 1024) : self.scan]
        small = width * height < 1_000_000
        stored_as_rgb = self.header.mode == "RGB" and (
            self.header.info.get("adobe_transform") == 0 or bytes(each[0] for each in self.header.layer) == b"RGB"
        )
        return {
            "optimize": fitted and (small or density < 1.5),
            "progressive": "progressive" in self.header.info,
            "keep_rgb": stored_as_rgb and "jfif" not in self.header.info,
        }

    def _picture(self, samples: Array) -> Image.Image:
        size = samples.shape[1], samples.shape[0]
        if self.header.mode == "CMYK":
            if self.header.info.get("adobe_transform") == 2:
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


def segment(marker: int, content: bytes) -> bytes:
    return bytes([0xFF, marker]) + (len(content) + 2).to_bytes(2) + content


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
