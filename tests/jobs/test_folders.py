"""What real folders hold, and the places that are never written to."""

import csv
import io
import os

import cv2
import numpy as np
import pytest

from tests.support import glossy
from tests.support.commands import unshade

ODD_NAMES = [
    "with space.jpg",
    "été/ça.JPG",
    "写真.jpg",
    "-dash.jpg",
    "=1+1.jpg",
    "a,b;'c\".jpg",
    "new\nline.jpg",
    "caf\udce9.jpg",
]


def test_the_ledger_holds_each_photos_measures(album):
    album.add("a.jpg")
    album.run("--workers", 2)
    row = album.results()["a.jpg"]
    assert (row["state"], row["attempts"], row["width"], row["height"]) == ("done", 1, 128, 96)
    assert row["shadow_share"] == pytest.approx(0.25, abs=0.02)
    assert all(ratio > 0.5 for ratio in row["ratio"])
    assert {"fetch", "decode", "matte", "relight", "encode", "store"} <= row["timings"].keys()
    assert (row["reason"], row["replaced"]) == ("shadow removed", False)
    assert row["source_sha256"] != row["output_sha256"]
    assert "1 done" in unshade("status").stdout


def test_odd_names_come_back_and_stay_text_in_the_csv(album):
    album.add(*ODD_NAMES)
    assert album.run()["done"] == len(ODD_NAMES)
    assert set(album.files()) == set(album.results()) == set(ODD_NAMES)
    table = unshade("results").stdout
    paths = [row["path"] for row in csv.DictReader(io.StringIO(table))]
    assert {"'=1+1.jpg", "'-dash.jpg", "写真.jpg"} <= set(paths)
    assert album.run()["current"] == len(ODD_NAMES)
    assert album.run("--only", "-", "--strength", 0, input=table)["unchanged"] == len(ODD_NAMES)


def test_bad_files_fail_alone_with_their_causes_and_others_are_skipped(album):
    album.add("good.jpg", "cut.jpg", "empty.jpg", "unmasked.jpg", "\x1b[2Jtext.jpg")
    (album.source / "cut.jpg").write_bytes((album.source / "cut.jpg").read_bytes()[:-600])
    (album.source / "empty.jpg").write_bytes(b"")
    (album.source / "\x1b[2Jtext.jpg").write_text("not a picture")
    (album.masks / "unmasked.jpg.png").unlink()
    for name in ("good.xmp", "._good.jpg", "clip.mp4", "raw.dng"):
        (album.source / name).write_text(name)
    summary = unshade("run", *album.words(), code=1).stdout
    assert "1 done, 4 skipped, 4 failed" in summary
    assert all(
        text in summary for text in ("cut.jpg: ", "empty.jpg: ", "\\x1b[2Jtext.jpg: ", "raw.dng", "unmasked.jpg.png")
    )
    assert set(album.files()) == {"good.jpg"}
    assert {row["attempts"] for row in album.results("--failed").values()} == {1}

    album.add("cut.jpg")
    assert "2 done" in unshade("retry", code=1).stdout


def test_a_wrong_mask_and_the_pixel_limit_are_named(album):
    album.add("a.jpg")
    cv2.imwrite(str(album.masks / "a.jpg.png"), np.zeros((10, 20), np.uint8))
    error = album.run(code=1)["problems"][0]["error"]
    assert "20×10" in error
    assert str(album.masks / "a.jpg.png") in error
    assert "--max-megapixels" in album.run("--max-megapixels", 0.001, code=1)["problems"][0]["error"]


def test_copy_others_makes_a_complete_project_and_later_replaces_the_copy_of_a_failed_photo(album):
    album.add("good.jpg", "bad.jpg")
    (album.source / "bad.jpg").write_bytes(b"broken")
    album.put(album.source / "notes/flight.srt", b"GPS")
    summary = album.run("--copy-others", code=1)
    assert (summary["done"], summary["copied"], summary["failed"]) == (1, 1, 1)
    assert album.files().keys() == album.files(album.source).keys()
    assert album.files()["bad.jpg"] == b"broken"
    album.add("bad.jpg")
    summary = album.run("--copy-others")
    assert (summary["done"], summary["current"]) == (1, 2)


