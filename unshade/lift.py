"""Lifts a small field of gains to full size, and applies it to the original pixels, row by row.

Enlarging alone would blur a hard shadow's edge over several pixels and leave a light and a dark line. So where the gain
has an edge, its logarithm is modelled as `offset + slope × log brightness`, as in the guided filter (He, Sun and Tang,
2010), and the brightness is read at full size. Averaging it along the edge keeps the surface's texture out of the gain.
"""

import cv2
import numpy as np

from unshade.arrays import Array, kernel
from unshade.canvas import Canvas
from unshade.scene import Scene, shrink

_STILL, _SMOOTH, _EDGE = 0, 1, 2
_TAPS = 5
_DARK = 2.0
"""Added to 8-bit levels before their logarithm, so that black stays finite."""
_KNEE = 0.95
"""Above this share of white, relit values roll off instead of clipping."""


def apply_gain(canvas: Canvas, scene: Scene, strength: float) -> bool:
    """Multiply the canvas by `scene.gain`, and say whether there was any."""
    if scene.gain is None or (scene.gain == 1).all():
        return False
    pixels, gain = canvas.pixels, scene.gain
    if pixels.shape[2] == 1:
        gain = _mean_channel(gain)[..., None]
    if (exponent := strength * 2.2 / canvas.gamma) != 1:
        gain = gain ** np.float32(exponent)
    mean = _mean_channel(gain)
    # A cell lies between four pixels of the working copy.
    cells = cv2.dilate(np.uint8(_SMOOTH) * (mean != 1), np.ones((2, 2), np.uint8), anchor=(0, 0))
    grey, model = np.zeros((1, 1), np.uint8), np.zeros((1, 1, 6), np.float32)
    if pixels.shape[0] > 1.2 * gain.shape[0]:
        grey = _grey(pixels)
        model = _edge_model(mean, shrink(grey, mean.shape[::-1]), cells)
    valid = np.ones((0, 0), bool) if canvas.valid is None else canvas.valid
    _apply(pixels, np.ascontiguousarray(gain), cells, model, grey, valid, np.float32(np.iinfo(pixels.dtype).max))
    return True


def _mean_channel(gain: Array) -> Array:
    return gain[..., 0] if gain.shape[2] == 1 else (gain[..., 0] + gain[..., 1] + gain[..., 2]) / 3


def _grey(pixels: Array) -> Array:
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY) if pixels.shape[2] == 3 else pixels[..., 0].copy()
    return grey if grey.dtype == np.uint8 else cv2.convertScaleAbs(grey, alpha=1 / 257)


