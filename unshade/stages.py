"""What each stage is given, and what it hands on. Arrays are upright and at the working size, h×w."""

from dataclasses import dataclass
from typing import Protocol, Self, TypeVar

from unshade.apply.engine import Correction
from unshade.ops.arrays import Array
from unshade.reason import Reason
from unshade.settings.base import Method
from unshade.working_copy import WorkingCopy


@dataclass(frozen=True, kw_only=True)
class Finding:
    """What any stage may say about its own work."""

    confidence: float | None = None
    """0 to 1: the lower, the likelier that the result is bad."""
    note: str | None = None


@dataclass(frozen=True)
class Despeculation(Finding):
    photo: WorkingCopy
    """The working copy as corrected, which the later stages study."""
    reason: Reason
    corrections: tuple[Correction, ...] = ()
    highlights: Array | None = None
    """bool: where glare was detected, if any was."""


@dataclass(frozen=True)
class Prediction:
    """What the shadow network says besides the probability."""

    log_gain: Array
    """float32: the log of the factor that would relight each pixel, as the mean of the channels."""
    colours: Array
    """The same for red, green and blue, at a small size."""
    has_shadow: float
    is_page: float
    is_portrait: float
    """Probabilities for the whole photo."""


@dataclass(frozen=True)
class Detection(Finding):
    probability: Array
    """float32, 0 to 1: over a half is shadow."""
    mask: Array
    """bool: the pixels that are shadow and hold data."""
    prediction: Prediction | None = None
    vouched: Array | None = None
    """bool: where a given mask says shadow and no detector did. None if that is nowhere."""
    erased: Array | None = None
    """bool: the shadows that a given mask took out, with their penumbras. No relight reaches them. None if none."""
    paired_edges: Array | None = None
    """bool: the shaded pixels that touch a lit region of their own material, from the paired-regions detector."""
    regions: Array | None = None
    """int32: the mean-shift regions of the luminance Retinex image, from the boundaries detector."""

    @classmethod
    def of(cls, photo: WorkingCopy, probability: Array) -> Self:
        return cls(probability, photo.where_valid(probability > 0.5))


@dataclass(frozen=True)
class Matte:
    blocked: Array
    """float32: the share of direct light that is blocked, so 1 in the umbra."""


@dataclass(frozen=True)
class Relighting(Finding):
    reason: Reason
    corrections: tuple[Correction, ...] = ()
    ratio: list[float] | None = None
    """Direct over ambient light for red, green and blue, where a shadow was relit."""


Settings = TypeVar("Settings", bound=Method, contravariant=True)


class DespecularMethod(Protocol[Settings]):
    def study(self, photo: WorkingCopy, settings: Settings) -> Despeculation: ...


class DetectMethod(Protocol[Settings]):
    def study(self, photo: WorkingCopy, settings: Settings) -> Detection: ...


class MatteMethod(Protocol[Settings]):
    def study(self, photo: WorkingCopy, detection: Detection, settings: Settings) -> Matte: ...


class RelightMethod(Protocol[Settings]):
    def study(self, photo: WorkingCopy, detection: Detection, matte: Matte, settings: Settings) -> Relighting: ...
