"""A small picture of a mosaic, made in bounded memory."""

import cv2
import numpy as np

from unshade.mosaic.grid import Grid, shape_of
from unshade.mosaic.raster import open_mosaic
from unshade.mosaic.source import Source
from unshade.output import OutputOptions
from unshade.photo import shown


def preview(source: Source, options: OutputOptions, longest: int) -> bytes:
    """A PNG file with no side over `longest`."""
    with open_mosaic(source, options) as mosaic:
        grid, whole = Grid.of(mosaic.height, mosaic.width, None), max(mosaic.height, mosaic.width, longest)
        small = np.zeros((max(1, mosaic.height * longest // whole), max(1, mosaic.width * longest // whole), 3), "u1")
        for cell in map(grid.cell, range(len(grid))):
            rows, columns = (slice(span.start * longest // whole, span.stop * longest // whole) for span in cell)
            if min(shape := shape_of((rows, columns))):
                part = shown(mosaic.page(cell, mosaic.samples(cell)), 2 * max(shape))
                small[rows, columns] = cv2.resize(part, shape[::-1], interpolation=cv2.INTER_AREA)
    return cv2.imencode(".png", small[..., ::-1].copy())[1].tobytes()
