"""Bhattacharyya (2004), chapter 4: SVMs judge the boundaries between mean-shift regions, and then the regions.

The SVMs know luminance Retinex images. If the first stage applied no Retinex, the detector takes one for its own use.
They go by colour, so on a grey photo nothing is detected, and a note says so.
"""

from dataclasses import replace

import numpy as np

from unshade import models
from unshade.despecular.retinex import is_grey, luminance_image
from unshade.detect.boundaries import machines
from unshade.detect.boundaries.sides import Sides, segment
from unshade.settings.bhattacharyya import Boundaries
from unshade.stages import Detection
from unshade.working_copy import WorkingCopy

RETINEX_ALONE = "grey photo: the Retinex alone was applied, as this method finds highlights and shadows by colour"
NO_SHADOWS = "grey photo: no shadows were looked for, as this detector goes by colour"


def study(photo: WorkingCopy, settings: Boundaries) -> Detection:
    if photo.was_grey or is_grey(photo.image):
        nothing = Detection.of(photo, np.zeros(photo.shape, np.float32))
        return replace(nothing, note=RETINEX_ALONE if photo.has_retinex else NO_SHADOWS)
    svms = machines.load(models.locate(settings))
    image = luminance_image(photo)
    regions = segment(image)
    sides = Sides.of(regions, image * np.float32(1 / 255))
    classes = machines.classify(sides, svms.boundary, svms.problem if settings.second_svm else None)
    probability = machines.shadow_probability(sides.shadow_shares(classes, regions.count), svms.region)
    found = Detection.of(photo, probability[regions.labels])
    confidence = float(found.probability[found.mask].mean()) if found.mask.any() else None
    return replace(found, regions=regions.labels, confidence=confidence)
