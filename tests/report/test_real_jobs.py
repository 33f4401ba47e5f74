"""The page of a job that `unshade run` really ran, in a real browser."""

import base64
import io
import os
import shlex
import shutil
from pathlib import Path

import numpy as np
from click.testing import CliRunner
from PIL import Image
from playwright.sync_api import expect

from tests.support.commands import results, unshade
from tests.support.photos import CHEAP_RECIPE
from unshade_orchestrator.cli import main
from unshade_orchestrator.report import cards
from unshade_storage.objects import open_store

ODD_NAMES = [
    "<img src=x onerror=alert(1)>.jpg",
    "<script>alert(1)</script>.jpg",
    "\"quoted\" & 'single' {{ 7*7 }}.jpg",
    "=HYPERLINK(1) 100%41 #?.jpg",
    " 影子  é.jpg",
    os.fsdecode(b"caf\xe9.jpg"),
]


def add(name, orientation=1, scale=1):
    """A photo of `scale` times 120×80 as it is stored, with a shadow in its top left corner, and its mask."""
    mask = np.zeros((80 * scale, 120 * scale), np.uint8)
    mask[: 40 * scale, : 50 * scale] = 255
    pixels = np.random.default_rng(0).normal((200, 180, 160), 3, (*mask.shape, 3)) * np.where(mask, 0.5, 1)[..., None]
    exif = Image.Exif()
    exif[274] = orientation
    for path, picture, options in ((f"raw/{name}", pixels, {"exif": exif}), (f"masks/{name}.png", mask, {})):
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(picture.astype(np.uint8)).save(path, **options)


def run(*words, source="raw", dest="clean", code=0):
    Path("cheap.toml").write_text(CHEAP_RECIPE)
    unshade("run", source, dest, "--masks", "masks", "--recipe", "cheap.toml", "--workers", 1, *words, code=code)


def pixels(locator):
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(locator.get_attribute("src").partition(",")[2]))), float)


def save_list(page):
    with page.expect_download() as download:
        page.get_by_role("button", name="Save list").click()
    download.value.save_as(download.value.suggested_filename)


def follow(page, purpose):
    unshade(*shlex.split(page.locator(".commands div", has_text=purpose).locator("code").text_content())[1:])


def test_ticked_photos_get_their_originals_back_and_a_later_run_keeps_that(page, show):
    for name in [*ODD_NAMES, "plain.jpg"]:
        add(name)
    run()
    show()
    shown = page.locator(".card .name").all_text_contents()
    assert sorted(shown) == sorted([*ODD_NAMES[:-1], "caf\\xe9.jpg", "plain.jpg"])
    assert page.locator("script").count() == 1

    for card in page.locator(".card").filter(has_not_text="plain.jpg").all():
        card.get_by_role("checkbox").check()
    save_list(page)
    follow(page, "originals back")
    run()
    restored = [name for name in [*ODD_NAMES, "plain.jpg"] if same_bytes(name)]
    assert restored == ODD_NAMES

    show()
    expect(page.locator("h1")).to_have_text("7 files already up to date")
    assert sorted(page.locator("#earlier .name").all_text_contents()) == sorted(shown)
    assert page.locator("#earlier .pair").count() == 1


def test_after_a_restore_the_page_says_so_and_its_commands_clean_again(page, show):
    add("a.jpg")
    run(source="raw/a.jpg", dest="b.jpg")
    cleaned = Path("b.jpg").read_bytes()
    show()
    page.locator(".card").get_by_role("checkbox").check()
    save_list(page)
    follow(page, "originals back")
    show()
    expect(page.locator("h1")).to_have_text("1 original put back")
    expect(page.locator(".card .reason")).to_have_text("restored")
    Path("ticked-1.txt").rename("ticked-2.txt")
    follow(page, "Use edited masks")
    assert Path("b.jpg").read_bytes() == cleaned


def test_a_large_photo_shows_a_shadows_edge_in_its_own_pixels(page, show, monkeypatch):
    monkeypatch.setattr(cards, "PICTURE_BYTES", 80_000)
    add("large.jpg", orientation=6, scale=10)
    run()
    show()
    before, after = (pixels(crop)[..., 1] for crop in page.locator("img.crop").all())
    assert 0.2 < (before < 135).mean() < 0.8
    assert (after < 135).mean() < 0.02
    assert before.shape == after.shape
    expect(page.locator("img.crop").first).to_be_hidden()
    page.get_by_label("Edges at 100%").check()
    expect(page.locator("img.crop").first).to_be_visible()
    expect(page.locator("img.before")).to_be_hidden()


def same_bytes(name):
    return Path("raw", name).read_bytes() == Path("clean", name).read_bytes()


