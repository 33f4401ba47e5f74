"""Finds the paper in a photo whose print is erased, and the light that falls on it.

Paper is what looks like the rest of the paper once the predicted gain is applied, and whatever that fades into without
a sharp edge. All arrays are at half the working size, and colours are logarithms.
"""

from collections.abc import Iterator

import cv2
import numpy as np

from unshade.ops.arrays import Array
from unshade.ops.filters import grow, local_range, mean_channel, ramp, spread, square
from unshade.relight.learned.pages import outlines, shade
from unshade.relight.learned.pages.boxes import FAINTEST


def find(seen: Array, predicted: Array, sharpness: Array, pictures: Array) -> tuple[Array, Array]:
    """How surely each pixel is paper, and the colour that paper has or would have there."""
    relit = seen + cv2.merge([predicted] * 3)
    paper = _as_predicted(relit, predicted, 0.05 + 0.12 * predicted + 0.5 * local_range(predicted, 5))
    depth = shade.depth_of(seen)
    striped = shade.stripes(depth)
    reached = shade.reach(paper, sharpness, depth, striped)
    paper = np.maximum(paper, reached * _untinted(seen - mean_channel(seen)[..., None], depth, (paper > 0.5) | striped))
    paper[pictures] = 0
    rectangles = [box for box in outlines.boxes(sharpness, seen, relit) if striped[box].mean() < 0.7]
    boxes = list(_tinted_boxes(seen, rectangles))
    for box, _ in boxes:
        paper[box] = 0
    light: Array = spread(relit, paper) - cv2.merge([predicted] * 3)
    # Nothing is brighter than paper, and a highlighter lets one channel through.
    excess: Array = np.maximum.reduce(cv2.split(seen - light))
    is_stroke = reached & (cv2.morphologyEx(1 - paper, cv2.MORPH_OPEN, square(15)) < 0.5)
    excess[~is_stroke & (excess < 0)] = 0
    light += cv2.merge([excess] * 3)
    for box, its_light in boxes:
        light[box] = its_light
    return paper, _held_to_paper(light, seen, paper)


def _tinted_boxes(seen: Array, boxes: list[Array]) -> Iterator[tuple[Array, Array]]:
    """The mask of each box that is darker than what lies around it, and the light at its pixels."""
    for box in boxes:
        inside, whole = spread(seen, box.astype(np.float32), enough=0.01), grow(box, 2)
        tint = np.median((seen - inside)[grow(box, 4) & ~grow(box, 3)], axis=0)
        if tint.mean() > FAINTEST:
            yield whole, inside[whole] + tint


def _as_predicted(relit: Array, predicted: Array, slack: Array) -> Array:
    """How surely each pixel is paper, by its colour once `relit`. `slack` is the prediction's error."""
    brightness = mean_channel(relit)
    bright = brightness > np.percentile(brightness[::2, ::2], 90) - 0.25
    lacking = np.median(relit[::4, ::4][bright[::4, ::4]], axis=0) - relit
    untinted, darker = _untinted(relit - brightness[..., None], predicted, bright), mean_channel(lacking)
    correction = np.zeros_like(darker)
    for finest, widening in ((4, 2.5), (3, 1.6), (2, 1.2), (1, 1), (1, 1)):
        paper = untinted * np.exp(-(np.clip((darker - correction) / (slack * widening), 0, 5) ** 2))
        correction = spread(darker, paper, finest=finest)
    return np.asarray(paper)


def _untinted(tint: Array, predicted: Array, paper: Array) -> Array:
    """How well each pixel's `tint` fits the paper's, which changes with the depth of the shade and across the page."""
    terms = np.dstack([plane_terms(predicted), predicted])
    for _ in range(2):
        stray = tint - fit(terms, tint, paper)
        distance = np.sqrt(mean_channel(stray * stray)) / (0.022 + 0.05 * predicted)
        paper = distance < 1
    return 1 - ramp(distance, 0.7, 1.3)


def plane_terms(field: Array) -> Array:
    rows, columns = np.indices(field.shape, np.float32) / max(field.shape)
    return np.dstack([np.ones_like(rows), rows, columns])


def fit(terms: Array, values: Array, used: Array) -> Array:
    """The least-squares fit of `values` by `terms` at the `used` pixels, everywhere."""
    sample = used[::4, ::4]
    return cv2.transform(terms, np.linalg.lstsq(terms[::4, ::4][sample], values[::4, ::4][sample], rcond=1e-3)[0].T)


def _held_to_paper(light: Array, seen: Array, paper: Array) -> Array:
    """Over a picture, let the light vary no more than it does on the paper around it."""
    around, brightness = spread(seen, paper), mean_channel(seen)
    variation = np.sqrt(np.maximum(spread(brightness * brightness, paper) - mean_channel(around) ** 2, 0))
    return around + cv2.merge([np.clip(mean_channel(light - around), -variation, variation)] * 3)
