"""Relighting by one voted ratio of direct to ambient light (Guo, Dai and Hoiem, 2012, section 3.3).

A pixel that gets the share k of the direct light shows I = (k·Ld + Le)·R. With r = Ld / Le it is relit by
(r + 1) / (k·r + 1), and two patches of one material give r = (Iⱼ − Iᵢ) / (Iᵢ·kⱼ − Iⱼ·kᵢ).
"""

from typing import NamedTuple

import cv2
import numpy as np

from unshade.apply.gain import Gain
from unshade.ops.arrays import Array
from unshade.reason import Reason
from unshade.settings.guo import VotedRatio
from unshade.stages import Detection, Matte, Relighting
from unshade.working_copy import WorkingCopy

_MOST_VOTES = 1000
_HIGHEST_RATIO = 20
"""A shadow that is darker holds only noise."""
_MATTE_NOISE = 0.03
_FURTHEST_GUESS = 1.25
"""No gain exceeds this power of the step in brightness that the winning patches show."""


class Votes(NamedTuple):
    """One row for each pair of patches."""

    ratios: Array
    steps: Array
    """The lit patch's colour over the shaded one's."""
    weights: Array


def study(photo: WorkingCopy, detection: Detection, matte: Matte, settings: VotedRatio) -> Relighting:
    if not detection.mask.any():
        return Relighting(Reason.NO_SHADOW)
    cover = _confine(matte.blocked, detection.mask, settings.reach)
    votes = _collect(photo, detection, cover, settings.patch)
    if not len(votes.ratios):
        note = "the shadow was left: none of its edges shows the light's ratio"
        return Relighting(Reason.UNSURE, confidence=0.0, note=note)
    winners = _elect(votes, settings.bin)
    ratio = votes.ratios[winners].mean(axis=0)
    blocked = ratio / (ratio + 1)
    # A matte that falls short at the edge inflates the ratio, which would then blow out the shadow's middle.
    most_cover = np.mean((1 - votes.steps[winners].mean(axis=0) ** -_FURTHEST_GUESS) / blocked)
    # The paper's gain, written so that it is exactly 1 where the cover is 0.
    gain = Gain(1 / (1 - np.minimum(cover, most_cover)[..., None] * blocked), guide=photo.image)
    return Relighting(Reason.SHADOW_REMOVED, (gain,), ratio.tolist(), confidence=_agreement(votes, ratio))


def _confine(matte: Array, mask: Array, reach: int) -> Array:
    """Fade the matte to 0 over the outer half of `reach`: a closed-form matte follows texture in full light too."""
    distance = cv2.distanceTransform((~mask).astype(np.uint8), cv2.DIST_L2, 3)
    cover = np.clip((matte - _MATTE_NOISE) / (1 - 2 * _MATTE_NOISE), 0, 1)
    return np.asarray(cover * np.clip(2 - distance * (2 / reach), 0, 1), np.float32)


def _collect(photo: WorkingCopy, detection: Detection, cover: Array, patch: int) -> Votes:
    """The votes of those pairs of patches that could be one material, in shadow and in light."""
    edge, shaded, lit = _patch_pairs(detection.mask.astype(np.uint8), patch)
    colour, light = cv2.boxFilter(photo.image, cv2.CV_32F, (patch, patch)), 1 - cv2.blur(cover, (patch, patch))
    divisor = colour[shaded] * light[lit][:, None] - colour[lit] * light[shaded][:, None]
    ratios = (colour[lit] - colour[shaded]) / np.maximum(divisor, 1e-3)
    contrast = light[lit] - light[shaded]
    # The ratio's error grows as the patches' light grows alike. Edges that the detector paired count double.
    weights = contrast**2 * (1 if detection.paired_edges is None else 1 + detection.paired_edges[edge])
    sound = ((ratios > 0) & (ratios < _HIGHEST_RATIO)).all(axis=1) & (contrast > 0.3)
    if photo.valid is not None:
        sound &= photo.valid[shaded] & photo.valid[lit]
    return Votes(ratios[sound], colour[lit][sound] / np.maximum(colour[shaded][sound], 1e-3), weights[sound])


def _patch_pairs(mask: Array, patch: int) -> list[tuple[Array, ...]]:
    """Rows and columns: of points all along the mask's edge, of the patches inside them, and of those outside."""
    edge = np.argwhere(mask > cv2.erode(mask, np.ones((3, 3), np.uint8)))
    edge = edge[:: len(edge) // _MOST_VOTES + 1]
    smooth = cv2.GaussianBlur(mask.astype(np.float32), (0, 0), 3)
    inwards = np.stack([slope[tuple(edge.T)] for slope in np.gradient(smooth)], axis=1)
    inwards *= patch / (np.linalg.norm(inwards, axis=1, keepdims=True) + 1e-9)
    last = np.array(mask.shape) - 1
    return [tuple(np.clip(edge + step, 0, last).round().astype(int).T) for step in (0, inwards, -inwards)]


def _elect(votes: Votes, size: float) -> Array:
    """Which votes lie in the heaviest cube of side `size`. Centred on votes, cubes split no peak."""
    near = np.all([np.abs(channel[:, None] - channel) <= size / 2 for channel in votes.ratios.T], axis=0)
    return np.asarray(near[(near @ votes.weights).argmax()])


def _agreement(votes: Votes, ratio: Array) -> float:
    """The share of the votes whose gain is within about 15% of the winner's."""
    close = (np.abs(np.log1p(votes.ratios) - np.log1p(ratio)) < 0.15).all(axis=1)
    return float(np.average(close, weights=votes.weights))
