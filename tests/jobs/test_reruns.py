"""What a second run does about each kind of file in DEST."""

import os
from contextlib import closing

from tests.support.commands import unshade
from unshade_storage.ledger import Ledger, jobs
from unshade_worker import settings


def counts(summary):
    states = "done", "unchanged", "current", "skipped", "copied", "conflict", "gone", "failed"
    return {state: summary[state] for state in states if summary[state]}


def test_a_second_run_does_only_what_is_missing_or_changed(album):
    album.add("same.jpg", "deleted.jpg", "sub/replaced.jpg", "touched.jpg", "remasked.jpg")
    assert counts(album.run()) == {"done": 5}
    files, stamps = album.files(), album.stamps()
    assert counts(album.run()) == {"current": 5}
    assert album.stamps() == stamps
    assert {row["state"] for row in album.results().values()} == {"current"}

    (album.dest / "deleted.jpg").unlink()
    album.add("new.jpg")
    album.edit("sub/replaced.jpg")
    os.utime(album.source / "touched.jpg", (1, 1))
    (album.masks / "remasked.jpg.png").write_bytes((album.masks / "same.jpg.png").read_bytes())
    assert counts(album.run()) == {"done": 4, "current": 2}
    after = album.files()
    assert {name for name in after if after[name] != files.get(name)} == {"sub/replaced.jpg", "new.jpg", "remasked.jpg"}
    assert album.stamps()["touched.jpg"] == stamps["touched.jpg"]


def test_other_options_replace_outputs_and_redo_makes_them_again(album):
    album.add("a.jpg")
    album.run()
    first = album.files()
    assert counts(album.run("--strength", 1)) == {"current": 1}
    assert counts(album.run("--strength", 0.5)) == {"done": 1}
    assert album.files() != first
    assert counts(album.run("--strength", 0.5, "--redo")) == {"done": 1}


def test_edited_and_unknown_files_are_kept_until_overwrite_is_given(album):
    album.add("edited.jpg")
    album.run()
    album.add("unknown.jpg")
    for name in ("edited.jpg", "unknown.jpg"):
        (album.dest / name).write_bytes(b"someone's work")
    summary = album.run("--redo")
    assert counts(summary) == {"conflict": 2}
    assert all("--overwrite" in problem["error"] for problem in summary["problems"])
    assert set(album.files().values()) == {b"someone's work"}
    assert counts(album.run("--overwrite")) == {"done": 2}
    assert b"someone's work" not in album.files().values()


def test_equal_files_are_adopted_when_the_ledger_is_lost(album):
    album.add("a.jpg")
    album.run()
    stamps = album.stamps()
    other_ledger = {"UNSHADE_DATABASE_URL": f"sqlite:///{album.root}/other.sqlite"}
    assert counts(album.run(env=other_ledger)) == {"done": 1}
    assert counts(album.run(env=other_ledger)) == {"current": 1}
    assert album.stamps() == stamps


def test_fixes_outlive_plain_runs_and_forgotten_jobs_until_their_source_changes(album):
    album.add("fixed.jpg", "changed.jpg", "plain.jpg")
    album.run()
    fix = album.run("--only", "-", "--strength", 0, input="fixed.jpg\nchanged.jpg\n")
    assert counts(fix) == {"unchanged": 2}
    original = (album.source / "fixed.jpg").read_bytes()
    assert album.files()["fixed.jpg"] == original

    unshade("forget", fix["job"])
    assert "no job" in unshade("status", fix["job"], code=2).stderr
    album.edit("changed.jpg")
    assert counts(album.run("--strength", 0.8, "--overwrite")) == {"done": 2, "current": 1}
    assert album.files()["fixed.jpg"] == original
    assert counts(album.run("--redo")) == {"done": 3}
    assert album.files()["fixed.jpg"] != original


def test_a_new_photo_given_by_only_is_no_fix(album):
    album.add("a.jpg")
    album.run("--only", "-", "--strength", 0, input="a.jpg")
    assert counts(album.run()) == {"done": 1}


def test_a_missing_mask_is_made_and_an_edited_one_is_kept(album):
    album.add("a.jpg", "b.jpg")
    album.run()
    stamps, saved = album.stamps(), album.root / "saved"
    assert counts(album.run("--save-masks", saved)) == {"done": 2}
    assert set(album.files(saved)) == {"a.jpg.png", "b.jpg.png"}
    (saved / "a.jpg.png").write_bytes(b"edited")
    assert counts(album.run("--save-masks", saved)) == {"conflict": 1, "current": 1}
    assert album.files(saved)["a.jpg.png"] == b"edited"
    assert album.stamps() == stamps


def test_two_photos_never_share_one_output(album):
    album.add("a.png")
    album.run("--format", "webp")
    first = album.files()
    album.add("a.jpg")
    summary = album.run("--format", "webp", "--overwrite", code=1)
    assert counts(summary) == {"current": 1, "failed": 1}
    assert "a.png" in summary["problems"][0]["error"]
    assert counts(album.run("--format", "webp", "--overwrite", "--only", "-", input="a.jpg", code=1)) == {"failed": 1}
    assert album.files() == first

    (album.source / "a.png").replace(album.source / "a.jpg")
    assert counts(album.run("--format", "webp")) == {"done": 1}


def test_two_photos_never_share_one_saved_mask(album):
    album.add("a.jpg", "a.png")
    summary = album.run("--save-masks", album.root / "saved", "--mask-style", "odm", code=1)
    assert counts(summary) == {"done": 1, "failed": 1}
    assert "a_mask.png" in summary["problems"][0]["error"]


def test_another_source_does_not_replace_the_outputs_of_the_first(album):
    album.add("IMG_1.jpg")
    album.run()
    first, card = album.files(), album.source
    album.source = album.root / "second card"
    album.add("IMG_1.jpg")
    assert str(card) in album.run(code=1)["problems"][0]["error"]
    assert album.files() == first
    card.rename(album.root / "archived")
    assert counts(album.run()) == {"conflict": 1}
    assert album.files() == first


def test_a_dry_run_says_what_would_happen_and_writes_nothing(album):
    album.add("a.jpg", "b.jpg", "c.jpg")
    assert album.run("--dry-run", "--save-masks", album.root / "saved")["make"] == 3
    assert not album.dest.exists()
    assert not (album.root / "saved").exists()
    album.run()
    album.add("a.jpg", "d.jpg")
    (album.dest / "b.jpg").write_bytes(b"edited")
    lines = unshade("run", *album.words(), "--dry-run").stdout.splitlines()
    assert [line.split(":")[0].split() for line in lines[:3]] == [
        ["compare", "a.jpg"],
        ["compare", "b.jpg"],
        ["make", "d.jpg"],
    ]
    assert "current 1" in lines[3]
    assert album.run("--dry-run", "--redo")["replace"] == 1


def test_after_an_upgrade_a_job_can_be_retried_and_its_outputs_stay(album):
    album.recipe.write_text("")
    album.add("good.jpg", "cut.jpg")
    album.put(album.source / "cut.jpg", b"\xff\xd8\xff")
    assert counts(album.run(code=1)) == {"done": 1, "failed": 1}
    with closing(Ledger(settings.database_url())) as ledger, ledger.write() as db:
        jobs.change(db, 1, version="0.1.0", spec=jobs.find(db, 1).spec | {"models": {"despecular": "older"}})

    album.add("cut.jpg")
    assert "2 done" in unshade("retry").stdout
    assert counts(album.run()) == {"current": 2}
