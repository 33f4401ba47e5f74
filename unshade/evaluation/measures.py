"""Measures of shadow removal and detection. Photos are H×W×3 uint8 of one size, and masks H×W bool."""

from collections.abc import Iterable
from typing import Literal, NamedTuple, Self

import cv2
import numpy as np

from unshade.ops.arrays import Array
from unshade.ops.filters import local_range

Figures = dict[str, float]
PairKind = Literal["caster-removed", "light-blocked"]

_WORSE = 1.05
_NOTICEABLE, _VISIBLE = 2, 10
"""Changes in Lab."""
_LEAST_LOG_CONTRAST = 0.05


def score_photo(output: Array, target: Array, source: Array | None = None, shadow: Array | None = None) -> Figures:
    """Compare an output with its shadow-free target. A figure that this photo cannot give is left out.

    With the `source` photo there are also figures relative to doing nothing. The `shadow` mask divides the error into
    `shadow` and `lit`. Without one, the shadow is where the source is darker than the target.
    """
    after, wanted = lab(output), lab(target)
    error = lab_error(after, wanted)
    figures = {"lab": float(error.mean()), "psnr": cv2.PSNR(output, target), "ssim": ssim(output, target)}
    if source is not None and np.array_equal(source, target):
        return figures | _harm(error)
    if source is not None:
        before = lab(source)
        left = figures["lab"] / float(lab_error(before, wanted).mean())
        figures |= {"left": left, "made_worse": left > _WORSE, "psnr_gain": figures["psnr"] - cv2.PSNR(source, target)}
        shadow = _darkened(before[..., 0], wanted[..., 0]) if shadow is None else shadow
        figures |= _outline_and_texture(before[..., 0], after[..., 0], wanted[..., 0], shadow)
    if shadow is not None:
        parts = {"shadow": error[shadow], "lit": error[~shadow]}
        figures |= {name: float(part.mean()) for name, part in parts.items() if part.size}
    return figures


def average(photos: Iterable[Figures]) -> Figures:
    """Each figure's mean over the photos that have it."""
    values: dict[str, list[float]] = {}
    for figures in photos:
        for name, value in figures.items():
            values.setdefault(name, []).append(value)
    return {name: float(np.mean(each)) for name, each in values.items()}


def lab(photo: Array) -> Array:
    return cv2.cvtColor(photo / np.float32(255), cv2.COLOR_RGB2Lab)


def lab_error(first: Array, second: Array) -> Array:
    """|ΔL| + |Δa| + |Δb| at each pixel. Papers on shadow removal call its mean RMSE."""
    return cv2.transform(cv2.absdiff(first, second), np.ones((1, 3)))


def ssim(first: Array, second: Array) -> float:
    """Structural similarity (Wang et al., 2004) in 11×11 Gaussian windows, averaged over the channels."""
    inner = (slice(5, -5),) * 2 if min(first.shape[:2]) > 10 else (slice(None),) * 2

    def local_mean(values: Array) -> Array:
        return cv2.GaussianBlur(values, (11, 11), 1.5)[inner]

    def of_channel(x: Array, y: Array) -> float:
        mean_x, mean_y = local_mean(x), local_mean(y)
        product, squares = mean_x * mean_y, mean_x**2 + mean_y**2
        covariance, variances = local_mean(x * y) - product, local_mean(x * x + y * y) - squares
        brightness = (2 * product + 0.01**2) / (squares + 0.01**2)
        return float(np.mean(brightness * (2 * covariance + 0.03**2) / (variances + 0.03**2), dtype=np.float64))

    scale = np.float32(255)
    return float(np.mean([of_channel(first[..., index] / scale, second[..., index] / scale) for index in range(3)]))


