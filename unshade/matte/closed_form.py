"""Closed-form matting from constraints drawn from the mask (Guo, Dai and Hoiem, 2012, section 3.2)."""

import numpy as np

from unshade.matte.constraints import choose
from unshade.matte.solver import solve
from unshade.settings.guo import ClosedForm
from unshade.stages import Detection, Matte
from unshade.working_copy import WorkingCopy


def study(photo: WorkingCopy, detection: Detection, settings: ClosedForm) -> Matte:
    mask = detection.mask
    if not mask.any():
        return Matte(np.zeros(mask.shape, np.float32))
    held = photo.where_valid(choose(mask, settings) | choose(~mask, settings))
    return Matte(solve(photo.image, mask, held * np.float32(settings.weight), epsilon=settings.epsilon))
