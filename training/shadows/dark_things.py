"""Things that are dark without being shadows. Images are float32 sRGB squares, 0 to 1."""

import cv2
import numpy as np
from numpy.random import Generator

from training.shadows import drawings
from training.shadows.shapes import blur, log_uniform, warp, waves
from unshade.ops.arrays import Array


def blackened(rng: Generator, photo: Array, shadow: Array) -> Array:
    """The photo with whatever has one striking colour painted dark: a red car turns black, and keeps its shape."""
    lab = cv2.cvtColor(blur(photo, 0.8), cv2.COLOR_RGB2Lab) * np.float32([0.3, 1, 1])
    lit = lab[::4, ::4][shadow[::4, ::4] < 0.1]
    if len(lit) < 100:
        return photo
    striking = lit[np.linalg.norm((lit - np.median(lit, axis=0))[:, 1:], axis=1) > 18]
    if len(striking) < 10:
        return photo
    stray = lab - striking[rng.integers(len(striking))]
    thing = np.clip(3.5 - np.sqrt(cv2.transform(stray * stray, np.ones((1, 3)))) / 5, 0, 1) * (1 - shadow)
    if thing.mean() > 0.2:
        return photo
    grey = photo.mean(axis=2, keepdims=True)
    dark = (grey + (photo - grey) * rng.uniform(0, 0.3)) * log_uniform(rng, 0.12, 0.55) * rng.normal(1, 0.06, 3)
    return np.float32(photo + (dark - photo) * thing[..., None])


def marked(rng: Generator, surface: Array) -> Array:
    """The surface with lettering, scrawls or a stripe of paint, or with a patch of damp or fresh asphalt."""
    side = len(surface)
    if rng.random() < 0.25:
        ragged = waves(rng, side, rng.uniform(2, 6)) + 0.25 * waves(rng, side, 20) + 0.15 * waves(rng, side, side / 4)
        where = np.clip((ragged - rng.uniform(0.5, 1.3)) * 6, 0, 1)
        # Water deepens a surface's colour and contrast, where shade flattens them.
        paint = np.maximum(surface, 0) ** np.float32(rng.uniform(1.4, 2.1))
    else:
        where = _strokes(rng, side)
        grain = np.maximum(surface, 0) / (blur(surface, 5) + 0.02)
        if rng.random() < 0.25:
            # White paint makes the road around it look like shade.
            where, road = blur(where, log_uniform(rng, 0.3, 3))[..., None], surface * rng.uniform(0.35, 0.8)
            return np.asarray(road + (rng.uniform(0.65, 0.9) * grain**0.3 - road) * where, np.float32)
        tint = rng.normal(1, rng.choice([0.05, 0.4]), 3).clip(0.2) * log_uniform(rng, 0.05, 0.35)
        paint = np.float32(tint) * (1 + (grain - 1) * np.float32(rng.uniform(0, 0.7)))
    return np.asarray(surface + (paint - surface) * where[..., None], np.float32)


def pond(rng: Generator, ground: Array) -> tuple[Array, Array]:
    """The ground from above with water on it, which hides its texture as no shadow does; and where the water lies."""
    side = len(ground)
    level = waves(rng, side, rng.uniform(1, 3)) + 0.08 * waves(rng, side, 12) + 0.025 * waves(rng, side, 50)
    level -= np.quantile(level[::8, ::8], rng.uniform(0.55, 0.95))
    colour = np.float32([rng.uniform(0.3, 1.1), 1, rng.uniform(0.7, 1.7)]) * np.float32(rng.uniform(0.08, 0.3))
    ripples = cv2.resize(waves(rng, side, side / rng.uniform(2, 6))[:, : side // 3], (side, side))
    sheen = np.exp(rng.uniform(0, 0.15) * waves(rng, side, 2) + log_uniform(rng, 0.005, 0.1) * ripples)
    bed = np.float32([0.45, 0.42, 0.3]) * np.float32(rng.uniform(0.4, 1.2))
    shallow = np.exp(-np.maximum(level, 0) / log_uniform(rng, 0.003, 0.2))[..., None]
    where = np.clip(level * 60, 0, 1)
    water = (colour + (bed - colour) * shallow) * sheen[..., None]
    return np.float32(ground + (water - ground) * where[..., None]), where


def heap(rng: Generator, ground: Array, grain: Array) -> Array:
    """The ground with soil, mulch or coal on it: a dark patch with another `grain`, which crumbles at its rim."""
    side = len(ground)
    level = waves(rng, side, rng.uniform(2, 5)) + 0.15 * waves(rng, side, 25) + 0.2 * waves(rng, side, side / 3)
    where = np.clip((level - rng.uniform(0.5, 1.2)) * 10, 0, 1)[..., None]
    warmth = rng.uniform(-0.08, 0.3)
    colour = np.float32([1 + warmth, 1, 1 - warmth]) * np.float32(ground.mean() * rng.uniform(0.3, 0.6))
    lumps = grain.mean(axis=2) / (grain.mean() + 0.01) * np.exp(rng.uniform(0.05, 0.3) * waves(rng, side, side / 4))
    return np.float32(ground + (colour * lumps[..., None] - ground) * where)


def _strokes(rng: Generator, side: int) -> Array:
    ink, kind = np.zeros((side, side), np.uint8), rng.integers(3)
    for line in range(rng.integers(1, 4)):
        if kind == 0:
            size = log_uniform(rng, 25, side / 2)
            words = "".join(rng.choice(drawings.LETTERS, 8)).upper()
            cv2.putText(ink, words, (0, side * (line + 1) // 4), 0, size / 28, 255, int(size / rng.uniform(4, 12)))
        elif kind == 1:
            turns = rng.uniform(0.1, 0.9, (rng.integers(5, 16), 2)) * side
            course = cv2.resize(turns, (2, 200), interpolation=cv2.INTER_CUBIC).astype(np.int32)
            cv2.polylines(ink, [course], False, 255, round(log_uniform(rng, 2, side / 25)))
        else:
            centre, size = rng.uniform(0, side, 2), rng.uniform(6, side / 3, 2)
            cv2.fillConvexPoly(ink, cv2.boxPoints((centre, size, 0)).astype(np.int32), 255)
    return blur(warp(rng, ink, side, 1, cv2.BORDER_CONSTANT).astype(np.float32) / 255, rng.uniform(0.5, 1.1))
