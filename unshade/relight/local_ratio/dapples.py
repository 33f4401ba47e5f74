"""Relights dappled shade on a plain surface, such as a tree's on a road, pixel by pixel.

Such shade is too fine for a matte, and has no clean edge to vote at. But on a surface of one colour, all its pixels lie
on one line from the lit colour to the umbra's, and each can be moved back along that line. That is safe only where
the shade is clearly blue and not dark: otherwise the surface's own marks, and things on it, lie on the line too.
"""

from typing import NamedTuple

import cv2
import numpy as np

from unshade.ops.arrays import Array
from unshade.ops.filters import grow, local_range, mean_channel, pieces, ramp, scaled, spread

_REACH = 16
"""How far a shadow's fringe, and the surface around it, are looked at."""
_SMALLEST = 300
_SHALLOWEST = 130
_PLAIN = 14
"""The widest range of 8-bit levels in 5×5 pixels of a plain surface."""
_BLUE, _DARKEST = 35, 40
"""The umbra's least excess of blue over red, and its least red. Black and grey things must lie off the line."""
_FLECKED = 0.2
"""The typical range of levels in 5×5 pixels of dappled shade, as a share of its depth."""


class _Line(NamedTuple):
    """The colours of one surface, from full light to the umbra."""

    surface: Array
    direction: Array
    depth: float


def relight(gain: Array, image: Array, shadows: Array, black_offset: float) -> Array | None:
    """Correct the log `gain` in place. Gives how far each pixel was treated, or None if the photo has no dapples."""
    _, labels, boxes, _ = cv2.connectedComponentsWithStats(shadows.view(np.uint8))
    roughness = local_range(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), 5)
    for label in 1 + np.argsort(-boxes[1:, -1], kind="stable"):
        x, y, width, height, area = boxes[label]
        near = np.s_[max(y - _REACH, 0) : y + height + _REACH, max(x - _REACH, 0) : x + width + _REACH]
        if area >= _SMALLEST and (line := _line(image[near], labels[near] == label, roughness[near])):
            wanted, share = _flatten(line, image.astype(np.float32), shadows, roughness < _PLAIN, black_offset)
            gain += scaled(wanted - gain, share)
            return share
    return None


def _line(image: Array, inside: Array, roughness: Array) -> _Line | None:
    """The line of a shadow's colours, if it is dappled skylight on a plain surface."""
    flecks = np.median(_sample(roughness, inside))
    if flecks < _FLECKED * _SHALLOWEST:
        return None
    around = grow(inside, _REACH) & ~inside
    plain = around & (roughness < _PLAIN)
    if np.count_nonzero(plain) <= 0.1 * np.count_nonzero(around):
        return None
    surface = np.median(_sample(image, plain), axis=0)
    darkening = surface - _sample(image, inside)
    lengths = np.linalg.norm(darkening, axis=1) + 1e-3
    # Fully lit pixels point anywhere.
    direction = np.median((darkening / lengths[:, None])[lengths >= lengths.max() / 8], axis=0)
    direction /= np.linalg.norm(direction) + 1e-6
    along, on_line = (each[0] for each in _project(darkening[None], direction))
    if on_line.mean() < 0.7:
        return None
    depth = float(np.percentile(along[on_line > 0.5], 90))
    red, green, blue = surface - depth * direction
    skylit = _DARKEST < red < green < blue and blue - red > _BLUE and surface[2] - surface[0] < _BLUE / 2
    partly_lit = np.mean(along < 0.75 * depth)
    dappled = _SHALLOWEST < depth < flecks / _FLECKED and partly_lit > 0.3
    return _Line(surface, direction, depth) if skylit and dappled else None


def _flatten(line: _Line, colours: Array, shadows: Array, plain: Array, black_offset: float) -> tuple[Array, Array]:
    """The log gain that brings each pixel to the surface's lit colour, and how far the pixel is of that surface."""
    along, on_line = _project(line.surface - colours, line.direction)
    bare = plain & (on_line > 0.5) & (np.abs(along) < 0.1 * line.depth)
    lit = spread(colours, bare.astype(np.float32), finest=3, enough=0.05)
    along, on_line = _project(lit - colours, line.direction)
    on_line *= 1 - ramp(along, 1.15 * line.depth, 1.3 * line.depth)
    # Only what joins up with the lit surface is that surface.
    count, labels = pieces(on_line > 0.5, connectivity=4)
    joined = (np.bincount(labels[bare & (on_line > 0.5)], minlength=count) > _SMALLEST)[labels]
    fringe = cv2.blur(grow(shadows & joined, _REACH).astype(np.float32), (7, 7))
    wanted = scaled(
        np.log((lit + black_offset + 1) / (colours + black_offset + 1)),
        ramp(along, 0.03 * line.depth, 0.08 * line.depth),
    )
    return wanted, cv2.GaussianBlur(on_line * grow(joined, 1), (3, 3), 0.6) * fringe


def _project(darkening: Array, direction: Array) -> tuple[Array, Array]:
    """How far along the line each pixel lies, and how surely it lies on it."""
    along = cv2.transform(darkening, direction[None])
    off = np.sqrt(np.maximum(3 * mean_channel(darkening * darkening) - along * along, 0))
    return along, 1 - ramp(off / (7 + 0.06 * np.abs(along)), 0.8, 1.6)


def _sample(image: Array, where: Array) -> Array:
    """Up to 500 of the pixels, as float32."""
    found = np.flatnonzero(where)
    return np.asarray(image[np.divmod(found[:: len(found) // 500 + 1], where.shape[1])], np.float32)
