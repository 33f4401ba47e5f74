"""Fit the seed mask and the three SVMs, and measure the SVMs on other photos.

    python -m training.bhattacharyya --data DIR

DIR holds train/sbu, train/uiuc, train/gloss-endoscopy and dev/sbu, each with input/ and mask/.
Nothing is fitted to dev.
"""

import argparse
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from training.bhattacharyya import accuracy, seed_mask, svms
from training.bhattacharyya.labels import Example, masked_photos
from unshade import models
from unshade.ops import svm
from unshade.settings.bhattacharyya import Boundaries, Wavefront


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--output", type=Path, default=models.locate(Boundaries()).parent, help="the weights' folder")
    parser.add_argument("--boundaries", type=int, default=9000, help="how many the first SVM learns from")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args(arguments)
    options.output.mkdir(parents=True, exist_ok=True)

    _fit_seed_mask(options.data / "train/gloss-endoscopy", options.output / Wavefront.weights)
    examples = _examples(options.data / "train/sbu") + _examples(options.data / "train/uiuc")
    machines = svms.train(examples, options.boundaries, np.random.default_rng(options.seed))
    machines.save(options.output / Boundaries.weights)

    unseen = _examples(options.data / "dev/sbu")
    print(f"\n| Fitted to {len(examples)} photos, measured on {len(unseen)} others | |\n|---|---|")
    for name, figure in accuracy.measure(unseen, machines).items():
        print(f"| {name} | {figure:.1%} |")


def _fit_seed_mask(folder: Path, path: Path) -> None:
    points = np.vstack([seed_mask.brightest_points(*photo) for photo in masked_photos(folder)])
    mask = seed_mask.enclose(points)
    svm.save(path, {}, {"mask": mask})
    print(f"seed mask: encloses {mask[tuple(points.T)].mean():.1%} of {len(points)} highlights' peaks")


def _examples(folder: Path) -> list[Example]:
    return [Example.of(*photo) for photo in masked_photos(folder)]


if __name__ == "__main__":
    main()
