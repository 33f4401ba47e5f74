"""Mistakes and accidents that must cost no photo, no fix and no privacy."""

import os
import shutil
import stat

import cv2
import pytest

from tests.photo.samples import box, heic, shaded, shadow_mask
from tests.photo.test_credentials import NOTE, SIGNED
from tests.support.commands import unshade


def problems(summary):
    return {problem["path"]: problem["error"] for problem in summary["problems"]}


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_another_card_replaces_nothing_but_an_edit_does(album):
    saved = album.root / "saved"
    words = "--copy-others", "--save-masks", saved

    def fill_card(*names, rating):
        for name in names:
            album.put(album.source / f"{name}.xmp", f"<x:xmpmeta>{'the same words ' * 40}{rating}".encode())

    album.add("other.jpg", "edited.jpg")
    album.put(album.source / "clip.mov", os.urandom(5000))
    fill_card("other", "edited", rating=1)
    assert album.run(*words)["replaced"] == 0
    first, masks = album.files(), album.files(saved)

    album.add("other.jpg")
    album.edit("edited.jpg")
    album.put(album.source / "clip.mov", os.urandom(5000))
    fill_card("other", "edited", rating=5)
    text = unshade("run", *album.words(), *words).stdout
    assert "3 in conflict" in text
    assert "2 replaced a file" in text
    assert "other.jpg was made from a different file" in text
    assert {name for name, data in album.files().items() if data != first[name]} == {"edited.jpg", "edited.xmp"}
    assert album.files(saved) == masks

    album.source = album.source.rename(album.root / "mounted elsewhere")
    assert problems(album.run(*words)).keys() == {"other.jpg", "other.xmp", "clip.mov"}
    assert album.run(*words, "--overwrite")["replaced"] == 3


def test_outputs_never_go_back_over_their_originals(album):
    album.add("a.jpg", "sub/b.jpg", "untried.jpg")
    job = album.run("--exclude", "untried.jpg")["job"]
    photos, clean, originals = album.source, album.dest, album.files(album.source)
    assert "holds the originals" in unshade("run", clean, photos, "--overwrite", code=2).stderr

    album.source = shutil.copytree(clean, album.root / "copy")
    album.add("untried.jpg")
    refused = problems(album.run("--overwrite", "--redo", dest=photos, code=1))
    assert refused.keys() == originals.keys()
    assert all("is an original" in error and "--overwrite" not in error for error in refused.values())
    assert album.files(photos) == originals

    unshade("forget", job)
    moved = photos.rename(album.root / "moved")
    assert album.run("--overwrite", "--exclude", "untried.jpg", dest=moved, code=1)["failed"] == 2
    assert album.files(moved) == originals


def test_an_original_that_equals_its_output_is_not_adopted(album):
    album.add("a.jpg")
    album.run("--strength", 0)
    photos, originals = album.source, album.files(album.source)
    album.source = album.dest
    assert album.run("--strength", 0, dest=photos)["unchanged"] == 1
    assert album.run("--overwrite", dest=photos, code=1)["failed"] == 1
    assert album.files(photos) == originals


def test_copies_of_originals_and_outputs_that_were_a_source_can_still_be_replaced(album):
    album.add("a.jpg")
    album.run(dest=album.root / "trial")
    shutil.copytree(album.source, album.dest)
    assert album.run("--overwrite")["replaced"] == 1
    unshade("run", album.dest, album.root / "final", "--strength", 0)
    assert album.run("--strength", 0.5)["replaced"] == 1


def test_what_is_written_is_no_more_open_than_its_photo_and_has_its_date(album):
    album.add("private/a.jpg", "open.jpg", "copied.jpg")
    album.put(album.masks / "copied.jpg.png", album.blank_mask())
    for name, bits in {"private/a.jpg": 0o600, "private": 0o700, "copied.jpg": 0o640, ".": 0o750}.items():
        (album.source / name).chmod(bits)
        os.utime(album.source / name, (1e9, 1e9))
    saved = album.root / "saved"
    assert album.run("--save-masks", saved)["unchanged"] == 1
    assert [mode(album.dest / name) for name in ("private/a.jpg", "private", "copied.jpg", ".")] == [
        0o600,
        0o700,
        0o640,
        0o750,
    ]
    assert [mode(saved / name) for name in ("private/a.jpg.png", "private")] == [0o600, 0o700]
    assert {(album.dest / name).stat().st_mtime for name in ("private/a.jpg", "copied.jpg")} == {1e9}
    unshade("report", "--output", album.root / "report.html")
    assert {mode(album.root / name) for name in ("report.html", "ledger.sqlite")} == {0o600}

    (album.source / "open.jpg").chmod(0o600)
    (album.dest / "copied.jpg").chmod(0o400)
    album.add("copied.jpg")
    assert album.run("--overwrite")["replaced"] == 1
    assert [mode(album.dest / name) for name in ("open.jpg", "copied.jpg")] == [0o600, 0o400]


