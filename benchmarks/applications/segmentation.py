"""Mean-shift regions against people's segmentations (§5.2). The thesis judges by eye; these measures are BSDS500's."""

from pathlib import Path

import numpy as np
from scipy.io import loadmat

from benchmarks.applications.treatments import Treatment, read
from unshade.ops.arrays import Array
from unshade.ops.regions import Regions

COLUMNS = ("covering", "Rand index", "variation of information", "regions", "bandwidth")
BANDWIDTHS = (8, 11, 15, 20, 26, 33, 42, 54)
"""A treatment changes the contrast, so each is scored at the colour bandwidth that gives it the best covering."""


def measure(folder: Path, treat: Treatment) -> list[str]:
    scores = []
    for path in sorted((folder / "input").iterdir()):
        image, truths = treat(read(path)), _truths(folder / "truth" / f"{path.stem}.mat")
        scores.append([_score(Regions.of(image, colour=bandwidth), truths) for bandwidth in BANDWIDTHS])
    means = np.mean(scores, axis=0)
    best = int(means[:, 0].argmax())
    covering, rand, variation, regions = means[best]
    return [f"{covering:.3f}", f"{rand:.3f}", f"{variation:.2f}", f"{regions:.0f}", str(BANDWIDTHS[best])]


def agreement(labels: Array, truth: Array) -> tuple[float, float, float]:
    """The covering of `truth` by `labels`, their Rand index, and their variation of information in bits."""
    rows, columns = int(truth.max()) + 1, int(labels.max()) + 1
    codes = truth.astype(np.int64) * columns + labels
    joint = np.bincount(codes.ravel(), minlength=rows * columns).reshape(rows, columns) / truth.size
    true, found = joint.sum(axis=1), joint.sum(axis=0)
    overlap = joint / np.maximum(true[:, None] + found - joint, 1e-12)
    rand = 1 + 2 * np.square(joint).sum() - true @ true - found @ found
    return float(true @ overlap.max(axis=1)), float(rand), 2 * _entropy(joint) - _entropy(true) - _entropy(found)


def _score(regions: Regions, truths: list[Array]) -> list[float]:
    return [*np.mean([agreement(regions.labels, truth) for truth in truths], axis=0), regions.count]


def _truths(path: Path) -> list[Array]:
    return [person["Segmentation"][0, 0] for person in loadmat(path)["groundTruth"][0]]


def _entropy(shares: Array) -> float:
    present = shares[shares > 0]
    return float(-present @ np.log2(present))
