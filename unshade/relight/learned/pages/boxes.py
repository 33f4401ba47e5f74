"""Finds tinted boxes and pictures by their four straight sides.

In logarithms, a tint makes the same step all round its box, whatever shadows cross it.
"""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import cv2
import numpy as np

from unshade.ops.arrays import Array
from unshade.ops.filters import grow, local_range, mean_channel, spread

FAINTEST, _DARKEST = 0.05, 0.8
"""A darker box is mostly a picture, and does not pass for shaded paper anyway."""
_MOST_SEGMENTS, _MOST_CANDIDATES, _MOST_TRIED = 80, 2000, 100
_SHORTEST = 14
_SLACK = 6
"""In pixels: how far a segment may run past a corner."""
_LEAST_SEEN = 0.1
"""The share of a side that its segment must cover."""
_SIDE_SAMPLES = np.linspace(0.05, 0.95, 24, dtype=np.float32)
_NEAR, _FAR = 2.5, 6
"""The step is measured at these distances from a side. A printed edge has all of it within the first."""
_RIM = 3
_BUSY = 0.08
"""The local range of log brightness that tells a picture from a shadow with straight sides."""


class Boxes(NamedTuple):
    untinted: Array
    """The log colours with the boxes' tints taken off."""
    rims: Array
    """bool: around the tinted boxes."""
    pictures: Array
    """bool. Their pale parts would pass for paper."""


def find(seen: Array) -> Boxes:
    untinted, brightness = seen.copy(), mean_channel(seen)
    tinted, rims, pictures = np.zeros((3, *brightness.shape), bool)
    for corners, tint in islice(_printed(seen, _quadrilaterals(_segments(brightness))), _MOST_TRIED):
        box = cv2.fillConvexPoly(np.zeros(rims.shape, np.uint8), corners.round().astype(np.int32), (1,)) > 0
        if (box & (tinted | pictures)).sum() > 0.2 * box.sum():
            continue
        if tint is not None:
            untinted[box & ~tinted] += tint
            tinted |= box
            rims |= grow(box, _RIM) & grow(~box, _RIM)
        elif np.median(local_range(brightness, 9)[box]) > _BUSY:
            pictures |= box
    if rims.any():
        untinted[rims] = spread(untinted, (~rims).astype(np.float32), enough=0.01)[rims]
    return Boxes(untinted, rims, pictures)


def _segments(brightness: Array) -> Array:
    """n×2×2: the start and end of the longest straight edges. Each has its darker side on the same hand."""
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


def _printed(seen: Array, corners: Array) -> Iterator[tuple[Array, Array | None]]:
    """The corners of those that have a sharp step all round, the best first, and their tint if that step is even."""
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
    for index in sorted(np.flatnonzero(is_box), key=lambda each: -shares[each].mean()):
        yield corners[index], tints[index]
    darker = (mean_channel(near) > 2 * FAINTEST).reshape(len(corners), 4, -1).mean(axis=2).min(axis=1)
    for index in sorted(np.flatnonzero(is_sharp & ~is_box & (darker > 0.7)), key=lambda each: -darker[each]):
        yield corners[index], None


def _cross(one: Array, other: Array) -> Array:
    return np.asarray(one[..., 0] * other[..., 1] - one[..., 1] * other[..., 0])
