"""Training samples from photos with masks, which is all that fine-tuning has."""

from collections.abc import Sequence
from typing import TypeVar

import cv2
import numpy as np
from numpy.random import Generator

from training.shadows import dark_things, light
from training.shadows.sample import Sample, shadow_label
from training.shadows.shapes import log_uniform
from unshade.ops.arrays import Array

_Choice = TypeVar("_Choice")


class OwnSampler:
    """Draws from photos with masks alone."""

    def __init__(self, masked: list[tuple[Array, Array]], rng: Generator) -> None:
        self.masked, self.rng = masked, rng
        self.shares = {self.labelled: 1.0}

    def scene_of_any_kind(self, side: int) -> Sample:
        kinds = list(self.shares)
        return kinds[self.rng.choice(len(kinds), p=list(self.shares.values()))](side)

    def draw(self, side: int) -> Sample:
        """A sample of any kind, with its image as uint8."""
        sample = self.scene_of_any_kind(side)
        if not sample.is_page and self.rng.random() < 0.12:
            sample.image, sample.gain = light.crushed(self.rng, sample.image, sample.gain)
        if self.rng.random() < 0.06:
            luma = np.tile([0.299, 0.587, 0.114], (3, 1))
            sample.image, sample.gain = cv2.transform(sample.image, luma), cv2.transform(sample.gain, luma)
        sample.image = light.photograph(self.rng, sample.image)
        return sample

    def labelled(self, side: int) -> Sample:
        return self._real(*self._view(self._any(self.masked), side))

    def _real(self, photo: Array, mask: Array, known: Array | float = 1.0) -> Sample:
        if self.rng.random() < 0.3:
            photo = np.maximum(dark_things.blackened(self.rng, photo, mask), 0)
        photo = light.regrade(self.rng, photo ** np.float32(log_uniform(self.rng, 0.8, 1.25)))
        gain, trust = light.edge_ratio(photo, mask)
        far_from_shadow = cv2.dilate(mask, np.ones((9, 9), np.uint8)) < 0.3
        return Sample(photo, mask, gain, 0.6 * (trust + far_from_shadow) * known, shadow_label(mask > 0.5), known=known)

    def _view(self, layers: Sequence[Array], side: int, least: float = 0.5, most: float = 1) -> list[Array]:
        """The same random crop of each layer, as a square of 0 to 1."""
        rng = self.rng
        shape = np.array(layers[0].shape[:2])
        size = np.minimum(
            np.sqrt(shape * shape.prod() ** 0.5) * rng.uniform(least, most * 1.15) * rng.uniform(0.9, 1.1, 2), shape
        ).astype(int)
        top, left = rng.integers(0, shape - size + 1)
        flip = rng.choice([1, -1])
        method = cv2.INTER_AREA if size.min() > 1.4 * side else cv2.INTER_LINEAR
        crops = (layer[top : top + size[0], left : left + size[1]] for layer in layers)
        return [
            cv2.resize(crop, (side, side), interpolation=method)[:, ::flip].astype(np.float32) / 255 for crop in crops
        ]

    def _any(self, choices: list[_Choice]) -> _Choice:
        return choices[self.rng.integers(len(choices))]
