"""Scores a folder of outputs against folders of ground truth, whose files pair up by name."""

import posixpath
from pathlib import Path

import cv2
import numpy as np

from unshade.canvas import Canvas
from unshade.errors import PhotoError
from unshade.evaluation import measures
from unshade.evaluation.measures import Confusion, Figures, PairKind
from unshade.ops.arrays import Array
from unshade.output import format_by_name
from unshade.photo import masks, open_photo
from unshade.photo.base import naming


class Folder:
    """The pictures under a folder, by their relative POSIX paths."""

    def __init__(self, root: Path) -> None:
        self.root = root
        found = (path for path in root.rglob("*") if format_by_name(path.name) and not path.name.startswith("._"))
        self.names = sorted(path.relative_to(root).as_posix() for path in found if path.is_file())
        if not self.names:
            raise PhotoError(f"{root} holds no pictures")
        self._by_stem: dict[str, list[str]] = {}
        for name in self.names:
            self._by_stem.setdefault(_stem(name), []).append(name)

    def partner(self, name: str) -> Path:
        """The file called `name`, or else so with an extension added or taken off, or else with another one."""
        alike = self._by_stem.get(_stem(name), [])
        nested = [each for each in alike if each == posixpath.splitext(name)[0] or posixpath.splitext(each)[0] == name]
        found = [name] if name in alike else nested or alike
        if len(found) != 1:
            raise PhotoError(f"{self.root} has {' and '.join(found) or 'no file'} for {name}")
        return self.root / found[0]

    def unmatched(self, outputs: "Folder") -> list[str]:
        """The files here that no output is scored against."""
        used = {self.partner(name) for name in outputs.names}
        return [name for name in self.names if self.root / name not in used]


def score_photo(output: Path, target: Path, source: Path | None, mask: Path | None) -> Figures:
    canvases = {path: _canvas(path) for path in (output, target, source) if path}
    photos = {path: _values(canvas) for path, canvas in canvases.items()}
    shadow = {mask: canvases[source or output].upright(read_mask(mask))} if mask else {}
    _check_sizes(photos | shadow)
    return measures.score_photo(photos[output], photos[target], photos[source] if source else None, *shadow.values())


def score_mask(output: Path, true: Array, origin: Path) -> Confusion:
    """`true` is the mask that was read or derived from the file `origin`."""
    found = read_mask(output)
    _check_sizes({output: found, origin: true})
    return Confusion.of(found, true)


def derive_mask(source: Path, other: Path, kind: PairKind) -> Array:
    """The shadow in `source`, lying the way that its pixels are stored, like a saved mask."""
    canvas = _canvas(source)
    photos = {source: _values(canvas), other: _values(_canvas(other))}
    _check_sizes(photos)
    return canvas.stored(measures.mask_from_pair(photos[source], photos[other], kind))


def read_mask(path: Path) -> Array:
    with naming(path):
        return masks.white_parts(open_photo(path.read_bytes()).read(0))


def _canvas(path: Path) -> Canvas:
    with naming(path):
        return open_photo(path.read_bytes()).read(0).canvas


def _values(canvas: Canvas) -> Array:
    """Upright 8-bit RGB. Colour profiles are ignored, as they are in published figures."""
    pixels = canvas.upright(canvas.pixels)
    pixels = (pixels >> 8).astype(np.uint8) if pixels.dtype == np.uint16 else pixels
    return cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB) if pixels.shape[2] == 1 else pixels


def _check_sizes(pictures: dict[Path, Array]) -> None:
    if len({picture.shape[:2] for picture in pictures.values()}) > 1:
        sizes = (f"{path} is {picture.shape[1]}×{picture.shape[0]}" for path, picture in pictures.items())
        raise PhotoError(f"sizes differ: {', '.join(sizes)}")


def _stem(name: str) -> str:
    while format_by_name(name):
        name = posixpath.splitext(name)[0]
    return name
