import json

import cv2
import numpy as np
import pytest

from tests.support import photos
from tests.support.commands import Command, Worker, results, unshade
from unshade_orchestrator.jobs import reservation


class Album:
    """A source folder with masks, and the commands that clean it with a cheap real recipe."""

    def __init__(self, root):
        self.root = root
        self.source, self.masks, self.dest = root / "source", root / "masks", root / "dest"
        self.recipe = root / "cheap.toml"
        self.recipe.write_text(photos.CHEAP_RECIPE)
        self.source.mkdir()
        self.masks.mkdir()
        self._seed = 0

    def add(self, *names, ending=b""):
        """Write a new photo, different from all before it, under each name."""
        for name in names:
            self._seed += 1
            photo, mask = photos.drawn(self._seed)
            self.put(self.source / name, photo + ending)
            self.put(self.masks / f"{name}.png", mask)

    def edit(self, name):
        """Make the photo darker, as an editor would."""
        path = str(self.source / name)
        cv2.imwrite(path, cv2.convertScaleAbs(cv2.imread(path), alpha=0.8))

    def blank_mask(self):
        return cv2.imencode(".png", np.zeros((96, 128), np.uint8))[1].tobytes()

    def add_many(self, count):
        self.add(*(f"{number:04}.jpg" for number in range(count)))

    def put(self, path, data):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)

    def words(self, dest=None):
        return self.source, dest or self.dest, "--recipe", self.recipe, "--masks", self.masks

    def run(self, *words, dest=None, **options):
        """The summary of `unshade run`, as JSON."""
        return json.loads(unshade("run", *self.words(dest), "--workers", 1, "--json", *words, **options).stdout)

    def submit(self, *words, dest=None, **options):
        return int(unshade("submit", *self.words(dest), *words, **options).stdout)

    def results(self, *job):
        rows = results(*job)
        assert len({row["path"] for row in rows}) == len(rows)
        return {row["path"]: row for row in rows}

    def files(self, folder=None):
        """Every file's bytes. An empty folder, such as an abandoned temporary one, shows as None."""
        folder = folder or self.dest
        paths = (path for path in folder.rglob("*") if path.is_file() or (path.is_dir() and not any(path.iterdir())))
        return {path.relative_to(folder).as_posix(): path.read_bytes() if path.is_file() else None for path in paths}

    def photos(self):
        """The names in DEST, without the reservation of a job that is still open."""
        return self.files().keys() - {reservation.NAME}

    def stamps(self):
        return {name: (self.dest / name).stat().st_ino for name in self.files()}


@pytest.fixture(autouse=True)
def private_ledger(tmp_path, monkeypatch):
    monkeypatch.setenv("UNSHADE_DATABASE_URL", f"sqlite:///{tmp_path}/ledger.sqlite")
    monkeypatch.delenv("UNSHADE_BROKER_URL", raising=False)


@pytest.fixture
def album(tmp_path):
    return Album(tmp_path)


@pytest.fixture
def background(tmp_path):
    """Starts commands, and kills what is left of them after the test."""
    started = []

    def start(*words, **options):
        name = f"command-{len(started)}"
        command = (
            Worker(name, tmp_path, *words[1:], **options)
            if words[0] == "worker"
            else Command(name, tmp_path, *words, **options)
        )
        started.append(command)
        command.start()
        return command

    yield start
    for command in started:
        command.kill()
