"""The ledger's promises, in SQLite and in PostgreSQL."""

import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from types import SimpleNamespace

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from hypothesis import given, settings
from hypothesis import strategies as st
from sqlalchemy import text

from unshade_orchestrator.scheduling import reconciler
from unshade_orchestrator.scheduling.dispatch import Window, dispatch
from unshade_storage.ledger import (
    LeaseLostError,
    Ledger,
    LedgerError,
    batches,
    jobs,
    lifecycle,
    outputs,
    progress,
    schema,
)
from unshade_storage.ledger.batches import Claim
from unshade_storage.ledger.columns import escape, unescape
from unshade_storage.ledger.lifecycle import Listed
from unshade_storage.ledger.outputs import Record


@pytest.fixture(params=["sqlite", "postgresql"])
def url(request, tmp_path):
    return f"sqlite:///{tmp_path}/new.sqlite" if request.param == "sqlite" else request.getfixturevalue("database_url")


@pytest.fixture
def ledger(url):
    with closing(Ledger(url)) as ledger:
        yield ledger


@pytest.fixture
def db(ledger):
    with ledger.write() as db:
        yield db


def new_job(db, dest="dest", count=1000, priority=0, stages=("fused",), listed=True):
    columns = {"source": "source", "dest": dest, "places": [dest], "spec": {}, "version": "1", "priority": priority}
    job = jobs.create(db, stages, **columns)
    assert lifecycle.take(db, "lister", 60, None).id == job.id
    files = [Listed(f"{number}.jpg", 1) for number in range(count)]
    lifecycle.add_page(db, job.id, "lister", files, [], None if listed else "more")
    return job.id


def backlog(db):
    return db.scalar(text("SELECT photos FROM backlog"))


def test_the_migrations_make_the_schema_that_the_code_uses(db):
    assert compare_metadata(MigrationContext.configure(db), schema.metadata) == []


