"""Decides which of the network's candidates are highlights."""

import cv2
import numpy as np

from unshade.despecular.glare.fields import weakest
from unshade.ops.arrays import Array
from unshade.ops.filters import local_range

_OUTLINE = 0.2
"""The chance at which a highlight ends."""

_GLOSSY_PIXELS = 150
"""A photo with this many pixels of sure glare shows glossy things, so its doubtful highlights are likely real too."""
_SURE, _LIKELY = 0.9, 0.3
_GLITTERING = 10
"""With this many sure highlights a photo shows something wet or beaded, and sharp glints are believed too."""
_HARD_STEP = 65
"""In levels across three pixels."""
_LEAST_GROUND = 0.015
"""The share of the photo that a colour must cover, perfectly evenly, to be a graphic's."""


def highlights(image: Array, chance: Array, certainty: float) -> Array:
    """h×w bool. A highlight is taken whole or not at all, by its likeliest pixel."""
    chance = chance * ~_on_flat_colour(image)
    patches = np.asarray(cv2.connectedComponents((chance > _OUTLINE).astype(np.uint8))[1], np.int32)
    if len(np.unique(patches[chance > _SURE])) < _GLITTERING:
        chance *= ~_hard_edged(image, patches)
    if np.count_nonzero(chance > _SURE) >= _GLOSSY_PIXELS and chance.max() > certainty:
        certainty = min(certainty, _LIKELY)
    return np.isin(patches, np.unique(patches[chance > max(certainty, _OUTLINE)]))


def _hard_edged(image: Array, patches: Array) -> Array:
    """Paint, labels and markers end abruptly. Glare mostly fades out."""
    square, inside = np.ones((3, 3), np.uint8), (patches > 0).astype(np.uint8)
    rims = inside > cv2.erode(inside, square)
    steps = local_range(weakest(image), 3)[rims]
    total, length = (np.bincount(patches[rims], weights, patches.max() + 1) for weights in (steps, None))
    return np.asarray((total > _HARD_STEP * length)[patches])


def _on_flat_colour(image: Array) -> Array:
    """Where a drawing's or a slide's even colour lies. With no shading there is no shape, and so no glare."""
    red, green, blue = (plane.astype(np.int16) for plane in cv2.split(image[::2, ::2] >> 4))
    colours = red << 8 | green << 4 | blue
    ripple = cv2.transform(local_range(image, 3), np.ones((1, 3)))
    # Black and white are even wherever a photo is clipped.
    even = (ripple[::2, ::2] == 0) & (red + green + blue > 9) & (colours != 0xFFF)
    grounds = np.bincount(colours[even], minlength=0x1000) > _LEAST_GROUND * colours.size
    nearby = cv2.blur(grounds[colours].astype(np.float32), (11, 11))
    return np.asarray(cv2.resize(nearby, image.shape[1::-1]) > 0.15)
