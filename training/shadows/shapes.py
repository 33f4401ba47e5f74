"""Random outlines and smooth fields, from which synthetic shadows are made. All are float32 squares."""

import cv2
import numpy as np
from numpy.random import Generator

from unshade.ops.arrays import Array


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def blur(image: Array, sigma: float) -> Array:
    if sigma < 4:
        return cv2.GaussianBlur(image, (0, 0), sigma)
    small = cv2.resize(image, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA)
    return cv2.resize(cv2.GaussianBlur(small, (0, 0), sigma / 4), image.shape[1::-1])


def waves(rng: Generator, side: int, cells: float) -> Array:
    """Smooth noise of about unit spread, with `cells` bumps across."""
    grid = rng.standard_normal((round(cells) + 1,) * 2, np.float32)
    return cv2.resize(grid, (side, side), interpolation=cv2.INTER_CUBIC)


def warp(rng: Generator, image: Array, side: int, zoom: float, border: int = cv2.BORDER_REFLECT) -> Array:
    """A view of `image` that is turned, stretched and shifted at random."""
    height, width = image.shape[:2]
    turn = cv2.getRotationMatrix2D((0, 0), rng.uniform(0, 360), zoom * side / min(height, width))[:, :2]
    linear = np.diag([1, log_uniform(rng, 0.6, 1.4)]) @ turn
    shift = side / 2 - linear @ (rng.uniform(0.3, 0.7, 2) * [width, height])
    return cv2.warpAffine(image, np.column_stack([linear, shift]), (side, side), borderMode=border)


def outline(rng: Generator, side: int, masks: list[Array], least: float = 0.01) -> Array:
    """A hard shape: a real shadow's outline, a blob, foliage, a polygon, bars or many small things."""
    while True:
        kind = rng.choice(7, p=[0.35, 0.1, 0.09, 0.12, 0.12, 0.07, 0.15])
        mask = masks[rng.integers(len(masks))]
        if kind == 0:
            view = warp(rng, mask, side, rng.uniform(0.8, 2), cv2.BORDER_REPLICATE)
            shape = blur(view, rng.uniform(1, 3)) > 127
        elif kind == 1:
            shape = waves(rng, side, rng.uniform(1, 4)) + 0.2 * waves(rng, side, 9) > rng.uniform(-0.2, 1)
        elif kind == 2:
            leaves = waves(rng, side, rng.uniform(8, 20)) + 0.6 * waves(rng, side, rng.uniform(25, 60))
            shape = leaves + 1.5 * waves(rng, side, 2) > rng.uniform(-1, 1.2)
        elif kind == 5:
            shape = blur(warp(rng, mask, side, rng.uniform(0.2, 0.5)), 1) > 127
        elif kind == 6:
            shape = _railing(rng, side) > 0.5
        else:
            shape = (polygon if kind == 3 else _bars)(rng, side) > 0
        if least < shape.mean() < 0.75:
            return shape.astype(np.float32)


def corner(rng: Generator, side: int) -> Array:
    """What a wavering line cuts off a side or a corner."""
    down, across = np.indices((side, side), np.float32) / side
    angle = rng.uniform(0, 2 * np.pi)
    level = np.cos(angle) * down + np.sin(angle) * across + rng.uniform(0, 0.04) * waves(rng, side, rng.uniform(2, 14))
    return np.float32(level > np.quantile(level[::8, ::8], rng.uniform(0.65, 0.92)))


def soften(rng: Generator, shape: Array, sigma: float) -> Array:
    """A penumbra that widens across the picture, as it does away from the caster."""
    farther = np.clip(0.5 + 0.5 * waves(rng, len(shape), 1), 0, 1)
    return blur(shape, sigma) * (1 - farther) + blur(shape, sigma * rng.uniform(1, 2.5)) * farther


def distant(rng: Generator, side: int, masks: list[Array]) -> Array:
    """A cover whose penumbra is as wide as its parts."""
    return soften(rng, outline(rng, side, masks, 0.1), side * rng.uniform(0.01, 0.04))


