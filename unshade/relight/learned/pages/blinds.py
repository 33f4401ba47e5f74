"""The light behind window blinds. It is the same all along a stripe, so bare paper tells it for boxes and pictures."""

from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from unshade.ops.arrays import Array
from unshade.ops.filters import halve, local_range, mean_channel, resize_like
from unshade.relight.learned.pages import printing, shade
from unshade.working_copy import WorkingCopy

_SAMPLES = 96
"""Along each line."""
_BARE = 0.85
"""The quantile of a line's samples that is taken for bare paper."""
_LIT = 0.2
"""A line that is no darker than this, in log units, is paper in the sun."""
_STREAK = 12
"""Half the length from which a mark along the stripes is no letter."""
_LEAST_FIT = 0.7
"""The share of the stripes' edges that must be where straight lines put them."""


class _Fan(NamedTuple):
    """Lines that are parallel on the page, and so meet in one point of the photo. Places count from its centre."""

    angle: float
    convergence: float = 0

    def turned(self, x: Array, y: Array) -> tuple[Array, Array]:
        """The parts across the central line and along it."""
        cos, sin = float(np.cos(self.angle)), float(np.sin(self.angle))
        return x * cos + y * sin, y * cos - x * sin

    def line_at(self, x: Array, y: Array) -> Array:
        across, along = self.turned(x, y)
        return np.asarray(across / (1 - self.convergence * along))


class Blinds(NamedTuple):
    light: Array
    """The log share of the light that the stripes leave at each pixel."""
    angle: float

    def removed_from(self, photo: WorkingCopy) -> WorkingCopy:
        def evened(view: Array) -> Array:
            return cv2.multiply(view, resize_like(np.exp(-self.light), view), dtype=cv2.CV_8U)

        return replace(photo, image=evened(photo.image), closer=None if photo.closer is None else evened(photo.closer))

    def streaks(self, evened: Array) -> Array:
        """The log light that is still missing along the penumbras, whose width varies. It is as thin as print."""
        x, y = round(-np.sin(self.angle) * _STREAK), round(np.cos(self.angle) * _STREAK)
        line = np.zeros((2 * _STREAK + 1,) * 2, np.uint8)
        cv2.line(line, (_STREAK - x, _STREAK - y), (_STREAK + x, _STREAK + y), (1,))
        grey = cv2.cvtColor(evened, cv2.COLOR_RGB2GRAY)
        along = cv2.morphologyEx(grey, cv2.MORPH_CLOSE, line) + np.float32(1)
        around = printing.erased(grey) + np.float32(1)
        streaks = np.log(cv2.filter2D(along / around, -1, line / line.sum()))
        penumbras = local_range(mean_channel(self.light), 9)
        return np.asarray(np.clip(streaks - np.median(streaks[::4, ::4]), -penumbras, 0))


def find(image: Array, ground: Array) -> Blinds | None:
    """None unless the photo has straight stripes. `ground` is the log of `image` without its print."""
    if not shade.stripes(shade.depth_of(halve(ground))).any():
        return None
    height, width = image.shape[:2]
    centre = np.array([width - 1, height - 1], np.float32) / 2
    x, y = np.meshgrid(*(np.arange(side, dtype=np.float32) - (side - 1) / 2 for side in (width, height)))
    slopes = _slopes(ground)
    fan = _fitted_fan(halve(x), halve(y), *slopes)
    if abs(fan.convergence) * np.hypot(*centre) > 0.7:
        return None
    line_at = fan.line_at(x, y)
    lines = np.arange(line_at.min(), line_at.max(), dtype=np.float32)
    paper = _bare_paper(image, fan, lines, centre)
    brightness = paper.mean(axis=1)
    lit = np.flatnonzero(brightness > np.percentile(brightness, 95) - _LIT)
    between = slice(lit[0], lit[-1] + 1)
    umbra = np.percentile(paper[between], 15, axis=0)
    # Beyond the outermost lit lines, a band of any other colour is the desk.
    known = np.union1d(lit, np.flatnonzero(np.abs(paper - umbra).max(axis=1) < _LIT / 2))
    span = slice(known[0], known[-1] + 1)
    profile = np.minimum(paper[span] - np.median(paper[lit], axis=0), 0)
    place = np.asarray(line_at - lines[span][0])
    found = cv2.remap(profile[None], place, np.zeros_like(place), cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return Blinds(found, fan.angle) if _fit(slopes, _slopes(found)) > _LEAST_FIT else None


def _slopes(field: Array) -> tuple[Array, Array]:
    """Of its brightness, at half its size."""
    smooth = cv2.GaussianBlur(mean_channel(halve(field)), (0, 0), 1.2)
    return cv2.Scharr(smooth, -1, 1, 0, scale=1 / 32), cv2.Scharr(smooth, -1, 0, 1, scale=1 / 32)


def _fitted_fan(x: Array, y: Array, right: Array, down: Array) -> _Fan:
    """By reweighted least squares: an edge on line t leans from the central line by t times the convergence."""
    strength = cv2.magnitude(right, down)
    edges = strength >= np.percentile(strength, 85)
    x, y, right, down = x[edges], y[edges], right[edges], down[edges]
    fan = _Fan(float(np.angle(((right + 1j * down) ** 2).sum())) / 2)
    for slack in (0.2, 0.1, 0.05, 0.03, 0.02):
        across, along = fan.turned(right, down)
        lean, line = along / np.where(across == 0, 1e-6, across), fan.line_at(x, y)
        stray = np.clip(lean - fan.convergence * line, -1, 1)
        weight = np.abs(across) / (1 + (stray / slack) ** 4)
        terms = np.column_stack([weight, weight * line])
        turn, change = np.linalg.lstsq(terms, weight * stray)[0].tolist()
        fan = _Fan(fan.angle + turn, fan.convergence + change)
    return fan


def _bare_paper(image: Array, fan: _Fan, lines: Array, centre: Array) -> Array:
    """Its log colour on each line."""
    along = np.linspace(-1, 1, _SAMPLES, dtype=np.float32)[None] * np.hypot(*centre)
    x, y = _Fan(-fan.angle).turned(lines[:, None] * (1 - fan.convergence * along), along)
    inside = (np.abs(x) <= centre[0]) & (np.abs(y) <= centre[1])
    samples = cv2.remap(image.astype(np.float32), x + centre[0], y + centre[1], cv2.INTER_LINEAR)
    ranked = np.sort(np.where(inside[..., None], samples, np.inf), axis=1)
    bare = ranked[np.arange(len(lines)), (_BARE * inside.sum(axis=1)).astype(int)]
    return np.asarray(np.log(np.where(np.isfinite(bare), np.maximum(bare, 1), 1)))


def _fit(seen: tuple[Array, Array], modelled: tuple[Array, Array]) -> float:
    """The share of the model's steep edges that the photo has too."""
    steepness = cv2.magnitude(*modelled)
    error = cv2.magnitude(seen[0] - modelled[0], seen[1] - modelled[1])
    steep = steepness >= np.percentile(steepness, 99) / 2
    return float((error < steepness / 2)[steep].mean())
