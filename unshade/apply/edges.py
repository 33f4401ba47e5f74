"""Keeps hard edges and flecks of sun as sharp in the gain as they are in the full-size photo.

Enlarging alone would blur the edge over several pixels and leave a light and a dark line. So where the gain has an
edge, its logarithm is modelled as `offset + slope × log brightness`, as in the guided filter (He, Sun and Tang, 2010),
and the brightness is read at full size. Averaging it along the edge keeps the surface's texture out of the gain.
Flecks of sun have edges in every direction, so there it is read pixel by pixel.
"""

from typing import Any

import cv2
import numpy as np

from unshade.canvas import Canvas
from unshade.ops.arrays import Array, inlined, kernel
from unshade.ops.filters import box_around, local_range, ramp, square
from unshade.ops.scaling import cells_around, shrink

_TAPS = 5
_DARK = 2.0
"""Added to 8-bit levels before their logarithm, so that black stays finite."""
_SLOPE, _COSINE, _SINE = 1, 4, 5
"""Of the model's planes: offset, slope, least and greatest gain, and twice the angle of the edge's normal."""
_REACH = 8
"""How far beyond the gain the model looks."""
_STRIP_ROWS = 96
_CHUNK = 256
"""Pixels of a row that are worked on side by side."""


class Edges:
    """The model of a gain's edges in one canvas."""

    def __init__(self, canvas: Canvas, gain: Array, active: Array, black_offset: float, guide: Array | None) -> None:
        """`gain` is the channels' mean, lies as the canvas does, and is 1 unless `active`. The rest is as in `Gain`."""
        dark, window = np.float32(_DARK + 255 * black_offset), box_around(active, _REACH)
        has_guides_tones = abs(canvas.gamma - 2.2) < 0.05
        seen = canvas.stored(guide) if guide is not None and has_guides_tones else canvas.pixels
        small = shrink(seen, gain.shape[::-1])
        self.model = np.zeros((6, *gain.shape), np.float32)
        planes = _model(gain[window], np.log(_grey(small[window]) + dark))
        for whole, plane in zip(self.model, planes, strict=True):
            whole[window] = plane
        self.cells = cells_around((np.abs(self.model[_SLOPE]) > 0.03).view(np.uint8))
        self.logarithms = np.log(np.arange(255 * _TAPS + 1, dtype=np.float32) / _TAPS + dark)
        self.step = canvas.pixels.shape[1] / gain.shape[1]
        """How far along an edge the brightness is averaged, in full-size pixels."""
        # A step is shortened for the whole of a cell that lies too near to a patch's border.
        self.margin = int(self.step + 1.5 * max(self.step, len(canvas.pixels) / len(gain))) + 3

    def sharpener(self, pixels: Array) -> "_Sharpener":
        return _Sharpener(self, pixels)


class _Sharpener:
    """Goes down one patch, just ahead of the gain."""

    def __init__(self, edges: Edges, pixels: Array) -> None:
        self._edges, self._pixels = edges, pixels
        self._strip, self._top = np.empty((0, pixels.shape[1]), np.uint8), 0
        self._chunk = np.empty(3 * _CHUNK, np.uint64), np.empty(9 * _CHUNK, np.float32)

    def sharpen(self, factors: Array, row: int, top: int, lefts: Array, across: Array, downs: Array) -> None:
        """Correct the enlarged gains of a row of cells that starts at `top`. Call it before each row is relit."""
        edges, reach = self._edges, int(self._edges.step) + 1
        self._read(max(top - reach, 0), min(top + len(downs) + reach, len(self._pixels)))
        grey, top = self._strip, top - self._top
        model, cells, step, logarithms = edges.model, edges.cells, edges.step, edges.logarithms
        _sharpen(factors, model, cells, step, row, top, lefts, across, downs, grey, logarithms, *self._chunk)

    def _read(self, top: int, bottom: int) -> None:
        """Hold the brightness of these rows. Those that are relit by now keep what they had."""
        if bottom > self._top + len(self._strip):
            kept = self._strip[top - self._top :]
            self._strip, self._top = _grey(self._pixels[top : bottom + _STRIP_ROWS]), top
            self._strip[: len(kept)] = kept


def _grey(pixels: Array) -> Array:
    pixels = np.atleast_3d(pixels)
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY) if pixels.shape[2] == 3 else pixels[..., 0].copy()
    return grey if grey.dtype == np.uint8 else cv2.convertScaleAbs(grey, alpha=1 / 257)


def _model(gain: Array, brightness: Array) -> list[Array]:
    def near(field: Array) -> Array:
        return cv2.blur(field, (5, 5))

    logs = np.log(gain)
    around = square(5)
    least, greatest = cv2.erode(gain, around), cv2.dilate(gain, around)
    mean = near(brightness)
    slope = (near(logs * brightness) - near(logs) * mean) / (near(brightness * brightness) - mean * mean + 3e-4)
    step = local_range(logs, 3)
    # A wide penumbra is already resolved at the working size: it spreads its rise over many pixels.
    sharpness = cv2.dilate(step, square(3)) / (local_range(logs, 9) + 0.02)
    hard = np.clip(slope, -1, 1) * ramp(step, 0.06, 0.12) * ramp(sharpness, 0.68, 0.85)
    dx, dy = cv2.Scharr(logs, -1, 1, 0), cv2.Scharr(logs, -1, 0, 1)
    normal = near(dx * dx - dy * dy), near(2 * dx * dy)
    straightness = cv2.magnitude(*map(near, normal)) / (near(near(dx * dx + dy * dy)) + 1e-3)
    dappled = ramp(straightness, 0.85, 0.6) * ramp(near(slope), -0.15, -0.4) * ramp(near(step), 0.06, 0.15)
    slope = hard + dappled * (np.clip(1.5 * slope, -0.8, 0) - hard)
    return [logs - slope * brightness, slope, least, greatest, *(each * (dappled < 0.5) for each in normal)]


