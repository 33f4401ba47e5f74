"""Keeps any correction off a part of the photo."""

from dataclasses import dataclass, replace

import numpy as np

from unshade.apply.engine import Correction, Corrector, Patch
from unshade.apply.repaint import enlarged_strips
from unshade.canvas import Canvas
from unshade.ops.arrays import Array


@dataclass(frozen=True)
class Sparing:
    correction: Correction
    spared: Array
    """h×w bool, upright."""

    def fit(self, canvas: Canvas, strength: float) -> Corrector | None:
        corrector = self.correction.fit(canvas, strength)
        spared = canvas.stored(self.spared).astype(np.float32)[..., None]
        return _FittedSparing(corrector, spared, canvas.pixels.shape) if corrector else None


@dataclass(frozen=True)
class _FittedSparing:
    corrector: Corrector
    spared: Array
    full_shape: tuple[int, ...]

    @property
    def margin(self) -> int:
        return self.corrector.margin

    def correct(self, patch: Patch) -> None:
        allowed = np.ones(patch.pixels.shape[:2], bool) if patch.valid is None else patch.valid.copy()
        for rows, spared in enlarged_strips(self.spared, self.full_shape, patch):
            # Any trace counts, as the edge of what was erased is known only to a working pixel.
            allowed[rows] &= spared[..., 0] == 0
        self.corrector.correct(replace(patch, valid=allowed))
