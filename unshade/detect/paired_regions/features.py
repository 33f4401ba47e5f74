"""What the SVMs see of a region, and of a pair of regions (sections 2.1 and 2.2)."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import cv2
import numpy as np

from unshade.detect.paired_regions import textons
from unshade.ops.arrays import Array
from unshade.ops.regions import Regions
from unshade.ops.svm import chi2_distances

_BINS = 21
_LAB_BINS = [
    np.digitize(np.arange(256), np.linspace(*ends, _BINS + 1)[1:-1]) for ends in ((0, 256), (65, 191), (65, 191))
]
"""The bin of each of OpenCV's 8-bit L, a and b. The outer bins of a and b take the rare values beyond ±63."""
_MOST_PAIRS = 1500

SINGLE_COLUMNS = {"colour": range(3 * _BINS), "texture": range(3 * _BINS, 3 * _BINS + textons.COUNT)}
PAIR_COLUMNS = {"colour": [0], "texture": [1, 2], "ratio": [3, 4, 5], "alignment": [6, 7], "distance": [8], "size": [9]}


class Pairs(NamedTuple):
    """Pairs of regions, by number. Only the darker of two can be the other's shadow, so this order is the direction."""

    darker: Array
    lighter: Array
    touching: Array
    features: Array


@dataclass
class Description:
    """One row for each region."""

    areas: Array
    touching: Array
    centres: Array
    rgb: Array
    colour: Array
    texture: Array
    normalised_texture: Array

    @classmethod
    def of(cls, image: Array, regions: Regions, codebooks: Array) -> Self:
        lab: Array = cv2.cvtColor(image, cv2.COLOR_RGB2Lab)
        colour = np.hstack([regions.histograms(_LAB_BINS[c][lab[..., c]], _BINS) for c in range(3)]) / 3
        height, width = regions.labels.shape
        found = (textons.nearest(*each) for each in zip(textons.responses(image), codebooks, strict=True))
        spread = (each.repeat(textons.STRIDE, 0).repeat(textons.STRIDE, 1)[:height, :width] for each in found)
        texture, normalised = (regions.histograms(each, textons.COUNT) for each in spread)
        centres = regions.means(np.indices((height, width)).transpose(1, 2, 0))
        return cls(regions.areas, regions.borders > 0, centres, regions.means(image), colour, texture, normalised)

    def singles(self) -> Array:
        """regions×191: the Lab and texton histograms."""
        return np.hstack([self.colour, self.texture])

    def pairs(self) -> Pairs:
        """All pairs or, of many, those that touch and the nearest others: distant ones are seldom one material."""
        first, second = np.triu_indices(len(self.areas), 1)
        order = np.argsort(np.where(self.touching[first, second], 0, self._distance(first, second)), kind="stable")
        first, second = first[order[:_MOST_PAIRS]], second[order[:_MOST_PAIRS]]
        in_order = self.rgb[first].sum(axis=1) <= self.rgb[second].sum(axis=1)
        darker, lighter = np.where(in_order, [first, second], [second, first])
        return Pairs(darker, lighter, self.touching[darker, lighter], self._compare(darker, lighter))

    def _compare(self, darker: Array, lighter: Array) -> Array:
        """pairs×10. Logarithms and factors bring the features to like spreads, since the kernel has one width."""
        histograms = self.colour, self.texture, self.normalised_texture
        unlikeness = [chi2_distances(each, each)[darker, lighter] for each in histograms]
        ratio = np.log((self.rgb[darker] + 4) / (self.rgb[lighter] + 4))
        alignment = 2 * (ratio[:, :2] - ratio[:, 2:])
        distance = 0.7 * np.log1p(self._distance(darker, lighter))
        # Not in the paper: it keeps a whole floor from passing for the shadow of a bright thing that stands on it.
        size = 0.1 * np.log(self.areas[darker] / self.areas[lighter])
        return np.column_stack([*unlikeness, ratio, alignment, distance, size]).astype(np.float32)

    def _distance(self, first: Array, second: Array) -> Array:
        apart = np.linalg.norm(self.centres[first] - self.centres[second], axis=1)
        return np.asarray(apart / (self.areas[first] * self.areas[second]) ** 0.25)
