"""A project that is moved or copied keeps its outputs, fixes and reviews."""

import json
import shutil
from contextlib import closing

import pytest

from tests.support.commands import in_process
from unshade_orchestrator.jobs import control, preflight
from unshade_orchestrator.jobs.request import Request
from unshade_storage.ledger import Ledger, jobs, outputs, reviews
from unshade_storage.objects import FolderStore
from unshade_worker import settings


@pytest.fixture
def ledger():
    with closing(Ledger(settings.database_url())) as ledger:
        yield ledger


def relocate(album, name, how=shutil.move):
    (album.root / name).mkdir(exist_ok=True)
    for part in ("source", "masks", "dest"):
        setattr(album, part, how(getattr(album, part), album.root / name / part))


def forecast(album):
    found = json.loads(in_process("run", *album.words(), "--dry-run", "--json").stdout)
    return found["current"], found["total"]


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_a_moved_project_keeps_its_fixes_reviews_and_jobs(album, request, monkeypatch, database):
    if database == "postgresql":
        monkeypatch.setenv("UNSHADE_DATABASE_URL", request.getfixturevalue("database_url"))
    album.add("fixed.jpg", "caf\udce9.jpg", "sub/edited.jpg", "retouched.jpg")
    album.run("--strength", 0.8)
    album.run("--only", "-", "--strength", 0.5, input="fixed.jpg")
    with closing(Ledger(settings.database_url())) as ledger:
        with ledger.write() as db:
            drawn = reviews.Review(outputs.destination(db, str(album.dest)), "fixed.jpg", "fixed.jpg", "", [{"a": 1}])
            reviews.save(db, drawn)
        relocate(album, "archive")
        assert forecast(album) == (1, 4)
        album.edit("sub/edited.jpg")
        (album.dest / "retouched.jpg").write_bytes(b"my own work")
        before = album.files()

        album.run()
        states = {path: row["state"] for path, row in album.results().items()}
        replaced = dict.fromkeys(["caf\udce9.jpg", "sub/edited.jpg"], "done")
        assert states == {"fixed.jpg": "current", "retouched.jpg": "conflict"} | replaced
        assert {name for name, data in album.files().items() if data != before[name]} == replaced.keys()
        with ledger.read() as db:
            place = outputs.destination(db, str(album.dest))
            assert reviews.of_outputs(db, place, ["fixed.jpg"])["fixed.jpg"].edits == drawn.edits
            assert outputs.records(db, place, ["fixed.jpg"])["fixed.jpg"].source == str(album.source)
            assert jobs.find(db, 1).spec["masks"] == str(album.masks)
    in_process("report", 1, "--output", album.root / "report.html")
    assert "data:image" in (album.root / "report.html").read_text()


def test_a_copy_without_dates_and_a_move_back_are_recognised(album, ledger, monkeypatch):
    album.add("Größe.JPG", "b.jpg")
    album.run("--only", "-", "--strength", 0.5, input="Größe.JPG\nb.jpg")
    first = album.source, album.masks, album.dest
    relocate(album, "copy", lambda old, new: shutil.copytree(old, new, copy_function=shutil.copyfile))
    assert album.run("--strength", 0.9)["replaced"] == 2
    album.source, album.masks, album.dest = first
    assert json.loads(in_process("run", *album.words(), "--strength", 0.5, "--json").stdout)["current"] == 2

    for name, ignores_case in (("laptop", True), (".", False)):
        relocate(album, name)
        monkeypatch.setattr(FolderStore, "ignores_case", lambda self, answer=ignores_case: answer)
        done = in_process("run", *album.words(), "--strength", 0.5, "--json")
        assert (json.loads(done.stdout)["current"], "was moved from" in done.stderr) == (2, True)


def test_a_folder_of_originals_is_not_taken_for_a_moved_dest(album, ledger):
    album.add("a.jpg")
    album.run("--strength", 0)
    shutil.rmtree(album.dest)
    backup = shutil.copytree(album.source, album.root / "backup")
    request = Request(sources=(str(album.source),), dest=str(backup))
    assert not preflight.prepare(request, ledger).moves


def test_a_move_waits_for_a_job_that_is_open_on_the_old_place(album, ledger):
    album.add("a.jpg")
    album.run()
    job = control.start(ledger, preflight.prepare(Request(sources=(str(album.source),), dest=str(album.dest)), ledger))
    relocate(album, "archive")
    assert f"unshade cancel {job.id}" in in_process("run", *album.words(), code=2).stderr
