"""The mask itself as the matte."""

import numpy as np

from unshade.settings.shadows import Hard
from unshade.stages import Detection, Matte
from unshade.working_copy import WorkingCopy


def study(photo: WorkingCopy, detection: Detection, settings: Hard) -> Matte:
    return Matte(detection.mask.astype(np.float32))
