"""The default despecular method: a small network finds highlights, and the surface is restored inside them alone.

Methods that go by colour alone darken whatever is white or grey. Here a pixel changes only as far as the network is
sure of a highlight, and the colours around it bear the restored surface out.
"""

from dataclasses import replace

import cv2
import numpy as np

from unshade.apply.repair import Repair
from unshade.despecular.glare import find
from unshade.despecular.glare.restore import restore
from unshade.despecular.glare.views import Consensus
from unshade.models import locate
from unshade.models.runtime import sigmoid
from unshade.ops.arrays import Array
from unshade.ops.filters import mean_channel, ramp, scaled, square
from unshade.reason import Reason
from unshade.settings.glare import Glare
from unshade.stages import Despeculation
from unshade.working_copy import WorkingCopy

_LEEWAY = 1.0
"""A view whose log odds fall short of the bar by more all but rules glare out, so the others are not asked."""
_FAINTEST = 0.5, 1
"""Levels of glare that are not worth a changed pixel."""
_SKIRT = 40, 80
"""Levels. What stands out more than this beside a highlight is a pale thing, and none of its skirt."""
_DETECTED = 0.25
"""The belief from which a pixel is reported as a highlight."""
_TRUSTED = 0.3, 0.6
"""The trust at which a repair begins to be applied, and at which all of it is."""
_RISK = 0.15
"""Doubtful levels taken off, as a mean over the photo, at which the confidence is a half."""


def study(photo: WorkingCopy, settings: Glare) -> Despeculation:
    with np.errstate(divide="ignore"):
        bar = float(np.log(np.divide(settings.certainty, 1 - settings.certainty)))
    seen = Consensus.ask(locate(settings), photo.image, bar - _LEEWAY)
    if seen is None:
        return Despeculation(photo, Reason.NO_GLARE)
    believed = find.belief(seen.log_odds, seen.evidence, bar, photo.valid)
    if not believed.any():
        return Despeculation(photo, Reason.NO_GLARE)
    glare, trust = _glare(photo.image, seen, believed, bar)
    highlights = believed > _DETECTED if believed.max() > _DETECTED else None
    repaired = cv2.subtract(photo.image, cv2.convertScaleAbs(glare))
    if np.array_equal(repaired, photo.image):
        return Despeculation(photo, Reason.UNSURE, highlights=highlights)
    return Despeculation(
        replace(photo, image=repaired),
        Reason.GLARE_REMOVED,
        (Repair(photo.image, repaired),),
        highlights,
        confidence=_confidence(mean_channel(glare), trust * sigmoid(cv2.dilate(seen.evidence, square(9)))),
    )


def _glare(image: Array, seen: Consensus, believed: Array, bar: float) -> tuple[Array, Array]:
    """The h×w×3 levels to take off, and the h×w trust in the surface that is left."""
    amount = mean_channel(seen.specular)
    share = np.maximum(
        cv2.dilate(believed, square(3)), find.skirt(believed, seen.log_odds) * (1 - ramp(amount, *_SKIRT))
    )
    # The whole of a doubtful highlight is restored, and that is applied in part.
    inside, touched = ramp(believed, 0, 0.1), ramp(share, 0, 0.1)
    restored = restore(image, scaled(seen.specular, touched * ramp(amount, *_FAINTEST)), inside)
    share *= ramp(restored.trust, *_TRUSTED) * find.proof(image, seen.evidence, amount * touched, bar)
    return scaled(image - restored.surface, share), restored.trust


def _confidence(removed: Array, sureness: Array) -> float:
    """It falls with how much was taken off, and with the doubt that this was glare."""
    return _RISK / (_RISK + float((removed * (1 - sureness)).mean()))
