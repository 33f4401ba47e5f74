"""What became of a photo's shadows, and how likely that is to be right."""

import numpy as np

from unshade.apply.gain import Gain
from unshade.ops.arrays import Array
from unshade.ops.filters import mean_channel
from unshade.reason import Reason
from unshade.relight.learned.belief import Belief
from unshade.relight.learned.steps import Steps
from unshade.stages import Detection, Relighting

_TRIFLE = 0.005
"""A shadow over a smaller share of the photo is not worth a word."""
_SHADOW_LEFT = 0.35
"""The confidence in a photo whose shadow stays, which ranks it after the most doubtful changes."""


def left_alone(detection: Detection, belief: Belief) -> Relighting:
    """Leaving a photo alone is right as far as it has no shadow."""
    has_shadow = detection.prediction.has_shadow if detection.prediction else float(detection.mask.any())
    confidence = 1 - (1 - _SHADOW_LEFT) * has_shadow
    is_black = belief.black.max() > 0.5
    if detection.vouched is not None:
        why = "the masked shadow is black" if is_black else "nothing lit beside the mask shows how much light it lacks"
        return Relighting(Reason.TOO_DARK if is_black else Reason.UNSURE, confidence=0, note=f"left alone: {why}")
    if has_shadow < 0.5 or belief.detected.mean() < _TRIFLE:
        return Relighting(Reason.NO_SHADOW, confidence=confidence)
    return Relighting(Reason.TOO_DARK if is_black else Reason.UNSURE, confidence=confidence)


def page_evened(gain: Gain, paper: float) -> Relighting:
    """Only paper shows the light, so the more of the photo is `paper`, the surer."""
    return Relighting(Reason.SHADOW_REMOVED, (gain,), _ratio(gain.field), confidence=paper**0.5)


def relit(detection: Detection, belief: Belief, steps: Steps, log_gain: Array, gain: Gain) -> Relighting:
    """Results go wrong where the detector wavers, and where an edge still shows afterwards."""
    shadow = detection.probability[::2, ::2]
    decided = (np.count_nonzero(shadow > 0.9) + 1) / (np.count_nonzero(shadow > 0.2) + 1)
    before, after = (
        float((mean_channel(np.abs(each)) * steps.edges).sum()) for each in (steps.before, steps.after(log_gain))
    )
    closed = max(1 - after / (before + 1e-6), 0)
    partly = (belief.detected - belief.relit).mean() > max(_TRIFLE, belief.relit.mean() / 3)
    reason = Reason.PARTLY_REMOVED if partly else Reason.SHADOW_REMOVED
    return Relighting(reason, (gain,), _ratio(gain.field), confidence=float(np.sqrt(decided * closed)))


def _ratio(gain: Array) -> list[float]:
    """Direct over ambient light in the deeper half of what was relit."""
    every = max(len(gain) // 100, 1)
    gains = gain[::every, ::every].reshape(-1, 3)
    depth = np.log(gains.mean(axis=1))
    ratio: list[float] = (np.median(gains[depth >= depth.max() / 2 - 0.03], axis=0) - 1).tolist()
    return ratio
