"""Fits kernel SVMs with scikit-learn, and turns them into the plain arrays that unshade runs."""

from itertools import combinations
from typing import Literal, NamedTuple

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedGroupKFold
from sklearn.svm import SVC

from unshade.ops.arrays import Array
from unshade.ops.svm import Svm, gram


class Fitted(NamedTuple):
    svm: Svm
    held_out: Array
    """samples×classes: each sample's probabilities from machines that were fitted without its group."""


def fit(
    samples: Array,
    classes: Array,
    *,
    kernel: Literal["rbf", "chi2"],
    gamma: float,
    slack: float,
    weights: Array | None = None,
    groups: Array | None = None,
    folds: int = 3,
) -> Fitted:
    """Fit `classes` (0, 1, ...) with C = `slack`, and calibrate on cross-validated margins, after Platt (1999).

    Samples of one group, such as one photo's, share a fold. The whole kernel matrix is held in memory, which
    takes about 1.2 GB for 10,000 samples.
    """
    weights = np.ones(len(samples)) if weights is None else weights / weights.mean()
    groups = np.arange(len(samples)) if groups is None else groups
    likeness = gram(kernel, gamma, samples, samples)
    used, coefficients = _machines(likeness, classes, weights, slack)
    margins = np.empty((len(samples), coefficients.shape[1]))
    for seen, unseen in StratifiedGroupKFold(folds, shuffle=True, random_state=0).split(samples, classes, groups):
        vectors, duals = _machines(likeness[np.ix_(seen, seen)], classes[seen], weights[seen], slack)
        margins[unseen] = likeness[np.ix_(unseen, seen[vectors])] @ duals[:-1] + duals[-1]
    regression = LogisticRegression(C=100, max_iter=1000).fit(margins, classes, sample_weight=weights)
    calibration = np.vstack([regression.coef_.T, regression.intercept_])
    if calibration.shape[1] == 1:  # of two classes, scikit-learn scores only the second
        calibration = np.hstack([np.zeros_like(calibration), calibration])
    support = samples[used].astype(np.float32)
    svm = Svm(kernel, float(gamma), support, coefficients, calibration.astype(np.float32))
    return Fitted(svm, regression.predict_proba(margins))


def _machines(likeness: Array, classes: Array, weights: Array, slack: float) -> tuple[Array, Array]:
    """The indices of the support vectors, and their coefficients and the offset for each pair of classes."""
    pairs = list(combinations(range(classes.max() + 1), 2))
    duals = np.zeros((len(classes) + 1, len(pairs)), np.float32)
    for column, pair in enumerate(pairs):
        rows = np.flatnonzero(np.isin(classes, pair))
        machine = SVC(C=slack, kernel="precomputed").fit(likeness[np.ix_(rows, rows)], classes[rows], weights[rows])
        duals[rows[machine.support_], column], duals[-1, column] = machine.dual_coef_[0], machine.intercept_[0]
    used = np.flatnonzero(duals[:-1].any(axis=1))
    return used, duals[np.append(used, -1)]
