"""Real things, cut out of photos and set on the ground, and the shadows that start at their feet."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from training.shadows import shapes
from training.shadows.sample import over
from training.shadows.shapes import log_uniform
from unshade.ops.arrays import Array


class Things(NamedTuple):
    """All are float32 squares."""

    picture: Array
    shape: Array
    cover: Array
    """Of their shadows."""

    @classmethod
    def under_one_sun(
        cls, rng: Generator, side: int, cutouts: list[Array], horizon: float = 0, scale: float = 1
    ) -> "Things":
        """One large thing or many small ones, with their feet below `horizon`, a share of the height."""
        lean, stretch = rng.normal(0, 0.9), rng.choice([1, -1]) * log_uniform(rng, 0.1, 1.1)
        size, is_from_above = rng.uniform(0.3, 0.93) ** 2 * side * scale, not horizon and rng.random() < 0.5
        reach = np.array([lean, stretch]) / np.hypot(lean, stretch) * size * rng.uniform(0.06, 0.5)
        picture, (shape, cover) = np.zeros((side, side, 3), np.float32), np.zeros((2, side, side), np.float32)
        highest = min(max(horizon + 0.08, 0.7 * size / side), 0.8)
        for down in np.sort(rng.uniform(highest, 0.97, 1 + rng.integers(min(round(0.9 * side / size), 12)))):
            cutout = _resized(rng, cutouts[rng.integers(len(cutouts))], size * np.exp(rng.normal(0, 0.2)))
            figure, foot = cutout[..., 3].copy(), np.array([rng.uniform(0.15, 0.85), down]) * side
            if is_from_above:
                linear, sweep = np.eye(2), reach
            else:
                # A flat figure's shadow would be a line under a high sun. Its depth gives that a body.
                linear, sweep = (
                    np.array([[1, lean], [0, stretch]]),
                    np.array([0, -rng.uniform(0.04, 0.3) * len(figure.T)]),
                )
            for share in np.linspace(0, 1, 7):
                cover = np.maximum(cover, _placed(figure, linear, foot + share * sweep, side))
            own = _placed(figure, np.eye(2), foot, side)
            painted = _placed(_finished(rng, cutout[..., :3]), np.eye(2), foot, side, cv2.BORDER_REPLICATE)
            picture, shape = over(painted, picture, np.minimum(4 * shapes.blur(own, 0.7), 1)), np.maximum(shape, own)
        return cls(picture, shape, shapes.soften(rng, cover, log_uniform(rng, 0.4, 3 if rng.random() < 0.8 else 10)))


def receding(rng: Generator, ground: Array, horizon: float) -> Array:
    """The ground in perspective, up to `horizon`."""
    side, far = len(ground), rng.uniform(0.1, 0.35)
    square = np.float32([[0, 0], [1, 0], [1, 1], [0, 1]]) * side
    seen = np.float32([[0.5 - far, horizon], [0.5 + far, horizon], [1.1, 1], [-0.1, 1]]) * side
    move = cv2.getPerspectiveTransform(square, seen)
    return cv2.warpPerspective(ground, move, (side, side), borderMode=cv2.BORDER_REFLECT)


def _resized(rng: Generator, cutout: Array, size: float) -> Array:
    scale = min(size / max(cutout.shape[:2]), 1.7)
    extent = np.maximum(np.round(np.multiply(cutout.shape[1::-1], scale)), 2).astype(int)
    small = cv2.resize(cutout, extent, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR)
    return small[:, :: rng.choice([1, -1])].astype(np.float32) / 255


def _finished(rng: Generator, thing: Array) -> Array:
    """As it is, black, or in one vivid colour; and at times darker at its foot, as a car is at its wheels."""
    finish, grey = rng.random(), thing.mean(axis=2, keepdims=True)
    relief = grey / (grey.mean() + 0.01)
    if finish < 0.3:
        thing = relief**1.3 * np.float32(log_uniform(rng, 0.07, 0.3) * rng.normal(1, 0.07, 3))
    elif finish < 0.4:
        thing = relief**0.5 * np.float32(rng.beta(0.6, 0.6, 3) * 0.85 + 0.05)
    foot = np.linspace(0, 1, len(thing), dtype=np.float32)[:, None, None] ** 2 * np.float32(rng.uniform(-0.7, 0.7))
    return np.clip(thing * (1 - np.maximum(foot, 0)), 0, 1)


def _placed(figure: Array, linear: Array, foot: Array, side: int, border: int = cv2.BORDER_CONSTANT) -> Array:
    """The figure mapped by `linear`, with the middle of its lower edge at `foot`."""
    move = np.column_stack([linear, foot - linear @ [figure.shape[1] / 2, len(figure)]])
    return cv2.warpAffine(figure, move, (side, side), borderMode=border)
