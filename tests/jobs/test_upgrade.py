"""A ledger, folders and outputs that unshade 0.2.0 made: a run, a restored original, and a rerun."""

import json
import os
import shutil
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest
from alembic import command, config
from sqlalchemy import JSON, LargeBinary, MetaData, text

from tests.support.commands import look, results, unshade
from unshade_storage.ledger import Ledger

RELEASE = Path(__file__).with_name("release_0_2_0")


def restore(ledger, tables):
    settings, first_schema = config.Config(), MetaData()
    settings.set_main_option("script_location", "unshade_storage.ledger:migrations")
    with ledger.engine.begin() as db:
        settings.attributes["connection"] = db
        command.upgrade(settings, "0001")
        first_schema.reflect(db)
        for name, rows in tables.items():
            table = first_schema.tables[name]
            for row in rows:
                given = {column: value for column, value in row.items() if value is not None}
                db.execute(table.insert(), {column: as_stored(table.c[column], given[column]) for column in given})
            if "id" in table.c and not ledger.is_sqlite:
                db.execute(text(f"SELECT setval('{name}_id_seq', max(id)) FROM {name}"))


def as_stored(column, value):
    if isinstance(column.type, JSON):
        return json.loads(value)
    return bytes.fromhex(value) if isinstance(column.type, LargeBinary) else value


@pytest.fixture(params=["sqlite", "postgresql"])
def database(request, monkeypatch):
    if request.param == "postgresql":
        monkeypatch.setenv("UNSHADE_DATABASE_URL", request.getfixturevalue("database_url"))
    return request.param


@pytest.fixture
def stored(album):
    return json.loads((RELEASE / "ledger.json").read_text().replace("ROOT", str(album.root)))


def test_the_results_in_a_batch_that_the_last_release_left_open_are_counted(database, stored):
    """The first job, as if its process had been killed after one photo."""
    tables = stored["tables"]
    tables["jobs"][0] |= {"state": "running", "cleaned": 0, "counts": '{"failed": 1}', "worked": 1}
    tables["spans"][0]["pending"] = 2
    tables["photos"][1]["batch_id"] = 9
    tables["photos"][2] |= {"batch_id": 9, "state": "active"}
    tables["batches"] = [{"id": 9, "job_id": 1, "stage": "fused", "sent_at": 0, "token": "dead", "steps": 2}]
    with closing(Ledger(os.environ["UNSHADE_DATABASE_URL"])) as ledger:
        restore(ledger, tables)
        with ledger.read() as db:
            photos = db.execute(text("SELECT state, batch_id FROM photos WHERE job_id = 1 ORDER BY id")).all()
            assert photos == [("failed", None), ("done", None), ("pending", None)]
            assert db.scalar(text("SELECT needs_sweep FROM destinations"))
    assert (+Counter(look(1).counts), look(1).pending) == ({"failed": 1, "done": 1}, 1)


def test_what_the_last_release_stored_opens_whole(album, database, stored):
    shutil.copytree(RELEASE, album.root, dirs_exist_ok=True)
    for name, date in stored["dates"].items():
        os.utime(album.root / name, ns=(date, date))
    with closing(Ledger(os.environ["UNSHADE_DATABASE_URL"])) as ledger:
        restore(ledger, stored["tables"])
    outputs, run = album.files(), ("run", album.source, album.dest, "--masks", album.masks, "--json")

    columns = "path", "state", "error", "confidence", "output_sha256"
    first_job = [[row[column] for column in columns] for row in stored["tables"]["photos"] if row["job_id"] == 1]
    assert [[row[column] for column in columns] for row in results(1)] == first_job
    unshade("report", 3, "--output", album.root / "report.html")
    assert (album.root / "report.html").read_text().count('class="card"') == 2
    assert ("no recorded owner" in unshade("forget", code=None).stderr) == (database == "postgresql")

    (album.source / "cut.jpg").unlink()
    assert "1 gone" in unshade("retry", 1).stdout
    (album.source / "plain.jpg").chmod(0o600)
    assert json.loads(unshade(*run).stdout)["current"] == 2
    assert (album.dest / "plain.jpg").stat().st_mode & 0o777 == 0o600
    unshade(*run, "--only", "-", "--save-highlights", album.root / "saved", input="restored.jpg")
    assert album.files() == outputs

    assert "holds the originals" in unshade("run", album.dest, album.source, "--overwrite", code=2).stderr
    album.add("plain.jpg")
    assert json.loads(unshade(*run).stdout)["conflict"] == 1
