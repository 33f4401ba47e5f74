"""A picture's files, wherever they are stored, and the names of its sidecars. Nothing here imports an image library."""

import io
import posixpath
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import BinaryIO, TypeVar

from unshade.output import OutputOptions, format_by_name

Opener = Callable[[], AbstractContextManager[BinaryIO]]
_File = TypeVar("_File")

OVERVIEWS, HOLES, AUXILIARY = ".ovr", ".msk", ".aux.xml"
_WORLD_FILES: dict[str | None, tuple[str, ...]] = {
    "tiff": (".tfw", ".tifw", ".tiffw"),
    "jpeg": (".jgw", ".jpgw", ".jpegw"),
    "png": (".pgw", ".pngw"),
    "webp": (".wpw", ".webpw"),
    "bmp": (".bpw", ".bmpw"),
}
_OF_ANY_FORMAT = ".wld", ".prj"
_OF_ONE_FORMAT = tuple(chain(*_WORLD_FILES.values()))
_AFTER_THE_STEM = *_OF_ONE_FORMAT, *_OF_ANY_FORMAT
_AFTER_THE_NAME = AUXILIARY, HOLES, HOLES + OVERVIEWS, OVERVIEWS


@dataclass(frozen=True)
class Source:
    picture: Opener
    sidecars: Mapping[str, Opener] = field(default_factory=dict)
    """By their endings, in lower case."""
    mask: Opener | None = None
    """A mask of the shadows, which overrules the detector."""


def opener_of(content: bytes | Path) -> Opener:
    return lambda: content.open("rb") if isinstance(content, Path) else io.BytesIO(content)


def sidecar_name(path: str, ending: str) -> str:
    """The world file of a converted picture takes its new format's ending."""
    own = _WORLD_FILES.get(format_by_name(path))
    if own and ending.lower() in _OF_ONE_FORMAT and ending.lower() not in own:
        ending = own[0]
    return (posixpath.splitext(path)[0] if ending.lower() in _AFTER_THE_STEM else path) + ending


def find_sidecars(path: str, look: Callable[[str], _File | None], options: OutputOptions) -> dict[str, _File]:
    """The sidecars that follow the file at `path`, by their endings. `look` gives the file of a name, if any."""
    own = _WORLD_FILES.get(format_by_name(path))
    if not own or options.strip_metadata:
        return {}
    found: dict[str, _File] = {}
    for ending in (*own, *_OF_ANY_FORMAT, *_AFTER_THE_NAME):
        if ending in own and found:  # GDAL, too, heeds only the first world file.
            continue
        spellings = (ending, ending.upper()) if ending in _AFTER_THE_STEM or path[-1].isupper() else (ending,)
        if file := next(filter(None, (look(sidecar_name(path, each)) for each in spellings)), None):
            found[ending] = file
    return found


def is_sidecar(path: str) -> bool:
    """Whether the name is one that a map's sidecar may have."""
    return path.lower().endswith((*_AFTER_THE_STEM, *_AFTER_THE_NAME))


def may_place_a_photo(path: str) -> bool:
    """Whether, by its name, the file may georeference a picture that is no TIFF."""
    name = path.lower()
    if name.endswith(AUXILIARY):
        return format_by_name(name.removesuffix(AUXILIARY)) not in (None, "tiff")
    return name.endswith(_AFTER_THE_STEM) and not name.endswith(_WORLD_FILES["tiff"])


def keeps_georeferencing(options: OutputOptions) -> bool:
    return options.format in ("same", "tiff") and not options.strip_metadata
