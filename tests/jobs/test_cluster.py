"""`submit` and `worker`, on real Redis, PostgreSQL and S3."""

import json
import signal
import time
from urllib.parse import urlsplit

import pytest

from tests.support.commands import finished, look, unshade, until, with_faults
from unshade_orchestrator.jobs import reservation
from unshade_storage.objects import open_store


@pytest.fixture(autouse=True)
def cluster(private_ledger, cluster_env):
    return cluster_env


def test_a_job_waits_for_a_worker_and_submitting_again_does_only_what_is_missing(album, bucket, background, cluster):
    album.add("a.jpg", "sub/é b.jpg")
    first = unshade("submit", *album.words(f"{bucket}/clean"))
    assert "no worker is listening" in first.stderr
    assert album.submit(dest=f"{bucket}/clean") == int(first.stdout)
    assert "is running" in unshade("submit", *album.words(f"{bucket}/clean"), "--redo", code=2).stderr

    worker = background("worker")
    assert "2 done" in unshade("status", "--watch").stdout
    album.add("c.jpg")
    again = json.loads(unshade("submit", *album.words(f"{bucket}/clean"), "--wait", "--json").stdout)
    assert (again["done"], again["current"]) == (1, 2)
    album.run()
    clean = open_store(f"{bucket}/clean")
    assert {entry.key: clean.read(entry.key)[0] for entry in next(clean.pages()).entries} == album.files()

    worker.stop()
    assert sorted(event["path"] for event in worker.events("photo")) == ["a.jpg", "c.jpg", "sub/é b.jpg"]
    urls = cluster["UNSHADE_BROKER_URL"], cluster["UNSHADE_DATABASE_URL"]
    for secret in (*(urlsplit(url).password for url in urls), cluster["AWS_SECRET_ACCESS_KEY"]):
        assert secret not in worker.log.read_text()


def test_a_bucket_that_another_ledger_writes_to_is_refused_or_pauses_the_job(album, bucket, background):
    album.add("a.jpg")
    clean, laptop = f"{bucket}/clean", {"UNSHADE_DATABASE_URL": f"sqlite:///{album.root}/laptop.sqlite"}
    job = album.submit(dest=clean)
    assert "another ledger" in unshade("run", *album.words(clean), env=laptop, code=2).stderr

    store, taken_over = open_store(clean), {"job": 7, "host": "laptop", "until": time.time() + 3600}
    store.write(reservation.NAME, json.dumps(taken_over).encode())
    background("worker")
    until(lambda: look(job).state == "paused")
    assert "on laptop" in look(job).reason
    store.write(reservation.NAME, json.dumps(taken_over | {"until": 1}).encode())
    unshade("resume", job)
    assert finished(job).counts["done"] == 1
    until(lambda: store.stat(reservation.NAME) is None)


def test_only_takes_its_list_from_s3_and_postgresql_takes_undecodable_names(album, bucket, background):
    album.add("caf\udce9.jpg", "not asked for.jpg")
    open_store(bucket).write("today.txt", b"caf\xe9.jpg\r\n")
    background("worker")
    album.submit("--only", f"{bucket}/today.txt", "--wait")
    assert set(album.files()) == set(album.results()) == {"caf\udce9.jpg"}
    assert finished(album.submit()).counts["current"] == 1


def test_stages_pass_between_workers_that_serve_one_queue_each(album, background, cluster):
    album.add("kept.jpg", "replaced.jpg")
    background("worker", "--queues", "matte")
    job = album.submit("--staged")
    until(lambda: look(job).queues == {"matte": 0, "relight": 2})
    assert "--queues relight" in unshade("status").stdout
    scratch = open_store(cluster["UNSHADE_SCRATCH_URL"])
    assert len(next(scratch.pages()).entries) == 2

    album.add("replaced.jpg")
    background("worker", "--queues", "relight")
    assert finished(job).counts["done"] == 2
    assert not next(scratch.pages()).entries
    album.run(dest=album.root / "fused")
    assert album.files() == album.files(album.root / "fused")


def test_a_worker_of_another_version_leaves_the_job_to_one_that_fits(album, background):
    album.add_many(6)
    misfit = background("worker", env=with_faults(FAULT_VERSION="0.0.1"))
    job = album.submit()
    assert "0.0.1" in until(lambda: look(job).reason)
    background("worker")
    assert finished(job).counts["done"] == 6
    assert not misfit.events("photo")


