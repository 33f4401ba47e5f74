"""Many small photos with masks, and a real recipe that costs little."""

from collections.abc import Iterable, Iterator
from itertools import count, cycle
from pathlib import Path

import cv2
import numpy as np

from unshade.ops.arrays import Array

CHEAP_RECIPE = """\
despecular = { method = "none" }
detect = { method = "none" }
matte = { method = "hard" }
relight = { method = "voted-ratio" }
"""
"""With masks given, this relights every photo in a few milliseconds."""

Pair = tuple[bytes, bytes]
"""A JPEG and the PNG of its mask."""


def supply(data: Path | None, longest: int) -> Iterator[Pair]:
    return real(data, longest) if data else (drawn(seed, longest) for seed in count())


def fill(folder: Path, pairs: Iterable[Pair], masks: Path | None = None) -> Path:
    for root in filter(None, (folder, masks)):
        root.mkdir()
    for number, (photo, mask) in enumerate(pairs):
        (folder / f"{number:05}.jpg").write_bytes(photo)
        if masks:
            (masks / f"{number:05}.png").write_bytes(mask)
    return folder


def drawn(seed: int, width: int = 128) -> Pair:
    """A speckled surface with a shadow on it."""
    random = np.random.default_rng(seed)
    height = width * 3 // 4
    surface = random.normal(random.uniform(150, 200, 3), 4, (height, width, 3))
    mask = np.zeros((height, width), np.uint8)
    mask[height // 4 : -height // 4, width // 4 + seed % 8 : -width // 4] = 255
    surface[mask > 0] *= 0.5
    return _encoded(surface.astype(np.uint8), mask)


def real(data: Path, longest: int) -> Iterator[Pair]:
    """Endless different crops of the photos in data/input, with their masks from data/mask or data/masks."""
    masks = {path.stem: path for path in data.glob("mask*/*")}
    photos = sorted(path for path in data.glob("input/*") if path.stem in masks)
    if not photos:
        raise SystemExit(f"{data} must hold photos in input/, and masks of the same stems in mask/")
    for number, path in zip(count(), cycle(photos)):
        margin = number // len(photos)
        image, mask = (np.asarray(cv2.imread(str(file)))[margin:, margin:] for file in (path, masks[path.stem]))
        size = [round(side * longest / max(image.shape[:2])) for side in image.shape[1::-1]]
        yield _encoded(*(cv2.resize(picture, size, interpolation=cv2.INTER_AREA) for picture in (image, mask)))


def _encoded(image: Array, mask: Array) -> Pair:
    return cv2.imencode(".jpg", image)[1].tobytes(), cv2.imencode(".png", mask)[1].tobytes()
