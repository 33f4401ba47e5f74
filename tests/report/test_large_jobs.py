"""The page of a made-up job with more photos than it can show."""

import io
import re
from collections import Counter
from contextlib import closing

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect
from sqlalchemy import update

from tests.support.finished_job import RATE, make_job
from unshade.output import OutputOptions
from unshade.recipe import PRESETS
from unshade_orchestrator.jobs.request import Request
from unshade_orchestrator.report import cards, fixes, formatting
from unshade_storage.ledger import Ledger, results
from unshade_storage.ledger.schema import photos
from unshade_worker import settings
from unshade_worker.spec import Place, Spec

GALLERY = 12


@pytest.fixture
def ledger(request, monkeypatch):
    if getattr(request, "param", None) == "postgresql":
        monkeypatch.setenv("UNSHADE_DATABASE_URL", request.getfixturevalue("database_url"))
    with closing(Ledger(settings.database_url())) as ledger:
        yield ledger


@pytest.fixture
def rows(ledger, tmp_path, show):
    job = make_job(ledger, tmp_path, 2000, 640, GALLERY)
    show("--photos", GALLERY)
    with ledger.read() as db:
        return list(results.rows(db, job.id))


def numbers(page, selector, pattern):
    return [float(re.search(pattern, text)[1].replace(",", "")) for text in page.locator(selector).all_text_contents()]


@pytest.mark.parametrize("ledger", ["sqlite", "postgresql"], indirect=True)
def test_totals_causes_plots_and_order_agree_with_the_ledger(page, rows):
    states = Counter(row["state"] for row in rows)
    for state, count in states.items():
        expect(page.locator(f".totals [data-state={state}] b")).to_have_text(f"{count:,}")
    assert page.locator("#failed summary span").all_text_contents() == [
        "cannot read …: Permission denied",
        "the JPEG file is cut off after … bytes",
    ]
    assert sum(numbers(page, "#failed .count", r"(.+)")) == states["failed"]
    assert numbers(page, "#notes .count", r"(.+)") == [sum(bool(row["notes"]) for row in rows), states["skipped"]]

    shares = [row["shadow_share"] for row in rows if row["state"] == "done"]
    assert numbers(page, "#shadow-share title", r": (\S+)") == list(np.histogram(shares, 20, (0, 1))[0])
    rates = numbers(page, "#throughput title", r": (\S+)")
    assert np.mean(rates) == pytest.approx(RATE * (states["done"] + states["unchanged"]) / len(rows), rel=0.01)
    expect(page.locator("#stage-times")).to_contain_text(re.compile(r"decode\s+50 ms"))

    processed = sorted(
        (row for row in rows if row["state"] in ("done", "unchanged")), key=lambda row: row["confidence"]
    )
    doubtful, sample = (page.locator(f"#{part} .name").all_text_contents() for part in ("doubtful", "sample"))
    assert doubtful[:2] == [row["path"] for row in processed[:2]]
    assert set(doubtful) >= set([row["path"] for row in processed if row["state"] == "done"][:6])
    assert (len(doubtful), len(set(doubtful + sample))) == (8, GALLERY)
    assert {name.partition("/")[0] for name in sample} == {"flight-0000", "flight-0001"}


def test_the_slider_follows_mouse_and_keys_and_the_viewer_steps_and_ticks(page, rows):
    picture = page.locator(".pair").first

    def shadow_side():
        return np.asarray(Image.open(io.BytesIO(picture.screenshot())).convert("L"))[60:120, 60:120].mean()

    picture.scroll_into_view_if_needed()
    dark = shadow_side()
    box = picture.bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + 100)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] / 10, box["y"] + 100)
    page.mouse.up()
    assert shadow_side() > 1.8 * dark
    picture.get_by_role("slider").press("End")
    assert shadow_side() == pytest.approx(dark, abs=2)
    page.get_by_role("button", name="After").click()
    assert shadow_side() > 1.8 * dark

    names = page.locator(".card .name").all_text_contents()
    page.get_by_label("Enlarge", exact=True).first.click()
    for key in ("ArrowRight", "t", "ArrowRight"):
        page.keyboard.press(key)
    expect(page.locator("#viewer .name")).to_have_text(names[2])
    page.keyboard.press("Escape")
    expect(page.locator("main .card .name")).to_have_text(names)
    page.reload()
    expect(page.locator(".card:has(:checked) .name")).to_have_text([names[1]])
    page.get_by_role("button", name="Clear").click()
    expect(page.locator("#ticked")).to_be_hidden()


