"""WebP files. A lossless one stays lossless."""

import io

import imagecodecs
from PIL import Image
from PIL.WebPImagePlugin import WebPImageFile

from unshade.errors import NotAPhotoError, TooLargeError
from unshade.output import OutputOptions
from unshade.photo import previews
from unshade.photo.base import LOSSY_QUALITY, Photo
from unshade.photo.metadata import Metadata
from unshade.photo.page import Page

_LONGEST_SIDE = 16383


class Webp(Photo):
    format = "webp"
    header = WebPImageFile

    def __init__(self, data: bytes, options: OutputOptions) -> None:
        super().__init__(data, options)
        self.check_header(io.BytesIO(data), options)
        header = WebPImageFile(io.BytesIO(data))
        if header.n_frames > 1:
            raise NotAPhotoError("animation")
        self._has_alpha, self._profile = header.mode == "RGBA", header.info.get("icc_profile")
        self.metadata = Metadata.from_info(header.info)

    def _decode(self, index: int) -> Page:
        samples = imagecodecs.webp_decode(self.data, hasalpha=self._has_alpha)
        return Page.of(samples, orientation=self.metadata.orientation, profile=self._profile)

    def _encode(self, index: int, page: Page) -> bytes:
        # No library says which coding a file has, but the first chunk of either name does.
        lossless = 0 <= self.data.find(b"VP8L") < self.data.find(b"VP8 ") % len(self.data)
        quality = self.options.quality or (100 if lossless else None)
        if not lossless and not page.changed:
            self.notes.append("the picture was encoded again to strip its metadata")
        return write_new(
            page, previews.for_output(self.metadata, page, strip=self.options.strip_metadata), quality, self.notes
        )


def write_new(page: Page, metadata: Metadata, quality: int | None, notes: list[str]) -> bytes:
    """An 8-bit RGB page. Quality 100 is lossless."""
    if max(page.samples.shape) > _LONGEST_SIDE:
        raise TooLargeError(f"WebP holds at most {_LONGEST_SIDE} pixels a side: choose another format")
    if metadata.iptc:
        notes.append("IPTC was dropped: WebP has no place for it")
    # Of a lossless file, `quality` is the effort.
    coding = (
        {"lossless": True, "quality": 25, "method": 1}
        if quality == 100
        else {"quality": quality or LOSSY_QUALITY, "method": 2}
    )
    stream = io.BytesIO()
    Image.fromarray(page.samples).save(
        stream, "WEBP", exact=True, icc_profile=page.profile, exif=metadata.exif, xmp=metadata.xmp, **coding
    )
    return stream.getvalue()
