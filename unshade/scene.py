"""What the stages know about a photo: its small working copy, and the fields that they hand on."""

import json
from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

import cv2
import msgspec
import numpy as np

from unshade.canvas import Canvas
from unshade.ops.arrays import Array
from unshade.ops.scaling import shrink

_Packed = dict[str, tuple[str, tuple[int, ...], bytearray]]
"""Arrays by name: each one's type, shape and values."""


@dataclass
class Scene:
    """Arrays are h×w, the working size, and upright. A field is None until a stage has something to say."""

    image: Array
    """h×w×3 uint8 sRGB. The despecular stage replaces it with its repaired version."""
    valid: Array | None = None
    """bool: false where the photo is transparent or holds no data."""
    highlights: Array | None = None
    """float32, 0 to 1: over a half is glare."""
    shadow: Array | None = None
    """float32, 0 to 1: over a half is shadow."""
    matte: Array | None = None
    """float32: the share of direct light that is blocked, so 1 in the umbra."""
    gain: Array | None = None
    """h×w×3 float32: the factor on sRGB values that relights a pixel, exactly 1 where it stays."""
    maps: dict[str, Array] = field(default_factory=dict)
    """Other pictures that one method leaves for another, or for its own last step. Rows and columns come first."""
    facts: dict[str, Any] = field(default_factory=dict)
    """Plain values. `ratio` (direct over ambient light, per channel), `confidence` and `note` reach the ledger."""
    timings: dict[str, float] = field(default_factory=dict)

    @classmethod
    def of(cls, canvas: Canvas, working_pixels: int) -> Self:
        height, width = canvas.pixels.shape[:2]
        scale = min(1.0, (working_pixels / (height * width)) ** 0.5)
        size = max(1, round(width * scale)), max(1, round(height * scale))
        small = shrink(canvas.pixels, size).reshape(size[1], size[0], -1)
        if canvas.to_srgb:
            small = canvas.to_srgb(small)
        elif small.dtype == np.uint16:
            small = (small / 257).round().astype(np.uint8)
        image = canvas.upright(np.broadcast_to(small, (size[1], size[0], 3))).copy()
        if canvas.valid is None:
            return cls(image)
        valid = canvas.upright(shrink(canvas.valid.astype(np.uint8) * 255, size) == 255)
        return cls(_fill_from_nearest(image, valid), valid)

    @property
    def mask(self) -> Array:
        """bool: where shadow was detected."""
        if self.shadow is None:
            return np.zeros(self.image.shape[:2], bool)
        return self.shadow > 0.5 if self.valid is None else (self.shadow > 0.5) & self.valid

    def as_stored(self, canvas: Canvas) -> Self:
        """A copy turned the way that the canvas's pixels lie."""
        turned: dict[str, Any] = {name: canvas.stored(array) for name, array in self._arrays().items()}
        return replace(self, **turned, maps={name: canvas.stored(array) for name, array in self.maps.items()})

    def to_bytes(self) -> bytes:
        """A lossless form, for passing between machines."""
        own, maps = (
            {name: (array.dtype.str, array.shape, np.ascontiguousarray(array).data) for name, array in arrays.items()}
            for arrays in (self._arrays(), self.maps)
        )
        return msgspec.msgpack.encode([own, maps, json.dumps({"facts": self.facts, "timings": self.timings})])

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        *groups, plain = msgspec.msgpack.decode(data, type=tuple[_Packed, _Packed, str])
        own, maps = (
            {name: np.frombuffer(values, dtype).reshape(shape) for name, (dtype, shape, values) in group.items()}
            for group in groups
        )
        return cls(**own | json.loads(plain), maps=maps)

    def _arrays(self) -> dict[str, Array]:
        return {each.name: value for each in fields(self) if isinstance(value := getattr(self, each.name), np.ndarray)}


def _fill_from_nearest(image: Array, valid: Array) -> Array:
    """Hide what lies under transparent pixels, so that it cannot sway a stage."""
    if not valid.any():
        return np.zeros_like(image)
    _, nearest = cv2.distanceTransformWithLabels(
        (~valid).astype(np.uint8), cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL
    )
    return np.asarray(image[valid][nearest.astype(np.intp) - 1])
