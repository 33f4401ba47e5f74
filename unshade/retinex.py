"""The Retinexes of Bhattacharyya (2004), chapter 2: each pixel against its Gaussian surround, R = log I − log(F * I).

Every function takes an H×W×3 or H×W array of uint8 or uint16 and returns the same. They work on the whole array at
once, with scales in its own pixels. For large photos use the `retinex` method of a recipe, which works in strips.

Chosen here, where the thesis is silent:
- The surround is exp(−r²/c²) with unit sum, so σ = c/√2, mirrored at the photo's border.
- For display, R is stretched from its 1st percentile to its 99.9th, which leaves highlights their peaks.
- The luminance Retinex raises a pixel only until one channel is full, since clipping would change its chromaticity.
- Colour restoration is the usual factor log(125 · channel / (R+G+B)), scaled to 1 on grey. It follows the stretch:
  R itself is 0 in the uniform areas that need their colour back, and no factor would change that.
- The edge map counts its grey levels over one fixed range of R̂, so that an edge means the same in every photo.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Self

import cv2
import numpy as np

from unshade.errors import PhotoError
from unshade.ops.arrays import Array
from unshade.settings.bhattacharyya import Variant

SCALES = (15.0, 80.0, 250.0)
OWN_SCALES = {"single-scale": (80.0,), "uniformity": (2.0,), "edges": (2.0,)}
BLACK = 2 / 255
"""Added before every logarithm, so that noise in black does not count as contrast."""
LEAST_SPAN = 1.0
"""The least range of R that fills the display, or the noise of a blank wall would be stretched from black to white."""
EDGE_RANGE = (-2.5, 2.5)
"""The values of R̂ that are grey levels 0 and 255 to the edge map."""


def single_scale(image: Array, *, scale: float = 80) -> Array:
    """Each channel against one surround (§2.2). Uniform colours turn grey."""
    return _whole(image, "single-scale", (scale,))


def multi_scale(image: Array, *, scales: Sequence[float] = SCALES) -> Array:
    """The mean of several single-scale Retinexes (§2.2)."""
    return _whole(image, "multi-scale", scales)


def colour_restoration(image: Array, *, scales: Sequence[float] = SCALES) -> Array:
    """The multi-scale Retinex with colour restoration, or MSRCR (§2.4)."""
    return _whole(image, "colour-restoration", scales)


def luminance(image: Array, *, scales: Sequence[float] = SCALES) -> Array:
    """The multi-scale Retinex of (R+G+B)/3 alone, which keeps every pixel's chromaticity (§2.5)."""
    return _whole(image, "luminance", scales)


def uniformity(image: Array, *, scale: float = 2) -> Array:
    """R̂, the grey Retinex with a tiny surround, in which only sharp edges remain (§2.7)."""
    return _whole(image, "uniformity", (scale,))


def edges(image: Array, *, scale: float = 2, band: int = 3) -> Array:
    """R̂ thresholded (§2.7): white within `band` grey levels of its histogram's peak, black on material boundaries."""
    return _whole(image, "edges", (scale,), band)


@dataclass(frozen=True)
class Retinex:
    """A Retinex fitted to one photo. It can be fitted to a small copy, and render the photo piece by piece."""

    variant: Variant
    low: float
    high: float
    """The values of R that become black and white, or between which the edge map is white."""

    @classmethod
    def fit(
        cls, values: Array, surround: Array, variant: Variant, *, band: int = 3, valid: Array | None = None
    ) -> Self:
        """`values` is h×w×channels float32 from 0 to 1, and `surround` its `log_surround`."""
        response = _response(values, surround, variant)
        if valid is not None and valid.any():
            response = response[valid]
        return cls(variant, *(_around_peak(response, band) if variant == "edges" else _display_range(response)))

    def render(self, values: Array, surround: Array) -> Array:
        """The Retinex image of `values`, from 0 to 1 and of the same shape."""
        response = _response(values, surround, self.variant)
        if self.variant == "edges":
            shown = ((response >= self.low) & (response <= self.high)).astype(np.float32)
        else:
            shown = np.clip((response - self.low) / (self.high - self.low), 0, 1)
        if self.variant == "luminance":
            colour = _unit_colour(values)
            return np.asarray(colour * np.minimum(shown, 1 / _brightest(colour)))
        if self.variant == "colour-restoration":
            restoration = np.log(125 / 3 * _unit_colour(values + np.float32(BLACK))) / np.float32(np.log(125 / 3))
            return np.asarray(np.clip(shown * restoration, 0, 1))
        return np.broadcast_to(shown, values.shape)


