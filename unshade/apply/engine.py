"""The one way in which full-size pixels change.

A study ends in corrections: small, upright, and able to travel between machines. A correction is fitted once to the
whole canvas, and then corrects any patch of it. The whole canvas is just the largest patch.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Protocol, Self

from unshade.canvas import Canvas
from unshade.ops.arrays import Array

Window = tuple[slice, slice]
"""Rows and columns of a canvas, as it is stored."""


@dataclass(frozen=True)
class Patch:
    """A window's pixels, contiguous, and where they lie in the canvas."""

    pixels: Array
    valid: Array | None
    rows: slice
    columns: slice

    @classmethod
    def whole(cls, canvas: Canvas) -> Self:
        """The canvas's own pixels, not a copy."""
        height, width = canvas.pixels.shape[:2]
        return cls(canvas.pixels, canvas.valid, slice(0, height), slice(0, width))

    @classmethod
    def copied(cls, canvas: Canvas, rows: slice, columns: slice) -> Self:
        valid = None if canvas.valid is None else canvas.valid[rows, columns].copy()
        return cls(canvas.pixels[rows, columns].copy(), valid, rows, columns)


class Corrector(Protocol):
    """A correction fitted to one canvas. It keeps no reference to the canvas's pixels."""

    @property
    def margin(self) -> int:
        """How far from a pixel it reads. Pixels nearer than this to where a patch was cut may come out wrong."""

    def correct(self, patch: Patch) -> None:
        """Change the patch's valid pixels in place."""


class Correction(Protocol):
    """A frozen dataclass that `unshade.packing` can pack."""

    def fit(self, canvas: Canvas, strength: float) -> Corrector | None:
        """None if it would change nothing. The canvas has had the corrections before this one, and is only read."""


Step = tuple[Correction, float]
"""A correction and its strength, above 0."""


def apply(canvas: Canvas, steps: Iterable[Step]) -> bool:
    """Correct the whole canvas in place, and say whether any pixel may have changed."""
    return any([_fit_and_correct(canvas, *step) is not None for step in steps])  # noqa: C419  # Every step must run.


class Windows:
    """Any window of a canvas as `apply` would leave it, for the cost of that window. The canvas does not change."""

    def __init__(self, canvas: Canvas, steps: Sequence[Step]) -> None:
        # A correction is fitted to what those before it made.
        scratch = replace(canvas, pixels=canvas.pixels.copy()) if len(steps) > 1 else canvas
        fitted = [_fit_and_correct(scratch, *step) for step in steps[:-1]]
        fitted += [correction.fit(scratch, strength) for correction, strength in steps[-1:]]
        self._canvas, self._correctors = canvas, [each for each in fitted if each]

    def __getitem__(self, window: Window) -> Array:
        margin = sum(each.margin for each in self._correctors)
        outer, inner = [], []
        for span, length in zip(window, self._canvas.pixels.shape, strict=False):
            start, stop, step = span.indices(length)
            if step != 1 or stop <= start:
                raise ValueError(f"a window needs adjacent rows and columns of the photo, not {span}")
            outer.append(slice(first := max(start - margin, 0), min(stop + margin, length)))
            inner.append(slice(start - first, stop - first))
        patch = Patch.copied(self._canvas, *outer)
        for corrector in self._correctors:
            corrector.correct(patch)
        return patch.pixels[tuple(inner)]


def _fit_and_correct(canvas: Canvas, correction: Correction, strength: float) -> Corrector | None:
    if corrector := correction.fit(canvas, strength):
        corrector.correct(Patch.whole(canvas))
    return corrector
