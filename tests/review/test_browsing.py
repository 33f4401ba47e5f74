"""Paging finds every file once, in order, in both databases."""

import random
from contextlib import closing

import pytest
from sqlalchemy import insert

from unshade_orchestrator.review import browsing
from unshade_orchestrator.review.browsing import Query
from unshade_storage.ledger import Ledger, jobs, lifecycle
from unshade_storage.ledger.schema import photos

CURRENT = [f"Old/{number}.jpg" for number in range(12)]


def add_job(db, dest):
    draw = random.Random(0)
    columns = {"source": "raw", "dest": dest, "places": [], "version": "", "priority": 0, "spec": {}}
    job = jobs.create(db, ["fused"], **columns)
    rows = []
    for number in range(40):
        state = draw.choice(["done", "done", "unchanged", "failed", "active"])
        scored = state in ("done", "unchanged")
        row = {"path": draw.choice(["New", "100%", "cafe\u0301"]) + f"/{number}.jpg", "state": state}
        row["reason"] = draw.choice(["shadow removed", "found but unsure"]) if scored else None
        rows.append(row | {"confidence": draw.choice([0.0, 0.1, 0.73456, None]) if scored else None})
    db.execute(insert(photos), [row | {"job_id": job.id, "size": 1, "stage": "fused"} for row in rows])
    lifecycle.add_paths(db, job.id, "current", CURRENT[:7])
    lifecycle.add_paths(db, job.id, "current", CURRENT[7:])
    return job.id, rows


def every_file(db, job, **query):
    found, after = [], {}
    while page := browsing.page(db, job, Query(**query, **after)):
        found += page
        after = {"after": page[-1].key, "after_confidence": page[-1].confidence}
        assert len(found) < 100
    return found


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_pages_hold_each_matching_file_of_the_job_once(database, request, tmp_path, monkeypatch):
    monkeypatch.setattr(browsing, "PAGE", 5)
    url = f"sqlite:///{tmp_path}/new.sqlite" if database == "sqlite" else request.getfixturevalue("database_url")
    with closing(Ledger(url)) as ledger, ledger.write() as db:
        (other, _), (job, rows) = add_job(db, "other"), add_job(db, "clean")

        def names(**query):
            return [file.path for file in every_file(db, job, **query)]

        def of(chosen):
            return [row["path"] for row in chosen]

        scored = sorted((row for row in rows if row["confidence"] is not None), key=lambda row: row["confidence"])
        rest = [row for row in rows if row["confidence"] is None]
        assert names() == of(scored + rest) + CURRENT
        assert names(order="most confident") == of(scored[::-1] + rest) + CURRENT
        assert names(order="listed") == of(rows) + CURRENT
        assert names(state="current") == CURRENT
        assert names(state="pending") == of(row for row in rows if row["state"] == "active")
        assert names(reason="found but unsure") == of(r for r in scored + rest if r["reason"] == "found but unsure")
        for search, part in {"nEW/": "New/", "%": "%", "caf\xe9": "cafe\u0301", "old/1": "Old/1", "1.": "1."}.items():
            assert names(search=search) == [name for name in names() if part in name] != []

        for file in every_file(db, job):
            assert (browsing.find(db, job, file.key), browsing.find(db, other, file.key)) == (file, None)
        assert browsing.in_job(db, job, [rows[3]["path"], CURRENT[9], "none.jpg"]) == {rows[3]["path"], CURRENT[9]}
