"""Photos with masks, cut into regions and described."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

import cv2
import numpy as np

from training.guo import synthetic
from unshade.detect.paired_regions import at_trained_size
from unshade.detect.paired_regions.features import Description
from unshade.ops.arrays import Array
from unshade.ops.regions import Regions

_PHOTOS = (".jpg", ".jpeg", ".png", ".tif", ".tiff", ".webp")


class Labelled(NamedTuple):
    photo: Path
    truth: Path


@dataclass
class Example:
    description: Description
    shade: Array
    """The share of each region that is in shadow."""
    materials: Array | None
    """regions×3: each region's shares of the photo's materials, where those are known."""

    @classmethod
    def of(cls, photo: Array, mask: Array, materials: Array | None = None, *, codebooks: Array) -> Self:
        image = at_trained_size(photo)
        regions = Regions.of(image)
        shade = regions.means(cv2.resize(mask.astype(np.float32), image.shape[1::-1], interpolation=cv2.INTER_AREA))
        shares = None if materials is None else regions.histograms(materials, synthetic.MATERIALS)
        return cls(Description.of(image, regions, codebooks), shade, shares)


def photos_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("[!.]*") if path.suffix.lower() in _PHOTOS)


def labelled_in(folder: Path, kind: str = "mask") -> list[Labelled]:
    """The photos in folder/input, each with the file of its stem in folder/`kind`."""
    photos, truths = photos_in(folder / "input"), {path.stem: path for path in photos_in(folder / kind)}
    if not photos:
        raise SystemExit(f"{folder / 'input'} holds no photos")
    if lacking := [photo for photo in photos if photo.stem not in truths]:
        raise SystemExit(f"{folder / kind} holds nothing for {lacking[0].name}")
    return [Labelled(photo, truths[photo.stem]) for photo in photos]


def read(path: Path) -> Array:
    if (image := cv2.imread(str(path), cv2.IMREAD_COLOR_RGB)) is None:
        raise SystemExit(f"cannot read {path}")
    return image


def read_mask(path: Path) -> Array:
    return np.asarray(read(path)[..., 1] > 127)


def photographed(files: list[Labelled], codebooks: Array) -> Iterator[Example]:
    for file in files:
        photo, mask = read(file.photo), read_mask(file.truth)
        if mask.shape != photo.shape[:2]:
            raise SystemExit(f"{file.truth} is not the size of {file.photo}")
        yield Example.of(photo, mask, codebooks=codebooks)


def rendered(data: Path, files: list[Labelled], codebooks: Array, count: int, seed: int) -> Iterator[Example]:
    """`count` synthetic photos of the surfaces in `data`, if it has any, under shadows shaped like `files`' masks."""
    random = np.random.default_rng(seed)
    shapes = [mask for file in files if 0.05 < (mask := read_mask(file.truth)).mean() < 0.5]
    surfaces = [path for name in ("polyhaven", "kth-tips") for path in photos_in(data / "surfaces" / name)]
    textures = [cv2.resize(read(path), synthetic.SIZE, interpolation=cv2.INTER_AREA) for path in surfaces]
    for _ in range(count if shapes and textures else 0):
        yield Example.of(*synthetic.cast(textures, shapes, random), codebooks=codebooks)
