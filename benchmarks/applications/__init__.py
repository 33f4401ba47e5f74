"""The applications of Bhattacharyya (2004), chapter 5: does a treatment help what comes after it?

    python -m benchmarks.applications --data DIR [--treatments default ...] [--tasks skin ...]

DIR holds applications/segmentation (input/, truth/), applications/skin (input/, mask/) and applications/faces.
"""

import argparse
from collections.abc import Sequence
from pathlib import Path

from benchmarks.applications import faces, segmentation, skin
from benchmarks.applications.treatments import TREATMENTS

TASKS = {"segmentation": segmentation, "skin": skin, "faces": faces}


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--treatments", nargs="+", choices=TREATMENTS, default=list(TREATMENTS))
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=list(TASKS))
    options = parser.parse_args(arguments)
    for name in options.tasks:
        task, folder = TASKS[name], options.data / "applications" / name
        if not folder.is_dir():
            parser.error(f"there is no folder {folder}")
        print(f"\n| {name} | {' | '.join(task.COLUMNS)} |\n|{'---|' * (len(task.COLUMNS) + 1)}")
        for treatment in options.treatments:
            # The uniformity image is grey, and the other tasks go by colour.
            if treatment != "uniformity" or task is faces:
                print(f"| {treatment} | {' | '.join(task.measure(folder, TREATMENTS[treatment]))} |", flush=True)
