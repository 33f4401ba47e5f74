"""Evens out the light on a photographed page, by the paper between the print.

Closing the picture removes print, however faint, and leaves paper, pictures and tinted boxes. The predicted gain tells
them apart: paper is what looks like the rest of the paper once the prediction is applied. Only paper shows the light.
"""

import cv2
import numpy as np

from unshade.ops.arrays import Array
from unshade.ops.filters import halve, local_range, mean_channel, ramp, resize_like, scaled, spread, square

_THICKEST_PRINT = 11
_WHITEST = 235
"""Paper is not lifted past this level on a prediction."""
_DEEP = 0.7
"""A shadow that is deeper, in log units, has an edge: the paper outside it is in full light."""
_EVEN = 0.06
"""A page whose light varies less, in log units, is left alone."""
_FALLOFF_KEPT = 0.6
"""How much stays of the lamp's gentle slope across the page, which is no shadow."""


def relight(image: Array, predicted_log_gain: Array, shadow: Array) -> tuple[Array, float] | None:
    """The log gain and the share of the photo that is paper, unless the page is evenly lit."""
    blank = cv2.morphologyEx(cv2.GaussianBlur(image, (3, 3), 0.6), cv2.MORPH_CLOSE, square(_THICKEST_PRINT))
    seen, predicted = np.log(halve(blank) + np.float32(1)), np.maximum(halve(predicted_log_gain), 0)
    edges = local_range(predicted, 5)
    paper, light = _find_paper(seen, predicted, 0.05 + 0.12 * predicted + 0.5 * edges)
    if (paper > 0.5).mean() < 0.1:
        return None
    light = _held_to_paper(light, seen, paper)
    light += scaled(seen - light, paper * ramp(edges, 0.03, 0.15))
    gain = np.maximum(_full_light(seen, paper, halve(shadow) < 0.2) - light, 0)
    if np.percentile(mean_channel(gain)[paper > 0.5], 99.5) < _EVEN:
        return None
    return resize_like(gain, image), float(paper.mean())


def _find_paper(seen: Array, predicted: Array, slack: Array) -> tuple[Array, Array]:
    """How surely each pixel is paper, and paper's log colour there. `slack` is the prediction's error."""
    relit = seen + cv2.merge([predicted] * 3)
    brightness = mean_channel(relit)
    bright = brightness > np.percentile(brightness[::2, ::2], 90) - 0.25
    lacking = np.median(relit[::4, ::4][bright[::4, ::4]], axis=0) - relit
    untinted, darker = _untinted(relit - brightness[..., None], predicted, bright), mean_channel(lacking)
    correction = np.zeros_like(darker)
    for finest, widening in ((4, 2.5), (3, 1.6), (2, 1.2), (1, 1), (1, 1)):
        paper = untinted * np.exp(-(np.clip((darker - correction) / (slack * widening), 0, 5) ** 2))
        correction = spread(darker, paper, finest=finest)
    return paper, seen + lacking - spread(lacking, paper)


def _untinted(tint: Array, predicted: Array, paper: Array) -> Array:
    """How well each pixel's `tint` fits the paper's, which changes with the depth of the shade and across the page."""
    terms = np.dstack([_plane_terms(predicted), predicted])
    for _ in range(2):
        stray = tint - _fit(terms, tint, paper)
        distance = np.sqrt(mean_channel(stray * stray)) / (0.022 + 0.05 * predicted)
        paper = distance < 1
    return 1 - ramp(distance, 0.7, 1.3)


def _plane_terms(field: Array) -> Array:
    rows, columns = np.indices(field.shape, np.float32) / max(field.shape)
    return np.dstack([np.ones_like(rows), rows, columns])


def _fit(terms: Array, values: Array, used: Array) -> Array:
    """The least-squares fit of `values` by `terms` at the `used` pixels, everywhere."""
    sample = used[::4, ::4]
    return cv2.transform(terms, np.linalg.lstsq(terms[::4, ::4][sample], values[::4, ::4][sample], rcond=1e-3)[0].T)


def _held_to_paper(light: Array, seen: Array, paper: Array) -> Array:
    """Over a picture, let the light vary no more than it does on the paper around it."""
    around, brightness = spread(seen, paper), mean_channel(seen)
    variation = np.sqrt(np.maximum(spread(brightness * brightness, paper) - mean_channel(around) ** 2, 0))
    return around + cv2.merge([np.clip(mean_channel(light - around), -variation, variation)] * 3)


def _full_light(seen: Array, paper: Array, lit: Array) -> Array:
    """The log colour that paper should have: that of its brightest part, less some of a plane through the lit part."""
    brightness, is_paper = mean_channel(seen), paper > 0.5
    brightest = np.median(seen[is_paper & (brightness >= np.percentile(brightness[is_paper], 99.5))], axis=0)
    plane = _fit(_plane_terms(paper), seen - brightest, is_paper & lit & (brightness > brightest.mean() - 0.35))
    falloff = np.clip(plane, -0.35, 0.05)
    # Where most of a page is shaded, its brightest part is seldom in full light either.
    lacking = (brightest.mean() + mean_channel(falloff) - brightness)[is_paper]
    haze = np.median(lacking * (lacking < _DEEP))
    headroom = max(min(haze, np.log(_WHITEST) - brightest.max(), 0.1), 0)
    return np.asarray(brightest + headroom + _FALLOFF_KEPT * falloff, np.float32)
