"""The mask itself as the matte."""

import numpy as np

from unshade.scene import Scene
from unshade.settings.shadows import Hard


def study(scene: Scene, settings: Hard) -> None:
    scene.matte = scene.mask.astype(np.float32)
