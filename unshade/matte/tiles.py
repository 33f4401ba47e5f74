"""The pixels that a matte is solved for, packed so that every loop over them is long and straight.

The 4×4 tiles that hold an unknown pixel are laid side by side in a strip, four rows high. Two more rows above and
below, the halo, repeat what lies there in the photo. A 5×5 neighbourhood in the photo is then one in the strip.
"""

import cv2
import numpy as np

from unshade.ops.arrays import Array, kernel

SIDE = 4
HALO = 2
ROWS = SIDE + 2 * HALO
INSIDE = slice(HALO, HALO + SIDE)
_RUN = np.dtype((np.void, 4 * SIDE))
"""One row of a tile, moved as one."""


class Tiles:
    """The tiles of an h×w mask of unknown pixels, with an empty one at each end of the strip."""

    def __init__(self, unknown: Array) -> None:
        height, width = unknown.shape
        # A tile's corner gathers the tile, and what lies within a halo to its left and right.
        padded = cv2.copyMakeBorder(unknown.view(np.uint8), 0, 0, 0, SIDE, cv2.BORDER_CONSTANT, value=0)
        used = cv2.dilate(padded, np.ones((SIDE, SIDE + 2 * HALO), np.uint8), anchor=(HALO, 0))[::SIDE, :width:SIDE]
        rows, columns = np.nonzero(used)
        self.grid = used.shape
        self.places = np.stack([rows, columns], axis=1)
        """(tiles − 2)×2: the row and column of each tile in the grid of all tiles."""
        numbers = np.zeros((len(used) + 2, used.shape[1]), np.uint32)
        numbers[rows + 1, columns] = np.arange(1, len(rows) + 1)
        self._above, self._below = numbers[rows, columns], numbers[rows + 2, columns]
        self._runs = (SIDE * rows + np.arange(ROWS)[:, None]) * used.shape[1] + columns
        self.length = SIDE * (len(rows) + 2)
        self.centres = self.pack(np.pad(np.ones((height - 2, width - 2), np.uint8), 1))
        """A strip that is 1 where a whole 3×3 window fits around the pixel."""

    def pack(self, plane: Array) -> Array:
        """The ROWS×length float32 strip of an h×w plane; 0 outside the photo."""
        strip = np.zeros((ROWS, self.length), np.float32)
        strip.view(_RUN)[:, 1:-1] = self._framed(plane).view(_RUN).take(self._runs)
        return strip

    def unpack(self, strip: Array, plane: Array) -> None:
        """Write a strip back into its h×w plane."""
        framed = self._framed(plane)
        framed.view(_RUN).put(self._runs[INSIDE], strip.view(_RUN)[INSIDE, 1:-1])
        plane[:] = framed[HALO : HALO + len(plane), : plane.shape[1]]

    def share_halo(self, strip: Array) -> None:
        """Copy each tile's outer rows into its neighbours' halos, which are 0 where there is no tile."""
        _share_halo(strip, self._above, self._below)

    def _framed(self, plane: Array) -> Array:
        """As float32, filled out with zeros to whole tiles and their halos."""
        framed = np.zeros((SIDE * self.grid[0] + 2 * HALO, SIDE * self.grid[1]), np.float32)
        framed[HALO : HALO + len(plane), : plane.shape[1]] = plane
        return framed


@kernel
def _share_halo(strip: Array, above: Array, below: Array) -> None:
    for row in range(HALO):
        for tile in range(len(above)):
            for x in range(SIDE):
                here = SIDE * (tile + 1) + x
                strip[row, here] = strip[row + SIDE, SIDE * above[tile] + x]
                strip[row + HALO + SIDE, here] = strip[row + HALO, SIDE * below[tile] + x]
