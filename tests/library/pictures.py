"""Surfaces with shadows whose every detail is known."""

import cv2
import numpy as np

SKY = np.float32([0.45, 0.5, 0.58])


def surface(height=300, width=400, colour=(170, 150, 130), grain=6):
    noise = np.random.default_rng(0).normal(0, 2 * grain, (height, width, 1)).astype(np.float32)
    return (cv2.GaussianBlur(noise, (0, 0), 0.7)[..., None] + colour).clip(0, 255).astype(np.uint8)


def disc(shape, radius=0.3):
    rows, columns = np.indices(shape[:2])
    return np.hypot(rows - shape[0] / 2, columns - shape[1] / 2) < radius * shape[0]


def shade(lit, mask, blur=1.5, left=SKY):
    cover = cv2.GaussianBlur(mask.astype(np.float32), (0, 0), blur)[..., None]
    return (lit * (1 - cover * (1 - left))).round().astype(np.uint8)


def error(image, truth, where=...):
    return np.abs(image.astype(int) - truth)[where].mean()
