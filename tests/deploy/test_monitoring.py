"""Metrics, the webhook, and what `status` and `doctor` say of S3 as the workers see it."""

import json
import re
import socket
import urllib.request
from base64 import b64encode
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Event, Thread
from types import SimpleNamespace

import pytest
from prometheus_client.parser import text_string_to_metric_families

from deploy.service import HOST
from tests.support.commands import Command, Worker, in_process, until
from tests.support.finished_job import make_job
from unshade_orchestrator.jobs import health, webhook
from unshade_orchestrator.metrics import LedgerCollector
from unshade_storage.ledger import Ledger, batches, jobs, workers
from unshade_storage.ledger.columns import Now
from unshade_storage.ledger.schema import JobState
from unshade_storage.objects import open_store

ALERTS = Path(__file__).parents[2] / "deploy/prometheus/alerts.yaml"


@pytest.fixture(params=["sqlite", "postgresql"])
def ledger(request, tmp_path, monkeypatch):
    url = f"sqlite:///{tmp_path}/ledger" if request.param == "sqlite" else request.getfixturevalue("database_url")
    monkeypatch.setenv("UNSHADE_DATABASE_URL", url)
    with closing(Ledger(url)) as ledger:
        yield ledger


on_sqlite = pytest.mark.parametrize("ledger", ["sqlite"], indirect=True)


@pytest.fixture
def receiver(monkeypatch):
    """The webhook. It answers with its `statuses` first, and then with 204."""
    heard = SimpleNamespace(notices=[], statuses=[], requests=set())

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            heard.requests.add((self.path, self.headers["Authorization"]))
            heard.notices.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response_only(heard.statuses.pop(0) if heard.statuses else 204)
            self.send_header("Location", "/elsewhere")
            self.end_headers()

    with ThreadingHTTPServer((HOST, 0), Handler) as server:
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv(webhook.VARIABLE, f"http://me:hunter2%40@{HOST}:{server.server_port}/hunter2?key=hunter2")
        yield heard
        server.shutdown()


def new_job(ledger, source="raw", dest="clean", pending=0):
    with ledger.write() as db:
        spec = {"selection": {"named": False}, "time_limit": 300}
        job = jobs.create(db, ["fused"], source=source, dest=dest, places=[dest], spec=spec, version="", priority=0)
        jobs.tally(db, job, {}, {"fused": pending})
    return job


@on_sqlite
def test_the_metrics_are_served_on_loopback_and_are_those_of_the_alerts(ledger, tmp_path):
    done = make_job(ledger, tmp_path, 50, 64, gallery=0)
    running = new_job(ledger, pending=7)
    with ledger.write() as db:
        jobs.change(db, done.id, finished_at=Now())
        workers.report(db, "one", 3, ["fused"], 600)
        workers.note(db, "one", troubles={"s3://": "refused"})
    with Command("metrics", tmp_path, "metrics", "--port", 0) as server:
        url = until(lambda: re.search(rf"http://{HOST}:\d+/metrics", server.log.read_text()))[0]
        text = urllib.request.urlopen(url).read().decode()
    samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]
    found = {(sample.name.removeprefix("unshade_"), *sample.labels.values()): sample.value for sample in samples}
    expected = {
        ("ledger_up",): 1,
        ("photos", str(done.id), "done"): done.counts["done"],
        ("photos", str(running.id), "pending"): 7,
        ("stage_seconds", str(done.id), "decode"): pytest.approx(0.05),
        ("backlog_photos", "fused"): 7,
        ("jobs", "running"): 1,
        ("slots", "fused"): 3,
        ("slots", "matte"): 0,
        ("worker_troubled", "one"): 1,
    }
    assert {key: found[key] for key in expected} == expected
    assert set(re.findall(r"unshade_\w+", ALERTS.read_text())) <= {sample.name for sample in samples}
    assert str(tmp_path) not in text


def test_a_ledger_out_of_reach_is_a_metric_and_a_taken_port_an_error(tmp_path, monkeypatch):
    monkeypatch.setenv("UNSHADE_DATABASE_URL", f"sqlite:///{tmp_path}/ledger")
    with socket.socket() as closed, socket.create_server((HOST, 0)) as taken:
        closed.bind((HOST, 0))
        [up] = LedgerCollector(Ledger(f"postgresql://me@{HOST}:{closed.getsockname()[1]}/none")).collect()
        assert "cannot listen" in in_process("metrics", "--port", taken.getsockname()[1], code=2).stderr
    assert (up.name, up.samples[0].value) == ("unshade_ledger_up", 0)


