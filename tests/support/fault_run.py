"""One cluster job of photos and a mosaic that meets every fault, checked against an undisturbed `unshade run`."""

import signal
import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import psutil
from sqlalchemy import Select, case, select

from deploy.servers import S3, Postgres, Redis
from deploy.service import Server
from tests.support import maps, photos
from tests.support.commands import Command, Worker, finished, look, results, unshade, until, with_faults
from unshade.recipe import STAGES
from unshade_storage.ledger import Ledger, schema
from unshade_storage.objects import Store, open_store
from unshade_worker import settings

POISONS = {"00002.jpg": b"!kill", "00005.jpg": b"!hang", "00008.jpg": b"!memory"}
MOSAIC, WINDOWS = "00030.tif", 6
TIME_LIMIT, SECONDS_A_PHOTO = 6, 2


class FaultRun:
    """The environment must name the cluster, whose ledger is empty."""

    _frozen: Worker

    def __init__(self, folder: Path, redis: Redis, postgres: Postgres, s3: S3, outage: float) -> None:
        self._folder, self._redis, self._servers, self._outage = folder, redis, (redis, postgres, s3), outage
        bucket = s3.new_bucket()
        self._source, self._masks, self._dest = (open_store(f"{bucket}/{name}") for name in ("raw", "masks", "clean"))
        self._options = "--masks", self._masks.url
        self._faults = with_faults(FAULT_HURRY=folder / "hurry", FAULT_WARM="default")
        self._faults |= with_faults(FAULT_FREEZE=folder / "freeze", FAULT_WINDOW=folder / "window")
        self._cleanup = ExitStack()
        self._workers: list[Worker] = []
        self._names: list[str] = []
        self._untouched_by_kills: set[str] = set()

    def run(self, pairs: Iterable[photos.Pair], *, staged: bool) -> dict[str, Any]:
        """Raises `AssertionError` for any promise that was broken."""
        self._upload(pairs)
        # Photos are slow until the last fault has struck, so that the job outlasts them all.
        self._faults |= with_faults(FAULT_DELAY=SECONDS_A_PHOTO / (len(STAGES) if staged else 1))
        (self._folder / "window").write_text(str(WINDOWS // 2))
        start = time.monotonic()
        with self._cleanup:
            self._submit_and_kill_mid_listing(*["--staged"] * staged)
            for fault in self._faults_in_order():
                self._await_progress()
                fault()
            finished(1, 1800)
            self._frozen.stop()  # it drains, so every write that it had left has been tried
        return self._verify() | {"seconds": round(time.monotonic() - start)}

    def _faults_in_order(self) -> list[Callable[[], object]]:
        outages = [partial(self._take_down, server) for server in self._servers]
        free_of_charge = [self._note_untouched, self._redis.flush, *outages, self._check_untouched]
        return [self._change_the_source, self._kill_a_child, *free_of_charge, self._freeze_a_worker]

    def _upload(self, pairs: Iterable[photos.Pair]) -> None:
        def upload(number: int, pair: photos.Pair) -> str:
            name = f"{number:05}.jpg"
            self._source.write(name, pair[0] + POISONS.get(name, b""))
            self._masks.write(f"{name}.png", pair[1])
            return name

        with ThreadPoolExecutor(4) as threads:
            self._names = sorted([*threads.map(upload, count(), pairs), MOSAIC])
        bands, shadow = maps.ground(96, 480 * WINDOWS + 100)
        mosaic = maps.write(self._folder / MOSAIC, bands, compress="deflate", tiled=True)
        self._source.write(MOSAIC, mosaic.read_bytes())
        # A mask that equals the detection is no edit, and the detector doubts so plain a stripe.
        shadow[2:] |= shadow[:-2]
        self._masks.write(f"{MOSAIC}.png", maps.write_mask(self._folder / "mask.png", shadow).read_bytes())

    def _start_worker(self, slots: int, **more: object) -> Worker:
        worker = Worker(
            f"worker-{len(self._workers)}", self._folder, slots=slots, env=self._faults | with_faults(**more)
        )
        self._workers.append(worker)
        self._cleanup.callback(worker.kill)
        worker.launch()
        return worker

    def _submit_and_kill_mid_listing(self, *more: str) -> None:
        words = "submit", self._source.url, self._dest.url, *self._options, "--time-limit", TIME_LIMIT, "--wait"
        submitter = Command("submitter", self._folder, *words, *more)
        self._cleanup.callback(submitter.kill)
        submitter.start()
        until(lambda: "waits" in submitter.log.read_text())
        lister = self._start_worker(1, FAULT_PAGE=1)
        until(lambda: self._column(select(schema.batches.c.id).where(schema.batches.c.photo_id.is_not(None))))
        assert not look().listed, "the listing ended before it could be interrupted"
        submitter.kill()
        lister.kill()
        for slots in (1, 2):
            self._start_worker(slots)
        until(lambda: look().listed)

    def _change_the_source(self) -> None:
        self._source.write(self._names[-3], self._with_other_pixels(self._names[-3]))
        for name in self._names[-2:]:
            self._source.delete(name)

    def _kill_a_child(self) -> None:
        def kill() -> bool:
            ours = {child.pid: child for worker in self._workers if worker.running for child in worker.descendants()}
            for pid in ours.keys() & self._column(select(schema.batches.c.pid)):
                with suppress(psutil.NoSuchProcess):
                    ours[pid].kill()
                    return True
            return False

        until(kill)

    def _freeze_a_worker(self) -> None:
        """It freezes just before it writes a photo, and wakes when another has finished that photo's replacement."""
        table, order = schema.photos.c, self._folder / "freeze"
        # Files are written while the next photo is computed, so a poison could end the process that is to freeze.
        until(lambda: all(self._column(select(table.finished_at).where(table.path.in_(POISONS)))))
        assert look().pending, "the job ended before a worker could be frozen"
        order.write_text(".jpg")
        running = [worker for worker in self._workers if worker.running]
        frozen = until(lambda: [w for w in running if psutil.Process(w.pid).status() == psutil.STATUS_STOPPED])[0]
        self._frozen, name, lost = frozen, order.with_suffix(".key").read_text(), len(frozen.events("lease lost"))
        self._source.write(name, self._with_other_pixels(name))
        (self._folder / "hurry").touch()
        until(lambda: self._column(select(table.finished_at).where(table.path == name))[0])
        frozen.signal_group(signal.SIGCONT)
        until(lambda: len(frozen.events("lease lost")) > lost)

    def _note_untouched(self) -> None:
        table = schema.photos.c
        untouched = select(table.path).where(table.state == "pending", table.attempts == 0)
        self._untouched_by_kills = set(self._column(untouched)) - POISONS.keys()

    def _check_untouched(self) -> None:
        table = schema.photos.c
        charged = select(table.path).where(table.attempts > case((table.finished_at.is_(None), 0), else_=1))
        spent = self._untouched_by_kills.intersection(self._column(charged))
        assert not spent, f"an outage spent an attempt: {spent}"

    def _take_down(self, server: Server) -> None:
        server.kill()
        time.sleep(self._outage)
        server.start()

    def _await_progress(self) -> None:
        """Wait until more has been done than was in hand, and insist that there is still work for the next fault."""
        before = until(look).pending
        assert until(lambda: now if (now := look()).pending <= max(before - 4, 0) else None, pause=0.3).pending

    def _verify(self) -> dict[str, Any]:
        rows = results(1)
        assert sorted(row["path"] for row in rows) == self._names, "not exactly one result per photo"
        states = Counter(row["state"] for row in rows)
        assert states == +Counter(look().counts), "status and results disagree"
        assert {row["path"] for row in rows if row["state"] == "failed"} == POISONS.keys()
        assert [row["path"] for row in rows if row["state"] == "gone"] == self._names[-2:]
        assert all(row["attempts"] == 3 for row in rows if row["path"] in POISONS)
        studied = {event["number"] for worker in self._workers for event in worker.events("window")}
        assert not (self._folder / "window").exists(), "no process died on a window"
        assert studied <= set(range(WINDOWS)) and WINDOWS // 2 in studied, f"the windows were no tasks: {studied}"
        assert [row["state"] for row in rows if row["path"] == MOSAIC] == ["done"]
        written = _contents(self._dest)
        assert written == _contents(self._undisturbed()), "the outputs differ from those of `unshade run`"
        assert len(written) == len(self._names) - len(POISONS) - 2
        assert not _contents(open_store(settings.scratch_url())), "intermediates were left behind"
        return {"photos": len(rows), **states, "equal to run's": len(written)}

    def _undisturbed(self) -> Store:
        others = [word for poison in POISONS for word in ("--exclude", poison)]
        ledger = {"UNSHADE_DATABASE_URL": f"sqlite:///{self._folder}/ledger.sqlite"}
        unshade("run", self._source.url, self._folder / "undisturbed", *self._options, *others, env=ledger)
        return open_store(str(self._folder / "undisturbed"))

    def _with_other_pixels(self, name: str) -> bytes:
        image = np.asarray(cv2.imdecode(np.frombuffer(self._source.read(name)[0], np.uint8), cv2.IMREAD_COLOR))
        return cv2.imencode(".jpg", image[..., ::-1] // 10 * 9)[1].tobytes()

    def _column(self, query: Select[Any]) -> Sequence[Any]:
        with closing(Ledger(settings.database_url())) as ledger, ledger.read() as db:
            return db.scalars(query).all()


def _contents(store: Store) -> dict[str, str]:
    return {entry.key: store.digest(entry.key)[0] for page in store.pages() for entry in page.entries}
