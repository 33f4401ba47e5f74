"""Detection by a network, which also guesses how much light each pixel lacks and what kind of photo this is."""

import itertools
import math
from dataclasses import replace

import cv2
import numpy as np

from unshade import models
from unshade.errors import RecipeError
from unshade.models.runtime import planar, session, sigmoid
from unshade.ops.arrays import Array
from unshade.ops.filters import intricacy, ramp
from unshade.ops.scaling import shrink
from unshade.settings.shadows import Network
from unshade.stages import Detection, Prediction
from unshade.working_copy import WorkingCopy

_STRIDE, _PATCH = 16, 14
_LEAST_PIXELS = 288 * 288
"""Smaller photos are enlarged to the size that the network learnt on."""
_QUARTER = 0.58
"""The share of the width and of the height that a closer look takes in, so that the four overlap."""
_CLOSER_SHARE = 0.7
"""The quarters see more detail, and the whole view keeps a say on what is what."""
_SMALL = 0.015, 0.03
"""Below these shares of the photo, even a single shadow is too small for the whole view to judge."""
_SUSPECTED = 0.3, 0.6
_LIKELY = 0.9


def study(photo: WorkingCopy, settings: Network) -> Detection:
    fields, colours, kind = _look(photo.image, settings, photo.shape)
    least = math.log(settings.threshold / (1 - settings.threshold))
    if photo.closer is not None:
        fields, kind[0] = _look_closer(photo.closer, settings, fields, kind[0], sigmoid(fields[0] - least))
    probability, (has_shadow, is_page, is_portrait) = sigmoid(fields[0] - least), sigmoid(kind).tolist()
    # A photo with a real shadow nearly always has a spot that leaves no doubt. Black beams on a wall have none.
    has_shadow = min(has_shadow, max(float(probability.max()), _LIKELY))
    prediction = Prediction(fields[1], colours, has_shadow, is_page, is_portrait)
    return replace(Detection.of(photo, probability), prediction=prediction)


def _look(image: Array, settings: Network, shape: tuple[int, int]) -> tuple[Array, Array, Array]:
    """Two planes of `shape`, the logit of shadow and the log gain; the gain's colours; and the logits of the kind."""
    inputs = network_inputs(image, settings)
    network = session(path := models.locate(settings))
    if {each.name for each in network.get_inputs()} != inputs.keys():
        raise RecipeError(f"{path} is not a shadow network: its inputs must be {' and '.join(inputs)}")
    (fields,), (kind,) = network.run(None, inputs)
    planes = np.stack([cv2.resize(each, shape[::-1]) for each in (fields[0], fields[1:].mean(axis=0))])
    return planes, np.dstack(list(fields[1:, 2::4, 2::4])), kind


def _look_closer(
    image: Array, settings: Network, fields: Array, has_shadow: float, probability: Array
) -> tuple[Array, float]:
    """The planes and the logit of "has a cast shadow", amended by those overlapping quarters that hold small shadows.

    Each quarter fades out where the next takes over.
    """
    (height, width), amended, surest = probability.shape, fields.copy(), has_shadow
    intricate, is_small = intricacy(probability), 1 - float(ramp(probability.mean(), *_SMALL))
    for down, across in itertools.product((1, -1), repeat=2):
        part = np.s_[..., _end(height, down), _end(width, across)]
        if need := max(intricate, is_small * float(ramp(probability[part].max(), *_SUSPECTED))):
            view = image[_end(image.shape[0], down), _end(image.shape[1], across)]
            quarter, _, kind = _look(view, settings, probability[part].shape)
            fade = np.outer(_fade(height)[::down], _fade(width)[::across])
            amended[part] += np.float32(need * _CLOSER_SHARE) * fade * (quarter - fields[part])
            surest = max(surest, has_shadow + need * (kind[0] - has_shadow))
    return amended, surest


def _end(length: int, side: int) -> slice:
    part = round(length * _QUARTER)
    return slice(0, part) if side > 0 else slice(length - part, length)


def _fade(length: int) -> Array:
    part = round(length * _QUARTER)
    return np.minimum(np.arange(part, 0, -1, dtype=np.float32) / (2 * part - length + 1), 1)


def network_inputs(image: Array, settings: Network) -> dict[str, Array]:
    pixels = min(settings.pixels, max(image.shape[0] * image.shape[1], _LEAST_PIXELS))
    patches = min(settings.patches, pixels // _STRIDE**2)
    return {"image": _tensor(image, pixels / _STRIDE**2, _STRIDE), "overview": _tensor(image, patches, _PATCH)}


def _tensor(image: Array, tiles: float, tile: int) -> Array:
    """The whole image as 1×3×H×W, in about `tiles` squares of `tile` pixels."""
    height, width = image.shape[:2]
    rows = max(1, round(math.sqrt(tiles * height / width)))
    size = max(1, round(tiles / rows)) * tile, rows * tile
    resized = shrink(image, size) if size[0] < 0.7 * width else cv2.resize(image, size)
    return planar(resized) * np.float32(1 / 255)
