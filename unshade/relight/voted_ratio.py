"""Relighting by one voted ratio of direct to ambient light (Guo, Dai and Hoiem, 2012, section 3.3).

A pixel that gets the share k of the direct light shows I = (k·Ld + Le)·R. With r = Ld / Le it is relit by
(r + 1) / (k·r + 1), and two patches of one material give r = (Iⱼ − Iᵢ) / (Iᵢ·kⱼ − Iⱼ·kᵢ).
"""

import cv2
import numpy as np

from unshade import lift
from unshade.arrays import Array
from unshade.canvas import Canvas
from unshade.scene import Scene
from unshade.settings.guo import VotedRatio

_MOST_VOTES = 1000
_HIGHEST_RATIO = 20
"""A shadow that is darker holds only noise."""


def study(scene: Scene, settings: VotedRatio) -> None:
    assert scene.matte is not None
    if not scene.mask.any():
        return
    cover = _confine(scene.matte, scene.mask, settings.reach)
    votes = _votes(scene, cover, settings.patch)
    if not len(votes):
        scene.facts["note"] = "no edge of the shadow shows how much light it lacks, so it was left"
        return
    ratio = _elect(votes, settings.bin).astype(np.float32)
    # Written so that it is exactly 1 where the cover is 0.
    scene.gain = 1 / (1 - cover[..., None] * (ratio / (ratio + 1)))
    scene.facts["ratio"] = ratio.tolist()


def apply(canvas: Canvas, scene: Scene, settings: VotedRatio, strength: float) -> bool:
    return lift.apply_gain(canvas, scene, strength)


def _confine(matte: Array, mask: Array, reach: int) -> Array:
    """Fade the matte to 0 over the outer half of `reach`: a closed-form matte follows texture in full light too."""
    distance = cv2.distanceTransform((~mask).astype(np.uint8), cv2.DIST_L2, 3)
    return np.asarray(matte * np.clip(2 - distance * (2 / reach), 0, 1), np.float32)


def _votes(scene: Scene, cover: Array, patch: int) -> Array:
    """votes×3: the ratio from each pair of patches that could be one material in shadow and in light."""
    shaded, lit = _patch_pairs(scene, patch)
    colour, light = cv2.boxFilter(scene.image, cv2.CV_32F, (patch, patch)), 1 - cv2.blur(cover, (patch, patch))
    divisor = colour[shaded] * light[lit][:, None] - colour[lit] * light[shaded][:, None]
    ratios = (colour[lit] - colour[shaded]) / np.maximum(divisor, 1e-3)
    possible = ((ratios > 0) & (ratios < _HIGHEST_RATIO)).all(axis=1)
    return np.asarray(ratios[possible & (light[lit] - light[shaded] > 0.3)])


def _patch_pairs(scene: Scene, patch: int) -> tuple[tuple[Array, ...], tuple[Array, ...]]:
    """The rows and columns of the patches inside, and of those opposite them outside, all along the mask's edge."""
    mask = scene.mask.astype(np.uint8)
    edge = np.argwhere(mask > cv2.erode(mask, np.ones((3, 3), np.uint8)))
    edge = edge[:: len(edge) // _MOST_VOTES + 1]
    smooth = cv2.GaussianBlur(mask.astype(np.float32), (0, 0), 3)
    inwards = np.stack([slope[tuple(edge.T)] for slope in np.gradient(smooth)], axis=1)
    inwards *= patch / (np.linalg.norm(inwards, axis=1, keepdims=True) + 1e-9)
    last = np.array(mask.shape) - 1
    shaded, lit = (tuple(np.clip(edge + step, 0, last).round().astype(int).T) for step in (inwards, -inwards))
    return shaded, lit


def _elect(votes: Array, size: float) -> Array:
    """The mean of the votes in the fullest cube of side `size`. Centred on votes, cubes split no peak."""
    near = (np.abs(votes[:, None] - votes) <= size / 2).all(axis=2)
    return np.asarray(votes[near[near.sum(axis=1).argmax()]].mean(axis=0))
