"""Refits the mask in intensity-saturation space from labelled highlights (§3.2)."""

import cv2
import numpy as np

from unshade import retinex
from unshade.despecular.wavefront import seeds
from unshade.ops.arrays import Array

OUTLIERS = 0.05


def brightest_points(image: Array, highlights: Array) -> Array:
    """n×2: intensity and saturation, under the luminance Retinex, of each highlight's brightest pixel."""
    intensity, saturation = seeds.intensity_saturation(retinex.luminance(image))
    peaks = seeds.peaks(highlights, intensity)
    return np.stack([intensity.ravel()[peaks], saturation.ravel()[peaks]], axis=1)


def enclose(points: Array) -> Array:
    """256×256 bool: the polygon around the points, after peeling off the outermost as strays.

    Pure white is always inside, since any highlight that is strong enough ends there.
    """
    kept = points.astype(np.int32)
    while len(kept) > (1 - OUTLIERS) * len(points):
        kept = np.delete(kept, cv2.convexHull(kept, returnPoints=False).ravel().astype(int), axis=0)
    outline = cv2.convexHull(np.vstack([kept, [[255, 0]]]).astype(np.int32))
    return cv2.fillConvexPoly(np.zeros((256, 256), np.uint8), outline, [1]).T.astype(bool)