def test_a_name_with_a_line_break_survives_the_list(page, show):
    names = ['two\nlines, "quoted".jpg', "b.jpg"]
    for name in names:
        add(name)
    run()
    show()
    for box in page.locator(".card").get_by_role("checkbox").all():
        box.check()
    save_list(page)
    run("--only", "ticked-1.txt", "--strength", 0)
    assert sorted(row["path"] for row in results()) == sorted(names)
    assert all(map(same_bytes, names))


def test_pictures_and_every_kind_of_overlay_stand_upright(page, show):
    add("turned.jpg", orientation=6)
    run("--format", "png", "--save-masks", "saved", "--mask-style", "odm")
    for kind, folder in (("saved mask", "saved"), ("given mask", "masks"), ("changed pixels", "clean")):
        show()
        before, after, overlay = (pixels(page.locator(f"img.{name}")) for name in ("before", "after", "overlay"))
        assert before.shape == after.shape == (120, 80, 3)
        shadow, lit = np.s_[5:40, 50:75], np.s_[70:, :30]
        assert before[shadow].mean() < 100 < 160 < after[shadow].mean()
        assert overlay[shadow][..., 3].all()
        assert not overlay[lit][..., 3].any()
        expect(page.locator("img.overlay")).to_be_hidden()
        page.get_by_label("Mask overlay").check()
        expect(page.locator("img.overlay")).to_be_visible()
        expect(page.locator(".kind")).to_have_text(kind)
        page.get_by_label("Mask overlay").uncheck()
        shutil.rmtree(folder)
    assert "--format png" in page.locator(".commands code").first.text_content()


def test_failures_are_grouped_and_files_that_changed_since_are_named(page, show):
    for name in ("edited.tif", "deleted.webp", "moved.png", "a/no mask.jpg", "b/none either.jpg", "cut.jpg"):
        add(name)
    shutil.rmtree("masks/a")
    shutil.rmtree("masks/b")
    os.truncate("raw/cut.jpg", 900)
    Path("raw/a.xmp").touch()
    run(code=1)
    Image.new("RGB", (30, 30)).save("clean/edited.tif")
    Path("clean/deleted.webp").unlink()
    Path("raw/moved.png").unlink()
    show()
    expect(page.locator("h1")).to_have_text("3 photos cleaned, 3 failed")
    assert page.locator(".totals b").all_text_contents() == ["7", "3", "1", "3"]
    assert page.locator("#failed .count").all_text_contents() == ["2", "1"]
    expect(page.locator("#failed summary").first).to_contain_text("mask is missing")
    expect(page.locator("#notes")).to_contain_text("skipped: sidecar")
    remarks = {"edited.tif": "has changed since", "deleted.webp": "output cannot be", "moved.png": "original cannot be"}
    for name, remark in remarks.items():
        expect(page.locator(".card", has_text=name)).to_contain_text(remark)


def test_a_job_in_a_bucket_is_shown_and_an_outage_costs_only_the_pictures(page, show, cluster_env, bucket, monkeypatch):
    add("a.jpg")
    open_store(f"{bucket}/raw").write("a.jpg", Path("raw/a.jpg").read_bytes())
    run(source=f"{bucket}/raw", dest=f"{bucket}/clean")
    show()
    assert page.locator(".pair").count() == 1
    for secret in (cluster_env["AWS_SECRET_ACCESS_KEY"], cluster_env["UNSHADE_DATABASE_URL"]):
        assert secret not in page.content()
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    assert "Pictures are missing" in show().stderr
    expect(page.locator(".notice")).to_contain_text("credentials are refused")
    expect(page.locator("h1")).to_have_text("1 photo cleaned")


def test_a_job_with_no_photos_has_a_page(page, show):
    Path("raw").mkdir()
    Path("masks").mkdir()
    Path("raw/notes.txt").touch()
    run()
    show()
    expect(page.locator("h1")).to_have_text("No photo was changed")


def test_the_page_never_lands_on_a_photo_or_among_the_originals(tmp_path, monkeypatch):
    assert "no jobs yet" in CliRunner().invoke(main, ["report"]).stderr
    add("a.jpg")
    run()
    for output in ("clean/a.jpg", "raw/report.html", "masks/new/report.html"):
        assert CliRunner().invoke(main, ["report", "--output", output]).exit_code == 2
    assert CliRunner().invoke(main, ["report"]).stdout == f"{tmp_path}/unshade-job-1.html\n"
    for folder in ("raw", "clean"):
        monkeypatch.chdir(tmp_path / folder)
        assert Path(CliRunner().invoke(main, ["report"]).stdout.strip()).is_relative_to(tmp_path / "state")
        assert list(Path().iterdir()) == [Path("a.jpg")]
