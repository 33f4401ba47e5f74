"""What every format family provides."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import BinaryIO, ClassVar

from PIL.ImageFile import ImageFile

from unshade.errors import DamagedError, LossError, PhotoError, TooLargeError, UnshadeError, UnsupportedError
from unshade.formats import LABELS
from unshade.output import OutputOptions
from unshade.photo import c2pa, embedded, previews, xmp
from unshade.photo.change import Change
from unshade.photo.metadata import Metadata, orientation_only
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
        self.remarks: list[str] = []
        """What is left alone in this file, whether or not there is a new one."""
        self.signed = False
        """Whether the file holds a C2PA manifest, which no new file does."""
        self.large_output: Path | None = None
        """If it is set, a PDF is written there, and `finish` gives empty bytes for it."""
        self._written: bytes | None = None
        self._losses: list[str] = []

    @property
    def converting(self) -> bool:
        return self.options.format not in ("same", self.format)

    def label(self, index: int) -> str:
        """What a reader calls the page."""
        return str(index + 1)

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
        with blaming_the_encoder(self.format):
            self._written = self._encode(index, page)

    def finish(self) -> bytes | None:
        """The new file, if any page was written."""
        with blaming_the_encoder(self.format):
            data = self._assemble()
        if data is None:
            return None
        # Stripping asks for a file that holds less, and the original in its place would leak what was to go.
        if self._losses and not (self.options.allow_loss or self.options.strip_metadata):
            raise LossError(f"{self._losses[0]} cannot be carried over (--allow-loss drops it)")
        self.notes += [f"{what} was dropped" for what in self._losses] + self.signature_notes()
        return data

    def lose(self, what: str) -> None:
        """Record something that the new file will not hold."""
        self._losses.append(what)

    def change(self, index: int, page: Page) -> Change:
        return Change(page, partial(self._decode, index), self.notes)

    def metadata_for(self, index: int, page: Page, metadata: Metadata | None = None) -> Metadata:
        """What goes with the page into a new file: only its orientation, or everything, brought up to date."""
        if self.options.strip_metadata:
            return Metadata(exif=orientation_only(page.orientation))
        metadata = metadata or self.metadata
        exif = metadata.exif or orientation_only(page.orientation)
        if page.changed:
            exif = previews.renew_in_exif(exif, page.canvas.pixels)
        return replace(metadata, exif=exif, xmp=xmp.renewed(metadata.xmp, self.change(index, page)))

    def kept_trailer(self, trailer: bytes, change: Change) -> bytes:
        """What the new file holds of the bytes after the picture."""
        found = embedded.Trailer(trailer)
        if not self.options.strip_metadata:
            return found.renewed(change)
        self._losses += found.contents() + ["a further picture"] * bool(found.frames)
        return b""

    def signature_notes(self) -> list[str]:
        return [c2pa.NOTE] * (self.signed or c2pa.is_linked(self.metadata.xmp))

    def not_converted(self) -> list[str]:
        """What the file holds that `metadata` and its pages do not carry to another format."""
        return []

    @classmethod
    def check_header(cls, file: BinaryIO, options: OutputOptions) -> None:
        """Refuse a file by its header alone. Formats whose files are small skip this, and refuse when opened."""
        if cls.header is not None:
            check_size(cls.header(file).size, options)

    @abstractmethod
    def decoded_size(self, index: int) -> int:
        """About how many bytes the page's samples take, by the header."""

    @abstractmethod
    def _decode(self, index: int) -> Page: ...

    @abstractmethod
    def _encode(self, index: int, page: Page) -> bytes | None:
        """The new file. A family with several pages keeps the page for its own `_assemble` instead."""

    def _assemble(self) -> bytes | None:
        return self._written


def check_size(size: tuple[int, int], options: OutputOptions) -> None:
    """Refuse a page by its width and height, before any memory is spent on it."""
    width, height = size
    if width * height > options.max_megapixels * 1e6:
        limit = f"the limit of {options.max_megapixels:g} megapixels"
        raise TooLargeError(f"{width}×{height} is over {limit}: raise --max-megapixels")
    if width < 1 or height < 1:
        raise DamagedError("the photo has no pixels")


@contextmanager
def naming(path: Path | str) -> Iterator[None]:
    """Put the file's name before the message of a PhotoError."""
    try:
        yield
    except PhotoError as error:
        raise type(error)(f"{path}: {error}") from error


def blaming_the_file(format_name: str) -> AbstractContextManager[None]:
    """Codec libraries meet bad bytes with every kind of exception, in words that tell a user nothing."""
    return _failing_alone(lambda _: DamagedError(f"the {LABELS[format_name]} file is damaged or cut off"))


def blaming_the_encoder(format_name: str) -> AbstractContextManager[None]:
    """No known file leads here, so the library's words are all that there is to say."""
    start = f"the photo was read, but cannot be written as {LABELS[format_name]}"
    return _failing_alone(lambda error: UnsupportedError(f"{start}: {' '.join(str(error).split())}"))


@contextmanager
def _failing_alone(photo_error: Callable[[Exception], PhotoError]) -> Iterator[None]:
    try:
        yield
    except (UnshadeError, MemoryError, ImportError):
        raise
    except Exception as error:
        raise photo_error(error) from error
