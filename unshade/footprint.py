"""The memory that work on a photo will take, predicted from its header."""

from pathlib import Path

from unshade.errors import PhotoError
from unshade.output import OutputOptions
from unshade.photo import open_photo
from unshade.photo.base import blaming_the_file

_COPIES = {"jpeg": 1.6, "png": 3, "tiff": 3, "webp": 5, "avif": 9, "heic": 10, "bmp": 3, "pnm": 3, "pdf": 3, "raw": 4}
"""The peak of reading and writing each format, as a multiple of the decoded samples."""


def predict_memory(data: bytes | Path, options: OutputOptions) -> int:
    """In bytes, beyond what a process takes for a small photo. A file that will be refused needs none."""
    try:
        photo = open_photo(data, options)
        with blaming_the_file(photo.format):
            largest = max(map(photo.decoded_size, range(photo.pages)), default=0)
    except PhotoError:
        return 0
    copies = max(_COPIES[photo.format], _COPIES[options.format] + 1 if photo.converting else 0)
    return round(copies * largest) + (2 * len(data) if isinstance(data, bytes) else 0)
