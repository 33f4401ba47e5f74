"""AVIF files, at their own depth and chroma subsampling."""

from typing import Any

import cv2
import imagecodecs
import numpy as np

from unshade.canvas import Canvas
from unshade.ops.arrays import Array
from unshade.photo import av1, heif_pictures
from unshade.photo.heif import Coding, Heif
from unshade.photo.heif_container import Item
from unshade.photo.metadata import Metadata

_LOSSLESS, _SPEED = 100, 9
_BT_601, _PLAIN_MATRICES = 6, (1, 5, 6, 9)


class Avif(Heif):
    format = "avif"
    brand, codec, least_quality = b"avif", b"av01", 78

    def _decode_file(self, data: bytes) -> Array:
        return np.asarray(imagecodecs.avif_decode(data, numthreads=1))

    def _encode_file(self, samples: Array, coding: Coding, quality: int | None) -> bytes:
        quality = quality or _LOSSLESS
        if samples.shape[2] == 1:  # imagecodecs writes all grey losslessly.
            flags = [cv2.IMWRITE_AVIF_QUALITY, quality, cv2.IMWRITE_AVIF_SPEED, _SPEED]
            return cv2.imencode(".avif", samples, [*flags, cv2.IMWRITE_AVIF_DEPTH, coding.depth])[1].tobytes()
        primaries, transfer, matrix, _ = coding.codes or (None, None, None, None)
        lossy = {"pixelformat": f"yuv{coding.chroma}", "matrix": matrix if matrix in _PLAIN_MATRICES else _BT_601}
        settings: dict[str, Any] = {"bitspersample": coding.depth, "primaries": primaries, "transfer": transfer}
        settings |= {} if quality == _LOSSLESS else lossy
        return bytes(imagecodecs.avif_encode(samples, quality, speed=_SPEED, numthreads=1, **settings))

    def _configuration(self, coded: Item) -> Coding:
        flags = (coded.get(b"av1C") or b"")[2]
        depth = (12 if flags & 0x20 else 10) if flags & 0x40 else 8
        chroma = 400 if flags & 0x10 else {0: 444, 8: 422}.get(flags & 0x0C, 420)
        return Coding(depth, chroma, av1.is_lossless(coded.data or b""))

    def _orientation(self, item: Item, metadata: Metadata) -> int:
        """The container's. No viewer of AVIF follows EXIF's."""
        probe = np.arange(6).reshape(2, 3, 1)
        shown = heif_pictures.transformed(probe, [each for each in item.properties if each.kind in heif_pictures.TURNS])
        return next(each for each in range(1, 9) if np.array_equal(Canvas(probe, each).upright(probe), shown))
