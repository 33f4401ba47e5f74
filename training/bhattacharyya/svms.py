"""Fits the boundary, problem and region SVMs (§4.5 to §4.7)."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple, Self

import numpy as np

from training.bhattacharyya.labels import Example
from training.svm import Fitted, fit
from unshade.detect.boundaries.machines import Machines, classify
from unshade.detect.boundaries.sides import REST
from unshade.ops.arrays import Array
from unshade.ops.svm import Svm

CLASS_MIX = np.array([2915, 3230, 2938, 4574]) / 13657
"""The shares of the four classes in the thesis's training file."""
LOOK_ALIKE_ODDS = 2
GRID = list(product((1, 4, 16, 64), (4, 64)))
"""The pairs of γ and C that are tried. The thesis's own search ended at 64 and 64."""


class Table(NamedTuple):
    """One row for each side of a boundary that has a true class."""

    features: Array
    problem_features: Array
    is_problem: Array
    length: Array
    classes: Array
    photo: Array

    @classmethod
    def of(cls, examples: Sequence[Example]) -> Self:
        parts = []
        for number, example in enumerate(examples):
            sides = example.sides
            columns = sides.features(), sides.problem_features(), sides.is_problem(), sides.length, example.classes
            parts.append([column[example.clear] for column in (*columns, np.full(len(sides.own), number))])
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def balanced(self, size: int, random: np.random.Generator) -> Self:
        """Up to `size` rows in the thesis's mix. Long boundaries are likelier, as their labels are the surer.

        So are the borderline cases that the thesis asks for: lit sides that are dark like a shadow, such as hair.
        """
        look_alike = (self.classes == REST) & (self.features[:, :3].mean(axis=1) < 0.8)
        odds, rows = self.length * np.where(look_alike, LOOK_ALIKE_ODDS, 1), []
        for name, share in enumerate(CLASS_MIX):
            pool = np.flatnonzero(self.classes == name)
            chances = odds[pool] / odds[pool].sum()
            rows.append(random.choice(pool, min(len(pool), round(share * size)), replace=False, p=chances))
        return type(self)(*(column[np.concatenate(rows)] for column in self))


def train(examples: Sequence[Example], size: int, random: np.random.Generator) -> Machines:
    """A quarter of the photos is kept for the region SVM, which must see the others' verdicts on new photos."""
    shuffled = [examples[index] for index in random.permutation(len(examples))]
    split = len(shuffled) // 4
    table = Table.of(shuffled[split:])
    gamma, slack = _search(table.balanced(size // 3, random))
    _report_like_the_thesis(Table.of(shuffled[:50]).balanced(size // 2, random))
    table = table.balanced(size, random)
    boundary = fit(table.features, table.classes, kernel="rbf", gamma=gamma, slack=slack, groups=table.photo, folds=5)
    _report("boundary", boundary, table.classes)
    problem = _fit_problem(table, boundary.held_out.argmax(axis=1) != table.classes)
    return Machines(boundary.svm, problem, _fit_region(shuffled[:split], boundary.svm, problem, size // 3, random))


def _search(table: Table) -> tuple[float, float]:
    scores = {}
    for gamma, slack in GRID:
        fitted = fit(table.features, table.classes, kernel="rbf", gamma=gamma, slack=slack, groups=table.photo)
        scores[gamma, slack] = _report(f"search, γ={gamma}, C={slack}", fitted, table.classes)
    return max(scores, key=scores.__getitem__)


def _report_like_the_thesis(table: Table) -> None:
    """The thesis's folds take no heed of photos, which flatters the SVM. Show by how much."""
    for name, groups in (("mixed", None), ("kept apart", table.photo)):
        fitted = fit(table.features, table.classes, kernel="rbf", gamma=64, slack=64, groups=groups, folds=5)
        _report(f"the thesis's settings, photos {name} in the folds", fitted, table.classes)


def _fit_problem(table: Table, wrong: Array) -> Svm:
    """As in the thesis, the second SVM learns from the first one's mistakes."""
    features, classes = table.problem_features[wrong], table.classes[wrong]
    fitted = fit(features, classes, kernel="rbf", gamma=64, slack=32, groups=table.photo[wrong], folds=5)
    _report("problem", fitted, classes)
    return fitted.svm


def _fit_region(
    examples: Sequence[Example], boundary: Svm, problem: Svm, size: int, random: np.random.Generator
) -> Svm:
    """Large regions weigh more, by the root of their area."""
    shares = np.concatenate([region_shares(example, boundary, problem) for example in examples])
    shadow = np.concatenate([example.shaded > 0.5 for example in examples]).astype(int)
    weights = np.sqrt(np.concatenate([example.areas for example in examples]))
    rows = random.permutation(np.flatnonzero(shares[:, 1] > 0))[:size]
    fitted = fit(shares[rows], shadow[rows], kernel="rbf", gamma=64, slack=1, weights=weights[rows], folds=5)
    _report("region", fitted, shadow[rows])
    return fitted.svm


def region_shares(example: Example, boundary: Svm, problem: Svm | None) -> Array:
    return example.sides.shadow_shares(classify(example.sides, boundary, problem), len(example.areas))


def _report(name: str, fitted: Fitted, classes: Array) -> float:
    accuracy = float(np.mean(fitted.held_out.argmax(axis=1) == classes))
    print(f"{name}: {accuracy:.1%} cross-validated, {len(fitted.svm.support)} support vectors of {len(classes)}")
    return accuracy
