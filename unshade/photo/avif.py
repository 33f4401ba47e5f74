"""AVIF files. No one library does it all: libheif reads the header, imagecodecs decodes, and OpenCV encodes."""

import io

import cv2
import imagecodecs
import numpy as np
import pillow_heif
from PIL.AvifImagePlugin import AvifImageFile

from unshade.errors import NotAPhotoError
from unshade.output import OutputOptions
from unshade.photo import heif, previews
from unshade.photo.base import Photo, check_size
from unshade.photo.metadata import Metadata
from unshade.photo.page import Page

_LOSSLESS, _SPEED = 100, 9
_HLG = 18


class Avif(Photo):
    format = "avif"

    def __init__(self, data: bytes, options: OutputOptions) -> None:
        super().__init__(data, options)
        header = AvifImageFile(io.BytesIO(data))
        check_size(header.size, options)
        if header.n_frames > 1:
            raise NotAPhotoError("animation")
        # Pillow brings the EXIF orientation into line with the container's, and libavif writes both from it.
        self.metadata = Metadata.from_info(header.info)
        self._info = pillow_heif.open_heif(io.BytesIO(data), convert_hdr_to_8bit=False).info
        self.notes += heif.dropped_images(self._info, data)

    def _decode(self, index: int) -> Page:
        samples = imagecodecs.avif_decode(self.data, numthreads=1)
        page = Page.of(samples, top=2 ** self._info["bit_depth"] - 1, orientation=self.metadata.orientation)
        page.profile, page.implied_profile = self._info.get("icc_profile"), heif.coded_profile(self._info, page)
        return page

    def _encode(self, index: int, page: Page) -> bytes:
        metadata = previews.for_output(self.metadata, page, strip=self.options.strip_metadata)
        blocks = {
            cv2.IMAGE_METADATA_EXIF: metadata.exif,
            cv2.IMAGE_METADATA_XMP: metadata.xmp,
            cv2.IMAGE_METADATA_ICCP: page.canvas_profile,
        }
        present = {kind: np.frombuffer(block, np.uint8) for kind, block in blocks.items() if block}
        lossy = heif.quality_like(self.data, (page.samples.shape[1], page.samples.shape[0]), 78)
        quality = self.options.quality or (_LOSSLESS if heif.is_lossless(self._info) else lossy)
        settings = [cv2.IMWRITE_AVIF_QUALITY, quality, cv2.IMWRITE_AVIF_SPEED, _SPEED]
        settings += [cv2.IMWRITE_AVIF_DEPTH, self._info["bit_depth"], cv2.IMWRITE_AVIF_ALPHA_QUALITY, _LOSSLESS]
        bgr = page.samples.take([[0], [0, 0, 0, 1], [2, 1, 0], [2, 1, 0, 3]][page.samples.shape[2] - 1], axis=2)
        done, data = cv2.imencodeWithMetadata(".avif", bgr, list(present), list(present.values()), settings)
        if not done:
            raise ValueError("the encoder refused it")
        self.notes += self._losses(page, quality)
        return data.tobytes()

    def _losses(self, page: Page, quality: int) -> list[str]:
        found = {
            "the picture was encoded again to strip its metadata": not page.changed,
            "chroma was subsampled to 4:2:0": self._info.get("chroma", 420) != 420 and quality != _LOSSLESS,
            "the HLG mark was dropped": self._info.get("nclx_profile", {}).get("transfer_characteristics") == _HLG,
        }
        return [note for note, applies in found.items() if applies]
