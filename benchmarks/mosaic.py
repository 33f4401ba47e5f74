"""Time and memory of `unshade run` on large GeoTIFFs: `python -m benchmarks.mosaic SURVEY [GIGAPIXELS...]`.

Each is a square with alpha, in Deflate tiles. Four of the frames lie in its middle, and the rest holds no data.
"""

import argparse
from pathlib import Path

import numpy as np
import rasterio
from PIL import Image
from rasterio.windows import Window

from benchmarks.rig.costs import cost
from benchmarks.rig.stage import local_folder, print_table
from tests.support.commands import UNSHADE

METRES_PER_PIXEL = 0.02


def write_mosaic(path: Path, frames: list[Path], gigapixels: float) -> None:
    side = round((gigapixels * 1e9) ** 0.5)
    place = {"crs": "EPSG:32615", "transform": rasterio.Affine(METRES_PER_PIXEL, 0, 5e5, 0, -METRES_PER_PIXEL, 5e6)}
    layout = {"tiled": True, "compress": "deflate", "zlevel": 1, "predictor": 2, "sparse_ok": True, "alpha": "yes"}
    with rasterio.open(path, "w", "GTiff", side, side, 4, dtype="uint8", photometric="RGB", **place, **layout) as file:
        for frame, (row, column) in zip(frames, np.ndindex(2, 2), strict=True):
            pixels = np.asarray(Image.open(frame).convert("RGBA"))
            height, width = pixels.shape[:2]
            window = Window(side // 2 - column * width, side // 2 - row * height, width, height)
            file.write(np.moveaxis(pixels, 2, 0), window=window)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("survey", type=Path)
    parser.add_argument("sizes", type=float, nargs="*", default=[0.07, 2], metavar="GIGAPIXELS")
    arguments = parser.parse_args()
    frames, rows = sorted(arguments.survey.glob("*.[jJ][pP][gG]"))[:4], []
    for gigapixels in arguments.sizes:
        with local_folder() as folder:
            source, dest = folder / "mosaic.tif", folder / "clean.tif"
            write_mosaic(source, frames, gigapixels)
            took = cost(UNSHADE, "run", source, dest)
            sizes = [f"{each.stat().st_size / 1e6:.0f} MB" for each in (source, dest)]
            rows.append([f"{gigapixels:g}", *sizes, f"{took.cpu:.0f} s", f"{took.memory / 1e6:.0f} MB"])
    print_table(["Gigapixels", "File", "Result", "CPU time", "Peak memory"], rows)


if __name__ == "__main__":
    main()
