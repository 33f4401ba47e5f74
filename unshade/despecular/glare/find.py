"""Turns the network's log odds into a belief in each highlight. Every step is continuous, so noise changes little."""

import cv2
import numpy as np

from unshade.despecular.glare.fields import weakest
from unshade.ops.arrays import Array
from unshade.ops.filters import ramp, square

_RISE = 1.0
"""The log odds over which belief goes from none to full."""
_DISCOUNT = 4.0
"""A sure highlight shows that things in the photo are glossy, so the others need this much less in log odds."""
_OUTLINE = -2.4, -1.2
"""The log odds between which a highlight ends."""
_LONGEST = 16
"""How many pixels belief spreads from a highlight's likely part."""
_STRONG = 40, 80
"""Levels of glare that hide what lies under them."""
_PALE = 135, 195
"""The weakest channel of what may be a white thing."""
_MASSIVE = 2, 25
"""Mean levels of such glare in a neighbourhood: of a glint, and of a broad highlight."""
_NEEDED = -1.4, 1.0
"""The log odds over the bar that those two need."""
_LITTLE = 0.02
_SUSPECTED = -4.5, -3.0
"""In log odds."""
_SKIRTS = 5, 31
"""How many pixels faint glare reaches around a small highlight, and around a large one."""


def belief(log_odds: Array, evidence: Array, bar: float, valid: Array | None = None) -> Array:
    """h×w float32, 0 to 1. A highlight is believed as a whole, by how far its best `evidence` is over the `bar`."""
    if valid is not None:
        log_odds, evidence = (np.where(valid, each, np.float32(-100)) for each in (log_odds, evidence))
    glossy = ramp(evidence.max(), bar, bar + _RISE)
    believed = ramp(evidence + _DISCOUNT * glossy, bar, bar + _RISE)
    inside = ramp(log_odds, *_OUTLINE)
    for _ in range(_LONGEST):
        believed = cv2.min(cv2.dilate(believed, square(3)), inside)
    return np.asarray(np.minimum(believed, glossy))


def proof(image: Array, evidence: Array, amount: Array, bar: float) -> Array:
    """h×w float32, 0 to 1: whether the evidence is enough for taking off `amount` levels. More takes more.

    Print, seeds and sunlit clouds pass for doubtful glare, and painting them out would destroy them.
    """
    strong = amount * ramp(amount, *_STRONG) * ramp(weakest(image), *_PALE)
    needed = bar + _NEEDED[0] + (_NEEDED[1] - _NEEDED[0]) * ramp(cv2.blur(strong, (31, 31)), *_MASSIVE)
    margin = patch_mean(evidence - needed, strong, side=15, otherwise=_RISE)
    return patch_mean(ramp(margin, 0, _RISE), strong, side=15, otherwise=1)


def patch_mean(values: Array, weight: Array, *, side: int, otherwise: float) -> Array:
    """The weighted mean in a soft patch around each pixel. It goes over to `otherwise` where weight runs out."""
    total, weights = (cv2.GaussianBlur(each, (0, 0), side / 4) for each in (values * weight, weight))
    return np.asarray((total + _LITTLE * otherwise) / (weights + _LITTLE))


def skirt(believed: Array, log_odds: Array) -> Array:
    """0 to 1: where faint glare may lie: around highlights, and in a glossy photo wherever the network suspects it."""
    narrow, wide = (cv2.blur(cv2.blur(believed, (side, side)), (side, side)) for side in _SKIRTS)
    strongest_nearby = cv2.dilate(believed, square(2 * _SKIRTS[1] - 1))
    around = np.minimum(ramp(np.maximum(narrow, 2 * wide), 0.008, 0.09), strongest_nearby)
    return np.asarray(np.maximum(around, believed.max() * ramp(cv2.dilate(log_odds, square(5)), *_SUSPECTED)))
