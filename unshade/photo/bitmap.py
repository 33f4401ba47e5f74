"""BMP and PNM files, which hold little but pixels."""

import io
from typing import Any

import numpy as np
from PIL import Image
from PIL.BmpImagePlugin import BmpImageFile
from PIL.PpmImagePlugin import PpmImageFile

from unshade.output import OutputOptions
from unshade.photo.base import Photo
from unshade.photo.metadata import Metadata
from unshade.photo.page import Page


class Bmp(Photo):
    format = "bmp"
    header = BmpImageFile

    def __init__(self, data: bytes, options: OutputOptions) -> None:
        super().__init__(data, options)
        self.check_header(io.BytesIO(data), options)
        self._header = BmpImageFile(io.BytesIO(data))
        self._tile: Any = self._header.tile[0]
        dpi = self._header.info["dpi"] if min(self._header.info.get("dpi", [0])) > 0 else None
        self.metadata = Metadata(dpi=dpi)

    def decoded_size(self, index: int) -> int:
        return self._header.width * self._header.height * 4

    def _decode(self, index: int) -> Page:
        image = BmpImageFile(io.BytesIO(self.data))
        if image.mode != "P":
            return Page.of(np.array(image.convert("L") if image.mode == "1" else image))
        return Page(np.array(image), "palette", palette=np.array(image.getpalette("RGBA"), np.uint8).reshape(-1, 4))

    def _encode(self, index: int, page: Page) -> bytes:
        if not page.changed:
            return self.data
        codec, _, offset, arguments = self._tile
        order, stride, direction = arguments if codec == "raw" else ("", 0, 0)
        if not order or not set(order) <= set("RGBAXLP"):
            self.notes.append("a packed BMP was written with whole bytes")
            return _plain_bmp(page, self.metadata)
        # Samples that are whole bytes go where the old ones lay, which keeps the header and any profile.
        data = np.frombuffer(self.data, np.uint8).copy()
        shape = (*page.samples.shape[:2], len(order))
        stored = np.ndarray(shape, np.uint8, data, offset, (stride, len(order), 1))[::direction]
        for channel, name in enumerate(self._header.mode):
            stored[..., order.index(name)] = page.samples[..., channel]
        return data.tobytes()


class Pnm(Photo):
    format = "pnm"
    header = PpmImageFile

    def __init__(self, data: bytes, options: OutputOptions) -> None:
        super().__init__(data, options)
        self.check_header(io.BytesIO(data), options)
        self._header = PpmImageFile(io.BytesIO(data))
        self._tile: Any = self._header.tile[0]

    def decoded_size(self, index: int) -> int:
        return max(len(self.data), self._header.width * self._header.height)

    def _decode(self, index: int) -> Page:
        header = self._header
        if header.mode == "1":
            return Page.of(np.array(header.convert("L")))
        # Pillow would cut 16-bit colour to 8 bits, and OpenCV does not say the largest value.
        codec, _, offset, arguments = self._tile
        top = {"L": 255, "RGB": 255, "I": 65535}[header.mode] if codec == "raw" else arguments[-1]
        shape, dtype = (header.height, header.width, len(header.getbands())), np.dtype("u2" if top > 255 else "u1")
        if codec == "ppm_plain":
            values = np.fromstring(self.data[offset:], dtype, sep=" ")
        else:
            values = np.frombuffer(self.data, dtype.newbyteorder(">"), int(np.prod(shape)), offset).astype(dtype)
        return Page.of(values.reshape(shape), top=top)

    def _encode(self, index: int, page: Page) -> bytes:
        if self._header.mode == "1":
            return self.data
        codec, _, offset, _ = self._tile
        header = self.data[:offset]
        if self.options.strip_metadata:  # Comments are all that it has.
            header = b"%b\n%d %d\n%d\n" % (header[:2], *self._header.size, page.top)
        if codec != "ppm_plain":
            trailer = self.kept_trailer(self.data[offset + page.samples.nbytes :], self.change(index, page))
            return header + page.samples.astype(page.samples.dtype.newbyteorder(">"), copy=False).tobytes() + trailer
        text = io.BytesIO()
        np.savetxt(text, page.samples.reshape(-1, page.samples.shape[2]), "%d")
        return header + text.getvalue()


def _plain_bmp(page: Page, metadata: Metadata) -> bytes:
    image = Image.fromarray(page.samples[..., 0] if page.samples.shape[2] == 1 else page.samples)
    if page.palette is not None:
        image.putpalette(page.palette[:, :3].tobytes())
    stream = io.BytesIO()
    image.save(stream, "BMP", dpi=metadata.dpi or (96, 96))
    return stream.getvalue()
