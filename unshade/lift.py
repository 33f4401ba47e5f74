"""Lifts a small field of gains to full size, and applies it to the original pixels, row by row.

Enlarging alone would blur a hard shadow's edge over several pixels and leave a light and a dark line. So where the gain
has an edge, its logarithm is modelled as `offset + slope × log brightness`, as in the guided filter (He, Sun and Tang,
2010), and the brightness is read at full size. Averaging it along the edge keeps the surface's texture out of the gain.
"""

import cv2
import numpy as np

from unshade.arrays import Array, kernel
from unshade.canvas import Canvas
from unshade.fields import local_range, mean_channel, ramp, square
from unshade.scene import Scene, shrink

_STILL, _SMOOTH, _EDGE = 0, 1, 2
_TAPS = 5
_DARK = 2.0
"""Added to 8-bit levels before their logarithm, so that black stays finite."""
_KNEE = 0.95
"""Above this share of white, relit values roll off instead of clipping."""


def apply_gain(canvas: Canvas, scene: Scene, strength: float) -> bool:
    """Multiply the canvas by `scene.gain`, and say whether there was any.

    With a `veil` among the scene's facts, a value v becomes (v + veil) × gain − veil.
    """
    if scene.gain is None or (scene.gain == 1).all():
        return False
    pixels, gain = canvas.pixels, scene.gain
    if pixels.shape[2] == 1:
        gain = mean_channel(gain)[..., None]
    if (exponent := strength * 2.2 / canvas.gamma) != 1:
        gain = gain ** np.float32(exponent)
    veil = (scene.facts.get("veil", 0) / 255) ** (2.2 / canvas.gamma)
    mean, dark = mean_channel(gain), np.float32(_DARK + 255 * veil)
    # A cell lies between four pixels of the working copy.
    cells = cv2.dilate(np.uint8(_SMOOTH) * (np.abs(mean - 1) > 1e-5), square(2), anchor=(0, 0))
    grey, model = np.zeros((1, 1), np.uint8), np.zeros((1, 1, 6), np.float32)
    if pixels.shape[0] > 1.2 * gain.shape[0]:
        grey = _grey(pixels)
        model = _edge_model(mean, np.log(shrink(grey, mean.shape[::-1]) + dark), scene.maps.get("flecked"), cells)
    valid = np.ones((0, 0), bool) if canvas.valid is None else canvas.valid
    white = np.iinfo(pixels.dtype).max
    levels = np.array([white, veil * white, dark], np.float32)
    _apply(pixels, np.ascontiguousarray(gain), cells, model, grey, valid, levels)
    return True


def _grey(pixels: Array) -> Array:
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY) if pixels.shape[2] == 3 else pixels[..., 0].copy()
    return grey if grey.dtype == np.uint8 else cv2.convertScaleAbs(grey, alpha=1 / 257)


def _edge_model(gain: Array, brightness: Array, flecked: Array | None, cells: Array) -> Array:
    """Per working pixel: offset, slope, least and greatest gain, and the edge's direction. Marks the edge cells."""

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
    slope = np.clip(slope, -1, 1) * ramp(step, 0.06, 0.12) * ramp(sharpness, 0.6, 0.8)
    dx, dy = cv2.Scharr(logs, -1, 1, 0), cv2.Scharr(logs, -1, 0, 1)
    normal = near(dx * dx - dy * dy), near(2 * dx * dy)
    if flecked is not None:
        # Flecks of sun have no direction, and all of their brightness is light.
        flecked = flecked * ramp(greatest, 1.1, 1.4)
        slope += flecked * (-0.9 - slope)
        least, greatest = least - flecked * (least - 1), greatest * (1 + 0.3 * flecked)
        normal = normal[0] * (flecked < 0.5), normal[1] * (flecked < 0.5)
    cells[cv2.dilate(np.abs(slope), square(2), anchor=(0, 0)) > 0.03] = _EDGE
    return cv2.merge([logs - slope * brightness, slope, least, greatest, *normal])


