"""The cluster's throughput beside `unshade run`, its scaling, and how soon a small job starts.

python -m benchmarks.cluster [rate latency scaling fairness] [--data DIR]
"""

import argparse
import os
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from itertools import islice
from pathlib import Path
from unittest import mock

from benchmarks.rig.costs import cost
from benchmarks.rig.latency import delayed
from benchmarks.rig.ledgers import many_names
from benchmarks.rig.stage import local_cluster, print_table
from deploy.servers import Stack
from tests.support import photos
from tests.support.commands import UNSHADE, Worker, finished, look, results, unshade, until, with_faults
from unshade_orchestrator.scheduling.dispatch import BATCH_SECONDS
from unshade_storage.ledger import Ledger, jobs
from unshade_storage.objects import open_store
from unshade_worker import settings

SLEEP, SECONDS_OF_SLEEP, SLOTS_A_WORKER = 0.5, 30, 8
SMALL_PHOTO_SECONDS = 0.15
ONE_COMMIT = 0.02
"""Seconds within which the results of one commit are stamped."""


def finishing_times(job: int) -> list[float]:
    rows = results(job)
    assert {row["state"] for row in rows} <= {"done", "unchanged"}
    return sorted(row["finished_at"] for row in rows)


def steady_rate(job: int) -> float:
    """Photos a second, from the commit that passes the job's first fifth to the last commit."""
    times = finishing_times(job)
    start = times[len(times) // 5] + ONE_COMMIT
    return sum(each > start for each in times) / (times[-1] - start + ONE_COMMIT)


def overall_rate(job: int) -> float:
    """From the first batch on. A staged job has no steady part, as its early stages run ahead."""
    with closing(Ledger(settings.database_url())) as ledger, ledger.read() as db:
        started_at = jobs.find(db, job).started_at
    times = finishing_times(job)
    return len(times) / (times[-1] - started_at)


def milliseconds_in_library(job: int) -> float:
    """If this differs much between two jobs of the same photos, something else had the CPU."""
    steps = look(job).stage_seconds
    return 1000 * sum(seconds for step, seconds in steps.items() if step not in ("fetch", "store"))


def cluster_job(
    folder: Path, slots: int, env: Mapping[str, str], *words: object, warm_up: Sequence[object] = ()
) -> tuple[int, float]:
    """The finished job's id, and the CPU time that the slots spent on it."""
    with ExitStack() as running:
        workers = [
            Worker(f"worker-{time.time_ns()}", folder, slots=min(slots - first, SLOTS_A_WORKER), env=env)
            for first in range(0, slots, SLOTS_A_WORKER)
        ]
        for worker in workers:
            running.enter_context(worker)
        if warm_up:
            unshade("submit", *warm_up, "--wait")
        leaves = [process for worker in workers for process in worker.descendants() if not process.children()]
        before = sum(sum(process.cpu_times()[:2]) for process in leaves)
        job = finished(int(unshade("submit", *words).stdout), 3600).job
        return job, sum(sum(process.cpu_times()[:2]) for process in leaves) - before


def rate(folder: Path, stack: Stack, args: argparse.Namespace) -> None:
    for longest in args.longest:
        (folder / str(longest)).mkdir()
        _rate(folder / str(longest), stack, args, args.photos // (1 if longest < 2000 else 2), longest)


def latency(folder: Path, stack: Stack, args: argparse.Namespace) -> None:
    """Like `rate`, but the stages only sleep. So it shows the waiting that is not hidden, even on a busy machine."""
    (folder / "latency").mkdir()
    with mock.patch.dict(os.environ, with_faults(FAULT_SLEEP=SMALL_PHOTO_SECONDS)):
        _rate(folder / "latency", stack, args, args.photos, 640, staged=False)


def _rate(folder: Path, stack: Stack, args: argparse.Namespace, count: int, longest: int, staged: bool = True) -> None:
    source = photos.fill(folder / "photos", islice(photos.supply(args.data, longest), count))
    bucket, preset = stack.s3.new_bucket(), ("--preset", args.preset)
    for path in source.iterdir():
        open_store(f"{bucket}/raw").write(path.name, path.read_bytes())
    few = "--sample", 4 * args.slots
    with mock.patch.dict(os.environ, UNSHADE_DATABASE_URL=f"sqlite:///{folder}/ledger.sqlite"):
        run = [UNSHADE, "run", *preset, "--workers", args.slots, source]
        start_up = cost(*run, folder / "warm-up", *few, "--redo", repeats=2).cpu
        cpu = (cost(*run, folder / "clean").cpu - start_up) / (count - few[1])
        figures = {"`run`, folder to folder": (steady_rate(3), milliseconds_in_library(3), cpu)}
    with delayed(stack.s3.port, 0.03) as port:
        far = {name: url.replace(f":{stack.s3.port}", f":{port}") for name, url in stack.s3.environment().items()}
        forms = {"fused": ({}, []), "fused, S3 30 ms away": (far, [])}
        forms |= {"staged": ({}, ["--staged"])} if staged else {}
        for number, (name, (env, more)) in enumerate(forms.items()):
            warm_up = f"{bucket}/raw", f"{bucket}/warm-up-{number}", *preset, *few
            words = f"{bucket}/raw", f"{bucket}/{number}", *preset, *more
            job, cpu = cluster_job(folder, args.slots, env, *words, warm_up=warm_up)
            measure = overall_rate if more else steady_rate
            figures[f"cluster, {name}"] = measure(job), milliseconds_in_library(job), cpu / count
    reference, *_ = next(iter(figures.values()))
    rows = [
        [name, f"{each:.2f}", f"{each / reference:.0%}", f"{ms:.0f} ms", f"{1000 * cpu:.0f} ms"]
        for name, (each, ms, cpu) in figures.items()
    ]
    title = f"{count} photos of {longest:,} pixels, slots: {args.slots}"
    print_table([title, "photos a second", "of `run`", "in the image library", "CPU a photo"], rows)


def scaling(folder: Path, stack: Stack, args: argparse.Namespace) -> None:
    bucket, each = stack.s3.new_bucket(), round(SECONDS_OF_SLEEP / SLEEP)
    source = open_store(f"{bucket}/raw")
    for number in range(each * max(args.steps)):
        source.write(f"{number:05}.jpg", bytes(1000))
    rates = {}
    for slots in args.steps:
        words = source.url, f"{bucket}/{slots}", "--sample", each * slots
        rates[slots] = steady_rate(cluster_job(folder, slots, with_faults(FAULT_SLEEP=SLEEP), *words)[0])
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


PARTS = {part.__name__: part for part in (rate, latency, scaling, fairness)}


def main(words: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS))
    parser.add_argument("--data", type=Path, help="photos in input/ and masks in mask/; without it they are drawn")
    parser.add_argument("--photos", type=int, default=300, help="for the rate; half as many are large")
    parser.add_argument("--longest", type=int, nargs="+", default=[640, 4000], help="the photos' sizes, for the rate")
    parser.add_argument("--preset", default="default")
    parser.add_argument("--slots", type=int, default=max((os.cpu_count() or 1) - 1, 1), help="the servers need a core")
    parser.add_argument("--steps", type=int, nargs="+", default=[1, 4, 16, 32], help="the slots to scale through")
    args = parser.parse_args(words)
    with local_cluster() as (folder, stack):
        for name in args.parts:
            PARTS[name](folder, stack, args)


if __name__ == "__main__":
    main()
