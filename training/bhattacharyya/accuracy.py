"""How well the three SVMs do on photos outside their training."""

from collections.abc import Sequence

import numpy as np

from training.bhattacharyya.labels import Example
from training.bhattacharyya.svms import CLASS_MIX, Table, region_shares
from unshade.detect.boundaries.machines import Machines, shadow_probability
from unshade.detect.boundaries.sides import REST


def measure(examples: Sequence[Example], svms: Machines) -> dict[str, float]:
    """Shares from 0 to 1, by name."""
    return _boundaries(Table.of(examples), svms) | _regions(examples, svms)


def _boundaries(table: Table, svms: Machines) -> dict[str, float]:
    """Most real boundaries are lit, so the classes are weighted to the thesis's mix unless a name says otherwise."""
    truth, dark = table.classes, table.is_problem
    first, second = svms.boundary.predict(table.features), svms.problem.predict(table.problem_features)
    both, wrong = np.where(dark, second, first), first != truth
    mix = (CLASS_MIX / np.bincount(truth, minlength=4).clip(min=1))[truth]
    scored = {
        "first SVM": (first == truth, mix),
        "first SVM, shadow or not": ((first == REST) == (truth == REST), mix),
        "first SVM, classes as they occur": (first == truth, None),
        "second SVM, on the first's mistakes": (second == truth, mix * wrong),
        "share of those mistakes that are dark and achromatic": (dark, mix * wrong),
        "second SVM, on dark and achromatic boundaries": (second == truth, mix * dark),
        "first SVM, on the same": (first == truth, mix * dark),
        "both SVMs": (both == truth, mix),
        "both SVMs, shadow or not": ((both == REST) == (truth == REST), mix),
    }
    return {name: float(np.average(right, weights=weights)) for name, (right, weights) in scored.items()}


def _regions(examples: Sequence[Example], svms: Machines) -> dict[str, float]:
    shaded = np.concatenate([example.shaded for example in examples])
    areas = np.concatenate([example.areas for example in examples])
    figures: dict[str, np.floating] = {}
    for suffix, problem in (("", svms.problem), (", without the second SVM", None)):
        shares = np.concatenate([region_shares(example, svms.boundary, problem) for example in examples])
        found = shadow_probability(shares, svms.region) > 0.5
        figures |= {
            f"region SVM{suffix}": np.mean((found == (shaded > 0.5))[shares[:, 1] > 0]),
            f"shadow pixels found{suffix}": np.average(found, weights=areas * shaded),
            f"lit pixels taken for shadow{suffix}": np.average(found, weights=areas * (1 - shaded)),
        }
    return {name: float(figure) for name, figure in figures.items()}
