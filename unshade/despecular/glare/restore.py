"""Restores the surface under glare, in the colours around it, and says how far to trust the result."""

from dataclasses import dataclass

import cv2
import numpy as np

from unshade.despecular.glare.fields import strongest, weakest
from unshade.despecular.glare.find import patch_mean
from unshade.despecular.glare.surroundings import Surroundings
from unshade.ops.arrays import Array
from unshade.ops.filters import mean_channel, ramp, scaled, square

_FAINT = 10, 25
"""Levels of glare. Under the first, plain subtraction cannot go far wrong."""
_LAMP_TINT = 0.6
"""How far a subtraction may miss the surface's colour, as a share of the glare, since the lamp's colour is a guess."""
_BURNT = 65, 135
"""Levels of glare over which a fill takes the place of the subtraction."""
_MISFIT = 10, 30
"""Levels by which a restored colour that matches nothing around it loses its trust."""
_PATCH = 25
"""Trust is averaged over about this many pixels, so that a highlight is not removed in shreds."""


@dataclass(frozen=True)
class Restored:
    surface: Array
    """h×w×3 float32 levels, none above the photo's."""
    trust: Array
    """h×w float32, 0 to 1: how well the surroundings bear the surface out."""


def restore(image: Array, specular: Array, inside: Array) -> Restored:
    """uint8 `image` less its `specular` part. `inside` is 0 to 1, and 1 within the outline of a highlight."""
    surface, amount = np.maximum(image - specular, 0), mean_channel(specular)
    burnt = _burnt(image, amount, inside)
    strong = np.maximum(ramp(amount, *_FAINT), burnt)
    places = np.argwhere(strong > 0)
    at = places[:, 0], places[:, 1]
    around = Surroundings.of(image, surface, (amount < _FAINT[1]) & (burnt < 0.25), places)
    tinted, misfit = _towards_hue(surface[at], around.colour, _LAMP_TINT * amount[at] * strong[at])
    surface[at] = tinted + burnt[at][:, None] * (around.colour - tinted)
    support = np.ones_like(amount)
    fits = 1 - (1 - burnt[at]) * ramp(misfit, *_MISFIT)
    enclosed = 1 - burnt[at] * (1 - ramp(around.enclosure, 0.4, 0.8))
    support[at] = fits * enclosed * _vivid(around.colour)
    surface += scaled(cv2.blur(surface, (3, 3)) - surface, burnt)
    return Restored(np.minimum(surface, image), patch_mean(support, strong * (amount + 1), side=_PATCH, otherwise=1))


def _burnt(image: Array, amount: Array, inside: Array) -> Array:
    """0 to 1: distrust of the subtraction. Its error grows with the glare, and a clipped pixel holds nothing."""
    one_clipped = ramp(strongest(image), 230, 250) * ramp(amount, 30, 80)
    burnt = np.maximum.reduce([ramp(amount, *_BURNT), ramp(weakest(image), 215, 245), one_clipped]) * inside
    # JPEG and sharpening leave a rim of false colour around a strong highlight.
    return np.asarray(np.maximum(burnt, cv2.blur(cv2.dilate(burnt, square(3)), (3, 3))))


def _towards_hue(colours: Array, wanted: Array, most: Array) -> tuple[Array, Array]:
    """N×3 `colours` moved up to `most` levels towards a lighter or darker `wanted`, and the levels still to go."""
    shading = (colours * wanted).sum(axis=1) / ((wanted**2).sum(axis=1) + 1)
    gap = shading[:, None] * wanted - colours
    distance = np.linalg.norm(gap, axis=1)
    moved = np.minimum(distance, most)
    return colours + gap * (moved / (distance + 1e-3))[:, None], distance - moved


def _vivid(colours: Array) -> Array:
    """0 to 1. On white, grey and black, nothing in its colour tells glare from a white thing or a light."""
    return ramp(np.ptp(colours, axis=1) / (colours.max(axis=1) + 15), 0.1, 0.25)
