"""Skin detection by the generic skin locus (§5.3). Grey lies inside the locus, so false alarms are counted too."""

from pathlib import Path

import numpy as np

from benchmarks.applications.treatments import Treatment, read
from unshade.ops.arrays import Array

COLUMNS = ("skin found", "other pixels taken for skin", "F1")


def measure(folder: Path, treat: Treatment) -> list[str]:
    scores = []
    for path in sorted((folder / "input").iterdir()):
        found = in_locus(treat(read(path)))
        skin = read(folder / "mask" / f"{path.stem}.png").max(axis=2) >= 128
        scores.append([found[skin].mean(), found[~skin].mean(), 2 * found[skin].sum() / (found.sum() + skin.sum())])
    recall, false_alarms, f1 = np.mean(scores, axis=0)
    return [f"{recall:.1%}", f"{false_alarms:.1%}", f"{f1:.3f}"]


def in_locus(image: Array) -> Array:
    """H×W bool: the chromaticity lies between the two parabolas of the thesis's footnote 32."""
    total = np.maximum(image.sum(axis=2), 1)
    r, g = image[..., 0] / total, image[..., 1] / total
    arch = r * (1 - r)
    return np.asarray((r >= 0.2) & (r <= 0.8) & (g >= 0.2857 * arch + 0.1529) & (g <= 1.3571 * arch + 0.0893))