def test_links_end_and_never_lead_out(album):
    album.add("sub/a.jpg", "escape/b.jpg", "secret.jpg")
    outside = album.root / "outside"
    outside.mkdir()
    (album.source / "secret.jpg").rename(outside / "secret.jpg")
    (album.source / "secret.jpg").symlink_to(outside / "secret.jpg")
    (album.source / "sub/loop").symlink_to(album.source)
    (album.source / "self").symlink_to("self")
    os.mkfifo(album.source / "pipe.jpg")
    album.dest.mkdir()
    (album.dest / "escape").symlink_to(outside)
    summary = album.run(code=1)
    assert {problem["path"] for problem in summary["problems"]} == {"secret.jpg", "pipe.jpg", "escape/b.jpg"}
    assert summary["done"] == 1
    assert set(album.files(outside)) == {"secret.jpg"}


def test_lines_of_only_that_lead_out_or_nowhere_fail_alone(album):
    album.add("a.jpg", "../outside.jpg")
    lines = f"a.jpg\n../outside.jpg\n{album.root}/outside.jpg\nmisspelt.jpg\n"
    summary = album.run("--only", "-", input=lines, code=1)
    assert (summary["done"], summary["failed"]) == (1, 3)
    assert set(album.files()) == {"a.jpg"}


def test_a_dest_inside_the_source_is_left_out_of_the_listing(album):
    album.add("a.jpg")
    album.run(dest=album.source / "clean")
    assert album.run(dest=album.source / "clean")["total"] == 1
    album.add("clean/put here by hand.jpg")
    album.run(dest=album.source / "second")
    assert set(album.files(album.source / "second")) == {"a.jpg", "clean/put here by hand.jpg"}
    assert album.run("--dry-run")["total"] == 2


def test_outputs_from_elsewhere_count_as_a_sources_photos(album):
    album.add("a.jpg")
    album.run(dest=album.root / "library" / "2026")
    assert "1 unchanged" in unshade("run", album.root / "library", album.dest, "--strength", 0).stdout


def test_names_with_accents_work_in_an_ascii_locale(album):
    album.add("cafe\u0301.jpg")
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    assert album.run("--only", "-", input="caf\xe9.jpg", env=ascii_only)["done"] == 1
    assert album.run()["current"] == 1


def test_the_summary_gives_reasons_and_glare_has_its_own_strength(album):
    album.put(album.source / "glossy.png", cv2.imencode(".png", glossy.balls(320))[1].tobytes())
    run = "run", album.source, album.dest, "--stages", "despecular"
    assert "Photos: 1 glare removed." in unshade(*run).stdout
    assert "1 unchanged" in unshade(*run, "--glare-strength", 0).stdout
    assert album.files() == album.files(album.source)


def test_a_source_inside_dest_is_never_written_to(album):
    album.source = album.dest / "raw"
    album.add("a.jpg", "raw/a.jpg")
    originals = album.files(album.source)
    summary = album.run("--overwrite", code=1)
    assert [problem["path"] for problem in summary["problems"]] == ["raw/a.jpg"]
    assert album.files(album.source) == originals


def test_one_photo_can_be_the_source(album):
    album.add("a.jpg", "b.jpg")
    album.source /= "a.jpg"
    album.run()
    assert set(album.files()) == {"a.jpg"}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("source source --overwrite", "originals"),
        ("source/a.jpg source", "originals"),
        ("source dest --save-masks source/masks", "inside SOURCE"),
        ("source masks/clean --masks masks", "inside --masks"),
        ("source dest --masks masks --save-masks masks", "inside --masks"),
        ("source dest --save-masks x --save-mattes x", "folder of its own"),
        ("nowhere dest", "nowhere does not exist"),
        ("source dest --masks nowhere", "nowhere does not exist"),
        ("source cheap.toml", "is a file"),
        ("source dest --stages relight", "need shadow masks"),
        ("source dest --preset best", "no preset 'best'"),
        ("source dest --preset guo --model cheap.toml", "cheap.toml"),
        ("source dest --only nowhere.txt", "nowhere.txt"),
    ],
)
def test_a_wrong_call_names_its_cause_and_writes_nothing(album, words, message):
    album.add("a.jpg")
    assert message in unshade("run", *words.split(), cwd=album.root, code=2).stderr
    assert not album.dest.exists()
    assert set(album.files(album.source)) == {"a.jpg"}
