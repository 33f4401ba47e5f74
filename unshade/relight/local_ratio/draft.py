"""What the shadows' edges voted for, before it becomes a gain."""

from typing import NamedTuple

import numpy as np

from unshade.ops.arrays import Array
from unshade.ops.filters import resize_like


class Draft(NamedTuple):
    """Channels come first here: a plane then scales all three with no copy."""

    colours: Array
    """3×h×w float32: the photo with the black offset, and 1, added."""
    cover: Array
    """h×w: the matte of the shadows that are to be relit."""
    ratio: Array
    """Per channel and cell: the log gain of the umbra."""
    one_material: Array
    """Per cell: 1 where both sides of the nearest edge are one material."""
    evidence: float
    black_offset: float

    def gain(self) -> Array:
        """3×h×w: the log gain, by equation 12 of Guo, Dai and Hoiem (2012)."""
        gain = np.empty_like(self.colours)
        for plane, blocked in zip(gain, 1 - np.exp(-self.ratio), strict=True):
            np.negative(np.log(1 - self.enlarged(blocked) * self.cover), out=plane)
        return gain

    def enlarged(self, cells: Array) -> Array:
        return resize_like(cells, self.cover)
