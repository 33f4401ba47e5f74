"""How often noise of one level changes a result: `python -m benchmarks.stability FOLDER...`."""

import argparse
from pathlib import Path

import cv2
import numpy as np

import unshade
from unshade.ops.arrays import Array

VISIBLY, SHARE = 10, 0.01
"""A result has changed if the correction of over this share of its pixels differs by this much in Lab."""


def correction(photo: Array) -> Array:
    after, before = (
        cv2.cvtColor(each / np.float32(255), cv2.COLOR_RGB2Lab) for each in (unshade.process(photo).image, photo)
    )
    return np.asarray(after - before)


def changed_share(photo: Array) -> float:
    noisy = np.clip(photo + np.random.default_rng(0).integers(-1, 2, photo.shape), 0, 255).astype(np.uint8)
    return float(np.mean(np.abs(correction(noisy) - correction(photo)).sum(axis=2) > VISIBLY))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="+")
    paths = [path for folder in parser.parse_args().folders for path in sorted(folder.iterdir())]
    shares = {path: changed_share(np.asarray(cv2.imread(str(path), cv2.IMREAD_COLOR_RGB))) for path in paths}
    changed = [f"{path}: {share:.1%} of the pixels" for path, share in shares.items() if share > SHARE]
    print(*changed, f"{len(changed)} of {len(paths)} results change.", sep="\n")


if __name__ == "__main__":
    main()
