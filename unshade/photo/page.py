"""One picture as its file stores it, and the way from its samples to a canvas and back."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from unshade.canvas import Canvas
from unshade.ops.arrays import Array
from unshade.photo import colour

Model = Literal["grey", "inverted grey", "rgb", "bgr", "cmyk", "palette"]

_CHANNELS: dict[Model, int] = {"grey": 1, "inverted grey": 1, "rgb": 3, "bgr": 3, "cmyk": 4, "palette": 1}
_STRIP_PIXELS = 1 << 18


@dataclass
class Page:
    """Only pixels that changed on the canvas go back into `samples`, so the way there and back need not be exact."""

    samples: Array
    """H×W×C, uint8 or uint16. Alpha, if there is any, follows the colour channels."""
    model: Model
    top: int = 0
    """The largest value of a sample, where that is not its type's."""
    orientation: int = 1
    profile: bytes | None = None
    """The ICC profile that the file holds."""
    implied_profile: bytes | None = None
    """One made from what the file says of its colours in other ways."""
    premultiplied: bool = False
    spare_channel: bool = False
    """The channel after the colours is not alpha."""
    palette: Array | None = None
    """N×4 uint8 RGBA."""
    nodata: tuple[int, ...] | None = None
    """The samples of a pixel that is transparent or holds no data."""
    holes: Array | None = None
    """H×W bool: such pixels, where the file keeps a separate mask of them."""
    changed: bool = False

    def __post_init__(self) -> None:
        self.samples = np.require(np.atleast_3d(self.samples), requirements=["C", "W"])
        self.top = self.top or self._full
        self._channels = _CHANNELS[self.model]
        if self.samples.shape[2] < self._channels:
            raise ValueError(f"it has too few channels for {self.model}")

    @classmethod
    def of(cls, samples: Array, **others: object) -> "Page":
        """A grey or RGB page, by its number of channels."""
        model: Model = "rgb" if samples.ndim == 3 and samples.shape[2] >= 3 else "grey"
        return cls(samples, model, **others)  # type: ignore[arg-type]

    @cached_property
    def canvas(self) -> Canvas:
        pixels = self.samples
        if not self._is_plain:
            pixels = np.empty((*pixels.shape[:2], 1 if "grey" in self.model else 3), pixels.dtype)
            for rows in self._strips():
                pixels[rows] = self._develop(self.samples[rows])
        alpha = self.alpha
        valid = None if alpha is None or alpha.all() else alpha > 0
        gamma, to_srgb = colour.response(self.canvas_profile, pixels.shape[2])
        return Canvas(pixels, self.orientation, valid, gamma, to_srgb)

    @property
    def canvas_profile(self) -> bytes | None:
        """The profile of the canvas's pixels. Inks are shown on it as sRGB."""
        return None if self.model == "cmyk" else self.profile or self.implied_profile

    @property
    def alpha(self) -> Array | None:
        """H×W at the full range of the samples' type: opacity, in whichever way the file states it."""
        alpha = None
        if self.palette is not None and self.palette[:, 3].min() < 255:
            alpha = self.palette[:, 3].take(self.samples[..., 0], mode="clip")
        elif self.samples.shape[2] > self._channels and not self.spare_channel:
            alpha = self._widen(self.samples[..., self._channels])
        holes = self.holes
        if self.nodata is not None:
            keyed = np.logical_and.reduce([self.samples[..., index] == key for index, key in enumerate(self.nodata)])
            holes = keyed if holes is None else holes | keyed
        if holes is None:
            return alpha
        return np.asarray(~holes * (self.samples.dtype.type(self._full) if alpha is None else alpha))

    def commit(self) -> list[str]:
        """Bring the canvas's changes into `samples`, and say what they lost on the way."""
        if self._is_plain or not self.changed:
            return []
        if self._is_direct and not self.premultiplied:
            for channel in range(self._channels):  # Far faster than a copy whose rows are three long.
                self.samples[..., channel] = self.canvas.pixels[..., channel]
            return []
        for rows in self._strips():
            stored, new = self.samples[rows], self.canvas.pixels[rows]
            old = self._develop(stored)
            changed = np.logical_or.reduce([new[..., index] != old[..., index] for index in range(new.shape[2])])
            if changed.any():
                stored[changed, : self._channels] = self._undevelop(new[changed], old[changed], stored[changed])
        return ["relit pixels took the palette's nearest colours"] if self.model == "palette" else []

    @property
    def _full(self) -> int:
        return int(np.iinfo(self.samples.dtype).max)

    @property
    def _is_direct(self) -> bool:
        """Whether the colour samples are just the canvas's values."""
        return self.model in ("grey", "rgb") and self.top == self._full and self.nodata is None

    @property
    def _is_plain(self) -> bool:
        """Whether the canvas can be the samples themselves, as it is for most photos."""
        return self._is_direct and self.samples.shape[2] == self._channels

    def _strips(self) -> list[slice]:
        height, width = self.samples.shape[:2]
        rows = max(1, _STRIP_PIXELS // width)
        return [slice(top, top + rows) for top in range(0, height, rows)]

    def _widen(self, samples: Array) -> Array:
        return samples if self.top == self._full else self._rounded(samples * np.float32(self._full / self.top))

    def _rounded(self, values: Array) -> Array:
        return np.asarray(np.clip(values + np.float32(0.5), 0, self._full).astype(self.samples.dtype))

    def _develop(self, samples: Array) -> Array:
        """Stored samples as grey or RGB at full range."""
        if self.palette is not None:
            return self.palette[:, :3].take(samples[..., 0], axis=0, mode="clip")
        values = self._widen(samples[..., : self._channels])
        if self.premultiplied:
            values = self._rounded(values * (np.float32(self.top) / np.maximum(samples[..., self._channels, None], 1)))
        if self.model == "cmyk":
            return colour.inks_to_srgb(values, self.profile)
        return self._flipped(values)

    def _flipped(self, values: Array) -> Array:
        """From the file's order and sense of values to the canvas's, or back."""
        if self.model == "bgr":
            return values[..., ::-1]
        return ~values if self.model == "inverted grey" else values

    def _undevelop(self, new: Array, old: Array, stored: Array) -> Array:
        """N pixels of the canvas as colour samples. `old` and `stored` are what they were."""
        if self.palette is not None:
            return colour.nearest_in_palette(new, stored, self.palette)
        if self.model == "cmyk":
            new = colour.srgb_to_inks(new, old, self._widen(stored[:, :4]), self.profile)
        values = self._flipped(new)
        if self.premultiplied:
            values = self._rounded(values * (stored[:, self._channels, None] / np.float32(self._full)))
        elif self.top != self._full:
            values = self._rounded(values * np.float32(self.top / self._full))
        if self.nodata is not None:
            values = avoiding(np.array(self.nodata), values, stored[:, : self._channels])
        return values


def avoiding(nodata: Array, values: Array, stored: Array) -> Array:
    """GDAL takes a single band's sample for a hole, so none may come to equal `nodata`, or cease to."""
    beside = np.where(nodata > 0, nodata - 1, 1)
    return np.where(stored == nodata, stored, np.where(values == nodata, beside, values))
