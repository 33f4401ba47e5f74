"""Tells an edited photo from a different one, and another processor's result from another result.

Where the pictures leave a doubt, the answer is no: that keeps the file that is there.
"""

from collections.abc import Iterator

import cv2
import numpy as np
from PIL.ExifTags import IFD, Base

from unshade.ops.arrays import Array
from unshade.output import OutputOptions
from unshade.photo import Photo, open_photo, shown

_SIDE = 1024
"""Of the copies that are compared. Two pages of print differ at this size."""
_SHOT = Base.DateTimeOriginal, Base.SubsecTimeOriginal, Base.BodySerialNumber
_AGREEMENT, _AGREEMENT_IN_ONE_SHOT, _AGREEMENT_UNRELIT = 0.85, 0.6, 0.5
"""The share of its detail that an edit keeps."""


def is_edit(earlier: bytes, source: bytes, result: bytes, options: OutputOptions, *, unrelit: bool = False) -> bool:
    """Whether `source`, or its `result`, shows the photo that the output `earlier` was made from.

    An `unrelit` source has no result yet, and so differs from `earlier` wherever that was relit.
    """
    old, *new = (open_photo(data, options) for data in (earlier, *dict.fromkeys((result, source))))
    one_shot = _is_one_shot(old, new[-1])
    if one_shot is False:  # a burst or a time lapse, unless only the clock was put right
        return any(_has_the_same_grain(old, photo) for photo in new)
    needed = _AGREEMENT_UNRELIT if unrelit else _AGREEMENT_IN_ONE_SHOT if one_shot else _AGREEMENT
    grey = _grey(old)
    return any(_agreement(*pair) >= needed for photo in new for pair in _alignments(grey, _grey(photo)))


def is_same_result(found: bytes, result: bytes, source: bytes | None, options: OutputOptions) -> bool:
    """Whether `found` is `result` but for rounding. Without a `source`, both are masks or mattes."""
    theirs, ours = open_photo(found, options), open_photo(result, options)
    if _outline(theirs) != _outline(ours):
        return False
    if source is None:
        return _gap(theirs, ours) < 255 * 0.02
    # A nearly equal size rules out another quality. Rounding moves a result by a part of what was corrected.
    close_in_size = abs(len(found) - len(result)) < 0.05 * len(result)
    return close_in_size and _gap(theirs, ours) < 0.1 + 0.25 * _gap(ours, open_photo(source, options))


def _is_one_shot(one: Photo, other: Photo) -> bool | None:
    """What the camera's tags say, or None without a time in both. Editors drop some of the tags."""
    tags = [[photo.metadata.tag(code, IFD.Exif) for photo in (one, other)] for code in _SHOT]
    return all(first == second for first, second in tags if first and second) if all(tags[0]) else None


def _has_the_same_grain(one: Photo, other: Photo) -> bool:
    """No two exposures have the same noise. Flat parts do not count, as a white backdrop is equal in all."""
    first, second = (photo.read(0).canvas.pixels[::8].copy() for photo in (one, other))
    if first.shape != second.shape:
        return False
    uneven = (first[:, 1:] != first[:, :-1]).any(axis=2)
    return bool((first == second).all(axis=2)[:, 1:][uneven].sum() > 0.6 * uneven.sum())


def _grey(photo: Photo) -> Array:
    return cv2.cvtColor(shown(photo.glimpse(_SIDE), _SIDE), cv2.COLOR_RGB2GRAY)


def _alignments(old: Array, new: Array) -> Iterator[tuple[Array, Array]]:
    """The two pictures laid over each other, in each way that an edit may have moved one."""
    for turned in (np.rot90(side, turns) for side in (new, new[:, ::-1]) for turns in range(4)):
        if abs(np.log(turned.shape[0] / turned.shape[1] * old.shape[1] / old.shape[0])) < 0.01:
            size = min(old.shape[::-1], turned.shape[::-1])
            yield _resized(old, size), _resized(turned, size)
    for whole, part in ((old, new), (new, old)):
        if (cropped := _as_crop(whole, part)) is not None:
            yield cropped


def _resized(grey: Array, size: tuple[int, ...]) -> Array:
    return cv2.resize(np.ascontiguousarray(grey), size, interpolation=cv2.INTER_AREA)


def _as_crop(whole: Array, part: Array) -> tuple[Array, Array] | None:
    """`part`, and its place in `whole`. None unless it lies inside: a survey's next frame only overlaps."""
    finder = cv2.SIFT.create(2000, contrastThreshold=0.01)
    (points, looks), (targets, target_looks) = (finder.detectAndCompute(grey, None) for grey in (part, whole))
    if min(len(points), len(targets)) < 8:
        return None
    nearest = cv2.BFMatcher().knnMatch(looks, target_looks, 2)
    matches = [best for best, second in nearest if best.distance < 0.75 * second.distance]
    if len(matches) < 8:
        return None
    pairs = np.array([(points[match.queryIdx].pt, targets[match.trainIdx].pt) for match in matches], np.float32)
    motion, _ = cv2.estimateAffinePartial2D(pairs[:, 0].copy(), pairs[:, 1].copy(), ransacReprojThreshold=1.5)
    if motion is None or (scale := float(np.hypot(*motion[:, 0]))) < 0.1:
        return None
    scale = min(scale, 1)
    part = _resized(part, tuple(max(1, round(side * scale)) for side in part.shape[::-1]))
    motion[:, 2] += motion[:, :2].sum(axis=1) * (1 / scale - 1) / 2  # pixel centres move when a picture shrinks
    motion[:, :2] = motion[:, :2] / scale
    terms = motion, part.shape[::-1]
    inside = cv2.warpAffine(np.ones_like(whole), *terms, flags=cv2.WARP_INVERSE_MAP)
    if inside.mean() < 0.98:
        return None
    return cv2.warpAffine(whole, *terms, flags=cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR), part


def _agreement(one: Array, other: Array) -> float:
    """The share of the pictures' detail that correlates, whatever its brightness."""
    first, second = (_blurred(grey, 0.8) - _blurred(grey, 2) for grey in (one, other))
    energies = _blurred(first * first, 3), _blurred(second * second, 3)
    # Faint grain counts only where both have it, since saving again may have smoothed it away.
    detailed = (np.minimum(*energies) > 0.1) | (np.maximum(*energies) > 3)
    correlated = _blurred(first * second, 3) > 0.6 * np.sqrt(energies[0] * energies[1] + 1e-6)
    return float(correlated[detailed].mean() if detailed.any() else cv2.absdiff(one, other).max() < 3)


def _blurred(grey: Array, sigma: float) -> Array:
    return cv2.GaussianBlur(grey.astype(np.float32), (0, 0), sigma)


def _outline(photo: Photo) -> tuple[object, ...]:
    """What other options or a tagging program would change."""
    tags = photo.metadata
    return photo.format, len(tags.xmp), tags.iptc, bool(tags.exif), tags.tag(IFD.GPSInfo) is None


def _gap(one: Photo, other: Photo) -> float:
    """The mean difference between two pictures, in levels of 255."""
    first, second = (shown(photo.read(0), _SIDE) for photo in (one, other))
    return float(cv2.absdiff(first, second).mean()) if first.shape == second.shape else np.inf
