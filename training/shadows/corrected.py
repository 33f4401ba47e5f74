"""Photos that come without masks. The shipped detector draws those, and a few points and strokes correct them."""

import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from training.shadows.shapes import blur
from unshade.detect import network
from unshade.ops.arrays import Array
from unshade.ops.filters import grow, pieces, ramp
from unshade.settings.shadows import Network
from unshade.working_copy import WorkingCopy

CORRECTIONS = tomllib.loads(Path(__file__).with_name("corrections.toml").read_text())
_CLOSELY = Network(patches=600, pixels=512 * 512, threshold=0.5)
_UNLIT = 115
"""An unlit side's level in a mask. People's masks count some as shadow, but none is to be relit."""
_SMALLEST = 0.0007
"""Regions over a smaller share of the photo were not looked at."""

Marks = Sequence[list[int]]


class Corrected(NamedTuple):
    photo: Array
    mask: Array
    known: Array
    """255 where the mask can be relied on."""
    sunlit: Marks
    """Strokes over dark cars, roofs, solar panels and trees."""

    @classmethod
    def of(
        cls,
        photo: Array,
        dark: Marks = (),
        unlit: Marks = (),
        sunlit: Marks = (),
        shaded: Marks = (),
        misses: bool = False,
    ) -> "Corrected":
        probability = network.study(WorkingCopy(photo), _CLOSELY).probability
        mask, (_, regions) = np.uint8(255 * ramp(probability, 0.3, 0.65)), pieces(probability > 0.3)
        for points, level in ((dark, 0), (unlit, _UNLIT)):
            chosen = np.isin(regions, [regions[y, x] for x, y in points])
            mask[chosen] = np.minimum(mask[chosen], level)
        grey, missed = cv2.cvtColor(photo, cv2.COLOR_RGB2GRAY), _drawn(mask.shape, shaded)
        unknown = (np.bincount(regions.ravel()) < _SMALLEST * regions.size)[regions]
        if missed.any():
            # A stroke shows only a part of its shadow, and may stray from it.
            as_dark = grey < 1.5 * np.percentile(grey[missed], 40) + 5
            unknown |= grow(missed, 45) & grow(as_dark, 2) & (regions == 0)
            missed &= as_dark
        if misses:
            unknown |= (regions == 0) & grow(grey < 0.8 * np.percentile(grey, 70), 2)
        things = _drawn(mask.shape, sunlit)
        unknown |= grow(things, 5) & (regions > 0)
        mask[missed], mask[things] = 255, 0
        return cls(photo, mask, np.uint8(255) * (~unknown | missed | things), sunlit)


def furnished(rng: Generator, tile: Corrected, others: list[Corrected]) -> list[Array]:
    """An orthophoto's layers, turned, and with dark things from the others set down in the sun."""
    photo, things = tile.photo.astype(np.float32), [(each.photo, stroke) for each in others for stroke in each.sunlit]
    size, shadow = photo.shape[1::-1], tile.mask.copy()
    for index in rng.permutation(len(things))[:14]:
        source, stroke = things[index]
        move = cv2.getRotationMatrix2D(stroke[:2], rng.uniform(0, 360), rng.uniform(0.85, 1.2))
        move[:, 2] += rng.uniform(0, size) - stroke[:2]
        shape = cv2.warpAffine(np.float32(_drawn(source.shape[:2], [stroke])), move, size)
        if stroke[4] < 20 and shape.any() and shadow[shape > 0].mean() < 20:
            photo += (cv2.warpAffine(source, move, size) - photo) * blur(shape, 0.6)[..., None]
            shadow[shape > 0.5] = 0
    turns = rng.integers(4)
    return [np.ascontiguousarray(np.rot90(each, turns)) for each in (photo, shadow, tile.known)]


def _drawn(shape: tuple[int, ...], strokes: Marks) -> Array:
    picture = np.zeros(shape, np.uint8)
    for stroke in strokes:
        cv2.line(picture, stroke[:2], stroke[2:4], 1, 2 * stroke[4])
    return picture.view(bool)
