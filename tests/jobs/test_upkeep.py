"""`unshade jobs` and `prune`, backups, and a damaged ledger."""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest

from tests.support.commands import in_process, unshade
from unshade_orchestrator.jobs import control, preflight
from unshade_orchestrator.jobs.request import Request
from unshade_storage.ledger import Ledger, inventory, jobs, outputs, reviews
from unshade_storage.objects import open_store
from unshade_worker import settings


def prune(*words):
    return json.loads(in_process("prune", "--json", *words).stdout)


def recorded(dest):
    with closing(Ledger(settings.database_url())) as ledger, ledger.read() as db:
        return {record.path for record in inventory.page(db, outputs.destination(db, str(dest)))}


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_prune_frees_only_what_is_surely_stale_and_deletes_no_file(album, request, monkeypatch, database):
    if database == "postgresql":
        monkeypatch.setenv("UNSHADE_DATABASE_URL", request.getfixturevalue("database_url"))
    album.add("kept.jpg", "deleted \udce9.jpg", "drawn on.jpg", "sub/orphan\n.jpg")
    album.run()
    in_process("run", *album.words())
    with closing(Ledger(settings.database_url())) as ledger, ledger.write() as db:
        jobs.change(db, 1, finished_at=1)
        reviews.save(db, reviews.Review(outputs.destination(db, str(album.dest)), "drawn on.jpg", "drawn on.jpg", ""))
    for file in (album.dest / "deleted \udce9.jpg", album.dest / "drawn on.jpg", album.source / "sub/orphan\n.jpg"):
        file.unlink()
    files = album.files(), album.files(album.source)

    expected = {"jobs": [1], "records": 1, "orphans": [f"{album.dest}/sub/orphan\n.jpg"], "unchecked": {}}
    assert prune("--dry-run") == {"dry_run": True} | expected
    assert prune() == {"dry_run": False} | expected
    assert recorded(album.dest) == {"kept.jpg", "drawn on.jpg", "sub/orphan\n.jpg"}
    assert [job["job"] for job in json.loads(in_process("jobs", "--json").stdout)] == [2]
    assert in_process("prune", album.dest).stdout == f"{album.dest}/sub/orphan\\n.jpg\n"
    assert (album.files(), album.files(album.source)) == files

    for folder in (album.source, album.dest):
        folder.rename(album.root / f"unmounted {folder.name}")
        folder.mkdir()
        found = prune()
        assert (found["records"], found["orphans"], list(found["unchecked"])) == (0, [], [str(folder)])
    assert prune("--missing", "--older-than", 0) | {"dry_run": None} == {
        "dry_run": None,
        "jobs": [2],
        "records": 3,
        "orphans": [],
        "unchecked": {},
    }
    assert "never a DEST" in in_process("prune", album.source, code=2).stderr


def test_prune_in_a_bucket_leaves_the_records_of_an_open_job(album, bucket):
    album.add("a.jpg", "b.jpg")
    album.run(dest=(dest := f"{bucket}/clean"))
    for name in ("a.jpg", "b.jpg"):
        open_store(dest).delete(name)
    with closing(Ledger(settings.database_url())) as ledger:
        control.start(ledger, preflight.prepare(Request(sources=(str(album.source),), dest=dest), ledger))
    found = prune("--older-than", 0)
    assert (found["jobs"], found["records"], found["unchecked"]) == ([1], 0, {dest: "job 2 is open on it"})
    in_process("cancel", 2)
    assert prune()["records"] == 2


def test_jobs_lists_the_latest_and_every_open_one():
    assert (in_process("jobs").stdout, in_process("jobs", "--json").stdout) == ("There are no jobs yet.\n", "[]\n")
    with closing(Ledger(settings.database_url())) as ledger, ledger.write() as db:
        for number in range(1, 5):
            where = {"source": "raw\x1b[2J", "dest": f"clean {number}", "places": []}
            job = jobs.create(db, ["fused"], spec={}, version="", priority=0, **where)
            if number > 1:
                jobs.end(db, job.id, "cancelled")
    lines = in_process("jobs", "--limit", 2).stdout.splitlines()
    assert [line.split()[:2] for line in lines[1:]] == [["4", "cancelled"], ["3", "cancelled"], ["1", "waiting"]]
    assert lines[1].split()[-3:] == ["raw\\x1b[2J", "clean", "4"]
    listed = json.loads(in_process("jobs", "--all", "--json").stdout)
    assert [(job["job"], job["owner"], job["on_cluster"]) for job in listed][2] == (2, jobs.user(), True)


def test_a_damaged_ledger_gets_advice_that_works(album):
    album.add("a.jpg", "fixed.jpg")
    album.run()
    album.run("--only", "-", "--strength", 0.5, input="fixed.jpg")
    ledger, backup = album.root / "ledger.sqlite", album.root / "backup.sqlite"
    with closing(sqlite3.connect(ledger)) as db:
        db.execute("VACUUM INTO ?", [str(backup)])
        [(size,)] = db.execute("PRAGMA page_size")
        [(page,)] = db.execute("SELECT rootpage FROM sqlite_master WHERE name = 'outputs'")
    for offset in (size * (page - 1), 0):
        with ledger.open("r+b") as file:
            file.seek(offset)
            file.write(b"\xff" * size)
        for said in (in_process("run", *album.words(), code=2).stderr, in_process("doctor", code=2).stdout):
            assert f"the ledger {ledger} is damaged" in said
            assert "server" not in said

    for file in list(album.root.glob("ledger.sqlite*")):
        file.rename(file.with_name(f"damaged-{file.name}"))
    without_backup = json.loads(unshade("run", *album.words(), "--json").stdout)
    assert (without_backup["done"], without_backup["conflict"]) == (1, 1)
    shutil.copy(backup, ledger)
    assert json.loads(in_process("run", *album.words(), "--json").stdout)["current"] == 2
