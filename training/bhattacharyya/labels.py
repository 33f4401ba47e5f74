"""Labels for regions and boundaries, derived from shadow masks.

The thesis's were made by hand, and a mask says nothing of material. So material is judged from the regions' mean
colours in the untreated photo. Two shaded regions are one material if those are alike. A shaded and a lit region are
one material if their ratio is like the photo's usual ratio across the mask's edge.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import cv2
import numpy as np

from unshade import retinex
from unshade.canvas import Canvas
from unshade.despecular.retinex import is_grey
from unshade.detect.boundaries.sides import REST, SHADOW_LIT, SHADOW_OTHER, SHADOW_SHADOW, Sides, segment
from unshade.ops.arrays import Array
from unshade.ops.scaling import shrink
from unshade.recipe import Recipe
from unshade.working_copy import WorkingCopy

LIKE_BRIGHTNESS = 0.45
LIKE_COLOUR = 0.15
"""Limits on the mean of a log ratio over the channels, and on its distance from grey."""
MIXED = 0.25
"""A region that is this far from wholly shaded or lit has no true class."""


@dataclass
class Example:
    """A segmented photo with its truth."""

    sides: Sides
    classes: Array
    """Of the sides."""
    areas: Array
    shaded: Array
    """The share of each region that is under the mask."""

    @classmethod
    def of(cls, image: Array, mask: Array) -> Self:
        compensated = retinex.luminance(image)
        regions = segment(compensated)
        sides, shaded = Sides.of(regions, compensated / 255), regions.means(mask)
        return cls(sides, _classes(sides, shaded > 0.5, np.log(regions.means(image) + 2)), regions.areas, shaded)

    @property
    def clear(self) -> Array:
        """The sides that are fit to learn from."""
        pure = np.abs(self.shaded - 0.5) >= 0.5 - MIXED
        return np.asarray(pure[self.sides.own] & pure[self.sides.other])


def masked_photos(folder: Path) -> Iterator[tuple[Array, Array]]:
    """The colour photos of `folder`/input at the working size, each with its bool mask from `folder`/mask."""
    for path in sorted((folder / "input").iterdir()):
        image = WorkingCopy.of(Canvas(_read(path, cv2.IMREAD_COLOR_RGB)), Recipe().working_pixels).image
        mask = _read(folder / "mask" / f"{path.stem}.png", cv2.IMREAD_GRAYSCALE)
        if not is_grey(image):
            yield image, shrink(mask, (image.shape[1], image.shape[0])) >= 128


def _read(path: Path, flags: int) -> Array:
    image = cv2.imread(str(path), flags)
    if image is None:
        raise SystemExit(f"cannot read {path}")
    return image


def _classes(sides: Sides, shadow: Array, log_colours: Array) -> Array:
    ratios = log_colours[sides.own] - log_colours[sides.other]
    across = shadow[sides.own] & ~shadow[sides.other]
    if across.any():
        ratios[across] -= np.median(np.repeat(ratios[across], sides.length[across], axis=0), axis=0)
    brightness = ratios.mean(axis=1)
    alike = (np.abs(brightness) < LIKE_BRIGHTNESS) & (np.linalg.norm(ratios.T - brightness, axis=0) < LIKE_COLOUR)
    return np.select([~shadow[sides.own], ~alike, across], [REST, SHADOW_OTHER, SHADOW_LIT], SHADOW_SHADOW)
