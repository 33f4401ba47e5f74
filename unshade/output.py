"""How results are written, and under which names. Nothing here imports an image library."""

import mimetypes
import posixpath
from typing import Literal, get_args

import msgspec

from unshade.errors import RecipeError
from unshade.formats import FORMAT_BY_EXTENSION, FORMATS, KIND_BY_EXTENSION, RAW

Format = Literal["same", "jpeg", "png", "tiff", "webp"]
Layer = Literal["mask", "matte", "highlights"]
MaskStyle = Literal["plain", "colmap", "odm"]

# By the last word of the name. Heights are never stored as JPEG, so "pool_depth.jpg" is a photo.
_ELEVATION = {"dem", "dsm", "dtm", "depth", "heightmap"}
_DJI_ENDINGS = {"thermal image": ("_t",), "multispectral band": ("_ms_g", "_ms_r", "_ms_re", "_ms_nir")}
_SYSTEM_FOLDERS = {"__macosx", "@eadir", ".appledouble", ".thumbnails", ".trashes", "$recycle.bin"}


class OutputOptions(msgspec.Struct, frozen=True, kw_only=True):
    """Everything besides the recipe that decides what is written."""

    format: Format = "same"
    quality: int | None = None
    """1 to 100, for lossy formats. Without it, a JPEG keeps its own quantisation."""
    strip_metadata: bool = False
    allow_loss: bool = False
    """Change a photo even if something in its file cannot be carried over."""
    max_megapixels: float = 250
    layers: tuple[Layer, ...] = ()
    mask_style: MaskStyle = "plain"

    def __post_init__(self) -> None:
        choices = [("format", self.format, Format), ("mask style", self.mask_style, MaskStyle)]
        for name, value, kind in choices + [("layer", layer, Layer) for layer in self.layers]:
            if value not in get_args(kind):
                raise RecipeError(f"there is no {name} {value!r}: choose from {', '.join(get_args(kind))}")
        if self.quality is not None and not 1 <= self.quality <= 100:
            raise RecipeError(f"quality must be from 1 to 100, not {self.quality}")
        if not self.max_megapixels > 0:
            raise RecipeError(f"the pixel limit must be above 0, not {self.max_megapixels}")

    def style_of(self, layer: Layer) -> MaskStyle:
        """A matte is no mask for COLMAP or OpenDroneMap, so it stays plain."""
        return "plain" if layer == "matte" else self.mask_style


def why_not_a_photo(path: str, options: OutputOptions | None = None) -> str | None:
    """What kind of file `path` is by its name alone, or None if it should be opened as a photo."""
    *folders, name = path.lower().split("/")
    stem, dot, extension = name.rpartition(".")
    if name.startswith("._") or not _SYSTEM_FOLDERS.isdisjoint(folders):
        return "system file"
    if options and options.format != "same" and _is_raw(path):
        return None
    if not dot or extension not in FORMAT_BY_EXTENSION:
        return KIND_BY_EXTENSION.get(dot and extension, "not a photo")
    if stem.endswith("_mask"):
        return "mask"
    if extension in ("png", "tif", "tiff", "pgm") and stem.replace("-", "_").rpartition("_")[2] in _ELEVATION:
        return "elevation or depth data"
    if stem.startswith("dji_"):
        return next((kind for kind, endings in _DJI_ENDINGS.items() if stem.endswith(endings)), None)
    return None


def format_by_name(path: str) -> str | None:
    """The photo format that the extension of `path` claims."""
    claimed = FORMAT_BY_EXTENSION.get(_extension(path))
    return claimed.name if claimed else None


def output_name(path: str, options: OutputOptions) -> str:
    """Where the photo at the relative POSIX `path` goes in the destination."""
    if options.format == "same" or format_by_name(path) in (options.format, "pdf"):
        return path
    return f"{_stem(path)}.{FORMATS[options.format].extensions.split()[0]}"


def layer_name(path: str, layer: Layer, options: OutputOptions) -> str:
    """Where one of the photo's layers goes in that layer's folder."""
    return f"{_stem(path)}_mask.png" if options.style_of(layer) == "odm" else f"{path}.png"


def page_name(name: str, label: str) -> str:
    """The name of a later page's layer or mask, from the first page's."""
    stem, extension = posixpath.splitext(name)
    return f"{stem}.page{label}{extension}"


def mask_names(path: str) -> list[str]:
    """The names that the photo's mask may have in a folder of masks, best first."""
    return [f"{path}.png", f"{posixpath.splitext(path)[0]}.png"]


def content_type(name: str) -> str:
    if claimed := FORMAT_BY_EXTENSION.get(_extension(name)):
        return claimed.media_type or f"image/{claimed.name}"
    return mimetypes.guess_type(f"file.{_extension(name)}")[0] or "application/octet-stream"


def _stem(path: str) -> str:
    """A RAW file keeps its extension in it, since cameras give the JPEG beside it the same stem."""
    return path if _is_raw(path) else posixpath.splitext(path)[0]


def _is_raw(path: str) -> bool:
    return KIND_BY_EXTENSION.get(_extension(path)) == RAW.name


def _extension(path: str) -> str:
    return posixpath.splitext(path)[1][1:].lower()
