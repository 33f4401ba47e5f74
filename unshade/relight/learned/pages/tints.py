"""Finds evenly tinted boxes by their four straight sides.

In logarithms, a tint makes the same step all round its box, whatever shadows cross it.
"""

from collections.abc import Iterator

import cv2
import numpy as np

from unshade.ops.arrays import Array
from unshade.ops.filters import grow, mean_channel, spread

FAINTEST, _DARKEST = 0.05, 0.8
"""A darker box is mostly a picture, and does not pass for shaded paper anyway."""
_MOST_SEGMENTS, _SHORTEST, _MOST_CANDIDATES = 80, 14, 2000
_SLACK = 6
"""In pixels: how far a segment may run past a corner."""
_LEAST_SEEN = 0.1
"""The share of a side that its segment must cover."""
_SIDE_SAMPLES = np.linspace(0.05, 0.95, 24, dtype=np.float32)
_NEAR, _FAR = 2.5, 6
"""The step is measured at these distances from a side. A printed edge has all of it within the first."""
_RIM = 3


def without_boxes(seen: Array) -> tuple[Array, Array]:
    """The log colours `seen` with the boxes' tints taken off, and the mask of the boxes' rims."""
    plain, taken, rims = seen.copy(), np.zeros(seen.shape[:2], bool), np.zeros(seen.shape[:2], bool)
    for corners, tint in _even_boxes(seen, _quadrilaterals(_segments(seen))):
        box = cv2.fillConvexPoly(np.zeros(taken.shape, np.uint8), corners.round().astype(np.int32), (1,)) > 0
        if (box & taken).sum() < 0.2 * box.sum():
            plain[box & ~taken] += tint
            taken |= box
            rims |= grow(box, _RIM) & grow(~box, _RIM)
    if rims.any():
        plain[rims] = spread(plain, (~rims).astype(np.float32), enough=0.01)[rims]
    return plain, rims


def _segments(seen: Array) -> Array:
    """n×2×2: the start and end of the longest straight edges. Each has its darker side on the same hand."""
    brightness = mean_channel(seen)
    detail = brightness - cv2.blur(brightness, (15, 15))  # A penumbra's slope would hide an edge within it.
    found = cv2.createLineSegmentDetector(quant=1).detect((128 + 120 * detail).clip(0, 255).astype(np.uint8))[0]
    segments = np.zeros((0, 2, 2), np.float32) if found is None else found.reshape(-1, 2, 2)
    lengths = np.linalg.norm(segments[:, 1] - segments[:, 0], axis=1)
    return segments[np.argsort(-lengths)[: min(_MOST_SEGMENTS, np.count_nonzero(lengths > _SHORTEST))]]


def _quadrilaterals(segments: Array) -> Array:
    """n×4×2: the corners wherever four segments go round a dark area at about right angles."""
    starts, spans = segments[:, 0], segments[:, 1] - segments[:, 0]
    lengths = np.linalg.norm(spans, axis=1)
    ways = spans / lengths[:, None]
    turn = _cross(ways[:, None], ways[None])
    is_turn = turn > 0.93
    gaps, turn = starts[None] - starts[:, None], np.where(is_turn, turn, 1)
    # How far along segment i, and along segment j, their lines meet.
    ahead, behind = _cross(gaps, ways[None]) / turn, _cross(gaps, ways[:, None]) / turn
    follows = is_turn & (ahead > lengths[:, None] - _SLACK) & (behind < _SLACK)
    side = ahead[None] - behind[:, :, None]  # Of segment j, between i and k.
    spans_side = follows[:, :, None] & follows[None] & (_LEAST_SEEN * side < lengths[:, None])
    a, b, c = np.nonzero(spans_side)
    triple, d = np.nonzero(spans_side[b, c] & spans_side[c, :, a] & spans_side[:, a, b].T)
    sides = np.column_stack([a[triple], b[triple], c[triple], d])
    sides = sides[sides.argmin(axis=1) == 0][:_MOST_CANDIDATES]
    return np.asarray(starts[sides] + ways[sides] * ahead[sides, np.roll(sides, -1, axis=1)][..., None])


def _even_boxes(seen: Array, corners: Array) -> Iterator[tuple[Array, Array]]:
    """The corners and tint of those that have one sharp step all round, the best first."""
    if not len(corners):
        return
    sides = np.roll(corners, -1, axis=1) - corners
    outwards = np.dstack([sides[..., 1], -sides[..., 0]]) / (np.linalg.norm(sides, axis=2, keepdims=True) + 1e-6)
    places = corners[:, :, None] + sides[:, :, None] * _SIDE_SAMPLES[:, None]

    def at(distance: float) -> Array:
        shifted = (places + distance * outwards[:, :, None]).reshape(len(corners), -1, 2)
        return cv2.remap(seen, shifted, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)

    near, far = (at(each) - at(-each) for each in (_NEAR, _FAR))
    tints = np.median(near, axis=1)
    depth = tints.mean(axis=1, keepdims=True)
    is_even = np.abs(mean_channel(near) - depth) < 0.02 + 0.2 * depth
    shares = np.sort(is_even.reshape(len(corners), 4, -1).mean(axis=2), axis=1)
    is_sharp = np.median(mean_channel(far), axis=1) < 1.3 * depth[:, 0]
    is_tint = (depth[:, 0] > FAINTEST) & (depth[:, 0] < _DARKEST)
    is_box = is_tint & is_sharp & (shares[:, 1] > 0.5) & (shares.mean(axis=1) > 0.65)
    for index in np.argsort(-shares.mean(axis=1)):
        if is_box[index]:
            yield corners[index], tints[index]


def _cross(one: Array, other: Array) -> Array:
    return np.asarray(one[..., 0] * other[..., 1] - one[..., 1] * other[..., 0])
