"""Settings for the methods of Guo, Dai and Hoiem (2012). Lengths are in pixels of the working copy."""

from typing import Annotated, ClassVar, Literal

import msgspec

from unshade.settings.base import Count, Method

Weight = Annotated[float, msgspec.Meta(ge=0, le=1000)]
Length = Annotated[int, msgspec.Meta(ge=1, le=200)]


class PairedRegions(Method, frozen=True, tag="paired-regions"):
    """Detection by single-region and pairwise SVMs, joined by a graph cut."""

    weights: ClassVar[str | None] = "paired-regions.npz"

    model: str | None = None
    single: Weight = 1.0
    """The weight of the single-region scores."""
    different: Weight = 1.0
    """α1: the weight of the pairs in different light."""
    same: Weight = 2.0
    """α2: the weight of the pairs in the same light."""
    edges: Annotated[int, msgspec.Meta(ge=0)] = 100
    """How many of the strongest pairs enter the graph."""
    adjacent_only: bool = False
    """Whether to pair only regions that touch."""


class ClosedForm(Method, frozen=True, tag="closed-form"):
    """Closed-form matting (Levin, Lischinski and Weiss, 2008) from constraints drawn from the mask."""

    constraints: Literal["thinned", "band", "uniform", "distance"] = "thinned"
    erosion: Length = 9
    """thinned: the side of the square by which shadow and light are each eroded first."""
    thinning: Count = 50
    """thinned: the iterations of thinning."""
    band: Length = 10
    """band: how far the unconstrained band reaches to each side of the mask's edge."""
    share: Annotated[float, msgspec.Meta(gt=0, le=1)] = 0.1
    """uniform, distance: the share of each connected region that is sampled."""
    weight: Annotated[float, msgspec.Meta(ge=1e-4, le=1e4)] = 0.01
    """λ: how firmly a constraint holds."""
    epsilon: Annotated[float, msgspec.Meta(ge=1e-7, le=1)] = 1e-7
    """ε: the higher, the less the matte follows faint changes of colour."""


class VotedRatio(Method, frozen=True, tag="voted-ratio"):
    """One light ratio for the photo, voted by pairs of patches across the shadows' edges."""

    patch: Length = 12
    """The side of a patch."""
    bin: Annotated[float, msgspec.Meta(ge=0.001, le=10)] = 0.1
    """The side of a bin in the space of red, green and blue ratios."""
    reach: Length = 24
    """Pixels that are further from the mask keep their values."""
