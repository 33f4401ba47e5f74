"""Finds the shade on a page that the prediction missed, by its shape. All arrays are at half the working size."""

import cv2
import numpy as np

from unshade.ops.arrays import Array
from unshade.ops.filters import mean_channel, pieces, square
from unshade.relight.learned.pages import outlines


def reach(paper: Array, sharpness: Array, depth: Array, striped: Array) -> Array:
    """Where the sheet goes on from the known `paper`, darker only for lack of light."""
    sheet, known = _sheet(paper, outlines.areas(sharpness > 1, 1)), paper > 0.5
    return _with_penumbras((sheet & known) | _from_outside(sheet & ~known, sheet) | striped, depth)


def depth_of(seen: Array) -> Array:
    """How much darker each pixel is than the brightest paper."""
    brightness = mean_channel(seen)
    return np.maximum(np.float32(np.percentile(brightness[::2, ::2], 95)) - brightness, 0)


def _sheet(paper: Array, areas: Array) -> Array:
    """The large areas of which a good part is paper."""
    sizes = np.bincount(areas.ravel())
    is_sheet = (sizes > 0.05 * areas.size) & (np.bincount(areas.ravel(), paper.ravel()) > 0.3 * sizes)
    is_sheet[0] = False
    return np.asarray(is_sheet[areas])


def _from_outside(dark: Array, sheet: Array) -> Array:
    """The dark patches that reach the rim of the sheet: shade that the prediction missed. The others are print."""
    contours, _ = cv2.findContours(sheet.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    rim = cv2.polylines(np.zeros_like(dark, np.uint8), [cv2.convexHull(each) for each in contours], True, (1,), 5) > 0
    _, labels = pieces(dark)
    return np.asarray(dark & np.isin(labels, np.unique(labels[rim])))


def stripes(depth: Array) -> Array:
    """The shade of blinds, however sharp: several long bands of one depth that come in from the photo's border."""
    if not (dark := depth > 0.25).any():
        return dark
    level = np.median(depth[dark])
    _, labels, stats, centres = cv2.connectedComponentsWithStats((np.abs(depth - level) < 0.2 * level).view(np.uint8))
    length = np.hypot(stats[:, cv2.CC_STAT_WIDTH], stats[:, cv2.CC_STAT_HEIGHT])
    is_long = (length > 0.4 * min(depth.shape)) & (length**2 > 6 * stats[:, cv2.CC_STAT_AREA])
    comes_in = np.isin(np.arange(len(stats)), outlines.at_border(labels))
    is_long[0] = comes_in[0] = False
    # A desk shows as bands too, but along the border.
    is_central = (np.abs(centres / depth.shape[::-1] - 0.5) < 0.35).all(axis=1)
    return np.asarray((is_long | comes_in)[labels] & ((is_long & comes_in & is_central).sum() >= 3))


def _with_penumbras(sheet: Array, depth: Array) -> Array:
    """Print breaks a penumbra into sharp steps. Unlike a small picture, they are no darker than the paper nearby."""
    return np.asarray(depth < cv2.dilate(np.where(sheet, depth, np.float32(-1)), square(11)) + 0.02)
