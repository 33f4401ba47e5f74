"""A file's bytes to pixels and metadata, and back. One format family a module, imported when it is first met."""

import warnings
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import BinaryIO

from unshade import formats
from unshade.errors import NotAPhotoError, PhotoError, UnknownFormatError
from unshade.ops.arrays import Array
from unshade.output import OutputOptions
from unshade.photo.base import Photo, blaming_the_file
from unshade.photo.page import Page
from unshade.working_copy import WorkingCopy

__all__ = ["Photo", "check_header", "open_photo", "shown", "thumbnail", "upright_srgb"]


def open_photo(data: bytes | Path, options: OutputOptions | None = None) -> Photo:
    """Read the header and the metadata. Pixels are decoded page by page, by `read`. A PDF stays on its disk."""
    options = options or OutputOptions()
    if isinstance(data, Path):
        with data.open("rb") as file:
            if formats.name_of(file) == "pdf":
                from unshade.photo.pdf import Pdf

                with blaming_the_file(Pdf.format):
                    return Pdf(data, options)
            data = file.read()
    data = data[formats.stray_length(data[: formats.SIGNATURE_LENGTH]) :]
    try:
        return _opened(_family(data[: formats.SIGNATURE_LENGTH]), data, options)
    except NotAPhotoError as error:  # Most RAW files pass for TIFF until their tags are read.
        if not _is_to_develop(error, options):
            raise
    except UnknownFormatError:
        if options.format == "same" or not import_module("unshade.photo.raw").is_known_by_size(data):
            raise
    return _opened(_reader("raw.Raw"), data, options)


def check_header(file: BinaryIO, options: OutputOptions) -> None:
    """Refuse a file over the pixel limit while reading little of it. Other faults are left for `open_photo`."""
    start = formats.stray_length(file.read(formats.SIGNATURE_LENGTH))
    file.seek(start)
    signature = file.read(formats.SIGNATURE_LENGTH)
    file.seek(start)
    try:
        with warnings.catch_warnings(action="ignore"):
            _family(signature).check_header(file, options)
    except UnknownFormatError:
        if options.format == "same":
            raise
    except PhotoError as error:
        if not _is_to_develop(error, options):
            raise
    except Exception:  # It is reported with its cause when the file is opened.
        return


def upright_srgb(data: bytes) -> Array:
    """The file's first page as H×W×3 uint8 sRGB, turned upright."""
    return shown(open_photo(data).read(0))


def thumbnail(data: bytes, longest: int = 512) -> Array:
    """Like `upright_srgb`, but shrunk until no side exceeds `longest`. A JPEG is decoded at a fraction of its size."""
    return shown(open_photo(data).glimpse(longest), longest)


def shown(page: Page, longest: int | None = None) -> Array:
    """A page as upright H×W×3 uint8 sRGB, with no side over `longest`."""
    height, width = page.samples.shape[:2]
    scale = min(1.0, (longest or max(height, width)) / max(height, width))
    return WorkingCopy.of(replace(page.canvas, valid=None), max(1, int(height * width * scale**2))).image


def _opened(family: type[Photo], data: bytes, options: OutputOptions) -> Photo:
    with blaming_the_file(family.format):
        return family(data, options)


def _is_to_develop(error: PhotoError, options: OutputOptions) -> bool:
    return options.format != "same" and error.args == (formats.RAW.name,)


def _family(start: bytes) -> type[Photo]:
    return _reader(formats.identify(start).reader)


def _reader(name: str) -> type[Photo]:
    module, _, class_name = name.partition(".")
    family: type[Photo] = getattr(import_module(f"unshade.photo.{module}"), class_name)
    return family
