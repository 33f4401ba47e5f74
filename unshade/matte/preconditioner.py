"""An approximate inverse of the matting system: its diagonal, plus colour lines solved for at the tiles' corners."""

import numpy as np

from unshade.matte import multigrid
from unshade.matte.tiles import HALO, SIDE, Tiles
from unshade.ops.arrays import Array, kernel

_RAMP_COST = 6.0
"""The energy per pixel of a unit ramp that the colours do not explain."""
_COARSE_SHARE = 2.5
"""How much the colour lines count beside the diagonal. It sets only the number of iterations."""


class Preconditioner:
    def __init__(self, tiles: Tiles, colours: Array, free: Array, scale: Array, pull: Array, epsilon: float) -> None:
        """All are strips: `free` is 1 at unknown pixels, `scale` 1 / diagonal, and `pull` how firmly each is held."""
        places = multigrid.corners(*tiles.places.T)
        numbers = multigrid.number_nodes(places, (tiles.grid[0] + 1, tiles.grid[1] + 1))
        self._corners, self._nodes = numbers[places], int(numbers.max()) + 1
        self._features = np.concatenate([colours * free, free[None]])
        self._scale = scale
        moments, held = _moments(self._features, pull, self._corners, self._nodes)
        moments *= _RAMP_COST / SIDE**2 / _COARSE_SHARE
        held /= _COARSE_SHARE
        for i, floor in enumerate((epsilon, epsilon, epsilon, 1e-10)):
            held[:, i, i] += floor * moments[:, 3, 3] * SIDE**2 / _RAMP_COST + 1e-10
        self._grid = multigrid.Grid(numbers, moments, held)

    def apply(self, residual: Array, result: Array) -> None:
        field = self._grid.cycle(_restrict(self._features, residual, self._corners, self._nodes))
        _prolong(self._features, field, self._corners, self._scale, residual, result)


@kernel
def _moments(features: Array, pull: Array, corners: Array, nodes: int) -> Array:
    """2×nodes×4×4: the features' second moments around each node, plain and weighted by `pull`."""
    moments, strip = np.empty((2, nodes, 4, 4)), np.empty(pull.shape)
    for weighted in range(2):
        for feature in range(4):
            for row in range(HALO, HALO + SIDE):
                for x in range(pull.shape[1]):
                    strip[row, x] = np.float64(features[feature, row, x]) * (pull[row, x] if weighted else 1)
            sums = _restrict(features, strip, corners, nodes)
            for node in range(nodes):
                for other in range(4):
                    moments[weighted, node, feature, other] = sums[node, other]
    return moments


@kernel
def _restrict(features: Array, strip: Array, corners: Array, nodes: int) -> Array:
    """nodes×4: the transpose of `_prolong`'s interpolation."""
    load, edges = np.zeros((nodes, 4)), np.empty((2, strip.shape[1]), strip.dtype)
    for feature in range(4):
        for x in range(strip.shape[1]):
            whole = lower = strip.dtype.type(0)
            for y in range(SIDE):
                value = features[feature, HALO + y, x] * strip[HALO + y, x]
                whole, lower = whole + value, lower + value * _share(y)
            edges[0, x], edges[1, x] = whole - lower, lower
        for tile in range(len(corners)):
            for edge in range(2):
                whole = right = strip.dtype.type(0)
                for x in range(SIDE):
                    value = edges[edge, SIDE * (tile + 1) + x]
                    whole, right = whole + value, right + value * _share(x)
                load[corners[tile, 2 * edge], feature] += whole - right
                load[corners[tile, 2 * edge + 1], feature] += right
    return load


@kernel
def _prolong(features: Array, field: Array, corners: Array, scale: Array, residual: Array, result: Array) -> None:
    """Set `result` to scale·residual, plus the features times the bilinearly interpolated `field`."""
    edges = np.zeros((4, 2, result.shape[1]), np.float32)
    for tile in range(len(corners)):
        for feature in range(4):
            for edge in range(2):
                left = np.float32(field[corners[tile, 2 * edge], feature])
                right = np.float32(field[corners[tile, 2 * edge + 1], feature])
                for x in range(SIDE):
                    edges[feature, edge, SIDE * (tile + 1) + x] = left + (right - left) * _share(x)
    for y in range(SIDE):
        for x in range(result.shape[1]):
            total = scale[HALO + y, x] * residual[HALO + y, x]
            for feature in range(4):
                top, bottom = edges[feature, 0, x], edges[feature, 1, x]
                total += features[feature, HALO + y, x] * (top + (bottom - top) * _share(y))
            result[HALO + y, x] = total


@kernel
def _share(position: int) -> np.float32:
    """How far across its tile a pixel's centre lies."""
    return np.float32((position + 0.5) / SIDE)
