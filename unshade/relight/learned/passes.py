"""Runs the relighting network from coarse to fine. Each pass refines the log gain of the one before.

Colours are logarithms on three opponent axes: brightness, red against blue, and green against both. `cues` are h×w×3
float32, at any size: the probability of shadow, the matte, and the detector's predicted log gain.
"""

from pathlib import Path

import cv2
import numpy as np

from unshade.models.runtime import padded, planar, session
from unshade.ops.arrays import Array
from unshade.ops.boxes import Box, covering, times
from unshade.ops.filters import ramp, square
from unshade.ops.scaling import resized, shrink

BLACK_OFFSET = 0.04
"""Added to values of 0 to 1 before the gain, and taken off after it, so that black has a logarithm."""
TO_OPPONENT = np.array([[1 / 3, 1 / 3, 1 / 3], [1, 0, -1], [-2 / 3, 4 / 3, -2 / 3]], np.float32)
TO_RGB = np.linalg.inv(TO_OPPONENT)

LOGARITHMS = np.log(np.arange(256, dtype=np.float32) / 255 + np.float32(BLACK_OFFSET))
_BROAD_SIDES = (34, 64, 64, 128)
"""The photo has the area of these squares in the broad passes, whatever its own size."""
_SURE, _LEAST_SHARE = (0.97, 0.995), 0.85
"""As its probability rises through these, a shadow gets at least this share of the gain that the detector predicts."""
_STRIDE = 8
_MARGIN, _LARGEST_TILE = 2, 1700
"""In square cells of a stride. A larger tile's features would not stay in the cache, nor in the heap."""
_LEAST_GAIN, _SUSPECTED = 0.01, 0.2
"""Ground with less log gain so far, and a lower probability of shadow, is lit. A fine pass leaves it as it is."""


def broad_log_gain(model: Path, image: Array, cues: Array, hue: Array, zoom: float) -> Array:
    """How much light each shadow lacks, from the whole of a uint8 photo, at `zoom` times a small size.

    `hue` is the predicted gain's colour over its brightness: h×w×2, at any size.
    """
    height, width = image.shape[:2]
    sizes = [_rounded(width, height, zoom * side / (height * width) ** 0.5) for side in _BROAD_SIDES]
    image, cues = resized(image, sizes[-1]), resized(cues, sizes[-1])
    log_gain: Array = resized(cues, (sizes[0][0] // 2, sizes[0][1] // 2))[..., ::-1] * np.array([1, 0, 0], np.float32)
    for size in sizes:
        halved = np.dstack([resized(each, (size[0] // 2, size[1] // 2)) for each in (cues, hue)])
        log_gain = _one_pass(model, resized(image, size), cv2.resize(log_gain, size), halved, broad=True)
        log_gain += cv2.resize(_shortfall(log_gain, halved), size)
    return log_gain


def fine_log_gain(model: Path, image: Array, cues: Array, log_gain: Array, reach: Array) -> Array:
    """Double `log_gain` until it has the photo's size, and refine it each time within `reach` (bool, any size)."""
    height, width = image.shape[:2]
    if width > 2.6 * log_gain.shape[1]:
        log_gain = fine_log_gain(model, shrink(image, ((width + 1) // 2, (height + 1) // 2)), cues, log_gain, reach)
    grid = -(-width // _STRIDE), -(-height // _STRIDE)
    is_shaded = _cells(np.abs(log_gain[..., 0]) > _LEAST_GAIN, grid) | _cells(cues[..., 0] > _SUSPECTED, grid)
    log_gain, cues = cv2.resize(log_gain, (width, height)), resized(cues, ((width + 1) // 2, (height + 1) // 2))
    tiles = []
    for kept, seen, within in covering(is_shaded & _cells(reach, grid), _MARGIN, _LARGEST_TILE):
        given = _tile(image, seen, _STRIDE), _tile(log_gain, seen, _STRIDE), _tile(cues, seen, _STRIDE // 2)
        tiles.append((times(kept, _STRIDE), _one_pass(model, *given, broad=False)[times(within, _STRIDE)]))
    for box, refined in tiles:
        rows, columns, _ = log_gain[box].shape
        log_gain[box] = refined[:rows, :columns]
    return log_gain


def _shortfall(log_gain: Array, cues: Array) -> Array:
    """What sure shadows lack of the predicted gain. The network may leave a part of one, as if it were a thing."""
    sure = ramp(cv2.erode(cues[..., 0], square(3)), *_SURE)
    lacking = sure * np.maximum(_LEAST_SHARE * cues[..., 2] - resized(log_gain[..., 0], sure.shape[::-1]), 0)
    return cv2.blur(cv2.merge([lacking, lacking * cues[..., 3], lacking * cues[..., 4]]), (3, 3))


def _cells(mask: Array, grid: tuple[int, int]) -> Array:
    """Which cells hold any of a bool `mask`."""
    return resized(mask.astype(np.float32), grid) > 0


def _tile(field: Array, cells: Box, side: int) -> Array:
    """Mirrored out to whole cells, where the field ends within one."""
    return padded(field[times(cells, side)], side)


def _one_pass(model: Path, image: Array, log_gain: Array, cues: Array, *, broad: bool) -> Array:
    given = {"logs": cv2.transform(cv2.LUT(image, LOGARITHMS), TO_OPPONENT), "start": log_gain, "cues": cues}
    planes = {name: planar(each) for name, each in given.items()}
    (answer,) = session(model).run(None, planes | {"broad": np.array(broad)})
    return np.asarray(cv2.merge(list(answer[0])))


def _rounded(width: int, height: int, scale: float) -> tuple[int, int]:
    return max(round(width * scale / _STRIDE), 1) * _STRIDE, max(round(height * scale / _STRIDE), 1) * _STRIDE
