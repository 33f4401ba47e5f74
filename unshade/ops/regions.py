"""Mean-shift regions (Comaniciu and Meer, 2002), in the steps of their EDISON: find modes, fuse, prune."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import cv2
import numpy as np

from unshade.ops.arrays import Array, kernel

_MOST_SHIFTS = 6


@dataclass
class Regions:
    """A photo cut into regions."""

    labels: Array
    """h×w int32. Every number from 0 to `count` − 1 occurs."""

    @classmethod
    def of(cls, image: Array, *, spatial: int = 9, colour: float = 15, smallest: int = 200) -> Self:
        """Segment h×w×3 uint8 sRGB. The bandwidths are in pixels and in Luv units; `smallest` is an area.

        Regions are found at half size, which is 16 times less work, and only their outlines at full size.
        """
        luv = cv2.cvtColor(image.astype(np.float32) / 255, cv2.COLOR_RGB2Luv)
        half = cv2.resize(luv, ((luv.shape[1] + 1) // 2, (luv.shape[0] + 1) // 2), interpolation=cv2.INTER_AREA)
        modes = _find_modes(np.ascontiguousarray(half.transpose(2, 0, 1)), max(1, spatial // 2), np.float32(colour))
        labels = _enlarge(_group(modes, colour / 2, smallest / 4), half, luv)
        numbers = np.cumsum(np.bincount(labels.ravel()) > 0, dtype=np.int32) - 1
        return cls(numbers[labels])

    @cached_property
    def areas(self) -> Array:
        """Pixels per region."""
        return np.bincount(self.labels.ravel())

    @property
    def count(self) -> int:
        return len(self.areas)

    @cached_property
    def borders(self) -> Array:
        """count×count, symmetric: the length of the border that two regions share, so 0 unless they touch."""
        first, second = (self.labels.ravel()[ends] for ends in _neighbours(*self.labels.shape))
        codes = (first * self.count + second)[first != second]
        lengths = np.bincount(codes, minlength=self.count**2).reshape(self.count, self.count)
        return lengths + lengths.T

    def means(self, values: Array) -> Array:
        """The mean of h×w or h×w×c `values` in each region: count, or count×c."""
        planes = values.reshape(self.labels.size, -1).T
        means = np.stack([np.bincount(self.labels.ravel(), plane) / self.areas for plane in planes], axis=1)
        return means.reshape(self.count, *values.shape[2:])

    def histograms(self, bins: Array, length: int) -> Array:
        """count×length float32: the share of each region's pixels in each bin, given h×w integer `bins`."""
        counts = np.bincount((self.labels * length + bins).ravel(), minlength=self.count * length)
        return (counts.reshape(self.count, length) / self.areas[:, None]).astype(np.float32)


def _neighbours(height: int, width: int) -> tuple[Array, Array]:
    """The flat indices of both ends of every link between side-by-side pixels."""
    index = np.arange(height * width, dtype=np.int32).reshape(height, width)
    return np.append(index[:, :-1], index[:-1]), np.append(index[:, 1:], index[1:])


def _group(modes: Array, tolerance: float, smallest: float) -> Array:
    """h×w: one number for each group of touching pixels with like modes."""
    colours = modes.reshape(-1, 3).astype(np.float64)
    first, second = _neighbours(*modes.shape[:2])
    steps = np.abs(colours[first] - colours[second]) @ np.full(3, 16.0)
    order = np.argsort(steps.astype(np.uint16), kind="stable")
    return _fuse(colours, first[order], second[order], tolerance, smallest).reshape(modes.shape[:2])


@kernel
def _find_modes(planes: Array, radius: int, bandwidth: np.float32) -> Array:
    """h×w×3: the colour at which each pixel's walk uphill in density ends."""
    _, height, width = planes.shape
    modes = np.empty((height, width, 3), np.float32)
    for row in range(height):
        for column in range(width):
            y, x = row, column
            light, u, v = planes[0, y, x], planes[1, y, x], planes[2, y, x]
            for _ in range(_MOST_SHIFTS):
                count, down, across, to_light, to_u, to_v = _shift(planes, y, x, light, u, v, radius, bandwidth)
                if count == 0:
                    break
                y, x = y + round(down / count), x + round(across / count)
                light, u, v = light + to_light / count, u + to_u / count, v + to_v / count
                if to_light**2 + to_u**2 + to_v**2 < (0.03 * bandwidth * count) ** 2:
                    break
            modes[row, column] = light, u, v
    return modes


