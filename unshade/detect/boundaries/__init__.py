"""Bhattacharyya (2004), chapter 4: SVMs judge the boundaries between mean-shift regions, and then the regions.

The SVMs know luminance Retinex images. If the first stage applied no Retinex, the detector takes one for its own use.
They go by colour, so on a grey photo nothing is detected, and a note says so.
"""

import numpy as np

from unshade import models
from unshade.despecular.retinex import is_grey, luminance_image
from unshade.detect.boundaries import machines
from unshade.detect.boundaries.sides import Sides, segment
from unshade.scene import Scene
from unshade.settings.bhattacharyya import Boundaries

RETINEX_ALONE = "grey photo: the Retinex alone was applied, as this method finds highlights and shadows by colour"
NO_SHADOWS = "grey photo: no shadows were looked for, as this detector goes by colour"


def study(scene: Scene, settings: Boundaries) -> None:
    if scene.facts.get("grey") or is_grey(scene.image):
        scene.facts["note"] = RETINEX_ALONE if "retinex" in scene.facts else NO_SHADOWS
        scene.shadow = np.zeros(scene.image.shape[:2], np.float32)
        return
    svms = machines.load(models.locate(settings))
    image = luminance_image(scene)
    regions = segment(image)
    sides = Sides.of(regions, image * np.float32(1 / 255))
    classes = machines.classify(sides, svms.boundary, svms.problem if settings.second_svm else None)
    probability = machines.shadow_probability(sides.shadow_shares(classes, regions.count), svms.region)
    scene.shadow = probability[regions.labels]
    scene.maps["retinex_regions"] = regions.labels
    if (mask := scene.mask).any():
        scene.facts["confidence"] = float(scene.shadow[mask].mean())
