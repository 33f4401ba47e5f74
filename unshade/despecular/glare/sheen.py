"""Measures the faint glare that the network leaves, by the dichromatic model alone.

White glare adds the same to every channel, so it does not change a pixel's chroma: its values less its weakest one.
Nearby pixels of the same chroma are the same material, and the least pale of them show it bare.

That holds only for strongly coloured surfaces. In an everyday photo it would take ripples, pastels and the edges of
white things for glare, so it is kept for photos of vivid objects on black.
"""

import cv2
import numpy as np

from unshade.despecular.glare.fields import weakest
from unshade.ops.arrays import Array, kernel

_NEIGHBOURS = np.array(
    [
        (round(radius * np.sin(turn)), round(radius * np.cos(turn)))
        for radius in (5, 10, 16, 24, 34)
        for turn in np.arange(8) * np.pi / 4 + radius
    ]
)
_FEWEST_MATCHES = 4
_LEAST_CHROMA = 10
_NOISE = 2
"""In levels."""


def is_vivid_on_black(image: Array) -> bool:
    """Whether uint8 `image` shows strongly coloured things on black, and next to nothing white, grey or pale."""
    sample = image[::8, ::8]
    strongest, pale = sample.max(axis=2), weakest(sample)
    lit = strongest >= 24
    return bool(0 < lit.mean() < 0.7 and (pale > 60).mean() < 0.03 and np.median(pale[lit] / strongest[lit]) < 0.45)


def with_sheen(image: Array, specular: Array) -> Array:
    """`specular` (h×w×3 levels), raised to the white glare that the colours of uint8 `image` show."""
    soft = cv2.blur(image, (3, 3))
    pale = weakest(soft)
    floor = _floors(soft - pale[..., None], pale)
    chroma = cv2.transform(soft, np.full((1, 3), 1 / 3)) - pale.astype(np.float32)
    vivid = ((chroma / (chroma + floor + 1) - 0.1) / 0.2).clip(0, 1)
    sheen = (weakest(image) - floor - _NOISE) * vivid
    return np.asarray(specular + (sheen - weakest(specular)).clip(0)[..., None])


@kernel
def _floors(chroma: Array, pale: Array) -> Array:
    """The weakest channel of the bare surface: the mean of the less pale half of the matches. 255 where unknown."""
    floors = np.full(pale.shape, 255, np.float32)
    matches = np.empty(len(_NEIGHBOURS), np.float32)
    for row, column in np.ndindex(pale.shape):
        count = _match(chroma, pale, row, column, matches)
        if count >= _FEWEST_MATCHES:
            mean, total, lower = matches[:count].mean(), 0.0, 0
            for match in matches[:count]:
                if match <= mean + 0.01:
                    total, lower = total + match, lower + 1
            floors[row, column] = total / lower
    return floors


@kernel
def _match(chroma: Array, pale: Array, row: int, column: int, matches: Array) -> int:
    """Put the weakest channels of the neighbours of like chroma, under this pixel's shading, in `matches`."""
    red, green, blue = float(chroma[row, column, 0]), float(chroma[row, column, 1]), float(chroma[row, column, 2])
    size, count = red + green + blue, 0
    if size < _LEAST_CHROMA:
        return 0
    for index in range(len(_NEIGHBOURS)):
        y, x = row + _NEIGHBOURS[index, 0], column + _NEIGHBOURS[index, 1]
        if 0 <= y < pale.shape[0] and 0 <= x < pale.shape[1]:
            r, g, b = float(chroma[y, x, 0]), float(chroma[y, x, 1]), float(chroma[y, x, 2])
            if abs(r - red) + abs(g - green) + abs(b - blue) < 0.3 * size + _NOISE:
                matches[count] = pale[y, x] * size / (r + g + b)
                count += 1
    return count
