"""Runs the relighting network from coarse to fine. Each pass refines the log gain of the one before.

Colours are logarithms on three opponent axes: brightness, red against blue, and green against both. `cues` are h×w×3
float32, at any size: the probability of shadow, the matte, and the detector's predicted log gain.
"""

import itertools
import math
from collections.abc import Iterable, Iterator
from pathlib import Path

import cv2
import numpy as np

from unshade.models.runtime import session
from unshade.ops.arrays import Array
from unshade.ops.filters import box_around
from unshade.ops.scaling import resized, shrink

BLACK_OFFSET = 0.04
"""Added to values of 0 to 1 before the gain, and taken off after it, so that black has a logarithm."""
TO_OPPONENT = np.array([[1 / 3, 1 / 3, 1 / 3], [1, 0, -1], [-2 / 3, 4 / 3, -2 / 3]], np.float32)
TO_RGB = np.linalg.inv(TO_OPPONENT)

_LOGARITHMS = np.log(np.arange(256, dtype=np.float32) / 255 + np.float32(BLACK_OFFSET))
_BROAD_SIDES = (34, 64, 64, 128)
"""The photo has the area of these squares in the broad passes, whatever its own size."""
_STRIDE = 8
_MARGIN, _BAND = 2, 32
"""In cells of a stride."""


def broad_log_gain(model: Path, image: Array, cues: Array, zoom: float) -> Array:
    """How much light each shadow lacks, from the whole of a uint8 photo, at `zoom` times a small size."""
    height, width = image.shape[:2]
    sizes = [_rounded(width, height, zoom * side / (height * width) ** 0.5) for side in _BROAD_SIDES]
    image, cues = resized(image, sizes[-1]), resized(cues, sizes[-1])
    log_gain: Array = resized(cues, (sizes[0][0] // 2, sizes[0][1] // 2))[..., ::-1] * np.array([1, 0, 0], np.float32)
    for size in sizes:
        halved = resized(cues, (size[0] // 2, size[1] // 2))
        log_gain = _one_pass(model, resized(image, size), cv2.resize(log_gain, size), halved, broad=True)
    return log_gain


def fine_log_gain(model: Path, image: Array, cues: Array, log_gain: Array, reach: Array) -> Array:
    """Double `log_gain` until it has the photo's size, and refine it each time around `reach` (bool, any size)."""
    height, width = image.shape[:2]
    if width > 2.6 * log_gain.shape[1]:
        log_gain = fine_log_gain(model, shrink(image, ((width + 1) // 2, (height + 1) // 2)), cues, log_gain, reach)
    below, beside = -height % _STRIDE, -width % _STRIDE
    image, start = (
        cv2.copyMakeBorder(each, 0, below, 0, beside, cv2.BORDER_REFLECT)
        for each in (image, cv2.resize(log_gain, (width, height)))
    )
    half = (width + 1) // 2, (height + 1) // 2
    cues = cv2.copyMakeBorder(resized(cues, half), 0, below // 2, 0, beside // 2, cv2.BORDER_REFLECT)
    cells = resized(reach.astype(np.float32), (image.shape[1] // _STRIDE, image.shape[0] // _STRIDE)) > 0
    log_gain = start.copy()
    for kept, seen in _tiles(cells):
        whole, halved = _times(seen, _STRIDE), _times(seen, _STRIDE // 2)
        within = (slice(a.start - b.start, a.stop - b.start) for a, b in zip(kept, seen, strict=True))
        refined = _one_pass(model, image[whole], start[whole], cues[halved], broad=False)
        log_gain[_times(kept, _STRIDE)] = refined[_times(within, _STRIDE)]
    return log_gain[:height, :width]


def _tiles(cells: Array) -> Iterator[tuple[list[slice], list[slice]]]:
    """Boxes that cover the true cells, each also with its margin. Small ones stay in the cache."""
    rows, _ = box_around(cells, 0)
    bands = math.ceil((rows.stop - rows.start) / _BAND)
    for top, bottom in itertools.pairwise(np.linspace(rows.start, rows.stop, bands + 1).astype(int).tolist()):
        columns = np.flatnonzero(cells[top:bottom].any(axis=0))
        for run in np.split(columns, np.flatnonzero(np.diff(columns) > 2 * _MARGIN) + 1) if columns.size else ():
            held = top + np.flatnonzero(cells[top:bottom, run].any(axis=1))
            kept = [slice(each[0], each[-1] + 1) for each in (held, run)]
            yield kept, [slice(max(each.start - _MARGIN, 0), each.stop + _MARGIN) for each in kept]


def _times(box: Iterable[slice], factor: int) -> tuple[slice, ...]:
    return tuple(slice(each.start * factor, each.stop * factor) for each in box)


def _one_pass(model: Path, image: Array, log_gain: Array, cues: Array, *, broad: bool) -> Array:
    given = {"logs": cv2.transform(cv2.LUT(image, _LOGARITHMS), TO_OPPONENT), "start": log_gain, "cues": cues}
    planes = {name: np.stack(cv2.split(each))[None] for name, each in given.items()}
    (answer,) = session(model).run(None, planes | {"broad": np.array(broad)})
    return np.asarray(cv2.merge(list(answer[0])))


def _rounded(width: int, height: int, scale: float) -> tuple[int, int]:
    return max(round(width * scale / _STRIDE), 1) * _STRIDE, max(round(height * scale / _STRIDE), 1) * _STRIDE
