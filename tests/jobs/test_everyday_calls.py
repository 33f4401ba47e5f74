"""One file to another, a shell's globs, estimates, and jobs from Python."""

import json
from contextlib import closing
from pathlib import Path

import pytest
from click.testing import CliRunner
from PIL import Image

from tests.support.commands import look, unshade, with_faults
from unshade import Recipe
from unshade_orchestrator.api import OutageError, WrongCallError, process_folder
from unshade_orchestrator.cli import main
from unshade_storage.objects import open_store


@pytest.fixture
def run(album, monkeypatch):
    """Runs in the album's source, with its recipe and masks."""
    monkeypatch.chdir(album.source)
    return lambda *words: json.loads(unshade("run", *words, *album.words()[2:], "--workers", 1, "--json").stdout)


def refusal(*words):
    done = CliRunner().invoke(main, ["run", *map(str, words), "--dry-run"], catch_exceptions=False)
    assert done.exit_code == 2, done.output
    return done.stderr


def test_one_photo_goes_to_the_file_that_is_named(album, run):
    album.add("a.jpg", "other.jpg")
    originals = album.files(album.source)
    assert run("a.jpg", "b.png")["done"] == 1
    assert Image.open("b.png").format == "PNG"
    assert run("a.jpg", "b.png")["current"] == 1
    assert "is the original" in refusal("b.png", "./b.png", "--overwrite")
    assert run("other.jpg", "b.png")["conflict"] == 1
    Path("b.png").unlink()
    assert album.files(album.source) == originals

    Path("placeholder.jpg").touch()
    assert run("a.jpg", "--dest", "placeholder.jpg", "--overwrite")["replaced"] == 1


def test_several_sources_keep_the_tree_below_their_common_folder(album, run):
    album.add("day 1/a.jpg", "day 2/a.jpg", "day 2/not asked for.jpg", "top.jpg")
    assert run("day 1", "day 2/a.jpg", "top.jpg", "top.jpg", "clean")["done"] == 3
    assert album.files(Path("clean")).keys() == {"day 1/a.jpg", "day 2/a.jpg", "top.jpg"}
    again = run("clean", "day 1", "day 2", "clean")
    assert (again["done"], again["current"], again["total"]) == (1, 2, 3)


def test_several_sources_may_be_in_one_bucket(album, run, bucket):
    album.add("a.jpg", "sub/b.jpg")
    for name, data in album.files(album.source).items():
        open_store(bucket).write(name, data)
    assert run(f"{bucket}/a.jpg", f"{bucket}/sub", album.dest)["done"] == 2
    assert "share a bucket or a drive" in refusal("a.jpg", f"{bucket}/sub", album.dest)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("2025", "DEST is missing"),
        ("a.jpg b.jpg --overwrite", "b.jpg exists, and is no output"),
        ("a.jpg b.jpg 2025/c.jpg", "need a folder as DEST"),
        ("2025 2026 2027", "2027 holds photos, and was never a DEST"),
        ("a.jpg b.jpg .", "DEST is the folder of the originals"),
        ("2025/c.jpg a.jpg 2025", "one of the sources"),
        ("a.jpg --dest A.JPG --overwrite", "is the original"),
        ("a.jpg typo.jpg clean", "typo.jpg does not exist"),
        ("a.jpg new.heic", "cannot convert"),
        ("a.jpg new.png --format webp", "does not fit"),
        ("a.jpg b.jpg clean --only -", "takes one SOURCE"),
    ],
)
def test_a_forgotten_or_impossible_dest_is_refused(album, run, words, cause):
    album.add("a.jpg", "b.jpg", "2025/c.jpg", "2026/c.jpg", "2027/c.jpg")
    assert cause in refusal(*words.split())


def test_a_dry_run_estimates_time_and_size_from_a_sample(album):
    album.add_many(20)
    album.put(album.source / "clip.mov", bytes(50_000))
    words = "--format", "png", "--copy-others"
    estimate = album.run(*words, "--dry-run", env=with_faults(FAULT_DELAY=0.05))["estimate"]
    assert not album.dest.exists()
    assert estimate["sample"] == 5
    assert estimate["seconds"] >= 20 * 0.05
    album.run(*words)
    assert estimate["bytes"] == pytest.approx(sum(map(len, album.files().values())), rel=0.1)
    assert album.run(*words, "--dry-run")["estimate"] is None


def test_a_dry_run_outlives_a_photo_that_kills_its_process(album):
    album.add("a.jpg")
    album.add("b.jpg", ending=b"!kill")
    assert "By a sample of 1, it would take" in unshade("run", *album.words(), "--dry-run", env=with_faults()).stdout


def from_python(album, **options):
    return process_folder(album.source, album.dest, Recipe.load(album.recipe), masks=album.masks, workers=1, **options)


def test_python_gets_each_files_result_once(album):
    album.add("a.jpg")
    album.run()
    album.add("b.jpg", "left out.jpg")
    album.put(album.source / "c.jpg", b"")
    done, failed, current = from_python(album, exclude="left*")
    assert (done.path, done.state, done.reason, done.output) == ("b.jpg", "done", "shadow removed", "b.jpg")
    assert (failed.path, failed.state, current.path, current.state) == ("c.jpg", "failed", "a.jpg", "current")
    assert album.files().keys() == {"a.jpg", "b.jpg"}
    with pytest.raises(WrongCallError, match="folder of the originals"):
        next(process_folder(album.source, album.source))


def test_python_gets_results_while_the_job_runs_and_closing_stops_it(album, monkeypatch):
    album.add_many(100)
    for name, value in with_faults(FAULT_DELAY=0.3).items():
        monkeypatch.setenv(name, value)
    with closing(from_python(album)) as running:
        assert (album.dest / next(running).output).exists()
    assert (look().state, look().reason) == ("interrupted", None)
    assert all(name.endswith(".jpg") for name in album.files())

    running = from_python(album)
    next(running)
    unshade("cancel")
    with pytest.raises(OutageError, match="cancelled"):
        list(running)
