"""Closed-form matting from constraints drawn from the mask (Guo, Dai and Hoiem, 2012, section 3.2)."""

import numpy as np

from unshade.matte.constraints import choose
from unshade.matte.solver import solve
from unshade.scene import Scene
from unshade.settings.guo import ClosedForm


def study(scene: Scene, settings: ClosedForm) -> None:
    mask = scene.mask
    if not mask.any():
        scene.matte = np.zeros(mask.shape, np.float32)
        return
    held = choose(mask, settings) | choose(~mask, settings)
    if scene.valid is not None:
        held &= scene.valid
    scene.matte = solve(scene.image, mask, held * np.float32(settings.weight), epsilon=settings.epsilon)