def test_each_end_of_a_cluster_job_is_sent_until_it_arrives_and_then_never_again(ledger, receiver, monkeypatch):
    def deliver():
        while courier.deliver():
            pass
        return [(notice["job"], notice["state"]) for notice in receiver.notices]

    monkeypatch.setattr(webhook, "RETRY_AFTER", 0)
    courier, receiver.statuses = webhook.Courier(ledger, "one", webhook.address()), [500, 307]
    old, by_hand, job = (new_job(ledger, dest=dest) for dest in "abc")
    with ledger.write() as db:
        jobs.end(db, old.id, JobState.DONE)
        jobs.change(db, old.id, cleaned=True, finished_at=1)
        jobs.pause(db, by_hand.id)
        jobs.pause(db, job.id, "the disk is full")
    assert deliver() == [(job.id, "paused")] * 3
    with ledger.write() as db:
        jobs.end(db, job.id, JobState.CANCELLED)
    assert len(deliver()) == 3
    with ledger.write() as db:
        jobs.change(db, job.id, cleaned=True)
    assert deliver()[3:] == [(job.id, "cancelled")]
    assert receiver.requests == {("/hunter2?key=hunter2", f"Basic {b64encode(b'me:hunter2@').decode()}")}


@on_sqlite
def test_a_run_reports_a_webhook_that_fails_without_its_secret(ledger, receiver, tmp_path, monkeypatch):
    monkeypatch.setattr(webhook, "RUN_PAUSES", (0, 0))
    (tmp_path / "raw").mkdir()
    run, receiver.statuses = ("run", tmp_path / "raw", tmp_path / "clean"), [503, 204, 403, 403]
    said = [in_process(*run).output, in_process(*run).output]
    assert [notice["text"] for notice in receiver.notices[1:3]] == [
        f"unshade job {n} is done: no files." for n in (1, 2)
    ]
    assert ["answered with status 403" in text for text in said] == [False, True]
    for wrong in ("file:///hunter2", "http://host/hunter2 b", "http://host:hunter2/"):
        monkeypatch.setenv(webhook.VARIABLE, wrong)
        said += [in_process(*run, code=2).stderr, in_process("doctor", code=2).stdout]
        assert f"{webhook.VARIABLE} must read" in said[-1]
    assert "hunter2" not in "".join(said) + "".join(file.read_text("latin-1") for file in tmp_path.glob("ledger*"))


@on_sqlite
@pytest.mark.parametrize("frozen", ["HEAD", "PUT"])
def test_status_and_doctor_name_a_frozen_s3_until_it_thaws(ledger, bucket, quirks, monkeypatch, frozen):
    monkeypatch.setenv("UNSHADE_LEASE_SECONDS", "1")
    job, thawed = new_job(ledger, dest=f"{bucket}/clean", pending=1), Event()
    with ledger.write() as db:
        workers.report(db, "one", 1, ["fused"], 600)
        db.execute(batches.batches.insert().values(job_id=job.id, stage="fused", sent_at=0, worker="one", claimed_at=0))
    quirks.append(lambda request: thawed.wait(60) and None if request.command == frozen else None)
    checks = health.Health(ledger, "one")
    try:
        checks.check()
        assert re.search(rf"trouble +worker one: S3 at {HOST}:\d+ gives no answer", in_process("status").stdout)
        if frozen == "PUT":
            assert re.search("FAIL +dest +S3 at .* gives no answer", in_process("doctor", ".", job.dest, code=3).stdout)
    finally:
        thawed.set()
    until(lambda: checks.check() and "trouble" not in in_process("status").stdout)


def test_a_worker_with_wrong_credentials_is_named_and_sends_notices(cluster_env, bucket, receiver, tmp_path):
    open_store(bucket).write("raw/notes.txt", b"no photo")
    wrong = {"AWS_SECRET_ACCESS_KEY": "hunter2", "UNSHADE_LEASE_SECONDS": "4"}
    worker = Worker("worker", tmp_path, env=wrong)
    worker.launch()
    try:
        until(lambda: worker.events("storage trouble"))
        refused = f"worker {worker.events('starting')[0]['worker']}: cannot .* the credentials are refused"
        assert re.search(f"FAIL +workers +{refused}", in_process("doctor", code=3).stdout)
        assert in_process("doctor", "--worker").stdout.startswith("warn")
        in_process("submit", f"{bucket}/raw", f"{bucket}/clean")
        until(lambda: re.search(f"trouble +{refused}", in_process("status").stdout))
        with closing(Ledger(cluster_env["UNSHADE_DATABASE_URL"])) as ledger, ledger.write() as db:
            jobs.pause(db, 1, "the disk is full")
        until(lambda: worker.events("webhook sent"))
    finally:
        worker.kill()
    assert [(notice["job"], notice["reason"]) for notice in receiver.notices] == [(1, "the disk is full")]
    assert "hunter2" not in worker.log.read_text()
