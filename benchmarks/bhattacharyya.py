"""CPU time and memory of the `bhattacharyya` preset on one core, from pixels to pixels, on scikit-image's photos.

python -m benchmarks.bhattacharyya
"""

import time
import tracemalloc
from importlib import import_module

import cv2
import numpy as np

import unshade
from unshade.ops.arrays import Array

PHOTOS = ("astronaut", "chelsea", "coffee", "rocket")
SIZES = ((640, 480), (4000, 3000))


def main() -> None:
    cv2.setNumThreads(1)
    photos = [getattr(import_module("skimage.data"), name)() for name in PHOTOS]
    _seconds(photos[0])  # loads the models and the compiled kernels
    print("| Size | Median CPU time | Slowest photo | Memory beyond the photo and its result |\n|---|---|---|---|")
    for width, height in SIZES:
        sized = [cv2.resize(photo, (width, height), interpolation=cv2.INTER_CUBIC) for photo in photos]
        seconds = [_seconds(photo) for photo in sized]
        print(f"| {width}×{height} | {np.median(seconds):.2f} s | {max(seconds):.2f} s | {_megabytes(sized[0])} MB |")


def _seconds(photo: Array) -> float:
    start = time.process_time()
    unshade.process(photo, "bhattacharyya")
    return time.process_time() - start


def _megabytes(photo: Array) -> int:
    tracemalloc.start()
    unshade.process(photo, "bhattacharyya")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return round((peak - photo.nbytes) / 1e6)


if __name__ == "__main__":
    main()
