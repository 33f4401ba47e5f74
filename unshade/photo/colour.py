"""Colour spaces: a photo is shown in sRGB, and changed in its own space."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import numpy as np

from unshade.errors import UnsupportedError
from unshade.ops.arrays import Array

_D65 = (0.3127, 0.3290, 1.0)
# By their codes in ITU-T H.273, which HEIC, AVIF and PNG use: red, green and blue as x, y.
_PRIMARIES = {
    1: (0.640, 0.330, 0.300, 0.600, 0.150, 0.060),
    9: (0.708, 0.292, 0.170, 0.797, 0.131, 0.046),
    11: (0.680, 0.320, 0.265, 0.690, 0.150, 0.060),
    12: (0.680, 0.320, 0.265, 0.690, 0.150, 0.060),
}
_ADOBE_RGB = (0.640, 0.330, 0.210, 0.710, 0.150, 0.060)
_LINEAR, _PQ = 8, 16
_RELATIVE_COLORIMETRIC, _BLACK_POINT_COMPENSATION, _NO_SHORTCUTS = 1, 0x2000, 0x100


@lru_cache(maxsize=8)
def response(profile: bytes | None, channels: int) -> tuple[float, Callable[[Array], Array] | None]:
    """A canvas's `gamma` and `to_srgb`. Like a viewer, this takes a missing or unusable profile for sRGB."""
    if profile is None or not describes(profile, channels):
        return 2.2, None
    levels = np.arange(0, 256, 51, dtype=np.uint8)
    probe = np.stack(np.meshgrid(*[levels] * channels), axis=-1).reshape(1, -1, channels)
    try:
        if np.abs(_to_srgb(profile, probe).astype(int) - probe).max() <= 2:
            return 2.2, None
        middle = _to_srgb(profile, np.full((1, 1, channels), 102, np.uint8)).mean()
    except RuntimeError:
        return 2.2, None
    gamma = 2.2 * np.log(np.clip(middle, 1, 254) / 255) / np.log(102 / 255)
    return float(np.clip(gamma, 1, 3)), partial(_to_srgb, profile)


def describes(profile: bytes, channels: int) -> bool:
    """Whether the colour space in the profile's header has that many channels."""
    return profile[16:20] == {1: b"GRAY", 3: b"RGB ", 4: b"CMYK"}[channels]


def coded_profile(primaries: int, transfer: int, channels: int = 3) -> bytes | None:
    """The profile that H.273's codes describe, or None where sRGB is near enough."""
    if transfer == _PQ:
        raise UnsupportedError("HDR photos with the PQ curve are not supported: export a standard-range copy")
    if transfer != _LINEAR and (primaries not in _PRIMARIES or primaries == 1):
        return None
    return power_profile(1.0 if transfer == _LINEAR else 2.2, channels, _PRIMARIES.get(primaries, _PRIMARIES[1]))


def adobe_rgb() -> bytes:
    return power_profile(2.2, 3, _ADOBE_RGB)


def power_profile(gamma: float, channels: int, primaries: tuple[float, ...] = _PRIMARIES[1]) -> bytes:
    from imagecodecs import cms_profile

    corners = [value for x, y in zip(primaries[::2], primaries[1::2], strict=True) for value in (x, y, 1.0)]
    profile = cms_profile("gray" if channels == 1 else "rgb", whitepoint=_D65, primaries=corners, gamma=gamma)
    return profile[:24] + bytes(12) + profile[36:]  # Without its time of making, so that runs give the same bytes.


def inks_to_srgb(inks: Array, profile: bytes | None) -> Array:
    if profile is not None and describes(profile, 4):
        return _transform(inks, profile, _srgb(), "cmyk", "rgb", inks.dtype)
    full = np.iinfo(inks.dtype).max
    return np.asarray(((~inks[..., :3]).astype(np.uint32) * ~inks[..., 3:] + full // 2) // full, inks.dtype)


def srgb_to_inks(new: Array, old: Array, inks: Array, profile: bytes | None) -> Array:
    """The inks for N pixels that were `inks` and looked `old`, and should look `new`."""
    full = np.iinfo(inks.dtype).max
    if profile is not None and describes(profile, 4):
        separated = _transform(new[None], _srgb(), profile, "rgb", "cmyk", inks.dtype)[0]
        # Many mixes of ink look alike. Passing slowly from the file's mix to the profile's leaves no seam.
        share = np.minimum(np.abs(new.astype(np.float32) - old).max(axis=1, keepdims=True) / (0.02 * full), 1)
        return np.asarray((inks + share * (separated.astype(np.float32) - inks)).round(), inks.dtype)
    brightest = new.max(axis=1, keepdims=True).astype(np.float32)
    paper = np.clip(~inks[:, 3:] * brightest / np.maximum(old.max(axis=1, keepdims=True), 1), brightest, full)
    return ~np.hstack([new * (full / np.maximum(paper, 1)), paper]).round().clip(0, full).astype(inks.dtype)


def nearest_in_palette(pixels: Array, indices: Array, palette: Array) -> Array:
    """For N RGB pixels, the nearest entries among those as opaque as their present `indices`."""
    entries = palette.astype(np.float64) * (1, 1, 1, 1000)
    wanted = np.hstack([pixels, entries[:, 3].take(indices[:, :1], mode="clip")])
    parts = np.array_split(wanted, len(wanted) // 4096 + 1)
    lengths = np.square(entries).sum(axis=1)
    return np.concatenate([(lengths - 2 * part @ entries.T).argmin(axis=1) for part in parts])[:, None]


def _to_srgb(profile: bytes, pixels: Array) -> Array:
    if pixels.shape[2] == 1:
        return _transform(pixels[..., 0], profile, _srgb(), "gray", "rgb", np.uint8)
    return _transform(pixels, profile, _srgb(), "rgb", "rgb", np.uint8)


def _transform(pixels: Array, source: bytes, target: bytes, space: str, target_space: str, dtype: Any) -> Array:
    from imagecodecs import cms_transform

    return cms_transform(
        np.ascontiguousarray(pixels),
        source,
        target,
        colorspace=space,
        outcolorspace=target_space,
        outdtype=dtype,
        planar=False,
        outplanar=False,
        intent=_RELATIVE_COLORIMETRIC,
        # Little CMS's look-up tables are too coarse for the dark tones of linear grey.
        flags=_BLACK_POINT_COMPENSATION | (_NO_SHORTCUTS if space == "gray" else 0),
    )


@lru_cache(maxsize=1)
def _srgb() -> bytes:
    from imagecodecs import cms_profile

    return cms_profile("srgb")
