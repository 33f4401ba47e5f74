"""Cuts a mosaic into overlapping windows whose weights add up to one everywhere.

The windows' top left corners also cut it into cells, which do not overlap. A window covers its own cell, and reaches
into the three to the right of it and below.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from unshade.ops.arrays import Array

GROUND_METRES = 64
"""The most that a window shows, unless that makes it smaller than the detector's view. A drone frame shows as much."""
SMALLEST_SIDE, LARGEST_SIDE = 640, 3072
QUARTERS = (0, 0), (0, 1), (1, 0), (1, 1)
"""The cells that a window touches, in rows and columns from its own."""

Box = tuple[slice, slice]


@dataclass(frozen=True)
class _Axis:
    length: int
    side: int

    @property
    def overlap(self) -> int:
        return self.side // 4

    @property
    def count(self) -> int:
        return max(1, math.ceil((self.length - self.overlap) / (self.side - self.overlap)))

    def cell(self, index: int) -> slice:
        start, stop = (each * (self.length - self.overlap) // self.count for each in (index, index + 1))
        return slice(start, stop if index + 1 < self.count else self.length)

    def window(self, index: int) -> slice:
        cell = self.cell(index)
        return slice(cell.start, min(cell.stop + self.overlap, self.length))

    def weights(self, index: int) -> Array:
        """A smooth step across each overlap. It is flat at both ends, where one window sees little around a pixel."""
        along = np.clip((np.arange(self.overlap) + 0.5) / self.overlap * 1.2 - 0.1, 0, 1)
        rise, weights = along * along * (3 - 2 * along), np.ones(_length(self.window(index)), np.float32)
        if index > 0:
            weights[: self.overlap] = rise
        if index + 1 < self.count:
            weights[-self.overlap :] = 1 - rise
        return weights

    def part(self, index: int, beyond: int) -> slice:
        """Within the window: its own cell, or what lies beyond that."""
        own = _length(self.cell(index))
        return slice(own, _length(self.window(index))) if beyond else slice(0, own)


@dataclass(frozen=True)
class Grid:
    """Windows and cells are numbered along the rows."""

    _down: _Axis
    _across: _Axis

    @classmethod
    def of(cls, height: int, width: int, metres_per_pixel: float | None) -> Self:
        side = GROUND_METRES / metres_per_pixel if metres_per_pixel else LARGEST_SIDE
        side = round(min(max(side, SMALLEST_SIDE), LARGEST_SIDE))
        return cls(_Axis(height, side), _Axis(width, side))

    def __len__(self) -> int:
        return self._down.count * self._across.count

    def window(self, number: int) -> Box:
        row, column = divmod(number, self._across.count)
        return self._down.window(row), self._across.window(column)

    def cell(self, number: int) -> Box:
        row, column = divmod(number, self._across.count)
        return self._down.cell(row), self._across.cell(column)

    def quarters(self, number: int) -> Iterator[tuple[Box, Array]]:
        """Each of the window's `QUARTERS` as a box within it, with its weights."""
        row, column = divmod(number, self._across.count)
        for below, right in QUARTERS:
            rows, columns = self._down.part(row, below), self._across.part(column, right)
            yield (rows, columns), np.outer(self._down.weights(row)[rows], self._across.weights(column)[columns])

    def covering(self, number: int) -> Iterator[tuple[int, int]]:
        """The windows that touch a cell, each with the index of its quarter there, which starts where the cell does."""
        row, column = divmod(number, self._across.count)
        for quarter, (below, right) in enumerate(QUARTERS):
            if row >= below and column >= right:
                yield number - below * self._across.count - right, quarter


def shape_of(box: Box) -> tuple[int, int]:
    return _length(box[0]), _length(box[1])


def _length(span: slice) -> int:
    return int(span.stop - span.start)
