"""Detection by a network, which also guesses how much light each pixel lacks and what kind of photo this is."""

import math

import cv2
import numpy as np

from unshade import models
from unshade.arrays import Array
from unshade.errors import RecipeError
from unshade.models.runtime import session
from unshade.scene import Scene
from unshade.settings.shadows import Network

_KINDS = ("has_shadow", "is_page", "is_portrait")
_STRIDE, _PATCH = 16, 14
_LEAST_PIXELS = 288 * 288
"""Smaller photos are enlarged to the size that the network learnt on."""


def study(scene: Scene, settings: Network) -> None:
    """Sets `shadow`, the map `guess` (log gain per channel), and a fact of 0 to 1 for each of `_KINDS`."""
    height, width = scene.image.shape[:2]
    pixels = min(settings.pixels, max(height * width, _LEAST_PIXELS))
    patches = min(settings.patches, pixels // _STRIDE**2)
    inputs = {
        "image": _tensor(scene.image, pixels / _STRIDE**2, _STRIDE),
        "overview": _tensor(scene.image, patches, _PATCH),
    }
    network = session(path := models.locate(settings))
    if {each.name for each in network.get_inputs()} != inputs.keys():
        raise RecipeError(f"{path} is not a shadow network: its inputs must be {' and '.join(inputs)}")
    fields, kind = network.run(None, inputs)
    logits = cv2.resize(fields[0, 0], (width, height))
    scene.shadow = _sigmoid(logits - math.log(settings.threshold / (1 - settings.threshold)))
    scene.maps["guess"] = cv2.resize(cv2.merge(list(fields[0, 1:])), (width, height))
    scene.facts |= dict(zip(_KINDS, _sigmoid(kind[0]).tolist(), strict=True))


def _tensor(image: Array, tiles: float, tile: int) -> Array:
    """The whole image as 1×3×H×W, in about `tiles` squares of `tile` pixels."""
    height, width = image.shape[:2]
    rows = max(1, round(math.sqrt(tiles * height / width)))
    size = max(1, round(tiles / rows)) * tile, rows * tile
    resized = cv2.resize(image, size, interpolation=cv2.INTER_AREA if size[0] < 0.7 * width else cv2.INTER_LINEAR)
    return np.multiply(resized.transpose(2, 0, 1)[None], np.float32(1 / 255), order="C")


def _sigmoid(logits: Array) -> Array:
    return np.asarray(1 / (1 + np.exp(-np.clip(logits, -30, 30))))
