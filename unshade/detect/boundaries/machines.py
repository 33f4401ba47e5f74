"""The thesis's three SVMs, and how they work together (§4.5 to §4.7)."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from unshade.detect.boundaries.sides import Sides
from unshade.ops import svm
from unshade.ops.arrays import Array
from unshade.ops.svm import Svm


class Machines(NamedTuple):
    boundary: Svm
    problem: Svm
    region: Svm

    def save(self, path: Path) -> None:
        svm.save(path, self._asdict())


@cache
def load(path: Path) -> Machines:
    return Machines(**svm.load(path, {"boundary": 9, "problem": 4, "region": 2})[0])


def classify(sides: Sides, boundary: Svm, problem: Svm | None) -> Array:
    """The class of each side: by the SVM `problem` where it is dark and achromatic, and else by `boundary`."""
    if problem is None:
        return boundary.predict(sides.features())
    classes, dark = np.empty(len(sides.own), int), sides.is_problem()
    classes[~dark] = boundary.predict(sides.features()[~dark])
    classes[dark] = problem.predict(sides.problem_features()[dark])
    return classes


def shadow_probability(shares: Array, region: Svm) -> Array:
    """For each region, from its `Sides.shadow_shares`. One with no shadow boundary is lit."""
    return np.where(shares[:, 1] > 0, region.probabilities(shares)[:, 1], 0).astype(np.float32)
