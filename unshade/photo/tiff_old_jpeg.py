"""The JPEG compression of TIFF 6.0, which scanners still write. It was withdrawn, so it comes back as today's."""

import io

import imagecodecs
import numpy as np
from PIL import ExifTags
from tifffile import COMPRESSION, PHOTOMETRIC, TiffPage

from unshade.ops.arrays import Array
from unshade.photo import tiff_directory
from unshade.photo.jpeg_codec import Frame, find_frames
from unshade.photo.jpeg_segments import START

_Tag = ExifTags.Base
_OLD_TAGS = (*range(512, 522), *range(322, 326), _Tag.YCbCrCoefficients, _Tag.ReferenceBlackWhite)
"""Those of the old coding, and of tiles."""


def whole_stream(page: TiffPage, data: bytes) -> range | None:
    """Where the page lies, if it is an ordinary JPEG. Its strips are then often described wrongly."""
    start, length = page.tags.valueof(_Tag.JpegIFOffset), page.tags.valueof(_Tag.JpegIFByteCount)
    if not start:
        start, length = page.dataoffsets[0], page.databytecounts[0]
    start, length = int(np.min(start)), int(np.min(length or len(data)))
    frame = next(find_frames(data[start : start + length]), None)
    is_whole = frame is not None and frame.start == 0 and frame.size == (page.imagewidth, page.imagelength)
    return range(start, start + frame.end) if frame and is_whole else None


def decode(page: TiffPage, data: bytes) -> Array:
    """H×W×C, grey or RGB."""
    if stream := whole_stream(page, data):
        return np.atleast_3d(Frame(data[stream.start : stream.stop]).decode())
    if len(page.dataoffsets) > 1 and all(data.startswith(START, offset) for offset in page.dataoffsets):
        return np.atleast_3d(page.asarray(maxworkers=1))
    # libtiff puts the tables and strips together. It would also flip the picture as this tag says.
    file = io.BytesIO(data)
    tiff_directory.edit(file, page, [_Tag.Orientation], {})
    rgba = imagecodecs.tiff_decode(file.getvalue(), page.index, asrgb=True)
    return np.asarray(rgba[..., : page.samplesperpixel])


def modernise(file: io.BytesIO, page: TiffPage, data: bytes, channels: int) -> None:
    """Describe the page as one strip in today's coding, where the old data lies, for new data to replace."""
    room = whole_stream(page, data)
    if room is None:
        strips = tiff_directory.segments(file, page)
        room = range(strips[0][0], strips[0][0])
        for start, length in strips:
            tiff_directory.erase(file, start, length)
            room = range(room.start, start + length) if start <= room.stop + 1 else room
    tags: dict[int, tuple[str, list[int]]] = {
        _Tag.Compression: ("H", [COMPRESSION.JPEG]),
        _Tag.SamplesPerPixel: ("H", [channels]),
        _Tag.PlanarConfiguration: ("H", [1]),
        _Tag.RowsPerStrip: ("L", [page.imagelength]),
        _Tag.StripOffsets: ("L", [room.start]),
        _Tag.StripByteCounts: ("L", [len(room)]),
    }
    if _Tag.BitsPerSample not in page.tags:
        tags[_Tag.BitsPerSample] = ("H", [8])
    if channels == 3:
        tags[_Tag.PhotometricInterpretation] = ("H", [PHOTOMETRIC.YCBCR])
        tags[_Tag.YCbCrSubSampling] = ("H", list(page.subsampling if page.subsampling in ((1, 1), (2, 1)) else (2, 2)))
    added = {int(code): tiff_directory.Value.of_numbers(page, *value) for code, value in tags.items()}
    tiff_directory.edit(file, page, _OLD_TAGS, added)
