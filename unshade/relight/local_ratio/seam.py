"""Takes out the outline that relighting leaves along a shadow's edge, and gives the edge its texture back.

A matte takes some of the surface's texture for shadow, and misses some of the penumbra. Once the photo is relit, both
faults show, and a small network tells them from the surface. It may change the gain only in and beside the penumbra.
"""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from unshade.models.runtime import padded, session, unshuffled
from unshade.ops.arrays import Array
from unshade.ops.filters import grow
from unshade.relight.local_ratio.draft import Draft

_MARGIN = 5
FROM_TINTS = np.array([[2, -1], [-1, -1], [-1, 2]], np.float32) / 6
"""From redness and blueness to red, green and blue."""
UNIT = 0.1
"""Of the network's answer, as a log gain."""


def mend(gain: Array, draft: Draft, model: Path) -> None:
    """Correct the draft's log `gain` in place. The network gives four depths and two tints for each 2×2 block."""
    (answer,) = session(model).run(None, {"draft": network_input(gain, draft)[None]})
    inside = np.s_[: gain.shape[1], : gain.shape[2]]
    depth, reach = unshuffled(answer[0, :4])[inside], band(draft) * np.float32(UNIT)
    for plane, hue, (red, blue) in zip(gain, hues(draft), FROM_TINTS, strict=True):
        tint = cv2.resize(red * answer[0, 4] + blue * answer[0, 5], None, fx=2, fy=2)[inside]
        plane += (hue * depth + tint) * reach


def network_input(gain: Array, draft: Draft) -> Array:
    """8×H×W uint8, in which 128 is nought and the ends are −1 and 1."""
    levels = (cv2.addWeighted(plane, 127.5, plane, 0, 128, dtype=cv2.CV_8U) for plane in _planes(gain, draft))
    return np.stack([padded(plane) for plane in levels])


def band(draft: Draft) -> Array:
    """1 in the penumbra, fading to 0 beside it."""
    near = grow(draft.cover > 0.03, _MARGIN) & grow(draft.cover < 0.97, _MARGIN)
    return cv2.blur(near.astype(np.float32), (5, 5))


def hues(draft: Draft) -> Iterator[Array]:
    """The colour of the light that is missing, channel by channel, with a mean of 1."""
    lacking = draft.ratio + np.float32(0.05)
    return map(draft.enlarged, lacking / lacking.mean(axis=0))


def _planes(gain: Array, draft: Draft) -> Iterator[Array]:
    """The relit photo's brightness, redness and blueness against their surroundings, and then what relit it."""

    def surroundings(plane: Array) -> Array:
        return draft.enlarged(cv2.blur(plane[::4, ::4], (9, 9)))

    red, green, blue = (np.log(colour) + plane for colour, plane in zip(draft.colours, gain, strict=True))
    brightness = (red + green + blue) * np.float32(1 / 3)
    yield brightness - (level := surroundings(brightness))
    for channel in (red, blue):
        tint = 2 * (channel - green)
        yield tint - surroundings(tint)
    yield level * np.float32(0.5) - 2
    yield gain.mean(axis=0) - 1
    yield 2 * draft.cover - 1
    yield draft.enlarged(draft.ratio.mean(axis=0) - 1)
    yield draft.enlarged(draft.one_material)
