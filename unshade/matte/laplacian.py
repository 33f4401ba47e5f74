"""The matting Laplacian of Levin, Lischinski and Weiss (2008), on a strip of tiles.

In each 3×3 window the matte k should be a linear function of colour, at the cost of min |k − C·a − b|² + ε|a|², where
C holds the nine colours less their mean. With U·Uᵀ = C·(CᵀC + ε)⁻¹·Cᵀ that is Σ (1/9 + Uᵢ·Uⱼ)·(kᵢ − kⱼ)² over the
window's pairs of pixels. So L is a weight on each link between pixels that share a window. Working on differences
keeps L·1 = 0 exact, which lets float32 do.
"""

import numpy as np

from unshade.arrays import Array, kernel
from unshade.matte.tiles import HALO, ROWS, SIDE

LINKS = 12
"""A pixel's links to those after it in its 5×5 neighbourhood. The one (dy, dx) away is number 5·dy + dx − 1."""
_CHUNK = 128
"""Windows worked on side by side, so that the loops are vectorised and stay in the first cache."""


@kernel
def link_weights(colours: Array, centres: Array, epsilon: float) -> Array:
    """LINKS×(HALO + SIDE)×length, for a 3×ROWS×length strip of colours from 0 to 1."""
    length = centres.shape[1]
    links = np.zeros((LINKS, HALO + SIDE, length), np.float32)
    basis, work = np.zeros((3, 12, _CHUNK)), np.empty(_CHUNK)
    for left in range(0, length - 2, _CHUNK):
        count = min(_CHUNK, length - 2 - left)
        for top in range(ROWS - 2):
            _centre(colours, np.uint64(top), np.uint64(left), count, basis, work)
            _orthonormalise(basis, epsilon, work)
            _add_links(basis, centres[top + 1, left + 1 :], top, np.uint64(left), count, work, links)
    return links


@kernel
def _centre(colours: Array, top: np.uint64, left: np.uint64, count: int, basis: Array, mean: Array) -> None:
    """Fill the first nine rows of each channel's basis with the windows' colours less their mean."""
    for channel in range(3):
        mean[:] = 0
        for pixel in range(9):
            row, start = top + np.uint64(pixel // 3), left + np.uint64(pixel % 3)
            for i in range(count):
                basis[channel, pixel, i] = colours[channel, row, start + np.uint64(i)]
                mean[i] += basis[channel, pixel, i] * (1 / 9)
        for pixel in range(9):
            for i in range(count):
                basis[channel, pixel, i] -= mean[i]


@kernel
def _orthonormalise(basis: Array, epsilon: float, overlap: Array) -> None:
    """Gram-Schmidt on C stacked over √ε·I, which leaves U in the first nine rows."""
    for channel in range(3):
        vector = basis[channel]
        vector[9:] = 0
        vector[9 + channel] = np.sqrt(epsilon)
        for earlier in basis[:channel]:
            _dot(vector, earlier, overlap)
            for row in range(12):
                for i in range(_CHUNK):
                    vector[row, i] -= overlap[i] * earlier[row, i]
        _dot(vector, vector, overlap)
        for i in range(_CHUNK):
            overlap[i] = 1 / np.sqrt(overlap[i])
        for row in range(12):
            for i in range(_CHUNK):
                vector[row, i] *= overlap[i]


@kernel
def _dot(first: Array, second: Array, result: Array) -> None:
    for i in range(_CHUNK):
        total = 0.0
        for row in range(12):
            total += first[row, i] * second[row, i]
        result[i] = total


@kernel
def _add_links(basis: Array, centres: Array, top: int, left: np.uint64, count: int, work: Array, links: Array) -> None:
    """Add the windows' weights to the links that start above the lower halo. `centres` is 0 where one overhangs."""
    for first in range(min(9, 3 * (HALO + SIDE - top))):
        row, start = top + first // 3, left + np.uint64(first % 3)
        for second in range(first + 1, 9):
            link = 5 * (second // 3 - first // 3) + second % 3 - first % 3 - 1
            work[:] = 1 / 9
            for channel in range(3):
                for i in range(_CHUNK):
                    work[i] += basis[channel, first, i] * basis[channel, second, i]
            for i in range(count):
                links[link, row, start + np.uint64(i)] += np.float32(work[i]) * centres[i]


@kernel
def multiply(links: Array, weight: Array, matte: Array, product: Array) -> None:
    """Set the inside rows of the strip `product` to (L + diag(weight))·matte."""
    # One row of neighbours to a loop: with more arrays in it, the compiler no longer vectorises.
    columns = matte.shape[1] - 4
    for row in range(HALO, HALO + SIDE):
        for i in range(columns):
            here = matte[row, i + 2]
            total = weight[row, i + 2] * here
            for dx in range(1, 3):
                total += links[dx - 1, row, i + 2] * (here - matte[row, i + 2 + dx])
                total += links[dx - 1, row, i + (2 - dx)] * (here - matte[row, i + (2 - dx)])
            product[row, i + 2] = total
        for dy in range(1, 3):
            for i in range(columns):
                here, total = matte[row, i + 2], product[row, i + 2]
                for x in range(5):
                    total += links[5 * dy + x - 3, row, i + 2] * (here - matte[row + dy, i + x])
                product[row, i + 2] = total
            for i in range(columns):
                here, total = matte[row, i + 2], product[row, i + 2]
                for x in range(5):
                    total += links[5 * dy + 1 - x, row - dy, i + x] * (here - matte[row - dy, i + x])
                product[row, i + 2] = total


@kernel
def diagonal(links: Array) -> Array:
    """The diagonal of L, as a strip."""
    totals = np.zeros((ROWS, links.shape[2]), np.float32)
    for row in range(HALO, HALO + SIDE):
        for link in range(LINKS):
            dy, shift = divmod(link + 3, 5)
            for i in range(links.shape[2] - 4):
                totals[row, i + 2] += links[link, row, i + 2] + links[link, row - dy, np.uint64(i + 4 - shift)]
    return totals
