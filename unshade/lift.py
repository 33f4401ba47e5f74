"""Lifts a small field of gains to full size, and applies it to the original pixels."""

import cv2
import numpy as np

from unshade.canvas import Canvas
from unshade.scene import Scene


def apply_gain(canvas: Canvas, scene: Scene, strength: float) -> bool:
    """Multiply the canvas by `scene.gain`, and say whether there was any."""
    if scene.gain is None:
        return False
    pixels = canvas.pixels
    gain = cv2.resize(scene.gain ** (strength * 2.2 / canvas.gamma), pixels.shape[1::-1])
    if pixels.shape[2] == 1:
        gain = gain.mean(axis=2, keepdims=True)
    if canvas.valid is not None:
        gain[~canvas.valid] = 1
    pixels[:] = np.minimum(pixels * gain + 0.5, np.iinfo(pixels.dtype).max)
    return True