def test_a_job_waits_for_its_model_or_its_folder_and_loses_no_photo(album, background):
    from unshade import Recipe, models

    album.add("a.jpg")
    model, weights = album.root / "mine.npz", models.locate(Recipe.preset("guo").detect).read_bytes()
    model.write_bytes(weights)
    job = int(unshade("submit", album.source, album.dest, "--preset", "guo", "--model", model).stdout)
    model.write_bytes(b"another model")
    background("worker")
    until(lambda: "detect model" in str(look(job).reason))
    album.source.rename(album.root / "unmounted")
    model.write_bytes(weights)
    until(lambda: "does not exist" in str(look(job).reason))
    (album.root / "unmounted").rename(album.source)
    counts = finished(job).counts
    assert counts["done"] + counts["unchanged"] == 1


def test_a_job_whose_first_hundred_photos_fail_pauses_itself(album, background):
    album.add_many(130)
    album.masks.rename(album.root / "elsewhere")
    album.masks.mkdir()
    background("worker")
    assert "first 100 photos all failed" in unshade("submit", *album.words(), "--wait", code=1).stderr
    assert look().state == "paused"
    assert "mask is missing" in unshade("status").stdout

    album.masks.rmdir()
    (album.root / "elsewhere").rename(album.masks)
    unshade("retry")
    assert finished(1).counts["done"] == 130


def test_pause_resume_cancel_and_forget(album, background, cluster):
    album.add_many(100)
    background("worker", env=with_faults(FAULT_DELAY=0.2))
    job = album.submit("--staged")
    until(lambda: look(job).counts["done"])
    unshade("pause", job)
    until(lambda: not album.results(job, "--state", "active"))
    done = look(job).counts["done"]
    assert len(album.photos()) == done
    assert "cancel" in unshade("forget", job, code=2).stderr
    unshade("resume", job)
    until(lambda: look(job).counts["done"] > done)
    unshade("cancel", job)
    until(lambda: not album.results(job, "--state", "active"))
    until(lambda: not next(open_store(cluster["UNSHADE_SCRATCH_URL"]).pages()).entries)
    unshade("forget", job)
    assert album.run("--dry-run")["current"] == len(album.photos())


@pytest.mark.parametrize("whole_group", [False, True])
def test_sigterm_drains_a_worker_without_spending_an_attempt(album, background, whole_group):
    album.add_many(100)
    worker = background("worker", slots=2, env=with_faults(FAULT_DELAY=0.5))
    job = album.submit()
    until(lambda: look(job).counts["done"])
    worker.signal_group(signal.SIGTERM) if whole_group else worker.process.terminate()
    assert worker.wait() == 0
    rows = album.results(job).values()
    assert {(row["state"] == "done", row["attempts"]) for row in rows} == {(True, 1), (False, 0)}
    assert len(album.photos()) == look(job).counts["done"]
    assert look(job).workers == 0


@pytest.mark.parametrize(
    ("settings", "words", "code", "message"),
    [
        ({"UNSHADE_DATABASE_URL": "sqlite:///ledger.sqlite"}, "source dest", 2, "needs PostgreSQL"),
        ({"UNSHADE_BROKER_URL": ""}, "source dest", 2, "UNSHADE_BROKER_URL"),
        ({"UNSHADE_SCRATCH_URL": ""}, "source dest --staged", 2, "UNSHADE_SCRATCH_URL"),
        ({}, "source s3://no-such-bucket/clean", 2, "no-such-bucket does not exist"),
    ],
)
def test_submit_checks_first(album, settings, words, code, message):
    assert message in unshade("submit", *words.split(), env=settings, cwd=album.root, code=code).stderr
    assert "no jobs" in unshade("status", code=2).stderr


@pytest.mark.parametrize("name", ["redis_server", "postgres_server"])
def test_a_stopped_server_is_named_without_its_password(album, request, name):
    server = request.getfixturevalue(name)
    server.stop()
    error = unshade("submit", *album.words(), code=3).stderr
    assert str(server.port) in error
    assert server.password not in error
