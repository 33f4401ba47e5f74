"""Grows a wavefront from each peak down the mountain of intensity, until it meets the plain or a material (§3.4).

Chosen here, where the thesis is silent:
- The slope of the quadratic through the last three points is taken at the middle one.
- The noise line ends when that slope first exceeds `noise` pixels a level.
- A rise is counted from the steepest slope so far, so that recovering from a dip is none.
- The highlight is the contour before the one at which the slope rose.
- A wavefront that creeps past `largest`, or that material boundaries enclose, has found a bright material and is
  dropped. One that leaps past it straight from the noise line has come down a small highlight onto a wide plain.
"""

import numpy as np

from unshade.ops.arrays import Array, kernel
from unshade.settings.bhattacharyya import Wavefront

LOWEST = 0.05
"""No plain lies below this intensity."""


def grow(height: Array, barrier: Array, peaks: Array, settings: Wavefront) -> Array:
    """h×w bool: the highlights around `peaks` (flat indices) in `height` (0 to 1). None crosses `barrier` (bool)."""
    rows, columns = np.unravel_index(peaks, height.shape)
    # A frame of barrier saves every check of bounds.
    framed, closed = np.pad(height.astype(np.float32), 1), np.pad(barrier, 1, constant_values=True)
    width = framed.shape[1]
    rules = settings.step, settings.rise, float(settings.noise), int(settings.largest * height.size)
    found = _grow_all(framed.ravel(), closed.ravel(), width, (rows + 1) * width + columns + 1, rules)
    return found.reshape(framed.shape)[1:-1, 1:-1]


@kernel
def _grow_all(height: Array, closed: Array, width: int, peaks: Array, rules: tuple[float, float, float, int]) -> Array:
    found = np.zeros(height.size, np.bool_)
    tried = np.zeros(height.size, np.bool_)
    met_by = np.full(height.size, -1, np.int64)
    queue = np.empty(height.size, np.int64)
    for peak in peaks:
        # A lower peak on ground that a wavefront has covered is a bump on the same mountain or plain.
        if not tried[peak]:
            kept, covered = _descend(height, closed, width, peak, rules, met_by, queue)
            found[queue[:kept]] = True
            tried[queue[: max(kept, covered)]] = True
    return found


@kernel
def _descend(
    height: Array,
    closed: Array,
    width: int,
    peak: int,
    rules: tuple[float, float, float, int],
    met_by: Array,
    queue: Array,
) -> tuple[int, int]:
    """How many pixels at the head of `queue` are the highlight, and how many were found to be none."""
    step, rise, noise, largest = rules
    queue[0], met_by[peak] = peak, peak
    area, met = 0, 1
    earlier, last, steepest, levels = 0, 0, 0.0, 0
    level = float(height[peak])
    while area < met and area <= largest and level > LOWEST:
        level *= 1 - step
        area, met = _flood(height, closed, width, level, largest, met_by, queue, area, met)
        levels += 1
        if levels >= 3:
            slope = (area - earlier) / 2
            if (steepest > noise or area > largest) and slope >= (1 + rise) * steepest:
                return last, 0
            steepest = max(steepest, slope)
        earlier, last = last, area
    return 0, area


@kernel
def _flood(
    height: Array,
    closed: Array,
    width: int,
    level: float,
    largest: int,
    met_by: Array,
    queue: Array,
    area: int,
    met: int,
) -> tuple[int, int]:
    """Flood down to `level`. `queue[:area]` is flooded, and `queue[area:met]` is the shore."""
    peak, at = queue[0], area
    while at < met and area <= largest:
        pixel = queue[at]
        if height[pixel] >= level:
            queue[at], queue[area] = queue[area], pixel
            area += 1
            for neighbour in (pixel - width, pixel - 1, pixel + 1, pixel + width):
                if met_by[neighbour] != peak and not closed[neighbour]:
                    queue[met], met_by[neighbour] = neighbour, peak
                    met += 1
        at += 1
    return area, met
