"""HEIC files, at their own depth and chroma subsampling."""

import io

import numpy as np
import pillow_heif

from unshade.ops.arrays import Array
from unshade.photo.bits import Bits
from unshade.photo.boxes import Fields
from unshade.photo.heif import Coding, Heif
from unshade.photo.heif_container import Item
from unshade.photo.metadata import Metadata

_LOSSLESS = -1
# Slower presets gain about a decibel for three times the time. Photos are what runs in parallel.
_ENCODER = {"preset": "ultrafast", "x265:pools": "none", "x265:frame-threads": "1"}
_CODE_NAMES = ("color_primaries", "transfer_characteristics", "matrix_coefficients", "full_range_flag")
_SRGB = (1, 13, 6, 1)
_PICTURE_PARAMETERS = 34
_SMALLEST_TILE, _MOST_TILES = 64, 800
pillow_heif.options.DECODE_THREADS = 1


class Heic(Heif):
    format = "heic"
    brand, codec, least_quality = b"heic", b"hvc1", 62

    def _decode_file(self, data: bytes) -> Array:
        return np.asarray(pillow_heif.open_heif(io.BytesIO(data), convert_hdr_to_8bit=False, hdr_to_16bit=False))

    def _encode_file(self, samples: Array, coding: Coding, quality: int | None) -> bytes:
        height, width, channels = samples.shape
        codes, chroma = coding.codes or _SRGB, coding.chroma if channels == 3 else None
        if quality is None and channels == 3:  # The way to luma and chroma and back would change every pixel.
            codes, chroma = (*codes[:2], 0, 1), 444
        side = coding.tile_side
        is_tiled = side >= _SMALLEST_TILE and side % 2 == 0 and -(-width // side) * -(-height // side) <= _MOST_TILES
        stream = io.BytesIO()
        pillow_heif.encode(
            ("RGB" if channels == 3 else "L") + (f";{coding.depth}" if coding.depth > 8 else ""),
            (width, height),
            samples.tobytes(),
            stream,
            quality=quality or _LOSSLESS,
            chroma=chroma,
            bit_depth=coding.depth,
            tile_size=side if is_tiled else 0,
            enc_params=dict(_ENCODER),
            **dict(zip(_CODE_NAMES, codes, strict=True)),
        )
        return stream.getvalue()

    def _configuration(self, coded: Item) -> Coding:
        record = coded.get(b"hvcC") or b""
        fields, lossless = Fields(record[22:]), False
        for _ in range(fields.number(1)):
            kind = fields.number(1) & 0x3F
            units = [fields.read(fields.number(2)) for _ in range(fields.number(2))]
            lossless |= kind == _PICTURE_PARAMETERS and any(map(_bypasses_quantisation, units))
        return Coding(8 + (record[17] & 7), (400, 420, 422, 444)[record[16] & 3], lossless)

    def _orientation(self, item: Item, metadata: Metadata) -> int:
        return metadata.orientation


def _bypasses_quantisation(parameters: bytes) -> bool:
    """The picture parameter set's transquant_bypass_enabled_flag (H.265, 7.3.2.3), by which HEVC is lossless."""
    bits = Bits(parameters[2:].replace(b"\0\0\3", b"\0\0"))
    bits.skip_golomb(2)  # Its own number, and its sequence's.
    bits.take(7)
    bits.skip_golomb(3)  # Two counts of references, and the first quantiser.
    bits.take(2)
    bits.skip_golomb(bits.take())  # How finely the quantiser varies, if it does.
    bits.skip_golomb(2)  # Its offsets for chroma.
    bits.take(3)
    return bool(bits.take())
