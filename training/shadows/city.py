"""Sunny orthophotos, which come without masks. The shipped detector draws those, and a few strokes correct them."""

import tomllib
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from training.shadows.shapes import blur
from unshade.detect import network
from unshade.ops.arrays import Array
from unshade.ops.filters import ramp
from unshade.settings.shadows import Network
from unshade.working_copy import WorkingCopy

STROKES = tomllib.loads(Path(__file__).with_name("city.toml").read_text())
_CLOSELY = Network(patches=600, pixels=512 * 512, threshold=0.5)


class Tile(NamedTuple):
    photo: Array
    mask: Array
    sunlit: list[list[int]]
    """Strokes over dark cars, roofs, solar panels and trees."""

    @classmethod
    def of(cls, photo: Array, sunlit: list[list[int]], shaded: list[list[int]]) -> "Tile":
        mask = np.uint8(255 * ramp(network.study(WorkingCopy(photo), _CLOSELY).probability, 0.3, 0.7))
        for strokes, value in ((shaded, 255), (sunlit, 0)):
            for stroke in strokes:
                _draw(mask, stroke, value)
        return cls(photo, mask, sunlit)


def furnished(rng: Generator, tile: Tile, others: list[Tile]) -> list[Array]:
    """The tile's photo and mask, turned, and with dark things from the others set down in the sun."""
    photo, things = tile.photo.astype(np.float32), [(each.photo, stroke) for each in others for stroke in each.sunlit]
    size, shadow = photo.shape[1::-1], tile.mask.copy()
    for index in rng.permutation(len(things))[:14]:
        source, stroke = things[index]
        move = cv2.getRotationMatrix2D(stroke[:2], rng.uniform(0, 360), rng.uniform(0.85, 1.2))
        move[:, 2] += rng.uniform(0, size) - stroke[:2]
        shape = cv2.warpAffine(_draw(np.zeros(source.shape[:2], np.float32), stroke, 1), move, size)
        if stroke[4] < 20 and shape.any() and shadow[shape > 0].mean() < 20:
            photo += (cv2.warpAffine(source, move, size) - photo) * blur(shape, 0.6)[..., None]
            shadow[shape > 0.5] = 0
    turns = rng.integers(4)
    return [np.ascontiguousarray(np.rot90(each, turns)) for each in (photo, shadow)]


def _draw(picture: Array, stroke: list[int], value: int) -> Array:
    return cv2.line(picture, stroke[:2], stroke[2:4], value, 2 * stroke[4])
