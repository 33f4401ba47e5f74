"""Relighting by a ratio that varies across each shadow, and only where the photo supports one.

Ordinary surfaces take their ratio from pairs of patches across the edge, as in Guo, Dai and Hoiem (2012). Pages take it
from their paper. Faces curve too much for either, and take the network's prediction.
"""

import cv2
import numpy as np

from unshade.apply.gain import apply_gain
from unshade.canvas import Canvas
from unshade.ops.arrays import Array
from unshade.ops.filters import box_around, mean_channel, ramp, scaled
from unshade.relight.local_ratio import dapples, pages, surfaces
from unshade.relight.local_ratio.relit import Relit
from unshade.scene import Scene
from unshade.settings.shadows import LocalRatio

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


def study(scene: Scene, settings: LocalRatio) -> None:
    """Sets `gain`, and the facts `ratio`, `black_offset` and `confidence`."""
    window, relit = _relight(scene, settings)
    if relit is None:
        scene.facts["confidence"] = _confidence_in_leaving(scene)
        if scene.facts.get("mask_given") and scene.mask.any():
            scene.facts["note"] = "left alone: nothing lit beside the mask shows how much light it lacks"
        return
    scene.gain = np.ones(scene.image.shape, np.float32)
    np.exp(relit.gain * (np.abs(relit.gain) > _UNSEEN), out=scene.gain[window])
    scene.facts |= {
        "ratio": _ratio(relit.gain),
        "black_offset": relit.black_offset,
        "confidence": _confidence(scene, relit.evidence),
    }
    if relit.flecked is not None:
        scene.maps["flecked"] = np.zeros(scene.image.shape[:2], np.float32)
        scene.maps["flecked"][window] = relit.flecked


def apply(canvas: Canvas, scene: Scene, settings: LocalRatio, strength: float) -> bool:
    return apply_gain(canvas, scene, strength)


def _relight(scene: Scene, settings: LocalRatio) -> tuple[tuple[slice, slice], Relit | None]:
    """The part of the working copy that changes, and how."""
    assert scene.matte is not None
    if scene.facts.get("is_page", 0) > 0.5:
        assert scene.shadow is not None
        return np.s_[:, :], pages.relight(scene.image, scene.maps["predicted_log_gain"], scene.shadow)
    if not scene.matte.any():
        return np.s_[:, :], None
    window = box_around((scene.matte > 0) | scene.mask, _SURROUNDINGS)
    image, matte = scene.image[window], np.ascontiguousarray(scene.matte[window])
    predicted_log_gain = scene.maps["predicted_log_gain"][window] if "predicted_log_gain" in scene.maps else None
    certain = scene.facts.get("has_shadow", 1) >= settings.certainty
    if "predicted_colour_log_gain" in scene.maps:
        return window, _face(scene.maps["predicted_colour_log_gain"][window], matte) if certain else None
    draft = surfaces.vote(image, matte, predicted_log_gain, settings) if certain else None
    trusted = draft and _confidence(scene, draft.evidence) >= _LEAST_CONFIDENCE
    voted = surfaces.relight(draft, settings) if draft and trusted else None
    if voted and voted.evidence > _CLEAN_EDGES:
        return window, voted
    relit = voted or Relit(np.zeros(image.shape, np.float32), evidence=0.3)
    flecked = dapples.relight(relit.gain, image, (matte > 0.5) | scene.mask[window], relit.black_offset)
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


def _confidence(scene: Scene, evidence: float) -> float:
    """Results go wrong where the detector wavers, and where the edges disagree about the light."""
    assert scene.shadow is not None
    shadow = scene.shadow[::2, ::2]
    decided = (np.count_nonzero(shadow > 0.97) + 1) / (np.count_nonzero(shadow > 0.3) + 1)
    return float(np.sqrt(decided * evidence))


def _confidence_in_leaving(scene: Scene) -> float:
    """Leaving a photo alone is right as far as it has no shadow, and never as bad as making it worse."""
    return 1 - (1 - _SHADOW_LEFT) * float(scene.facts.get("has_shadow", scene.mask.any()))
