"""What `unshade run` costs beyond the library, and how quick the command line is.

python -m benchmarks.run [overhead rerun startup memory] [--data DIR] [--photos N]
"""

import argparse
import os
import resource
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import psutil

from benchmarks.rig import photos
from benchmarks.rig.commands import UNSHADE, Command, look, unshade
from benchmarks.rig.ledgers import pretend_finished
from benchmarks.rig.stage import local_folder, print_table
from unshade_worker.process import ONE_THREAD

LIBRARY_LOOP = """
import pathlib, sys, cv2, unshade
cv2.setNumThreads(1)
for photo in sorted(pathlib.Path(sys.argv[1]).iterdir()):
    unshade.process_file(photo, pathlib.Path(sys.argv[2], photo.name), sys.argv[3])
"""
LISTING = """
import os, sys
def walk(folder):
    for entry in os.scandir(folder):
        if entry.is_dir():
            walk(entry.path)
        else:
            status = entry.stat()
            found[entry.path] = status.st_size, status.st_mtime_ns
found = {}
walk(sys.argv[1]), walk(sys.argv[2])
"""

Rows = list[tuple[str, str]]


class Cost(NamedTuple):
    wall: float
    cpu: float

    def __str__(self) -> str:
        return f"{self.wall:.2f} s ({self.cpu:.2f} s of CPU)"

    def over(self, other: "Cost") -> str:
        return f"{self.wall / other.wall:.2f}× ({self.cpu / other.cpu:.2f}× the CPU)"


def cost(*command: object, repeats: int = 1) -> Cost:
    """The least that the command and its children took."""
    costs = []
    for _ in range(repeats):
        start, before = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        subprocess.run(list(map(str, command)), check=True, capture_output=True, env=os.environ | ONE_THREAD)
        costs.append(Cost(time.perf_counter() - start, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before))
    return Cost(min(each.wall for each in costs), min(each.cpu for each in costs))


def overhead(folder: Path, args: argparse.Namespace) -> Rows:
    source = photos.fill(folder / "photos", islice(photos.supply(args.data, 640), args.photos))
    run = UNSHADE, "run", "--preset", args.preset, source
    cost(*run, folder / "warm-up", "--sample", 8)
    library = cost(sys.executable, "-c", LIBRARY_LOOP, source, folder / "library", args.preset)
    one, two = (cost(*run, folder / f"by-{workers}", "--workers", workers) for workers in (1, 2))
    return [
        (f"the library in a loop, {args.photos:,} photos of 640 pixels", str(library)),
        ("`run --workers 1`", f"{one}: {one.over(library)}"),
        ("`run --workers 2`", f"{two}: {one.wall / two.wall:.2f}× as fast as one"),
    ]


def rerun(folder: Path, args: argparse.Namespace) -> Rows:
    source, dest = pretend_finished(folder, args.finished)
    listing = cost(sys.executable, "-c", LISTING, source, dest, repeats=3)
    again = cost(UNSHADE, "run", source, dest, repeats=3)
    assert look().counts["current"] == args.finished
    return [
        (f"listing both folders of {args.finished:,} photos, with sizes and times", str(listing)),
        ("a second `run` over them", f"{again}: {again.over(listing)}"),
    ]


def startup(folder: Path, args: argparse.Namespace) -> Rows:
    source = photos.fill(folder / "photos", islice(photos.supply(args.data, 640), 1))
    one_photo = cost(UNSHADE, "run", source, folder / "clean", "--preset", args.preset, "--redo", repeats=3)
    return [
        ("`unshade --help`", str(cost(UNSHADE, "--help", repeats=5))),
        ("`unshade status`", str(cost(UNSHADE, "status", repeats=5))),
        ("one photo from a cold command", str(one_photo)),
    ]


def memory(folder: Path, args: argparse.Namespace) -> Rows:
    count, source = 10_000, folder / "photos"
    photos.fill(source, map(photos.drawn, range(count)), masks=folder / "masks")
    (folder / "cheap.toml").write_text(photos.CHEAP_RECIPE)
    options = "--recipe", folder / "cheap.toml", "--masks", folder / "masks", "--workers", 1
    unshade("run", source, folder / "warm-up", *options, "--sample", 1)
    sizes: dict[bool, str] = {}
    with Command("run", folder, "run", source, folder / "clean", *options) as run:
        while run.running:
            with suppress(psutil.NoSuchProcess, ValueError):
                now, parent = look(), psutil.Process(run.pid).memory_info().rss
                child = max(process.memory_info().rss for process in run.descendants())
                if now.total == count and now.pending > count / 50:
                    sizes[now.counts["done"] > count / 10] = f"parent {parent >> 20} MB, child {child >> 20} MB"
            time.sleep(0.25)
    return [("memory at photo 1,000 of 10,000", sizes[False]), ("memory at photo 9,800", sizes[True])]


PARTS: dict[str, Callable[[Path, argparse.Namespace], Rows]] = {
    part.__name__: part for part in (overhead, rerun, startup, memory)
}


def main(words: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS))
    parser.add_argument("--data", type=Path, help="photos in input/ and masks in mask/; without it they are drawn")
    parser.add_argument("--photos", type=int, default=200, help="for the overhead")
    parser.add_argument("--finished", type=int, default=100_000, help="for the second run")
    parser.add_argument("--preset", default="default")
    args = parser.parse_args(words)
    rows: Rows = []
    for name in args.parts:
        with local_folder() as folder:
            rows += PARTS[name](folder, args)
    print_table(["", "measured"], rows)


if __name__ == "__main__":
    main()
