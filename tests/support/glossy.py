"""A rendered picture with highlights."""

import cv2
import numpy as np

from unshade.ops.arrays import Array


def balls(width: int, gloss: float = 1.5, roughness: float = 0.07) -> Array:
    """Three coloured balls on a dark cloth, as 4:3 uint8 sRGB. `gloss` is the highlight's peak, 1 being white."""
    y, x = (np.mgrid[: width * 3 // 4, :width].astype(np.float32) + 0.5) / width
    light = np.full((*x.shape, 3), 0.01, np.float32)
    lamp = np.array([-0.36, -0.48, 0.8], np.float32)
    halfway = (lamp + np.array([0, 0, 1], np.float32)) / 3.6**0.5
    for left, top, body in (
        (0.25, 0.25, (0.6, 0.03, 0.02)),
        (0.7, 0.25, (0.06, 0.4, 0.03)),
        (0.48, 0.54, (0.02, 0.08, 0.5)),
    ):
        across, down = (x - left) / 0.17, (y - top) / 0.17
        inside = across**2 + down**2 < 1
        across, down = across[inside], down[inside]
        normals = np.stack([across, down, np.sqrt((1 - across**2 - down**2).clip(0))], axis=1)
        lobe = gloss / (1 + (1 - (normals @ halfway) ** 2) / roughness**2) ** 2
        light[inside] = np.outer(0.1 + 0.9 * (normals @ lamp).clip(0), body) + lobe[:, None]
    return np.asarray(cv2.GaussianBlur(light, (0, 0), 0.7).clip(0, 1) ** (1 / 2.2) * 255 + 0.5, np.uint8)
