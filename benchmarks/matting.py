"""The matting solver beside pymatting's, on one energy and one thread, and the whole `guo` preset beside both.

    python -m benchmarks.matting [--data FOLDER_OF_PHOTOS] [--photos N]

Each photo is brought to 640×425. Its constraints are the paper's thinned ones, from the shadow that the preset detects.
"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TypeVar

import cv2
import numpy as np

import unshade
from training.guo.examples import photos_in, read
from unshade.matte.constraints import choose
from unshade.matte.solver import solve
from unshade.ops.arrays import Array
from unshade.settings.guo import ClosedForm

SETTINGS = ClosedForm()
Outcome = TypeVar("Outcome")


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, help="default: scikit-image's photos")
    parser.add_argument("--photos", type=int, default=6, help="how many, spread over the folder (default: 6)")
    options = parser.parse_args(arguments)
    photos = _photos(options.data, options.photos)
    cv2.setNumThreads(1)
    with import_module("threadpoolctl").threadpool_limits(1):
        _measure(cv2.resize(next(iter(photos.values())), (96, 64)))  # loads both libraries' compiled code
        print("| Photo | pymatting | unshade | Times faster | Mean difference | Whole preset |\n" + "|---" * 6 + "|")
        for name, photo in photos.items():
            print(f"| {name} | {_measure(cv2.resize(photo, (640, 425), interpolation=cv2.INTER_AREA))} |", flush=True)


def _photos(folder: Path | None, count: int) -> dict[str, Array]:
    if folder is None:
        return {name: getattr(import_module("skimage.data"), name)() for name in ("coffee", "chelsea", "astronaut")}
    if not (paths := photos_in(folder)):
        raise SystemExit(f"{folder} holds no photos")
    return {paths[i].name: read(paths[i]) for i in np.linspace(0, len(paths) - 1, count).astype(int)}


def _measure(image: Array) -> str:
    result, whole = _timed(partial(unshade.process, image, "guo"))
    mask = result.mask
    held = choose(mask, SETTINGS) | choose(~mask, SETTINGS)
    if not (held & mask).any():
        mask = np.indices(mask.shape)[1] < mask.shape[1] // 3  # with no shadow there would be nothing to solve
        held = choose(mask, SETTINGS) | choose(~mask, SETTINGS)
    ours, fast = _timed(partial(solve, image, mask, held * np.float32(SETTINGS.weight), epsilon=SETTINGS.epsilon))
    theirs, slow = _timed(partial(_pymatting, image, np.where(held, mask, 0.5)))
    return f"{slow:.1f} s | {fast:.2f} s | {slow / fast:.0f} | {np.abs(ours - theirs).mean():.4f} | {whole:.2f} s"


def _pymatting(image: Array, trimap: Array) -> Array:
    """pymatting's Laplacian, preconditioner and conjugate gradients at their defaults, with the paper's λ."""
    pymatting = import_module("pymatting")
    laplacian = pymatting.cf_laplacian(image / 255, epsilon=SETTINGS.epsilon)
    system, wanted = pymatting.make_linear_system(laplacian, trimap, lambda_value=SETTINGS.weight)
    return np.asarray(pymatting.cg(system, wanted, M=pymatting.ichol(system)).reshape(trimap.shape).clip(0, 1))


def _timed(work: Callable[[], Outcome]) -> tuple[Outcome, float]:
    start = time.process_time()
    return work(), time.process_time() - start


if __name__ == "__main__":
    main()
