"""The ledger's promises, in SQLite and in PostgreSQL."""

import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from types import SimpleNamespace

import psycopg
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from hypothesis import given, settings
from hypothesis import strategies as st
from sqlalchemy import text

from unshade_orchestrator.scheduling import reconciler, watchdog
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
    results,
    schema,
    tallies,
)
from unshade_storage.ledger.batches import Claim
from unshade_storage.ledger.columns import escape, unescape
from unshade_storage.ledger.lifecycle import Listed
from unshade_storage.ledger.outputs import Record

DONE = {"state": "done", "attempts": 1}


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


def offer(db, job, size, token="token", lease=60):
    [batch] = batches.offer(db, [(job, "fused", size)])
    return Claim(batch.id, token, lease)


def take(db, job, size, lease=60):
    """A claim, and the ids of its photos."""
    claim = offer(db, job, size, lease=lease)
    return claim, [photo.id for photo in batches.claim(db, claim, "worker", 1)[1]]


def announce(db, record):
    return outputs.announce(db, [(record, None)]) == [True]


def standing(db, job):
    now = progress.of(db, jobs.find(db, job))
    return +Counter(now.counts), now.pending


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
        batch = offer(db, new_job(db), 5).batch_id

    def claim(token):
        with ledger.write() as db:
            return batches.claim(db, Claim(batch, token, 60), "worker", 1) is not None

    with ThreadPoolExecutor(4) as threads:
        assert sum(threads.map(claim, "abcdefgh")) == 1


def test_batches_that_are_claimed_at_once_share_no_photo_and_count_each(ledger):
    with ledger.write() as db:
        job = new_job(db, count=200)
        claims = [offer(db, job, 7) for _ in range(32)]

    def work(claim):
        with ledger.write() as db:
            _, photos = batches.claim(db, claim, "worker", 1) or (None, [])
        with ledger.write() as db:
            batches.close(db, claim.batch_id, claim.token, {photo.id: DONE for photo in photos})
        return [photo.path for photo in photos]

    with ThreadPoolExecutor(4) as threads:
        taken = list(threads.map(work, claims))
    assert max(map(len, taken)) == 7
    assert sorted(path for paths in taken for path in paths) == sorted(f"{number}.jpg" for number in range(200))
    with ledger.write() as db:
        assert standing(db, job) == ({"done": 200}, 0)
        tallies.fold(db, None)
        assert (standing(db, job), jobs.find(db, job).counts) == (({"done": 200}, 0), {"done": 200})


def test_a_worker_waits_for_no_lock_on_its_job_or_on_other_photos(database_url):
    with closing(Ledger(database_url)) as ledger:
        with ledger.write() as db:
            job = new_job(db)
            slow, quick = offer(db, job, 3), offer(db, job, 3)
        with ledger.write() as holding, ledger.write() as db:
            jobs.find(holding, job, lock=True)
            batches.claim(holding, slow, "worker", 1)
            db.execute(text("SET LOCAL lock_timeout = '1ms'"))
            _, photos = batches.claim(db, quick, "worker", 2)
            assert [photo.path for photo in photos] == ["3.jpg", "4.jpg", "5.jpg"]
            assert batches.close(db, quick.batch_id, quick.token, {photo.id: DONE for photo in photos})


def test_behind_pgbouncer_nothing_is_kept_in_a_session(database_url, pgbouncer):
    url = pgbouncer.url_for(database_url)
    with closing(Ledger(url)) as ledger, closing(Ledger(url)) as other:
        with ledger.write() as db:
            job = new_job(db, count=40)
        sessions = set()
        for _ in range(20):  # a driver prepares what it has run five times
            with ledger.write() as db, other.read() as meanwhile:
                assert db.scalar(text("SHOW idle_in_transaction_session_timeout")) == "10s"
                assert meanwhile.scalar(text("SHOW transaction_isolation")) == "repeatable read"
                claim, ids = take(db, job, 2)
                batches.close(db, claim.batch_id, claim.token, dict.fromkeys(ids, DONE))
                sessions.add(db.scalar(text("SELECT pg_backend_pid()")))
            with ledger.read() as db:
                done = list(results.rows(db, job, ["done"]))
                sessions.add(db.scalar(text("SELECT pg_backend_pid()")))
    assert (len(done), len(sessions) > 1) == (40, True)
    with psycopg.connect(url) as stranger:
        assert stranger.execute("SHOW idle_in_transaction_session_timeout").fetchone() == ("0",)