def test_many_processes_may_migrate_at_once(url, ledger):
    program = (
        "import sys, alembic.command, unshade_storage.ledger as l; print(); input(); l.Ledger(sys.argv[1]).migrate()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    processes = [subprocess.Popen([sys.executable, "-u", "-c", program, url], **pipes) for _ in range(4)]
    for process in processes:
        process.stdout.readline()
    for process in processes:
        process.stdin.write(b"\n")
    assert [(process.communicate(), process.returncode)[1] for process in processes] == [0] * 4
    with ledger.read() as db:
        assert backlog(db) == 0


def test_a_ledger_from_the_future_is_refused(url, ledger):
    with ledger.write() as db:
        db.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with closing(Ledger(url)) as older, pytest.raises(LedgerError, match="newer unshade"):
        older.migrate()


def test_of_many_claims_one_wins(ledger):
    with ledger.write() as db:
        batch = batches.form(db, new_job(db), "fused", 5)

    def claim(token):
        with ledger.write() as db:
            return batches.claim(db, Claim(batch, token, 60), "worker", 1) is not None

    with ThreadPoolExecutor(4) as threads:
        assert sum(threads.map(claim, "abcdefgh")) == 1


def test_a_death_blames_one_photo_keeps_the_results_and_voids_the_token(db):
    job = new_job(db, count=3)
    claim = Claim(batches.form(db, job, "fused", 3), "token", 60)
    batches.claim(db, claim, "worker", 1)
    done, _, culprit = batches.photos_of(db, claim.batch_id)
    batches.step(db, claim, culprit.id)
    batches.record(db, done.id, {"state": "done", "attempts": 1})
    before = progress.of(db, jobs.find(db, job))
    assert not batches.close(db, claim.batch_id, "another token")
    assert batches.close(db, claim.batch_id, "token", death="it died")

    after = progress.of(db, jobs.find(db, job))
    assert (before.counts, before.pending) == (after.counts, after.pending)
    assert (after.counts["done"], after.pending) == (1, 2)
    again = batches.photos_of(db, batches.form(db, job, "fused", 3))
    assert [(photo.attempts, photo.error) for photo in again] == [(0, None), (1, "it died")]
    with pytest.raises(LeaseLostError):
        batches.step(db, claim, None)


def test_a_lister_that_lost_its_lease_adds_nothing(db):
    job = new_job(db, count=1, listed=False)
    assert lifecycle.take(db, "second", 60, None) is None
    lifecycle.renew(db, "lister", [job], -1)
    assert lifecycle.take(db, "second", 60, None).listing_token == "more"
    with pytest.raises(LeaseLostError):
        lifecycle.add_page(db, job, "lister", [Listed("twice.jpg", 1)], [], None)


def test_higher_priority_goes_first_and_ties_take_turns(db):
    first, second, urgent = new_job(db, "a"), new_job(db, "b"), new_job(db, "c", count=2, priority=5)
    order = [message.job for _ in range(6) for message in dispatch(db, Window([(["fused"], 1)]), None)]
    assert order == [urgent, urgent, first, second, first, second]


def test_a_slot_that_serves_many_queues_gets_one_batch_and_starves_no_other_pool(db):
    new_job(db, "a"), new_job(db, "b", stages=("detect", "matte")), new_job(db, "c", stages=("relight",))
    window = Window([(["fused", "detect"], 2), (["relight"], 1)])
    assert sorted(message.queue for message in dispatch(db, window, None)) == ["detect", "fused", "relight"]


def test_the_backlog_counts_listing_but_not_paused_jobs(db):
    new_job(db, "listing", count=0, listed=False)
    assert backlog(db) == 1
    job = new_job(db, "listed", count=7)
    assert backlog(db) == 8
    jobs.pause(db, job)
    assert backlog(db) == 1


def test_a_destination_has_one_open_job(ledger):
    with ledger.write() as db:
        new_job(db, count=1)
    with pytest.raises(LedgerError, match="another job"), ledger.write() as db:
        new_job(db, count=1)


@pytest.mark.parametrize("name", ["plain.jpg", "caf\udce9.jpg", "nul\0.jpg", "\ufffd%41.jpg", "写真 \"'\\.jpg"])
def test_an_output_has_one_owner_under_any_name(db, name):
    outputs.add_destination(db, name, False)
    place = outputs.destination(db, name)
    mine = Record(place, name, 1, "source", name, sha256="aa")
    assert outputs.announce(db, mine, None)
    assert not outputs.announce(db, mine._replace(source_path="rival.png", sha256="bb"), None)
    assert outputs.announce(db, mine._replace(sha256="cc"), None)
    assert outputs.records(db, place, [name])[name].announced.split() == ["aa", "cc"]
    assert outputs.stamps(db, place, [name])[name].source_path == name


def test_files_are_found_by_their_stem(db):
    outputs.add_destination(db, "dest", False)
    place = outputs.destination(db, "dest")
    for name in ("a/IMG_1.jpg", "a/IMG_1.ZIP", "a/IMG_10.jpg", "a/IMG_1.jpg.png", "a/IMGX1.jpg"):
        outputs.announce(db, Record(place, name, 1, "source", name), None)
    assert {record.path for record in outputs.with_stem(db, place, "a/IMG_1")} == {"a/IMG_1.jpg", "a/IMG_1.ZIP"}
    assert [record.path for record in outputs.with_stem(db, place, "a/IMG_10.jpg")] == ["a/IMG_10.jpg"]


@settings(derandomize=True, deadline=None, database=None)
@given(st.text(st.one_of(st.characters(), st.sampled_from("\0\udce9\ufffd%"))))
def test_any_text_is_stored_as_valid_utf8_and_comes_back(name):
    assert b"\0" not in escape(name).encode()
    assert unescape(escape(name)) == name


def test_leases_that_ran_out_during_an_outage_may_first_be_renewed(ledger, monkeypatch):
    clock = SimpleNamespace(now=0.0, monotonic=lambda: clock.now)
    monkeypatch.setattr(reconciler, "time", clock)
    monkeypatch.setattr(reconciler, "TICK", 0)
    with ledger.write() as db:
        batch = batches.form(db, new_job(db), "fused", 5)
        batches.claim(db, Claim(batch, "token", -1), "worker", 1)
    ticker = reconciler.Reconciler(ledger, send=None)

    def held_after(seconds):
        clock.now += seconds
        time.sleep(0.005)  # the database's own clock must move on for the next tick
        ticker.tick()
        with ledger.read() as db:
            return bool(batches.photos_of(db, batch))

    assert [held_after(seconds) for seconds in (60, 9, 9, 9)] == [True, True, True, False]
