"""All that is known about one photo: its working copy, and the result of each stage that has run."""

from dataclasses import dataclass, field

from unshade.given_mask import GivenMask
from unshade.ops.arrays import Array
from unshade.stages import Despeculation, Detection, Finding, Matte, Relighting
from unshade.working_copy import WorkingCopy


@dataclass
class Scene:
    original: WorkingCopy
    given_mask: GivenMask | None = None
    left_alone: Finding | None = None
    """Set, with any note on why, for a picture that is not to be studied or changed."""
    despeculation: Despeculation | None = None
    detection: Detection | None = None
    matte: Matte | None = None
    relighting: Relighting | None = None
    timings: dict[str, float] = field(default_factory=dict)

    @property
    def photo(self) -> WorkingCopy:
        """The working copy as the shadow stages see it."""
        return self.despeculation.photo if self.despeculation else self.original

    @property
    def mask(self) -> Array | None:
        return self.detection.mask if self.detection else None

    @property
    def highlights(self) -> Array | None:
        return self.despeculation.highlights if self.despeculation else None

    @property
    def ratio(self) -> list[float] | None:
        return self.relighting.ratio if self.relighting else None

    @property
    def confidence(self) -> float | None:
        """A result is as doubtful as the worse of its two corrections."""
        shadows = self.relighting if self.relighting and self.relighting.confidence is not None else self.detection
        findings = (shadows, self.despeculation)
        return min((each.confidence for each in findings if each and each.confidence is not None), default=None)

    @property
    def note(self) -> str | None:
        """The latest, since a stage knows what those before it found."""
        findings = (self.left_alone, self.relighting, self.detection, self.despeculation)
        return next((each.note for each in findings if each and each.note), None)