@kernel
def _sharpen(
    factors: Array,
    model: Array,
    cells: Array,
    step: float,
    row: int,
    top: int,
    lefts: Array,
    across: Array,
    downs: Array,
    grey: Array,
    logarithms: Array,
    places: Array,
    terms: Array,
) -> None:
    """Gather the edges' pixels into chunks, so that the loops over them are long and straight."""
    height, width = grey.shape
    columns, below = cells.shape[1], min(row + 1, len(cells) - 1)
    count, most_rows = np.int64(0), min(top, height - top - len(downs))
    for column in range(columns):
        if not cells[row, column] or lefts[column] == lefts[column + 1]:
            continue
        following, most_columns = min(column + 1, columns - 1), min(lefts[column], width - lefts[column + 1])
        down, right = _along_edge(model[_COSINE, row, column], model[_SINE, row, column], step)
        down, right = min(max(down, 0), most_rows), min(max(right, -most_columns), most_columns)
        near, far = round(down / 2) * width + round(right / 2), down * width + right
        for x in range(np.uint64(lefts[column]), np.uint64(lefts[column + 1])):
            places[count], places[_CHUNK + count], places[2 * _CHUNK + count] = x, near, far
            for part in range(4):
                upper, lower = model[part, row, column], model[part, below, column]
                upper += (model[part, row, following] - upper) * across[x]
                lower += (model[part, below, following] - lower) * across[x]
                terms[part * _CHUNK + count], terms[(4 + part) * _CHUNK + count] = upper, lower - upper
            count += 1
            if count == _CHUNK:
                _sharpen_chunk(factors, places, terms, count, top, downs, grey, logarithms)
                count = np.int64(0)
    _sharpen_chunk(factors, places, terms, count, top, downs, grey, logarithms)


@inlined
def _along_edge(cosine: float, sine: float, length: float) -> tuple[int, int]:
    """A step down and to the right along the edge, or none if it has no direction."""
    size = np.sqrt(np.float64(cosine * cosine + sine * sine))
    if size < 1e-12:
        return 0, 0
    level = min(max(0.5 - 0.5 * cosine / size, 0.0), 1.0)
    return round(length * np.sqrt(1 - level)), round(length * np.sqrt(level)) * (-1 if sine > 0 else 1)


@kernel
def _sharpen_chunk(
    factors: Array, places: Array, terms: Array, count: np.int64, top: int, downs: Array, grey: Array, logarithms: Array
) -> None:
    """`places` holds columns and two steps along the edge. `terms` holds the model, its fall, and a spare row."""
    levels, one = grey.flat, np.float32(1)
    wanted = 8 * _CHUNK
    for y in range(len(downs)):
        start, down = np.uint64((top + y) * grey.shape[1]), downs[y]
        for i in range(count):
            at, near, far = start + places[i], places[_CHUNK + i], places[2 * _CHUNK + i]
            total = levels[at - far] + levels[at - near] + levels[at] + levels[at + near] + levels[at + far]
            terms[wanted + i] = logarithms[total]
        for i in range(count):
            offset, slope = terms[i] + terms[4 * _CHUNK + i] * down, terms[_CHUNK + i] + terms[5 * _CHUNK + i] * down
            least = terms[2 * _CHUNK + i] + terms[6 * _CHUNK + i] * down
            greatest = terms[3 * _CHUNK + i] + terms[7 * _CHUNK + i] * down
            terms[wanted + i] = min(max(_exp(offset + slope * terms[wanted + i]), least), greatest)
        if factors.shape[1] == grey.shape[1]:
            for i in range(count):
                factors[y, places[i]] = terms[wanted + i]
            continue
        for i in range(count):
            r = np.uint64(3) * places[i]
            g, b = r + np.uint64(1), r + np.uint64(2)
            red, green, blue, gain = factors[y, r], factors[y, g], factors[y, b], terms[wanted + i]
            mean = (red + green + blue) / np.float32(3)
            # The light's colour is in how the channels' factors differ, which grows with their distance from 1.
            spread = (gain - one) / (mean - one) if mean > np.float32(1.02) else one
            factors[y, r], factors[y, g] = gain + (red - mean) * spread, gain + (green - mean) * spread
            factors[y, b] = gain + (blue - mean) * spread


@inlined
def _exp(power: Any) -> Any:
    """Right to four digits for any real gain. Unlike the library's, the compiler vectorises it."""
    x = max(power, np.float32(-8)) / np.float32(32)
    value = np.float32(1) + x * (np.float32(1) + x * (np.float32(1 / 2) + x * np.float32(1 / 6)))
    for _ in range(5):
        value *= value
    return value
