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
        self.length = SIDE * (len(rows) + 2)
        self.centres = self.pack(np.pad(np.ones((height - 2, width - 2), np.uint8), 1))
        """A strip that is 1 where a whole 3×3 window fits around the pixel."""

    def pack(self, plane: Array) -> Array:
        """The ROWS×length float32 strip of an h×w plane; 0 outside the photo."""
        strip = np.zeros((ROWS, self.length), np.float32)
        _pack(plane, self.places, strip)
        return strip

    def unpack(self, strip: Array, plane: Array) -> None:
        """Write a strip back into its h×w plane."""
        _unpack(strip, self.places, plane)

    def share_halo(self, strip: Array) -> None:
        """Copy each tile's outer rows into its neighbours' halos, which are 0 where there is no tile."""
        _share_halo(strip, self._above, self._below)


@kernel
def _pack(plane: Array, places: Array, strip: Array) -> None:
    for row in range(ROWS):
        for tile in range(len(places)):
            y, left = np.uint64(SIDE * places[tile, 0] + row - HALO), SIDE * places[tile, 1]
            if y < plane.shape[0]:
                for x in range(min(SIDE, plane.shape[1] - left)):
                    strip[row, SIDE * (tile + 1) + x] = plane[y, np.uint64(left + x)]


@kernel
def _unpack(strip: Array, places: Array, plane: Array) -> None:
    for tile in range(len(places)):
        top, left = SIDE * places[tile, 0], SIDE * places[tile, 1]
        for y in range(min(SIDE, plane.shape[0] - top)):
            for x in range(min(SIDE, plane.shape[1] - left)):
                plane[top + y, left + x] = strip[HALO + y, SIDE * (tile + 1) + x]


@kernel
def _share_halo(strip: Array, above: Array, below: Array) -> None:
    for row in range(HALO):
        for tile in range(len(above)):
            for x in range(SIDE):
                here = SIDE * (tile + 1) + x
                strip[row, here] = strip[row + SIDE, SIDE * above[tile] + x]
                strip[row + HALO + SIDE, here] = strip[row + HALO, SIDE * below[tile] + x]
