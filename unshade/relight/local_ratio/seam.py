"""Takes out the outline that relighting leaves along a shadow's edge, and gives the edge its texture back.

Across a removed shadow's edge the surface should pass smoothly from one side to the other. What departs from that is
texture or outline, and only the outline survives an average along the edge.
"""

import cv2
import numpy as np

from unshade.arrays import Array, kernel
from unshade.fields import grow, halve, mean_channel, resize_like, spread

_MARGIN = 3
_STEPS = 5
"""Samples to each side in an average along the edge."""
_LARGEST = 0.3
"""A greater departure, in log units, is something lying across the edge."""
_LEVELS = ((1.2, 0.4, False), (3, 0.3, True))
"""Per scale of detail: its size, the share of texture that leaks in, and whether what follows the edge is kept."""


class Seam:
    """The pixels in and beside the penumbra, each with the direction of its edge."""

    def __init__(self, matte: Array) -> None:
        self.band = grow(matte > 0.03, _MARGIN) & grow(matte < 0.97, _MARGIN)
        self.places = np.flatnonzero(self.band)
        smooth = cv2.GaussianBlur(halve(matte), (5, 5), 1)
        dx, dy = cv2.Scharr(smooth, -1, 1, 0), cv2.Scharr(smooth, -1, 0, 1)
        self._normals = cv2.blur(cv2.merge([dx * dx - dy * dy, 2 * dx * dy]), (5, 5))
        self._middle = halve((grow(matte > 0.1, 1) & grow(matte < 0.9, 1)).astype(np.float32))
        self._clear = (halve(self.band.view(np.uint8) * np.uint8(255)) == 0).astype(np.float32)

    def mend(self, gain: Array, image: Array, trust: Array) -> None:
        """Correct the log `gain` in place. `image` is float32, and `trust` is 1 where both sides are one material."""
        relit = np.log(cv2.GaussianBlur(image * np.exp(gain), (3, 3), 0.7))
        outline = resize_like(spread(halve(relit), self._clear, finest=1, enough=0.05), relit) - relit
        outline = self._along(np.clip(outline, -_LARGEST, _LARGEST, out=outline), trust, stride=2)
        gain += cv2.GaussianBlur(outline, (3, 3), 0.7)
        self._spare_texture(gain, np.log(mean_channel(image)))

    def _spare_texture(self, gain: Array, brightness: Array) -> None:
        """Drop the gain's detail where it is no stronger than the surface's own: there it is texture, not shadow."""
        level = before = mean_channel(gain)
        for sigma, suspicion, keep_along_edge in _LEVELS:
            detail, texture = _detail(level, sigma), _detail(brightness + level, sigma)
            strength = spread(halve(detail * detail), self._middle, finest=1, enough=0.02)
            expected = spread(halve(texture * texture), self._clear, finest=3, enough=0.05)
            share = resize_like(np.minimum(suspicion * expected / (strength + 1e-7), 1), level) * self.band
            level = level - detail * share
            if keep_along_edge:
                level += self._along(detail[..., None], share, stride=1)[..., 0]
        gain += cv2.merge([level - before] * 3)

    def _along(self, field: Array, weight: Array, stride: int) -> Array:
        return _mean_along_edge(field, weight, self.band, self.places, self._normals, stride)


def _detail(field: Array, sigma: float) -> Array:
    """What a blur takes away, twice over, so that even a steep ramp has none."""
    size = (2 * round(2.5 * sigma) + 1,) * 2
    for _ in range(2):
        field = field - cv2.GaussianBlur(field, size, sigma)
    return field


@kernel
def _mean_along_edge(field: Array, weight: Array, band: Array, places: Array, normals: Array, stride: int) -> Array:
    """The mean of `field` along the edge, times `weight`. `normals` holds doubled angles, at half size."""
    height, width, channels = field.shape
    means, values = np.zeros_like(field), field.reshape(-1)
    found = np.empty(2 * _STEPS + 1, np.uint32)
    for place in places:
        y, x = divmod(place, width)
        if weight[y, x] == 0:
            continue
        cosine, sine = normals[min(y // 2, normals.shape[0] - 1), min(x // 2, normals.shape[1] - 1)]
        cosine /= np.sqrt(cosine * cosine + sine * sine) + np.float32(1e-12)
        down = stride * np.sqrt(max(1 + cosine, 0) / 2)
        across = stride * np.copysign(np.sqrt(max(1 - cosine, 0) / 2), -sine)
        count = 0
        for step in range(-_STEPS, _STEPS + 1):
            row = np.uint32(min(max(y + step * down + 0.5, 0), height - 1))
            column = np.uint32(min(max(x + step * across + 0.5, 0), width - 1))
            found[count] = (row * width + column) * channels
            count += band[row, column]
        for channel in range(channels):
            total = np.float32(0)
            for index in range(count):
                total += values[np.uint32(found[index] + channel)]
            means[y, x, channel] = total * weight[y, x] / count
    return means
