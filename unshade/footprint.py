"""The memory that work on a photo will take, predicted from its header."""

from pathlib import Path

from unshade.errors import PhotoError
from unshade.formats import COPIES
from unshade.output import OutputOptions
from unshade.photo import open_photo
from unshade.photo.base import blaming_the_file


def predict_memory(data: bytes | Path, options: OutputOptions) -> int:
    """In bytes, beyond what a process takes for a small photo. A file that will be refused needs none."""
    try:
        photo = open_photo(data, options)
        with blaming_the_file(photo.format):
            largest = max(map(photo.decoded_size, range(photo.pages)), default=0)
    except PhotoError:
        return 0
    copies = max(COPIES[photo.format], COPIES[options.format] + 1 if photo.converting else 0)
    return round(copies * largest) + (2 * len(data) if isinstance(data, bytes) else 0)
