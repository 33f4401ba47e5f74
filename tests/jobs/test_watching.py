"""`--watch`."""

import json
import signal
from contextlib import closing

import pytest

from tests.support import photos
from tests.support.commands import in_process, until
from unshade_orchestrator.jobs import watch as watching
from unshade_orchestrator.jobs.arrivals import Arrivals
from unshade_orchestrator.jobs.request import Request
from unshade_storage.ledger import Ledger
from unshade_storage.objects import open_store
from unshade_worker import settings


def listed_jobs():
    return json.loads(in_process("jobs", "--json").stdout)[::-1]


def ended(count):
    return until(lambda: jobs if len(jobs := [job for job in listed_jobs() if job["finished_at"]]) >= count else None)


@pytest.fixture
def look(album):
    """Each call looks once, and returns the paths of the jobs that this gives. None of them is carried out."""
    with closing(Ledger(settings.database_url())) as ledger, closing(Arrivals()) as arrivals:
        request = Request(sources=(str(album.source),), dest=str(album.dest), masks=str(album.masks), watch=True)
        watch = watching.Watch(ledger, request, arrivals)
        yield lambda: [order.paths for order in watch.look()]


def test_a_file_is_taken_once_when_it_has_stopped_changing(album, look):
    album.add("caf\udce9.jpg", "growing.jpg")
    album.put(album.source / "notes.txt", b"no photo")
    assert look() == []
    album.add("growing.jpg")
    assert [look(), look(), look()] == [[["caf\udce9.jpg"]], [["growing.jpg"]], []]
    album.put(album.masks / "growing.jpg.png", album.blank_mask())
    assert [look(), look(), look()] == [[], [["growing.jpg"]], []]


def test_a_stalled_writer_and_a_growing_world_file_hold_their_photos_back(album, look):
    album.add("map.tif", "reading.jpg")
    with (album.source / "stalled.jpg").open("wb"), (album.source / "reading.jpg").open("rb"):
        look()
        album.put(album.source / "map.tfw", b"1")
        assert [look(), look(), look()] == [[["reading.jpg"]], [["map.tif"]], []]
    assert look() == [["stalled.jpg"]]


def test_a_large_backlog_becomes_several_jobs(album, look, monkeypatch):
    monkeypatch.setattr(watching.listing, "PAGE", 2)
    monkeypatch.setattr(watching, "LARGEST_JOB", 4)
    album.add_many(6)
    assert [len(paths) for _ in range(3) for paths in look()] == [4, 2]


def test_run_keeps_taking_photos_through_a_lost_folder(album, background):
    album.add("a.jpg", "taken away.jpg")
    album.put(album.source / "bad.jpg", b"no JPEG")
    command = background("run", *album.words(), "--watch", "--watch-every", 0.2)
    assert [(job["done"], job["failed"]) for job in ended(1)] == [(2, 1)]
    (album.dest / "taken away.jpg").unlink()
    album.source.rename(album.root / "unmounted")
    until(lambda: "Will try again" in command.log.read_text())
    (album.root / "unmounted").rename(album.source)
    before = album.files()["a.jpg"]
    album.edit("a.jpg")
    assert [(job["total"], job["done"]) for job in ended(2)] == [(3, 2), (1, 1)]
    assert album.files().keys() == {"a.jpg"}
    assert album.files()["a.jpg"] != before
    assert "SOURCE" in in_process("report", "--output", album.source / "report.html", code=2).stderr
    command.signal_group(signal.SIGTERM)
    assert command.wait() == 130


def test_submit_watches_an_empty_prefix_until_a_job_is_cancelled(album, cluster_env, bucket, background):
    album.add("a.jpg", "b.jpg")
    words = f"{bucket}/raw", f"{bucket}/clean", *album.words()[2:]
    command, worker = background("submit", *words, "--watch", "--watch-every", 0.2), background("worker")
    until(lambda: "Watching" in command.log.read_text())
    open_store(f"{bucket}/raw").write("a.jpg", photos.drawn(1)[0])
    assert ended(1)[0]["done"] == 1
    worker.kill()
    open_store(f"{bucket}/raw").write("b.jpg", photos.drawn(2)[0])
    until(lambda: len(listed_jobs()) == 2)
    in_process("cancel", 2)
    assert command.wait() == 1


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("source dest --watch --sample 3", "does not go with --sample"),
        ("source dest --watch-every 3", "needs --watch"),
        ("source/a.jpg dest --watch", "takes one folder"),
        ("misspelt dest --watch", "does not exist"),
    ],
)
def test_what_cannot_be_watched_is_refused(album, monkeypatch, words, message):
    album.add("a.jpg")
    monkeypatch.chdir(album.root)
    assert message in in_process("run", *words.split(), code=2).stderr
