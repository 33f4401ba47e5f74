"""Drawn scenes whose truth is known."""

import numpy as np

SAND = (200, 170, 130)
SHADE = np.array([0.40, 0.43, 0.50])


def surface(colour, shape=(240, 320), noise=1.0):
    """A flat colour with a little grain, as floats."""
    return np.array(colour, float) + np.random.default_rng(0).normal(0, noise, (*shape, 1))


def hill(shape, centre, sigma):
    y, x = np.indices(shape)
    return np.exp(-((y - centre[0]) ** 2 + (x - centre[1]) ** 2) / (2 * sigma**2))


def as_photo(values):
    return np.clip(values, 0, 255).round().astype(np.uint8)


def glossy():
    """Red plastic with one soft highlight at (120, 160)."""
    plastic = surface((150, 70, 60), noise=0.3)
    return as_photo(plastic + 0.8 * (255 - plastic) * hill((240, 320), (120, 160), 8)[..., None])


def shaded():
    """Sand with a shadow on it and a black stone in a corner, and the shadow's mask."""
    values, mask = surface(SAND), np.zeros((240, 320), bool)
    mask[70:170, 100:230] = True
    values[mask] *= SHADE
    values[:40, :50] = 25
    return as_photo(values), mask
