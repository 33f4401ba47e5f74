"""A training sample, and what the samplers put one together with."""

from dataclasses import dataclass

import cv2
import numpy as np

from training.shadows.shapes import blur
from unshade.ops.arrays import Array

UNKNOWN = -1.0


@dataclass
class Sample:
    image: Array
    """S×S×3, 0 to 1."""
    mask: Array
    gain: Array
    """S×S×3: the log of lit over shaded."""
    trust: Array | float = 1.0
    """The weight of each pixel's gain."""
    has_shadow: float = 1.0
    is_page: float = 0.0
    is_portrait: float = 0.0
    lit: Array | None = None
    """The same view without its shadows, where that is known."""
    is_complete: bool = True
    """Whether the mask holds every shadow, so that whatever else is dark is a dark thing."""
    is_real_pair: bool = False
    known: Array | float = 1.0
    """The weight of each pixel's mask."""


def unshaded(image: Array) -> Sample:
    return Sample(image, np.zeros(image.shape[:2], np.float32), np.zeros_like(image), has_shadow=0.0, lit=image)


def lay_on(sample: Sample, thing: Array, shape: Array) -> None:
    ground = 1 - blur(shape, 0.7)
    sample.image, sample.lit = over(sample.image, thing, ground), over(sample.lit, thing, ground)
    sample.mask, sample.gain = sample.mask * ground, sample.gain * ground[..., None]


def shadow_label(mask: Array) -> float:
    """A sample's `has_shadow`. A trace of one teaches neither answer."""
    return 1.0 if mask.mean() > 0.005 else UNKNOWN


def mask_of(cover: Array) -> Array:
    return np.clip(cover * 4 - 1.4, 0, 1)


def over(top: Array, bottom: Array, share: Array) -> Array:
    return np.asarray(bottom + (top - bottom) * cv2.merge([share] * 3))
