"""What a real pair, the same view with and without a shadow, says about that shadow. Photos are float32, 0 to 1."""

import cv2
import numpy as np

from training.shadows.shapes import blur
from unshade.ops.arrays import Array


def matched(shaded: Array, lit: Array) -> Array:
    """`lit` at the exposure of `shaded`, and equal to it away from the shadow, where only noise and wind differ."""
    small = [cv2.resize(each, None, fx=0.125, fy=0.125, interpolation=cv2.INTER_AREA) for each in (shaded, lit)]
    darkening = np.log((small[1].mean(axis=2) + 0.04) / (small[0].mean(axis=2) + 0.04))
    sunny = np.abs(darkening - np.percentile(darkening, 20)) < 0.05
    lit = lit * (small[0][sunny].mean(axis=0) / (small[1][sunny].mean(axis=0) + 1e-6))
    darkening = blur(np.log((_grey(lit) + 0.04) / (_grey(shaded) + 0.04)), 3)
    core = (darkening > max(0.07, 0.2 * np.percentile(darkening[::4, ::4], 99.5))).astype(np.float32)
    near = np.minimum(blur(core, 12) * 6, 1)
    return np.clip(shaded + (lit - shaded) * cv2.merge([near] * 3), 0, 1)


def shadow_of(shaded: Array, lit: Array, sigma: float) -> tuple[Array, Array]:
    """The mask and the log gain, read over about `sigma` pixels."""
    gain = np.maximum(np.log(blur(lit, sigma) + 0.03) - np.log(blur(shaded, sigma) + 0.03), 0)
    depth = _grey(gain)
    gain *= np.clip(blur(depth, 3 * sigma) / 0.05 - 0.5, 0, 1)[..., None]
    return np.clip(depth / np.clip(np.percentile(depth[::2, ::2], 99.5), 0.2, 0.8) * 4 - 1, 0, 1), gain


def _grey(image: Array) -> Array:
    return cv2.transform(image, np.full((1, 3), 1 / 3))
