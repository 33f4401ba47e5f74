"""Settings for the methods of Guo, Dai and Hoiem (2012)."""

from unshade.settings.base import Method


class PairedRegions(Method, frozen=True, tag="paired-regions"):
    """Detection by single-region and pairwise SVMs, joined by a graph cut."""

    model: str | None = None


class ClosedForm(Method, frozen=True, tag="closed-form"):
    """Closed-form matting (Levin, Lischinski and Weiss, 2008) from constraints drawn from the mask."""


class VotedRatio(Method, frozen=True, tag="voted-ratio"):
    """One light ratio for the photo, voted by pairs of patches across the shadows' edges."""
