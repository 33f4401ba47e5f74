"""What each way of relighting hands back."""

from typing import NamedTuple

from unshade.ops.arrays import Array


class Relit(NamedTuple):
    gain: Array
    """h×w×3 float32: the log of the gain."""
    evidence: float
    """0 to 1: how far the photo bears the gain out."""
    black_offset: float = 0.0
    """The level that is added to a colour before the gain, and taken off after it."""
    flecked: Array | None = None
    """h×w, 0 to 1: where all fine detail is light and shade, and none is the surface's."""
