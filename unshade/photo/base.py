"""What every format family provides."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, ClassVar

from PIL.ImageFile import ImageFile

from unshade.errors import PhotoError, UnshadeError
from unshade.output import OutputOptions
from unshade.photo.metadata import Metadata
from unshade.photo.page import Page

LOSSY_QUALITY = 92
"""For lossy files that do not state their own quality."""


class Photo(ABC):
    """An opened file: `read` each page, `write` those that changed, then `finish`."""

    format: ClassVar[str]
    header: ClassVar[type[ImageFile] | None] = None
    """Pillow's reader of the header. `Image.open` would apply a pixel limit of its own."""

    def __init__(self, data: bytes, options: OutputOptions) -> None:
        self.data = data
        self.options = options
        self.pages = 1
        self.metadata = Metadata()
        self.notes: list[str] = []
        """How a new file differs from this one, besides its pixels."""
        self._written: bytes | None = None

    @property
    def converting(self) -> bool:
        return self.options.format not in ("same", self.format)

    def read(self, index: int) -> Page:
        with blaming_the_file(self.format):
            page = self._decode(index)
            page.canvas  # noqa: B018  # A broken palette or ink profile shows only when it is used.
            return page

    def glimpse(self, longest: int) -> Page:
        """The first page, at any size that has a side of at least `longest` pixels."""
        return self.read(0)

    def write(self, index: int, page: Page) -> None:
        """Put the page's canvas in the place of page `index`. This uses the page up."""
        self.notes += page.commit()
        with blaming_the_file(self.format, "cannot be written back"):
            self._written = self._encode(index, page)

    def finish(self) -> bytes | None:
        """The new file, if any page was written."""
        return self._written

    def not_converted(self) -> list[str]:
        """What the file holds that `metadata` and its pages do not carry to another format."""
        return []

    @classmethod
    def check_header(cls, file: BinaryIO, options: OutputOptions) -> None:
        """Refuse a file by its header alone. Formats whose files are small skip this, and refuse when opened."""
        if cls.header is not None:
            check_size(cls.header(file).size, options)

    @abstractmethod
    def _decode(self, index: int) -> Page: ...

    @abstractmethod
    def _encode(self, index: int, page: Page) -> bytes | None:
        """The new file. A family with several pages keeps the page for its own `finish` instead."""


def check_size(size: tuple[int, int], options: OutputOptions) -> None:
    """Refuse a page by its width and height, before any memory is spent on it."""
    width, height = size
    if width * height > options.max_megapixels * 1e6:
        raise PhotoError(
            f"{width}×{height} is over the limit of {options.max_megapixels:g} megapixels: raise --max-megapixels, "
            "or cut an orthomosaic into tiles with `gdal_retile -ps 8192 8192 -targetDir DIR FILE`"
        )
    if width < 1 or height < 1:
        raise PhotoError("the photo has no pixels")


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Put the file's name before the message of a PhotoError."""
    try:
        yield
    except PhotoError as error:
        raise type(error)(f"{path}: {error}") from error


@contextmanager
def blaming_the_file(format_name: str, fault: str = "is damaged or cut off") -> Iterator[None]:
    """Codec libraries meet bad bytes with every kind of exception. Make it one that fails this file alone."""
    try:
        yield
    except (UnshadeError, MemoryError, ImportError):
        raise
    except Exception as error:
        cause = " ".join(str(error).split()) or type(error).__name__
        raise PhotoError(f"the {format_name.upper()} file {fault}: {cause}") from error
