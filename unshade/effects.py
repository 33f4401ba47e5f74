"""Effects from a photo's shadow matte and light ratio (Guo, Dai and Hoiem, 2012, section 5.3).

In the paper's model a pixel is (k·r + 1) times what ambient light alone would show, where k is the share of direct
light that reaches it, 1 − matte, and r is the ratio of direct to ambient light. Photos are upright H×W×3 or grey H×W
arrays of uint8 or uint16, and are not changed.
"""

from collections.abc import Callable

import cv2
import numpy as np

from unshade.errors import PhotoError
from unshade.ops.arrays import Array
from unshade.pipeline import Result

_STRIP_PIXELS = 1 << 16


def shafts(result: Result) -> Array:
    """H×W float32: the share of direct light at each pixel, so 1 inside a shaft of light and 0 in the shade."""
    if not result.mask.any():
        raise PhotoError("no shadow was found, so nothing tells a shaft of light from its surroundings: give a mask")
    return 1 - result.matte


def shade(photo: Array, result: Result) -> Array:
    """The `photo` that gave `result`, with its direct light taken away: photo / (k·r + 1)."""
    if photo.shape[:2] != result.matte.shape:
        raise PhotoError("the result was made from a photo of another size")
    return _multiplied(photo, result.matte, _ratios(result, photo), lambda lit, ratio: 1 / (lit * ratio + 1))


def carry(result: Result, onto: Array) -> Array:
    """The photo `onto` under the shadow that `result` found: onto · (k·r + 1) / (r + 1).

    The shadow keeps its shape. It is scaled to cover the photo, and centred.
    """
    matte = _covering(result.matte, onto.shape[:2])
    return _multiplied(onto, matte, _ratios(result, onto), lambda lit, ratio: (lit * ratio + 1) / (ratio + 1))


def _ratios(result: Result, photo: Array) -> list[float]:
    """One light ratio for each of the photo's channels."""
    if photo.dtype not in (np.uint8, np.uint16) or photo.ndim < 2 or photo.shape[2:] not in ((), (1,), (3,)):
        raise PhotoError(f"expected an H×W×3 or H×W array of uint8 or uint16, not {photo.shape} {photo.dtype}")
    if result.ratio is None:
        raise PhotoError("no shadow was found whose light could be measured: give a mask, or try another preset")
    return result.ratio if photo.shape[2:] == (3,) else [float(np.mean(result.ratio))]


def _multiplied(photo: Array, matte: Array, ratios: list[float], factor: Callable[[Array, float], Array]) -> Array:
    """By the `factor` of k and r, in strips whose floats stay in the cache."""
    product, rows = np.array(np.atleast_3d(photo)), max(1, _STRIP_PIXELS // photo.shape[1])
    for top in range(0, len(photo), rows):
        strip, lit = product[top : top + rows], 1 - matte[top : top + rows]
        for channel, ratio in enumerate(ratios):
            strip[..., channel] = np.minimum(strip[..., channel] * factor(lit, ratio) + 0.5, np.iinfo(photo.dtype).max)
    return product.reshape(photo.shape)


def _covering(matte: Array, shape: tuple[int, ...]) -> Array:
    scale = min(have / want for have, want in zip(matte.shape, shape, strict=True))
    height, width = (max(1, round(side * scale)) for side in shape)
    top, left = (matte.shape[0] - height) // 2, (matte.shape[1] - width) // 2
    middle = matte[top : top + height, left : left + width]
    return cv2.resize(middle, shape[::-1], interpolation=cv2.INTER_AREA if scale > 1 else cv2.INTER_LINEAR)
