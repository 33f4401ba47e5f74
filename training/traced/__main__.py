"""Trace the scenes that the detector and the relight learn from.

python -m training.traced --assets ASSETS --output DATA/traced
"""

import argparse
from pathlib import Path

import numpy as np

from training.traced import models
from training.traced.staging import Stage
from training.traced.tracing import Tracer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--assets", type=Path, required=True, help="holds ycb/ and gazebo/, with a folder a model")
    parser.add_argument(
        "--furniture", type=Path, default=Path("/usr/share/sweethome3d/furniture"), help="Sweet Home 3D's libraries"
    )
    parser.add_argument("--output", type=Path, required=True, help="a stopped run resumes")
    parser.add_argument("--scenes", type=int, default=640, help="each takes 9 MB")
    args = parser.parse_args()

    args.output.mkdir(parents=True, exist_ok=True)
    library = models.read(args.assets, args.furniture)
    for index in range(args.scenes):
        if not (path := args.output / f"{index}.npz").exists():
            Tracer(Stage.of_any_kind(np.random.default_rng(index), library)).layers().save(path)


if __name__ == "__main__":
    main()
