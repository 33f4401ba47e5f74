"""Small orthomosaics that GDAL writes, with masks of their shadows."""

from pathlib import Path
from typing import Any

import cv2
import numpy as np
import rasterio
import rasterio.shutil
from rasterio.enums import ColorInterp, Resampling

from unshade.ops.arrays import Array

PLACE = {"crs": "EPSG:32633", "transform": rasterio.Affine(0.25, 0, 5e5, 0, -0.25, 5e6)}


def ground(height: int = 160, width: int = 240, seed: int = 0) -> tuple[Array, Array]:
    """Mottled ground as 3×H×W uint8, and the mask of a long shadow on it."""
    noise = np.random.default_rng(seed).normal(0, 16, (height, width)).astype(np.float32)
    shadow = np.zeros((height, width), bool)
    shadow[height // 3 : -height // 3, 60:-60] = True
    lit = cv2.GaussianBlur(noise, (0, 0), 1.2) + np.float32([170, 180, 150])[:, None, None]
    return (lit * np.where(shadow, 0.5, 1)).astype(np.uint8), shadow


def write(
    path: Path,
    bands: Array,
    *,
    valid: Array | None = None,
    overviews: tuple[int, ...] = (),
    nodata: int | None = None,
    **options: Any,
) -> Path:
    """`options` are GDAL's creation options, and its `driver`. A fourth band is alpha."""
    count, height, width = bands.shape
    path.parent.mkdir(parents=True, exist_ok=True)
    size = {"count": count, "height": height, "width": width, "dtype": bands.dtype}
    with rasterio.MemoryFile() as memory:
        with memory.open(driver="GTiff", nodata=nodata, photometric="RGB", **size, **PLACE) as plain:
            plain.colorinterp = [ColorInterp.red, ColorInterp.green, ColorInterp.blue, ColorInterp.alpha][:count]
            plain.write(bands)
            if valid is not None:
                plain.write_mask(valid)
            if overviews:
                plain.build_overviews(overviews, Resampling.average)
                options["copy_src_overviews"] = True
        rasterio.shutil.copy(memory.name, path, **{"driver": "GTiff"} | options)
    return path


def write_mask(path: Path, shadow: Array) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    cv2.imwrite(str(path), shadow * np.uint8(255))
    return path


def read(path: Path, **options: Any) -> Array:
    with rasterio.open(path, **options) as dataset:
        return np.asarray(dataset.read())


def shade_left(bands: Array) -> float:
    """How much darker the middle of `ground`'s shadow is than the ground above it: a half at first."""
    _, height, width = bands.shape
    columns = slice(width // 3, -width // 3)
    return float(
        1
        - bands[:3, height * 2 // 5 : -height * 2 // 5, columns].mean()
        / bands[:3, height // 8 : height // 4, columns].mean()
    )