@kernel
def _apply(pixels: Array, gain: Array, cells: Array, model: Array, grey: Array, valid: Array, levels: Array) -> None:
    white, veil, dark = levels
    height, width, channels = pixels.shape
    rows, columns = cells.shape
    starts, across = _cell_spans(width, columns)
    row_starts, down = _cell_spans(height, rows)
    logarithms = np.log(np.arange(255 * _TAPS + 1) / _TAPS + dark).astype(np.float32)
    factors = np.empty(width * channels, np.float32)
    upper, lower = np.empty_like(factors), np.empty_like(factors)
    taps = np.zeros((columns, _TAPS, 2), np.int64)
    for row in range(rows):
        active = np.flatnonzero(cells[row])
        if len(active) == 0:
            continue
        below, edges = min(row + 1, rows - 1), np.flatnonzero(cells[row] == _EDGE)
        for column in edges:
            _aim_along_edge(taps[column], model[row, column, 4], model[row, column, 5], width / columns)
        first, last = starts[active[0]], starts[active[-1] + 1]
        span = slice(first * channels, last * channels)
        _widen(upper, gain[row], starts, across, active[0], active[-1])
        _widen(lower, gain[below], starts, across, active[0], active[-1])
        for y in range(row_starts[row], row_starts[row + 1]):
            _blend(factors[span], upper[span], lower[span], down[y])
            if len(edges):
                _sharpen(factors, model[row], model[below], down[y], edges, starts, across, grey, y, taps, logarithms)
            if valid.size:
                for x in range(first, last):
                    if not valid[y, x]:
                        factors[x * channels : (x + 1) * channels] = 1
            _multiply(pixels[y].reshape(-1)[span], factors[span], white, veil)


@kernel
def _cell_spans(size: int, cells: int) -> tuple[Array, Array]:
    """Where each cell starts at full size, and how far each full-size pixel lies across its cell."""
    position = np.maximum((np.arange(size) + 0.5) * cells / size - 0.5 + 1e-9, 0)
    return np.searchsorted(position, np.arange(cells + 1)), (position % 1).astype(np.float32)


@kernel
def _aim_along_edge(taps: Array, cosine: float, sine: float, scale: float) -> None:
    """Offsets along the edge whose normal has this doubled angle."""
    normal = np.arctan2(sine, cosine) / 2
    scale *= cosine != 0 or sine != 0
    for tap in range(_TAPS):
        reach = (tap - _TAPS // 2) * scale / (_TAPS // 2)
        taps[tap, 0], taps[tap, 1] = round(reach * np.cos(normal)), round(-reach * np.sin(normal))


@kernel
def _widen(wide: Array, row: Array, starts: Array, across: Array, first: int, last: int) -> None:
    """Enlarge the cells `first` to `last` of one row of gains to full width."""
    columns, channels = row.shape
    for column in range(first, last + 1):
        for channel in range(channels):
            left, right = row[column, channel], row[min(column + 1, columns - 1), channel]
            for x in range(starts[column], starts[column + 1]):
                wide[x * channels + channel] = _between(left, right, across[x])


@kernel
def _blend(factors: Array, upper: Array, lower: Array, down: float) -> None:
    for index in range(len(factors)):
        factors[index] = _between(upper[index], lower[index], down)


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
def _multiply(values: Array, factors: Array, white: float, veil: float) -> None:
    for index in range(len(values)):
        value = np.float32(values[index])
        relit = max((value + veil) * factors[index] - veil, np.float32(0))
        knee = max(value, white * np.float32(_KNEE))
        over, room = max(relit - knee, np.float32(0)), white - knee
        values[index] = np.int32(min(relit, knee) + over * room / (over + room + np.float32(1e-3)) + np.float32(0.5))


@kernel
def _between(start: float, end: float, share: float) -> float:
    return start + (end - start) * share