def foliage(rng: Generator, side: int) -> Array:
    """The cover of a tree: layers of leaves and boughs, each as soft as it is high."""
    crown, passing = waves(rng, side, rng.uniform(1.5, 5)) * rng.uniform(0.8, 2), np.ones((side, side), np.float32)
    for _ in range(rng.integers(2, 4)):
        cells = log_uniform(rng, 10, side / 5)
        leaves = crown + waves(rng, side, cells) + 0.6 * waves(rng, side, min(2.5 * cells, side / 2))
        passing *= 1 - blur((leaves > rng.uniform(0.1, 1.2)).astype(np.float32), log_uniform(rng, 0.6, 4))
    if rng.random() < 0.4:
        passing *= 1 - blur(_bars(rng, side).astype(np.float32), log_uniform(rng, 0.7, 3))
    return 1 - passing


def far_foliage(rng: Generator, side: int) -> Array:
    """The cover of trees seen from the air: leaves and flecks of sun are a pixel or two wide, or less."""
    crown = waves(rng, 2 * side, rng.uniform(2, 9)) + 0.3 * waves(rng, 2 * side, rng.uniform(15, 40))
    density = np.minimum(crown * np.float32(rng.uniform(1.2, 4)) - np.float32(rng.uniform(0, 1)), rng.uniform(1.2, 4))
    cells = log_uniform(rng, side / 5, side / 1.5)
    leaves = (
        0.7 * waves(rng, 2 * side, cells)
        + 0.5 * waves(rng, 2 * side, 2 * cells)
        + 0.5 * waves(rng, 2 * side, cells / 3)
    )
    cover = cv2.resize(np.float32(density + leaves > 0), (side, side), interpolation=cv2.INTER_AREA)
    # Each gap in a high crown is a pinhole, which throws a small, dim image of the sun.
    gaps = rng.random((side, side)) < log_uniform(rng, 0.003, 0.05) * np.exp(waves(rng, side, 12))
    size = rng.uniform(0.5, 1.4)
    flecks = blur(np.float32(gaps * rng.exponential(log_uniform(rng, 0.06, 0.3), gaps.shape)), size) * (6 * size**2)
    return soften(rng, cover, log_uniform(rng, 0.35, 1.3)) * (1 - np.minimum(flecks, 0.9))


def thing_in(rng: Generator, photo: Array) -> Array:
    """Something in the photo, along its own edges: the larger patches of one of its colours."""
    colours = cv2.cvtColor(blur(photo, 1.5), cv2.COLOR_RGB2Lab) * np.float32([0.5, 1, 1])
    stray = colours - colours[tuple(rng.integers(len(photo), size=2))]
    alike = np.uint8(cv2.transform(stray * stray, np.ones((1, 3))) < rng.uniform(5, 12) ** 2)
    count, patches = cv2.connectedComponents(
        cv2.morphologyEx(cv2.medianBlur(alike, 5), cv2.MORPH_OPEN, np.ones((5, 5)))
    )
    chosen = (rng.random(count) < 0.7) & (np.bincount(patches.ravel()) < 0.3 * patches.size) & (np.arange(count) > 0)
    return blur(chosen[patches].astype(np.float32), 0.6)


def polygon(rng: Generator, side: int) -> Array:
    corners = (rng.uniform(0, 1, 2) + rng.normal(0, rng.uniform(0.15, 0.7), (rng.integers(3, 7), 2))) * side
    return cv2.fillConvexPoly(np.zeros((side, side), np.uint8), cv2.convexHull(corners.astype(np.int32)), 1)


def _bars(rng: Generator, side: int) -> Array:
    shape = np.zeros((side, side), np.uint8)
    start, along, step = rng.uniform(0, side, 2), rng.normal(0, side, 2), rng.normal(0, side / 8, 2)
    thickness = round(log_uniform(rng, 3, side / 6))
    for index in range(rng.integers(1, 7)):
        ends = start + index * step + np.outer([-rng.uniform(0, 1), 1], along)
        cv2.polylines(shape, [ends.astype(np.int32)], False, 1, thickness)
    return shape


def _railing(rng: Generator, side: int) -> Array:
    """The shadow of a fence: a row of leaning bars between rails."""
    down, across = np.indices((2 * side, 2 * side), np.float32) / (2 * side)
    pitch, top, height = log_uniform(rng, 0.04, 0.25), rng.uniform(0, 0.4), rng.uniform(0.25, 0.9)
    bars = (across + rng.normal(0, 0.8) * down) % pitch < pitch * rng.uniform(0.1, 0.5)
    rails = (down - top) % (height / rng.integers(1, 3)) < log_uniform(rng, 0.01, 0.06)
    shape = np.float32((bars | rails) & (down > top) & (down < top + height + 0.05))
    return warp(rng, shape, side, rng.uniform(1, 1.5))
