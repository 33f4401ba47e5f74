"""What lies around a highlight: the colour of the bare surface, and whether it is one material all round."""

from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from unshade.despecular.glare.fields import weakest
from unshade.ops.arrays import Array, kernel

_RAYS = 16
_DOWNS, _RIGHTS = (wave(np.arange(_RAYS) * (2 * np.pi / _RAYS)) for wave in (np.sin, np.cos))
_LIKENESS = 30.0
"""The distance in levels at which a colour stops counting as the same material."""
_SAME_HUE = 0.3
"""The sine of the angle between two colours at which they count as half alike, whatever their shading."""
_FARTHEST = 64
"""In pixels. Glare that is wider leaves too little to go by."""


@dataclass(frozen=True)
class Surroundings:
    """Of N pixels. Each looks along rays for the first pixel that is bare of glare."""

    colour: Array
    """N×3 float32: the mean of those, favouring the near ones and those like the pixel's own surface."""
    enclosure: Array
    """N float32: the share of rays that soon end on a shade of that colour, and on nothing as pale as the glare."""

    @classmethod
    def of(cls, image: Array, surface: Array, bare: Array, places: Array) -> Self:
        """`surface` is the h×w×3 float32 estimate without glare, `bare` h×w bool, and `places` N rows and columns."""
        found = cls(np.empty((len(places), 3), np.float32), np.zeros(len(places), np.float32))
        _gather(weakest(image), cv2.blur(surface, (3, 3)), surface, bare, places, found.colour, found.enclosure)
        return found


@kernel
def _gather(
    pale: Array, guess: Array, surface: Array, bare: Array, places: Array, colour: Array, enclosure: Array
) -> None:
    ends = np.empty((_RAYS, 5), np.float32)
    for index in range(len(places)):
        row, column = places[index, 0], places[index, 1]
        count, total, red, green, blue = 0, 0.0, 0.0, 0.0, 0.0
        for ray in range(_RAYS):
            y, x, distance = _first_bare(bare, row, column, _DOWNS[ray], _RIGHTS[ray])
            if distance:
                unlike = 0.0
                for channel in range(3):
                    ends[count, channel] = surface[y, x, channel]
                    unlike += ((surface[y, x, channel] - guess[row, column, channel]) / _LIKENESS) ** 2
                ends[count, 3], ends[count, 4] = pale[y, x], distance
                weight = 1 / (distance * (1 + unlike) ** 2)
                count, total = count + 1, total + weight
                red += weight * surface[y, x, 0]
                green += weight * surface[y, x, 1]
                blue += weight * surface[y, x, 2]
        total += 1e-20
        red, green, blue = red / total, green / total, blue / total
        colour[index, 0], colour[index, 1], colour[index, 2] = red, green, blue
        # A ray that ends as pale as it began has found that the pixel is part of something white.
        drop = max(pale[row, column] - min(red, green, blue), _LIKENESS)
        for end in range(count):
            fallen = 1 - min(max(2 * (ends[end, 3] - min(red, green, blue)) / drop - 0.7, 0.0), 1.0)
            near = min(2 * (1 - ends[end, 4] / _FARTHEST), 1.0)
            enclosure[index] += (
                fallen * near * _alike(red, green, blue, ends[end, 0], ends[end, 1], ends[end, 2]) / _RAYS
            )


@kernel
def _alike(red: float, green: float, blue: float, r: float, g: float, b: float) -> float:
    cosine_squared = (red * r + green * g + blue * b) ** 2 / ((red**2 + green**2 + blue**2) * (r**2 + g**2 + b**2) + 1)
    return 1 / (1 + ((1 - cosine_squared) / _SAME_HUE**2) ** 2)


@kernel
def _first_bare(bare: Array, row: int, column: int, down: float, right: float) -> tuple[int, int, int]:
    """The row, column and distance of the first bare pixel on a ray. The distance is 0 if there is none."""
    distance = 1
    while distance < _FARTHEST:
        y, x = round(row + down * distance), round(column + right * distance)
        if not (0 <= y < bare.shape[0] and 0 <= x < bare.shape[1]):
            break
        if bare[y, x]:
            return y, x, distance
        distance += 1 + distance // 8
    return 0, 0, 0
