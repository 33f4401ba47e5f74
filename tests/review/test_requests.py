"""What the server refuses, and what becomes of decisions when files change."""

import io
import json
from contextlib import closing
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pytest
from PIL import Image

from tests.support import maps, photos
from tests.support.commands import unshade
from tests.support.finished_job import make_job
from unshade_orchestrator.review.app import create_app
from unshade_storage.ledger import Ledger, jobs
from unshade_worker import settings

LEAVE = {"type": "stroke", "mark": "leave", "points": [[0.5, 0.5]]}
OWN = {"Origin": "http://localhost"}


@pytest.fixture
def ledger():
    with closing(Ledger(settings.database_url())) as ledger:
        yield ledger


def test_only_the_apps_own_page_with_its_token_is_answered(ledger, tmp_path):
    client = create_app(ledger, make_job(ledger, tmp_path, 5, 64), "token").test_client()
    assert client.get("/token/files", headers={"Host": "127.0.0.1:8700"}).status_code == 200
    for path in ("/", "/files", "/toke/files", "/t%C3%B6ken/", "/static/main.js"):
        assert client.get(path).status_code == 403
    for headers in ({"Host": "example.test"}, {"Host": "localhost.example.test"}, {"Origin": "http://localhost:81"}):
        assert client.get("/token/files", headers=headers).status_code == 403
    for headers in ({}, {"Origin": "null"}, {"Origin": "http://example.test"}):
        assert client.post("/token/files/1/undo", headers=headers).status_code == 403
    for path in ("files/6", "files/1-0", f"files/{10**30}", "files/..%2Fraw.jpg/thumbnail", "static/../app.py"):
        assert client.get(f"/token/{path}").status_code == 404
    for query in ("state=good", "after=x", "search=%00", "order=size"):
        assert client.get(f"/token/files?{query}").status_code == 400
    for body in ("{", json.dumps(LEAVE | {"points": [[2, 0]]}), json.dumps({"type": "strength", "value": -1})):
        assert client.post("/token/files/1/edits", data=body, headers=OWN).status_code == 400
    assert "no output" in client.post("/token/files/1/edits", json=LEAVE, headers=OWN).text


class App:
    """For the latest job. Its photos go by their numbers."""

    def __init__(self, ledger):
        with ledger.read() as db:
            self.client = create_app(ledger, jobs.find(db, None), "token").test_client()

    def get(self, path):
        return self.client.get(f"/token/{path}")

    def file(self, number):
        return self.get(f"files?search={number:05}").json["files"][0]

    def post(self, number, action, body=None):
        return self.client.post(f"/token/files/{self.file(number)['key']}/{action}", json=body, headers=OWN)

    def decide(self, number, decision, stamp=None):
        return self.post(number, "decision", {"decision": decision, "stamp": stamp or self.file(number)["stamp"]})


def run(*words):
    Path("cheap.toml").write_text(photos.CHEAP_RECIPE)
    options = "--masks", "masks", "--recipe", "cheap.toml", "--save-masks", "saved", "--workers", 1, "--json"
    return json.loads(unshade("run", "raw", "clean", *options, *words, code=None).stdout)


def output(number, folder="clean"):
    return Path(f"{folder}/{number:05}.jpg")


def test_decisions_are_fixes_and_never_cost_anyones_file(ledger):
    photos.fill(Path("raw"), map(photos.drawn, range(6)), Path("masks"))
    ground, shadow = maps.ground()
    mosaic = maps.write(Path("raw/00006.tif"), ground).read_bytes()
    maps.write_mask(Path("masks/00006.png"), shadow)
    run("--overwrite")
    app, first = App(ledger), [output(number).read_bytes() for number in range(6)]
    assert "no corrected mask" in app.get("masks.zip").text

    assert app.decide(0, "accepted").json["decision"] == "accepted"
    assert app.decide(1, "restored").json["strength"] == 0
    seen = app.file(2)["stamp"]
    app.post(2, "edits", LEAVE | {"points": [[0.3, 0.2], [0.3, 0.8]], "radius": 0.12})
    assert "changed elsewhere" in app.decide(2, "accepted", seen).text
    assert output(2).read_bytes() == first[2]
    assert app.decide(2, "accepted").json["decision"] == "accepted"
    levels = np.asarray(Image.open(output(2)), float) / np.asarray(Image.open(output(2, "raw")))
    assert levels[40:56, 40:48].mean() < 1.05 and levels[40:56, 70:85].mean() > 1.5
    with ZipFile(io.BytesIO(app.get("masks.zip").data)) as archive:
        assert archive.namelist() == ["input/00001-00002.jpg", "mask/00001-00002.png"]
        for file in (archive.open("mask/00001-00002.png"), "saved/00002.jpg.png"):
            assert np.asarray(Image.open(file))[48, [44, 80]].tolist() == [0, 255]

    assert app.get(f"files/{app.file(6)['key']}/picture?side=after").mimetype == "image/png"
    app.post(6, "edits", LEAVE)
    assert "takes no strokes" in app.decide(6, "accepted").text
    assert Path("clean/00006.tif").read_bytes() != mosaic
    app.decide(6, "restored")
    assert Path("clean/00006.tif").read_bytes() == mosaic

    output(3).write_bytes(mine := photos.drawn(33)[0])
    for decision in ("accepted", "restored"):
        assert "was edited since" in app.decide(3, decision).text
    app.post(4, "edits", LEAVE)
    output(4, "raw").write_bytes(output(4, "raw").read_bytes() + b"\0")
    assert "original has changed" in app.decide(4, "accepted").text

    output(4).unlink()
    kept = [first[0], output(1, "raw").read_bytes(), output(2).read_bytes(), mine]
    run("--strength", 0.5)
    assert [output(number).read_bytes() for number in range(4)] == kept
    assert output(5).read_bytes() != first[5]

    later = App(ledger)
    assert [later.file(number)["decision"] for number in range(6)] == ["accepted", "restored", "accepted", *[None] * 3]
    assert (later.file(2)["state"], later.file(2)["edits"], later.file(4)["edits"]) == ("current", 1, 0)
    assert later.post(1, "undo").json["decision"] == "edited"
    assert later.decide(1, "accepted").json["strength"] == 0.5
    assert output(1).read_bytes() not in (kept[1], first[1])
    assert later.decide(2, "restored").json["decision"] == "restored"
    assert output(2).read_bytes() == output(2, "raw").read_bytes()
