"""What a process does with its batch: how often it commits, and how it waits for memory."""

import io
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, nullcontext
from threading import Event

import numpy as np
import pillow_heif
import pytest
import tifffile
from PIL import Image
from sqlalchemy import event, select, update

from tests.support.commands import look, unshade, until
from unshade import files
from unshade.output import OutputOptions
from unshade_orchestrator.jobs import control, preflight
from unshade_orchestrator.jobs.lifecycle import Lifecycle
from unshade_orchestrator.jobs.request import Request
from unshade_orchestrator.runners import capacity
from unshade_storage.ledger import Ledger, batches, schema, workers
from unshade_storage.objects import open_store
from unshade_worker import batch, photo_task, settings
from unshade_worker.batch import Processor


@pytest.fixture
def ledger():
    with closing(Ledger(settings.database_url())) as ledger:
        yield ledger


def offered(album, ledger, *sizes):
    """The batches of a job over the album."""
    terms = {"recipe": str(album.recipe), "masks": str(album.masks)}
    request = Request(sources=(str(album.source),), dest=str(album.dest), **terms)
    job = control.start(ledger, preflight.prepare(request, ledger))
    Lifecycle(ledger, None).step()
    with ledger.write() as db:
        return [each.id for each in batches.offer(db, [(job.id, settings.FUSED, size) for size in sizes])]


def column(ledger, query):
    with ledger.read() as db:
        return db.scalars(query).all()


@pytest.mark.parametrize(("suspects", "commits"), [([], 5), ([5], 7)])
def test_a_batch_takes_five_commits_but_a_suspect_goes_alone(album, ledger, monkeypatch, suspects, commits):
    album.add_many(12)
    [offer] = offered(album, ledger, 12)
    with ledger.write() as db:
        db.execute(update(schema.photos).where(schema.photos.c.id.in_(suspects)).values(suspect=True))
    made, alone, render = [], [], files.render

    def watched_render(*arguments, **options):
        alone.extend(column(ledger, select(schema.batches.c.photo_id).where(schema.batches.c.alone)))
        return render(*arguments, **options)

    monkeypatch.setattr(files, "render", watched_render)
    monkeypatch.setattr(batch.compiling, "watched", lambda tell: nullcontext())
    monkeypatch.setattr(batch, "SHORT_WAIT", 600)
    monkeypatch.setattr(batches, "LONGEST_BATCH", 600)
    event.listen(ledger.engine, "commit", made.append)
    assert Processor(ledger, "worker", stretches=True).process(offer) == 12
    assert (len(made), alone, look().counts["done"], len(album.photos())) == (commits, suspects, 12, 12)


def test_a_photo_in_a_bucket_takes_four_requests_and_none_asks_leave(album, ledger, bucket, quirks):
    album.add("a.jpg")
    open_store(bucket).write("raw/a.jpg", (album.source / "a.jpg").read_bytes())
    album.source, album.dest, seen = f"{bucket}/raw", f"{bucket}/clean", []
    [offer] = offered(album, ledger, 1)
    quirks.append(lambda request: seen.append((request.command, request.path, request.headers["Expect"])))
    assert Processor(ledger, "worker").process(offer) == 1
    made = sorted((verb, path.split("/", 2)[2], asks) for verb, path, asks in seen if "a.jpg" in path)
    wanted = ("GET", "raw/a.jpg"), ("GET", "raw/a.jpg?tagging"), ("HEAD", "clean/a.jpg"), ("PUT", "clean/a.jpg")
    assert made == [(*each, None) for each in wanted]


@pytest.mark.parametrize("known_by", ["header", "file size"])
@pytest.mark.parametrize(("spare", "at_once"), [(0, 1), (250 << 20, 2), (300 << 20, 3)])
def test_large_photos_run_together_only_as_far_as_memory_allows(album, ledger, monkeypatch, known_by, spare, at_once):
    album.add_many(3)
    offers = offered(album, ledger, 1, 1, 1)
    with ledger.write() as db:
        workers.report(db, "worker", 3, [settings.FUSED], 60, spare)
        if known_by == "file size":
            db.execute(update(schema.photos).values(size=(100 << 20) // photo_task.MEMORY_A_FILE_BYTE))
    monkeypatch.setattr(photo_task, "READ_UNSEEN", 1 << 20)
    monkeypatch.setattr(files, "predict_memory", lambda *_: (100 << 20) * (known_by == "header"))
    started, go_on, render = [], Event(), files.render

    def held_render(*arguments, **options):
        started.append(True)
        go_on.wait()
        return render(*arguments, **options)

    def off_the_clock():
        table = schema.batches.c
        return len(column(ledger, select(table.id).where(table.memory.is_not(None), table.photo_id.is_(None))))

    monkeypatch.setattr(files, "render", held_render)
    with ThreadPoolExecutor(3) as threads:
        recorded = threads.map(Processor(ledger, "worker").process, offers)
        try:
            until(lambda: (len(started), off_the_clock()) == (at_once, 3 - at_once), 60, 0.02)
        finally:
            go_on.set()
        assert list(recorded) == [1, 1, 1]
    assert look().counts["done"] == 3


def test_the_header_tells_the_memory_by_size_depth_and_format():
    pillow_heif.register_heif_opener()

    def predicted(kind, side=256, **options):
        file = io.BytesIO()
        if kind.startswith("uint"):
            tifffile.imwrite(file, np.zeros((side, side, 3), kind), compression="zlib")
        else:
            Image.new("RGB", (side, side)).save(file, kind)
        return files.predict_memory(file.getvalue(), OutputOptions(**options)) / (3 * 256**2)

    assert all(1 < predicted(kind) < 15 for kind in ("JPEG", "PNG", "WEBP", "AVIF", "HEIF", "BMP", "PPM", "PDF"))
    assert predicted("JPEG", 512) == pytest.approx(4 * predicted("JPEG"), 0.05)
    assert predicted("uint16") == pytest.approx(2 * predicted("uint8"), 0.05)
    assert predicted("HEIF") > predicted("JPEG", format="png") > predicted("JPEG")
    assert predicted("JPEG", max_megapixels=0.01) == files.predict_memory(b"no photo", OutputOptions()) == 0


def test_the_user_may_say_how_much_memory_there_is(album, monkeypatch):
    monkeypatch.setattr("os.sched_getaffinity", lambda pid: range(16), raising=False)
    monkeypatch.setattr(capacity, "_cpu_quota", lambda group: None)
    monkeypatch.setenv("UNSHADE_MEMORY_MB", "2048")
    assert capacity.default_workers() == 3
    assert capacity.spare_memory(3) == (2048 << 20) - 3 * capacity.MEMORY_PER_PROCESS
    assert "UNSHADE_MEMORY_MB" in unshade("run", *album.words(), env={"UNSHADE_MEMORY_MB": "8G"}, code=2).stderr
