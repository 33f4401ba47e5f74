"""The whole pipeline beside the codec, on one core: `python -m benchmarks.speed [files stages commands] [--data DIR]`.

DIR has large JPEGs in look/large, flights in look/surveys, and 640×425 photos in dev/uiuc/input. Without it, the demo's
pictures are timed.
"""

import argparse
import os
import shutil
import statistics
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from unittest import mock

import cv2

import unshade
from benchmarks.cluster import cluster_job
from benchmarks.formats import cpu_seconds, with_opencv, write_sample
from benchmarks.rig.costs import cost
from benchmarks.rig.stage import local_cluster, local_folder, print_table
from tests.support import demo
from tests.support.commands import UNSHADE, Worker
from tests.support.commands import unshade as command

STEPS = "despecular", "detect", "matte", "relight", "apply"
COPIES = 11


@dataclass
class Trial:
    small: list[Path]
    large: list[Path]
    presets: list[str]


def files(trial: Trial, folder: Path) -> None:
    rows, out = [], folder / "out.jpg"
    for path in trial.large:
        result = unshade.process_file(path, out)
        codec = cpu_seconds(partial(with_opencv, path.read_bytes(), ".jpg"))
        times = [cpu_seconds(partial(unshade.process_file, path, out, preset)) for preset in trial.presets]
        photo = path.name, f"{result.width * result.height / 1e6:.0f}", "yes" if result.data else "no"
        rows.append([*photo, _ms(codec), *(f"{_ms(each)}: {each / codec:.1f}×" for each in times)])
    print_table(["File to file", "Megapixels", "Changed", "OpenCV", *(f"`{each}`" for each in trial.presets)], rows)


def stages(trial: Trial, folder: Path) -> None:
    photos, rows = [cv2.resize(cv2.imread(str(path), cv2.IMREAD_COLOR_RGB), (640, 425)) for path in trial.small], []
    for preset in trial.presets:
        whole = statistics.median(cpu_seconds(partial(unshade.process, photo, preset)) for photo in photos)
        with mock.patch("time.perf_counter", time.process_time):
            timings = [unshade.process(photo, preset).timings for photo in photos]
        parts = [statistics.median(each.get(step, 0) for each in timings) for step in STEPS]
        rows.append([f"`{preset}`", _ms(whole), *map(_ms, parts)])
    print_table([f"640×425, median of {len(photos)}", "Whole", *STEPS], rows)


def commands(trial: Trial, folder: Path) -> None:
    photos = trial.small[0], trial.large[-1]
    albums = [_copies(photo, folder / photo.stem) for photo in photos]
    by_run = [_run(album) for album in albums]
    with local_cluster() as (logs, _):
        columns = [ran | _submit(album, logs) for ran, album in zip(by_run, albums, strict=True)]
    rows = [[name, *(column[name] for column in columns)] for name in columns[0]]
    print_table(["", *(photo.name for photo in photos)], rows)


def _copies(photo: Path, album: Path) -> Path:
    album.mkdir()
    for number in range(COPIES):
        shutil.copy(photo, album / f"{number}{photo.suffix}")
    return album


def _run(album: Path) -> dict[str, str]:
    run, photo = (UNSHADE, "run", "--workers", 1, "--redo"), min(album.iterdir())
    with local_folder() as folder, mock.patch.dict(os.environ, NUMBA_CACHE_DIR=str(folder / "kernels")):
        first, later = (cost(*run, photo, f"{folder}/one/", repeats=repeats) for repeats in (1, 3))
        further = (cost(*run, album, folder / "all").cpu - later.cpu) / (COPIES - 1)
    return {
        "`run`, the very first time: no compiled kernels, no ledger": str(first),
        "`run`, later": str(later),
        "… each further photo": f"{_ms(further)} of CPU",
    }


def _submit(album: Path, logs: Path) -> dict[str, str]:
    one = min(album.iterdir()), f"{album}-one/", "--redo"
    with Worker(album.name, logs):
        command("submit", *one, "--wait")
        waited = cost(UNSHADE, "submit", *one, "--wait", repeats=3)
    _, in_slot = cluster_job(logs, 1, {}, album, f"{album}-all", warm_up=one)
    return {
        "`submit --wait`, to a worker that is warm": str(waited),
        "… each photo, in the worker's slot": f"{_ms(in_slot / COPIES)} of CPU",
    }


def _ms(seconds: float) -> str:
    return f"{seconds * 1000:.0f} ms"


PARTS = {part.__name__: part for part in (files, stages, commands)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", default=list(PARTS))
    parser.add_argument("--data", type=Path)
    parser.add_argument("--presets", nargs="+", default=["default", "guo", "bhattacharyya"])
    args = parser.parse_args()
    cv2.setNumThreads(1)
    with local_folder() as folder:
        write_sample(lit := folder / "rendered wall, no shadow.jpg", 12, shaded=False)
        write_sample(wall := folder / "rendered wall.jpg", 12)
        cv2.imwrite(str(small := folder / "small.png"), demo.samples()["wall.jpg"][0][..., ::-1])
        trial = Trial([small], [lit, wall], args.presets)
        if args.data:
            flights = [sorted(flight.iterdir()) for flight in sorted((args.data / "look/surveys").iterdir())]
            trial.small = sorted((args.data / "dev/uiuc/input").iterdir())[::4]
            trial.large += sorted((args.data / "look/large").iterdir()) + [each[len(each) // 2] for each in flights]
        for name in args.parts:
            PARTS[name](trial, folder)


if __name__ == "__main__":
    main()
