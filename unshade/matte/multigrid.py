"""A multigrid cycle for smooth fields of colour lines.

The mattes that cost next to nothing, and so stall a solver, are not the smooth ones but k = p·(R, G, B, 1) for smooth
fields p of four numbers. Their energy is about Σ ∇pᵀ·M·∇p + pᵀ·W·p, where M is the local second moment of
(R, G, B, 1) and W is that moment weighted by the constraints. This solves that problem roughly, on grids of nodes.
"""

import numpy as np

from unshade.ops.arrays import Array, kernel

Four = tuple[float, float, float, float]
_WEST, _NORTH = 0, 1
"""Of the four neighbours. East and south follow."""
_FEWEST_NODES = 40


def corners(rows: Array, columns: Array) -> tuple[Array, Array]:
    """The rows and columns, each n×4, of the corners of n squares."""
    return np.add.outer(rows, [0, 0, 1, 1]), np.add.outer(columns, [0, 1, 0, 1])


def number_nodes(places: tuple[Array, ...], shape: tuple[int, int]) -> Array:
    """A grid of `shape` in which the named nodes count from 1 in reading order. Node 0 stands for all others."""
    used = np.zeros(shape, bool)
    used[places] = True
    numbers = np.zeros(shape, np.uint32)
    numbers[used] = np.arange(1, np.count_nonzero(used) + 1)
    return numbers


