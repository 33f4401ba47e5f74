"""Small crops of real aerial photos, credited in README.md. The boxes on them are model-labelled."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from unshade.ops.arrays import Array

Box = tuple[slice, slice]
"""Rows and columns: `image[box]`."""


@dataclass(frozen=True)
class Crop:
    name: str
    pairs: tuple[tuple[Box, Box], ...] = ()
    """One material in a cast shadow, and in the sun."""
    keep: tuple[Box, ...] = ()
    """Things in the sun, most of them dark, that must stay as they are."""

    @property
    def path(self) -> Path:
        return Path(__file__).with_name(f"{self.name}.jpg")

    def read(self) -> Array:
        """360×480×3 uint8 sRGB."""
        return np.asarray(cv2.imread(str(self.path), cv2.IMREAD_COLOR_RGB))


def _box(left: int, top: int, width: int, height: int) -> Box:
    return np.s_[top : top + height, left : left + width]


TREE_ON_ROAD = Crop("tree-on-road", pairs=((_box(329, 166, 19, 19), _box(385, 235, 30, 30)),))
TREES_ON_LAWN = Crop("trees-on-lawn", pairs=((_box(350, 155, 36, 30), _box(370, 240, 40, 30)),))
CARS = Crop(
    "cars",
    pairs=((_box(246, 90, 20, 8), _box(250, 58, 24, 16)), (_box(303, 195, 24, 28), _box(312, 70, 20, 24))),
    keep=(_box(192, 222, 32, 16), _box(215, 125, 20, 14), _box(170, 5, 28, 24)),
)
"""To keep: a black car, a red car and a puddle."""
BARN = Crop("barn", pairs=((_box(153, 178, 20, 10), _box(154, 203, 16, 8)),))
DARK_ROOF = Crop(
    "dark-roof", pairs=((_box(156, 213, 12, 16), _box(105, 215, 24, 24)),), keep=(_box(190, 100, 60, 100),)
)
LAKE = Crop("lake", keep=(_box(160, 20, 300, 320),))
FIELDS = Crop("fields", keep=(_box(140, 0, 340, 360),))

SHADED = TREE_ON_ROAD, TREES_ON_LAWN, CARS, BARN, DARK_ROOF
UNSHADED = LAKE, FIELDS
