"""Random numbers, fields and crops that the scenes are made of."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.random import Generator

from unshade.ops.arrays import Array

SIDE = 128
ROWS, COLUMNS = np.mgrid[:SIDE, :SIDE].astype(np.float32)


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())


def blur(image: Array, sigma: float) -> Array:
    return cv2.GaussianBlur(image, (0, 0), sigma)


def noise(rng: Generator, grain: float) -> Array:
    """A smooth field of about unit variance, whose features are `grain` pixels wide."""
    cells = int(SIDE / grain) + 2
    return cv2.resize(rng.standard_normal((cells, cells), np.float32), (SIDE, SIDE), interpolation=cv2.INTER_CUBIC)


def frame(rng: Generator, centre: Array | Sequence[float]) -> tuple[Array, Array]:
    """Each pixel's coordinates about `centre` (x, y), on axes turned at random."""
    turn = rng.uniform(0, 2 * np.pi)
    cos, sin, x, y = float(np.cos(turn)), float(np.sin(turn)), COLUMNS - float(centre[0]), ROWS - float(centre[1])
    return cos * x + sin * y, cos * y - sin * x


def crop(rng: Generator, image: Array, zoom: tuple[float, float] = (0.6, 1.5)) -> Array:
    """A SIDE×SIDE piece of `image`, at a random scale."""
    height, width = image.shape[:2]
    side = min(round(SIDE / log_uniform(rng, *zoom)), height, width)
    top, left = rng.integers(height - side + 1), rng.integers(width - side + 1)
    piece = image[top : top + side, left : left + side]
    return cv2.resize(piece, (SIDE, SIDE), interpolation=cv2.INTER_AREA if side > SIDE else cv2.INTER_CUBIC)


def any_crop(rng: Generator, photos: Sequence[Array], zoom: tuple[float, float] = (0.6, 1.5)) -> Array:
    return crop(rng, photos[int(rng.integers(len(photos)))], zoom)


def linear(image: Array) -> Array:
    """uint8 sRGB as float32 light."""
    return cv2.LUT(image, (np.arange(256, dtype=np.float32) / 255) ** 2.2)


def colour(rng: Generator) -> Array:
    """A reflectance. Most are vivid, and warm hues are the commonest, as among glossy things."""
    hue = rng.uniform(0, 360) if rng.random() < 0.6 else rng.uniform(-20, 100) % 360
    saturation = rng.uniform(0.5, 1) if rng.random() < 0.8 else rng.uniform(0, 0.5)
    hsv = np.array([[[hue, saturation, rng.uniform(0.05, 1) ** 0.5]]], np.float32)
    return np.asarray(cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB)[0, 0].clip(0) ** 2.2 + 0.003)


def mix(under: Array, over: Array | float, cover: Array) -> Array:
    return np.asarray(under + (over - under) * cover[..., None], np.float32)
