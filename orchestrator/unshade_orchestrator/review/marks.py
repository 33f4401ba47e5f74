"""Turns strokes into the pixels of the working copy that they mean."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from unshade.ops.arrays import Array
from unshade.ops.filters import pieces, square
from unshade_orchestrator.review.edits import Stroke

_ALIKE = 0.22
"""How far the logarithm of a channel may be from the clicked pixel's. Even a faint shadow's step is larger."""


class Marks(NamedTuple):
    """h×w bool. A later stroke overrules an earlier one, so no pixel has both."""

    shadow: Array
    leave: Array


def marked(strokes: Sequence[Stroke], image: Array, detected: Array) -> Marks:
    shadow, leave = np.zeros_like(detected), np.zeros_like(detected)
    height, width = detected.shape
    for stroke in strokes:
        points = np.minimum(np.array(stroke.points) * (width, height), (width - 1, height - 1)).astype(np.int32)
        if stroke.radius:
            region = _brushed(points, stroke.radius * max(height, width), detected.shape)
        else:
            region = _clicked(int(points[0, 0]), int(points[0, 1]), image, (detected | shadow) & ~leave)
        shadow[region], leave[region] = stroke.mark == "shadow", stroke.mark == "leave"
    return Marks(shadow, leave)


def _brushed(points: Array, radius: float, shape: tuple[int, ...]) -> Array:
    line = np.concatenate([points[:1], points])  # a single point draws nothing
    return cv2.polylines(np.zeros(shape, np.uint8), [line], False, (1,), max(round(2 * radius), 1)) > 0


def _clicked(x: int, y: int, image: Array, mask: Array) -> Array:
    """The shadow at that point, or where there is none, the patch of one colour."""
    if not mask[y, x]:
        logs = np.log(cv2.medianBlur(image, 5) + np.float32(10))
        alike = (np.abs(logs - logs[y, x]).max(axis=2) < _ALIKE).view(np.uint8)
        # Opening keeps the patch from leaking along thin lines, and closing takes in its speckles.
        mask = cv2.morphologyEx(cv2.morphologyEx(alike, cv2.MORPH_OPEN, square(3)), cv2.MORPH_CLOSE, square(3)) > 0
        mask[y, x] = True
    labels = pieces(mask)[1]
    return np.asarray(labels == labels[y, x])
