"""Settings for the methods of Bhattacharyya (2004). Lengths and areas are in pixels of the working copy."""

from typing import Annotated, ClassVar, Literal

import msgspec

from unshade.settings.base import Method, Positive, Share

Variant = Literal["luminance", "single-scale", "multi-scale", "colour-restoration", "uniformity", "edges"]
Scale = Annotated[float, msgspec.Meta(ge=0.5, le=10_000)]
Levels = Annotated[int, msgspec.Meta(ge=1, le=127)]


class Retinex(Method, frozen=True, tag="retinex"):
    """One of the Retinexes alone, with no search for highlights."""

    variant: Variant = "luminance"
    scales: Annotated[tuple[Scale, ...], msgspec.Meta(min_length=1, max_length=8)] | None = None
    """The surrounds' constants c. By default 80 for one scale, 2 for uniformity and edges, else 15, 80 and 250."""
    edge_band: Levels = 3
    """Grey levels either side of the uniformity image's peak that are not an edge."""

    def __post_init__(self) -> None:
        if self.variant == "single-scale" and self.scales and len(self.scales) > 1:
            raise ValueError("the single-scale Retinex takes one scale")


class Wavefront(Method, frozen=True, tag="wavefront"):
    """Luminance Retinex, then highlights found by a wavefront and coloured inwards."""

    weights: ClassVar[str] = "bhattacharyya-seeds.npz"

    retinex: bool = True
    """Whether the photo keeps the Retinex. Highlights are looked for in the Retinex image either way."""
    step: Annotated[float, msgspec.Meta(ge=0.001, le=0.2)] = 0.01
    """How much lower each contour level is than the last."""
    rise: Positive = 0.5
    """The rise in the slope of area over level that marks the foot of a highlight."""
    noise: Annotated[float, msgspec.Meta(ge=0)] = 16
    """Growth of fewer pixels a level is the leading noise line, and is not tested."""
    largest: Share = 0.02
    """A wavefront that covers more of the photo before it stops is no highlight."""
    edge_band: Levels = 3
    """Grey levels either side of the uniformity image's peak that are not a material boundary."""
    speck: Annotated[int, msgspec.Meta(ge=0)] = 4
    """Clusters of edge pixels up to this size, inside a highlight, are noise."""
    matte_rim: Share = 0.4
    """A highlight is dropped if less of its rim is free of material boundaries. The thesis keeps all, as 0 does."""
    model: str | None = None


class Boundaries(Method, frozen=True, tag="boundaries"):
    """Detection by SVMs on the boundaries between regions."""

    weights: ClassVar[str] = "bhattacharyya-shadows.npz"

    second_svm: bool = True
    """Whether dark, achromatic boundaries go to their own SVM."""
    model: str | None = None


class RegionFill(Method, frozen=True, tag="region-fill"):
    """Each shadow painted with the colour of its lit neighbours."""

    weights: ClassVar[str] = Boundaries.weights

    smoothing: Annotated[float, msgspec.Meta(ge=0, le=50)] = 2
    """σ of the Gaussian along a filled shadow's outline."""
    model: str | None = None
    """The SVMs that tell materials apart, where the masks come from elsewhere."""