@kernel
def _shift(
    planes: Array, y: int, x: int, light: np.float32, u: np.float32, v: np.float32, radius: int, bandwidth: np.float32
) -> tuple[np.float32, ...]:
    """The number of samples within both bandwidths of a point, and the sums of their offsets from it."""
    count = down = across = to_light = to_u = to_v = np.float32(0)
    for row in range(max(y - radius, 0), min(y + radius + 1, planes.shape[1])):
        # Every other pixel, as on a chessboard, is sample enough.
        for column in range(max(x - radius, 0) + ((row + y) & 1), min(x + radius + 1, planes.shape[2]), 2):
            at = np.uint64(row), np.uint64(column)
            d_light, d_u, d_v = planes[0][at] - light, planes[1][at] - u, planes[2][at] - v
            near = np.float32(d_light * d_light + d_u * d_u + d_v * d_v < bandwidth * bandwidth)
            count, down, across = (
                count + near,
                down + near * np.float32(row - y),
                across + near * np.float32(column - x),
            )
            to_light, to_u, to_v = to_light + near * d_light, to_u + near * d_u, to_v + near * d_v
    return count, down, across, to_light, to_u, to_v


@kernel
def _fuse(colours: Array, first: Array, second: Array, tolerance: float, smallest: float) -> Array:
    """Join linked groups whose mean colours are within `tolerance`, then small groups to their likest neighbours.

    Comparing means, with the gentlest links first, keeps a chain of small steps from bridging a penumbra.
    """
    parent, sizes = np.arange(len(colours)).astype(np.int32), np.ones(len(colours))
    links, limit, absorbing = len(first), tolerance, False
    while links:
        kept = 0
        for link in range(links):
            a, b = _root(parent, first[link]), _root(parent, second[link])
            if a == b or (absorbing and min(sizes[a], sizes[b]) >= smallest):
                continue
            distance = 0.0
            for channel in range(3):
                distance += (colours[a, channel] - colours[b, channel]) ** 2
            if distance < limit**2:
                _join(parent, sizes, colours, a, b)
            else:
                first[kept], second[kept] = a, b
                kept += 1
        if absorbing or kept == links:
            absorbing, limit = True, limit * 1.25
        links = kept
    for pixel in range(len(parent)):
        parent[pixel] = _root(parent, pixel)
    return parent


@kernel
def _root(parent: Array, node: int) -> int:
    while parent[node] != node:
        parent[node] = parent[parent[node]]
        node = parent[node]
    return node


@kernel
def _join(parent: Array, sizes: Array, colours: Array, a: int, b: int) -> None:
    if sizes[a] < sizes[b]:
        a, b = b, a
    parent[b] = a
    sizes[a] += sizes[b]
    for channel in range(3):
        colours[a, channel] += (colours[b, channel] - colours[a, channel]) * sizes[b] / sizes[a]


@kernel
def _enlarge(small_labels: Array, small: Array, full: Array) -> Array:
    """Give each pixel the label of the likest of the four half-size pixels around it."""
    labels = np.empty(full.shape[:2], np.int32)
    for y in range(full.shape[0]):
        for x in range(full.shape[1]):
            best = np.float32(1e30)
            for row in (y // 2, min(max(y // 2 + 2 * (y & 1) - 1, 0), small.shape[0] - 1)):
                for column in (x // 2, min(max(x // 2 + 2 * (x & 1) - 1, 0), small.shape[1] - 1)):
                    distance = np.float32(0)
                    for channel in range(3):
                        distance += (full[y, x, channel] - small[row, column, channel]) ** 2
                    if distance < best:
                        best, labels[y, x] = distance, small_labels[row, column]
    return labels