def test_a_transaction_whose_answer_was_lost_may_be_made_again(db):
    job = new_job(db, count=5)
    claim, ids = take(db, job, 3)
    assert [photo.id for photo in batches.claim(db, claim, "worker", 1)[1]] == ids
    for _ in range(2):
        batches.step(db, claim, ids[1], {ids[0]: DONE})
    assert [batches.close(db, claim.batch_id, claim.token, {ids[1]: DONE}) for _ in range(2)] == [True, False]
    assert standing(db, job) == ({"done": 2}, 3)
    assert len(take(db, job, 5)[1]) == 3


def test_a_death_blames_one_photo_keeps_the_results_and_voids_the_token(db):
    job = new_job(db, count=3)
    claim, (done, _, culprit) = take(db, job, 3)
    batches.step(db, claim, culprit, {done: DONE})
    assert standing(db, job) == ({"done": 1}, 2)
    assert not batches.close(db, claim.batch_id, "another token")
    assert batches.close(db, claim.batch_id, "token", death="it died")

    assert standing(db, job) == ({"done": 1}, 2)
    again = batches.photos_of(db, take(db, job, 3)[0].batch_id)
    assert [(photo.attempts, photo.error) for photo in again] == [(0, None), (1, "it died")]
    with pytest.raises(LeaseLostError):
        batches.step(db, claim, None)


def test_a_death_in_a_stretch_is_paid_for_only_by_the_suspect_that_kills_again(db):
    job = new_job(db, count=4)
    for named, alone in ((1, False), (2, True)):
        claim, ids = take(db, job, 4)
        batches.step(db, claim, ids[named], alone=alone)
        batches.close(db, claim.batch_id, claim.token, death="it died")
    again = batches.photos_of(db, take(db, job, 4)[0].batch_id)
    assert [(photo.attempts, photo.suspect) for photo in again] == [(0, None), (0, True), (2, True), (0, True)]


def test_a_failure_may_be_retried_before_it_is_folded_in(db):
    job = new_job(db, count=1)
    claim, [photo] = take(db, job, 1)
    batches.close(db, claim.batch_id, claim.token, {photo: {"state": "failed"}})
    assert jobs.restart(db, jobs.find(db, job), schema.State.FAILED) == 1
    tallies.fold(db, None)
    assert (standing(db, job), jobs.find(db, job).counts) == (({}, 1), {})


def test_results_keep_any_text_and_their_types(db):
    job = new_job(db, count=1)
    claim, [photo] = take(db, job, 1)
    odd = "nul\0 caf\udce9 写真 \"'\\"
    columns = DONE | {"error": odd, "notes": [odd], "output": "007", "confidence": 1e-05, "ratio": None}
    columns |= {"replaced": True, "timings": {"decode": 0.25}, "source_version": "12"}
    batches.step(db, claim, None, {photo: columns})
    [row] = results.rows(db, job)
    assert {name: row[name] for name in columns} == columns
    assert progress.of(db, jobs.find(db, job)).stage_seconds == {"decode": 0.25}


def test_no_more_is_offered_than_there_is(db):
    job = new_job(db, count=3)
    first, *others = dispatch(db, Window([(["fused"], 10)]), None)
    assert (len(others), dispatch(db, Window([(["fused"], 10)]), None)) == (2, [])
    claim = Claim(first.batch, "token", 60)
    batches.claim(db, claim, "worker", 1)
    batches.close(db, claim.batch_id, claim.token)
    assert [message.job for message in dispatch(db, Window([(["fused"], 10)]), None)] == [job]


