"""Things that stand or lie on the ground, and the shadows that start at their feet. All are float32 squares."""

import cv2
import numpy as np
from numpy.random import Generator

from training.shadows import shapes
from training.shadows.shapes import blur, log_uniform, waves
from unshade.ops.arrays import Array


def silhouettes(rng: Generator, side: int, outlines: list[Array]) -> tuple[list[Array], Array]:
    """A few things under one sun, and the cover of their shadows."""
    lean, stretch = rng.normal(0, 0.9), rng.choice([1, -1]) * log_uniform(rng, 0.12, 1.1)
    is_from_above, size = rng.random() < 0.4, log_uniform(rng, 0.1, 0.6) * side
    things, cover = [], np.zeros((side, side), np.float32)
    for _ in range(1 + rng.integers(round(1.2 * side / size))):
        figure, extent = _figure(rng, outlines), size * np.exp(rng.normal(0, 0.3, 2))
        foot = rng.uniform(0.1, 0.9, 2) * side + [0, extent[1] / 3]
        things.append(_placed(figure, np.diag(extent), foot, side))
        if is_from_above:
            reach = np.array([lean, stretch]) / np.hypot(lean, stretch) * size * rng.uniform(0.1, 0.5)
            casts = [_placed(figure, np.diag(extent), foot + share * reach, side) for share in np.linspace(0, 1, 8)]
        else:
            casts = [_placed(figure, np.array([[1, lean], [0, stretch]]) * extent, foot - [0, 0.04 * size], side)]
        cover = np.max([cover, *casts], axis=0)
    return things, shapes.soften(rng, cover, log_uniform(rng, 0.4, 2.2))


def painted(rng: Generator, picture: Array) -> Array:
    """A thing's surface, from any picture: as it is, black, or in one vivid colour."""
    finish, relief = rng.random(), picture.mean(axis=2, keepdims=True) / (picture.mean() + 0.01)
    if finish < 0.35:
        return picture
    if finish < 0.7:
        return picture * np.float32(log_uniform(rng, 0.06, 0.35) / (picture.mean() + 0.01))
    rounded = np.exp(rng.uniform(0, 0.25) * waves(rng, len(picture), 8))[..., None]
    return np.clip(np.float32(rng.beta(0.6, 0.6, 3) * 0.85 + 0.05) * relief**0.3 * rounded, 0, 1)


def _figure(rng: Generator, outlines: list[Array]) -> Array:
    """One connected shape that fills its array: a real shadow's, which is mostly a person's, or a box on legs."""
    if rng.random() < 0.3:
        figure, legs = np.zeros((64, 64), np.uint8), int(rng.integers(1, 25))
        cv2.ellipse(figure, (32, 32 - legs // 2), (int(rng.integers(32, 45)), 36 - legs // 2), 0, 0, 360, 1, -1)
        for x in rng.integers(6, 58, 3).tolist():
            cv2.line(figure, (x, 30), (x, 63), 1, int(rng.integers(2, 12)))
        return blur(figure.astype(np.float32), 0.8)
    _, pieces, boxes, _ = cv2.connectedComponentsWithStats(np.uint8(outlines[rng.integers(len(outlines))] > 127))
    largest = 1 + boxes[1:, 4].argmax()
    x, y, width, height, _ = boxes[largest]
    return blur(np.float32(np.rot90(pieces[y : y + height, x : x + width] == largest, rng.integers(4))), 1.5)


def _placed(figure: Array, linear: Array, foot: Array, side: int) -> Array:
    """The figure, as a unit square, mapped by `linear`, with the middle of its lower edge at `foot`."""
    move = np.column_stack([linear / figure.shape[::-1], foot - linear @ [0.5, 1]])
    return np.clip(3 * cv2.warpAffine(figure, move, (side, side)) - 1, 0, 1)