class Grid:
    """One level, and through `coarser` all the levels above it."""

    def __init__(self, numbers: Array, moments: Array, pull: Array) -> None:
        """`moments` and `pull` are M and W, as nodes×4×4."""
        rows, columns = np.nonzero(numbers)
        self._neighbours = _neighbours(numbers, rows, columns)
        self._blocks = _blocks(self._neighbours, moments, pull)
        self._coarser = None
        if len(rows) > _FEWEST_NODES:
            shape = len(numbers) // 2 + 1, numbers.shape[1] // 2 + 1
            # A node takes a quarter from each of four parents, which coincide where it lies on their row or column.
            parents = tuple(each // 2 for each in corners(rows, columns))
            numbers = number_nodes(parents, shape)
            self._parents, self._size = numbers[parents], int(numbers.max()) + 1
            moments, pull = (_gather(each, self._parents, self._size) for each in (moments, pull))
            self._coarser = Grid(numbers, moments / 4, pull)

    def cycle(self, load: Array) -> Array:
        """nodes×4: one symmetric V-cycle of block Gauss-Seidel from zero."""
        field, residual = _sweep_forward(self._neighbours, self._blocks, load)
        if self._coarser:
            _prolong(self._coarser.cycle(_restrict(residual, self._parents, self._size)), self._parents, field)
        _sweep_backward(self._neighbours, self._blocks, load, field)
        return field


@kernel
def _neighbours(numbers: Array, rows: Array, columns: Array) -> Array:
    neighbours = np.zeros((len(rows) + 1, 4), np.uint32)
    for node in range(1, len(neighbours)):
        for side, (dy, dx) in enumerate(((0, -1), (-1, 0), (0, 1), (1, 0))):
            y, x = rows[node - 1] + dy, columns[node - 1] + dx
            if 0 <= y < numbers.shape[0] and 0 <= x < numbers.shape[1]:
                neighbours[node, side] = numbers[y, x]
    return neighbours


@kernel
def _blocks(neighbours: Array, moments: Array, pull: Array) -> Array:
    """3×nodes×4×4: each node's couplings to the west and to the north, and the inverse of its own block."""
    blocks = np.zeros((3, len(neighbours), 4, 4))
    for node in range(1, len(neighbours)):
        for side in range(4):
            other = neighbours[node, side]
            for i in range(4):
                for j in range(4):
                    coupling = (moments[node, i, j] + moments[other, i, j]) / 2 if other else 0
                    blocks[2, node, i, j] += coupling + pull[node, i, j] / 4
                    if side <= _NORTH:
                        blocks[side, node, i, j] = coupling
        _invert(blocks, node)
    return blocks


@kernel
def _invert(blocks: Array, node: int) -> None:
    """Gauss-Jordan in place. A positive definite block needs no pivoting."""
    for pivot in range(4):
        scale, blocks[2, node, pivot, pivot] = 1 / blocks[2, node, pivot, pivot], 1
        for j in range(4):
            blocks[2, node, pivot, j] *= scale
        for i in range(4):
            if i != pivot:
                factor, blocks[2, node, i, pivot] = blocks[2, node, i, pivot], 0
                for j in range(4):
                    blocks[2, node, i, j] -= factor * blocks[2, node, pivot, j]


@kernel
def _sweep_forward(neighbours: Array, blocks: Array, load: Array) -> tuple[Array, Array]:
    """The field after one sweep from zero, and its residual, which is all due to each node's later neighbours."""
    field, residual = np.zeros_like(load), np.zeros_like(load)
    for node in range(1, len(load)):
        total = _get(load, node)
        for side in (_NORTH, _WEST):
            total = _plus(total, _times(blocks, side, node, _get(field, neighbours[node, side])))
        value = _times(blocks, 2, node, total)
        _put(field, node, value)
        for side in (_NORTH, _WEST):
            other = neighbours[node, side]
            _put(residual, other, _plus(_get(residual, other), _times(blocks, side, node, value)))
    return field, residual


@kernel
def _sweep_backward(neighbours: Array, blocks: Array, load: Array, field: Array) -> None:
    for node in range(len(load) - 1, 0, -1):
        total = _get(load, node)
        for side in (_NORTH, _WEST):
            before, after = neighbours[node, side], neighbours[node, side + 2]
            total = _plus(total, _times(blocks, side, node, _get(field, before)))
            total = _plus(total, _times(blocks, side, after, _get(field, after)))
        _put(field, node, _times(blocks, 2, node, total))


def _gather(blocks: Array, parents: Array, size: int) -> Array:
    """`_restrict` for nodes×4×4."""
    return np.stack([_restrict(np.ascontiguousarray(blocks[:, row]), parents, size) for row in range(4)], axis=1)


@kernel
def _restrict(fine: Array, parents: Array, size: int) -> Array:
    coarse = np.zeros((size, 4))
    for node in range(len(parents)):
        a, b, c, d = _get(fine, node + 1)
        for parent in range(4):
            other = parents[node, parent]
            _put(coarse, other, _plus(_get(coarse, other), (a / 4, b / 4, c / 4, d / 4)))
    return coarse


@kernel
def _prolong(coarse: Array, parents: Array, fine: Array) -> None:
    for node in range(len(parents)):
        total = _get(coarse, parents[node, 0])
        for parent in range(1, 4):
            total = _plus(total, _get(coarse, parents[node, parent]))
        for i in range(4):
            fine[node + 1, i] += total[i] / 4


# Tuples stay in registers, where small arrays would be allocated.
@kernel
def _get(field: Array, node: int) -> Four:
    return field[node, 0], field[node, 1], field[node, 2], field[node, 3]


@kernel
def _put(field: Array, node: int, value: Four) -> None:
    field[node, 0], field[node, 1], field[node, 2], field[node, 3] = value


@kernel
def _plus(a: Four, b: Four) -> Four:
    return a[0] + b[0], a[1] + b[1], a[2] + b[2], a[3] + b[3]


@kernel
def _times(blocks: Array, kind: int, node: int, value: Four) -> Four:
    a = b = c = d = 0.0
    for j in range(4):
        a, b = a + blocks[kind, node, 0, j] * value[j], b + blocks[kind, node, 1, j] * value[j]
        c, d = c + blocks[kind, node, 2, j] * value[j], d + blocks[kind, node, 3, j] * value[j]
    return a, b, c, d
