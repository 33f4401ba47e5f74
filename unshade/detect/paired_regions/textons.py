"""Textons: kinds of local texture, by the filter bank of Martin, Fowlkes and Malik (2004)."""

from functools import cache
from itertools import product

import cv2
import numpy as np
from scipy.special import dawsn

from unshade.ops.arrays import Array

COUNT = 128
FILTERS = 24
STRIDE = 2
"""Every other row and column is sample enough for a region's histogram."""
_RADIUS = 4


def responses(image: Array) -> Array:
    """2×(h/STRIDE)×(w/STRIDE)×FILTERS: the bank's responses to the grey photo, plain and scaled to sum 1."""
    grey = np.pad(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), _RADIUS, "reflect").astype(np.float32) / 255
    windows = np.lib.stride_tricks.sliding_window_view(grey, (2 * _RADIUS + 1,) * 2)[::STRIDE, ::STRIDE]
    plain = np.stack([row.reshape(len(row), -1) @ _bank() for row in windows])
    # The floor keeps the rounding of flat areas from passing for texture.
    totals = np.abs(plain) @ np.ones((FILTERS, 1), np.float32) + np.float32(1e-3)
    return np.stack([plain, plain / totals])


def nearest(found: Array, codebook: Array) -> Array:
    """The number of the nearest of COUNT×FILTERS textons to each of rows×columns×FILTERS responses."""
    halves = np.square(codebook).sum(axis=1) / 2
    return np.stack([(row @ codebook.T - halves).argmax(axis=1) for row in found]).astype(np.uint8)


@cache
def _bank() -> Array:
    """pixels×FILTERS: a bar and an edge filter, twice as long as wide, at two scales and six angles."""
    y, x = np.mgrid[-_RADIUS : _RADIUS + 1, -_RADIUS : _RADIUS + 1].reshape(2, -1)
    filters = []
    for scale, angle in product((1, 2**0.5), np.arange(6) * np.pi / 6):
        along = (x * np.cos(angle) + y * np.sin(angle)) / scale
        across = (y * np.cos(angle) - x * np.sin(angle)) / (scale / 2) / 2**0.5
        # A Gaussian's second derivative, and its Hilbert transform.
        bar, edge = (2 * across**2 - 1) * np.exp(-(across**2)), (2 * across**2 - 1) * dawsn(across) - across
        filters += [profile * np.exp(-(along**2) / 2) for profile in (bar, edge)]
    bank = np.array(filters).T
    bank -= bank.mean(axis=0)
    return np.asarray(bank / np.abs(bank).sum(axis=0), np.float32)
