"""GeoTIFFs of any size: read by window, studied in overlapping windows, blended, and written in their own layout.

Importing this package loads no library. GDAL is loaded with `raster`, once a mosaic has been recognised.
"""

from unshade import formats
from unshade.mosaic.source import Source, keeps_georeferencing
from unshade.output import OutputOptions


def is_mosaic(source: Source, options: OutputOptions) -> bool:
    """By the header. A faulty one is reported with its cause when the file is opened as a photo."""
    with source.picture() as file:
        if not keeps_georeferencing(options) or formats.name_of(file) != "tiff":
            return False
        from unshade.mosaic.recognition import is_map

        return is_map(file, source.sidecars.keys(), options)
