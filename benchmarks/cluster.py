"""The cluster's throughput beside `unshade run`, its scaling, and how soon a small job starts.

python -m benchmarks.cluster [rate scaling fairness] [--data DIR]
"""

import argparse
import os
import statistics
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from unittest import mock

from benchmarks.rig.latency import delayed
from benchmarks.rig.ledgers import many_names
from benchmarks.rig.stage import local_cluster, print_table
from deploy.servers import Stack
from tests.support import photos
from tests.support.commands import Worker, finished, look, results, unshade, until, with_faults
from unshade_orchestrator.scheduling.dispatch import BATCH_SECONDS
from unshade_storage.objects import open_store

SLEEP, SECONDS_OF_SLEEP, SLOTS_A_WORKER = 0.5, 12, 8


def steady_rate(job: int) -> float:
    """Photos a second, fitted to the finishing times of all but the first and last tenth."""
    rows = results(job)
    assert {row["state"] for row in rows} <= {"done", "unchanged"}
    times = sorted(row["finished_at"] for row in rows)[len(rows) // 10 : -len(rows) // 10]
    return 1 / statistics.linear_regression(range(len(times)), times).slope


def milliseconds_in_library(job: int) -> float:
    """If this differs much between two jobs of the same photos, something else had the CPU."""
    steps = look(job).stage_seconds
    return 1000 * sum(seconds for step, seconds in steps.items() if step not in ("fetch", "store"))


def cluster_job(folder: Path, slots: int, env: Mapping[str, str], *words: object) -> int:
    with ExitStack() as running:
        for first in range(0, slots, SLOTS_A_WORKER):
            worker = Worker(f"worker-{time.time_ns()}", folder, slots=min(slots - first, SLOTS_A_WORKER), env=env)
            running.enter_context(worker)
        return finished(int(unshade("submit", *words).stdout), 3600).job


def rate(folder: Path, stack: Stack, args: argparse.Namespace) -> None:
    for count, longest in ((args.photos, 640), (args.photos // 4, 4000)):
        (folder / str(longest)).mkdir()
        _rate(folder / str(longest), stack, args, count, longest)


def _rate(folder: Path, stack: Stack, args: argparse.Namespace, count: int, longest: int) -> None:
    source = photos.fill(folder / "photos", islice(photos.supply(args.data, longest), count))
    bucket, preset = stack.s3.new_bucket(), ("--preset", args.preset)
    for path in source.iterdir():
        open_store(f"{bucket}/raw").write(path.name, path.read_bytes())
    unshade("run", source, folder / "warm-up", *preset, "--sample", 8)
    sqlite = {"UNSHADE_DATABASE_URL": f"sqlite:///{folder}/ledger.sqlite"}
    with mock.patch.dict(os.environ, sqlite):
        unshade("run", source, folder / "clean", *preset, "--workers", args.slots)
        rates = {"`run`, folder to folder": (steady_rate(1), milliseconds_in_library(1))}
    with delayed(stack.s3.port, 0.03) as port:
        far = {name: url.replace(f":{stack.s3.port}", f":{port}") for name, url in stack.s3.environment().items()}
        forms = {"fused": ({}, []), "fused, S3 30 ms away": (far, []), "staged": ({}, ["--staged"])}
        for number, (name, (env, more)) in enumerate(forms.items()):
            job = cluster_job(folder, args.slots, env, f"{bucket}/raw", f"{bucket}/{number}", *preset, *more)
            rates[f"cluster, {name}"] = steady_rate(job), milliseconds_in_library(job)
    reference, _ = next(iter(rates.values()))
    rows = [[name, f"{each:.1f}", f"{each / reference:.0%}", f"{ms:.0f} ms"] for name, (each, ms) in rates.items()]
    title = f"{count} photos of {longest:,} pixels, slots: {args.slots}"
    print_table([title, "photos a second", "of `run`", "in the image library"], rows)


def scaling(folder: Path, stack: Stack, args: argparse.Namespace) -> None:
    bucket, each = stack.s3.new_bucket(), round(SECONDS_OF_SLEEP / SLEEP)
    source = open_store(f"{bucket}/raw")
    for number in range(each * max(args.steps)):
        source.write(f"{number:05}.jpg", bytes(1000))
    rates = {}
    for slots in args.steps:
        words = source.url, f"{bucket}/{slots}", "--sample", each * slots
        rates[slots] = steady_rate(cluster_job(folder, slots, with_faults(FAULT_SLEEP=SLEEP), *words))
    linear = rates[min(rates)] / min(rates)
    rows = [[slots, f"{found:.1f}", f"{found / slots / linear:.0%}"] for slots, found in rates.items()]
    print_table([f"slots, each sleeping {SLEEP} s a photo", "photos a second", "of linear"], rows)


def fairness(folder: Path, stack: Stack, args: argparse.Namespace) -> None:
    large, small = many_names(folder / "large", 100_000), photos.fill(folder / "small", map(photos.drawn, range(10)))
    with Worker("fair", folder, slots=2, env=with_faults(FAULT_SLEEP=0.1)):
        ahead = int(unshade("submit", large, folder / "large-out").stdout)
        until(lambda: look(ahead).counts["done"] > 100)
        job = int(unshade("submit", small, folder / "small-out").stdout)
        start = time.monotonic()
        until(lambda: look(job).counts["done"])
        waited = time.monotonic() - start
        unshade("cancel", ahead)
    row = ["10 photos behind 100,000", f"{waited:.1f} s", f"{waited / BATCH_SECONDS:.1f}"]
    print_table(["", "until its first result", "batch times"], [row])


PARTS = {part.__name__: part for part in (rate, scaling, fairness)}


def main(words: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS))
    parser.add_argument("--data", type=Path, help="photos in input/ and masks in mask/; without it they are drawn")
    parser.add_argument("--photos", type=int, default=300, help="for the rate; a quarter as many are large")
    parser.add_argument("--preset", default="default")
    parser.add_argument("--slots", type=int, default=max((os.cpu_count() or 1) - 1, 1), help="the servers need a core")
    parser.add_argument("--steps", type=int, nargs="+", default=[1, 4, 16, 32], help="the slots to scale through")
    args = parser.parse_args(words)
    with local_cluster() as (folder, stack):
        for name in args.parts:
            PARTS[name](folder, stack, args)


if __name__ == "__main__":
    main()
