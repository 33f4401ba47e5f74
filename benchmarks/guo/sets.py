"""The photos that the ablations are fitted and tried on, and how their tables are printed."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from training.guo import examples
from training.guo.examples import Example, Labelled
from unshade.evaluation import mask_from_pair
from unshade.ops.arrays import Array

NAMES = ("sbu", "uiuc")


class Trial(NamedTuple):
    example: Example
    pixels: int
    """The photo's full size, by which pooled figures weigh it."""


def files(data: Path, name: str) -> list[Labelled]:
    """sbu comes with masks, and uiuc with shadow-free photos."""
    return examples.labelled_in(data / "dev" / name, "target" if name == "uiuc" else "mask")


def true_mask(file: Labelled) -> Array:
    if file.truth.parent.name == "mask":
        return examples.read_mask(file.truth)
    return mask_from_pair(examples.read(file.photo), examples.read(file.truth), "caster-removed")


def trials(data: Path, name: str, codebooks: Array) -> list[Trial]:
    loaded = ((examples.read(file.photo), true_mask(file)) for file in files(data, name))
    return [Trial(Example.of(photo, mask, codebooks=codebooks), mask.size) for photo, mask in loaded]


def show(headings: list[str], rows: Iterable[list[str]]) -> None:
    print(f"\n| {' | '.join(headings)} |\n{'|---' * len(headings)}|")
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)
