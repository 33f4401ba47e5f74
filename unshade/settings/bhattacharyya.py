"""Settings for the methods of Bhattacharyya (2004)."""

from unshade.settings.base import Method


class Wavefront(Method, frozen=True, tag="wavefront"):
    """Retinex, then highlights found by a wavefront and coloured inwards."""


class Boundaries(Method, frozen=True, tag="boundaries"):
    """Detection by SVMs on the boundaries between regions."""

    model: str | None = None


class RegionFill(Method, frozen=True, tag="region-fill"):
    """Each shadow painted with the colour of its lit neighbours."""