def test_a_finger_that_scrolls_leaves_the_divider_and_one_that_drags_moves_it(page, rows):
    picture, screen = page.locator(".pair").first, page.context.new_cdp_session(page)
    screen.send("Emulation.setTouchEmulationEnabled", {"enabled": True})

    def swipe(across, down):
        picture.scroll_into_view_if_needed()
        box = picture.bounding_box()
        for step in range(9):
            point = {"x": box["x"] + 40 + across * step / 8, "y": box["y"] + 150 + down * step / 8}
            screen.send(
                "Input.dispatchTouchEvent", {"type": "touchMove" if step else "touchStart", "touchPoints": [point]}
            )
        screen.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
        return round(100 * (40 + across) / box["width"])

    dragged = str(swipe(60, 4))
    expect(picture.get_by_role("slider")).to_have_value(dragged)
    swipe(6, 40)
    expect(picture.get_by_role("slider")).to_have_value(dragged)


def test_two_tabs_keep_each_others_ticks_also_for_photos_that_one_does_not_show(page, rows, show):
    other = page.context.new_page()
    other.goto(page.url)
    show("--photos", 2)
    other.locator(".card .tick input").last.check()
    page.locator(".card .tick input").first.check()
    for tab in (page, other):
        expect(tab.locator("#tick-count")).to_have_text("2 ticked")
    expect(other.locator(".card:has(:checked)")).to_have_count(2)


def test_long_and_countless_causes_neither_widen_a_phone_nor_swell_the_page(page, ledger, rows, show, tmp_path):
    size = (tmp_path / "report.html").stat().st_size
    with ledger.write() as db:
        failed = {"state": "failed", "error": "fault_" + photos.c.path + "x" * 5000, "path": "n" * 300}
        db.execute(update(photos).where(photos.c.state == "unchanged").values(failed))
    page.set_viewport_size({"width": 340, "height": 700})
    show("--photos", GALLERY)
    page.locator("#failed summary").last.click()
    page.locator(".card .tick").first.click()
    expect(page.locator("#failed summary").last).to_contain_text("other causes")
    expect(page.locator("#save")).to_be_in_viewport(ratio=1)
    assert page.evaluate("document.documentElement.scrollWidth") <= 340
    assert (tmp_path / "report.html").stat().st_size < size + 300_000


def test_pictures_of_noise_keep_to_their_share_of_the_page(page, rows, show, tmp_path, monkeypatch):
    assert cards.PICTURE_BYTES * 4 / 3 <= 16_000_000
    monkeypatch.setattr(cards, "PICTURE_BYTES", 150_000)
    show("--photos", GALLERY)
    sources = page.locator(".card img").evaluate_all("images => images.map(image => image.src)")
    assert len(sources) > 2 * GALLERY
    assert 50_000 < sum(map(len, sources)) * 3 / 4 <= 150_000


def test_the_commands_repeat_what_the_job_was_asked(ledger, tmp_path):
    job = make_job(ledger, tmp_path, 10, 64)
    recipe = Request(sources=(), dest="", preset="bhattacharyya", stages="despecular", strength=0.8).resolve_recipe()
    options = OutputOptions(format="jpeg", quality=80, strip_metadata=True)
    spec = Spec(source=job.source, dest=Place(job.dest), recipe=recipe, options=options, signature="")
    assert fixes.commands(job, spec)["Go half as far"] == (
        f"unshade submit {job.source} {job.dest} --only ticked-1.txt --format jpeg --quality 80 --strip-metadata "
        "--preset bhattacharyya --stages despecular --strength 0.4"
    )
    assert not any("mask" in purpose for purpose in fixes.commands(job, spec))
    whole = Spec(source=job.source, dest=Place(job.dest), recipe=PRESETS["default"], options=options, signature="")
    assert fixes.commands(job, whole)["Save their masks, to edit"].endswith(f"--save-masks {job.dest}-masks")
    assert fixes.preset_of(PRESETS["default"].with_model("mine.onnx")) == "default"
    assert fixes.preset_of(PRESETS["default"].replace(working_pixels=20_000)) is None


def test_figures_keep_three_digits_and_no_exponent():
    figures = [formatting.figure(value) for value in (0, 0.0001234, 0.5, 10, 99.96, 1234.5)]
    assert figures == ["0", "0.000123", "0.5", "10", "100", "1,234"]
