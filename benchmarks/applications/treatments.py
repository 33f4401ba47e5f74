"""What is done to a photo before each application sees it. Photos are H×W×3 or H×W, uint8."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import cv2
import numpy as np

import unshade
from unshade import retinex
from unshade.ops.arrays import Array

Treatment = Callable[[Array], Array]


def gamma(image: Array) -> Array:
    """Gamma 2, as in the thesis."""
    return np.asarray(np.sqrt(image / 255) * 255 + 0.5).astype(np.uint8)


def equalise(image: Array) -> Array:
    """Histogram equalisation of the luma."""
    if image.ndim == 2:
        return cv2.equalizeHist(image)
    planes = cv2.cvtColor(image, cv2.COLOR_RGB2YCrCb)
    planes[..., 0] = cv2.equalizeHist(planes[..., 0])
    return cv2.cvtColor(planes, cv2.COLOR_YCrCb2RGB)


def _preset(name: str, image: Array) -> Array:
    return unshade.process(image, name).image


TREATMENTS: dict[str, Treatment] = {
    "untreated": lambda image: image,
    "gamma": gamma,
    "equalised": equalise,
    "msrcr": retinex.colour_restoration,
    "luminance-retinex": retinex.luminance,
    "uniformity": retinex.uniformity,
    **{name: partial(_preset, name) for name in ("bhattacharyya", "guo", "default")},
}


def read(path: Path, flags: int = cv2.IMREAD_COLOR_RGB) -> Array:
    image = cv2.imread(str(path), flags)
    if image is None:
        raise SystemExit(f"cannot read {path}")
    return image
