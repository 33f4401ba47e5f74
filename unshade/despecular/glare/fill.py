"""Fills what glare burnt out, from the same material around it."""

import cv2
import numpy as np

from unshade.despecular.glare.fields import weakest
from unshade.ops.arrays import Array, kernel
from unshade.ops.filters import scaled

_RAYS = 16
_DOWNS, _RIGHTS = (wave(np.arange(_RAYS) * (2 * np.pi / _RAYS)) for wave in (np.sin, np.cos))
_TRUSTED = 0.25
"""The most doubt in a pixel that others are filled from."""
_LIKENESS = 30.0
"""The distance in levels at which a colour stops counting as the same material."""


def fill_burnt(image: Array, specular: Array, found: Array) -> Array:
    """uint8 `image` less its `specular` part, with a fill wherever too little of the surface showed through."""
    surface = np.maximum(image - specular, 0)
    doubt = _doubt(image, specular, found)
    if doubt.any():
        fill = surface.copy()
        _gather(surface, cv2.blur(surface, (3, 3)), doubt, np.argwhere(doubt > _TRUSTED), fill)
        surface += scaled(cv2.blur(fill, (3, 3)) - surface, doubt)
    return cv2.min(cv2.convertScaleAbs(surface), image)


def _doubt(image: Array, specular: Array, found: Array) -> Array:
    """0 to 1: distrust of the subtraction. Its error grows with the glare, and a clipped pixel holds nothing."""
    strong = (cv2.max(cv2.max(specular[..., 0], specular[..., 1]), specular[..., 2]) - 50) / 70
    clipped = (weakest(image).astype(np.float32) - 215) / 30
    doubt = np.maximum(strong, clipped).clip(0, 1) * found
    # JPEG and sharpening leave a rim of false colour around a strong highlight.
    return np.asarray(np.maximum(doubt, cv2.blur(cv2.dilate(doubt, np.ones((3, 3), np.uint8)), (3, 3))))


@kernel
def _gather(surface: Array, guess: Array, doubt: Array, doubted: Array, fill: Array) -> None:
    """Give each doubted pixel a mean of the first trusted one on every ray, favouring those near and like `guess`."""
    for index in range(len(doubted)):
        row, column = doubted[index, 0], doubted[index, 1]
        total, red, green, blue = 0.0, 0.0, 0.0, 0.0
        for ray in range(_RAYS):
            y, x, distance = _first_trusted(doubt, row, column, _DOWNS[ray], _RIGHTS[ray])
            if distance:
                unlike = 0.0
                for channel in range(3):
                    unlike += ((surface[y, x, channel] - guess[row, column, channel]) / _LIKENESS) ** 2
                weight = 1 / (distance * (1 + unlike) ** 2)
                total += weight
                red += weight * surface[y, x, 0]
                green += weight * surface[y, x, 1]
                blue += weight * surface[y, x, 2]
        if total:
            fill[row, column, 0], fill[row, column, 1], fill[row, column, 2] = red / total, green / total, blue / total


@kernel
def _first_trusted(doubt: Array, row: int, column: int, down: float, right: float) -> tuple[int, int, int]:
    """The row, column and distance of the first trusted pixel on a ray. The distance is 0 if there is none."""
    distance = 1
    while True:
        y, x = round(row + down * distance), round(column + right * distance)
        if not (0 <= y < doubt.shape[0] and 0 <= x < doubt.shape[1]):
            return 0, 0, 0
        if doubt[y, x] <= _TRUSTED:
            return y, x, distance
        distance += 1 + distance // 8
