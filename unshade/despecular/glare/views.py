"""Asks the network about a photo from four sides. It sees real glare from all of them, and its mistakes seldom."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import cv2
import numpy as np

from unshade.despecular.glare.fields import Answer
from unshade.ops.arrays import Array

_MIRRORS: tuple[Callable[[Array], Array], ...] = (
    lambda image: image,
    lambda image: cv2.flip(image, -1),
    cv2.transpose,
    lambda image: cv2.flip(cv2.transpose(image), -1),
)
"""Each undoes itself."""


@dataclass(frozen=True)
class Consensus:
    log_odds: Array
    """h×w float32: the mean of the views."""
    evidence: Array
    """h×w float32: the log odds without single pixels' peaks, and lower where the views disagree."""
    views: list[tuple[Callable[[Array], Array], Answer]]

    @classmethod
    def ask(cls, model: Path, image: Array, least: float) -> Self | None:
        """None as soon as a view has no log odds over `least`. For most photos that is the first."""
        answers = []
        for mirror in _MIRRORS:
            answers.append((mirror, answer := Answer.ask(model, mirror(image))))
            if answer.peak() <= least:
                return None
        log_odds = np.stack([mirror(answer.log_odds()) for mirror, answer in answers])
        mean = log_odds.mean(axis=0)
        return cls(mean, cv2.blur((mean + log_odds.min(axis=0)) / 2, (3, 3)), answers)

    @cached_property
    def specular(self) -> Array:
        """h×w×3 float32: the mean of the views. Only a photo whose glare is believed needs it."""
        return np.asarray(np.mean([mirror(answer.specular()) for mirror, answer in self.views], axis=0))