def log_surround(values: Array, variant: Variant, scales: Sequence[float] | None = None) -> Array:
    """The mean over the scales of log(F * I): one plane, or one a channel where the variant treats them apart."""
    scales = OWN_SCALES.get(variant, SCALES) if scales is None else scales
    if not len(scales) or min(scales) <= 0:
        raise ValueError(f"a Retinex needs scales above 0, not {scales}")
    planes = _planes(values, variant)
    return np.asarray(sum(np.log(_blur(planes, scale / 2**0.5) + BLACK) for scale in scales) / len(scales))


def intensity(values: Array) -> Array:
    """(R+G+B)/3 of float32 h×w×channels, as h×w×1."""
    return values if values.shape[2] == 1 else cv2.transform(values, np.full((1, 3), 1 / 3))[..., None]


def _whole(image: Array, variant: Variant, scales: Sequence[float], band: int = 3) -> Array:
    if image.dtype not in (np.uint8, np.uint16) or image.ndim < 2 or image.shape[2:] not in ((), (1,), (3,)):
        raise PhotoError(f"expected an H×W×3 or H×W array of uint8 or uint16, not {image.shape} {image.dtype}")
    if not image.size:
        raise PhotoError("the photo has no pixels")
    full = np.iinfo(image.dtype).max
    values = np.atleast_3d(image) * np.float32(1 / full)
    surround = log_surround(values, variant, scales)
    shown = Retinex.fit(values, surround, variant, band=band).render(values, surround)
    return np.asarray(shown * full + 0.5).astype(image.dtype).reshape(image.shape)


def _planes(values: Array, variant: Variant) -> Array:
    return intensity(values) if variant in ("luminance", "uniformity", "edges") else values


def _response(values: Array, surround: Array, variant: Variant) -> Array:
    return np.asarray(np.log(_planes(values, variant) + np.float32(BLACK)) - surround)


def _blur(planes: Array, sigma: float) -> Array:
    """A wide Gaussian is taken on a shrunken copy, where it costs next to nothing."""
    height, width = planes.shape[:2]
    factor = max(1.0, sigma / 4)
    size = max(1, round(width / factor)), max(1, round(height / factor))
    small = cv2.resize(planes, size, interpolation=cv2.INTER_AREA)
    across, down = sigma * size[0] / width, sigma * size[1] / height
    small = cv2.GaussianBlur(small, (0, 0), sigmaX=across, sigmaY=down, borderType=cv2.BORDER_REFLECT)
    return cv2.resize(small, (width, height)).reshape(planes.shape)


def _display_range(response: Array) -> tuple[float, float]:
    low, high = map(float, np.percentile(response, (1, 99.9)))
    margin = max(0.0, LEAST_SPAN - (high - low)) / 2
    return low - margin, high + margin


def _around_peak(response: Array, band: int) -> tuple[float, float]:
    """The values of R̂ within `band` grey levels of its commonest."""
    low, high = EDGE_RANGE
    level = (high - low) / 255
    peak = int(np.histogram(response, 256, (low - level / 2, high + level / 2))[0].argmax())
    return low + (peak - band - 0.5) * level, low + (peak + band + 0.5) * level


def _unit_colour(values: Array) -> Array:
    """Each pixel scaled to an intensity of 1. What lies below `BLACK` has no chromaticity, and counts as grey."""
    colour = np.maximum(values, np.float32(BLACK))
    return np.asarray(colour / intensity(colour))


def _brightest(values: Array) -> Array:
    # Several times faster than max(axis=2).
    return np.asarray(reduce(np.maximum, np.moveaxis(values, 2, 0)))[..., None]
