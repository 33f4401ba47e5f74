"""Relighting by a network that reads the light across each shadow's edge, from coarse to fine."""

import cv2
import numpy as np

from unshade import models
from unshade.apply.gain import Gain
from unshade.ops.arrays import Array
from unshade.ops.filters import intricacy, resize_like, scaled
from unshade.relight.learned import pages, passes, relief, verdict
from unshade.relight.learned.belief import Belief
from unshade.relight.learned.steps import Steps
from unshade.settings.shadows import Learned
from unshade.stages import Detection, Matte, Relighting
from unshade.working_copy import WorkingCopy

_SMALL_REACH = 0.15
_FACE_KEEPS = 0.15
"""A face that keeps a little of its shadow looks natural, and one that is lit too much does not."""


def study(photo: WorkingCopy, detection: Detection, matte: Matte, settings: Learned) -> Relighting:
    if detection.vouched is None and pages.is_page(photo, detection):
        page = pages.Sheet.of(photo, detection)
        if page and (gain := page.evened(detection.probability)):
            return verdict.page_evened(gain, page.paper_share)
    belief = Belief.of(photo.image, detection, settings.certainty)
    if not belief.relit.any():
        return verdict.left_alone(detection, belief)
    model, cues, intricate = models.locate(settings), cues_of(detection, matte), intricacy(detection.probability)
    log_gain = passes.broad_log_gain(model, photo.image, cues, hue_of(detection), zoom=1 + 0.75 * intricate)
    steps = Steps.of(photo.image, detection.probability, belief.relit.shape)
    belief = belief.borne_out(steps, cv2.transform(log_gain, passes.TO_RGB), detection.vouched)
    if not belief.relit.any():
        return verdict.left_alone(detection, belief)
    reach = belief.reach()
    # Over large shadows, a pass at twice the working size costs more than all the rest, and gains little.
    is_small = intricate or reach.mean() < _SMALL_REACH
    image = photo.closest if is_small or photo.closest.size < 2 * photo.image.size else photo.image
    if prediction := detection.prediction:
        reach *= np.float32(1 - _FACE_KEEPS * prediction.is_portrait)
    log_gain = passes.fine_log_gain(model, image, cues, log_gain, reach > 0)
    log_gain[..., 0] += relief.added_log_gain(image, log_gain[..., 0], steps)
    log_gain = scaled(cv2.transform(log_gain, passes.TO_RGB), resize_like(reach, image))
    gain = Gain(np.exp(log_gain), 255 * passes.BLACK_OFFSET, image)
    return verdict.relit(detection, belief, steps, log_gain, gain)


def cues_of(detection: Detection, matte: Matte) -> Array:
    """What the network is told of the earlier stages."""
    predicted = detection.prediction.log_gain if detection.prediction else np.zeros_like(matte.blocked)
    return cv2.merge([detection.probability, matte.blocked, np.maximum(predicted, 0)])


def hue_of(detection: Detection) -> Array:
    """The colour of the predicted log gain for each unit of its brightness: two opponent axes, at a small size."""
    if not detection.prediction:
        return np.zeros((1, 1, 2), np.float32)
    predicted = cv2.transform(cv2.blur(detection.prediction.colours, (3, 3)), passes.TO_OPPONENT)
    return np.clip(predicted[..., 1:] / (np.abs(predicted[..., :1]) + np.float32(0.05)), -1, 1)
