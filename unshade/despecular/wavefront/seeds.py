"""Where highlights may be: the pixels inside a mask in intensity-saturation space (§3.2).

The thesis's own mask cannot be recovered from its text, so it is refitted the same way: the brightest pixel of each
labelled highlight is plotted, and straight lines enclose them.
"""

from functools import cache
from pathlib import Path

import cv2
import numpy as np

from unshade.errors import RecipeError
from unshade.ops import svm
from unshade.ops.arrays import Array


def intensity_saturation(image: Array) -> tuple[Array, Array]:
    """(R+G+B)/3 and (max−min)/max of an h×w×3 uint8 image, both as uint8."""
    return cv2.transform(image, np.full((1, 3), 1 / 3)), cv2.cvtColor(image, cv2.COLOR_RGB2HSV)[..., 1]


@cache
def load_mask(path: Path) -> Array:
    """256×256 bool, indexed by intensity and then saturation."""
    mask = svm.load(path, {}, ["mask"])[1]["mask"]
    if mask.shape != (256, 256):
        raise RecipeError(f"{path} holds a mask of shape {mask.shape}, not 256×256")
    return mask.astype(bool)


def candidates(image: Array, mask: Array) -> Array:
    """h×w bool: the pixels whose intensity and saturation lie in `mask`."""
    return np.asarray(mask[intensity_saturation(image)])


def peaks(regions: Array, height: Array) -> Array:
    """The flat index of the highest pixel of each connected part of `regions` (h×w bool), highest first."""
    labels = cv2.connectedComponents(regions.astype(np.uint8))[1].ravel()
    inside = np.flatnonzero(labels)
    descending = inside[np.argsort(-height.ravel()[inside].astype(np.float32), kind="stable")]
    return np.asarray(descending[np.sort(np.unique(labels[descending], return_index=True)[1])])
