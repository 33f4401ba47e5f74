"""The matting Laplacian of Levin, Lischinski and Weiss (2008), on a strip of tiles.

In each 3×3 window the matte k should be a linear function of colour, at the cost of min |k − C·a − b|² + ε|a|², where
C holds the nine colours less their mean. With U·Uᵀ = C·(CᵀC + ε)⁻¹·Cᵀ that is Σ (1/9 + Uᵢ·Uⱼ)·(kᵢ − kⱼ)² over the
window's pairs of pixels. So L is a weight on each link between pixels that share a window. Working on differences
keeps L·1 = 0 exact, which lets float32 do.
"""

import numpy as np

from unshade.matte.tiles import HALO, INSIDE, ROWS, SIDE
from unshade.ops.arrays import Array, inlined, kernel

LINKS = 12
"""A pixel's links to those after it in its 5×5 neighbourhood. The one (dy, dx) away is number 5·dy + dx − 1."""
_CHUNK = 128
"""Windows worked on side by side, so that the loops are vectorised and stay in the first cache."""
_PLANE = 9 * _CHUNK


def link_weights(colours: Array, centres: Array, epsilon: float) -> Array:
    """LINKS×(HALO + SIDE)×length, for a 3×ROWS×length strip of colours from 0 to 1."""
    links = np.zeros((LINKS, HALO + SIDE, centres.shape[1]), np.float32)
    _link_windows(colours, centres, epsilon, np.zeros(3 * _PLANE, np.float32), links)
    return links


@kernel
def _link_windows(colours: Array, centres: Array, epsilon: float, basis: Array, links: Array) -> None:
    """`basis` is 3×9×_CHUNK. It is flat so that the compiler knows its strides."""
    for left in range(0, centres.shape[1] - 2, _CHUNK):
        count = min(_CHUNK, centres.shape[1] - 2 - left)
        for top in range(ROWS - 2):
            for index in range(27):
                channel, row, start = index // 9, top + index % 9 // 3, left + index % 3
                for i in range(count):
                    basis[np.uint64(index * _CHUNK + i)] = colours[channel, row, np.uint64(start + i)]
            _whiten(basis, epsilon)
            _add_links(basis, centres, top, left, count, links)


@inlined
def _whiten(basis: Array, epsilon: float) -> None:
    """Turn the windows' colours into U = C·R⁻¹, where RᵀR = CᵀC + ε. Finding R takes double precision."""
    for i in range(_CHUNK):
        red = green = blue = rr = rg = rb = gg = gb = bb = 0.0
        for pixel in range(9):
            at = pixel * _CHUNK + i
            r, g, b = np.float64(basis[at]), np.float64(basis[at + _PLANE]), np.float64(basis[at + 2 * _PLANE])
            red, green, blue = red + r, green + g, blue + b
            rr, rg, rb, gg, gb, bb = rr + r * r, rg + r * g, rb + r * b, gg + g * g, gb + g * b, bb + b * b
        red, green, blue = red / 9, green / 9, blue / 9
        per_red = 1 / np.sqrt(rr - 9 * red * red + epsilon)
        rg, rb = (rg - 9 * red * green) * per_red, (rb - 9 * red * blue) * per_red
        per_green = 1 / np.sqrt(gg - 9 * green * green + epsilon - rg * rg)
        gb = (gb - 9 * green * blue - rg * rb) * per_green
        per_blue = 1 / np.sqrt(bb - 9 * blue * blue + epsilon - rb * rb - gb * gb)
        for pixel in range(9):
            at = pixel * _CHUNK + i
            r = (basis[at] - red) * per_red
            g = (basis[at + _PLANE] - green - rg * r) * per_green
            b = (basis[at + 2 * _PLANE] - blue - rb * r - gb * g) * per_blue
            basis[at], basis[at + _PLANE], basis[at + 2 * _PLANE] = r, g, b


@inlined
def _add_links(basis: Array, centres: Array, top: int, left: int, count: int, links: Array) -> None:
    """Add the windows' weights to the links that start above the lower halo. `centres` is 0 where one overhangs."""
    for first in range(min(9, 3 * (HALO + SIDE - top))):
        row, start = top + first // 3, left + first % 3
        for second in range(first + 1, 9):
            link = np.uint64(5 * (second // 3 - first // 3) + second % 3 - first % 3 - 1)
            for i in range(count):
                weight = np.float32(1 / 9)
                for channel in range(3):
                    at = channel * _PLANE + i
                    weight += basis[np.uint64(at + first * _CHUNK)] * basis[np.uint64(at + second * _CHUNK)]
                links[link, row, np.uint64(start + i)] += weight * centres[top + 1, np.uint64(left + 1 + i)]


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


def diagonal(links: Array) -> Array:
    """The diagonal of L, as a strip."""
    totals = np.zeros((ROWS, links.shape[2]), np.float32)
    for link, weights in enumerate(links):
        dy, shift = divmod(link + 3, 5)
        totals[INSIDE, 2:-2] += weights[HALO:, 2:-2]
        totals[INSIDE, 2:-2] += weights[HALO - dy : HALO + SIDE - dy, 4 - shift : links.shape[2] - shift]
    return totals
