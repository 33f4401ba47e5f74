"""Relighting by a ratio that varies across each shadow, and only where the photo supports one.

Ordinary surfaces take their ratio from pairs of patches across the edge, as in Guo, Dai and Hoiem (2012). Pages take it
from their paper. Faces curve too much for either, and take the network's prediction.
"""

import cv2
import numpy as np

from unshade.apply.gain import Gain
from unshade.ops.arrays import Array
from unshade.ops.filters import box_around, mean_channel, ramp, scaled
from unshade.reason import Reason
from unshade.relight.local_ratio import dapples, pages, surfaces
from unshade.relight.local_ratio.relit import Relit
from unshade.settings.shadows import LocalRatio
from unshade.stages import Detection, Matte, Relighting
from unshade.working_copy import WorkingCopy

_SURROUNDINGS = 24
"""How far around the shadows the lit side is looked at, in working pixels."""
_UNSEEN = 1 / 512
"""A smaller log gain changes no 8-bit value."""
_CLEAN_EDGES = 0.5
"""With this much agreement along the edges, the shade is not dappled."""
_LEAST_CONFIDENCE = 0.28
"""Below this, what was voted for is as often a dark thing as a shadow."""
_SHADOW_LEFT = 0.35
"""The confidence in a photo whose shadow stays, which ranks it after the doubtful changes."""
_FACE_SHARE = 0.85
"""A face that keeps a little of its shadow looks natural, and one that is lit too much does not."""


def study(photo: WorkingCopy, detection: Detection, matte: Matte, settings: LocalRatio) -> Relighting:
    window, relit = _relight(photo, detection, matte.blocked, settings)
    if relit is None:
        note = "left alone: nothing lit beside the mask shows how much light it lacks"
        return Relighting(
            Reason.UNSURE if detection.mask.any() and matte.blocked.any() else Reason.NO_SHADOW,
            confidence=_confidence_in_leaving(detection),
            note=None if detection.vouched is None else note,
        )
    field, flecked = np.ones(photo.image.shape, np.float32), None
    np.exp(relit.gain * (np.abs(relit.gain) > _UNSEEN), out=field[window])
    if relit.flecked is not None:
        flecked = np.zeros(photo.shape, np.float32)
        flecked[window] = relit.flecked
    gain = Gain(field, relit.black_offset, photo.image, flecked)
    return Relighting(
        Reason.SHADOW_REMOVED, (gain,), _ratio(relit.gain), confidence=_confidence(detection, relit.evidence)
    )


def _relight(
    photo: WorkingCopy, detection: Detection, matte: Array, settings: LocalRatio
) -> tuple[tuple[slice, slice], Relit | None]:
    """The part of the working copy that changes, and how."""
    prediction = detection.prediction if detection.vouched is None else None
    if prediction and prediction.is_page > 0.5:
        return np.s_[:, :], pages.relight(photo.image, prediction.log_gain, detection.probability)
    if not matte.any():
        return np.s_[:, :], None
    window = box_around((matte > 0) | detection.mask, _SURROUNDINGS)
    image, matte = photo.image[window], np.ascontiguousarray(matte[window])
    predicted_log_gain = prediction.log_gain[window] if prediction else None
    certain = prediction is None or prediction.has_shadow >= settings.certainty
    if prediction and prediction.colour_log_gain is not None:
        return window, _face(prediction.colour_log_gain[window], matte) if certain else None
    draft = surfaces.vote(image, matte, predicted_log_gain, settings) if certain else None
    trusted = draft and _confidence(detection, draft.evidence) >= _LEAST_CONFIDENCE
    voted = surfaces.relight(draft, settings) if draft and trusted else None
    if voted and voted.evidence > _CLEAN_EDGES:
        return window, voted
    relit = voted or Relit(np.zeros(image.shape, np.float32), evidence=0.3)
    flecked = dapples.relight(relit.gain, image, (matte > 0.5) | detection.mask[window], relit.black_offset)
    return window, voted if flecked is None else relit._replace(flecked=flecked)


def _face(predicted_log_gain: Array, matte: Array) -> Relit:
    within = ramp(cv2.blur(matte, (9, 9)), 0, 0.1) * np.float32(_FACE_SHARE)
    return Relit(scaled(np.maximum(predicted_log_gain, 0), within), evidence=0.6)


def _ratio(gain: Array) -> list[float]:
    """Direct over ambient light in the deeper half of what was relit."""
    depth = mean_channel(gain).ravel()
    deep = np.flatnonzero(depth >= depth.max() / 2 - 0.03)
    ratio: list[float] = np.expm1(np.median(gain.reshape(-1, 3)[deep[:: len(deep) // 2000 + 1]], axis=0)).tolist()
    return ratio


def _confidence(detection: Detection, evidence: float) -> float:
    """Results go wrong where the detector wavers, and where the edges disagree about the light."""
    shadow = detection.probability[::2, ::2]
    decided = (np.count_nonzero(shadow > 0.97) + 1) / (np.count_nonzero(shadow > 0.3) + 1)
    return float(np.sqrt(decided * evidence))


def _confidence_in_leaving(detection: Detection) -> float:
    """Leaving a photo alone is right as far as it has no shadow, and never as bad as making it worse."""
    prediction = detection.prediction if detection.vouched is None else None
    has_shadow = prediction.has_shadow if prediction else float(detection.mask.any())
    return 1 - (1 - _SHADOW_LEFT) * has_shadow
