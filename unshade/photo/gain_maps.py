"""Brings an HDR gain map into line with its relit picture.

A gain map says how much brighter each pixel is on an HDR screen, and gives sunlit ground more than shade. Left as it
is, it would paint the shadow back. So a changed pixel gets the gain of unchanged pixels nearby that are as bright as it
now is. Only the map's own values are used, so its metadata stays true, whether it is Apple's, Adobe's or ISO 21496-1.
"""

import cv2
import numpy as np
from scipy import ndimage

from unshade.ops.arrays import Array
from unshade.photo.change import Change, as_8_bits, is_grey, resized

_UNCHANGED, _WHOLLY_CHANGED = 0.02, 0.12
"""Of the log ratio between a pixel after and before."""
_BLACK = 16
_SAMPLES = 384
"""Along the longer side: how many pixels the gains are learned from."""
_CELLS, _LEVELS = 32, 16
_STRIP_PIXELS = 1 << 19


def adjusted(gains: Array, change: Change) -> Array | None:
    """New H×W×C gains for those that lie as the page is stored, or None where they are still right."""
    channels = 1 if is_grey(gains) else 3
    before, after = (as_8_bits(resized(each, gains.shape), channels) for each in (change.before, change.after))
    shares = _changed_shares(before, after)
    step = max(1, max(gains.shape) // _SAMPLES)
    new = gains.copy()
    for channel in range(channels):
        sampled = np.s_[::step, ::step, channel]
        curve, local = _learned(gains[sampled], before[sampled], shares[::step, ::step] == 0)
        for strip in np.array_split(np.arange(len(gains)), shares.size // _STRIP_PIXELS + 1):
            rows, columns = np.nonzero(shares[strip])
            rows = strip[rows]
            levels, old = after[rows, columns, channel], gains[rows, columns, channel]
            places = _grid_places(rows, columns, levels, gains.shape)
            wanted = curve[levels] + ndimage.map_coordinates(local, places, order=1, mode="nearest")
            mixed = old + shares[rows, columns] / np.float32(255) * (wanted - old)
            new[rows, columns, channel] = mixed.clip(gains[sampled].min(), gains[sampled].max()).round()
    if np.array_equal(new, gains):
        return None
    return new[..., :1].repeat(gains.shape[2], axis=2) if channels == 1 else new


def _changed_shares(before: Array, after: Array) -> Array:
    """H×W uint8: how far each gain gives way. It reaches a little beyond the change, as gain maps are blurred."""
    logs = np.log(np.arange(256, dtype=np.float32) + _BLACK)
    by_pair = np.interp(np.abs(logs[:, None] - logs), [_UNCHANGED, _WHOLLY_CHANGED], [0, 255]).astype(np.uint8)
    return cv2.dilate(by_pair[before, after].max(axis=2), np.ones((5, 5), np.uint8))


def _learned(gains: Array, levels: Array, unchanged: Array) -> tuple[Array, Array]:
    """The gain for each of 256 levels, and a grid over place and level of how unchanged pixels depart from that."""
    weights = np.where(unchanged, 1, 0.01).ravel()  # Changed pixels speak only for levels that no others have.
    counts, sums = (np.bincount(levels.ravel(), each, 256) for each in (weights, weights * gains.ravel()))
    seen = np.flatnonzero(counts)
    counts, sums = (ndimage.gaussian_filter1d(each, 2, mode="constant") for each in (counts, sums))
    curve = np.interp(np.arange(256), seen, sums[seen] / counts[seen])

    rows, columns = np.nonzero(unchanged)
    places = _grid_places(rows, columns, levels[unchanged], gains.shape).T
    edges = [np.arange(count + 1) - 0.5 for count in (_CELLS, _CELLS, _LEVELS)]
    departures = gains[unchanged] - curve[levels[unchanged]]
    counts, sums = (np.histogramdd(places, edges, weights=each)[0] for each in (None, departures))
    local, doubt = np.zeros_like(sums), 0.005 * gains.size / _CELLS**2
    for reach in (8, 4, 2, 1):  # Nearer pixels overrule farther ones, wherever there are enough of them.
        near_counts, near_sums = (ndimage.gaussian_filter(each, (reach, reach, 0.7)) for each in (counts, sums))
        local = (near_sums + doubt * local) / (near_counts + doubt)
    return curve, local


def _grid_places(rows: Array, columns: Array, levels: Array, shape: tuple[int, ...]) -> Array:
    spans = (rows, shape[0], _CELLS), (columns, shape[1], _CELLS), (levels, 256, _LEVELS)
    return np.stack([(values + 0.5) * (cells / length) - 0.5 for values, length, cells in spans])
