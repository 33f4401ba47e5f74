"""A TIFF's files, wherever they are stored, and the names of its sidecars. Nothing here imports an image library."""

import posixpath
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO, TypeVar

from unshade.output import OutputOptions, format_by_name

Opener = Callable[[], AbstractContextManager[BinaryIO]]
_File = TypeVar("_File")

OVERVIEWS, HOLES, AUXILIARY = ".ovr", ".msk", ".aux.xml"
_AFTER_THE_STEM = ".tfw", ".tifw", ".tiffw", ".wld", ".prj"
_AFTER_THE_NAME = AUXILIARY, HOLES, HOLES + OVERVIEWS, OVERVIEWS


@dataclass(frozen=True)
class Source:
    picture: Opener
    sidecars: Mapping[str, Opener] = field(default_factory=dict)
    """By their endings, in lower case."""
    mask: Opener | None = None
    """A mask of the shadows, which overrules the detector."""


def file_opener(path: Path) -> Opener:
    return lambda: path.open("rb")


def sidecar_name(path: str, ending: str) -> str:
    return (posixpath.splitext(path)[0] if ending.lower() in _AFTER_THE_STEM else path) + ending


def find_sidecars(path: str, look: Callable[[str], _File | None], options: OutputOptions) -> dict[str, _File]:
    """The sidecars that follow the file at `path`, by their endings. `look` gives the file of a name, if any."""
    if format_by_name(path) != "tiff" or not keeps_georeferencing(options):
        return {}
    found = {}
    for ending in (*_AFTER_THE_STEM, *_AFTER_THE_NAME):
        spellings = (ending, ending.upper()) if ending in _AFTER_THE_STEM or path[-1].isupper() else (ending,)
        if file := next(filter(None, (look(sidecar_name(path, each)) for each in spellings)), None):
            found[ending] = file
    return found


def is_sidecar(path: str) -> bool:
    """Whether the name is one that a TIFF's sidecar may have."""
    return path.lower().endswith((*_AFTER_THE_STEM, *_AFTER_THE_NAME))


def keeps_georeferencing(options: OutputOptions) -> bool:
    return options.format in ("same", "tiff") and not options.strip_metadata
