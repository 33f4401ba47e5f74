"""The ledger in PostgreSQL: what its size costs, how many photos a second it records, and what many cores need.

python -m benchmarks.ledger [--photos N]
"""

import argparse
import os
import random
import statistics
import time
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from itertools import cycle
from multiprocessing import get_context
from multiprocessing.queues import Queue
from multiprocessing.synchronize import Event
from pathlib import Path
from queue import Empty
from unittest import mock

import psutil
from sqlalchemy import delete, func, select, update

from benchmarks.rig.ledgers import many_names
from benchmarks.rig.stage import local_cluster, print_table
from deploy.servers import PgBouncer
from deploy.service import Service
from tests.support.commands import Worker, look, unshade
from unshade_orchestrator.scheduling import dispatch
from unshade_orchestrator.scheduling.reconciler import TICK, Reconciler
from unshade_storage.ledger import Ledger, batches, jobs, outputs, progress, schedule, schema, workers
from unshade_storage.ledger.batches import Claim
from unshade_storage.ledger.outputs import Record
from unshade_storage.ledger.progress import Progress
from unshade_worker import settings

BATCH, SECONDS_A_PHOTO = 50, 0.1
CORES, SLOTS_A_LAUNCHER, QUEUED = 5000, 32, 100
_HASH, _VERSION = "0" * 64, "0" * 32
_MODELS = dict.fromkeys(("despecular", "detect", "relight"), "0" * 16)
_RESULT = {
    **{"state": "done", "error": None, "attempts": 1, "carried": None, "notes": None, "reason": "relit"},
    **{"source_version": _VERSION, "source_sha256": _HASH, "output_version": _VERSION, "output_sha256": _HASH},
    **{"width": 640, "height": 480, "shadow_share": 0.2, "highlight_share": 0.01, "replaced": False},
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
    with ledger.engine.connect() as db:
        db.exec_driver_sql("VACUUM ANALYZE photos")  # as autovacuum would have, in the hours that those took


def claim_and_return(ledger: Ledger, job_id: int) -> None:
    with ledger.write() as db:
        [batch] = batches.offer(db, [(job_id, settings.FUSED, BATCH)])
    with ledger.write() as db:
        batches.claim(db, Claim(batch.id, "token", 60), "benchmark", os.getpid())
    with ledger.write() as db:
        batches.close(db, batch.id, "token")


def status(ledger: Ledger, job_id: int) -> Progress:
    with ledger.read() as db:
        return progress.of(db, jobs.find(db, job_id))


def median_ms(action: Callable[[Ledger, int], object], ledger: Ledger, job_id: int) -> str:
    times = []
    for _ in range(50):
        start = time.perf_counter()
        action(ledger, job_id)
        times.append(time.perf_counter() - start)
    return f"{statistics.median(times) * 1000:.1f} ms"


def work_on(ledger: Ledger, batch_id: int) -> None:
    """Make a worker's five transactions for a batch, with no photo behind them."""
    claim = Claim(batch_id, os.urandom(8).hex(), 60)
    with ledger.write() as db:
        if (claimed := batches.claim(db, claim, "benchmark", os.getpid())) is None:
            return  # it was sent twice
        batch, photos = claimed
        job = jobs.terms(db, batch.job_id)
    with ledger.write() as db:
        place = outputs.destination(db, job.spec["dest"]["url"])
        seen = outputs.records(db, place, [photo.path for photo in photos])
        batches.step(db, claim, photos[0].id, alone=False)
    hashes = [os.urandom(32).hex() for _ in photos]
    records = [
        Record(
            place,
            photo.path,
            job.id,
            job.spec["source"],
            photo.path,
            _VERSION,
            sha256,
            _HASH,
            _MODELS,
            _VERSION,
            sha256,
        )
        for photo, sha256 in zip(photos, hashes, strict=True)
    ]
    intents = [(record, seen.get(record.path)) for record in records]
    last = -1 - len(photos) // 8
    for upcoming, due in ((photos[last].id, intents[:last]), (None, intents[last:])):
        with ledger.write() as db:
            batches.step(db, claim, upcoming)
            assert all(outputs.announce(db, due))
    results = {photo.id: _RESULT | {"output": photo.path, "confidence": random.random()} for photo in photos}
    with ledger.write() as db:
        assert batches.close(db, batch_id, claim.token, results)
        outputs.confirm(db, records)


def serve(url: str, queue: "Queue[int]", stop: Event) -> None:
    with closing(Ledger(url)) as ledger:
        while not stop.is_set():
            with suppress(Empty):
                work_on(ledger, queue.get(timeout=0.1))


def cpu_seconds(pid: int) -> float:
    """Of the process and its children."""
    root = psutil.Process(pid)
    seconds = sum(root.cpu_times()[:4])
    for child in root.children():
        with suppress(psutil.NoSuchProcess):
            seconds += sum(child.cpu_times()[:2])
    return seconds


def saturation(
    servers: Sequence[Service], url: str, job_id: int, queue: "Queue[int]", clients: int, slots: int, seconds: float = 5
) -> list[object]:
    """Clients work as fast as they can on what a real reconciler offers, in the batches of a cluster of `slots`."""
    size = round(dispatch.batch_seconds(slots) / SECONDS_A_PHOTO)
    context, stop = get_context("fork"), get_context("fork").Event()
    processes = [context.Process(target=serve, args=(url, queue, stop)) for _ in range(clients)]
    for process in processes:
        process.start()
    with closing(Ledger(url)) as ledger, mock.patch.object(dispatch, "batch_size", lambda *_: size):
        with ledger.write() as db:
            workers.report(db, "benchmark", QUEUED, [settings.FUSED], 3600)
        reconciler = Reconciler(ledger, lambda job, batch, stage: queue.put(batch))

        def reading_after(seconds: float) -> tuple[float, ...]:
            end = time.monotonic() + seconds
            while time.monotonic() < end:
                reconciler.tick()
                time.sleep(TICK)
            client_cpu = time.process_time() + sum(cpu_seconds(process.pid) for process in processes)
            server_cpu = sum(cpu_seconds(server.process.pid) for server in servers)
            return time.monotonic(), status(ledger, job_id).counts["done"], server_cpu, client_cpu

        first, last = reading_after(2), reading_after(seconds)
    stop.set()
    for process in processes:
        process.join()
    took, photos, server_cpu, client_cpu = (after - before for before, after in zip(first, last, strict=True))
    costs = (f"{1e6 * cpu / photos:.0f} µs" for cpu in (server_cpu, client_cpu))
    return [size, clients, f"{photos / took:,.0f}", *costs, f"{(server_cpu + client_cpu) / took:.2f}"]


def upkeep_of_a_large_cluster(server: Service, ledger: Ledger, job_id: int) -> list[list[object]]:
    """What does not grow with the photos: ticks over a queued and a claimed batch for each core, and heartbeats."""
    from unshade_worker import app  # it reads the broker's address

    launchers = [f"launcher-{number}" for number in range(CORES // SLOTS_A_LAUNCHER)]
    with ledger.write() as db:
        db.execute(delete(schema.batches))
        db.execute(delete(schema.workers))
        for name in launchers:
            workers.report(db, name, SLOTS_A_LAUNCHER, [settings.FUSED], 3600)
        offered = batches.offer(db, [(job_id, settings.FUSED, 1)] * 2 * CORES)
        for batch, name in zip(offered[:CORES], cycle(launchers)):
            batches.claim(db, Claim(batch.id, "token", 3600), name, 1)
    reconciler = Reconciler(ledger, app.send)

    def tick() -> None:
        """It replaces the batches that all cores take from the queue in a tick."""
        with ledger.write() as db:
            queued = select(schema.batches.c.id).where(schema.batches.c.token.is_(None)).order_by(schema.batches.c.id)
            taken = queued.limit(round(CORES * TICK / dispatch.batch_seconds(CORES)))
            db.execute(delete(schema.batches).where(schema.batches.c.id.in_(taken)))
            db.execute(update(schema.reconciler).values(ticked_at=0))
        reconciler.tick()

    def heartbeat() -> None:
        with ledger.read() as db:
            held = schedule.batches_of_worker(db, launchers[0])
        with ledger.write() as db:
            schedule.renew(db, [batch.id for batch in held[::10]], 3600)
        with ledger.write() as db:
            workers.report(db, launchers[0], SLOTS_A_LAUNCHER, [settings.FUSED], 3600)
            workers.count(db)

    rows = []
    for name, action, rate in (("a tick", tick, 1 / TICK), ("a heartbeat", heartbeat, 2 * len(launchers))):
        before, own, repeats = cpu_seconds(server.process.pid), time.process_time(), round(min(10 * rate, 300))
        for _ in range(repeats):
            action()
        costs = (cpu_seconds(server.process.pid) - before) / repeats, (time.process_time() - own) / repeats
        rows.append([name, f"{rate:.0f}", *(f"{1000 * cost:.1f} ms" for cost in costs), f"{rate * costs[0]:.2f}"])
    return rows


def check_counts(ledger: Ledger, job_id: int) -> None:
    with ledger.read() as db:
        done = select(func.count()).where(schema.photos.c.job_id == job_id, schema.photos.c.state == "done")
        assert db.scalar(done) == progress.of(db, jobs.find(db, job_id)).counts["done"]


def main(words: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--photos", type=int, default=1_000_000, help="a multiple of 1,000")
    args = parser.parse_args(words)
    with local_cluster() as (folder, stack), closing(Ledger(url := settings.database_url())) as ledger:
        rows = []
        for count in (10_000, args.photos):
            job, *listing = list_job(folder, count)
            finish_half(ledger, job)
            rows.append(
                [f"{count:,}", *listing, *(median_ms(each, ledger, job) for each in (claim_and_return, status))]
            )
            if count != args.photos:
                unshade("pause", job)
        ledger.close()
        print_table(["photos", "listing", "lister's memory", f"claiming {BATCH} photos", "status"], rows)

        queue, direct = get_context("fork").Queue(), [stack.postgres]
        queue.cancel_join_thread()
        headings = "batch", "clients", "photos a second", "servers' CPU a photo", "clients' CPU a photo", "cores in use"
        cases = (4, 16), (1, CORES), (4, CORES), (16, CORES)
        print_table(headings, (saturation(direct, url, job, queue, *case) for case in cases))
        with PgBouncer(folder / "servers", stack.postgres) as pooler:
            pooled = saturation([*direct, pooler], pooler.url_for(url), job, queue, 4, CORES)
            print_table(["batch, through PgBouncer", *headings[1:]], [pooled])
        check_counts(ledger, job)
        headings = f"at {CORES:,} cores", "a second", "PostgreSQL's CPU", "the launcher's", "PostgreSQL's cores"
        with mock.patch.object(dispatch, "batch_size", lambda *_: 1):
            print_table(headings, upkeep_of_a_large_cluster(stack.postgres, ledger, job))


if __name__ == "__main__":
    main()
