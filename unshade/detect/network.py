"""Detection by a network, which also guesses how much light each pixel lacks and what kind of photo this is."""

import itertools
import math
from dataclasses import replace

import cv2
import numpy as np

from unshade import models
from unshade.errors import RecipeError
from unshade.models.runtime import session, sigmoid
from unshade.ops.arrays import Array
from unshade.ops.filters import intricacy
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


def study(photo: WorkingCopy, settings: Network) -> Detection:
    fields, kind = _look(photo.image, settings, photo.shape)
    has_shadow, is_page, is_portrait = sigmoid(kind).tolist()
    least = math.log(settings.threshold / (1 - settings.threshold))
    if photo.closer is not None and (need := intricacy(sigmoid(fields[0] - least))):
        fields += np.float32(need * _CLOSER_SHARE) * (_look_closer(photo.closer, settings, photo.shape) - fields)
    prediction = Prediction(fields[1], has_shadow, is_page, is_portrait)
    return replace(Detection.of(photo, sigmoid(fields[0] - least)), prediction=prediction)


def _look(image: Array, settings: Network, shape: tuple[int, int]) -> tuple[Array, Array]:
    """The logit of shadow and the log gain, as two planes of `shape`; and the logits of the photo's kind."""
    inputs = network_inputs(image, settings)
    network = session(path := models.locate(settings))
    if {each.name for each in network.get_inputs()} != inputs.keys():
        raise RecipeError(f"{path} is not a shadow network: its inputs must be {' and '.join(inputs)}")
    (fields,), (kind,) = network.run(None, inputs)
    return np.stack([cv2.resize(each, shape[::-1]) for each in (fields[0], fields[1:].mean(axis=0))]), kind


def _look_closer(image: Array, settings: Network, shape: tuple[int, int]) -> Array:
    """The same two planes from the photo's overlapping quarters, each fading out where the next takes over."""
    fields = np.zeros((2, *shape), np.float32)
    for down, across in itertools.product((1, -1), repeat=2):
        rows, columns = (_end(length, side) for length, side in zip(image.shape, (down, across), strict=False))
        part = fields[:, _end(shape[0], down), _end(shape[1], across)]
        quarter, _ = _look(image[rows, columns], settings, part.shape[1:])
        part += quarter * np.outer(_fade(shape[0])[::down], _fade(shape[1])[::across])
    return fields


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
    return np.multiply(resized.transpose(2, 0, 1)[None], np.float32(1 / 255), order="C")