def _edge_model(gain: Array, grey: Array, cells: Array) -> Array:
    """Per working pixel: offset, slope, least and greatest gain, and the edge's direction. Marks the edge cells."""

    def near(field: Array) -> Array:
        return cv2.blur(field, (5, 5))

    logs, brightness = np.log(gain), np.log(grey + np.float32(_DARK))
    around = np.ones((5, 5), np.uint8)
    least, greatest = cv2.erode(gain, around), cv2.dilate(gain, around)
    mean = near(brightness)
    slope = (near(logs * brightness) - near(logs) * mean) / (near(brightness * brightness) - mean * mean + 3e-4)
    step = cv2.morphologyEx(logs, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    # A wide penumbra is already resolved at the working size: it spreads its rise over many pixels.
    sharpness = cv2.dilate(step, np.ones((3, 3), np.uint8)) / (
        cv2.morphologyEx(logs, cv2.MORPH_GRADIENT, np.ones((9, 9), np.uint8)) + 0.02
    )
    slope = np.clip(slope * 1.15, -1, 1) * np.clip(step / 0.06 - 1, 0, 1) * np.clip((sharpness - 0.55) / 0.2, 0, 1)
    cells[cv2.dilate(np.abs(slope), np.ones((2, 2), np.uint8), anchor=(0, 0)) > 0.03] = _EDGE
    dx, dy = cv2.Scharr(logs, -1, 1, 0), cv2.Scharr(logs, -1, 0, 1)
    return cv2.merge([logs - slope * brightness, slope, least, greatest, near(dx * dx - dy * dy), near(2 * dx * dy)])


@kernel
def _apply(pixels: Array, gain: Array, cells: Array, model: Array, grey: Array, valid: Array, white: float) -> None:
    height, width, channels = pixels.shape
    rows, columns = cells.shape
    starts, across = _cell_spans(width, columns)
    row_starts, down = _cell_spans(height, rows)
    logarithms = np.log(np.arange(255 * _TAPS + 1) / _TAPS + _DARK).astype(np.float32)
    factors = np.empty(width * channels, np.float32)
    taps = np.zeros((columns, _TAPS, 2), np.int64)
    for row in range(rows):
        active = np.flatnonzero(cells[row])
        if len(active) == 0:
            continue
        below, edges = min(row + 1, rows - 1), np.flatnonzero(cells[row] == _EDGE)
        for column in edges:
            _aim_along_edge(taps[column], model[row, column, 4], model[row, column, 5], width / columns)
        first, last = starts[active[0]], starts[active[-1] + 1]
        for y in range(row_starts[row], row_starts[row + 1]):
            _interpolate(factors, gain[row], gain[below], down[y], starts, across, active[0], active[-1] + 1)
            if len(edges):
                _sharpen(factors, model[row], model[below], down[y], edges, starts, across, grey, y, taps, logarithms)
            if valid.size:
                for x in range(first, last):
                    if not valid[y, x]:
                        factors[x * channels : (x + 1) * channels] = 1
            _multiply(pixels[y].reshape(-1)[first * channels : last * channels], factors[first * channels :], white)


@kernel
def _cell_spans(size: int, cells: int) -> tuple[Array, Array]:
    """Where each cell starts at full size, and how far each full-size pixel lies across its cell."""
    position = np.maximum((np.arange(size) + 0.5) * cells / size - 0.5 + 1e-9, 0)
    return np.searchsorted(position, np.arange(cells + 1)), (position % 1).astype(np.float32)


@kernel
def _aim_along_edge(taps: Array, cosine: float, sine: float, scale: float) -> None:
    """Offsets along the edge whose normal has this doubled angle."""
    normal = np.arctan2(sine, cosine) / 2
    for tap in range(_TAPS):
        reach = (tap - _TAPS // 2) * scale / (_TAPS // 2)
        taps[tap, 0], taps[tap, 1] = round(reach * np.cos(normal)), round(-reach * np.sin(normal))


@kernel
def _interpolate(
    factors: Array, upper: Array, lower: Array, down: float, starts: Array, across: Array, first: int, last: int
) -> None:
    columns, channels = upper.shape
    for column in range(first, last):
        following = min(column + 1, columns - 1)
        for channel in range(channels):
            left = _between(upper[column, channel], lower[column, channel], down)
            rise = _between(upper[following, channel], lower[following, channel], down) - left
            for x in range(np.uint32(starts[column]), np.uint32(starts[column + 1])):
                factors[np.uint32(x * channels + channel)] = left + rise * across[x]


@kernel
def _sharpen(
    factors: Array,
    upper: Array,
    lower: Array,
    down: float,
    edges: Array,
    starts: Array,
    across: Array,
    grey: Array,
    y: int,
    taps: Array,
    logarithms: Array,
) -> None:
    height, width = grey.shape
    channels = len(factors) // width
    left, right = np.empty(4, np.float32), np.empty(4, np.float32)
    for column in edges:
        following = min(column + 1, len(upper) - 1)
        for part in range(4):
            left[part] = _between(upper[column, part], lower[column, part], down)
            right[part] = _between(upper[following, part], lower[following, part], down)
        for x in range(starts[column], starts[column + 1]):
            total = 0
            for tap in range(_TAPS):
                total += grey[
                    min(max(y + taps[column, tap, 0], 0), height - 1), min(max(x + taps[column, tap, 1], 0), width - 1)
                ]
            share = across[x]
            wanted = np.exp(_between(left[0], right[0], share) + _between(left[1], right[1], share) * logarithms[total])
            wanted = min(max(wanted, _between(left[2], right[2], share)), _between(left[3], right[3], share))
            mean = np.float32(0)
            for index in range(x * channels, (x + 1) * channels):
                mean += factors[index] / np.float32(channels)
            # The light's colour is in how the channels' factors differ, which grows with their distance from 1.
            spread = (wanted - 1) / (mean - 1) if mean > 1.02 else np.float32(1)
            for index in range(x * channels, (x + 1) * channels):
                factors[index] = wanted + (factors[index] - mean) * spread


@kernel
def _multiply(values: Array, factors: Array, white: float) -> None:
    for index in range(len(values)):
        value = np.float32(values[index])
        relit, knee = value * factors[index], max(value, white * np.float32(_KNEE))
        over, room = max(relit - knee, np.float32(0)), white - knee
        values[index] = np.int32(min(relit, knee) + over * room / (over + room + np.float32(1e-3)) + np.float32(0.5))


@kernel
def _between(start: float, end: float, share: float) -> float:
    return start + (end - start) * share
