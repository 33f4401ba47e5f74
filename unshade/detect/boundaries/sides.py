"""The boundaries between regions, and what the SVMs see of them (§4.2 to §4.6).

Chosen here, where the thesis is silent:
- A boundary is judged twice, once from each side, as equations 4.3.1 to 4.3.3 put the shaded side over the other.
  Chromaticity and intensity are those of the side that is judged.
- A side's colour is the mean of the pixels `REACH` steps inside it, clear of the blur on the edge itself.
- Ratios are normalised by their sum. Raw ratios end at `MOST_RATIO`: beyond it the side is plainly the brighter.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from unshade.ops.arrays import Array
from unshade.ops.regions import Regions

SHADOW_LIT, SHADOW_OTHER, SHADOW_SHADOW, REST = range(4)
"""Table 1: this side is shadow and the other is the same material lit, another material, or the same in shadow."""

REACH = 3
MOST_RATIO = 2.0
DARK = 0.26
ACHROMATIC = 33 / 255
"""The thesis's limits on intensity and on distance from the grey axis. A problem boundary is under both."""


def segment(image: Array) -> Regions:
    """The regions of a luminance Retinex image, h×w×3 uint8."""
    return Regions.of(image, colour=10)


@dataclass(frozen=True)
class Sides:
    """One row for each ordered pair of touching regions."""

    own: Array
    other: Array
    length: Array
    near: Array
    """n×channels, 0 to 1: the colour along the boundary, in the region `own`."""
    far: Array
    """The same in the region `other`."""

    @classmethod
    def of(cls, regions: Regions, values: Array) -> Self:
        """`values` is h×w×channels, from 0 to 1."""
        labels, count = regions.labels, regions.count
        found = [_samples(labels[turn], values[turn]) for turn in (np.s_[:], np.s_[::-1])]
        found += [_samples(labels.T[turn], values.swapaxes(0, 1)[turn]) for turn in (np.s_[:], np.s_[::-1])]
        own, other, colours = (np.concatenate(part) for part in zip(*found, strict=True))
        codes, side, length = np.unique(own.astype(np.int64) * count + other, return_inverse=True, return_counts=True)
        near = np.stack([np.bincount(side, channel) / length for channel in colours.T], axis=1)
        own, other = np.divmod(codes, count)
        return cls(own, other, length, near, near[np.searchsorted(codes, other * count + own)])

    def features(self) -> Array:
        """n×9 for the first SVM: the three ratios, raw and normalised, then r, g and intensity."""
        ratios = (self.near + 1 / 255) / (self.far + 1 / 255)
        normalised = ratios / ratios.sum(axis=1, keepdims=True)
        return np.column_stack([np.minimum(ratios, MOST_RATIO), normalised, self._chromaticity(), self.near.mean(1)])

    def problem_features(self) -> Array:
        """n×4 for the second SVM: intensity, distance from the grey axis, r and g."""
        intensity = self.near.mean(axis=1)
        distance = np.linalg.norm(self.near - intensity[:, None], axis=1)
        return np.column_stack([intensity, distance, self._chromaticity()])

    def is_problem(self) -> Array:
        """n bool: dark and achromatic, so that clipping may have spoilt the ratios."""
        return np.asarray((self.problem_features()[:, :2] < (DARK, ACHROMATIC)).all(axis=1))

    def shadow_shares(self, classes: Array, count: int) -> Array:
        """count×2 for the region SVM: the share of each region's boundaries that is shadow, by length and count."""
        shares = [
            np.bincount(self.own, weight * (classes != REST), count) / np.bincount(self.own, weight, count).clip(min=1)
            for weight in (self.length, np.ones_like(self.length))
        ]
        return np.column_stack(shares)

    def _chromaticity(self) -> Array:
        colour = self.near + 1 / 255
        return np.asarray(colour[:, :2] / colour.sum(axis=1, keepdims=True))


def _samples(labels: Array, values: Array) -> tuple[Array, Array, Array]:
    """Wherever a pixel's region is not that of the pixel below: both regions, and a colour from inside the upper."""
    rows, columns = np.nonzero(labels[:-1] != labels[1:])
    own, inside = labels[rows, columns], np.maximum(rows - REACH, 0)
    inside = np.where(labels[inside, columns] == own, inside, rows)
    return own, labels[rows + 1, columns], values[inside, columns]
