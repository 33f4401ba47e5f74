"""The ledger in PostgreSQL: what its size costs, and how many photos a second it can record.

python -m benchmarks.ledger [--photos N]
"""

import argparse
import os
import statistics
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing, suppress
from multiprocessing import get_context
from pathlib import Path

import psutil
from sqlalchemy import func, select, update

from benchmarks.rig.ledgers import many_names
from benchmarks.rig.stage import local_cluster, print_table
from deploy.service import Service
from tests.support.commands import Worker, look, unshade
from unshade_storage.ledger import Ledger, batches, jobs, outputs, progress, schema
from unshade_storage.ledger.batches import Claim, PhotoRow
from unshade_storage.ledger.outputs import Record
from unshade_worker import settings

BATCH, SECONDS_A_PHOTO = 50, 0.1
_HASH = "0" * 64
_RESULT = {
    "state": "done",
    "attempts": 1,
    "source_sha256": _HASH,
    "output_sha256": _HASH,
    "ratio": [1.0, 1.0, 1.0],
    "timings": dict.fromkeys(("fetch", "decode", "despecular", "detect", "matte", "relight", "encode", "store"), 0.01),
}


def list_job(folder: Path, count: int) -> tuple[int, str, str]:
    """Have a worker that serves another queue list a job. Returns its id, the time and the worker's peak memory."""
    with Worker(f"lister-{count}", folder, "--queues", "detect") as worker:
        job = int(unshade("submit", many_names(folder / f"in-{count}", count), folder / f"out-{count}").stdout)
        start, sizes = time.monotonic(), list[int]()
        while not (sizes and look(job).listed):
            time.sleep(0.3)
            sizes.append(psutil.Process(worker.pid).memory_info().rss)
        assert look(job).total == count
        return job, f"{time.monotonic() - start:.1f} s", f"{max(sizes) >> 20} MB"


def finish_half(ledger: Ledger, job_id: int) -> None:
    """Put finished photos in the way of the next claim."""
    mine = schema.photos.c.job_id == job_id
    with ledger.write() as db:
        middle = db.scalar(select(func.avg(schema.photos.c.id)).where(mine))
        done = db.execute(update(schema.photos).where(mine, schema.photos.c.id < middle).values(state="done")).rowcount
        jobs.tally(db, jobs.find(db, job_id, lock=True), {"done": done}, {settings.FUSED: -done})


def claim(ledger: Ledger, job_id: int) -> tuple[Claim, list[PhotoRow]]:
    with ledger.write() as db:
        jobs.find(db, job_id, lock=True)
        mine = Claim(batches.form(db, job_id, settings.FUSED, BATCH) or 0, "token", 60)
    with ledger.write() as db:
        batches.claim(db, mine, "benchmark", os.getpid())
        return mine, batches.photos_of(db, mine.batch_id)


def claim_and_return(ledger: Ledger, job_id: int) -> None:
    mine, _ = claim(ledger, job_id)
    with ledger.write() as db:
        batches.close(db, mine.batch_id, mine.token)


def status(ledger: Ledger, job_id: int) -> None:
    with ledger.read() as db:
        progress.of(db, jobs.find(db, job_id))


def median_ms(action: Callable[[Ledger, int], None], ledger: Ledger, job_id: int) -> str:
    times = []
    for _ in range(50):
        start = time.perf_counter()
        action(ledger, job_id)
        times.append(time.perf_counter() - start)
    return f"{statistics.median(times) * 1000:.1f} ms"


def record_for(seconds: float, job_id: int) -> int:
    """Make a worker's transactions, with no photo behind them. Returns the number of photos."""
    recorded, deadline = 0, time.monotonic() + seconds
    with closing(Ledger(settings.database_url())) as ledger:
        while time.monotonic() < deadline:
            mine, photos = claim(ledger, job_id)
            for photo in photos:
                record = Record(1, photo.path, job_id, "source", photo.path, "1", _HASH, "options", {}, "1", _HASH)
                with ledger.write() as db:
                    batches.step(db, mine, photo.id)
                    outputs.announce(db, record, None)
                    outputs.confirm(db, [record])
                    batches.record(db, photo.id, _RESULT)
            with ledger.write() as db:
                batches.close(db, mine.batch_id, mine.token)
            recorded += len(photos)
    return recorded


def cpu_seconds(server: Service) -> float:
    assert server.process is not None
    root = psutil.Process(server.process.pid)
    seconds = sum(root.cpu_times()[:4])
    for child in root.children():
        with suppress(psutil.NoSuchProcess):
            seconds += sum(child.cpu_times()[:2])
    return seconds


def saturation(server: Service, job_id: int, clients: int, seconds: float = 4) -> list[object]:
    before = cpu_seconds(server)
    with ProcessPoolExecutor(clients, get_context("fork")) as pool:
        start = time.monotonic()
        recorded = sum(pool.map(record_for, [seconds] * clients, [job_id] * clients))
        rate = recorded / (time.monotonic() - start)
    cost = (cpu_seconds(server) - before) / recorded
    return [clients, f"{rate:,.0f}", f"{cost * 1000:.2f} ms", f"{rate * SECONDS_A_PHOTO:,.0f}"]


def main(words: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--photos", type=int, default=1_000_000, help="a multiple of 1,000")
    args = parser.parse_args(words)
    with local_cluster() as (folder, stack), closing(Ledger(settings.database_url())) as ledger:
        rows = []
        for count in (10_000, args.photos):
            job, *listing = list_job(folder, count)
            finish_half(ledger, job)
            rows.append(
                [f"{count:,}", *listing, *(median_ms(each, ledger, job) for each in (claim_and_return, status))]
            )
        ledger.close()
        print_table(["photos", "listing", "lister's memory", f"claiming {BATCH} photos", "status"], rows)
        headings = [
            "clients",
            "photos a second",
            "PostgreSQL's CPU a photo",
            f"cores fed, at {SECONDS_A_PHOTO} s a photo",
        ]
        print_table(headings, (saturation(stack.postgres, job, clients) for clients in (1, 4, 16)))


if __name__ == "__main__":
    main()