def test_a_lister_that_lost_its_lease_adds_nothing(db):
    job = new_job(db, count=1, listed=False)
    assert lifecycle.take(db, "second", 60, None) is None
    lifecycle.renew(db, "lister", [job], -1)
    assert lifecycle.take(db, "second", 60, None).listing_token == "more"
    with pytest.raises(LeaseLostError):
        lifecycle.add_page(db, job, "lister", [Listed("twice.jpg", 1)], [], None)


def test_higher_priority_goes_first_and_ties_take_turns(db):
    first, second, urgent = new_job(db, "a"), new_job(db, "b"), new_job(db, "c", count=6, priority=5)
    order = [message.job for slots in (1, 2, 3, 6) for message in dispatch(db, Window([(["fused"], slots)]), None)]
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
    assert announce(db, mine)
    assert not announce(db, mine._replace(source_path="rival.png", sha256="bb"))
    assert announce(db, mine._replace(sha256="cc"))
    assert outputs.records(db, place, [name])[name].announced.split() == ["aa", "cc"]
    assert outputs.stamps(db, place, [name])[name].source_path == name


def test_of_two_sources_that_are_announced_together_the_first_gets_the_name(db):
    outputs.add_destination(db, "dest", False)
    old, first, second = (Record(1, "a.jpg", 1, "source", name, sha256=name) for name in ("a.tif", "a.png", "a.jpg"))
    assert announce(db, old)
    other = old._replace(path="b.jpg")
    assert outputs.announce(db, [(first, old), (second, old), (other, None), (second, None)]) == [
        True,
        False,
        True,
        False,
    ]
    assert outputs.records(db, 1, ["a.jpg"])["a.jpg"].announced.split() == ["a.tif", "a.png"]


def test_files_are_found_by_their_stem(db):
    outputs.add_destination(db, "dest", False)
    place = outputs.destination(db, "dest")
    for name in ("a/IMG_1.jpg", "a/IMG_1.ZIP", "a/IMG_10.jpg", "a/IMG_1.jpg.png", "a/IMGX1.jpg"):
        announce(db, Record(place, name, 1, "source", name))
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
        batch = take(db, new_job(db), 5, lease=-1)[0].batch_id
    ticker = reconciler.Reconciler(ledger, send=None)

    def held_after(seconds):
        clock.now += seconds
        time.sleep(0.005)  # the database's own clock must move on for the next tick
        ticker.tick()
        with ledger.read() as db:
            return bool(batches.photos_of(db, batch))

    assert [held_after(seconds) for seconds in (60, 9, 9, 9)] == [True, True, True, False]


@pytest.mark.parametrize(
    ("away", "goes_on", "is_ended"),
    [(90, False, True), (90, True, False), (1, False, False)],
    ids=["it hangs", "it takes another batch", "its batch had ended in time"],
)
def test_a_process_that_lost_its_lease_is_still_held_to_the_time_limit(tmp_path, monkeypatch, away, goes_on, is_ended):
    clock = SimpleNamespace(now=0.0, monotonic=lambda: clock.now)
    monkeypatch.setattr(watchdog, "time", clock)
    with (
        closing(Ledger(f"sqlite:///{tmp_path}/new.sqlite")) as ledger,
        subprocess.Popen(["cat"], stdin=subprocess.PIPE) as process,
    ):
        guard = watchdog.Watchdog(ledger, "worker")

        def hold_a_batch():
            with ledger.write() as db:
                batches.claim(db, claim := offer(db, job, 1), "worker", process.pid)
            guard.tend()
            with ledger.write() as db:
                batches.close(db, claim.batch_id, claim.token)

        with ledger.write() as db:
            jobs.change(db, job := new_job(db, count=2), spec={"time_limit": 30})
        hold_a_batch()
        clock.now += away
        guard.tend()
        if goes_on:
            hold_a_batch()
        for seconds in (1, 60):
            assert process.poll() is None
            clock.now += seconds
            guard.tend()
    assert bool(process.returncode) == is_ended
