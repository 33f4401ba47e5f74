"""What `unshade run` costs beyond the library, and how quick the command line is.

python -m benchmarks.run [overhead large rerun startup peak memory] [--data DIR] [--photos N]
"""

import argparse
import shutil
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import islice
from pathlib import Path

import psutil

from benchmarks.formats import write_sample
from benchmarks.rig.costs import Cost, cost
from benchmarks.rig.ledgers import pretend_finished
from benchmarks.rig.stage import local_folder, print_table
from tests.support import photos
from tests.support.commands import UNSHADE, Command, look, unshade

LIBRARY_LOOP = """
import pathlib, sys, cv2, unshade
cv2.setNumThreads(1)
for photo in sorted(pathlib.Path(sys.argv[1]).iterdir())[:: int(sys.argv[4])]:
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


def overhead(folder: Path, args: argparse.Namespace) -> Rows:
    return _beside_the_library(folder, args, args.photos, 640)


def large(folder: Path, args: argparse.Namespace) -> Rows:
    return _beside_the_library(folder, args, args.photos // 10, 4000)


def _beside_the_library(folder: Path, args: argparse.Namespace, count: int, longest: int) -> Rows:
    source = photos.fill(folder / "photos", islice(photos.supply(args.data, longest), count))
    run = UNSHADE, "run", "--preset", args.preset, source
    cost(*run, folder / "warm-up", "--sample", 40)

    def loop(name: str, step: int) -> Cost:
        return cost(sys.executable, "-c", LIBRARY_LOOP, source, folder / name, args.preset, step)

    library = loop("library", 1)
    one, two = (cost(*run, folder / f"by-{workers}", "--workers", workers) for workers in (1, 2))
    # Two cores that share a cache, or a host, do less than twice the work of one whatever runs on them.
    with ThreadPoolExecutor() as threads:
        halves = max(half.wall for half in threads.map(loop, "ab", (2, 2)))
    return [
        (f"the library in a loop, {count:,} photos of {longest:,} pixels", str(library)),
        ("`run --workers 1`", f"{one}: {one.over(library)}"),
        ("`run --workers 2`", f"{two}: {one.wall / two.wall:.2f}× as fast as one"),
        ("two such loops at once, on half each", f"{halves:.2f} s: {library.wall / halves:.2f}× as fast as one"),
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


def peak(folder: Path, args: argparse.Namespace) -> Rows:
    (source := folder / "photos").mkdir()
    write_sample(source / "0.jpg", 24)
    for number in range(1, 10):
        shutil.copy(source / "0.jpg", source / f"{number}.jpg")
    taken = cost(UNSHADE, "run", source, folder / "clean", "--preset", args.preset, "--workers", 1, "--redo", repeats=2)
    size = (source / "0.jpg").stat().st_size
    return [(f"peak memory over ten JPEGs of 24 megapixels and {size / 1e6:.0f} MB", f"{taken.memory / 1e6:.0f} MB")]


def memory(folder: Path, args: argparse.Namespace) -> Rows:
    count = 10_000
    source = photos.fill(folder / "photos", islice(photos.supply(args.data, 320), count))
    options = "--preset", args.preset, "--workers", 2
    unshade("run", source, folder / "warm-up", *options, "--sample", 200)
    sizes: dict[bool, str] = {}
    with Command("run", folder, "run", source, folder / "clean", *options) as run:
        while run.running:
            with suppress(psutil.NoSuchProcess, ValueError):
                now, parent = look(), psutil.Process(run.pid).memory_info().rss
                child = max(process.memory_info().rss for process in run.descendants())
                if now.total == count and now.pending > count / 50:
                    sizes[now.pending < 0.9 * count] = f"parent {parent / 1e6:.0f} MB, child {child / 1e6:.0f} MB"
            time.sleep(0.5)
    return [("memory at photo 1,000 of 10,000", sizes[False]), ("memory at photo 9,800", sizes[True])]


PARTS: dict[str, Callable[[Path, argparse.Namespace], Rows]] = {
    part.__name__: part for part in (overhead, large, rerun, startup, peak, memory)
}


def main(words: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS))
    parser.add_argument("--data", type=Path, help="photos in input/ and masks in mask/; without it they are drawn")
    parser.add_argument("--photos", type=int, default=2000, help="for the overhead; a tenth as many are large")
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