class Confusion(NamedTuple):
    """Counts of pixels, by what they are and what a detector took them for."""

    hit: int
    missed: int
    false_alarms: int
    rejected: int

    @classmethod
    def of(cls, found: Array, true: Array) -> Self:
        hit, detected, present = (int(np.count_nonzero(mask)) for mask in (found & true, found, true))
        return cls(hit, present - hit, detected - hit, true.size - present - detected + hit)

    @classmethod
    def pooled(cls, photos: Iterable[Self]) -> Self:
        return cls(*map(sum, zip(*photos, strict=True)))

    def figures(self) -> Figures:
        """The rates that these counts define, and the counts. `ber` is the balanced error rate in percent."""
        hit, missed, false_alarms, rejected = self
        fractions = {
            "accuracy": (hit + rejected, sum(self)),
            "recall": (hit, hit + missed),
            "specificity": (rejected, rejected + false_alarms),
            "precision": (hit, hit + false_alarms),
            "dice": (2 * hit, 2 * hit + missed + false_alarms),
        }
        rates = {name: part / whole for name, (part, whole) in fractions.items() if whole}
        if "recall" in rates and "specificity" in rates:
            rates = {"ber": 50 * (2 - rates["recall"] - rates["specificity"])} | rates
        return rates | self._asdict()


def mask_from_pair(source: Array, other: Array, kind: PairKind) -> Array:
    """The shadow in `source`, from a second photo of the scene (Guo, Dai and Hoiem, 2012, section 4.1).

    With the caster removed, the shadow is what grew brighter. With the light blocked, it is what did not grow darker.
    The paper thresholds the ratio of greys, but gives no value: this takes Otsu's, on the ratio's logarithm.
    """
    first, second = (
        _smooth(cv2.cvtColor(photo, cv2.COLOR_RGB2GRAY).astype(np.float32), 1) for photo in (source, other)
    )
    brightening = np.log((second + 4) / (first + 4))
    low, high = np.percentile(brightening, [0.5, 99.5])
    # What changed the wrong way, such as a caster that was itself in view, must not sway the threshold.
    low, high = (max(low, 0), high) if kind == "caster-removed" else (low, min(high, 0))
    if high - low < _LEAST_LOG_CONTRAST:  # There are no two classes, so all of the photo is lit or all is shaded.
        return np.full(
            first.shape, low > _LEAST_LOG_CONTRAST if kind == "caster-removed" else high > -_LEAST_LOG_CONTRAST
        )
    levels = (np.clip((brightening - low) / (high - low), 0, 1) * 255).astype(np.uint8)
    mask = cv2.threshold(levels, 0, 255, cv2.THRESH_BINARY | cv2.THRESH_OTSU)[1]
    return cv2.medianBlur(mask, 5) > 0


def _harm(change: Array) -> Figures:
    """For a photo that needed nothing."""
    noticeable, visible = (float(np.mean(change > level)) for level in (_NOTICEABLE, _VISIBLE))
    return {"untouched": noticeable <= 0.01 and visible <= 0.002, "damaged": visible > 0.03}


def _darkened(before: Array, wanted: Array) -> Array:
    """Where the source lacks much of the target's lightness."""
    lack = _smooth(wanted - before)
    return np.asarray(lack > max(4, 0.4 * np.percentile(lack, 99)))


def _outline_and_texture(before: Array, after: Array, wanted: Array, shadow: Array) -> Figures:
    """From lightness: the share of the shadow's outline that remains, and of the fine texture in the light."""
    rim = local_range(shadow.astype(np.uint8), 9) > 0
    clear = ~(shadow | rim)

    def steepness(lightness: Array) -> float:
        down, across = np.gradient(_smooth(lightness - wanted))
        return float(np.hypot(down[rim], across[rim]).sum(dtype=np.float64))

    def roughness(lightness: Array) -> float:
        return float(np.abs(cv2.Laplacian(lightness, -1)[clear]).sum(dtype=np.float64))

    measures = {"ghost": steepness, "detail": roughness} if min(shadow.shape) > 1 else {}
    return {name: measure(after) / start for name, measure in measures.items() if (start := measure(before))}


def _smooth(plane: Array, sigma: float = 2) -> Array:
    return cv2.GaussianBlur(plane, (0, 0), sigma)
