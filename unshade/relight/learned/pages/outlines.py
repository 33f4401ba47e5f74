"""The sharp edges that remain once print is erased, and the boxes that they enclose. A shadow's edge is soft."""

import cv2
import numpy as np

from unshade.ops.arrays import Array
from unshade.ops.filters import grow, pieces, square
from unshade.relight.learned.pages.printing import erased
from unshade.working_copy import WorkingCopy

_GAP = 3
"""Half the widest gap in a box's outline."""
_BLURRED = 0.5
"""The sharpness of a faint box in a photo that is slightly out of focus."""


def sharpness(photo: WorkingCopy) -> Array:
    """At half the working size: over 1 on the edges that surely are printed, and less on a penumbra."""
    height, width = photo.shape
    sharpest = np.zeros((height // 2, width // 2), np.float32)
    # The closer view tells a printed edge from a penumbra that crosses it. The smaller one finds it in a blurred photo.
    for view in (photo.image,) if photo.closer is None else (photo.image, photo.closer):
        scale = len(view) / height
        widened = cv2.dilate(_sharpness(erased(view, scale)), square(round(scale + 1)))
        sharpest = np.maximum(sharpest, cv2.resize(widened, sharpest.shape[::-1], interpolation=cv2.INTER_AREA))
    return sharpest


def areas(outlines: Array, reach: int) -> Array:
    """A label for each area that the outlines enclose, and 0 within `reach` of them, which closes their gaps."""
    return pieces(~grow(outlines, reach), connectivity=4)[1]


def _sharpness(blank: Array) -> Array:
    """How much a little blur changes the slope. A penumbra is blurred already."""
    fine = cv2.log(cv2.cvtColor(blank, cv2.COLOR_RGB2GRAY) + np.float32(100))
    coarse = cv2.GaussianBlur(fine, (7, 7), 1.2)
    return np.asarray(_slope(fine - coarse) / (0.004 + 0.23 * _slope(coarse)))


def _slope(field: Array) -> Array:
    return cv2.magnitude(cv2.Sobel(field, -1, 1, 0, scale=1 / 8), cv2.Sobel(field, -1, 0, 1, scale=1 / 8))


def at_border(labels: Array) -> Array:
    return np.concatenate([labels[0], labels[-1], labels[:, 0], labels[:, -1]])


def boxes(sharpness: Array, *views: Array) -> list[Array]:
    """The mask of each printed rectangle, by its outline or by its log colour in any of the `views`."""
    found = [grow(box, _GAP) for box in _rectangles(areas(sharpness > 1, _GAP), least_fill=0.7)]
    # Blur and dense print break an outline, but then the box still is evenly darker than what lies around it.
    nearby, widest = cv2.dilate(sharpness, square(5)), square(min(sharpness.shape) // 2 | 1)
    for view in views:
        darker = np.maximum.reduce(cv2.split(cv2.morphologyEx(view, cv2.MORPH_BLACKHAT, widest)))
        patches = cv2.morphologyEx((darker > 0.1).view(np.uint8), cv2.MORPH_OPEN, square(7)) > 0
        for box in _rectangles(pieces(patches)[1], least_fill=0.85):
            is_even = np.ptp(np.percentile(darker[box], (20, 80))) < 0.2
            is_sharp = np.percentile(nearby[box & grow(~box, 1)], 30) > _BLURRED
            if is_even and is_sharp and not any((box & other).any() for other in found):
                found.append(box)
    return found


def _rectangles(labels: Array, least_fill: float) -> list[Array]:
    """Those that lie clear of the photo's border. A shadow would come in from outside."""
    sizes = np.bincount(labels.ravel()) / labels.size
    found = []
    for label in np.setdiff1d(np.flatnonzero((sizes > 0.002) & (sizes < 0.4)), np.append(at_border(labels), 0)):
        (contour, *_), _ = cv2.findContours(
            (labels == label).view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE
        )
        sides = cv2.minAreaRect(contour)[1]
        if min(sides) >= 6 and cv2.contourArea(contour) > least_fill * sides[0] * sides[1]:
            found.append(cv2.fillConvexPoly(np.zeros_like(labels, np.uint8), cv2.convexHull(contour), (1,)) > 0)
    return found
