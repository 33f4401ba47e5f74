"""Solves closed-form matting by preconditioned conjugate gradients, on the unknown pixels only."""

from collections import deque
from collections.abc import Callable
from functools import partial

import cv2
import numpy as np

from unshade.matte import laplacian
from unshade.matte.preconditioner import Preconditioner
from unshade.matte.tiles import HALO, INSIDE, SIDE, Tiles
from unshade.ops.arrays import Array, kernel

Operator = Callable[[Array, Array], None]
"""Writes its product with the first strip into the second."""
_FIRM = 0.02
"""Where every pixel is held this firmly, none depends on those far away, and the diagonal is preconditioner enough."""


def solve(
    image: Array,
    target: Array,
    weight: Array,
    *,
    epsilon: float = 1e-7,
    guess: Array | None = None,
    tolerance: float = 0.002,
    most_steps: int = 300,
) -> Array:
    """The h×w float32 matte k, clipped to 0..1, that minimises kᵀLk + Σ weight·(k − target)².

    `image` is h×w×3 uint8, and `epsilon` is on colours from 0 to 1. A `weight` of 0 leaves a pixel unknown. An infinite
    one fixes it, and fixed pixels cost no time. The search starts from `guess`, or else from `target`, and stops when
    five steps in a row have together moved the other pixels by less than `tolerance` on average.
    """
    unknown = weight < np.inf
    matte = np.array(target if guess is None else np.where(unknown, guess, target), np.float32)
    if min(matte.shape) < 3 or not unknown.any() or not weight.any():
        return np.clip(matte, 0, 1)
    tiles = Tiles(unknown)
    free, soft, strip = tiles.pack(unknown.view(np.uint8)), tiles.pack(weight), tiles.pack(matte)
    soft[free == 0] = 0
    colours = np.stack([tiles.pack(plane) for plane in cv2.split(image)]) / np.float32(255)
    links = laplacian.link_weights(colours, tiles.centres, epsilon)

    def multiply(direction: Array, product: Array) -> None:
        tiles.share_halo(direction)
        laplacian.multiply(links, soft, direction, product)

    scale = free / np.maximum(laplacian.diagonal(links) + soft, np.float32(1e-3))
    invert: Operator = partial(np.multiply, scale)
    if weight.min() < _FIRM:
        pull = np.zeros_like(strip)
        laplacian.multiply(links, soft, free, pull)
        invert = Preconditioner(tiles, colours, free, scale, np.maximum(pull, 0), epsilon).apply
    product = np.zeros_like(strip)
    laplacian.multiply(links, soft, strip, product)
    residual = soft * tiles.pack(target) - product
    _descend(multiply, invert, strip, residual, tolerance * np.count_nonzero(unknown), most_steps)
    tiles.unpack(np.clip(strip, 0, 1), matte)
    return matte


def _descend(multiply: Operator, invert: Operator, matte: Array, residual: Array, enough: float, steps: int) -> None:
    """Conjugate gradients in place, until the last five steps sum to less than `enough`."""
    direction, product, change = (np.zeros_like(matte) for _ in range(3))
    moves, previous = deque([np.inf], maxlen=5), np.inf
    for _ in range(steps):
        invert(residual, change)
        slope = float(np.vdot(residual[INSIDE], change[INSIDE]))
        if not slope > 1e-12 or sum(moves) < enough:
            return
        _turn(direction, change, np.float32(slope / previous))
        multiply(direction, product)
        curvature = float(np.vdot(direction[INSIDE], product[INSIDE]))
        if not curvature > 0:  # only rounding is left
            return
        moves.append(_advance(matte, residual, direction, product, np.float32(slope / curvature)))
        previous = slope


@kernel
def _turn(direction: Array, change: Array, keep: np.float32) -> None:
    for row in range(HALO, HALO + SIDE):
        for i in range(direction.shape[1]):
            direction[row, i] = change[row, i] + keep * direction[row, i]


@kernel
def _advance(matte: Array, residual: Array, direction: Array, product: Array, length: np.float32) -> float:
    """Take the step, and return how far it moved all pixels together."""
    moved = np.float32(0)
    for row in range(HALO, HALO + SIDE):
        for i in range(matte.shape[1]):
            matte[row, i] += length * direction[row, i]
            residual[row, i] -= length * product[row, i]
            moved += abs(length * direction[row, i])
    return float(moved)
