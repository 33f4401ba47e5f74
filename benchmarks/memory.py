"""The memory that each format's header predicts, beside what the photo takes: `python -m benchmarks.memory`."""

import argparse
import resource
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
import tifffile

from benchmarks.formats import in_new_process, write_sample
from benchmarks.rig.stage import print_table
from unshade.files import predict_memory, render
from unshade.output import OutputOptions
from unshade.recipe import Recipe
from unshade_worker.child import keep_heaps_compact, load_image_library

CASES = "jpg", "png", "png16", "tif", "tif16", "webp", "avif", "heic", "jpg-to-png", "tif16-to-jpeg"


def write(folder: Path, kind: str, megapixels: float) -> Path:
    write_sample(path := folder / f"{megapixels}.{kind.removesuffix('16')}", megapixels)
    if kind.endswith("16"):
        deep = np.asarray(cv2.imread(str(path)), np.uint16) * np.uint16(256)
        deep += np.random.default_rng(0).integers(0, 256, deep.shape, np.uint8)
        tifffile.imwrite(path, deep[..., ::-1], compression="zlib") if kind == "tif16" else cv2.imwrite(str(path), deep)
    return path


def peaks(small: Path, large: Path, options: OutputOptions) -> list[float]:
    """Bytes: the process's peak after a small photo, what the large one adds, and what was predicted."""
    load_image_library()
    found = []
    for path in (small, large):
        data = path.read_bytes()
        assert render(data, Recipe.preset("default"), options).data, "no shadow was found"
        found.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024))
    return [found[0], found[1] - found[0], predict_memory(data, options)]


def row(folder: Path, case: str, megapixels: float) -> list[str]:
    kind, _, target = case.partition("-to-")
    small, large = in_new_process(write, folder, "jpg", 2), in_new_process(write, folder, kind, megapixels)
    found = in_new_process(peaks, small, large, OutputOptions(format=target or "same"))
    return [case, *(f"{each / 1e6:.0f} MB" for each in found)]


def main(words: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=CASES)
    parser.add_argument("--megapixels", type=float, default=24)
    args = parser.parse_args(words)
    keep_heaps_compact()
    with tempfile.TemporaryDirectory() as folder:
        headings = f"{args.megapixels:g} megapixels", "after a JPEG of 2 megapixels", "added", "predicted"
        print_table(headings, (row(Path(folder), case, args.megapixels) for case in args.cases))


if __name__ == "__main__":
    main()
