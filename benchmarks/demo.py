"""Writes sample photos for `make demo`: `python -m benchmarks.demo DIR`."""

import argparse
from pathlib import Path

from PIL import Image

from tests.support.demo import samples


def main() -> None:
    parser = argparse.ArgumentParser(description="Write sample photos with cast shadows.")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--targets", type=Path, help="also write the photos without their added shadows here")
    arguments = parser.parse_args()
    for name, versions in samples().items():
        for folder, photo in zip((arguments.folder, arguments.targets), versions, strict=True):
            if folder is not None:
                folder.mkdir(parents=True, exist_ok=True)
                Image.fromarray(photo).save(folder / name, quality=93)
    print(f"Wrote sample photos to {arguments.folder}")


if __name__ == "__main__":
    main()
