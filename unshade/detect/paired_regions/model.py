"""The detector's trained parts, and their file."""

from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path
from typing import Self

from unshade.detect.paired_regions import textons
from unshade.detect.paired_regions.features import PAIR_COLUMNS, SINGLE_COLUMNS
from unshade.errors import RecipeError
from unshade.ops import svm
from unshade.ops.arrays import Array


class Relation(IntEnum):
    """The classes of the pairwise SVM."""

    DIFFERENT_LIGHT = 0
    SAME_LIGHT = 1
    DIFFERENT_MATERIAL = 2


@dataclass(frozen=True)
class Model:
    codebooks: Array
    """2×128×24: the textons of plain and of normalised filter responses."""
    single: svm.Svm
    """Class 1 is shadow."""
    pair: svm.Svm

    @classmethod
    def load(cls, path: Path) -> Self:
        widths = {"single": sum(map(len, SINGLE_COLUMNS.values())), "pair": sum(map(len, PAIR_COLUMNS.values()))}
        svms, arrays = svm.load(path, widths, ["codebooks"])
        if arrays["codebooks"].shape != (2, textons.COUNT, textons.FILTERS):
            raise RecipeError(f"{path} is not a .npz model for this detector: its textons have the wrong form")
        return cls(arrays["codebooks"], **svms)

    def save(self, path: Path) -> None:
        svm.save(path, {"single": self.single, "pair": self.pair}, {"codebooks": self.codebooks})
