"""What was done to a page, for the other pictures of its file to follow."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from unshade.ops.arrays import Array
from unshade.ops.scaling import shrink
from unshade.photo.page import Page


@dataclass
class Change:
    page: Page
    decode_again: Callable[[], Page]
    notes: list[str]

    @cached_property
    def before(self) -> Array:
        """The canvas's pixels as they were. Few files need them, so they are not kept."""
        return self.decode_again().canvas.pixels

    @property
    def after(self) -> Array:
        return self.page.canvas.pixels


def resized(pixels: Array, like: tuple[int, ...]) -> Array:
    """H×W×C at the height and width with which the shape `like` starts."""
    size = like[1], like[0]
    smaller = like[0] <= pixels.shape[0] and like[1] <= pixels.shape[1]
    return np.atleast_3d(shrink(pixels, size) if smaller else cv2.resize(pixels, size))


def as_8_bits(pixels: Array, channels: int) -> Array:
    """A canvas's pixels as uint8 grey or RGB."""
    if pixels.dtype == np.uint16:
        pixels = np.atleast_3d(cv2.convertScaleAbs(pixels, alpha=1 / 257))
    if pixels.shape[2] == channels:
        return pixels
    return np.atleast_3d(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY if channels == 1 else cv2.COLOR_GRAY2RGB))


def is_grey(pixels: Array) -> bool:
    """Also where it is stored as colour."""
    return bool(np.ptp(pixels[::4, ::4], axis=2).max() <= 2)
