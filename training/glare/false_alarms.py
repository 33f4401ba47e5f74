"""The places in photos without glare that a network takes for glare. Random crops would seldom meet them."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import cv2
import numpy as np

from training.glare.draws import SIDE
from unshade.despecular.glare.fields import Answer
from unshade.models.runtime import sigmoid
from unshade.ops.arrays import Array

_MISLED = 0.5
_MOST_IN_A_PHOTO = 5
_SURROUNDINGS = SIDE * 3 // 2


def false_alarms(model: Path, photos: Iterable[Array]) -> Iterator[Array]:
    """A piece of the photo around each."""
    for photo in photos:
        chance = sigmoid(Answer.ask(model, photo).log_odds())
        for _ in range(_MOST_IN_A_PHOTO):
            _, peak, _, (x, y) = cv2.minMaxLoc(chance)
            if peak < _MISLED:
                break
            top, left = (np.array([y, x]) - _SURROUNDINGS // 2).clip(
                0, (np.array(chance.shape) - _SURROUNDINGS).clip(0)
            )
            piece = np.s_[top : top + _SURROUNDINGS, left : left + _SURROUNDINGS]
            chance[piece] = 0
            yield photo[piece]
