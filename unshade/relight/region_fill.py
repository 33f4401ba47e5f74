"""Bhattacharyya (2004), §4.8: each shadow is painted with the mean colour along its lit borders, which are smoothed.

The paint is flat, so texture inside a shadow is lost. Chosen here, where the thesis is silent:
- Two regions are one material if the boundary SVM finds that likelier than a change of material. Only that choice is
  left to it, so the masks may come from anywhere. Regions are cut where the matte crosses a half.
- A super-region with no lit neighbour of its material stays as it is.
- The smoothing reaches 2σ from the outline, and mixes in no third material.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from unshade import models
from unshade.apply import repaint
from unshade.apply.engine import Corrector
from unshade.canvas import Canvas
from unshade.despecular.retinex import luminance_image
from unshade.detect.boundaries import machines
from unshade.detect.boundaries.sides import SHADOW_LIT, SHADOW_OTHER, SHADOW_SHADOW, Sides, segment
from unshade.ops.arrays import Array
from unshade.ops.filters import local_range
from unshade.ops.regions import Regions
from unshade.reason import Reason
from unshade.settings.bhattacharyya import RegionFill
from unshade.stages import Detection, Matte, Relighting
from unshade.working_copy import WorkingCopy

LIT, SHADED, NO_DATA = range(3)
SLIVER = 7
"""A piece that a mask cuts off a region, and that is nowhere this wide, is part of the edge and no surface."""
_CROSS = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))


def study(photo: WorkingCopy, detection: Detection, matte: Matte, settings: RegionFill) -> Relighting:
    states = np.where(True if photo.valid is None else photo.valid, matte.blocked > 0.5, NO_DATA)
    if not (states == SHADED).any():
        return Relighting(Reason.NO_SHADOW)
    image = luminance_image(photo)
    labels = segment(image).labels if detection.regions is None else detection.regions
    regions, state = _cut(labels, states)
    sides = Sides.of(regions, image * np.float32(1 / 255))
    alike = _one_material(sides, state, machines.load(models.locate(settings)))
    merging, feeding = (alike & (state[sides.other] == other) for other in (SHADED, LIT))
    merged = super_regions(sides.own[merging], sides.other[merging], regions.count)
    neighbours = merged[np.column_stack([sides.own, sides.other])[feeding]].astype(np.int64)
    if not len(neighbours):
        return Relighting(Reason.UNSURE)
    all_filled = np.isin(merged[state == SHADED], neighbours[:, 0]).all()
    correction = Fill(merged[regions.labels], neighbours, settings.smoothing)
    return Relighting(Reason.SHADOW_REMOVED if all_filled else Reason.PARTLY_REMOVED, (correction,))


@dataclass(frozen=True)
class Fill:
    """The correction that paints each shadow. Its fields are as in `fill`."""

    labels: Array
    neighbours: Array
    sigma: float

    def fit(self, canvas: Canvas, strength: float) -> Corrector | None:
        labels = canvas.stored(self.labels)
        # The colours are taken from the canvas, so they fit its colour space and what the first stage did to it.
        small = repaint.miniature(canvas, labels.shape)
        return repaint.paint(canvas, *fill(small, Regions(labels), self.neighbours, self.sigma), strength)


def super_regions(first: Array, second: Array, count: int) -> Array:
    """A new number for each of `count` regions, shared by those that a chain of pairs (first, second) joins."""
    links = coo_array((np.ones(len(first)), (first, second)), shape=(count, count))
    return np.asarray(connected_components(links, directed=False)[1], np.int32)


def fill(values: Array, regions: Regions, neighbours: Array, sigma: float) -> tuple[Array, Array]:
    """The paint for `values` (h×w×channels float32), and how far it covers each pixel (h×w, 0 to 1).

    `neighbours` is n×2: a shadow's region, and a lit region of the same material that touches it.
    """
    sides, count = Sides.of(regions, values), regions.count
    weights = sides.length * np.isin(sides.own * count + sides.other, neighbours @ (count, 1))
    lengths = np.bincount(sides.own, weights, count)
    totals = np.column_stack([np.bincount(sides.own, weights * channel, count) for channel in sides.far.T])
    colours = (totals / lengths.clip(min=1)[:, None]).astype(np.float32)
    filled = (lengths > 0)[regions.labels]
    painted = np.where(filled[..., None], colours[regions.labels], values)
    if sigma == 0:
        return painted, filled
    return _smooth_outline(painted, filled, np.isin(regions.labels, neighbours[:, 1]), sigma)


def _smooth_outline(painted: Array, filled: Array, lit: Array, sigma: float) -> tuple[Array, Array]:
    outline = (filled & _grown(lit)) | (lit & _grown(filled))
    distance = cv2.distanceTransform((~outline).astype(np.uint8), cv2.DIST_L2, 5)
    either = (filled | lit).astype(np.float32)
    band = np.clip(2 - distance / np.float32(sigma), 0, 1) * either
    weighted = cv2.GaussianBlur(np.dstack([painted * either[..., None], either]), (0, 0), sigma)
    smooth = weighted[..., :-1] / np.maximum(weighted[..., -1:], 1e-6)
    # Outside the fill it is the cover that fades, so that the photo's own detail returns.
    return painted + np.where(filled, band, 1)[..., None] * (smooth - painted), np.maximum(band, filled)


def _grown(mask: Array) -> Array:
    return cv2.dilate(mask.astype(np.uint8), _CROSS) > 0


def _one_material(sides: Sides, state: Array, svms: machines.Machines) -> Array:
    """bool for each side: it is in shadow, and the same material lies across it."""
    shaded = state[sides.own] == SHADED
    odds = np.zeros((len(shaded), 4))
    odds[shaded] = svms.boundary.probabilities(sides.features()[shaded])
    same = np.where(state[sides.other] == LIT, odds[:, SHADOW_LIT], odds[:, SHADOW_SHADOW])
    return np.asarray(same > odds[:, SHADOW_OTHER])


def _cut(labels: Array, states: Array) -> tuple[Regions, Array]:
    """The regions cut wherever `states` changes, and the state of each piece."""
    pieces = (labels * 3 + states).astype(np.int32)
    areas = np.bincount(pieces.ravel(), minlength=3 * labels.max() + 3).reshape(-1, 3)
    is_cut = (areas < areas.sum(axis=1, keepdims=True)).ravel()
    if is_cut[areas.ravel() > 0].any():
        pieces = _absorb_slivers(pieces, states, is_cut)
    present = np.bincount(pieces.ravel()) > 0
    return Regions((np.cumsum(present, dtype=np.int32) - 1)[pieces]), np.flatnonzero(present) % 3


def _absorb_slivers(pieces: Array, states: Array, is_cut: Array) -> Array:
    """A mask's edge misses a region's by a few pixels. Hand those to the surface behind them, on their own side."""
    inner = local_range(pieces.astype(np.float32), SLIVER) == 0
    sliver = (is_cut & (np.bincount(pieces[inner], minlength=len(is_cut)) == 0))[pieces]
    for state in (LIT, SHADED):
        surface = (states == state) & ~sliver
        if surface.any():
            distance, nearest = cv2.distanceTransformWithLabels(
                (~surface).astype(np.uint8), cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL
            )
            moved = (states == state) & sliver & (distance <= SLIVER)
            pieces[moved] = pieces[surface][nearest[moved] - 1]
    return pieces
