import os
import re
import socket

import pytest
from click.testing import CliRunner

from deploy.service import HOST
from tests.support.odd_s3 import answers, ignores_conditions, refuses_conditions
from unshade_orchestrator.cli import main
from unshade_storage.ledger import Ledger, workers
from unshade_storage.objects import open_store


def doctor(*words, **env):
    """The exit code, and each check's verdict and text with its fix."""
    done = CliRunner().invoke(main, ["doctor", *map(str, words)], env=env, catch_exceptions=False)
    assert "hunter2" not in done.output
    lines = re.sub(r"\n +fix:", " fix:", done.stdout).splitlines()
    return done.exit_code, {
        name: f"{verdict} {text}" for verdict, name, text in (line.split(None, 2) for line in lines)
    }


@pytest.fixture
def laptop(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith(("UNSHADE_", "AWS_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("UNSHADE_DATABASE_URL", f"sqlite:///{tmp_path}/ledger.sqlite")


def test_a_laptop_needs_no_server_and_gets_no_new_folder(laptop, tmp_path):
    code, found = doctor(tmp_path, tmp_path / "new/clean")
    assert code == 0
    verdicts = {name: text.split()[0] for name, text in found.items()}
    assert verdicts == {"models": "ok", "ledger": "ok", "broker": "--", "source": "ok", "dest": "ok"}
    assert not (tmp_path / "new").exists()


def test_wrong_places_are_wrong_calls(laptop, tmp_path):
    code, found = doctor(tmp_path / "nothing", tmp_path / "ledger.sqlite/clean")
    assert code == 2
    assert "does not exist fix:" in found["source"]
    assert "is not a writable folder fix:" in found["dest"]


def test_a_cluster_on_sqlite_is_refused(laptop, broker_url):
    code, found = doctor(UNSHADE_BROKER_URL=broker_url)
    assert code == 2
    assert found["ledger"].startswith("FAIL a cluster needs PostgreSQL")


def test_missing_workers_and_unserved_queues_are_named(cluster_env, database_url):
    code, found = doctor()
    assert code == 0
    assert found["workers"] == "warn no worker is listening fix: start one with `unshade worker`"
    assert doctor("--worker")[0] == 3
    ledger = Ledger(database_url)
    with ledger.write() as db:
        workers.report(db, "one", 2, ["fused", "despecular", "detect"], 600)
    ledger.close()
    assert "`unshade worker --queues matte,relight`" in doctor()[1]["workers"]
    assert doctor("--worker")[0] == 0


@pytest.mark.parametrize(
    ("server", "finding"),
    [
        ([], "ok .* heeds conditional writes"),
        ([ignores_conditions], "ok .* no conditional writes; multipart uploads guard .*"),
        ([refuses_conditions, answers("uploads&", 403, "AccessDenied")], "warn .* fix: allow s3:ListBucketMulti.*"),
        ([answers("tagging", 403, "AccessDenied")], "FAIL .* allow s3:GetObjectTagging.*"),
    ],
)
def test_what_a_bucket_really_does_is_tried(laptop, bucket, quirks, server, finding):
    open_store(bucket).write("raw/a.jpg", b"x")
    quirks += server
    assert re.fullmatch(finding, doctor(f"{bucket}/raw", f"{bucket}/clean")[1]["dest"])


@pytest.mark.parametrize("fault", ["down", "wrong password"])
def test_every_broken_service_is_named_with_its_variable(cluster_env, fault):
    with socket.socket() as closed:
        closed.bind((HOST, 0))
        env = {name: re.sub(r"[0-9a-f]{32}", "hunter2", value) for name, value in cluster_env.items()}
        if fault == "down":
            env = {
                name: re.sub(rf"{HOST}:\d+", f"{HOST}:{closed.getsockname()[1]}", value) for name, value in env.items()
            }
        code, found = doctor(**env)
    assert code == 3
    variables = {"ledger": "UNSHADE_DATABASE_URL", "broker": "UNSHADE_BROKER_URL", "s3": "AWS_SECRET_ACCESS_KEY"}
    for name, variable in variables.items():
        assert re.fullmatch(f"FAIL .* fix: .*{variable}.*", found[name])
