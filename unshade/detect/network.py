"""Detection by a network, which also guesses how much light each pixel lacks and what kind of photo this is."""

import math
from dataclasses import replace

import cv2
import numpy as np

from unshade import models
from unshade.errors import RecipeError
from unshade.models.runtime import session, sigmoid
from unshade.ops.arrays import Array
from unshade.ops.scaling import shrink
from unshade.settings.shadows import Network
from unshade.stages import Detection, Prediction
from unshade.working_copy import WorkingCopy

_STRIDE, _PATCH = 16, 14
_LEAST_PIXELS = 288 * 288
"""Smaller photos are enlarged to the size that the network learnt on."""


def study(photo: WorkingCopy, settings: Network) -> Detection:
    height, width = photo.shape
    inputs = network_inputs(photo.image, settings)
    network = session(path := models.locate(settings))
    if {each.name for each in network.get_inputs()} != inputs.keys():
        raise RecipeError(f"{path} is not a shadow network: its inputs must be {' and '.join(inputs)}")
    fields, kind = network.run(None, inputs)
    logits = cv2.resize(fields[0, 0], (width, height))
    probability = sigmoid(logits - math.log(settings.threshold / (1 - settings.threshold)))
    has_shadow, is_page, is_portrait = sigmoid(kind[0]).tolist()
    log_gain = cv2.resize(fields[0, 1:].mean(axis=0), (width, height))
    colour_log_gain = cv2.resize(cv2.merge(list(fields[0, 1:])), (width, height)) if is_portrait > 0.5 else None
    prediction = Prediction(log_gain, colour_log_gain, has_shadow, is_page, is_portrait)
    return replace(Detection.of(photo, probability), prediction=prediction)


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
    return np.multiply(resized.transpose(2, 0, 1)[None], np.float32(1 / 255), order="C")
