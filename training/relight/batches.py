"""Training batches: each scene whole at the broad sizes, and an ever smaller part of it at the fine ones."""

from typing import NamedTuple

import cv2
import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from training.checkpoint import DEVICE
from training.relight.scenes import CUE_LEVELS, HUE_LEVELS, SIDE, Example
from training.shadows import light
from unshade.ops.arrays import Array
from unshade.ops.scaling import resized

CROP = 80
PLANS = (((32, 56, 56, 112), (224, 448)), ((32, 56, 56), (112, 224, 448)))
"""The scene's side in the broad passes and the fine ones. The second plan stands for a large photo's last pass."""


class Level(NamedTuple):
    """One pass's data, each N×C×H×W."""

    shaded: Tensor
    lit: Tensor
    cues: Tensor
    trust: Tensor
    corners: list[tuple[int, int]] | None
    """Where each crop lies in the pass before, once that is doubled. A broad pass has no crops."""


def batch(rng: Generator, examples: list[Example]) -> list[Level]:
    broad, fine = PLANS[rng.random() < 0.25]
    scenes = [_levels(rng, example, broad, fine) for example in examples]
    levels = []
    for parts in zip(*scenes, strict=True):
        *groups, corners = zip(*parts, strict=True)
        tensors = (torch.from_numpy(np.stack(group)).permute(0, 3, 1, 2).contiguous().to(DEVICE) for group in groups)
        levels.append(Level(*tensors, corners=list(corners) if corners[0] else None))
    return levels


def _levels(rng: Generator, example: Example, broad: tuple[int, ...], fine: tuple[int, ...]) -> list[tuple]:
    shaded, lit, cues, trust = (_pyramid(each) for each in example[:4])
    hue = example.hue / np.float32(HUE_LEVELS) - np.float32(rng.normal(1, 0.02, 2))
    if len(fine) > 2:
        cues[SIDE // 2] = cv2.resize(cv2.blur(cues[SIDE // 4], (2, 2)), None, fx=2, fy=2)
    tones, cue_scale = _tones(rng), np.float32([1, 1, np.exp(rng.normal(0, 0.09))]) / CUE_LEVELS
    centre, levels, origin, extent = _spot(rng, example), [], np.zeros(2, int), 2 * broad[-1]
    for side in broad + fine:
        window = half = np.s_[:, :]
        corner = None
        if len(levels) >= len(broad):
            corner = np.clip(np.round((centre * side - CROP / 2 - origin) / 2).astype(int) * 2, 0, extent - CROP)
            top, left = origin + corner
            window = np.s_[top : top + CROP, left : left + CROP]
            half = np.s_[top // 2 : (top + CROP) // 2, left // 2 : (left + CROP) // 2]
            origin, extent = 2 * (origin + corner), 2 * CROP
        trusted = trust[side // 2][half][..., int(corner is not None), None] / np.float32(255)
        pictures = (cv2.LUT(each[side][window], tones) for each in (shaded, lit))
        told = cues[side // 2][half] * cue_scale
        if corner is None:
            told = np.dstack([told, resized(hue, (side // 2, side // 2))])
        levels.append((*pictures, told, trusted, corner if corner is None else (*corner,)))
    return levels


def _pyramid(image: Array) -> dict[int, Array]:
    levels = {len(image): image}
    while len(image) > 28:
        image = cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        levels[len(image)] = image
    return levels | {side: cv2.resize(levels[56], (side, side), interpolation=cv2.INTER_AREA) for side in (32, 16)}


def turned(rng: Generator, example: Example) -> Example:
    """One of the eight ways to turn and mirror a square."""
    flip, transpose = int(rng.integers(-1, 3)), rng.random() < 0.5
    parts = [each if flip == 2 else cv2.flip(each, flip) for each in example]
    return Example(*(cv2.transpose(each) if transpose else each for each in parts))


def reworked(rng: Generator, example: Example) -> Example:
    """At times enlarged or sharpened, as edited photos are. That leaves a ring along a shadow's edge."""
    pictures = [example.shaded, example.lit]
    if rng.random() < 0.12:
        small = (round(SIDE * rng.uniform(0.4, 0.75)),) * 2
        pictures = [
            cv2.resize(cv2.resize(each, small), (SIDE, SIDE), interpolation=cv2.INTER_CUBIC) for each in pictures
        ]
    if rng.random() < 0.3:
        amount, sigma = rng.uniform(0.2, 1.4), rng.uniform(0.6, 1.8)
        pictures = [light.sharpen(each, amount, sigma) for each in pictures]
    return example._replace(shaded=pictures[0], lit=pictures[1])


def misled(rng: Generator, example: Example) -> Example:
    """At times with a mask that closes over flecks of sun, or that marks a shadow which is not there."""
    chance, cues = rng.random(), example.cues
    if chance < 0.15:
        brush = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * int(rng.integers(1, 6)) + 1,) * 2)
        cues = cv2.blur(cv2.morphologyEx(cues, cv2.MORPH_CLOSE, brush), (3, 3) if chance < 0.05 else (1, 1))
    if 0.12 < chance < 0.18:
        cues = cues * np.uint8([1, 1, 0])
    is_gone = chance > 0.965 and example.trust.mean() > 240 and np.array_equal(*cv2.split(example.trust))
    return example._replace(shaded=example.lit if is_gone else example.shaded, cues=cues)


def _tones(rng: Generator) -> Array:
    """A table from levels to another exposure, contrast and white balance."""
    values = np.linspace(0, 1, 256)[:, None] ** np.exp(rng.normal(0, 0.1))
    return np.float32(np.minimum(values * np.exp(rng.normal(0, 0.1) + rng.normal(0, 0.04, 3)), 1))[:, None]


def _spot(rng: Generator, example: Example) -> Array:
    """Where to look closely, as shares of the height and width: mostly at an edge, at times inside a shadow."""
    shadow, trust = example.cues[::4, ::4, 0], example.trust[::4, ::4, 1]
    lacking = cv2.blur(cv2.absdiff(example.lit[::8, ::8, 1], example.shaded[::8, ::8, 1]), (2, 2))
    edges = [cv2.morphologyEx(each, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) for each in (shadow, lacking)]
    interest = (edges[0] + 3.0 * edges[1] + 0.15 * shadow + 0.5) * (trust + 1.0)
    place = np.unravel_index(rng.choice(interest.size, p=interest.ravel() / interest.sum()), interest.shape)
    return (np.array(place) + rng.uniform(-2, 3, 2)) / len(interest)
