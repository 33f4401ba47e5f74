"""`unshade evaluate` and `unshade effect` as commands, beside peers: `python -m benchmarks.evaluate`."""

import shutil
import sys
from functools import cache
from pathlib import Path

import cv2

from benchmarks.formats import write_sample
from benchmarks.rig.costs import cost
from benchmarks.rig.stage import local_folder, print_table
from tests.support.commands import UNSHADE

CASES = ((0.3, 100), (12, 2))
"""Megapixels, and how many photos."""
PHOTOS_BY_SCIKIT_IMAGE = """
import pathlib, sys
from skimage import color, io, metrics
for path in pathlib.Path(sys.argv[1]).iterdir():
    output, target = io.imread(path), io.imread(pathlib.Path(sys.argv[2], path.name))
    abs(color.rgb2lab(output) - color.rgb2lab(target)).sum(axis=2).mean()
    metrics.peak_signal_noise_ratio(target, output)
    metrics.structural_similarity(output, target, channel_axis=2, gaussian_weights=True)
"""
MASKS_BY_OPENCV = """
import pathlib, sys, cv2, numpy
for path in pathlib.Path(sys.argv[1]).iterdir():
    found, true = (cv2.imread(str(each), 0) > 127 for each in (path, pathlib.Path(sys.argv[2], path.name)))
    [numpy.count_nonzero(mask) for mask in (found, true, found & true)]
"""


def rows(folder: Path, megapixels: float, count: int) -> list[list[str]]:
    write_sample(photo := folder / "photo.jpg", megapixels)
    cv2.imwrite(str(folder / "target.jpg"), cv2.convertScaleAbs(cv2.imread(str(photo)), alpha=1.1))
    cv2.imwrite(str(folder / "mask.png"), cv2.inRange(cv2.imread(str(photo), 0), 0, 90))
    outputs, targets, masks = (_copies(folder / name, count) for name in ("photo.jpg", "target.jpg", "mask.png"))
    python = sys.executable, "-c"
    pairs = {
        "`evaluate --targets`, beside scikit-image": (
            (UNSHADE, "evaluate", outputs, "--targets", targets),
            (*python, PHOTOS_BY_SCIKIT_IMAGE, outputs, targets),
        ),
        "`evaluate --masks`, beside OpenCV": (
            (UNSHADE, "evaluate", masks, "--masks", masks),
            (*python, MASKS_BY_OPENCV, masks, masks),
        ),
    }
    effects = {"shafts": ["shafts.png"], "shade": ["shaded.jpg"], "carry": ["target.jpg", "carried.jpg"]}
    for name, files in effects.items():
        pairs[f"`effect {name}`, beside `run`"] = (
            (UNSHADE, "effect", name, photo, *(folder / file for file in files), "--overwrite"),
            (UNSHADE, "run", photo, folder / "clean", "--redo"),
        )
    cost(UNSHADE, "run", photo, folder / "clean")  # Makes the ledger, and compiles the kernels.
    found, seconds = [], cache(lambda command: cost(*command).cpu)
    for name, commands in pairs.items():
        ours, peer = map(seconds, commands)
        size = f"{count if 'evaluate' in name else 1} × {megapixels:g}"
        found.append([name, size, f"{ours:.2f} s", f"{peer:.2f} s", f"{ours / peer:.2f}×"])
    return found


def _copies(file: Path, count: int) -> Path:
    (folder := file.with_suffix("")).mkdir()
    for number in range(count):
        shutil.copy(file, folder / f"{number}{file.suffix}")
    return folder


def main() -> None:
    found = []
    for megapixels, count in CASES:
        with local_folder() as folder:
            found += rows(folder, megapixels, count)
    print_table(["Command", "Photos × megapixels", "CPU time", "Peer", "Ratio"], found)


if __name__ == "__main__":
    main()