def test_asking_for_masks_undoes_no_fix_but_a_new_choice_makes_another(album):
    album.add("restored.jpg", "remasked.jpg", "plain.jpg")
    album.run()
    restored = album.run("--only", "-", "--strength", 0, input="restored.jpg")
    assert (restored["reasons"], album.results()["restored.jpg"]["reason"]) == ({"restored": 1}, "restored")
    masks, album.masks = album.masks, album.root / "edited"
    album.put(album.masks / "remasked.jpg.png", (masks / "plain.jpg.png").read_bytes())
    album.run("--only", "-", input="remasked.jpg")
    album.masks, fixed = masks, album.files()

    words, listed = ("--only", "-", "--save-masks", album.root / "saved"), "\n".join(fixed)
    assert album.run(*words, input=listed)["reasons"] == {"output kept": 3}
    unshade("run", album.source, album.dest, "--only", "-", "--save-highlights", album.root / "glare", input=listed)
    assert len(album.files(album.root / "saved")) == len(album.files(album.root / "glare")) == 3
    assert album.files() == fixed
    assert album.run(*words, "--strength", 0.3, input=listed)["replaced"] == 3


def test_a_loss_has_to_be_allowed_and_the_summary_names_what_was_removed(album):
    mask = cv2.imencode(".png", shadow_mask().view("uint8") * 255)[1].tobytes()
    for name, data in {"film.heic": heic(shaded()) + box(b"moov", bytes(40)), "signed.jpg": SIGNED["jpeg"]}.items():
        album.put(album.source / name, data)
        album.put(album.masks / f"{name}.png", mask)
    text = unshade("run", *album.words(), "--workers", 1).stdout
    assert "1 its file would lose something" in text
    assert "(--allow-loss drops it) (1): film.heic" in text
    assert f"{NOTE} (1): signed.jpg" in text
    assert album.files()["film.heic"] == album.files(album.source)["film.heic"]
    allowed = album.run("--allow-loss")
    assert (allowed["done"], allowed["notes"]["a video track was dropped"]["examples"]) == (2, ["film.heic"])


def test_an_edit_that_keeps_size_and_date_is_noticed(album):
    album.add("a.jpg", ending=b"old tag")
    album.run("--strength", 0)
    before = (photo := album.source / "a.jpg").stat()
    photo.write_bytes(photo.read_bytes().replace(b"old tag", b"new tag"))
    os.utime(photo, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert album.run("--strength", 0)["replaced"] == 1
    assert album.files()["a.jpg"].endswith(b"new tag")


def test_another_machines_results_are_no_conflicts_and_are_never_replaced_unasked(album):
    album.add("a.jpg", "b.jpg")
    saving = "--save-mattes", album.root / "saved"
    album.run("--strength", 0.97, *saving)  # as another processor's rounding, this moves pixels by a level or two
    (album.dest / "b.jpg").write_bytes((album.source / "b.jpg").read_bytes())
    theirs, elsewhere = album.files(), {"UNSHADE_DATABASE_URL": f"sqlite:///{album.root}/other.sqlite"}
    summary = album.run(*saving, env=elsewhere)
    assert (summary["done"], problems(summary).keys()) == (1, {"b.jpg"})
    assert album.run(env=elsewhere)["current"] == 1
    assert album.run("--strength", 0.5, env=elsewhere)["conflict"] == 2
    assert album.files() == theirs


def test_a_name_of_255_bytes_gets_a_mask_that_can_be_given_back(album):
    album.add("a.jpg")
    name = "é" * 125 + "a.jpg"
    (album.source / "a.jpg").rename(album.source / name)
    (album.masks / "a.jpg.png").rename(album.masks / f"{name[:-4]}.png")
    assert album.run("--save-masks", album.root / "saved")["done"] == 1
    album.masks = album.root / "saved"
    assert album.run(dest=album.root / "again")["done"] == 1


@pytest.mark.parametrize("command", ["cancel", "forget", "pause", "resume", "retry"])
def test_a_bare_command_leaves_someone_elses_job_alone(album, command):
    album.run(env={"LOGNAME": "ann"})
    assert "is ann@" in unshade(command, env={"LOGNAME": "bob"}, code=2).stderr


def test_a_bare_command_means_ones_own_latest_job(album):
    ann, bob = ({"LOGNAME": name} for name in ("ann", "bob"))
    album.run(env=ann)
    album.run(env=bob)
    assert "job 1 " in unshade("status", env=ann).stdout
    assert "Job 1 is forgotten" in unshade("forget", env=ann).stdout
    assert "job 2 " in unshade("status", env=ann).stdout
    assert "Job 2 is forgotten" in unshade("forget", 2, env=ann).stdout
