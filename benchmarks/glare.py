"""CPU time of the default despecular stage on one core: python -m benchmarks.glare"""

import time

import cv2
import numpy as np

from tests.support.glossy import balls
from unshade.apply import engine
from unshade.canvas import Canvas
from unshade.despecular import glare
from unshade.ops.arrays import Array
from unshade.recipe import Recipe
from unshade.settings.glare import Glare
from unshade.working_copy import WorkingCopy

SIZES = ((640, 480), (4000, 3000))


def main() -> None:
    cv2.setNumThreads(1)
    print("| Size | Photo | Study | Apply | Pixels changed |\n|---|---|---|---|---|")
    for width, height in SIZES:
        for name, gloss in (("matt", 0.0), ("glossy", 1.5)):
            photo = balls(width, gloss)
            study, apply, changed = np.median([_measure(photo) for _ in range(9)], axis=0)
            print(f"| {width}×{height} | {name} | {study * 1000:.0f} ms | {apply * 1000:.0f} ms | {changed:.1%} |")


def _measure(photo: Array) -> tuple[float, float, float]:
    canvas = Canvas(photo.copy())
    working_copy = WorkingCopy.of(canvas, Recipe().working_pixels)
    start = time.process_time()
    found = glare.study(working_copy, Glare())
    studied = time.process_time()
    engine.apply(canvas, [(correction, 1) for correction in found.corrections])
    return studied - start, time.process_time() - studied, float((canvas.pixels != photo).mean())


if __name__ == "__main__":
    main()
